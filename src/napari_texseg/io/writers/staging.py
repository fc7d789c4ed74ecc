"""Where a result is assembled, out of sight, until it is whole."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from ...data.boxes import pyramid_shapes
from ...data.image import ArrayLike
from ...errors import InputError
from ..atomic import replacing
from .names import shortened
from .result_file import ResultFile

CHUNK = 1024
FORMATS = {".zarr": "zarr", ".tif": "tiff", ".tiff": "tiff", ".btf": "tiff", ".png": "png", ".geojson": "geojson"}


def checked_format(path: Path, result: ResultFile) -> str:
    kind = FORMATS.get(path.suffix.lower())
    if kind is None or (kind == "geojson" and not result.classes):
        raise InputError(f"Cannot tell what to write to {path}. End its name in .ome.tif, .ome.zarr or .png.")
    if kind == "png":
        from .png import check_fits

        check_fits(result)
    return kind


class StagedResult:
    """A pyramid in memory or, given a folder, in a Zarr store that workers can reach and a later run can resume."""

    def __init__(self, target: Path, result: ResultFile, tile: Sequence[int], folder: Path | None) -> None:
        self.target, self.result, self.edge = target, result, min(*tile[-2:], CHUNK)
        # On these levels a tile still covers whole chunks, so no two tiles write to the same one.
        self.direct = (min(tile[-2:]) // self.edge).bit_length()
        self.store = folder and folder / result.output.name

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in self.__dict__.items() if key != "levels"}

    @cached_property
    def levels(self) -> Sequence[ArrayLike]:
        if self.store is None:
            return [np.empty(shape, self.result.output.dtype) for shape in pyramid_shapes(self.result.shape)]
        from .ome_zarr import require_levels

        return require_levels(self.store, self.result, self.edge)

    def shrink(self, level: int, box: tuple[slice, ...]) -> None:
        """Fill a box of one level from the level before."""
        finer = (*box[:-2], *(slice(2 * s.start, 2 * s.stop) for s in box[-2:]))
        self.levels[level][box] = self.result.halved(self.levels[level - 1][finer])

    def publish(self, stretch: str) -> None:
        """`stretch` is what the grey levels got, which is known only now."""
        self.result = replace(self.result, stretch=stretch)
        kind = FORMATS[self.target.suffix.lower()]
        if kind == "zarr":
            self._publish_store()
            return
        with replacing(self.target) as draft:
            if kind == "png":
                from . import png

                png.write(draft, self.levels[0], self.result)
            elif kind == "geojson":
                from . import geojson

                geojson.write(draft, self.levels[0], self.result)
            else:
                from . import tiff

                if tiff.suits_imagej(self.target, self.result):
                    tiff.write_plain(draft, self.levels[0], self.result)
                else:
                    tiff.write(draft, self.levels, self.result)

    def _publish_store(self) -> None:
        """A folder cannot replace another in one step, so the earlier result steps aside until the new one stands."""
        from .ome_zarr import describe

        assert self.store
        describe(self.store, self.result)
        tag = uuid4().hex[:8]
        whole, earlier = (
            self.target.with_name(f".{tag}.partial"),
            self.target.with_name(f"earlier-{tag}-{shortened(self.target.name)}"),
        )
        try:
            shutil.move(self.store, whole)  # a copy, if the target is on another disk than the labels
            if self.target.exists():
                self.target.rename(earlier)
            whole.rename(self.target)
        finally:
            if earlier.exists() and not self.target.exists():
                earlier.rename(self.target)
            for leftover in (whole, earlier):
                shutil.rmtree(leftover, ignore_errors=True)
