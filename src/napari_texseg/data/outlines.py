"""Labels as valid polygons along the pixels' edges, joined across tiles.

A tile's outlines are cut where their label goes on in the next tile, and the ends are tied together later. Uniting the
polygons instead would take quadratic time, since one of them may span the image.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import shapely

Seam = tuple[int, ...]  # x and y of a segment's first end, and of its last


@dataclass(eq=False)
class Piece:
    """Part of a polygon. Rings and chains are arrays of (x, y), with the inside to their left.

    With no seams, it is whole and its one chain is its shell.
    """

    label: int
    chains: list[Any]
    holes: list[Any]
    seams: set[Seam]


def traced(padded: np.ndarray, top: int, left: int) -> Iterator[Piece]:
    """A tile comes with a border of its neighbours' pixels, or of -1. Pixels that touch only at a corner are apart."""
    level, upright = padded[1:] != padded[:-1], padded[:, 1:] != padded[:, :-1]
    level[[0, -1]] = upright[:, [0, -1]] = True
    across, down = _segments(level[:, 1:-1], upright), _segments(upright.T[:, 1:-1], level.T)[..., ::-1]
    polygons = shapely.get_parts(shapely.polygonize(shapely.linestrings(np.concatenate([across, down]))))
    _, corners, (starts, firsts) = shapely.to_ragged_array(shapely.orient_polygons(polygons))
    corners = corners.astype(np.int32)
    # For the segment from each corner to the next: the labels on its left and on its right.
    ahead = np.sign(np.diff(corners, axis=0, append=corners[:1]))
    ahead[starts[1:] - 1] = 0  # a ring's last corner starts no segment
    middle, aside = 2 * corners + ahead + 2, ahead[:, ::-1] * (-1, 1)
    inside, outside = (padded[*((middle + side * aside) // 2).T[::-1]] for side in (1, -1))
    corners += np.array([left, top], np.int32)
    for first, last in pairwise(firsts):
        shell, *holes = (corners[start:stop] for start, stop in pairwise(starts[first : last + 1]))
        own = slice(starts[first], starts[first + 1] - 1)
        cuts = np.flatnonzero(inside[own] == outside[own])
        chains = [chain for chain in np.split(shell, cuts + 1) if len(chain) > 1]
        yield Piece(int(inside[own.start]), chains, holes, {tuple(shell[n : n + 2].ravel().tolist()) for n in cuts})


def _segments(along: np.ndarray, crossing: np.ndarray) -> np.ndarray:
    """Runs of the edges along each row of corners, cut wherever another edge meets them; as pairs of (x, y)."""
    met = crossing[1:] | crossing[:-1]
    (rows, starts), (_, ends) = np.nonzero(along & met[:, :-1]), np.nonzero(along & met[:, 1:])
    return np.stack([starts, rows, ends + 1, rows], axis=1).reshape(-1, 2, 2).astype(float)


class Joiner:
    """Keeps the pieces that still lack a neighbour."""

    def __init__(self) -> None:
        self._owners: dict[Seam, Piece] = {}

    def add(self, piece: Piece) -> Piece | None:
        """The polygon that this piece completes, if any."""
        self._owners.update(dict.fromkeys(piece.seams, piece))
        for seam in list(piece.seams):
            if other := self._owners.pop(reverse := (*seam[2:], *seam[:2]), None):
                del self._owners[seam]
                piece.seams.remove(seam)
                other.seams.remove(reverse)
                piece = piece if other is piece else self._merged(piece, other)
        return None if piece.seams else piece

    def _merged(self, *pieces: Piece) -> Piece:
        small, large = sorted(pieces, key=lambda piece: len(piece.chains) + len(piece.seams))
        large.chains += small.chains
        large.holes += small.holes
        large.seams |= small.seams
        self._owners.update(dict.fromkeys(small.seams, large))
        return large


def loops(ends: Sequence[Sequence[int]]) -> Iterator[list[int]]:
    """From each chain's first and last corner to the numbers of the chains that form each loop."""
    starting = defaultdict(list)
    for number, (x, y, *_) in enumerate(ends):
        starting[x, y].append(number)
    for start, waiting in starting.items():
        while waiting:
            loop = [waiting.pop()]
            while (end := (ends[loop[-1]][2], ends[loop[-1]][3])) != start:
                loop.append(starting[end].pop())
            yield loop


def simple_rings(chains: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    """A loop as closed rings. A valid ring never touches itself, so it is split wherever it does."""
    loop = np.concatenate([chain[:-1] for chain in chains])
    loop = loop[np.all(np.roll(loop, 1, axis=0) != np.roll(loop, -1, axis=0), axis=1)]  # only where it turns
    _, places, visits = np.unique(loop.view(np.int64).ravel(), return_inverse=True, return_counts=True)
    first, *rest = np.split(loop, repeats := np.flatnonzero(visits[places] > 1))
    parts, seen = [first], dict[int, int]()
    for place, part in zip(places[repeats].tolist(), rest, strict=True):
        if place in seen:
            yield np.concatenate([*parts[seen[place] :], part[:1]])
            del parts[seen[place] :]
        seen[place] = len(parts)
        parts.append(part)
    yield np.concatenate([*parts, loop[:1]])
