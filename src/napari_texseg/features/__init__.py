"""From a tile of an image to feature planes."""

from .combined import CombinedFeatures
from .moments import MomentFeatures
from .pyramid import PyramidFeatures
from .source import Features

__all__ = ["CombinedFeatures", "Features", "MomentFeatures", "PyramidFeatures"]
