"""A job: what to compute for any one box of an image. Every interface runs these same few lines."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import NamedTuple, Protocol, Self
from weakref import WeakKeyDictionary

import numpy as np

from ..data.arrays import aligned
from ..data.boxes import grown, relative, shape_of
from ..data.classes import TextureClass
from ..data.cleanup import Cleanup
from ..data.image import GRID, ArrayLike, Box, Image
from ..data.regions import Regions
from ..data.resampling import ResampledImage, Surroundings
from ..data.touch_ups import touched
from ..errors import InputError, check_range
from ..features.extractor import Extractor
from ..features.gaps import Gaps
from ..features.planes import EVERYWHERE, FeatureMaps, Focus, Planes, Triple
from .guard import Gain, Guard
from .trial import Judge
from .verdicts import Verdicts


class Output(NamedTuple):
    """One result of a job. `render` turns the cells and the positions of some pixels into those pixels' values."""

    name: str
    dtype: np.dtype
    render: Callable[[Planes, Sequence[np.ndarray]], np.ndarray]
    bands: tuple[str, ...] = ()
    blank: float = 0  # where there is no data, or outside the mask
    classes: tuple[TextureClass, ...] = ()  # of labels
    touch_ups: Image | None = None
    cleanup: Cleanup | None = None
    needs_doubt: bool = False


class Head(Protocol):
    """What a job does with the features."""

    @property
    def extractor(self) -> Extractor: ...

    @property
    def geometry(self) -> Extractor:
        """The extractor, perhaps with wrong grey levels. Asking for this one never reads an image."""

    def cells(self, maps: FeatureMaps, focus: Focus = EVERYWHERE) -> Planes: ...


class Prepared(NamedTuple):
    """The working pixels around a box, ready for their features."""

    around: Surroundings
    planes: Planes
    focus: Focus
    hidden: np.ndarray | None  # which of the box's pixels are outside the mask, or have no data


_PROBES: WeakKeyDictionary[Head, dict[bool, Planes]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Job:
    head: Head
    view: ResampledImage
    outputs: tuple[Output, ...]
    mask: Image | None = None  # where there are results
    gain: Gain = None
    seen: Image | None = None  # which pixels have a say in them
    judge: Judge | None = None  # of a model, by which its guard judges frames
    doubt: bool = False  # the cells also tell how sure a model is, whether or not an output needs that
    verdicts: Verdicts = field(init=False, default_factory=Verdicts)

    @classmethod
    def of(
        cls,
        head: Head,
        image: Image,
        outputs: Sequence[Output],
        mask: ArrayLike = None,
        gain: Gain = None,
        judge: Judge | None = None,
    ) -> Self:
        """What a mask hides has no say. Regions only choose where to work, so of those just the exclusions hide."""
        if gain != "auto":
            check_range('gain, if not "auto",', gain, 1e-30, 1e30)
        elif judge is None:
            raise InputError("Only a model can find the gain. Give it as a number.")
        if isinstance(mask, Regions):
            exclusions = Regions(tuple(region for region in mask.items if region.excluded))
            mask, seen = mask.on(image).as_mask(), exclusions.on(image).as_mask() if exclusions.items else None
        else:
            mask = seen = None if mask is None else aligned(mask, image, "mask", any_plane=True)
        doubt = any(output.needs_doubt for output in outputs)
        return cls(head, head.geometry.view(image), tuple(outputs), mask, gain, seen, judge, doubt)

    @property
    def image(self) -> Image:
        return self.view.image

    @cached_property
    def extractor(self) -> Extractor:
        own = self.head.extractor
        return own if self.gain in (None, "auto") else replace(own, intensity=own.intensity.rescaled(float(self.gain)))

    @cached_property
    def guard(self) -> Guard:
        return Guard(
            self.head.extractor,
            Gaps(self.extractor.intensity, self.view, self.seen),
            self.gain,
            self.judge,
            self.verdicts,
        )

    @property
    def probe(self) -> Planes:
        """The result for one blank pixel. It costs as much as a small image, so jobs of one head share it."""
        probes = _PROBES.setdefault(self.head, {})
        if self.doubt not in probes:
            probes[self.doubt] = self.head.cells(self.head.geometry.probe, EVERYWHERE._replace(doubt=self.doubt))
        return probes[self.doubt]

    @cached_property
    def halo(self) -> Triple:
        return self.head.geometry.margin(self.probe)

    def with_outputs(self, outputs: Sequence[Output]) -> Self:
        twin = copy(self)  # with what is cached
        object.__setattr__(twin, "outputs", tuple(outputs))
        return twin

    def shape(self, output: Output, grid: Sequence[int]) -> tuple[int, ...]:
        return (len(output.bands), *grid) if output.bands else tuple(grid)

    @property
    def margins(self) -> tuple[int, ...]:
        """How far beyond a box the outputs must be rendered, for cleaning up."""
        ndim = 3 if self.head.geometry.aspect else 2
        return max((one.cleanup.margins(ndim) for one in self.outputs if one.cleanup), default=(0,) * len(GRID))

    def around(self, box: Box) -> Surroundings:
        return self.view.around(grown(box, self.margins, self.image.grid()), self.halo, self.head.geometry.alignment)

    def __call__(self, box: Box, pixels: np.ndarray | None = None) -> list[np.ndarray]:
        """Each output for a box. `pixels` are those of `around(box)`, if the caller has them."""
        return self.tile(box, pixels).outputs()

    def tile(self, box: Box, pixels: np.ndarray | None = None) -> "Tile":
        if (prepared := self.prepared(box, pixels)) is None:
            return Tile(self, box, self.around(box), None, np.ones((1,) * len(box), bool))
        cells = self.head.cells(self.extractor.features.extract(prepared.planes), prepared.focus)
        return Tile(self, box, prepared.around, cells, prepared.hidden)

    def prepared(self, box: Box, pixels: np.ndarray | None = None) -> Prepared | None:
        """None if the box lies outside the mask."""
        around, hidden = self.around(box), self.outside_mask(box)
        if hidden is not None and hidden.all():
            return None
        wide = grown(box, self.margins, self.image.grid())
        pixels = around.read() if pixels is None else pixels
        pixels, missing = self.guard(around.source, pixels, self.view.around(wide).source)
        if missing is not None:
            hidden = missing[around.under(around.centres(box))] | (False if hidden is None else hidden)
        wanted = [slice(int(along[0]), int(along[-1]) + 1) for along in self.positions(around, wide)]
        return Prepared(around, self.extractor.prepared(around, pixels), Focus(wanted, self.halo, self.doubt), hidden)

    def positions(self, around: Surroundings, box: Box) -> list[np.ndarray]:
        """Of a box's pixels among the working ones. Without 3-D moments, all its frames lie along Z."""
        centres = around.centres(box)
        return [centres[2] if self.head.geometry.aspect else np.arange(prod(shape_of(box)[:3])) + 0.5, *centres[3:]]

    def outside_mask(self, box: Box) -> np.ndarray | None:
        if self.mask is None:
            return None
        own = tuple(span if length > 1 else slice(0, 1) for span, length in zip(box, self.mask.grid(), strict=True))
        return self.mask.read(own)[0] == 0


class Tile(NamedTuple):
    """The cells of one box, from which any output is rendered. They are None if all of it is `hidden`."""

    job: Job
    box: Box
    around: Surroundings
    cells: Planes | None
    hidden: np.ndarray | None  # outside the mask, or with no data

    def outputs(self) -> list[np.ndarray]:
        return [self._rendered(output) for output in self.job.outputs]

    def sample(self, output: Output, step: int) -> np.ndarray:
        """An output's values at every step-th pixel that is not hidden."""
        if self.cells is None:
            return np.zeros(0, output.dtype)
        depths, rows, columns = self.job.positions(self.around, self.box)
        values = output.render(self.cells, [depths, rows[::step], columns[::step]]).ravel()
        hidden = np.broadcast_to(False if self.hidden is None else self.hidden, shape_of(self.box))
        return values[~hidden[..., ::step, ::step].ravel()]

    def _rendered(self, output: Output) -> np.ndarray:
        job, box = self.job, self.box
        if self.cells is None:
            values = np.full(job.shape(output, shape_of(box)), output.blank, output.dtype)
        else:
            wide = grown(box, job.margins, job.image.grid()) if output.cleanup else box
            values = output.render(self.cells, job.positions(self.around, wide)).reshape(
                job.shape(output, shape_of(wide))
            )
            if output.cleanup:
                values = output.cleanup(values, 3 if job.head.geometry.aspect else 2)[relative(box, wide)]
            if self.hidden is not None:
                values = np.where(self.hidden, output.dtype.type(output.blank), values)
        if output.touch_ups is None:
            return values
        paint, outside = output.touch_ups.read(box)[0], job.outside_mask(box)
        return touched(values, paint if outside is None else np.where(outside, 0, paint))
