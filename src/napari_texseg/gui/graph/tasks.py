"""Work that a user asked for, such as a table or a run. It waits for final values, and then no longer follows them."""

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

from .executor import Request
from .flow import Flow
from .node import Node


class Task(NamedTuple):
    """Once the nodes that `after` names are ready, `request` is called on the viewer's thread, and gives the work."""

    request: Callable[[], Callable[[], Any]]
    then: Callable[[Future], None]
    after: Callable[[], Sequence[Node]] = list


class Tasks:
    """Each owner has one task; a newer one replaces it."""

    def __init__(self, flow: Flow) -> None:
        self._flow, self._executor = flow, flow.graph.executor
        self._waiting: dict[Hashable, Task] = {}
        self._shares: dict[Hashable, float | None] = {}

    @property
    def progress(self) -> dict[Hashable, float | None]:
        """For the owner of each task that has not ended, the share that is done, if it is known."""
        running = [owner for owner in self._shares if owner in self._waiting or self._executor.key(owner) is not None]
        return {owner: self._shares[owner] for owner in running}

    def start(self, owner: Hashable, task: Task) -> None:
        self.cancel(owner)
        self._waiting[owner], self._shares[owner] = task, None

    def advance(self, owner: Hashable, share: float) -> None:
        """The work calls this, on any thread."""
        self._shares[owner] = round(share, 3)

    def cancel(self, owner: Hashable) -> None:
        self._waiting.pop(owner, None)
        self._executor.cancel(owner)

    def start_those_ready(self) -> None:
        for owner, (request, then, after) in list(self._waiting.items()):
            if after():
                self._flow.hurry()
            nodes = after()
            if not all([self._flow.graph.pull(node) for node in nodes]):  # noqa: C419  # each must start
                continue
            del self._waiting[owner]
            try:
                for error in (node.error for node in nodes if node.error):
                    raise error
                self._executor.submit(owner, Request(owner, request(), then))
            except Exception as error:
                failed: Future = Future()
                failed.set_exception(error)
                then(failed)
