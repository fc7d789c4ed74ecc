"""Features of shape. Energies say how rough a place is; these say whether it is a ridge, a rim or an inside."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from ..kernels import morphology
from ..kernels.arithmetic import f32
from ..kernels.buffers import empty
from ..kernels.compiler import kernel
from .octaves import named, on_cells
from .planes import Planes, Response, stacked

CURVATURES = ("valley", "ridge", "slope")
_SUMMARIES = ("all round", "on average")
_RAY_SIGMA = 0.6  # cells; it takes the steps out of maxima


def curvatures(smooth: Planes) -> Planes:
    """Within each plane: the greater and the lesser principal curvature, doubled, and the gradient's length."""
    out = empty((3, *smooth.values.shape[1:]))
    _curvatures(np.ascontiguousarray(smooth.values[0]), empty((3, out.shape[3] + 2)), out)
    return smooth.with_halo((0, 1, 1)).with_values(out)


def extremes(plane: Planes, size: int) -> Planes:
    """The highest value and the negated lowest, in cells of this width, which is the plane's own or twice that."""
    return on_cells(plane, morphology.pooled_extremes(plane.values[0], size // plane.step[2]), size)


def signed(planes: Planes) -> Planes:
    """A plane and its negative, so that maxima find its minima too."""
    return planes.with_values(np.concatenate([planes.values, -planes.values]))


def closed(peaks: Planes, cells: int) -> tuple[Planes, Planes]:
    """Each plane's running maximum over a square, and its closing."""
    maxima = morphology.dilated(peaks.values, cells)
    reach = peaks.with_halo((0, cells - 1, cells - 1))
    return reach.with_values(maxima), reach.with_values(-morphology.dilated(-maxima, cells))


def hollows(image: Planes, peaks: Planes, mean: Planes, cells: int) -> Planes:
    """How far a place lies below the closing and above the opening: in a gap or a spot narrower than the square."""
    (_, closing), size = closed(peaks, cells), cells * mean.step[2]
    depths = closing.values - signed(mean).values
    return named(closing, depths, image, ["dark gap", "bright spot"], Response.LINEAR, "hollows", cells, size)


def calm(image: Planes, energy: Planes, cells: int) -> Planes:
    """The least energy nearby, its closing and its opening. Unlike an average, these do not spill over a border."""
    (maxima, closing), size = closed(signed(energy), cells), cells * energy.step[2]
    values = np.stack([-maxima.values[1], closing.values[0], -closing.values[1]])
    names = ["least gradient", "closed gradient", "opened gradient"]
    return named(closing, values, image, names, Response.LOGARITHMIC, "calm", cells, size)


def enclosure(image: Planes, peaks: Planes, edges: Planes, mean: Planes, reaches: Sequence[int]) -> Iterator[Planes]:
    """How much brighter, darker and steeper it gets on the way out: in every direction, and on average."""
    walls = stacked([peaks, edges], mean.step)
    found = morphology.along_rays(walls.values, reaches)
    found[:, :, :2] -= signed(mean).values
    for (reach, summary), values in zip(product(reaches, _SUMMARIES), found.reshape(-1, *found.shape[2:]), strict=True):
        smooth = walls.with_halo((0, reach, reach)).with_values(values).averaged(_RAY_SIGMA * mean.step[2])
        scale = 1.5 * reach, reach * mean.step[2]
        names = [f"brighter {summary}", f"darker {summary}"]
        yield named(smooth, smooth.values[:2], image, names, Response.LINEAR, "enclosure", *scale)
        yield named(smooth, smooth.values[2:], image, [f"edges {summary}"], Response.LINEAR, "edge enclosure", *scale)


@kernel
def _curvatures(plane: np.ndarray, lines: np.ndarray, out: np.ndarray) -> None:
    for z in range(out.shape[1]):
        for y in range(out.shape[2]):
            for source in range(y + 1 if y else -1, y + 2):  # three padded rows take turns
                pixels, line = plane[z, min(max(source, 0), out.shape[2] - 1)], lines[source % 3]
                for x in range(len(pixels)):
                    line[x + 1] = pixels[x]
                line[0], line[-1] = pixels[0], pixels[-1]
            above, row, below = lines[(y - 1) % 3], lines[y % 3], lines[(y + 1) % 3]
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
