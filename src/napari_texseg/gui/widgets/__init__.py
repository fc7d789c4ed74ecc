"""Thin magicgui widgets over the workbench."""

from .features import FeaturesWidget
from .reduce import ReduceWidget
from .segment import SegmentWidget

__all__ = ["FeaturesWidget", "ReduceWidget", "SegmentWidget"]
