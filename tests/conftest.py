import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("QLUCENE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def collections():
    """The folder of public test collections; tests that need it skip where it is missing."""
    beside = Path(__file__).resolve().parents[2] / "shared" / "collections"
    folder = Path(os.environ.get("QLUCENE_COLLECTIONS", beside))
    if not folder.is_dir():
        pytest.skip("the public collections are not here; set QLUCENE_COLLECTIONS")
    return folder


@pytest.fixture
def command(tmp_path):
    """Run `qlucene` in a process of its own, in `tmp_path`."""

    def run(*arguments, status=0, **options):
        done = subprocess.run(
            [sys.executable, "-m", "qlucene", *map(str, arguments)],
            cwd=tmp_path,
            capture_output=True,
            encoding="utf-8",
            **options,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run


def pytest_terminal_summary(terminalreporter):
    if os.environ.get("QLUCENE_NO_SKIPS") and terminalreporter.stats.get("skipped"):
        pytest.exit("QLUCENE_NO_SKIPS is set, and tests were skipped", returncode=1)
