"""Segment microscopy images by texture."""

from .analysis.areas import Measurement, measure
from .classify.fitting import NetworkSettings
from .components import Components, reduce_features
from .data.arrays import as_image
from .data.image import Image
from .data.sparse_labels import SparseLabels
from .errors import InputError
from .features import MomentFeatures, PyramidFeatures
from .io.readers.images import open_image
from .io.readers.labels import open_labels
from .io.writers.exporting import export, segment
from .model import Model
from .settings import PRESETS, Settings
from .stack import FeatureStack, compute_features
from .training import train
from .training.clustering import cluster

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
