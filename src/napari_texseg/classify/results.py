"""From a model's cells to its results, at the given positions along Z, Y and X.

The planes of the cells are the probabilities of `count` classes, and then the first network's familiarity. Where doubt
was asked for, two more follow: the top probability on which the first network and the last agree, and the lookout's
familiarity.
"""

from collections.abc import Sequence

import numpy as np

from ..features.planes import Planes
from .decision import winners

UNFAMILIAR = 0.5  # the unfamiliarity above which a pixel counts as such
_LEAST_TRUST = np.float32(0.05)
_FIRST_SAY = np.float32(0.25)
_LOOKOUT_SAY = np.float32(0.2)  # much that the lookout finds odd is labelled rightly all the same


def agreed(first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """The top probability, once the first network has had its say. Where it disagrees, errors are likelier."""
    return (last + _FIRST_SAY * (first - last)).max(axis=0)


def labels(ids: np.ndarray, cells: Planes, centres: Sequence[np.ndarray]) -> np.ndarray:
    return winners(cells.with_values(cells.values[: len(ids)]), centres, ids)


def probabilities(count: int, cells: Planes, centres: Sequence[np.ndarray]) -> np.ndarray:
    """An unfamiliar texture fades towards equal shares, but not so far that the likeliest class is lost."""
    values, even = cells.with_values(cells.values[: count + 1]).at(centres), np.float32(1 / count)
    faded = values[:count] - even  # a copy: `values` may be a view of cells that other outputs read too
    faded *= np.maximum(values[count], _LEAST_TRUST)
    faded += even
    return faded


def uncertainty(count: int, cells: Planes, centres: Sequence[np.ndarray]) -> np.ndarray:
    familiarity, top, looked_out = cells.with_values(cells.values[count:]).at(centres)
    sureness = (top * count - 1) / (count - 1)
    trust = np.maximum(familiarity, _LEAST_TRUST) * (1 - _LOOKOUT_SAY * (1 - looked_out))
    return np.clip(1 - sureness * trust, 0, 1)


def unfamiliarity(count: int, cells: Planes, centres: Sequence[np.ndarray]) -> np.ndarray:
    familiarity, _, looked_out = cells.with_values(cells.values[count:]).at(centres)
    return np.clip(1 - np.minimum(familiarity, looked_out), 0, 1)
