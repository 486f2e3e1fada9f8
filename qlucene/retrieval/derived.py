"""Where an index's derived arrays live, and their building when they are missing, stale or damaged."""

import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import xxhash

from qlucene.console import log, progress
from qlucene.engine.build import write_snapshot
from qlucene.engine.store import StoreWriter, is_store, read_store, write_store
from qlucene.errors import QluceneError
from qlucene.lucene.export import export
from qlucene.lucene.reader import Shard
from qlucene.models.base import Array
from qlucene.retrieval.record import RECORD, shard_paths
from qlucene.storage import StrPath, cache_folder, locked

SNAPSHOT, FORWARD = "qlucene-snapshot", "qlucene-forward"


def homes(index: Path, kind: str) -> list[Path]:
    """In order of choice: in the index if we built it, then in the user's cache folder."""
    cached = (
        cache_folder() / "snapshots" / f"{index.name[:40]}-{xxhash.xxh3_64_hexdigest(os.fsencode(index))}"
    )
    return [index / kind, cached / kind] if (index / RECORD).exists() else [cached / kind]


def has_snapshot(index: Path) -> bool:
    return any(map(is_store, homes(index, SNAPSHOT)))


def derived(shard: Shard, kind: str, write: Callable[[StoreWriter], None]) -> dict[str, Array]:
    """The arrays of one kind for the shard as it stands, written by `write` if need be."""
    places = homes(shard.path, kind)
    for place in places:
        if arrays := read_store(place, shard.fingerprint):
            return arrays
    writable = os.access(shard.path, os.W_OK) and shard.path.stat().st_mode & 0o222
    home = places[0 if writable else -1]
    with locked(home):
        if arrays := read_store(home, shard.fingerprint):  # another process has just built it
            return arrays
        log.info("%s %s", "rebuilding the outdated or damaged" if home.exists() else "building", home)
        with write_store(home, shard.fingerprint) as store:
            write(store)
        if arrays := read_store(home, shard.fingerprint):
            return arrays
    raise QluceneError(f"{home} does not read back as it was written; check that disk")


def snapshot_writer(shard: Shard) -> Callable[[StoreWriter], None]:
    def write(store: StoreWriter) -> None:
        with TemporaryDirectory(dir=store.folder) as scratch:
            with progress("Reading the postings"):
                export(shard, Path(scratch))
            write_snapshot(Path(scratch), store)

    return write


def remove_snapshots(indexes: Sequence[StrPath] = ()) -> dict[Path, int]:
    """Delete the derived data of these indexes or, given none, all that the cache folder holds.

    Returns the bytes freed in each place. The indexes stay whole, and the data is rebuilt when needed.
    """
    shards, kinds = shard_paths([Path(index) for index in indexes]), (SNAPSHOT, FORWARD)
    places = [home for shard in shards for kind in kinds for home in homes(shard, kind)]
    if not indexes:
        places = [home for kind in kinds for home in (cache_folder() / "snapshots").glob(f"*/{kind}")]
    freed = {}
    for place in filter(Path.is_dir, places):
        with locked(place):
            freed[place] = sum(file.stat().st_size for file in place.iterdir())
            shutil.rmtree(place)
    return freed
