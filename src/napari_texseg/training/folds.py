"""Validation folds of whole strokes. Neighbouring pixels share their features, so random ones would flatter a model."""

import numpy as np

FOLDS = 4
NEVER = -1  # the fold of a class that is too small to split
_REACH = 8  # pixels; paint this close together is one stroke


def assign_folds(places: np.ndarray, classes: np.ndarray, weights: np.ndarray, cell: int) -> np.ndarray:
    folds = np.full(len(places), NEVER)
    for number, c in enumerate(np.unique(classes)):
        rows = np.flatnonzero(classes == c)
        strokes = [rows[stroke] for stroke in _strokes(places[rows], max(_REACH // cell, 1))]
        strokes = _split_up(strokes, places, weights)
        loads = np.zeros(FOLDS)
        for stroke in strokes if len(strokes) > 1 else []:
            fold = (np.argmin(np.roll(loads, -number)) + number) % FOLDS
            folds[stroke] = fold
            loads[fold] += weights[stroke].sum()
    return folds


def _strokes(places: np.ndarray, reach: int) -> list[np.ndarray]:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    blocks, members = np.unique(
        np.column_stack([2 * places[:, :3], places[:, 3:] // reach]), axis=0, return_inverse=True
    )
    pairs = KDTree(blocks).query_pairs(1, p=np.inf, output_type="ndarray")
    touching = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(blocks), len(blocks)))
    count, owner = connected_components(touching, directed=False)
    owner = owner[members.ravel()]
    return np.split(np.argsort(owner, kind="stable"), np.cumsum(np.bincount(owner, minlength=count))[:-1])


def _split_up(strokes: list[np.ndarray], places: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """Halve a stroke or filled region that holds most of its class, across its length. Heaviest first."""
    total = sum(weights[stroke].sum() for stroke in strokes)
    while True:
        strokes.sort(key=lambda stroke: -weights[stroke].sum())
        heaviest = strokes[0]
        if weights[heaviest].sum() < 0.75 * total or len(heaviest) < 4:
            return strokes
        along = places[heaviest, np.ptp(places[heaviest], axis=0).argmax()]
        strokes[:1] = np.array_split(heaviest[np.argsort(along, kind="stable")], 2)
