"""A sorted table of strings on disk: the terms, or the document ids."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from qlucene.engine.compiled import leaf_kernel
from qlucene.engine.lanes import prefetch
from qlucene.models.base import Array

_END = 0xFF  # no UTF-8 text holds this byte
_END_BYTES = bytes([_END])
_ESCAPE = "surrogateescape"
_PIECE, _PREFETCH_AHEAD = 4096, 12  # strings
_USUAL_BYTES = 32  # of a string
_FNV_OFFSET, _FNV_PRIME = 0xCBF29CE484222325, 0x100000001B3


@leaf_kernel
def _find(text: Array, starts: Array, wanted: bytes, found: Array) -> None:
    """Binary search for each of the strings in `wanted`, where each is followed by _END."""
    first = 0
    for index in range(len(found)):
        stop = first
        while wanted[stop] != _END:
            stop += 1
        low, high, found[index] = 0, len(starts) - 1, -1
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


@leaf_kernel
def _gather(text: Array, starts: Array, numbers: Array, out: Array) -> int:
    """The room that the numbered strings take, each followed by _END. If `out` has it, they are written."""
    size = len(numbers)
    for number in numbers:
        size += starts[number + 1] - starts[number]
    if size <= len(out):
        place = np.uint64(0)
        for index, number in enumerate(numbers):
            prefetch(text, starts[numbers[min(index + _PREFETCH_AHEAD, len(numbers) - 1)]])
            for position in range(np.uint64(starts[number]), np.uint64(starts[number + 1])):
                out[place] = text[position]
                place += np.uint64(1)
            out[place] = _END
            place += np.uint64(1)
    return size


@leaf_kernel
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
        _find(self._text, self._starts, wanted, found := np.empty(len(strings), np.int64))
        return found

    def _pieces(self, numbers: Array) -> Iterator[list[str]]:
        out = np.empty(_USUAL_BYTES * min(len(numbers), _PIECE), np.uint8)
        for first in range(0, len(numbers), _PIECE):
            piece = numbers[first : first + _PIECE].astype(np.int64)
            while (size := _gather(self._text, self._starts, piece, out)) > len(out):
                out = np.empty(size, np.uint8)
            text = out[: size - 1].tobytes()
            end = _END_BYTES if b"\0" in text else b"\0"  # valid UTF-8 is decoded several times as fast
            yield text.replace(_END_BYTES, end).decode(errors=_ESCAPE).split(end.decode(errors=_ESCAPE))

    def decode(self, numbers: Array) -> list[str]:
        return list(chain.from_iterable(self._pieces(numbers)))

    def as_array(self, numbers: Array) -> Array:
        """The same, with each piece put in its place while its strings are in the processor's cache."""
        return np.fromiter(chain.from_iterable(self._pieces(numbers)), object, len(numbers))

    def hashes(self) -> Array:
        hashes = np.full(len(self), _FNV_OFFSET, np.uint64)
        _hash(self._text, self._starts, hashes)
        return hashes
