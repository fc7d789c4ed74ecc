"""The one parallel runner on this machine. Dask's `num_workers` sets its threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextvars import ContextVar, copy_context
from threading import Event
from typing import Any, TypeVar

import dask.config
import dask.system
import psutil

from ..kernels.buffers import POOL, Pool

Item = TypeVar("Item")
Result = TypeVar("Result")
# Once this event is set, work that goes through `parallel` ends with CancelledError before its next item.
STOP: ContextVar[Event | None] = ContextVar("stop", default=None)


def workers() -> int:
    return int(dask.config.get("num_workers", None) or dask.system.CPU_COUNT)


def parallel(function: Callable[[Item], Result], items: Sequence[Item], bytes_each: float = 2**27) -> list[Result]:
    """Map on as many threads as have room. When this returns or raises, no item is being worked on any more."""
    results: list[Any] = [None] * len(items)
    pending, stop, ended = iter(range(len(items))), STOP.get(), Event()

    buffers = POOL.get() or Pool()

    def work() -> None:
        POOL.set(buffers)
        for index in pending:
            if ended.is_set():
                return
            if stop and stop.is_set():
                raise CancelledError
            results[index] = function(items[index])

    threads = min(workers(), len(items))
    if threads > 1:
        threads = min(threads, int(psutil.virtual_memory().available / bytes_each))
    if threads < 2:
        copy_context().run(work)
        return results
    with ThreadPoolExecutor(threads, "texseg") as pool:
        try:
            futures = [pool.submit(copy_context().run, work) for _ in range(threads)]
            wait(futures, return_when=FIRST_EXCEPTION)
        finally:
            ended.set()
    for future in futures:
        future.result()
    return results
