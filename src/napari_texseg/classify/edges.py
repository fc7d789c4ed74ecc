"""Averaging scores along the image's edges, and not across them."""

from dataclasses import dataclass
from math import inf, prod

import numpy as np

from ..errors import check_range
from ..features.planes import Planes
from ..kernels.arithmetic import exponentiate, f32
from ..kernels.buffers import empty
from ..kernels.compiler import kernel

_LEAK = 0.05  # what a step costs where the image is flat
_BLOCK = 4096  # cells whose passages stay in the cache for all classes


@dataclass(frozen=True)
class EdgeAverage:
    """In each round, cells trade a third of their difference with those 1, 2, 4, ... cells away.

    A step of `contrast` in the guide, on the way between two cells, cuts their trade by a factor of e.
    """

    rounds: int
    contrast: float

    def __post_init__(self) -> None:
        check_range("The rounds of averaging", self.rounds, 0, 6)
        check_range("The contrast of an edge", self.contrast, 1e-9, 1e12)

    def __call__(self, scores: Planes, guide: Planes | None) -> Planes:
        """The guide lies on the scores' cells. Without one, there are no edges."""
        shape = scores.values.shape
        lines = np.zeros((0, *shape[1:]), f32) if guide is None else guide.values
        depth = scores.aspect * scores.step[0] / scores.step[2]  # of a cell, in widths
        rounds = (0 if depth == inf else max(self.rounds - round(np.log2(max(depth, 1))), 0), self.rounds, self.rounds)
        passages = {axis: self._passage(lines, axis) for axis in range(3) if rounds[axis]}
        values = np.ascontiguousarray(scores.values).reshape(len(scores.values), -1)
        buffers = [empty(values.shape), empty(values.shape)]
        for done in range(self.rounds):
            for axis, passage in passages.items():
                if done < rounds[axis]:
                    gap = min(2**done * prod(shape[axis + 2 :]), len(passage))
                    _trade(values, passage, gap, buffers[0])
                    values, buffers = buffers[0], buffers[::-1]
                    if done + 1 < rounds[axis]:
                        _extend(passage, gap)
        reached = scores if guide is None else scores.depending_on(guide)
        return reached.with_halo([2**count - 1 for count in rounds]).with_values(values.reshape(shape))

    def _passage(self, guide: np.ndarray, axis: int) -> np.ndarray:
        """Flat: how freely each cell trades with the next along an axis. It is 0 at the ends, so rows never mix."""
        passage = empty(guide.shape[1:])
        lines = np.ascontiguousarray(guide).reshape(len(guide), passage.size)
        _open_passages(lines, prod(guide.shape[axis + 2 :]), f32(1 / self.contrast), passage.reshape(-1))
        passage[(slice(None),) * axis + (-1,)] = 0
        return passage.reshape(-1)


@kernel
def _open_passages(guide: np.ndarray, gap: int, steepness: np.float32, out: np.ndarray) -> None:
    out[:] = 0
    for here in guide:
        there = here[gap:]
        for i in range(len(there)):
            out[i] += (there[i] - here[i]) * (there[i] - here[i])
    for i in range(len(out)):
        out[i] = max(-steepness * np.sqrt(out[i]) - f32(_LEAK), f32(-40))
    exponentiate(out)


@kernel
def _extend(passage: np.ndarray, gap: int) -> None:
    """From passages over one gap to those over two. Tiny ones close, since denormals are slow."""
    further = passage[gap:].copy()
    for i in range(len(further)):
        both = passage[i] * further[i]
        passage[i] = both * f32(both > f32(1e-12))


@kernel
def _trade(values: np.ndarray, passage: np.ndarray, gap: int, out: np.ndarray) -> None:
    """Cells within a gap of either end have a neighbour on one side at most."""
    length = len(passage)
    for start in range(0, length, _BLOCK):
        stop = min(start + _BLOCK, length)
        first = min(max(start, gap), stop)
        last = max(min(stop, length - gap), first)
        open_ahead, open_behind = passage[first:], passage[first - gap :]
        for k in range(len(values)):
            row, result = values[k], out[k]
            here, ahead, behind, inner = row[first:], row[first + gap :], row[first - gap :], result[first:last]
            for i in range(len(inner)):
                inner[i] = _traded(here[i], ahead[i], open_ahead[i], behind[i], open_behind[i])
            for low, high in ((start, first), (last, stop)):
                for i in range(low, high):
                    before = passage[i - gap] if i >= gap else f32(0)
                    result[i] = _traded(row[i], row[min(i + gap, length - 1)], passage[i], row[max(i - gap, 0)], before)


@kernel
def _traded(here: f32, ahead: f32, open_ahead: f32, behind: f32, open_behind: f32) -> f32:
    return here + f32(1 / 3) * (open_ahead * (ahead - here) + open_behind * (behind - here))
