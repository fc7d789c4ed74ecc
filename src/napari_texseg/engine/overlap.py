"""Running a job over a whole image: lazily through dask's map_overlap, or at once in bounded memory."""

from collections.abc import Sequence
from itertools import pairwise
from math import ceil, prod
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import numpy as np

from ..data.boxes import relative, tiles
from ..data.image import GRID, ArrayLike, Box, arranged
from .job import Job
from .parallel import parallel, workers
from .tiles import tile_bytes, tile_shape

if TYPE_CHECKING:
    import dask.array as da


def result(job: Job, tile: int | None = None) -> ArrayLike:
    """The job's one output in the image's own axes: numpy for an image in memory, lazy dask for any other."""
    return job.image.native(computed(job, tile)[0] if job.image.in_memory else lazy(job, tile))


def computed(job: Job, tile: int | None = None) -> list[np.ndarray]:
    job.guard.check()
    grid, shape = job.image.grid(), tile_shape(job, tile)
    while tile is None and len(tiles(grid, shape)) < workers() and shape[3] > 4 * job.halo[1] and prod(grid) > 2**18:
        shape = (*shape[:3], shape[3] // 2, shape[4])
    arrays = [np.empty(job.shape(output, grid), output.dtype) for output in job.outputs]

    def fill(box: Box) -> None:
        for array, values in zip(arrays, job(box), strict=True):
            array[(slice(None),) * (array.ndim - len(box)) + box] = values

    parallel(fill, tiles(grid, shape), tile_bytes(job, shape))
    return arrays


def lazy(job: Job, tile: int | None = None) -> "da.Array":
    """The job's one output along bands + GRID. Tiles are the job's own, whatever the chunks of the input."""
    import dask.array as da

    view, image, (output,) = job.view, job.image, job.outputs
    reach = [h and h + a for h, a in zip((0, 0, *job.halo), (1, 1, *job.head.geometry.alignment), strict=True)]
    depths = [r and ceil(r * ratio) + view.reach + 3 for r, ratio in zip(reach, view.ratio, strict=True)]
    depths = [
        depth + ceil(margin / factor) for depth, margin, factor in zip(depths, job.margins, view.factor, strict=True)
    ]
    edges = [_edges(*axis) for axis in zip(image.grid(), tile_shape(job, tile), depths, view.factor, strict=True)]
    source_edges = [
        [*(int(e / factor) for e in own[:-1]), size]
        for own, factor, size in zip(edges, view.factor, image.grid(view.level), strict=True)
    ]
    depths = [min(depth, own[-1]) for depth, own in zip(depths, source_edges, strict=True)]
    chunks = tuple(_sizes(source_edges[GRID.index(role)]) if role in GRID else -1 for role in image.roles)
    source = arranged(image.chunked(view.level, chunks), image.roles, "CS" + GRID)
    overlapped = da.map_overlap(
        _Block(job, edges, source_edges, depths),
        source,
        depth=(0, 0, *depths),
        boundary="none",  # each stage applies its own rule at the true edges
        trim=False,
        allow_rechunk=False,
        align_arrays=False,
        chunks=((1,), (max(len(output.bands), 1),), *map(_sizes, edges)),
        meta=np.empty((0,) * source.ndim, output.dtype),
        name=f"texseg-{output.name}-{uuid4().hex}",
    )
    return overlapped[0] if output.bands else overlapped[0, 0]


class _Block:
    """Runs a job on one chunk and its overlap."""

    def __init__(self, job: Job, edges: list[list[int]], source_edges: list[list[int]], depths: list[int]) -> None:
        self.job, self.edges, self.source_edges, self.depths = job, edges, source_edges, depths

    def __dask_tokenize__(self) -> str:
        return uuid4().hex  # hashing the job would read the image

    def __call__(self, block: np.ndarray, block_id: Any = None) -> np.ndarray:
        job, index = self.job, block_id[2:]
        box = tuple(slice(e[i], e[i + 1]) for e, i in zip(self.edges, index, strict=True))
        held = tuple(
            slice(max(e[i] - d, 0), None) for e, i, d in zip(self.source_edges, index, self.depths, strict=True)
        )
        block = block[:, :, *relative(job.around(box).source, held)]
        pixels = job.image.canonical(arranged(block, "CS" + GRID, job.image.roles))
        (values,) = job(box, pixels)
        return values.reshape(1, -1, *values.shape[-len(GRID) :])


def _edges(size: int, tile: int, depth: int, factor: float) -> list[int]:
    """map_overlap needs every chunk to be at least as long as the overlap."""
    least = ceil((depth + 2) * factor) if depth else 1
    edges = [*range(0, size, max(tile, least)), size]
    return [*edges[:-2], size] if len(edges) > 2 and size - edges[-2] < least else edges


def _sizes(edges: Sequence[int]) -> tuple[int, ...]:
    return tuple(stop - start for start, stop in pairwise(edges))
