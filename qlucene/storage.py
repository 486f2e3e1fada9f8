"""Files and folders that appear whole or not at all, and never in the place of an input."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from uuid import uuid4

from qlucene.console import examples, log
from qlucene.errors import QluceneError

StrPath = str | os.PathLike[str]

DERIVED = re.compile(
    r"\.?(qlucene-(?:snapshot|forward|(?:neighbours|fields|positions|words)-[a-z]+))(?:\.(?:partial|old|lock))?"
)
"""The name of a folder of derived data (group 1), or of its draft or its lock."""
_CACHES = re.compile(rf"{DERIVED.pattern}|\.DS_Store")
"""What qlucene, or a file browser, keeps for itself inside an index, and can make again."""
_command: ContextVar[tuple[set[Path], set[Path]] | None] = ContextVar("command", default=None)
"""The inputs and the outputs of the running command, so far."""


@contextmanager
def sparing_inputs() -> Iterator[None]:
    """Within the block, nothing that is read is written over. Every command runs in one."""
    token = _command.set((set(), set()))
    try:
        yield
    finally:
        _command.reset(token)


def note_input(path: StrPath) -> None:
    """Tell the running command, if there is one, that it reads this file or folder."""
    inputs, outputs = _command.get() or (set(), set())
    if Path(path) not in inputs:
        inputs.add(Path(path))
        for output in outputs:
            _compare_places(output, Path(path))


def note_output(path: StrPath) -> None:
    """Name an output ahead of the work, so that an input in its way is refused as soon as it is opened."""
    protect_inputs(path)
    if command := _command.get():
        command[1].add(Path(path))


def protect_inputs(output: StrPath, more: Iterable[StrPath] = ()) -> None:
    """Refuse an output that is, holds or lies in an input of the running command, or one of `more`."""
    inputs, _ = _command.get() or ((), ())
    for path in (*sorted(inputs), *map(Path, more)):
        _compare_places(Path(output), path)


def _identities(paths: Iterable[Path]) -> set[object]:
    """What links and other spellings of a file or folder share. Devices and pipes have none."""
    stored = ((path, path.stat()) for path in paths if os.path.isfile(path) or os.path.isdir(path))
    return {(status.st_dev, status.st_ino or path.resolve()) for path, status in stored}


def _compare_places(output: Path, source: Path) -> None:
    written, read = Path(os.path.realpath(output)), Path(os.path.realpath(source))
    members = read.rglob("*") if os.path.isfile(written) else ()  # which may be links to files elsewhere
    if not (own := _identities([read])):
        return
    if own & _identities(written.parents):
        problem = f"it lies in {source}, and would be read as input with it"
    elif _identities([written]) & (own | _identities([*read.parents, *members])):
        problem = f"that would replace the input {source}"
    else:
        return
    raise QluceneError(f"cannot write {output}: {problem}; give it a place of its own")


def cache_folder() -> Path:
    """Where derived data goes when it cannot live with its index."""
    from platformdirs import user_cache_path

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
        protect_inputs(given)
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
                protect_inputs(given)  # the block may have read more
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)


@contextmanager
def locked(path: StrPath) -> Iterator[None]:
    """Be the only process that writes the folder `path`. Nested calls in one thread share the lock."""
    from filelock import FileLock, Timeout  # slow to import, and `--help` comes through this module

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


def file_states(files: Iterable[Path]) -> dict[Path, tuple[int, ...]]:
    """For each regular file, a key for what was read from it. It changes whenever the file may have."""
    stored = ((file, file.stat()) for file in files if os.path.isfile(file))
    return {file: (each.st_ino, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for file, each in stored}


def edit_marks(files: Iterable[Path]) -> dict[Path, tuple[int, ...]]:
    """For each regular file, what shows that it was edited, even if the edit is undone.

    The ctime is left out: a backup's or an installer's hard link moves it, and so does `chmod`.
    """
    return {file: state[:-1] for file, state in file_states(files).items()}


def _held(folder: Path) -> dict[Path, tuple[int, ...]]:
    """The files in a folder that would be missed."""
    return edit_marks(
        file for file in folder.rglob("*") if not any(map(_CACHES.fullmatch, file.relative_to(folder).parts))
    )


@contextmanager
def whole_folder(path: StrPath) -> Iterator[Path]:
    """Yield an empty folder, which takes the place of `path` if the block ends without an error.

    What stood at `path` is deleted: the caller decides, inside `locked(path)`, whether it may be. If a
    file is saved there while the block runs, the folder is left as it is.
    """
    target = Path(path).resolve()
    is_output = not _CACHES.fullmatch(target.name)
    if is_output:
        protect_inputs(path)
    with locked(path), _writing(Path(path)):
        draft, old = drafts(target)

        def tidy() -> None:
            if old.exists() and not target.exists():  # stopped between the two renames
                old.rename(target)
            for leftover in (draft, old):
                shutil.rmtree(leftover, ignore_errors=True)

        tidy()
        before = _held(target)
        try:
            draft.mkdir()
            yield draft
            for file in draft.rglob("*"):
                if file.is_file():
                    _flush(file)
            if target.exists():
                if is_output:
                    protect_inputs(path)  # the block may have read more
                if saved := [file.name for file, state in _held(target).items() if before.get(file) != state]:
                    raise QluceneError(
                        f"{path} is left as it is, since {examples(saved)} was saved there meanwhile; "
                        "move that, or choose another folder"
                    )
                target.rename(old)
            draft.rename(target)
        finally:
            tidy()
