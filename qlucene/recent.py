"""A few costly things, kept for their next use."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

_Value = TypeVar("_Value")


class Recent(Generic[_Value]):
    """Keeps the values of the `size` keys last asked for. Threads can share one; each value is made once."""

    def __init__(self, size: int) -> None:
        self._size, self._lock = size, threading.RLock()
        self._values: dict[Hashable, _Value] = {}
        self._last: tuple[Hashable, _Value] | None = None

    def get(self, key: Hashable, make: Callable[[], _Value]) -> _Value:
        if (last := self._last) and last[0] is key:  # a model is slow to hash
            return last[1]
        with self._lock:
            value = self._values[key] = self._values.pop(key) if key in self._values else make()
            if len(self._values) > self._size:
                del self._values[next(iter(self._values))]
            self._last = key, value
            return value
