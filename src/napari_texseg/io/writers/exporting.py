"""File to file in bounded memory, on this machine's threads or on a dask cluster."""

import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from math import prod
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import Any
from uuid import uuid4

from ...data.boxes import shape_of, tiles
from ...data.image import ArrayLike, Box, as_image
from ...engine.job import Job
from ...engine.parallel import parallel
from ...engine.tiles import tile_shape
from ...errors import InputError
from ...model import Model
from ...stack import Bands
from ..atomic import unwritable
from ..readers.images import Location, open_image
from .result_file import ResultFile
from .resuming import job_identity, resumable_folder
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
    gain: float | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> None:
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
    gain : float, optional
        The image's values are this many times the training image's, such as 257 for 16 bits after 8.
    overwrite : bool
        Replace outputs that exist. An input is never replaced.
    progress : callable, optional
        Called with the pixels done and the pixels in all. It may raise to cancel.

    Notes
    -----
    With an active dask.distributed client, its workers read the image and write the result. Nothing appears
    at a path until it is whole; a large or Zarr export that was interrupted resumes when it is run again.
    """
    source = as_image(open_image(image) if isinstance(image, str | PathLike) else image, axes)
    paths = {"labels": output, "probabilities": probabilities, "uncertainty": uncertainty}
    targets = {name: Path(path).absolute() for name, path in paths.items() if path is not None}
    job = model.job(source, list(targets), mask, gain)
    pictures = [Path(overlay).absolute()] if overlay else []
    if pictures and pictures[0].suffix.lower() != ".png":
        raise InputError(f"The overlay is a picture: end its name in .png, not {pictures[0].name}.")
    check_targets([*targets.values(), *pictures], [source, job.mask], overwrite)
    _write(job, targets, model, progress, pictures)


def export(bands: Bands, output: Location, *, overwrite: bool = False, progress: Progress | None = None) -> None:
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
    check_targets([Path(output)], [bands.image], overwrite)
    _write(bands.job(), {bands.result: Path(output).absolute()}, None, progress, [])


def _write(
    job: Job, targets: Mapping[str, Path], model: Model | None, progress: Progress | None, pictures: Sequence[Path]
) -> None:
    result_files = [
        ResultFile(job.image, o, model.classes if model and o.name == "labels" else ()) for o in job.outputs
    ]
    formats = [format_of(target) for target in targets.values()]
    for result, kind in zip(result_files, formats, strict=True):
        if kind == "png":
            from .png import check_fits

            check_fits(result)
    job.check_intensity()
    client, tile, first = _active_client(), tile_shape(job), next(iter(targets.values()))
    small = sum(prod(result.shape) * result.output.dtype.itemsize for result in result_files) <= _IN_MEMORY_BYTES
    in_memory = small and "zarr" not in formats and client is None
    try:
        with nullcontext() if in_memory else resumable_folder(first, job_identity(job, model, tile)) as folder:
            stages = [
                StagedResult(t, result, tile, folder) for t, result in zip(targets.values(), result_files, strict=True)
            ]
            _compute(job, stages, tiles(job.image.grid(), tile), folder, client, progress)
            for picture in pictures:
                from .overlay import write_overlay

                write_overlay(picture, job.image, stages[0].levels, stages[0].result)
            if folder and "zarr" in formats:
                shutil.rmtree(folder / "done")  # stores now move out, so a later run cannot build on them
            for stage in reversed(stages):  # the labels come last, and so vouch for the rest
                stage.publish()
    except OSError as error:
        raise unwritable(first, error) from error


def _compute(
    job: Job,
    stages: Sequence[StagedResult],
    boxes: Sequence[Box],
    folder: Path | None,
    client: Any,
    progress: Progress | None,
) -> None:
    shrinking = [
        (stage, level, array.shape)
        for stage in stages
        for level, array in enumerate(stage.levels)
        if level >= stage.direct
    ]
    finished = {path.name for path in (folder / "done").iterdir()} if folder else set()
    pending = [box for box in boxes if _name(box) not in finished]
    total, lock = prod(job.image.grid()), Lock()
    done = total - sum(prod(shape_of(box)) for box in pending)

    def advance(pixels: int) -> None:
        nonlocal done
        with lock:
            done += pixels
            if progress:
                progress(done, total)

    advance(0)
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
