"""The shape of a job's tiles: powers of two, and as large as the memory budget allows."""

from collections.abc import Sequence
from math import log2, prod

from ..errors import check_range
from .job import Job

_TILE_BYTES, _VOLUME_TILE_BYTES = 192 * 2**20, 1024 * 2**20  # the second includes the halo
_LARGEST_EDGE, _SMALLEST_EDGE = 2048, 256
# How many copies of each kind of value are alive at the worst moment.
_NARROW_COPIES, _CELL_COPIES, _OUTPUT_COPIES = 2, 4, 3
_BYTES_TO_READ_A_VALUE = 11
_HEADROOM = 1.5


def tile_shape(job: Job, edge: int | None = None) -> tuple[int, ...]:
    """In image pixels along position, time, Z, Y and X. `edge` pins the last two."""
    check_range("tile", edge, 1, 2**20)
    scale = job.view.scale[4]
    halo = job.halo[2] * scale
    if job.head.geometry.aspect:
        return _volume_tile(job, edge)

    affordable = _TILE_BYTES / _bytes_per_pixel(job)
    shortest, longest = max(_SMALLEST_EDGE, 2 * halo), _LARGEST_EDGE * scale
    rows = edge or _power_of_two(max(min(affordable**0.5, longest), shortest))
    columns = edge or _power_of_two(max(min((2 * affordable) ** 0.5, longest), shortest))
    _, times, depth, height, width = job.image.grid()
    in_strips = getattr(job.image.arrays[job.view.level], "in_strips", False)
    while in_strips and columns < width and rows >= 2 * shortest:
        rows, columns = rows // 2, columns * 2
    # Small frames go through together, which spreads the cost of each call.
    frames = max(int(min(affordable, rows * columns) / 4 // (height * width)), 1)
    return (1, min(max(frames // depth, 1), times), min(frames, depth), rows, columns)


def tile_bytes(job: Job, shape: Sequence[int]) -> float:
    """What one thread needs, with room to spare for its allocator and for writing."""
    halos = [halo * scale for halo, scale in zip((0, 0, *job.halo), job.view.scale, strict=True)]
    read = prod(min(n + 2 * halo, size) for n, halo, size in zip(shape, halos, job.image.grid(), strict=True))
    return _HEADROOM * read * _bytes_per_pixel(job)


def _volume_tile(job: Job, edge: int | None) -> tuple[int, ...]:
    """In 3-D the halo is most of a tile, so this takes the shape that wastes least within the budget."""
    if edge:
        return (1, 1, max(edge // 2, 1), edge, edge)
    sizes, affordable = job.image.grid()[2:], _VOLUME_TILE_BYTES / _bytes_per_pixel(job)
    halos = [halo * scale for halo, scale in zip(job.halo, job.view.scale[2:], strict=True)]
    narrowest = _power_of_two(max(_SMALLEST_EDGE, 2 * halos[2]))

    def read(tile: Sequence[int]) -> float:
        return prod(min(length + 2 * halo, size) for length, halo, size in zip(tile, halos, sizes, strict=True))

    shapes = [(depth, side, side) for depth in (32, 64, 128, 256) for side in (narrowest, 2 * narrowest)]
    fitting = [shape for shape in shapes if read(shape) <= affordable] or shapes[:1]
    return (1, 1, *max(fitting, key=lambda shape: prod(map(min, shape, sizes)) / read(shape)))


def _bytes_per_pixel(job: Job) -> float:
    geometry = job.head.geometry
    groups, narrow = geometry.probe
    features = sum(len(group.values) / prod(group.step) for group in groups)
    features += _NARROW_COPIES * sum(len(group.values) / prod(group.step) for own in narrow[:1] for group in own)
    cells = _CELL_COPIES * len(job.probe.values) / prod(job.probe.step)
    working = 4 * (features + cells) / job.view.scale[4] ** 2
    outputs = _OUTPUT_COPIES * sum(max(len(output.bands), 1) * output.dtype.itemsize for output in job.outputs)
    reading = _BYTES_TO_READ_A_VALUE * job.image.channels / prod(job.view.factor)
    return working + outputs + reading


def _power_of_two(value: float) -> int:
    return 2 ** int(log2(value))
