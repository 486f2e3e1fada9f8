"""The plugin beside a whole Pyserini, which is too large for the usual environment.

QLUCENE_FULL_PYTHON is a Python that has both, and QLUCENE_FULL_JAVA_HOME a JDK 21 for Pyserini to start.
"""

import os
import subprocess
from pathlib import Path

import pytest

import qlucene


@pytest.mark.slow
@pytest.mark.parametrize("first", ["pyserini", "qlucene"])
def test_beside_the_real_lucene_searcher(collections, tmp_path, first):
    python, java = os.environ.get("QLUCENE_FULL_PYTHON"), os.environ.get("QLUCENE_FULL_JAVA_HOME")
    if not (python and java):
        pytest.skip("set QLUCENE_FULL_PYTHON and QLUCENE_FULL_JAVA_HOME")
    environment = os.environ | {
        "JAVA_HOME": java if first == "pyserini" else str(tmp_path / "no-java"),
        "PYTHONPATH": str(Path(qlucene.__file__).parents[1]),
        "HF_HUB_OFFLINE": "1",
    }
    script = Path(__file__).with_name("with_pyserini.py")
    done = subprocess.run(
        [python, script, collections / "cacm", first],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
