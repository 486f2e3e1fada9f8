"""A sorted table of strings on disk: the terms, or the document ids."""

from collections.abc import Sequence

import numpy as np

from qlucene.engine.compiled import kernel
from qlucene.models.base import Array

_END = 0xFF  # no UTF-8 text holds this byte
_END_BYTES = bytes([_END])
_END_TEXT = _END_BYTES.decode(errors="surrogateescape")
_FNV_OFFSET, _FNV_PRIME = 0xCBF29CE484222325, 0x100000001B3


@kernel
def _find(text: Array, starts: Array, wanted: Array, found: Array) -> None:
    """Binary search for each of the strings in `wanted`, where each is followed by _END."""
    first = 0
    for index in range(len(found)):
        stop = first
        while wanted[stop] != _END:
            stop += 1
        low, high = 0, len(starts) - 1
        while low < high:
            middle = (low + high) >> 1
            ours, theirs, end = first, starts[middle], starts[middle + 1]
            while ours < stop and theirs < end and wanted[ours] == text[theirs]:
                ours, theirs = ours + 1, theirs + 1
            if ours == stop and theirs == end:
                found[index] = middle
                break
            if ours == stop or (theirs < end and wanted[ours] < text[theirs]):
                high = middle
            else:
                low = middle + 1
        first = stop + 1


@kernel
def _gather(text: Array, starts: Array, numbers: Array, out: Array) -> None:
    """Write the numbered strings, each followed by _END."""
    size = 0
    for number in numbers:
        for position in range(starts[number], starts[number + 1]):
            out[size] = text[position]
            size += 1
        out[size] = _END
        size += 1


@kernel
def _hash(text: Array, starts: Array, out: Array) -> None:
    """64-bit FNV-1a of each string. `out` comes filled with _FNV_OFFSET."""
    for number in range(len(out)):
        for position in range(starts[number], starts[number + 1]):
            out[number] = (out[number] ^ np.uint64(text[position])) * np.uint64(_FNV_PRIME)


class Strings:
    """Strings in the order of their UTF-8 bytes, which is also Python's order."""

    def __init__(self, text: Array, starts: Array) -> None:
        self._text, self._starts = text, starts

    @classmethod
    def ended_by(cls, end: str, text: str) -> "Strings":
        """The strings of a text in which each is followed by the ASCII character `end`, in that order."""
        encoded = np.frombuffer(text.encode(errors="surrogatepass"), np.uint8)
        is_end = encoded == ord(end)
        ends = np.flatnonzero(is_end)
        return cls(encoded[~is_end], np.concatenate([[0], ends - np.arange(len(ends))]))

    def __len__(self) -> int:
        return len(self._starts) - 1

    def find(self, strings: Sequence[str] | Array) -> Array:
        """Each string's number, or -1."""
        wanted = _END_BYTES.join([string.encode("utf-8", "surrogatepass") for string in strings]) + _END_BYTES
        found = np.full(len(strings), -1)
        _find(self._text, self._starts, np.frombuffer(wanted, np.uint8), found)
        return found

    def decode(self, numbers: Array) -> list[str]:
        numbers = numbers.astype(np.int64)
        gathered = np.empty((self._starts[numbers + 1] - self._starts[numbers] + 1).sum(), np.uint8)
        _gather(self._text, self._starts, numbers, gathered)
        return gathered.tobytes().decode(errors="surrogateescape").split(_END_TEXT)[:-1]

    def hashes(self) -> Array:
        hashes = np.full(len(self), _FNV_OFFSET, np.uint64)
        _hash(self._text, self._starts, hashes)
        return hashes
