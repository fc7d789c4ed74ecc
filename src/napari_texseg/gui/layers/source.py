"""The picture that some image layers show, and what the layers say of it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
from napari.layers import Image as ImageLayer

from ...data.arrays import with_channels
from ...data.image import ArrayLike, Image
from ...data.lazy import LazyArray
from ...errors import InputError
from ...io.readers.images import open_image
from ...study.choices import Choices
from ...study.fingerprint import fingerprint_of
from . import channels
from .channels import SOURCE
from .geometry import Grid, levels_of, set_pixel_size

_MOST_STACKED_BYTES = 2**27


class LayerSource:
    """Layers are their file's picture while their pixels are the file's, and an array once they are not.

    `places` says which of the picture's axes each axis of a layer is.
    """

    def __init__(self, layers: Sequence[ImageLayer], chosen: Image | None = None) -> None:
        """`chosen` is the picture with the choices that the layers were made with."""
        self.layers, self.was_replaced, self.was_refreshed = tuple(layers), False, False
        self._take_picture(_from_our_reader(layers) or _from_another_reader(layers) or _as_array(layers))
        self._agreed = chosen or self.picture  # the picture as the layers last described it
        self.grid = Grid(self.layers[0], self._letters(self._agreed))
        for layer in layers:
            layer.events.data.connect(self._on_data)
            layer.events.set_data.connect(self._on_refresh)

    @property
    def name(self) -> str:
        name = self.layers[0].name
        if self.picture.channels == 1 or self.layers[0].rgb:
            return name
        first = self.picture.channel_names[:1]
        return name.removesuffix(f" {first[0]}" if any(first) else " channel 0")

    @property
    def used_channels(self) -> tuple[int, ...]:
        """Those of a file that have a layer, if some have none."""
        shown = sorted(layer.metadata[SOURCE].channel for layer in self.layers if SOURCE in layer.metadata)
        is_split = self.picture.path and shown and not self.layers[0].rgb
        return tuple(shown) if is_split and len(shown) < self.picture.channels else ()

    def checksums(self) -> list[int]:
        """Of the arrays that can be changed in place. It may run on any thread."""
        arrays = [levels_of(layer)[0] for layer in self.layers]
        return [_checksum(array) for array in arrays if type(array) is np.ndarray and array.flags.writeable]

    def become_array(self) -> None:
        """The layers have new pixels."""
        self.was_replaced = False
        self._take_picture(_as_array(self.layers, self.picture, self.grid.axes))
        self._agreed = self.picture

    def read_choices(self, choices: Choices) -> Choices:
        """The choices, with whatever the layers now say that they did not say before."""
        agreed = self._agreed
        grid = Grid(self.layers[0], channels.axes_of(self.layers[0], self._letters(agreed)))
        changes: dict[str, Any] = {}
        if grid.axes != self._letters(agreed):
            changes["axes"] = self.renamed(grid.axes)
        elif self.picture.path is None and choices.axes is None:
            changes["axes"] = agreed.axes
        if self._pixel_size(grid) != _rounded(agreed, grid):
            changes["pixel_size"] = grid.pixel_size()
        if grid.frame_interval() not in (None, agreed.frame_interval):
            changes["frame_interval"] = grid.frame_interval()
        self.grid, self._agreed = grid, Choices(**changes).applied(agreed)
        return replace(choices, **changes)

    def show_choices(self, choices: Choices) -> None:
        """On the layers themselves, so that napari's sliders and scale bar agree."""
        image = Choices(choices.axes, choices.pixel_size, self._agreed.frame_interval).applied(self.picture)
        grid = Grid(self.layers[0], self._letters(image))
        for layer in reversed(self.layers):
            if grid.axes != self.grid.axes:
                layer.axis_labels = tuple(grid.axes.lower())
        if self._pixel_size(grid) != _rounded(image, grid):
            for layer in reversed(self.layers):
                set_pixel_size(layer, grid.axes, _rounded(image, grid))
        self.grid, self._agreed = grid, image

    def _take_picture(self, found: tuple[Image, list[int]]) -> None:
        self.picture, self.places = found
        self.grid, self.sums = Grid(self.layers[0], self._letters(self.picture)), self.checksums()

    def _letters(self, image: Image) -> str:
        return "".join(image.roles[place] for place in self.places).replace("S", "C")

    def renamed(self, letters: str) -> str:
        """All the picture's axes, given those of a layer."""
        axes = dict(zip(self.places, letters, strict=True))
        for place, axis in enumerate(self._agreed.axes):
            if place not in axes and axis in letters and self.picture.shape[place] > 1:
                raise InputError("Layers that are channels of one image have one channel each.")
            axes.setdefault(place, "_" if axis in letters else axis)
        return "".join(axes[place] for place in sorted(axes))

    def _pixel_size(self, grid: Grid) -> dict[str, float]:
        """The layer's or, where another reader dropped it, the file's."""
        layer = self.layers[0]
        if SOURCE in layer.metadata or grid.pixel_size() or np.any(layer.scale != 1):
            return grid.pixel_size()
        return _rounded(self.picture, grid)

    def _on_data(self, event: Any) -> None:
        self.was_replaced = True

    def _on_refresh(self, event: Any) -> None:
        self.was_refreshed = True


def _rounded(image: Image, grid: Grid) -> dict[str, float]:
    """An image's pixel size as a layer would give it."""
    sizes = zip("ZYX", image.spacing, strict=True)
    return {axis: float(f"{size:.12g}") for axis, size in sizes if size and axis in grid.axes}


def _from_our_reader(layers: Sequence[ImageLayer]) -> tuple[Image, list[int]] | None:
    sources = [layer.metadata.get(SOURCE) for layer in layers]
    for layer, source in zip(layers, sources, strict=True):
        if not source or source.picture is not sources[0].picture or levels_of(layer)[0] is not source.data:
            return None
    return sources[0].picture, list(sources[0].places)


def _from_another_reader(layers: Sequence[ImageLayer]) -> tuple[Image, list[int]] | None:
    """The file that napari read, if our reader finds the same pixels in it."""
    first = layers[0]
    if not first.source.path:
        return None
    with suppress(InputError):
        file = open_image(Path(first.source.path))
        finest = replace(file, arrays=file.arrays[:1], stated_factors=())
        parts = [finest] if len(layers) == 1 else [with_channels(finest, [n]) for n in range(file.channels)]
        left_out = "C" * (len(layers) > 1) + "S" * first.rgb
        places = [place for place, axis in enumerate(file.axes) if axis not in left_out]
        if len(places) > first.ndim:
            places = [place for place in places if file.shape[place] > 1]
        same_shape = [file.shape[place] for place in places] == list(first.data.shape[: first.ndim])
        if same_shape and len(parts) == len(layers) and "_" not in [file.axes[place] for place in places]:
            axes = "".join(file.axes[place] for place in places) + "S" * first.rgb
            shown = [Image((levels_of(layer)[0],), axes) for layer in layers]
            if all(fingerprint_of(part) == fingerprint_of(one) for part, one in zip(parts, shown, strict=True)):
                return file, places
    return None


def _as_array(layers: Sequence[ImageLayer], earlier: Image | None = None, axes: str = "") -> tuple[Image, list[int]]:
    """`earlier` is the picture that the layers showed before, with these axes."""
    first, is_split = layers[0], len(layers) > 1
    axes = channels.axes_of(first, axes if len(axes) == first.ndim else "")
    if is_split and ("C" in axes or any(layer.data.shape != first.data.shape for layer in layers)):
        raise InputError("Layers that are channels of one image must have the same shape, and one channel each.")
    pyramids = [levels_of(layer) for layer in layers]
    arrays = tuple(map(_stacked, zip(*pyramids, strict=False))) if is_split else tuple(pyramids[0])
    files = earlier.files if earlier else tuple(Path(layer.source.path) for layer in layers if layer.source.path)
    image = Image(arrays, "C" * is_split + axes + "S" * first.rgb, files=files)
    names = earlier.channel_names if earlier else channels.channel_names(layers)
    image = replace(image, channel_names=names if len(names) == image.channels else ())
    return image, [is_split + axis for axis in range(first.ndim)]


def _stacked(planes: Sequence[ArrayLike]) -> ArrayLike:
    if all(isinstance(one, np.ndarray) for one in planes) and planes[0].nbytes * len(planes) <= _MOST_STACKED_BYTES:
        return np.stack(planes)
    dtype = np.result_type(*(one.dtype for one in planes))

    def read(index: tuple[slice, ...]) -> np.ndarray:
        parts = (one[index[1:]] for one in planes[index[0]])
        return np.stack([p.compute(scheduler="synchronous") if hasattr(p, "dask") else p for p in parts], dtype=dtype)

    return LazyArray((len(planes), *planes[0].shape), dtype, read)


def _checksum(array: np.ndarray) -> int:
    """A part at a time, so that a strided array is never copied whole."""
    checksum = 0
    for part in np.array_split(array, min(len(array), 1 + array.nbytes // 2**26)):
        checksum = crc32(np.ascontiguousarray(part).data, checksum)
    return checksum
