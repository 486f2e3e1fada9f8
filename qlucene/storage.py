"""Files and folders that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from qlucene.console import log
from qlucene.errors import QluceneError

StrPath = str | os.PathLike[str]


_inputs: ContextVar[set[Path] | None] = ContextVar("inputs", default=None)


def note_input(path: StrPath) -> None:
    """Tell the running command, if there is one, that it reads this file or folder."""
    if (inputs := _inputs.get()) is not None:
        inputs.add(Path(path))


def cache_folder() -> Path:
    """Where derived data goes when it cannot live with its index."""
    return Path(os.environ.get("QLUCENE_CACHE") or user_cache_path("qlucene"))


def can_write(folder: Path) -> bool:
    """Whether files can be made in a folder, or the folder itself can. Root too respects a read-only one."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.exists(each))
    return nearest.is_dir() and os.access(nearest, os.W_OK) and bool(nearest.stat().st_mode & 0o222)


@contextmanager
def _writing(target: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise QluceneError(f"cannot write {target}: {error.strerror or error}") from error


@contextmanager
def _parents(target: Path) -> Iterator[None]:
    """Make the folders above `target`, and take them back if the block leaves them empty."""
    new = [folder for folder in target.parents if not os.path.exists(folder)]
    try:
        with _writing(target):
            target.parent.mkdir(parents=True, exist_ok=True)
        yield
    finally:
        for folder in new:
            with suppress(OSError):
                folder.rmdir()


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def whole_file(path: StrPath) -> Iterator[Path]:
    """Yield a path to write, which takes the place of `path` if the block ends without an error."""
    given = Path(path)
    with _writing(given):
        if given.is_dir():
            raise QluceneError(f"cannot write {given}: it is a folder")
        stream = given.parent in (Path("/dev"), Path("/dev/fd"))  # which may be redirected to a file
        if given.exists() and (stream or not given.is_file()):  # written as it is, never replaced
            yield given
            return
        target = given.resolve()
        draft = target.with_name(f".partial-{uuid4().hex[:8]}{target.suffix}")
        with _parents(target):
            try:
                yield draft
                _flush(draft)
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)


@contextmanager
def locked(path: StrPath) -> Iterator[None]:
    """Be the only process that writes the folder `path`. Nested calls in one thread share the lock."""
    target = Path(path).resolve()
    if os.path.ismount(target) or Path.cwd().is_relative_to(target):
        raise QluceneError(
            f"cannot write {path} whole, as it is a mount point or holds the working directory; "
            "name a new folder inside it"
        )
    file = target.with_name(f".{target.name}.lock")
    with _parents(target):
        with _writing(Path(path)):
            lock = FileLock(file, is_singleton=True)
            try:
                lock.acquire(timeout=1)
            except Timeout:
                log.info("waiting for another process that is writing %s", path)
                lock.acquire()
        try:
            yield
        finally:
            if lock.lock_counter == 1:  # safe while it is held: filelock gives up a file that is unlinked
                with suppress(OSError):
                    file.unlink()
            lock.release()


def drafts(target: Path) -> tuple[Path, Path]:
    """Where a folder is written, and where the one before it steps aside. Only a kill leaves them behind."""
    return target.with_name(f".{target.name}.partial"), target.with_name(f".{target.name}.old")


@contextmanager
def whole_folder(path: StrPath) -> Iterator[Path]:
    """Yield an empty folder, which takes the place of `path` if the block ends without an error.

    What stood at `path` is deleted: the caller decides, inside `locked(path)`, whether it may be.
    """
    target = Path(path).resolve()
    with locked(path), _writing(Path(path)):
        draft, old = drafts(target)

        def tidy() -> None:
            if old.exists() and not target.exists():  # stopped between the two renames
                old.rename(target)
            for leftover in (draft, old):
                shutil.rmtree(leftover, ignore_errors=True)

        tidy()
        try:
            draft.mkdir()
            yield draft
            for file in draft.rglob("*"):
                if file.is_file():
                    _flush(file)
            if target.exists():
                target.rename(old)
            draft.rename(target)
        finally:
            tidy()
