"""How to open the images of one command."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...data.arrays import as_image
from ...data.image import Image
from ...errors import InputError
from .images import open_image
from .labels import open_labels


@dataclass(frozen=True)
class Reading:
    """A scene of None is not chosen. What follows the level corrects what a file says."""

    scene: int | str | None = None
    level: int = 0
    axes: str | None = None
    pixel_size: Mapping[str, float] | None = None
    channel_names: Sequence[str] | None = None

    def image(self, path: Path) -> Image:
        return self.corrected(open_image(path, scene=self.scene or 0, level=self.level))

    def segmentation(self, path: Path, unpainted: str) -> Image:
        labels = open_labels(path, scene=self.scene or 0, level=self.level, unpainted=unpainted)
        if not isinstance(labels, Image):
            raise InputError(f"{path} holds polygons, which have no pixels to count. Give the label image.")
        return self.corrected(labels)

    def corrected(self, image: Image) -> Image:
        return as_image(image, self.axes, self.pixel_size, channel_names=self.channel_names)
