"""Background work whose answers come back on the thread that calls `deliver`."""

from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field
from threading import Event, Thread
from typing import Any

from ...engine.parallel import STOP


@dataclass(frozen=True)
class Request:
    """`work` must touch no layer. `key` says what it is an answer to."""

    key: Any
    work: Callable[[], Any]
    then: Callable[[Future], None]
    stop: Event = field(default_factory=Event)
    answer: Future = field(default_factory=Future)

    def run(self) -> None:
        STOP.set(self.stop)
        try:
            self.answer.set_result(self.work())
        except Exception as error:
            self.answer.set_exception(error)


class Executor:
    """Each owner has one request: a newer one stops the older, whose answer is dropped. Idle, it holds no thread."""

    def __init__(self) -> None:
        self._current: dict[Hashable, Request] = {}
        self._running: dict[Hashable, tuple[Request, Thread]] = {}

    @property
    def busy(self) -> bool:
        return bool(self._current or self._running)

    def key(self, owner: Hashable) -> Any:
        """That of its unanswered request, or None."""
        return self._current[owner].key if owner in self._current else None

    def submit(self, owner: Hashable, request: Request) -> None:
        self.cancel(owner)
        self._current[owner] = request
        self._start(owner)

    def cancel(self, owner: Hashable) -> None:
        if request := self._current.pop(owner, None):
            request.stop.set()

    def finish(self, owner: Hashable) -> None:
        """Wait until the owner's work has ended, and drop its answer."""
        self.cancel(owner)
        if owner in self._running:
            self._running.pop(owner)[1].join()

    def deliver(self) -> None:
        for owner, (request, thread) in list(self._running.items()):
            if request.answer.done() and owner in self._running:
                del self._running[owner]
                thread.join()
                if self._current.get(owner) is request:
                    self._current.pop(owner).then(request.answer)
                self._start(owner)

    def close(self) -> None:
        for owner in list(self._current):
            self.cancel(owner)
        while self._running:
            self._running.popitem()[1][1].join()

    def _start(self, owner: Hashable) -> None:
        """Not before the owner's stopped request has ended, so that quick changes cannot pile up threads."""
        if owner in self._current and owner not in self._running:
            request = self._current[owner]
            self._running[owner] = request, Thread(target=request.run, name="texseg-viewer")
            self._running[owner][1].start()
