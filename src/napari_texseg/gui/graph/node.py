"""Nodes, and the rule that keeps them up to date."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any, Generic, TypeVar

from .executor import Executor, Request

Value = TypeVar("Value")


class Node(Generic[Value]):
    """Its value follows from its parameters and its upstream nodes' values.

    `version` rises only when the value does change, so a false alarm goes no further downstream.
    """

    value: Value
    reports_errors = True

    def __init__(self) -> None:
        self.version = 0
        self.error: Exception | None = None
        self._made_from: Any = None

    @property
    def upstream(self) -> Sequence["Node"]:
        return ()

    @property
    def parameters(self) -> Any:
        return None

    def request(self) -> Callable[[], Value]:
        """Called on the viewer's thread, with all upstream up to date. What it gives may run on any thread."""
        raise NotImplementedError

    @property
    def key(self) -> Any:
        return self.parameters, [(node, node.version) for node in self.upstream]

    @property
    def stale(self) -> bool:
        return self._made_from != self.key

    @property
    def outdated(self) -> bool:
        return self.stale or any(node.outdated for node in self.upstream)

    @property
    def has_value(self) -> bool:
        return hasattr(self, "value")

    def accept(self, key: Any, value: Value) -> None:
        if self.error or not self.has_value or value is not self.value:
            self.value, self.error = value, None
            self.version += 1
        self._made_from = key

    def fail(self, key: Any, error: Exception) -> None:
        self._made_from, self.error = key, error
        self.version += 1


class Graph:
    """Nothing is made until it is asked for: in the background by `pull`, or at once by `evaluate`."""

    def __init__(self, on_error: Callable[[Exception], None]) -> None:
        self.executor, self._on_error = Executor(), on_error

    def pull(self, node: Node) -> bool:
        """Start whatever the node is waiting for. True once it has its value, or its error."""
        ready = [self.pull(one) for one in node.upstream]
        if not node.stale:
            return all(ready)
        if self.executor.key(node) != (key := node.key):
            self.executor.cancel(node)
            if all(ready) and not self._inherits_error(node):
                try:
                    self.executor.submit(node, Request(key, node.request(), partial(self._deliver, node, key)))
                except Exception as error:
                    self._fail(node, key, error)
        return all(ready) and not node.stale

    def evaluate(self, node: Node[Value]) -> Value:
        for one in node.upstream:
            self.evaluate(one)
        if node.stale or node.error:
            self.executor.cancel(node)
            node.accept(node.key, node.request()())
        return node.value

    def _inherits_error(self, node: Node) -> bool:
        if error := next((one.error for one in node.upstream if one.error), None):
            node.fail(node.key, error)
        return error is not None

    def _deliver(self, node: Node, key: Any, answer: Future) -> None:
        if key != node.key:
            return
        if isinstance(error := answer.exception(), Exception):
            self._fail(node, key, error)
        else:
            node.accept(key, answer.result())

    def _fail(self, node: Node, key: Any, error: Exception) -> None:
        node.fail(key, error)
        if node.reports_errors:
            self._on_error(error)
