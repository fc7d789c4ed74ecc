"""What the layers of every image share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from napari.layers import Layer

from ...study.study import Study
from ..graph.flow import Flow
from ..history import History


@dataclass(frozen=True)
class Context:
    viewer: Any
    history: History
    flow: Flow
    on_error: Callable[[Exception], None]
    undo: Callable[[], None]
    redo: Callable[[], None]

    @property
    def study(self) -> Study:
        return self.history.study

    def share_history(self, layer: Layer) -> None:
        """A layer's own undo ends when its array is replaced, as on zooming; the study's does not."""
        layer.undo, layer.redo = self.undo, self.redo
