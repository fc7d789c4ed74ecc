"""The schemas of the parts of a study's file. To change one is to change the format, which takes a migration."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from ..classify.fitting import NetworkSettings
from ..data.regions import Region
from ..data.sparse_labels import PATCH_EDGE, SparseLabels
from ..errors import InputError
from ..io.formats.records import ClassRecord, CleanupRecord, MomentsRecord, PyramidRecord, Record
from ..settings import Settings
from .choices import Choices
from .clues import Clues
from .derived import Derived, Reduction
from .legend import Legend
from .paint import Paint


class PaintRecord(Record):
    axes: str
    shape: tuple[int, ...]
    keys: np.ndarray
    patches: np.ndarray

    @classmethod
    def of(cls, paint: Paint) -> "PaintRecord":
        labels = paint.labels
        keys = np.array(list(labels.patches), np.int64).reshape(-1, labels.ndim)
        patches = np.array(list(labels.patches.values()), np.uint32).reshape(-1, PATCH_EDGE, PATCH_EDGE)
        return cls(axes=paint.axes, shape=labels.shape, keys=keys, patches=patches)

    def build(self) -> Paint | None:
        self._check()
        labels, pairs = SparseLabels(self.shape), zip(self.keys.tolist(), self.patches, strict=True)
        labels.patches = {tuple(key): patch.reshape(labels.patch) for key, patch in pairs}
        return Paint.of(labels, self.axes)

    def _check(self) -> None:
        ndim, count = len(self.shape), len(self.keys)
        shapes_fit = self.keys.shape == (count, ndim) and self.patches.shape == (count, PATCH_EDGE, PATCH_EDGE)
        types_fit = self.keys.dtype.kind == "i" and self.patches.dtype == np.uint32
        if not (ndim >= 2 and len(self.axes) in (0, ndim) and shapes_fit and types_fit):
            raise InputError("The strokes' arrays do not fit together.")
        across = [-(-n // edge) for n, edge in zip(self.shape, SparseLabels(self.shape).patch, strict=True)]
        if not 0 < min(self.shape) <= max(self.shape) < 2**31 or np.any((self.keys < 0) | (self.keys >= across)):
            raise InputError("Strokes lie outside their image.")


class RegionRecord(Record):
    name: str
    kind: str
    colour: str | None
    excluded: bool
    plane: tuple[int, int] | None


class RegionsRecord(Record):
    items: list[RegionRecord]
    outlines: np.ndarray  # the bytes of one geometry collection in WKB, with a part for each item

    @classmethod
    def of(cls, regions: Sequence[Region]) -> "RegionsRecord":
        import shapely

        outlines = shapely.GeometryCollection([region.shape for region in regions]).wkb
        return cls.model_validate({"items": regions, "outlines": np.frombuffer(outlines, np.uint8)})

    def build(self) -> tuple[Region, ...]:
        import shapely

        shapes = shapely.get_parts(shapely.from_wkb(self.outlines.tobytes()))
        if not all(shape.is_valid and shape.area > 0 for shape in shapes):
            raise ValueError("a region is no polygon")
        return tuple(Region(shape=shape, **vars(item)) for item, shape in zip(self.items, shapes, strict=True))


class ChoicesRecord(Record):
    axes: str | None
    pixel_size: dict[str, float] | None
    frame_interval: float | None
    channel_names: tuple[str, ...]
    channels: tuple[int, ...]
    gain: float | Literal["auto"] | None

    def build(self) -> Choices:
        return Choices(**vars(self))


class CluesRecord(Record):
    shape: tuple[int, ...]
    axes: str | None
    digest: str | None

    def build(self) -> Clues:
        return Clues(**vars(self))


class ReductionRecord(Record):
    method: str
    n_components: int | None
    levels: tuple[int, ...] | None
    with_strokes: bool


class DerivedRecord(Record):
    features: PyramidRecord | MomentsRecord | None
    downsample: float
    volumetric: bool | None
    reduction: ReductionRecord | None
    false_colour: bool
    trains: bool
    reduces: int | None  # the place of its features among the image's layers

    def build(self) -> Derived:
        parts: dict[str, Any] = {
            "features": self.features and self.features.build(),
            "reduction": self.reduction and Reduction(**vars(self.reduction)),
        }
        return Derived(**vars(self) | parts)


class LegendRecord(Record):
    classes: list[ClassRecord]
    cleanup: CleanupRecord
    hidden: list[int]

    @classmethod
    def of(cls, legend: Legend) -> "LegendRecord":
        return cls.model_validate(vars(legend) | {"hidden": sorted(legend.hidden)})

    def build(self) -> Legend:
        legend = Legend((), self.cleanup.build(), frozenset(self.hidden))
        return legend.with_classes(record.build() for record in self.classes)


class MeasurementsRecord(Record):
    intensities: bool
    objects: bool
    object_classes: tuple[int, ...]
    also: tuple[str, ...]
    format: str


class NetworkSettingsRecord(Record):
    units: str
    centres: int | None
    solver: str
    learning_rate: float


class SettingsRecord(Record):
    moments: MomentsRecord | None
    levels: int | None
    oriented: bool | None
    stride: int | None
    reduction: str
    components: int | None
    network: NetworkSettingsRecord
    adapt: bool
    smoothing: float | None
    borders: int
    relaxation: int
    downsample: float
    volumetric: bool | None

    def build(self) -> Settings:
        fields: dict[str, Any] = vars(self) | {
            "moments": self.moments and self.moments.build(),
            "network": NetworkSettings(**vars(self.network)),
        }
        return Settings(**fields)
