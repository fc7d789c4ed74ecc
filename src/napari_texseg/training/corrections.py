"""Paint has the last word: narrow units go where the other stages would give a painted pixel another class."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from ..classify import stages
from ..classify.fitting import gaussian_units, squared_distances
from ..classify.network import Network
from ..classify.stages import CorrectionStage, OutlineStage, Stages
from ..engine.parallel import parallel
from .constants import Constants
from .training_set import TrainingSet

_LEAST_CLASS_WEIGHT = 4.0  # cells; a class of one dab counts too
_ROUNDS, _WORTH_A_UNIT, _MOST_CELLS = 6, 1.0, 4000


class Painted(NamedTuple):
    """Painted cells of the finest grid. Each lies between a few wider cells."""

    classes: np.ndarray
    weights: np.ndarray
    scores: np.ndarray  # cells x classes
    inputs: np.ndarray  # cells x neighbours x inputs
    shares: np.ndarray  # cells x neighbours


def fit_corrections(
    training_set: TrainingSet, earlier: Stages, outlines: Sequence[OutlineStage]
) -> list[CorrectionStage]:
    """One stage, or none if all paint is obeyed already. It goes between the earlier stages and the outlines."""
    constants, numbers = training_set.constants, range(len(training_set.windows))
    parts = parallel(lambda number: _painted(training_set, number, earlier, outlines), numbers)
    painted = Painted(*map(np.concatenate, zip(*parts, strict=True)))
    boosts = np.maximum(_LEAST_CLASS_WEIGHT / np.bincount(painted.classes, painted.weights)[painted.classes], 1)
    painted = painted._replace(weights=painted.weights * boosts)
    centres, widths = _units(painted, constants)
    if not len(centres):
        return []
    flat = gaussian_units(painted.inputs.reshape(-1, centres.shape[1]), centres, widths)
    answers = np.einsum("cn,cnu->cu", painted.shares, flat.reshape(*painted.shares.shape, -1))
    ridge = constants.correction_ridge * np.eye(len(centres))
    output, rows = np.zeros((len(centres), painted.scores.shape[1])), np.arange(len(answers))
    counted = np.zeros(len(rows), bool)
    for _ in range(_ROUNDS):  # least squares on the cells that fall short, or did so in an earlier round
        rivals, shortfalls = _shortfalls(
            painted.scores + answers @ output, painted.classes, constants.correction_margin
        )
        counted |= shortfalls > 0
        needs = np.zeros(painted.scores.shape)
        needs[rows, painted.classes], needs[rows, rivals] = shortfalls / 2, -shortfalls / 2
        weighted = answers[counted].T * painted.weights[counted]
        output += np.linalg.solve(weighted @ answers[counted] + ridge, weighted @ needs[counted])
    bias = np.zeros(output.shape[1])
    return [CorrectionStage(Network(centres.astype(float), widths, output, bias, False, 1.0, 1.0))]


def _painted(training_set: TrainingSet, number: int, earlier: Stages, outlines: Sequence[OutlineStage]) -> Painted:
    features = training_set.features(number)
    evidence = stages.run(earlier[0], [*earlier[1:], *outlines], features.maps)
    final = evidence.scores
    cells, ids, weights = training_set.windows[number].cells(features, final.step)
    classes, scores = np.searchsorted(training_set.ids, ids), final.values[:, *cells.T].T
    # The rest matter too: the units must not turn them.
    short = _shortfalls(scores, classes, training_set.constants.correction_margin)[1] > 0
    quota = _MOST_CELLS // len(training_set.windows) + 1
    kept = np.concatenate([rows[:: len(rows) // quota + 1] for rows in map(np.flatnonzero, (short, ~short))])
    wide = evidence.inputs[0]
    taps = wide.taps_at([(along + 0.5) * size for along, size in zip(cells[kept].T, final.step, strict=True)])
    sides = [range(1 + (size < cell)) for size, cell in zip(final.step, wide.step, strict=True)]
    inputs, shares = [], []
    for corner in product(*sides):
        z, y, x = [own.sources[:, side] for own, side in zip(taps, corner, strict=True)]
        inputs.append(np.concatenate([group.values[:, z, y, x] for group in evidence.inputs]).T)
        shares.append(np.prod([own.weights[:, side] for own, side in zip(taps, corner, strict=True)], axis=0))
    return Painted(classes[kept], weights[kept], scores[kept], np.stack(inputs, axis=1), np.stack(shares, axis=1))


def _shortfalls(scores: np.ndarray, classes: np.ndarray, margin: float) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's strongest other class, and how much its own lacks of the margin over that."""
    rows, others = np.arange(len(classes)), scores.copy()
    others[rows, classes] = -np.inf
    rivals = others.argmax(axis=1)
    return rivals, np.maximum(margin + others[rows, rivals] - scores[rows, classes], 0)


def _units(painted: Painted, constants: Constants) -> tuple[np.ndarray, np.ndarray]:
    """Centres and widths. Each goes to the cell that falls shortest, and eases the need of its class nearby."""
    needs = _shortfalls(painted.scores, painted.classes, constants.correction_margin)[1] * painted.weights
    points = painted.inputs[np.arange(len(needs)), painted.shares.argmax(axis=1)]
    chosen, widths = list[int](), list[float]()
    while len(chosen) < constants.correcting_units and needs.max(initial=0) > _WORTH_A_UNIT:
        chosen.append(worst := int(needs.argmax()))
        squares, alike = squared_distances(points, points[[worst]])[:, 0], painted.classes == painted.classes[worst]
        nearest = np.sqrt(squares[~alike].min(initial=np.inf))
        widths.append(float(np.clip(constants.correction_clearance * nearest, *constants.correction_widths)))
        needs *= 1 - alike * np.exp(-np.minimum(squares / widths[-1] ** 2, 30))
    return points[chosen], np.array(widths)
