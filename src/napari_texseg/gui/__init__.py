"""The napari side. `Workbench` does the work and needs no Qt; the widgets only call it."""

from .workbench import Workbench

__all__ = ["Workbench"]
