"""The recipe of a feature or component layer."""

from dataclasses import dataclass, field
from itertools import count
from typing import Any

from ..components import as_stack, reduce_features
from ..data.image import Image
from ..errors import InputError
from ..features import Features
from ..stack import Bands, FeatureStack
from .paint import Paint

new_key = count(1).__next__


@dataclass(frozen=True)
class Reduction:
    method: str = "mklt"
    n_components: int | None = None
    levels: tuple[int, ...] | None = None
    with_strokes: bool = False


@dataclass(frozen=True)
class Derived:
    """An image's features or, given a reduction, their components. With no features, it reduces the channels."""

    features: Features | None
    downsample: float = 1.0
    volumetric: bool | None = None
    reduction: Reduction | None = None
    false_colour: bool = False
    trains: bool = False  # the model learns from it
    key: int = field(default_factory=new_key)
    reduces: int | None = None  # the key of the features whose settings it follows

    @property
    def kind(self) -> str:
        return "components" if self.reduction else "features"

    def recipe(self, strokes: Paint | None) -> Any:
        """All that its values depend on, besides the image."""
        used_strokes = strokes if self.reduction and self.reduction.with_strokes else None
        return self.features, self.downsample, self.volumetric, self.reduction, used_strokes

    def bands(self, image: Image, strokes: Paint | None) -> Bands:
        if not self.features and image.channels == 1:
            raise InputError(
                "This image has one channel, so there is nothing to reduce. Add its texture features first."
            )
        if self.features:
            stack = FeatureStack(image, self.features, self.downsample, self.volumetric)
        else:
            stack = as_stack(image, None)
        if not (reduction := self.reduction):
            stack.geometry  # noqa: B018  # refuses settings that do not suit the image
            return stack
        labels = strokes.on(image) if strokes and reduction.with_strokes else None
        return reduce_features(
            stack, reduction.method, labels=labels, n_components=reduction.n_components, levels=reduction.levels
        )
