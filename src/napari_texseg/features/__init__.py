"""From a tile of an image to feature planes."""

from .moments import MomentFeatures
from .pyramid import PyramidFeatures

Features = PyramidFeatures | MomentFeatures

__all__ = ["Features", "MomentFeatures", "PyramidFeatures"]
