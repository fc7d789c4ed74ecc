"""From strokes to a model."""

from collections.abc import Mapping, Sequence

from ..components import Components
from ..data.classes import merged_classes, renamed
from ..data.image import ArrayLike, Image, as_image
from ..errors import InputError
from ..model import Model
from ..settings import Settings, as_settings
from ..stack import FeatureStack
from .procedure import Training

__all__ = ["Training", "train"]


def train(
    image: ArrayLike | Sequence[ArrayLike],
    labels: ArrayLike | Sequence[ArrayLike],
    settings: Settings | str | None = None,
    *,
    axes: str | None = None,
    class_names: Mapping[int, str] | None = None,
    features: FeatureStack | Components | None = None,
) -> Model:
    """Learn the painted classes. The same input always gives the same model.

    image, labels: one of each, or two lists. Labels have the image's shape less its channels; 0 is not painted.
    settings: Settings, or the name of a preset ("xiao", "unser"). By default all is chosen from the data.
    features: train on these features or components in place of the settings' own.
    """
    many = isinstance(labels, list | tuple)
    images, strokes = (image, labels) if many else ([image], [labels])
    if not isinstance(images, list | tuple) or len(images) != len(strokes) or not images:
        raise InputError("Give one image and its labels, or two lists of the same length.")
    known = merged_classes(c for one in strokes if isinstance(one, Image) for c in one.classes)
    classes = renamed(known, class_names or {})
    return Training([as_image(one, axes) for one in images], strokes, as_settings(settings), classes, features).run()
