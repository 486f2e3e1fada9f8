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

    def get(self, key: Hashable, make: Callable[[], _Value]) -> _Value:
        with self._lock:
            value = self._values[key] = self._values.pop(key) if key in self._values else make()
            if len(self._values) > self._size:
                del self._values[next(iter(self._values))]
            return value
