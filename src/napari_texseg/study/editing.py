"""Changes to a study that reach across its images and its classes."""

from dataclasses import replace

import numpy as np

from ..data.sparse_labels import SparseLabels
from ..data.touch_ups import ERASED
from ..errors import InputError
from .derived import Derived
from .member import StudyImage
from .paint import Paint
from .study import Study


def with_classes_merged(study: Study, absorbed: int, into: int) -> Study:
    """Make one class of two, in the strokes, the touch-ups and a fixed model. Merging into 0 deletes the class."""
    fixed = study.fixed
    if absorbed == into:
        raise InputError("Choose two different classes to merge.")
    if not (into or study.has_classes_of_strokes):
        raise InputError("This model was not made from strokes. Merge the class into another, or ignore it.")
    if fixed and {absorbed, into} <= set(fixed.model.class_ids):
        if len(fixed.model.classes) < 3:
            raise InputError("A model needs two classes. Ignore one of them instead.")
        fixed = fixed._replace(model=fixed.model.merging(absorbed, into))
    fields = [study.touch_up_field, "strokes"] if study.has_classes_of_strokes else [study.touch_up_field]

    def relabelled(image: StudyImage) -> StudyImage:
        changes = {name: paint.relabelled(absorbed, into) for name in fields if (paint := getattr(image, name))}
        return replace(image, **changes) if changes else image

    counted = {into if one == absorbed else one for one in study.measurements.object_classes} - {0}
    measurements = replace(study.measurements, object_classes=tuple(sorted(counted)))
    merged = replace(study, images=tuple(map(relabelled, study.images)), fixed=fixed, measurements=measurements)
    return merged.with_legend(study.legend.without(absorbed))


def carried_on(study: Study, key: int, seeds: Paint) -> Study:
    """Training takes over from a fixed model, with its classes and with strokes on one image that say what it said."""
    images = []
    for image in study.images:
        touch_ups, strokes = getattr(image, study.touch_up_field), None
        if image.key == key:
            strokes = _with_touch_ups(seeds, touch_ups) if touch_ups else seeds
        images.append(replace(image, strokes=strokes, touch_ups=touch_ups, cluster_touch_ups=None))
    return replace(study, images=tuple(images), legend_of_strokes=study.legend, fixed=None)


def with_strokes_beneath(study: Study, key: int, paint: Paint) -> Study:
    """More strokes for an image. Those that it has stay on top."""
    labels = paint.labels.copy()
    if earlier := study.image(key).strokes:
        overlay(labels, earlier.along(paint.axes, labels.shape))
    return study.with_changed(key, strokes=Paint.of(labels, paint.axes))


def _with_touch_ups(seeds: Paint, touch_ups: Paint) -> Paint | None:
    labels = seeds.labels.copy()
    overlay(labels, touch_ups.along(seeds.axes, labels.shape))
    return Paint.of(labels.relabelled(ERASED, 0), seeds.axes)


def overlay(labels: SparseLabels, paint: SparseLabels) -> None:
    """Put paint on top of labels of the same shape."""
    for index in paint.painted():
        labels[index] = np.where(paint[index] == 0, labels[index], paint[index])


def with_derived(study: Study, key: int, derived: Derived) -> Study:
    """Add a feature or component layer to an image, or change one. Components follow their features."""
    image = study.image(key)
    stack = {name: getattr(derived, name) for name in ("features", "downsample", "volumetric")}
    layers = {one.key: replace(one, **stack) if one.reduces == derived.key else one for one in image.derived}
    return study.with_changed(key, derived=tuple((layers | {derived.key: derived}).values()))


def without_derived(study: Study, key: int, derived_key: int) -> Study:
    return study.with_changed(key, derived=tuple(one for one in study.image(key).derived if one.key != derived_key))


def combined(study: Study, loaded: Study) -> Study:
    """The loaded study, after those images of this one that it does not have."""
    files = {(image.path, image.scene) for image in loaded.images if image.path}
    missing = [image for image in loaded.images if image.is_missing]

    def is_in_loaded(image: StudyImage) -> bool:
        if image.pixels is None:
            return (image.path, image.scene) in files
        return any(other.recognises(image.pixels, image.name) for other in missing)

    others = learning_from(replace(study, images=tuple(one for one in study.images if not is_in_loaded(one))), None)
    legend = loaded.legend_of_strokes.with_classes(
        [*study.legend_of_strokes.classes, *loaded.legend_of_strokes.classes]
    )
    sizes = {exclusion.size for exclusion in loaded.exclusions}
    exclusions = (*(one for one in study.exclusions if one.size not in sizes), *loaded.exclusions)
    audit = loaded.audit or study.audit
    return replace(
        loaded, images=others.images + loaded.images, legend_of_strokes=legend, exclusions=exclusions, audit=audit
    )


def learning_from(study: Study, derived_key: int | None) -> Study:
    """Let the model learn from a feature or component layer; or, given None, from the images."""

    def marked(image: StudyImage) -> StudyImage:
        derived = tuple(replace(one, trains=one.key == derived_key) for one in image.derived)
        return image if derived == image.derived else replace(image, derived=derived)

    return study.with_each(marked)
