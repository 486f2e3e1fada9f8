"""Where an index's derived arrays live, and their building when they are missing, stale or damaged."""

import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import xxhash

from qlucene.console import log, progress
from qlucene.engine.snapshot_writer import write_snapshot
from qlucene.engine.store import StoreWriter, is_store, read_store, write_store
from qlucene.errors import QluceneError
from qlucene.index.record import RECORD, shard_paths
from qlucene.jvm.export import export
from qlucene.jvm.reader import Shard
from qlucene.models.base import Array
from qlucene.storage import DERIVED, StrPath, cache_folder, can_write, drafts, locked

SNAPSHOT, FORWARD = "qlucene-snapshot", "qlucene-forward"
FIELDS, POSITIONS = "qlucene-fields", "qlucene-positions"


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
    for place in places:
        if can_write(place.parent):
            return _built(place, shard, write)
    log.info(
        "%s is not writable, so every process builds its own %s; set QLUCENE_CACHE", cache_folder(), kind
    )
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:  # mapped files outlive their names
        return _built(Path(scratch) / kind, shard, write)


def _built(home: Path, shard: Shard, write: Callable[[StoreWriter], None]) -> dict[str, Array]:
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
    shards = shard_paths([Path(index) for index in indexes])
    folders = [home.parent for shard in shards for home in homes(shard, SNAPSHOT)]
    if not indexes:
        folders = list((cache_folder() / "snapshots").glob("*/"))
    entries = (entry for folder in folders for entry in sorted(folder.glob("*/"), reverse=True))
    places = dict.fromkeys(
        entry.with_name(kind[1]) for entry in entries if (kind := DERIVED.fullmatch(entry.name))
    )
    freed = {}
    for place in places:
        if any(map(Path.is_dir, (place, *drafts(place)))):
            with locked(place):
                for folder in filter(Path.is_dir, (place, *drafts(place))):
                    freed[folder] = sum(file.stat().st_size for file in folder.rglob("*"))
                    shutil.rmtree(folder)
            with suppress(OSError):
                place.parent.rmdir()  # the index's folder in the cache, once it is empty
    return freed
