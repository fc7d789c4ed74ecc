"""What a layer of ours shows, and the user's touch-ups to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ...data.classes import TextureClass
from ...data.image import GRID, ArrayLike, Image
from ...data.lazy import LazyArray
from ...data.sparse_labels import SparseLabels
from ...data.touch_ups import touched
from ...engine import overlap
from ...engine.job import Job, Output
from ...features.planes import Planes
from ...model import Model
from .bands import BandsNode
from .images import ImageNode, TouchUps
from .models import FixedModel, ModelNode
from .node import Node

if TYPE_CHECKING:
    import dask.array as da

_WHOLE_PIXELS = 4096**2  # up to here, the labels of an image in memory are a plain array


@dataclass(frozen=True, eq=False)
class Result:
    """Before touch-ups. `whole` holds small labels."""

    job: Job
    whole: np.ndarray | None = None


class ResultNode(Node[Result]):
    """kind: one of a model's RESULTS, or "features", "components" or "false colour"."""

    def __init__(self, image: ImageNode, head: ModelNode | BandsNode, kind: str) -> None:
        super().__init__()
        self.image, self.head, self.kind = image, head, kind

    @property
    def upstream(self) -> Sequence[Node]:
        return self.image, self.head

    @property
    def parameters(self) -> Any:
        return (self.image.gain, self.head.classes.cleanup) if isinstance(self.head, ModelNode) else None

    def touch_ups(self, shape: tuple[int, ...]) -> TouchUps:
        """Those on clusters are kept apart, since the same ids are other classes there."""
        own = isinstance(self.head, FixedModel) and self.head.found_its_classes
        return self.image.touch_ups(shape, self.head if own else None)

    def request(self) -> Callable[[], Result]:
        head: Any = self.head.value
        if isinstance(self.head, ModelNode):
            return partial(_of_model, self.head.model, self.image.value, self.kind, self.image.gain)
        return partial(_false_colour, head) if self.kind == "false colour" else lambda: Result(head.job())


def _of_model(model: Model, image: Image, kind: str, gain: Any) -> Result:
    job = model.job(image, [kind], gain=gain)
    small = kind == "labels" and image.in_memory and np.prod(image.grid(), dtype=float) <= _WHOLE_PIXELS
    return Result(job, image.native(overlap.computed(job)[0]) if small else None)


def _false_colour(components: Any) -> Result:
    first = replace(components, projection=components.projection.first(3))
    render = partial(_as_colours, np.sqrt(components.variances[: len(first)]))
    return Result(first.job().with_outputs([Output("false colour", np.dtype("u1"), render, ("red", "green", "blue"))]))


def _as_colours(spreads: np.ndarray, cells: Planes, centres: Sequence[np.ndarray]) -> np.ndarray:
    """Up to three components, each over two standard deviations either way."""
    values = cells.at(centres)
    colours = np.full((3, *values.shape[1:]), 128, np.uint8)
    colours[: len(values)] = np.clip(128 + np.nan_to_num(values * (64 / spreads).reshape(-1, 1, 1, 1)), 0, 255)
    return colours


@dataclass(frozen=True, eq=False)
class Truth:
    """A result with its touch-ups and classes, frozen. Reading a layer, tables and exports all come from this."""

    result: Result
    paint: SparseLabels | None = None
    classes: tuple[TextureClass, ...] = ()

    @property
    def model(self) -> Model:
        model: Any = self.result.job.head
        return replace(model, classes=tuple(c for c in self.classes if c.id in model.class_ids))

    @property
    def touch_ups(self) -> Image | None:
        if not (self.paint and self.paint.patches):
            return None
        return Image((self.paint,), GRID[-self.paint.ndim :], classes=self.classes)

    @cached_property
    def job(self) -> Job:
        job = self.result.job
        return (
            job.with_outputs(self.model.job(job.image, ["labels"], touch_ups=self.touch_ups).outputs)
            if self.classes
            else job
        )

    @property
    def with_uncertainty(self) -> Job:
        return self.job.with_outputs([*self.job.outputs, *self.model.job(self.job.image, ["uncertainty"]).outputs])

    @cached_property
    def array(self) -> "da.Array":
        """Any bands first, and then the labels' axes."""
        return self.job.image.native(overlap.lazy(self.job))

    @cached_property
    def labels(self) -> Image:
        """For reading tile by tile, in bounded memory."""
        job, image, whole = self.job, self.job.image, self.result.whole
        array: ArrayLike = LazyArray(
            image.label_shape, job.outputs[0].dtype, lambda at: image.native(job(image.label_box(at))[0])
        )
        if whole is not None:
            array = touched(whole.astype(array.dtype), np.asarray(self.paint)) if self.touch_ups else whole
        return replace(image, arrays=(array,), axes=image.label_axes, channel_names=(), classes=job.outputs[0].classes)
