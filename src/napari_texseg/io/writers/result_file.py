"""How one result of a job is laid out in a file, whatever the format."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...data.classes import TextureClass
from ...data.image import ArrayLike, Box, Image, Place, arranged
from ...engine.job import Output
from .. import metadata


@dataclass(frozen=True, eq=False)
class ResultFile:
    """Axes are the image's own in the order TCZYX, with bands as C. It holds one position."""

    image: Image
    output: Output
    position: int = 0
    model: str = ""  # its digest
    inputs: str | None = None  # a digest of all that decides the result, by which a later run knows it
    stretch: str = ""  # of the image's grey levels, in words

    @property
    def classes(self) -> tuple[TextureClass, ...]:
        return self.output.classes

    @cached_property
    def axes(self) -> str:
        present = self.image.roles.replace("C", "") + "C" * bool(self.output.bands)
        return "".join(axis for axis in "TCZYX" if axis in present)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        _, times, *space = self.image.grid()
        sizes = dict(zip("TCZYX", (times, len(self.output.bands), *space), strict=True))
        return tuple(sizes[axis] for axis in self.axes)

    @property
    def pixel_size(self) -> dict[str, float]:
        return {axis: size for axis, size in zip("ZYX", self.image.spacing, strict=True) if size}

    @property
    def place(self) -> Place:
        """With its origin along the file's own axes."""
        places, roles = self.image.places, dict(zip(self.image.axes, self.image.roles, strict=True))
        name, origin = places[self.position] if len(places) == self.image.grid()[0] else Place()
        name = " ".join(dict.fromkeys(filter(None, (self.image.name, name))))
        return Place(name, {roles.get(axis, axis): at for axis, at in origin.items() if axis in roles or axis == "Z"})

    @property
    def note(self) -> str:
        more: dict[str, Any] = {
            "name": self.place.name,
            "origin_um": dict(self.place.origin),
            "channel_names": self.output.bands,
        }
        more["made_by"] = {"version": metadata.package_version(), "model": self.model}
        if self.inputs:
            more["made_by"]["inputs"] = self.inputs
        if self.stretch:
            more["made_by"]["stretch"] = self.stretch
        if self.image.scenes > 1:
            more["made_by"]["scene"] = str(self.image.scene)
        more["shrunk"] = self.image.shrunk if self.image.shrunk != (1, 1) else None
        return metadata.note(self.classes, self.pixel_size, **more)

    def as_image(self, values: ArrayLike) -> Image:
        return Image(
            (values,),
            self.axes,
            self.pixel_size,
            (),
            self.classes,
            frame_interval=self.image.frame_interval,
            shrunk=self.image.shrunk,
        )

    def put(self, levels: Sequence[ArrayLike], box: Box, values: np.ndarray) -> None:
        """Store a tile on the first levels of a pyramid."""
        spans = dict(zip("TCZYX", (box[1], slice(None), *box[2:]), strict=True))
        own = "CPTZYX" if self.output.bands else "PTZYX"
        index, values = [spans[axis] for axis in self.axes], arranged(values, own, self.axes)
        for level, array in enumerate(levels):
            if level:
                index[-2:], values = [slice(s.start // 2, (s.stop + 1) // 2) for s in index[-2:]], self.halved(values)
            array[tuple(index)] = values

    def halved(self, values: np.ndarray) -> np.ndarray:
        """The next pyramid level: labels are picked, since their mean is no label."""
        if self.output.dtype.kind == "u":
            return values[..., ::2, ::2]
        even = np.pad(values, [(0, 0)] * (values.ndim - 2) + [(0, n % 2) for n in values.shape[-2:]], "edge")
        return (even[..., ::2, ::2] + even[..., 1::2, ::2] + even[..., ::2, 1::2] + even[..., 1::2, 1::2]) / 4

    def palette(self) -> np.ndarray:
        table = np.zeros((256, 3), np.uint8)
        table[[c.id for c in self.classes]] = [c.rgb for c in self.classes]
        return table
