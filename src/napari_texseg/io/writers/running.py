"""A job's tiles into its staged results: on this machine's threads, or on a dask cluster."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np

from ...data.boxes import shape_of, tiles
from ...data.image import Box
from ...engine.job import Job
from ...engine.parallel import parallel
from ...engine.tiles import tile_bytes
from ...engine.verdicts import Frame
from ...features.exposure import Stretch
from ..atomic import replacing
from .preview import Glimpse, Preview
from .staging import CHUNK, StagedResult

_CLUSTER_BATCH = 4096


class _Done(NamedTuple):
    """What comes back from a tile, which another machine may have computed."""

    pixels: int
    glimpse: Glimpse | None
    verdicts: dict[Frame, Stretch | None]


def compute(
    job: Job,
    stages: Sequence[StagedResult],
    boxes: Sequence[Box],
    folder: Path | None,
    preview: Preview | None,
    advance: Callable[[int], None],
) -> list[Glimpse]:
    """Tiles that the folder has are not computed again. `advance` gets each number of pixels that is done."""
    shrinking = [
        (stage, n, array.shape) for stage in stages for n, array in enumerate(stage.levels) if n >= stage.direct
    ]
    finished = {path.name for path in (folder / "done").iterdir()} if folder else set()
    earlier = [box for box in boxes if _name(box) in finished]
    glimpses = [Glimpse(**np.load(folder / "done" / _name(box))) for box in earlier] if folder and preview else []
    advance(sum(prod(shape_of(box)) for box in earlier))

    def take(done: _Done) -> None:
        glimpses.extend(filter(None, [done.glimpse]))
        job.guard.verdicts.update(done.verdicts)
        advance(done.pixels)

    left = [box for box in boxes if _name(box) not in finished]
    _run(partial(_store_tile, job, stages, folder, preview), left, take, tile_bytes(job, shape_of(boxes[0])))
    for stage, level, shape in shrinking:
        step = (*(1,) * (len(shape) - 2), 2 * CHUNK, 2 * CHUNK)
        _run(partial(stage.shrink, level), tiles(shape, step), lambda _: advance(0), 16 * prod(step))
    return glimpses


def _store_tile(
    job: Job, stages: Sequence[StagedResult], folder: Path | None, preview: Preview | None, box: Box
) -> _Done:
    pixels = job.around(box).read() if preview and preview.is_in(box) else None
    tile = job.tile(box, pixels)
    results = tile.outputs()
    for stage, values in zip(stages, results, strict=True):
        stage.result.put(stage.levels[: stage.direct], box, values)
    glimpse = preview.glimpse(tile, pixels, results[0]) if preview else None
    if folder and glimpse:
        with replacing(folder / "done" / _name(box)) as draft, draft.open("wb") as file:
            np.savez(file, **glimpse._asdict())
    elif folder:
        (folder / "done" / _name(box)).touch()
    return _Done(prod(shape_of(box)), glimpse, job.guard.verdicts_in(tile.around.source))


def _name(box: Box) -> str:
    return "-".join(str(span.start) for span in box)


def _run(task: Callable[[Box], Any], boxes: Sequence[Box], take: Callable[[Any], None], bytes_each: float) -> None:
    if (client := active_client()) is None:
        parallel(lambda box: take(task(box)), boxes, bytes_each)
        return
    from distributed import as_completed

    for start in range(0, len(boxes), _CLUSTER_BATCH):
        futures = client.map(task, boxes[start : start + _CLUSTER_BATCH], pure=False, key=f"texseg-{uuid4().hex}")
        try:
            for future in as_completed(futures):
                take(future.result())
        finally:
            client.cancel(futures)


def active_client() -> Any:
    try:
        return sys.modules["distributed"].default_client() if "distributed" in sys.modules else None
    except ValueError:
        return None
