"""Labels as valid polygons along the pixels' edges, joined across tiles."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import shapely


class Piece(NamedTuple):
    """A polygon whose holes have been put aside."""

    label: int
    shell: Any
    holes: list[Any]


def traced(labels: np.ndarray, top: int, left: int) -> tuple[np.ndarray, np.ndarray]:
    """The polygons of one tile, and their labels. Pixels that touch only at a corner are apart."""
    padded = np.pad(labels.astype(np.int64), 1, constant_values=-1)
    level, upright = padded[1:, 1:-1] != padded[:-1, 1:-1], padded[1:-1, 1:] != padded[1:-1, :-1]
    across, down = _segments(level, upright), _segments(upright.T, level.T)[..., ::-1]
    polygons = shapely.get_parts(
        shapely.polygonize(shapely.linestrings(np.concatenate([across, down]) + np.array([left, top])))
    )
    # The pixel below and right of a polygon's topmost, leftmost corner is its own.
    corners, owners = shapely.get_coordinates(shapely.get_exterior_ring(polygons), return_index=True)
    places = (corners[:, 1] - top) * labels.shape[1] + corners[:, 0] - left
    firsts = np.minimum.reduceat(places, np.flatnonzero(np.diff(owners, prepend=-1)))
    return polygons, labels.ravel()[firsts.astype(int)]


def _segments(along: np.ndarray, crossing: np.ndarray) -> np.ndarray:
    """Runs of the edges along each row of corners, cut wherever another edge meets them; as pairs of (x, y)."""
    met = np.zeros((len(along), along.shape[1] + 1), bool)
    met[1:] |= crossing
    met[:-1] |= crossing
    (rows, starts), (_, ends) = np.nonzero(along & met[:, :-1]), np.nonzero(along & met[:, 1:])
    return np.stack([starts, rows, ends + 1, rows], axis=1).reshape(-1, 2, 2).astype(float)


def joined(pieces: list[Piece], put_aside: Callable[[Any], list[Any]]) -> Iterator[Piece]:
    """Pieces that share an edge become one. `put_aside` takes the holes of a polygon."""
    for label in {piece.label for piece in pieces}:
        own = [piece for piece in pieces if piece.label == label]
        shells = np.array([piece.shell for piece in own])
        unions = shapely.get_parts(shapely.simplify(shapely.union_all(shells), 0, preserve_topology=False))
        holes = [put_aside(union) for union in unions]
        holed = [n for n, piece in enumerate(own) if piece.holes]
        for union, n in shapely.STRtree(shapely.point_on_surface(shells[holed])).query(unions, "contains").T:
            holes[union] += own[holed[n]].holes
        yield from map(Piece, [label] * len(unions), shapely.polygons(shapely.get_exterior_ring(unions)), holes)
