"""From strokes to a model."""

from collections.abc import Mapping, Sequence

from ..data.arrays import as_image
from ..data.classes import merged_classes, renamed
from ..data.colour_coding import for_training
from ..data.image import ArrayLike, Image
from ..data.regions import rasterised
from ..errors import InputError
from ..model import Model
from ..settings import Settings, as_settings
from ..stack import Bands
from .procedure import Training

__all__ = ["Training", "train"]


def train(
    image: ArrayLike | Sequence[ArrayLike],
    labels: ArrayLike | Sequence[ArrayLike],
    settings: Settings | str | None = None,
    *,
    axes: str | None = None,
    class_names: Mapping[int, str] | None = None,
    features: Bands | None = None,
) -> Model:
    """Learn the painted classes. The same input always gives the same model.

    Parameters
    ----------
    image : array or Image, or a list of them
    labels : array, SparseLabels, Image or Regions, or a list with one for each image
        The image's shape less its channels; 0 is not painted.
    settings : Settings or str, optional
        Settings, or the name of a preset ("xiao", "unser").
    axes : str, optional
        A letter for each dimension of an array, such as "CYX"; see `as_image`.
    class_names : mapping of int to str, optional
        A name for each painted id.
    features : FeatureStack or Components, optional
        Train on these in place of the settings' own features.

    Returns
    -------
    Model

    Examples
    --------
    >>> sample = napari_texseg.samples.textures()
    >>> labels = train(sample.image, sample.strokes).predict(sample.image)
    """
    many = isinstance(labels, list | tuple)
    images, strokes = (image, labels) if many else ([image], [labels])
    if not isinstance(images, list | tuple) or len(images) != len(strokes) or not images:
        raise InputError("Give one image and its labels, or two lists of the same length.")
    opened = [as_image(one, axes) for one in images]
    strokes = for_training(rasterised(strokes, opened))
    known = merged_classes(c for one in strokes if isinstance(one, Image) for c in one.classes)
    classes = renamed(known, class_names)
    return Training(opened, strokes, as_settings(settings), classes, features).run()
