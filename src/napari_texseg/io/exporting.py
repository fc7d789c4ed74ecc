"""File to file in bounded memory, on this machine's threads or on a dask cluster."""

import hashlib
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from math import prod
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import Any
from uuid import uuid4

from ..archive import fingerprint
from ..atomic import unwritable
from ..boxes import shape_of, tiles
from ..errors import InputError
from ..image import ArrayLike, Box, Image, as_image
from ..job import Job
from ..model import Model
from ..stack import Bands
from ..tiling import parallel
from .layout import Layout
from .reading import Location, is_image, open_image
from .staging import CHUNK, Stage, format_of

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
    """Write labels to `output` (.ome.tif, .ome.zarr or .png) and, from the same pass, whatever else is given a path.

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
    """Write a feature stack or components to .ome.tif or .ome.zarr, in the way of `segment`."""
    check_targets([Path(output)], [bands.image], overwrite)
    _write(bands.job(), {bands.result: Path(output).absolute()}, None, progress, [])


def check_targets(targets: Sequence[Path], inputs: Sequence[Image | Path | None], overwrite: bool) -> None:
    sources = [p.resolve() for i in inputs if (p := _path_of(i) if isinstance(i, Image) else i)]
    resolved = [target.resolve() for target in targets]
    if len(set(resolved)) < len(resolved):
        raise InputError("Two results would go to the same path. Give each its own name.")
    for target, real in zip(targets, resolved, strict=True):
        exists = target.exists()
        if any(
            real.is_relative_to(s) or s.is_relative_to(real) or (exists and s.exists() and real.samefile(s))
            for s in sources
        ):
            raise InputError(f"Writing {target} would overwrite an input. Choose another name.")
        if exists and not overwrite:
            raise InputError(f"{target} exists. Choose another name, or ask to overwrite it (--overwrite).")
        if target.is_dir() and not is_image(target):
            raise InputError(f"{target} is a folder that holds no image, so it is not replaced. Choose another name.")
        if not real.parent.is_dir():
            raise InputError(f"Cannot write {target}: there is no folder {target.parent}.")


def _path_of(image: Image) -> Path | None:
    """A bare Zarr array or memory map is a file too."""
    array = image.arrays[0]
    path = image.path or getattr(getattr(array, "store", None), "root", None) or getattr(array, "filename", None)
    return Path(path) if path else None


def _write(
    job: Job, targets: Mapping[str, Path], model: Model | None, progress: Progress | None, pictures: Sequence[Path]
) -> None:
    layouts = [Layout(job.image, o, model.classes if model and o.name == "labels" else ()) for o in job.outputs]
    formats = [format_of(target) for target in targets.values()]
    for layout, kind in zip(layouts, formats, strict=True):
        if kind == "png":
            from .pictures import check_fits

            check_fits(layout)
    job.check_levels()
    client, tile, first = _active_client(), job.tile(), next(iter(targets.values()))
    small = sum(prod(layout.shape) * layout.output.dtype.itemsize for layout in layouts) <= _IN_MEMORY_BYTES
    in_memory = small and "zarr" not in formats and client is None
    try:
        with nullcontext() if in_memory else _workspace(first, _identity(job, model, tile)) as folder:
            stages = [Stage(t, layout, tile, folder) for t, layout in zip(targets.values(), layouts, strict=True)]
            _compute(job, stages, tiles(job.image.grid(), tile), folder, client, progress)
            for picture in pictures:
                from .overlay import write_overlay

                write_overlay(picture, job.image, stages[0].levels, stages[0].layout)
            if folder and "zarr" in formats:
                shutil.rmtree(folder / "done")  # stores now move out, so a later run cannot build on them
            for stage in reversed(stages):  # the labels come last, and so vouch for the rest
                stage.publish()
    except OSError as error:
        raise unwritable(first, error) from error


def _compute(
    job: Job, stages: Sequence[Stage], boxes: Sequence[Box], folder: Path | None, client: Any, progress: Progress | None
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


def _store_tile(job: Job, stages: Sequence[Stage], folder: Path | None, box: Box) -> int:
    for stage, values in zip(stages, job(box), strict=True):
        stage.layout.put(stage.levels[: stage.direct], box, values)
    if folder:
        (folder / "done" / _name(box)).touch()
    return prod(shape_of(box))


def _shrink(stage: Stage, level: int, box: Box) -> int:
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


@contextmanager
def _workspace(target: Path, identity: str | None) -> Iterator[Path]:
    """A folder beside the target. It outlives a failure only if a later run can tell that its tiles still hold."""
    from filelock import FileLock, Timeout

    root = target.with_name(f".{target.name}.partial")
    root.mkdir(exist_ok=True)
    folder, lock = root / (identity or uuid4().hex), FileLock(root / "lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another run is writing {target}. Wait for it, or choose another name.") from None
    keep = identity is not None
    try:
        for other in root.iterdir():
            if other.is_dir() and other != folder:
                shutil.rmtree(other)
        (folder / "done").mkdir(parents=True, exist_ok=True)
        yield folder
        keep = False
    finally:
        keep = keep and any((folder / "done").glob("*"))
        lock.release()
        if not keep:
            shutil.rmtree(root, ignore_errors=True)


def _identity(job: Job, model: Model | None, tile: Sequence[int]) -> str | None:
    """A digest of all that decides the tiles; None if some of that is an array, which has no cheap identity."""
    parts = [model] if model else [job.extractor, *filter(None, [getattr(job.head, "projection", None)])]
    facts: list[Any] = [*map(fingerprint, parts), job.gain, tile]
    facts.append([output.name for output in job.outputs])
    for image in filter(None, (job.image, job.mask)):
        if image.path is None or image.reopen is None:
            return None
        files = sorted(image.path.rglob("*")) if image.path.is_dir() else [image.path]
        facts += [image.scene, repr(image), [(str(f), (s := f.stat()).st_size, s.st_mtime_ns) for f in files]]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]
