"""Names for output that is passed on: they hold none of the user's folders, and suit any file system."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence

from qlucene.models.parameters import BARE_VALUE
from qlucene.storage import StrPath

_PATH = rf"""(?:(")[^"]*[/\\]|{BARE_VALUE}[/\\])"""
_FOLDERS = re.compile(rf"\b(prior=|table=|run:){_PATH}")
_MODEL_FOLDERS = re.compile(rf"""\b(model=|tokenizer=)(?!"?\w[\w.-]*/[\w.@-]+(?![\w.@/\\-])){_PATH}""")
"""A name on the Hugging Face Hub, `owner/name`, stays whole."""


def shareable(text: str) -> str:
    """Text that holds model strings, without the folders of their files: `jm:prior=weights.tsv`."""
    if "/" not in text and "\\" not in text:
        return text
    return _MODEL_FOLDERS.sub(r"\1\2", _FOLDERS.sub(r"\1\2", text))


def numbered(names: Sequence[str]) -> list[str]:
    """The names, each that is repeated with its position."""
    return [f"{name} #{n}" if names.count(name) > 1 else name for n, name in enumerate(names, 1)]


def run_labels(runs: Mapping[str, StrPath]) -> dict[str, str]:
    """For each run that goes by an absolute path, only as much of the path as tells it from the others."""
    paths = [name for name, path in runs.items() if name == os.fspath(path) and os.path.isabs(name)]
    shared = os.path.commonpath(list(map(os.path.dirname, paths))) if paths else ""
    labels = [os.path.relpath(name, shared) if name in paths else name for name in runs]
    return dict(zip(runs, numbered(labels), strict=True))


def file_name(name: str, taken: Iterable[str] = ()) -> str:
    """A name that any file system and shell takes, and that differs from those `taken` even in lower case."""
    stem = candidate = re.sub(r"[^\w.+=,-]+", "_", name)[:60].strip("._-") or "unnamed"
    lowered, number = {each.lower() for each in taken}, 1
    while candidate.lower() in lowered:
        candidate = f"{stem}-{(number := number + 1)}"
    return candidate
