"""A colour is the same class in every label file, whatever number a file gives it."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from functools import partial

import numpy as np

from ..errors import InputError
from .classes import Coding, TextureClass, named_classes
from .image import ArrayLike, Image
from .lazy import LazyArray


def ranked(image: Image, colours: Sequence[str]) -> Image:
    """Labels whose ids count these colours, from 1."""
    shown = dict(enumerate(colours, 1))
    coding = (image.coding or Coding())._replace(colours=shown, ranked=True)
    return replace(image, classes=named_classes(shown, shown, shown), coding=coding)


def in_common(labels: Sequence[ArrayLike]) -> list[ArrayLike]:
    """Renumbers the colour-coded ones, if they disagree."""
    coded = {n: coding for n, one in enumerate(labels) if (coding := _coding(one)).colours}
    pairs = {pair for coding in coded.values() for pair in coding.colours.items()}
    colours, id_sets = sorted({colour for _, colour in pairs}), {frozenset(c.colours) for c in coded.values()}
    agreed = len(dict(pairs)) == len(colours) == len(pairs)
    other_lookup_tables = len(id_sets) == 1 < len(min(id_sets)) and len(colours) == len(pairs)
    if (agreed or other_lookup_tables) and not any(coding.ranked for coding in coded.values()):
        return list(labels)
    ids = {colour: n for n, colour in enumerate(colours, 1)}
    return [_renumbered(one, ids, len(coded) < 2) if n in coded else one for n, one in enumerate(labels)]


def for_training(labels: Sequence[ArrayLike]) -> list[ArrayLike]:
    """Colour-coded files follow those that list their classes, such as strokes from the viewer."""
    plain = [one for one in labels if not _coding(one).colours]
    classes = [c for one in plain if isinstance(one, Image) for c in one.classes]
    return [as_classes(one, classes) for one in labels] if plain else in_common(labels)


def for_scoring(labels: Image, reference: ArrayLike) -> list[ArrayLike]:
    """Labels with no classes have no colours either; `check_order` must then vouch for a colour-coded reference."""
    if _coding(reference).ranked and not (labels.classes or _coding(labels).colours):
        return [labels, reference]
    return for_training([labels, reference])


def check_order(reference: ArrayLike, labels: Image, ids: Set[int]) -> None:
    if (coding := _coding(reference)).ranked and not labels.classes and coding.colours.keys() != ids:
        raise _ambiguous(reference)


def as_classes(labels: ArrayLike, classes: Sequence[TextureClass]) -> ArrayLike:
    """With the ids that these classes give to its colours. Other colours get new ids."""
    coding, ids = _coding(labels), {c.colour.lower(): c.id for c in classes}
    if not ids.keys() & set(coding.colours.values()):
        if coding.ranked:
            raise _ambiguous(labels)
        return labels
    others = sorted(set(coding.colours.values()) - ids.keys())
    ids |= {colour: n for n, colour in enumerate(others, max(c.id for c in classes) + 1)}
    renumbered = _renumbered(labels, ids, False)
    known = {c.id: c for c in classes}
    return replace(renumbered, classes=tuple(known.get(c.id, c) for c in renumbered.classes))


def _ambiguous(labels: Image) -> InputError:
    return InputError(
        f"{labels.path} shows its classes as colours ({', '.join(_coding(labels).colours.values())}), and nothing says "
        "which of the other labels' classes these are. Save all as ids, or all in the same colours; in Python, open "
        "the training labels and this file together, with open_labels([...])."
    )


def _coding(labels: ArrayLike) -> Coding:
    return (labels.coding if isinstance(labels, Image) else None) or Coding()


def _renumbered(image: Image, ids: Mapping[str, int], is_ranked: bool) -> Image:
    coding = _coding(image)
    table = np.zeros(max(coding.colours) + 1, np.min_scalar_type(max(ids.values())))
    table[list(coding.colours)] = [ids[colour] for colour in coding.colours.values()]
    array = LazyArray(image.shape, table.dtype, lambda at: table[image.arrays[0][at]])
    shown = {n: colour for colour, n in ids.items()}
    return replace(
        image,
        arrays=(array,),
        classes=named_classes(sorted(shown), shown, shown),
        coding=coding._replace(colours=shown, ranked=is_ranked),
        reopen=partial(_renumbered, image, ids, is_ranked),
    )
