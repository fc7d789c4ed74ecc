"""Features of shape. Energies say how rough a place is; these say whether it is a ridge, a rim or an inside."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..kernels import morphology
from ..kernels.arithmetic import f32
from ..kernels.buffers import empty
from ..kernels.compiler import kernel
from .octaves import named
from .planes import Planes, Response, stacked

CURVATURES = ("valley", "ridge", "slope")
_RAY_SIGMA = 0.6  # cells; it takes the steps out of maxima


def curvatures(smooth: Planes) -> Planes:
    """Within each plane: the greater and the lesser principal curvature, doubled, and the gradient's length."""
    out = empty((3, *smooth.values.shape[1:]))
    _curvatures(np.pad(smooth.values[0], [(0, 0), (1, 1), (1, 1)], "edge"), out)
    return smooth.with_halo((0, 1, 1)).with_values(out)


def highest(planes: Planes, size: int) -> Planes:
    """The highest value in each cell of this width, which is the planes' own or twice that."""
    if size == planes.step[2]:
        return planes
    pooled = replace(planes, values=morphology.pooled_maxima(planes.values), step=(planes.step[0], size, size))
    return pooled if pooled.step == pooled.step_for(size) else pooled.averaged(0, size)


def signed(planes: Planes) -> Planes:
    """A plane and its negative, so that maxima find its minima too."""
    return planes.with_values(np.concatenate([planes.values, -planes.values]))


def closed(extremes: Planes, cells: int) -> tuple[Planes, Planes]:
    """Each plane's running maximum over a square, and its closing."""
    maxima = morphology.dilated(extremes.values, cells)
    reach = extremes.with_halo((0, cells - 1, cells - 1))
    return reach.with_values(maxima), reach.with_values(-morphology.dilated(-maxima, cells))


def hollows(image: Planes, extremes: Planes, mean: Planes, cells: int) -> Planes:
    """How far a place lies below the closing and above the opening: in a gap or a spot narrower than the square."""
    (_, closing), size = closed(extremes, cells), cells * mean.step[2]
    depths = closing.values - signed(mean).values
    return named(closing, depths, image, ["dark gap", "bright spot"], Response.LINEAR, "extremes", cells, size)


def calm(image: Planes, energy: Planes, cells: int) -> Planes:
    """The least energy nearby, its closing and its opening. Unlike an average, these do not spill over a border."""
    (maxima, closing), size = closed(signed(energy), cells), cells * energy.step[2]
    values = np.stack([-maxima.values[1], closing.values[0], -closing.values[1]])
    names = ["least gradient", "closed gradient", "opened gradient"]
    return named(closing, values, image, names, Response.LOGARITHMIC, "extremes", cells, size)


def enclosure(image: Planes, extremes: Planes, edges: Planes, mean: Planes, reaches: Sequence[int]) -> Iterator[Planes]:
    """How much brighter, darker and steeper it gets on the way out: in every direction, and on average."""
    walls = stacked([extremes, edges], mean.step)
    found = morphology.along_rays(walls.values, reaches)
    found[:, :2] -= signed(mean).values
    for index, values in enumerate(found):
        reach, summary = reaches[index // 2], ("all round", "on average")[index % 2]
        smooth = walls.with_halo((0, reach, reach)).with_values(values).averaged(_RAY_SIGMA * mean.step[2])
        scale = 1.5 * reach, reach * mean.step[2]
        names = [f"brighter {summary}", f"darker {summary}"]
        yield named(smooth, smooth.values[:2], image, names, Response.LINEAR, "enclosure", *scale)
        yield named(smooth, smooth.values[2:], image, [f"edges {summary}"], Response.LINEAR, "edge enclosure", *scale)


@kernel
def _curvatures(padded: np.ndarray, out: np.ndarray) -> None:
    for z in range(out.shape[1]):
        for y in range(out.shape[2]):
            above, row, below = padded[z, y], padded[z, y + 1], padded[z, y + 2]
            valley, ridge, slope = out[0, z, y], out[1, z, y], out[2, z, y]
            for x in range(len(slope)):
                down, across = below[x + 1] - above[x + 1], row[x + 2] - row[x]
                slope[x] = f32(0.5) * np.sqrt(down * down + across * across)
            for x in range(len(slope)):
                vertical, horizontal = above[x + 1] + below[x + 1], row[x] + row[x + 2]
                stretch, twist = vertical - horizontal, f32(0.5) * (above[x] + below[x + 2] - above[x + 2] - below[x])
                laplacian = vertical + horizontal - f32(4) * row[x + 1]
                anisotropy = np.sqrt(stretch * stretch + twist * twist)
                valley[x], ridge[x] = laplacian + anisotropy, laplacian - anisotropy
