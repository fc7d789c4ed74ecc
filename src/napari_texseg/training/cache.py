"""Keeping features between trainings on the same images, within a memory bound."""

from collections.abc import Callable, Hashable
from itertools import count
from threading import Lock
from typing import Any

from cachetools import LRUCache


class ByteCache:
    """The most recently used values, each of which knows its `nbytes`."""

    def __init__(self, size: float) -> None:
        self._values: LRUCache = LRUCache(size, lambda value: value.nbytes)
        self._lock = Lock()

    def get(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        with self._lock:
            value = self._values.get(key)
        if value is None:
            value = compute()
            with self._lock:
                if value.nbytes < self._values.maxsize:
                    self._values[key] = value
        return value


class FeatureCache:
    """Samples are small and all needed each time, so whole windows must not crowd them out.

    The default has room for as many dabs as training looks at. Each training visits all of them in turn, so with room
    for one less it would find none.
    """

    def __init__(self, megabytes: int = 384) -> None:
        self.windows, self.samples = ByteCache(5 / 6 * megabytes * 2**20), ByteCache(megabytes / 6 * 2**20)
        self._serials: LRUCache = LRUCache(4096)
        self._count, self._lock = count(), Lock()

    def first_seen(self, paint: Hashable) -> int:
        """A number that is higher for newer paint."""
        with self._lock:
            return self._serials.setdefault(paint, next(self._count))
