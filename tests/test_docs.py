"""The manual's `sh` and `python` blocks run as written, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Blocks that install, need a cluster or a full Pyserini, or measure for minutes.
ELSEWHERE = re.compile(r"python -m uv|dask|pyserini\.search|scripts/")
NEEDS_TORCH = "neural.md"  # tests/neural runs it


def blocks(page):
    found = re.findall(
        r"^```(sh|python)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )
    return [(language, code) for language, code in found if not ELSEWHERE.search(code)]


def run_examples(examples, folder):
    """Run blocks in turn, in a folder that has the sample where a checkout has it."""
    (folder / "qlucene").mkdir()
    (folder / "qlucene" / "sample").symlink_to(ROOT / "qlucene" / "sample")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for language, code in examples:
        runner = ["bash", "-ec"] if language == "sh" else [sys.executable, "-c"]
        done = subprocess.run(
            [*runner, code], cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{code}\n{done.stderr}"


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page) and page.name != NEEDS_TORCH], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path):
    run_examples(blocks(page), tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
