"""The steps that every pyramid of Legendre energies takes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import inf

import numpy as np

from ..kernels.buffers import copied
from ..kernels.filters import IDENTITY
from . import energies
from .banks import orthonormal
from .energies import INVARIANT
from .planes import Feature, Planes, Response

MAX_LEVELS = 6
MAX_TEXTURED_CHANNELS = 5  # with more, all but the first get a few features only
NEAR, WIDE = 2.0, 4.6  # sigmas of the two averages, in pixels of an octave
_HALVING = np.array([1, 3, 3, 1]) / 8
_AXIAL = {
    "slope along z": (1, 0, 0),
    "curvature along z": (2, 0, 0),
    "moment z1 y1": (1, 1, 0),
    "moment z1 x1": (1, 0, 1),
}


def channels(tile: Planes) -> list[Planes]:
    return [tile.with_values(tile.values[index : index + 1], [one]) for index, one in enumerate(tile.features)]


def halved(image: Planes) -> Planes:
    deeper = image.step_for(2 * image.step[2])[0] > image.step[0]
    return image.filtered([_HALVING if deeper else IDENTITY, _HALVING, _HALVING], (1 + deeper, 2, 2))


def pooled(image: Planes, size: int) -> Planes:
    """The oriented energies, the invariant ones and the mean, on cells of this many pixels."""
    return on_cells(image.with_halo((0, 1, 1)), energies.pooled_energies(image.values[0], size // image.step[2]), size)


def on_cells(source: Planes, values: np.ndarray, size: int) -> Planes:
    """Values that were pooled within each plane. In 3-D, their cells become about as deep as they are wide."""
    cells = replace(source, values=values, step=(source.step[0], size, size))
    return cells if cells.step == cells.step_for(size) else cells.averaged(0, size)


def average_cells(image: Planes, stride: int) -> tuple[int, int]:
    """The cells of an octave's near and wide averages. On the finest cells they would cost most."""
    size = image.step[2]
    cell = min(2 * stride, 4) * min(size, 2)
    return max(2 * size, cell), max(4 * size, 2 * cell)


def axial(image: Planes, size: int) -> Iterator[Planes]:
    """In 3-D, energies of the 3 x 3 x 3 moments that vary along Z."""
    basis = orthonormal(3, 2)
    for name, orders in _AXIAL.items() if image.aspect != inf else ():
        moment = image.filtered([basis[order] for order in orders])
        np.abs(moment.values, out=moment.values)
        near = moment.averaged(NEAR * image.step[2], size)
        yield named(near, energies.compress(near.values), image, [name])


def band(image: Planes, stride: int, textured: bool) -> Iterator[Planes]:
    """The few features of one channel among many."""
    cells = pooled(image, stride)
    yield named(cells, copied(cells.values[-1:]), image, ["mean"], Response.BRIGHTNESS)
    if textured:
        wide = cells.with_values(cells.values[-3:]).averaged(WIDE, 4)
        yield named(wide, wide.values[2:], image, ["mean, wide"], Response.BRIGHTNESS)
        yield named(wide, energies.compress(wide.values[:2]), image, (f"{name}, wide" for name in INVARIANT[-2:]))


def named(
    grid: Planes,
    values: np.ndarray,
    image: Planes,
    names: Iterable[str],
    response: Response = Response.LOGARITHMIC,
    family: str = "",
    width: float = 0.0,
    size: int | None = None,
) -> Planes:
    """Features of one channel's image. `size` goes into their names; by default it is the octave's pixel."""
    (channel,) = image.features
    labels = (f"{channel.name} {name} ({size or image.step[2]} px)".strip() for name in names)
    return grid.with_values(values, (Feature(label, channel.channel, response, family, width) for label in labels))
