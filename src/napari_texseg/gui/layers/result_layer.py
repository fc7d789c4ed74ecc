"""The layer that shows a result node. It is updated in place, and says so while it is outdated."""

import time
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer

from ...data.classes import TextureClass
from ..graph.executor import Executor
from ..graph.models import ModelNode
from ..graph.results import ResultNode, TouchUps, Truth
from . import colours, private
from .geometry import Grid, Placement
from .lazy_display import LazyDisplay
from .whole_display import WholeDisplay

if TYPE_CHECKING:
    from ..project import Project

MARK = " (outdated)"
_MARK_AFTER_SECONDS = 0.5  # or the layer list would flicker at every stroke
# From the bottom of the layer list up.
LOOKS: dict[str, dict[str, Any]] = {
    "features": {"contrast_limits": (0, 1), "rgb": False},
    "components": {"contrast_limits": (-3, 3), "rgb": False},
    "false colour": {"contrast_limits": (0, 255), "rgb": True},
    "probabilities": {"colormap": "viridis", "contrast_limits": (0, 1), "opacity": 0.7, "rgb": False},
    "uncertainty": {"colormap": "magma", "contrast_limits": (0, 1), "opacity": 0.7, "rgb": False},
    "labels": {"opacity": 0.4},
}


class ResultLayer:
    """There is no layer until the node has its first value."""

    def __init__(self, project: "Project", node: ResultNode) -> None:
        self.project, self.node, self.viewer = project, node, project.viewer
        self.display: LazyDisplay | WholeDisplay | None = None
        self.grid: Grid = node.image.grid
        self._version, self._outdated_since = 0, 0.0
        self._touched: Any = None
        self._styled: Any = None
        self._truth: tuple[Any, Truth] | None = None

    @property
    def layer(self) -> Layer | None:
        return self.display and self.display.layer

    @property
    def executor(self) -> Executor:
        return self.project.graph.executor

    @property
    def wanted(self) -> bool:
        return self.layer is None or self.layer.visible

    @property
    def outdated(self) -> bool:
        behind = self.node.outdated or self._version != self.node.version or self.problem is not None
        return behind or bool(self.display and self.display.shows_older)

    @property
    def busy(self) -> bool:
        return self.wanted and (
            self.node.outdated or self._version != self.node.version or bool(self.display and self.display.busy)
        )

    @property
    def problem(self) -> Exception | None:
        return self.node.error or (self.display.problem if self.display else None)

    @property
    def touch_ups(self) -> TouchUps:
        return self.node.touch_ups(self.grid.shape)

    @property
    def classes(self) -> tuple[TextureClass, ...]:
        head, model = self.node.head, self.node.value.job.head
        assert isinstance(head, ModelNode)
        return head.classes.of({*getattr(model, "class_ids", ()), *self.touch_ups.ids})

    def on_error(self, error: Exception) -> None:
        self.project.on_error(error)

    def truth(self) -> Truth:
        node = self.node
        key = node.value, node.kind == "labels" and (self._touch_state, self._class_state)
        if not self._truth or self._truth[0] != key:
            self._truth = key, Truth(node.value, self.touch_ups.paint, self.classes) if key[1] else Truth(node.value)
        return self._truth[1]

    def band_name(self, band: int) -> str:
        job: Any = self.node.value.job
        head = self.node.head
        return (
            head.classes[job.head.class_ids[band]].name if isinstance(head, ModelNode) else job.outputs[0].bands[band]
        )

    def poll(self) -> None:
        self.update()
        if self.display:
            self.display.poll()

    def update(self) -> None:
        """Take in the node's value, the touch-ups and the classes; but not in the middle of a stroke."""
        if isinstance(self.display, WholeDisplay) and self.display.dragging.now:
            return
        if self._version != self.node.version:
            self._version = self.node.version
            if not self.node.error:
                self._show()
        if isinstance(self.layer, Labels):
            self._follow_touch_ups_and_classes()
        if self.display:
            self._mark()

    def take_paint(self) -> None:
        if self.display:
            self.display.take_paint()

    def place(self) -> None:
        if self.display and (grid := self.node.image.grid).axes == self.grid.axes:
            name = self.display.layer.axis_labels[0]
            (grid.placement().with_band(name) if self.display.banded else grid.placement()).move(self.display.layer)

    def close(self) -> None:
        if self.display:
            self.display.close()

    def _show(self) -> None:
        node, earlier = self.node, self.display
        self.take_paint()
        same_axes, self.grid = node.image.grid.axes == self.grid.axes, node.image.grid
        if earlier and same_axes and earlier.show(node.value):
            return
        banded = bool(node.value.job.outputs[0].bands) and node.kind != "false colour"
        placement: Placement = self.grid.placement().with_band(node.kind) if banded else self.grid.placement()
        name = f"{node.image.name} {'segmentation' if node.kind == 'labels' else node.kind}"
        looks = {"name": earlier.layer.name if earlier else name, **placement._asdict(), **LOOKS[node.kind]}
        if node.value.whole is None:
            self.display = LazyDisplay(self, node.value, Labels if node.kind == "labels" else ImageLayer, **looks)
        else:
            self.display = WholeDisplay(self, node.value, **looks)
        if earlier:
            earlier.close()
            private.remove(self.viewer, earlier.layer)
        self._styled, self._touched = None, self._touch_state
        self.project.insert(self)
        if banded:
            self.viewer.dims.set_point(-self.display.layer.ndim, 0)

    @property
    def _touch_state(self) -> Any:
        return self.touch_ups, self.touch_ups.version

    @property
    def _class_state(self) -> Any:
        classes = getattr(self.node.head, "classes", None)
        return classes, classes and classes.version

    def _follow_touch_ups_and_classes(self) -> None:
        assert self.display and isinstance(self.node.head, ModelNode)
        if self._touched != self._touch_state:
            self._touched = self._touch_state
            self.display.redraw()
        in_3d = self.viewer.dims.ndisplay == 3
        state = self._class_state, self._version, self._touched, in_3d, in_3d and self.display.busy
        if state != self._styled:
            self._styled, classes = state, self.node.head.classes
            clear = set(classes.hidden) | {c.id for c in classes.all if c.ignored and in_3d}
            if in_3d and not clear and (values := self.display.sample()).any():  # or the background is a solid block
                ids, counts = np.unique(values[values > 0], return_counts=True)
                clear = {int(ids[counts.argmax()])}
            colours.apply(self.display.layer, classes.of({*classes.known, *(c.id for c in self.classes)}), clear)

    def _mark(self) -> None:
        assert self.layer is not None
        now, name = time.monotonic(), self.layer.name
        self._outdated_since = (self._outdated_since or now) if self.outdated else 0.0
        marked = bool(self._outdated_since) and (
            self.problem is not None or now - self._outdated_since > _MARK_AFTER_SECONDS
        )
        if marked != (MARK in name):
            self.layer.name = name + MARK if marked else name.replace(MARK, "")
