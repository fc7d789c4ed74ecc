"""Segment microscopy images by texture."""

from .analysis.areas import Measurement, measure
from .analysis.audit import Audit, Estimate, audit
from .analysis.labels import clean
from .analysis.objects import Objects, measure_objects
from .analysis.suggestions import Place, suggest
from .classify.fitting import NetworkSettings
from .components import Components, reduce_features
from .data.arrays import as_image
from .data.image import Image
from .data.regions import Regions
from .data.sparse_labels import SparseLabels
from .errors import InputError
from .features import MomentFeatures, PyramidFeatures
from .io.readers.geojson import open_regions
from .io.readers.images import open_image
from .io.readers.labels import open_labels
from .io.writers.exporting import export, segment
from .model import Model
from .settings import PRESETS, Settings
from .stack import FeatureStack, compute_features
from .study.study import Study
from .training import train
from .training.clustering import cluster

__all__ = [
    "PRESETS",
    "Audit",
    "Components",
    "Estimate",
    "FeatureStack",
    "Image",
    "InputError",
    "Measurement",
    "Model",
    "MomentFeatures",
    "NetworkSettings",
    "Objects",
    "Place",
    "PyramidFeatures",
    "Regions",
    "Settings",
    "SparseLabels",
    "Study",
    "as_image",
    "audit",
    "clean",
    "cluster",
    "compute_features",
    "export",
    "measure",
    "measure_objects",
    "open_image",
    "open_labels",
    "open_regions",
    "reduce_features",
    "segment",
    "suggest",
    "train",
]
