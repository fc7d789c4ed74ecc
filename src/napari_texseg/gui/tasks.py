"""Background work whose results come back on the thread that polls."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any

from ..engine.parallel import STOP


class Tasks:
    """One task for each key: a newer one cancels the older, whose result is dropped. Idle, it holds no thread."""

    def __init__(self, on_error: Callable[[Exception], None]) -> None:
        self.on_error = on_error
        self._current: dict[Any, Event] = {}
        self._threads: list[Thread] = []
        self._ended: SimpleQueue[tuple[Any, Event, Callable[[Any], None], Any]] = SimpleQueue()

    def start(
        self,
        key: Any,
        work: Callable[[], Any],
        then: Callable[[Any], None],
        failed: Callable[[Exception], None] | None = None,
    ) -> None:
        self.cancel(key)
        stop = self._current[key] = Event()
        report = failed or self.on_error

        def finish(result: Any) -> None:
            try:
                then(result)
            except Exception as error:
                report(error)

        def run() -> None:
            STOP.set(stop)
            try:
                self._ended.put((key, stop, finish, work()))
            except CancelledError:
                pass
            except Exception as error:
                self._ended.put((key, stop, report, error))

        self._threads.append(Thread(target=run, name="texseg-task"))
        self._threads[-1].start()

    def adopt(self, threads: list[Thread]) -> None:
        """Wait for these too."""
        self._threads += threads

    def running(self, key: Any) -> bool:
        return key in self._current

    @property
    def busy(self) -> bool:
        return bool(self._current or self._threads)

    def cancel(self, key: Any) -> None:
        """Any thread may call this."""
        if stop := self._current.pop(key, None):
            stop.set()

    def poll(self) -> None:
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        while not self._ended.empty():
            key, stop, deliver, value = self._ended.get()
            if not stop.is_set():
                self._current.pop(key, None)
                deliver(value)

    def close(self) -> None:
        for key in list(self._current):
            self.cancel(key)
        while self._threads:
            self._threads.pop().join()
