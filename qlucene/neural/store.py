"""Finished scores, kept on disk."""

import shutil
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import xxhash

from qlucene.console import log
from qlucene.errors import QluceneError
from qlucene.storage import cache_folder, can_write

FORMAT = 1
"""Raise it when the same model, prompt and texts would get another score."""
_WAIT_SECONDS = 60


class Score(NamedTuple):
    value: float
    cut: bool
    """Whether the document was too long to be read whole."""


def scores_folder() -> Path:
    return cache_folder() / "neural-scores"


def digest(text: str) -> bytes:
    return xxhash.xxh3_128_digest(text.encode(errors="surrogatepass"))


class Store:
    """Scores by key. Processes can share one."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.execute("CREATE TABLE IF NOT EXISTS scores (key PRIMARY KEY, value, cut) WITHOUT ROWID")

    def get(self, key: bytes) -> Score | None:
        row = self._database.execute("SELECT value, cut FROM scores WHERE key = ?", (key,)).fetchone()
        return row and Score(*row)

    def add(self, scores: Mapping[bytes, Score]) -> None:
        with self._database:
            rows = ((key, *score) for key, score in scores.items())
            self._database.executemany("INSERT OR IGNORE INTO scores VALUES (?, ?, ?)", rows)


@contextmanager
def open_store(revision: str, prompt: str) -> Iterator[Store]:
    """The scores of one model's revision with one prompt."""
    path: Path | str = ":memory:"
    if can_write(folder := scores_folder()):
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"{revision}-{digest(prompt).hex()}-{FORMAT}.sqlite"
    else:
        log.warning("%s is not writable, so no neural score is kept; set QLUCENE_CACHE", folder)
    try:
        with closing(sqlite3.connect(path, _WAIT_SECONDS)) as database:
            yield Store(database)
    except sqlite3.Error as error:
        raise QluceneError(
            f"cannot keep scores in {path} ({error}); delete that file, or set QLUCENE_CACHE"
        ) from error


def remove_neural_scores() -> dict[Path, int]:
    """Delete the kept scores of every neural model. Returns the bytes freed in each place."""
    if not (folder := scores_folder()).is_dir():
        return {}
    size = sum(file.stat().st_size for file in folder.iterdir())
    shutil.rmtree(folder)
    return {folder: size}
