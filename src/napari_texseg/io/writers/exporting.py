"""File to file in bounded memory, on this machine's threads or on a dask cluster."""

import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import prod
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import Any
from uuid import uuid4
from warnings import warn

from ...data.arrays import as_image
from ...data.boxes import shape_of, tiles, tiles_touching, whole
from ...data.image import ArrayLike, Box
from ...engine.guard import Gain
from ...engine.job import Job
from ...engine.parallel import parallel
from ...engine.tiles import tile_shape
from ...errors import InputError
from ...model import Model
from ...stack import Bands
from ..atomic import unwritable
from ..readers.images import Location, open_image
from .names import position_parts, with_part
from .result_file import ResultFile
from .resuming import claimed, job_identity
from .staging import CHUNK, StagedResult, format_of
from .targets import check_targets

Progress = Callable[[int, int], None]  # pixels done, and in all. It may raise to cancel.
_IN_MEMORY_BYTES = 128 * 2**20
_CLUSTER_BATCH = 4096


def segment(
    model: Model,
    image: ArrayLike | Location,
    output: Location,
    *,
    probabilities: Location | None = None,
    uncertainty: Location | None = None,
    overlay: Location | None = None,
    axes: str | None = None,
    mask: ArrayLike = None,
    gain: Gain = None,
    touch_ups: ArrayLike = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> list[Path]:
    """Segment an image of any size into files, in one pass.

    Parameters
    ----------
    model : Model
    image : array, Image, str or path
    output : str or path
        For the labels: .ome.tif, .ome.zarr or .png.
    probabilities, uncertainty : str or path, optional
        Also write these, to .ome.tif or .ome.zarr.
    overlay : str or path, optional
        Also write a .png picture of the labels over the image.
    axes : str, optional
        A letter for each dimension of an array, such as "CYX"; see `as_image`.
    mask : array or Image, optional
        Work only where it is not 0. It has the labels' shape, or that of one plane.
    gain : float or "auto", optional
        The image's values are this many times the training image's, such as 257 for 16 bits after 8.
        "auto" finds it for each frame.
    touch_ups : array or SparseLabels, optional
        Labels that replace the model's wherever they are not 0.
    overwrite : bool
        Replace outputs that exist. An input is never replaced.
    progress : callable, optional
        Called with the pixels done and the pixels in all. It may raise to cancel.

    Returns
    -------
    list of path
        The label files. Each of several positions gets its own, with its name added to that of `output`.

    Notes
    -----
    With an active dask.distributed client, its workers read the image and write the result. Nothing appears
    at a path until it is whole; a large or Zarr export that was interrupted resumes when it is run again.
    """
    source = as_image(open_image(image) if isinstance(image, str | PathLike) else image, axes)
    if isinstance(image, str | PathLike) and source.scenes > 1:
        warn(f"{source.path} has {source.scenes} scenes; this is the first. open_image chooses another.", stacklevel=2)
    paths = {"labels": output, "probabilities": probabilities, "uncertainty": uncertainty, "overlay": overlay}
    targets = {name: Path(path).absolute() for name, path in paths.items() if path is not None}
    job = model.job(source, [name for name in targets if name != "overlay"], mask, gain, touch_ups)
    if overlay and targets["overlay"].suffix.lower() != ".png":
        raise InputError(f"The overlay is a picture: end its name in .png, not {targets['overlay'].name}.")
    return _write_positions(job, targets, model, overwrite, progress)


def export(bands: Bands, output: Location, *, overwrite: bool = False, progress: Progress | None = None) -> list[Path]:
    """Write features or components to a file, in the way of `segment`.

    Parameters
    ----------
    bands : FeatureStack or Components
    output : str or path
        Ending in .ome.tif or .ome.zarr.
    overwrite : bool
        Replace outputs that exist. An input is never replaced.
    progress : callable, optional
        Called with the pixels done and the pixels in all. It may raise to cancel.
    """
    return _write_positions(bands.job(), {bands.result: Path(output).absolute()}, None, overwrite, progress)


def _write_positions(
    job: Job, targets: Mapping[str, Path], model: Model | None, overwrite: bool, progress: Progress | None
) -> list[Path]:
    each = [{name: with_part(path, part) for name, path in targets.items()} for part in position_parts(job.image)]
    check_targets([path for own in each for path in own.values()], [job.image, job.mask], overwrite)
    job.guard.check()
    total, done, lock = prod(job.image.grid()), 0, Lock()

    def advance(pixels: int) -> None:
        nonlocal done
        with lock:
            done += pixels
            if progress:
                progress(done, total)

    for position, own in enumerate(each):
        try:
            _write(job, position, own, model, overwrite, advance)
        except OSError as error:
            raise unwritable(next(iter(own.values())), error) from error
    return [next(iter(own.values())) for own in each]


def _write(
    job: Job,
    position: int,
    targets: Mapping[str, Path],
    model: Model | None,
    overwrite: bool,
    advance: Callable[[int], None],
) -> None:
    results = [ResultFile(job.image, o, position) for o in job.outputs]
    formats = [format_of(targets[output.name]) for output in job.outputs]
    for result, kind in zip(results, formats, strict=True):
        if kind == "png":
            from .png import check_fits

            check_fits(result)
    client, tile, grid = _active_client(), tile_shape(job), job.image.grid()
    small = sum(prod(result.shape) * result.output.dtype.itemsize for result in results) <= _IN_MEMORY_BYTES
    in_memory = small and "zarr" not in formats and client is None
    with claimed(
        next(iter(targets.values())), None if in_memory else job_identity(job, model, (position, *tile))
    ) as claim:
        check_targets(list(targets.values()), [], overwrite)  # another run may have finished meanwhile
        folder = None if in_memory else claim
        stages = [StagedResult(targets[result.output.name], result, tile, folder) for result in results]
        boxes = tiles_touching((slice(position, position + 1), *whole(grid[1:])), grid, tile)
        _compute(job, stages, boxes, folder, client, advance)
        if "overlay" in targets:
            from .overlay import write_overlay

            write_overlay(targets["overlay"], stages[0].levels, stages[0].result)
        if folder and "zarr" in formats:
            shutil.rmtree(folder / "done")  # stores now move out, so a later run cannot build on them
        for stage in reversed(stages):  # the labels come last, and so vouch for the rest
            stage.publish()


def _compute(
    job: Job,
    stages: Sequence[StagedResult],
    boxes: Sequence[Box],
    folder: Path | None,
    client: Any,
    advance: Callable[[int], None],
) -> None:
    shrinking = [
        (stage, level, array.shape)
        for stage in stages
        for level, array in enumerate(stage.levels)
        if level >= stage.direct
    ]
    finished = {path.name for path in (folder / "done").iterdir()} if folder else set()
    pending = [box for box in boxes if _name(box) not in finished]
    advance(sum(prod(shape_of(box)) for box in boxes if _name(box) in finished))
    _run(partial(_store_tile, job, stages, folder), pending, client, advance)
    for stage, level, shape in shrinking:
        step = (*(1,) * (len(shape) - 2), 2 * CHUNK, 2 * CHUNK)
        _run(partial(_shrink, stage, level), tiles(shape, step), client, advance)


def _store_tile(job: Job, stages: Sequence[StagedResult], folder: Path | None, box: Box) -> int:
    for stage, values in zip(stages, job(box), strict=True):
        stage.result.put(stage.levels[: stage.direct], box, values)
    if folder:
        (folder / "done" / _name(box)).touch()
    return prod(shape_of(box))


def _shrink(stage: StagedResult, level: int, box: Box) -> int:
    stage.shrink(level, box)
    return 0


def _name(box: Box) -> str:
    return "-".join(str(span.start) for span in box)


def _run(task: Callable[[Box], int], boxes: Sequence[Box], client: Any, advance: Callable[[int], None]) -> None:
    if client is None:
        parallel(lambda box: advance(task(box)), boxes)
        return
    from distributed import as_completed

    for start in range(0, len(boxes), _CLUSTER_BATCH):
        futures = client.map(task, boxes[start : start + _CLUSTER_BATCH], pure=False, key=f"texseg-{uuid4().hex}")
        try:
            for future in as_completed(futures):
                advance(future.result())
        finally:
            client.cancel(futures)


def _active_client() -> Any:
    try:
        return sys.modules["distributed"].default_client() if "distributed" in sys.modules else None
    except ValueError:
        return None
