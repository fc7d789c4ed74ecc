"""File to file in bounded memory, and whole or not at all."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import replace
from math import prod
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple
from warnings import warn

from PIL.Image import Image as Picture

from ...data.arrays import as_image
from ...data.boxes import tiles_touching, whole
from ...data.image import ArrayLike, Image
from ...data.regions import Regions
from ...engine.guard import Gain
from ...engine.job import Job
from ...engine.tiles import tile_shape
from ...errors import InputError
from ...model import Model
from ...stack import Bands
from ..atomic import replacing, unwritable
from ..readers.images import Location, open_image
from .names import for_each_position
from .preview import Doubt, Preview, doubt_of
from .result_file import ResultFile
from .resuming import claimed, job_identity
from .running import active_client, compute
from .staging import StagedResult, checked_format
from .targets import check_targets

Progress = Callable[[int, int], None]  # pixels done, and in all. It may raise to cancel.
_IN_MEMORY_BYTES = 128 * 2**20
_OVERLAY_EDGE = 2048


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
        For the labels: .ome.tif, .ome.zarr, .tif or .png; or .geojson, for their outlines.
    probabilities, uncertainty : str or path, optional
        Also write these, to .ome.tif or .ome.zarr.
    overlay : str or path, optional
        Also write a .png picture of the labels over the image.
    axes : str, optional
        A letter for each dimension of an array, such as "CYX"; see `as_image`.
    mask : array, Image or Regions, optional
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
    check_targets(list(targets.values()), [mask] * isinstance(mask, Regions), overwrite=True)
    return [written.path for written in write_job(job, targets, overwrite, progress)]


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
    return [
        written.path for written in write_job(bands.job(), {bands.result: Path(output).absolute()}, overwrite, progress)
    ]


class Written(NamedTuple):
    path: Path
    picture: Picture | None = None
    doubt: Doubt | None = None
    stretch: str = ""  # of its grey levels, in words
    found: Any = None  # what `inspect` made of the labels and their position


def write_job(
    job: Job,
    targets: Mapping[str, Path],
    overwrite: bool,
    progress: Progress | None,
    preview_edge: int = 0,
    inspect: Callable[[Image, int], Any] | None = None,
    inputs: str | None = None,
) -> list[Written]:
    """`targets` has a path for each output, and perhaps for "overlay". The files record the digest `inputs`."""
    each = for_each_position(targets, job.image)
    if "overlay" in targets and targets["overlay"].suffix.lower() != ".png":
        raise InputError(f"The overlay is a picture: end its name in .png, not {targets['overlay'].name}.")
    check_targets([path for own in each for path in own.values()], [job.image, job.mask], overwrite)
    preview = None
    if isinstance(job.head, Model) and (edge := _OVERLAY_EDGE if "overlay" in targets else preview_edge):
        doubts = job.head.job(job.image, ["uncertainty", "unfamiliarity"]).outputs
        job = replace(job, doubt=True)
        preview = Preview(job, edge, *doubts)
    job.guard.check()
    total, done, lock = prod(job.image.grid()), 0, Lock()

    def advance(pixels: int) -> None:
        nonlocal done
        with lock:
            done += pixels
            if progress:
                progress(done, total)

    try:
        return [
            _write(job, position, paths, preview, inspect, overwrite, advance, inputs)
            for position, paths in enumerate(each)
        ]
    except OSError as error:
        raise unwritable(next(iter(targets.values())), error) from error


def _write(
    job: Job,
    position: int,
    targets: Mapping[str, Path],
    preview: Preview | None,
    inspect: Callable[[Image, int], Any] | None,
    overwrite: bool,
    advance: Callable[[int], None],
    inputs: str | None,
) -> Written:
    model = getattr(job.head, "digest", "")
    results = [ResultFile(job.image, output, position, model, inputs) for output in job.outputs]
    formats = [checked_format(targets[result.output.name], result) for result in results]
    tile, grid, first = tile_shape(job), job.image.grid(), next(iter(targets.values()))
    small = sum(prod(result.shape) * result.output.dtype.itemsize for result in results) <= _IN_MEMORY_BYTES
    in_memory = small and "zarr" not in formats and active_client() is None
    with claimed(first, None if in_memory else job_identity(job, (position, preview and preview.step, *tile))) as claim:
        check_targets(list(targets.values()), [], overwrite)  # another run may have finished meanwhile
        folder = None if in_memory else claim
        stages = [StagedResult(targets[result.output.name], result, tile, folder) for result in results]
        boxes = tiles_touching((slice(position, position + 1), *whole(grid[1:])), grid, tile)
        glimpses = compute(job, stages, boxes, folder, preview, advance)
        found = inspect(stages[0].result.as_image(stages[0].levels[0]), position) if inspect else None
        if preview and "overlay" in targets:
            with replacing(targets["overlay"]) as draft:
                preview.picture(glimpses).save(draft, "PNG", compress_level=3)
        if folder and "zarr" in formats:
            shutil.rmtree(folder / "done")  # stores now move out, so a later run cannot build on them
        stretch = job.guard.stretch_in_words(position)
        for stage in reversed(stages):  # the labels come last, and so vouch for the rest
            stage.publish(stretch)
    if not (preview and inspect):
        return Written(first)
    return Written(first, preview.picture(glimpses, hatched=True), doubt_of(glimpses), stretch, found)
