"""What the user says of an image, in place of what its file says."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ..data.arrays import as_image, with_channels
from ..data.image import MAX_CHANNELS, Image
from ..engine.guard import Gain
from ..errors import check_range


@dataclass(frozen=True)
class Choices:
    """What is None, or empty, is as the file says."""

    axes: str | None = None
    pixel_size: Mapping[str, float] | None = None
    frame_interval: float | None = None
    channel_names: tuple[str, ...] = ()
    channels: tuple[int, ...] = ()  # those that the model sees
    gain: Gain = None

    def __post_init__(self) -> None:
        for channel in self.channels:
            check_range("A channel's number", channel, 0, MAX_CHANNELS - 1)
        if self.gain != "auto":
            check_range('The gain, if not "auto",', self.gain, 1e-30, 1e30)

    def over(self, others: "Choices") -> "Choices":
        """These choices, and the others' wherever none is made here."""
        return replace(others, **{name: value for name, value in vars(self).items() if value not in (None, ())})

    def applied(self, image: Image) -> Image:
        """The image as the user has it, with all its channels."""
        image = as_image(image, self.axes, channel_names=self.channel_names or None, frame_interval=self.frame_interval)
        if (sizes := self.pixel_size) is None:
            return image
        # The rows of an XZ scan act as Y, so they take the size under either name.
        found = {axis: sizes.get(axis, sizes.get(role)) for axis, role in zip(image.axes, image.roles, strict=True)}
        return as_image(image, pixel_size={axis: size for axis, size in found.items() if size})

    def seen(self, image: Image) -> Image:
        """The channels that the model sees."""
        return with_channels(image, self.channels) if self.channels else image
