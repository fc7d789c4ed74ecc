"""What strokes files of formats 1 and 2 say of an image. They have no fingerprint."""

from typing import NamedTuple

from ..data.arrays import as_image, with_channels
from ..data.image import Image
from ..features.exposure import Landmark

_DIGESTED = (1, 1, 1, 64, 64)  # pixels, from the middle


class Clues(NamedTuple):
    shape: tuple[int, ...]  # of the labels
    axes: str | None  # of the image's layer, which may lack the file's axes of length 1 and have another order
    digest: str | None

    def axes_of(self, image: Image) -> str | None:
        """The letters for the file's own axes, if the user renamed any."""
        long = [index for index, length in enumerate(image.shape) if length > 1]
        if not self.axes or sorted(self.axes) in (sorted(image.roles), sorted(image.roles[index] for index in long)):
            return None
        if len(self.axes) == len(image.axes):
            return self.axes
        if len(self.axes) != len(long):
            return None
        letters = dict(zip(long, self.axes, strict=True))
        return "".join(letters.get(index, "_") for index in range(len(image.axes)))

    def suit(self, image: Image) -> bool:
        image = as_image(image, self.axes_of(image))
        if sorted(n for n in image.label_shape if n > 1) != sorted(n for n in self.shape if n > 1):
            return False
        middle = tuple(slice(n // 2, min(n // 2 + edge, n)) for n, edge in zip(image.grid(), _DIGESTED, strict=True))
        # The digest is of one layer, which held all channels or only one.
        layers = [image, *(with_channels(image, [channel]) for channel in range(image.channels))]
        return not self.digest or any(Landmark.of(layer, middle, 0).digest == self.digest for layer in layers)
