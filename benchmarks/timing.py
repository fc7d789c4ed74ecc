"""What the timing benchmarks share."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import shapely
import zarr

TEXSEG = str(Path(sys.executable).with_name("texseg"))


def seconds(action, repeats=3):
    """The best of a few runs."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return min(times)


def tiled(image, *shape):
    return np.pad(
        image,
        [(0, max(n - m, 0)) for n, m in zip(shape, image.shape, strict=False)] + [(0, 0)] * (image.ndim - len(shape)),
        "symmetric",
    )[tuple(map(slice, shape))].copy()


def discs(edge):
    """A hundred, as GeoJSON. They cover half of a square."""
    centres = (np.indices((10, 10)).reshape(2, -1).T + 0.5) * edge / 10
    return [shapely.geometry.mapping(shapely.Point(centre).buffer(edge / 25, 64)) for centre in centres]


def big_zarr(path, image, shape):
    array, block = (
        zarr.create_array(path, shape=shape, chunks=(1024, 1024, *shape[2:]), dtype=image.dtype),
        tiled(image, 4096, 4096),
    )
    for y in range(0, shape[0], 4096):
        for x in range(0, shape[1], 4096):
            array[y : y + 4096, x : x + 4096] = block[: shape[0] - y, : shape[1] - x]


def process(*command, **options):
    """Seconds and peak resident megabytes of a command."""
    started, peak = time.perf_counter(), 0
    with psutil.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    ) as child:
        while child.poll() is None:
            peak = max(peak, child.memory_info().rss)
            time.sleep(0.005)
        assert not child.returncode, command
    return time.perf_counter() - started, peak / 2**20
