"""Segment microscopy images by texture."""

from .clustering import cluster
from .components import Components, reduce_features
from .errors import InputError
from .features import MomentFeatures, PyramidFeatures
from .image import Image, as_image
from .io.exporting import export, segment
from .io.labels import open_labels
from .io.reading import open_image
from .learning.rbf_training import NetworkSettings
from .measuring import Measurement, measure
from .model import Model
from .settings import PRESETS, Settings
from .stack import FeatureStack, compute_features
from .strokes import SparseLabels
from .training import train

__all__ = [
    "PRESETS",
    "Components",
    "FeatureStack",
    "Image",
    "InputError",
    "Measurement",
    "Model",
    "MomentFeatures",
    "NetworkSettings",
    "PyramidFeatures",
    "Settings",
    "SparseLabels",
    "as_image",
    "cluster",
    "compute_features",
    "export",
    "measure",
    "open_image",
    "open_labels",
    "reduce_features",
    "segment",
    "train",
]
