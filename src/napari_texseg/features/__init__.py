"""From a tile of an image to feature planes."""

from .moments import MomentFeatures
from .pyramid import PyramidFeatures
from .source import Features

__all__ = ["Features", "MomentFeatures", "PyramidFeatures"]
