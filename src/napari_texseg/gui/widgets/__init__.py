"""Thin magicgui widgets over the workbench."""

from .features import FeaturesWidget
from .measure import MeasureWidget
from .reduce import ReduceWidget
from .segment import SegmentWidget

__all__ = ["FeaturesWidget", "MeasureWidget", "ReduceWidget", "SegmentWidget"]
