"""Which of an image's channels are a model's."""

import re
from collections.abc import Sequence

import numpy as np

from ..data.arrays import numbered_names
from ..data.image import Image
from ..errors import InputError

COLOURS = ("red", "green", "blue")
_PLACEHOLDER = re.compile(
    r"(channel|chan|ch|c|band)?[\W_\d]{0,2}(:\d+)*|channel[\W_\d]*(of \d+)?"
)  # what programs make up
_GREY_SPREAD = 0.03  # of the brightest value; JPEG leaves grey this uneven


def channel_names(image: Image) -> tuple[str, ...]:
    """Distinct names for a model to keep."""
    if image.colour:
        return COLOURS
    names = image.channel_names if len(image.channel_names) == image.channels else ("",) * image.channels
    if len(names) == 1:
        return names
    return tuple(name if name and names.count(name) == 1 else f"channel {i}" for i, name in enumerate(names))


def is_named(names: Sequence[str]) -> bool:
    return all(map(_key, names))


def matched(wanted: Sequence[str], image: Image) -> list[int] | None:
    """The image's channel for each wanted one; None if they are in order, or are one grey stored as colour."""
    listed = image.channel_names if len(image.channel_names) == image.channels else ()
    # The last axis of an array may hold any three channels, but a file that says colour means it.
    own = listed or (COLOURS if image.colour and image.path else ("",) * image.channels)
    keys, found = [_key(name) for name in wanted], [_key(name) for name in own]
    if len(keys) == len(found) and all(
        a == b or not ((a and b) or (a and a in found) or (b and b in keys)) for a, b in zip(keys, found, strict=True)
    ):
        return None
    if all(key and found.count(key) == 1 for key in keys):
        return [found.index(key) for key in keys]
    numbered = numbered_names(len(own))
    if set(wanted) <= set(numbered):
        return [numbered.index(name) for name in wanted]
    if len(wanted) == 1 and image.colour:
        return None
    if all(keys) and any(found):
        missing = ", ".join(name for name, key in zip(wanted, keys, strict=True) if found.count(key) != 1)
        raise InputError(
            f"The model needs one channel named {missing}, but this image has {', '.join(own)}. If its channels only "
            "have other names, rename them with --channel-names, or as_image(image, channel_names=...)."
        )
    raise InputError(
        f"The model takes {len(wanted)} channel(s), but this image has {image.channels} "
        f"(axes {image.axes}, shape {image.shape}). Name its axes, or train on an image like it."
    )


def picked(wanted: Sequence[str], image: Image, pixels: np.ndarray) -> np.ndarray:
    """The wanted channels of some of the image's pixels."""
    if (order := matched(wanted, image)) is not None:
        return pixels[order]
    return pixels[1:2] if len(wanted) < len(pixels) else pixels


def grey_as_colour(wanted: Sequence[str], image: Image) -> bool:
    return len(wanted) < image.channels and matched(wanted, image) is None


def check_grey(blocks: Sequence[np.ndarray], most: float) -> None:
    if coloured_share(blocks) > most:
        raise InputError("The model takes 1 channel, but this image has 3, in colour. Train on an image like it.")


def coloured_share(blocks: Sequence[np.ndarray]) -> float:
    """Of the pixels that are neither the darkest nor the brightest, the share whose three samples differ."""
    pixels = np.nan_to_num(np.hstack([block[..., ::5, ::5].reshape(3, -1) for block in blocks]).astype(float))
    low, high = pixels.min(axis=0), pixels.max(axis=0)
    coloured = high - low > _GREY_SPREAD * (high.max() - low.min())
    return float(coloured.sum() / max(np.sum(coloured | ((low > low.min()) & (high < high.max()))), len(low) / 10))


def _key(name: str) -> str:
    name = " ".join(name.casefold().split())
    return "" if _PLACEHOLDER.fullmatch(name) else {colour[0]: colour for colour in COLOURS}.get(name, name)
