import json
import shutil

import pytest
from typer.testing import CliRunner

from qlucene.cli import app
from qlucene.formats.datasets.loading import SAMPLE


@pytest.fixture(scope="session")
def index_home(tmp_path_factory):
    """Shared, so that each collection is indexed once."""
    return tmp_path_factory.mktemp("indexes")


@pytest.fixture
def here(tmp_path, monkeypatch, index_home):
    """A working folder with a copy of the sample's files."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "indexes").symlink_to(index_home)
    for name in ("corpus.jsonl", "topics.tsv", "qrels.txt"):
        shutil.copy(SAMPLE / name, name)
    return tmp_path


@pytest.fixture
def cli(here, caplog):
    """Run a command in this process. It returns what was printed, as records if that is JSON."""
    caplog.set_level("INFO", "qlucene")

    def run(line, *more):
        result = CliRunner().invoke(app, [*line.split(), *map(str, more)], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--format json" in line else result.stdout

    return run
