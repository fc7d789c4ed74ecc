"""The layer that shows a result node. It is updated in place, and says so while it is outdated."""

import time
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer

from ...data.sparse_labels import SparseLabels
from ...engine import overlap
from ...study.paint import Paint
from ...study.segmentation import Segmentation
from ..graph.results import ResultNode
from . import colours, private
from .context import Context
from .geometry import Grid
from .lazy_display import LazyDisplay
from .whole_display import WholeDisplay

if TYPE_CHECKING:
    import dask.array as da

MARK = " (outdated)"
_MARK_AFTER_SECONDS = 0.5  # or the layer list would flicker at every stroke
# From the bottom of the layer list up.
LOOKS: dict[str, dict[str, Any]] = {
    "features": {"contrast_limits": (0, 1), "rgb": False},
    "components": {"contrast_limits": (-3, 3), "rgb": False},
    "false colour": {"contrast_limits": (0, 255), "rgb": True},
    "probabilities": {"colormap": "viridis", "contrast_limits": (0, 1), "opacity": 0.7, "rgb": False},
    "uncertainty": {"colormap": "magma", "contrast_limits": (0, 1), "opacity": 0.7, "rgb": False},
    "unfamiliarity": {
        "colormap": "magenta",
        "contrast_limits": (0.3, 0.7),
        "opacity": 0.6,
        "blending": "additive",
        "rgb": False,
    },
    "labels": {"opacity": 0.4},
}


class ResultLayer:
    """There is no layer until the node has its first value; `insert` then puts it in the viewer."""

    def __init__(
        self, context: Context, node: ResultNode, grid: Grid, name: str, insert: Callable[["ResultLayer"], None]
    ) -> None:
        self.context, self.node, self.grid, self._insert = context, node, grid, insert
        self.display: LazyDisplay | WholeDisplay | None = None
        self.layout = grid.layout  # of the value on screen
        self._name = f"{name} {'segmentation' if node.kind == 'labels' else node.kind}"
        self._version, self._outdated_since = 0, 0.0
        self._segmentation: tuple[Any, Segmentation] | None = None
        self._array: tuple[Any, da.Array] | None = None
        self._touch_ups: tuple[Any, SparseLabels] | None = None
        self._drawn_touch_ups: Paint | None = None
        self._styled: Any = None

    @property
    def layer(self) -> Layer | None:
        return self.display and self.display.layer

    @property
    def wanted(self) -> bool:
        return self.layer is None or self.layer.visible

    @property
    def is_behind(self) -> bool:
        return self.node.outdated or self._version != self.node.version

    @property
    def outdated(self) -> bool:
        return self.is_behind or self.problem is not None or bool(self.display and self.display.shows_older)

    @property
    def busy(self) -> bool:
        return self.wanted and (self.is_behind or bool(self.display and self.display.busy))

    @property
    def problem(self) -> Exception | None:
        return self.node.error or (self.display.problem if self.display else None)

    def segmentation(self) -> Segmentation:
        """A model's result, with the touch-ups and classes as they are now. It is the same object until they change."""
        study, member, made = self.context.study, self.node.member, self.node.value.segmentation
        assert made
        key = made, getattr(member, study.touch_up_field), study.legend
        if not self._segmentation or self._segmentation[0] != key:
            present = study.segmentation(member.key, study.legend.applied(made.model), made.image)
            self._segmentation = key, replace(present, choices=made.choices, regions=made.regions)
        return self._segmentation[1]

    @property
    def shown_touch_ups(self) -> SparseLabels:
        """Those within the regions, along the layer's axes."""
        key = self.segmentation().shown_touch_ups, self.layout
        if not self._touch_ups or self._touch_ups[0] != key:
            self._touch_ups = key, self._laid_out(key[0])
        return self._touch_ups[1]

    def array(self) -> "da.Array":
        """The true values: any bands first, and then the labels' axes."""
        source: Any = self.segmentation() if self.node.kind == "labels" else self.node.value
        if not self._array or self._array[0] is not source:
            job = source.job(["labels"]) if self.node.kind == "labels" else source.job
            self._array = source, self.layout.native(overlap.lazy(job))
        return self._array[1]

    def band_name(self, band: int) -> str:
        made, job = self.node.value.segmentation, self.node.value.job
        return self.context.study.legend[made.model.class_ids[band]].name if made else job.outputs[0].bands[band]

    def retouch(self, box: tuple[slice, ...], changed: np.ndarray, touches: np.ndarray, gesture: Hashable) -> None:
        """Record touch-ups for the pixels of a box that have changed."""
        study, member = self.context.study, self.node.member
        labels = self._laid_out(getattr(member, study.touch_up_field)).copy()
        labels[box] = np.where(changed, touches, labels[box])
        paint = Paint.of(labels, self.layout.axes)
        self.context.history.record(study.with_changed(member.key, **{study.touch_up_field: paint}), gesture)

    def update(self) -> None:
        """Take in the node's value, the touch-ups and the classes; but not in the middle of a stroke."""
        if self.display and self.display.dragging.now:
            return
        if self._version != self.node.version:
            self._version = self.node.version
            if not self.node.error:
                self._show()
        if self.display and self.node.kind == "labels":
            if self._drawn_touch_ups is not self.segmentation().touch_ups:
                self._drawn_touch_ups = self.segmentation().touch_ups
                self.display.redraw()
            self._style()
        if self.display:
            self._mark()

    def place(self, grid: Grid) -> None:
        """With other axes it takes another layer, which the node's next value brings."""
        self.grid = grid
        if self.display and grid.label_axes == self.layout.axes:
            placement, band = grid.placement(), self.display.layer.axis_labels[0]
            (placement.with_band(band) if self.display.banded else placement).move(self.display.layer)

    def close(self) -> None:
        self.context.flow.graph.executor.cancel(self.node)
        if self.display:
            self.display.close()
            private.remove(self.context.viewer, self.display.layer)

    def _show(self) -> None:
        node, earlier = self.node, self.display
        if earlier:
            earlier.take_paint()
        same_axes, self.layout = self.grid.label_axes == self.layout.axes, self.grid.layout
        if earlier and same_axes and earlier.show(node.value):
            return
        banded = bool(node.value.job.outputs[0].bands) and node.kind != "false colour"
        placement = self.grid.placement().with_band(node.kind) if banded else self.grid.placement()
        looks = {"name": earlier.layer.name if earlier else self._name, **placement._asdict(), **LOOKS[node.kind]}
        if node.value.whole is None:
            self.display = LazyDisplay(self, node.value, Labels if node.kind == "labels" else ImageLayer, **looks)
        else:
            self.display = WholeDisplay(self, node.value, **looks)
        if earlier:
            earlier.close()
            private.remove(self.context.viewer, earlier.layer)
        self._styled = None
        self._insert(self)
        if banded:
            self.context.viewer.dims.set_point(-self.display.layer.ndim, 0)
        if node.kind == "labels":
            self.context.share_history(self.display.layer)

    def _laid_out(self, paint: Paint | None) -> SparseLabels:
        return paint.forced_along(self.layout.axes, self.layout.shape) if paint else SparseLabels(self.layout.shape)

    def _style(self) -> None:
        assert self.display
        in_3d, legend = self.context.viewer.dims.ndisplay == 3, self.context.study.legend
        state = self.segmentation(), in_3d, in_3d and self.display.busy
        if state == self._styled:
            return
        self._styled = state
        clear = set(legend.hidden) | {c.id for c in legend.classes if c.ignored and in_3d}
        if in_3d and not clear and (values := self.display.sample()).any():  # or the background is a solid block
            ids, counts = np.unique(values[values > 0], return_counts=True)
            clear = {int(ids[counts.argmax()])}
        colours.apply(self.display.layer, legend.with_classes(self.segmentation().classes).classes, clear)

    def _mark(self) -> None:
        assert self.layer is not None
        now, name = time.monotonic(), self.layer.name
        self._outdated_since = (self._outdated_since or now) if self.outdated else 0.0
        is_late = bool(self._outdated_since) and now - self._outdated_since > _MARK_AFTER_SECONDS
        marked = is_late or self.problem is not None
        if marked != (MARK in name):
            self.layer.name = name + MARK if marked else name.replace(MARK, "")
