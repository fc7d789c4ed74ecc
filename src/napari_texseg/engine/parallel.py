"""The one parallel runner."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from functools import partial
from threading import Event
from typing import TypeVar

import dask.config
import dask.system
import dask.threaded

from ..kernels.buffers import POOL, Pool

Item = TypeVar("Item")
Result = TypeVar("Result")
# Once this event is set, work that goes through `parallel` ends with CancelledError before its next item.
STOP: ContextVar[Event | None] = ContextVar("stop", default=None)


def workers() -> int:
    return int(dask.config.get("num_workers", None) or dask.system.CPU_COUNT)


def parallel(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Map on dask's threaded scheduler. When this returns or raises, no task is running any more."""
    context = copy_context()
    context.run(POOL.set, POOL.get() or Pool())
    stop = STOP.get()

    def task(item: Item) -> Result:
        if stop and stop.is_set():
            raise CancelledError
        return context.copy().run(function, item)

    if len(items) < 2 or workers() < 2:
        return [task(item) for item in items]
    graph = {("tile", index): (partial(task, item),) for index, item in enumerate(items)}
    with ThreadPoolExecutor(workers(), "texseg") as pool:
        return list(dask.threaded.get(graph, list(graph), pool=pool))
