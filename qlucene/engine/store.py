"""A folder of flat arrays that is either intact or ignored."""

import hashlib
import json
import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from qlucene.models.base import Array
from qlucene.storage import whole_folder

FORMAT = 1
_MANIFEST = "manifest.json"


def _mapped(folder: Path, manifest: dict[str, Any]) -> tuple[dict[str, Array], str]:
    """The arrays, and one checksum over the manifest's entries and every byte of their files."""
    digest: Any = xxhash.xxh3_64(json.dumps(manifest, sort_keys=True).encode())
    arrays = {}
    for name, (kind, size) in sorted(manifest["arrays"].items()):
        with (folder / name).open("rb", buffering=0) as file:
            hashlib.file_digest(file, lambda: digest)
            memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if size else b""
        arrays[name] = np.frombuffer(memory, kind, size)
    return arrays, digest.hexdigest()


class StoreWriter:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.arrays: dict[str, tuple[str, int]] = {}

    def size(self, name: str) -> int:
        return self.arrays[name][1] if name in self.arrays else 0

    def append(self, name: str, values: Array) -> None:
        """Start the array `name`, or add to its end."""
        with (self.folder / name).open("ab") as file:
            file.write(np.ascontiguousarray(values).data)
        self.arrays[name] = (values.dtype.str, self.size(name) + len(values))


@contextmanager
def write_store(folder: Path, fingerprint: str) -> Iterator[StoreWriter]:
    """The folder appears whole when the block ends. `fingerprint` names the state of the index."""
    with whole_folder(folder) as draft:
        writer = StoreWriter(draft)
        yield writer
        manifest = {"format": FORMAT, "fingerprint": fingerprint, "arrays": writer.arrays}
        (draft / _MANIFEST).write_text(json.dumps(manifest | {"checksum": _mapped(draft, manifest)[1]}))


def is_store(folder: Path) -> bool:
    return (folder / _MANIFEST).is_file()


def read_store(folder: Path, fingerprint: str) -> dict[str, Array] | None:
    """The arrays, memory-mapped; None if they are missing, damaged, of another format or another index state.

    The kernels do not check bounds, so nothing is handed out before every byte has been verified.
    """
    try:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        checksum = manifest.pop("checksum")
        if (manifest["format"], manifest["fingerprint"]) != (FORMAT, fingerprint):
            return None
        arrays, found = _mapped(folder, manifest)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, OverflowError):
        return None
    return arrays if found == checksum else None
