"""float32 working arrays. They start on a cache line, and one tile's memory serves the next."""

import weakref
from collections.abc import Sequence
from contextvars import ContextVar
from math import prod
from threading import Lock

import numpy as np

_LINE = 64
_WORTH_KEEPING = 2**18  # bytes


class Pool:
    """Buffers whose arrays are gone. Fresh memory costs as much as the arithmetic: the system must zero every page."""

    def __init__(self) -> None:
        self._free: list[np.ndarray] = []
        self._lock = Lock()

    def take(self, size: int) -> np.ndarray:
        with self._lock:
            # Newest first, since it may still be in the cache.
            for index in reversed(range(len(self._free))):
                if size <= len(self._free[index]) <= 1.5 * size:
                    return self._free.pop(index)
            del self._free[:1]  # so that sizes which no longer occur do not pile up
        return np.empty(size + size // 16, np.uint8)

    def give(self, buffer: np.ndarray) -> None:
        self._free.append(buffer)  # no lock: the garbage collector may call this while `take` holds it


POOL: ContextVar[Pool | None] = ContextVar("pool", default=None)


def empty(shape: Sequence[int]) -> np.ndarray:
    size = 4 * prod(shape) + _LINE
    pool = POOL.get() if size > _WORTH_KEEPING else None
    buffer = pool.take(size) if pool else np.empty(size, np.uint8)
    owner = np.frombuffer(buffer.data, np.float32, prod(shape), -buffer.__array_interface__["data"][0] % _LINE)
    if pool:
        weakref.finalize(owner, _return, weakref.ref(pool), buffer)  # every view keeps `owner` alive
    return owner.reshape(shape)


def copied(values: np.ndarray) -> np.ndarray:
    """Unlike a view, a copy lets the rest of a large array go."""
    copy = empty(values.shape)
    copy[...] = values
    return copy


def _return(pool: "weakref.ref[Pool]", buffer: np.ndarray) -> None:
    if alive := pool():
        alive.give(buffer)
