"""The hidden folder in which an export is built, and from which a later run resumes."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from ...data.image import Image
from ...engine.job import Job
from ...errors import InputError
from ...model import Model
from ..formats.archive import fingerprint
from ..readers.images import is_image
from .names import shortened


@contextmanager
def claimed(target: Path, identity: str | None) -> Iterator[Path]:
    """A folder beside the target, which one run holds at a time.

    It outlives a failure only if a later run can tell that its tiles still hold.
    """
    from filelock import FileLock, Timeout

    root = target.with_name(f".{shortened(target.name)}.partial")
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
        # Only the holder of the lock deletes anything: another run may claim the folder as soon as it is released.
        if not (keep and any((folder / "done").glob("*"))):
            shutil.rmtree(folder, ignore_errors=True)
            with suppress(OSError):  # Windows removes the lock's file on release instead
                (root / "lock").unlink()
        lock.release()
        with suppress(OSError):  # it stays if it holds tiles, or another run has claimed it
            root.rmdir()


def job_identity(job: Job, layout: Sequence[object]) -> str | None:
    """A digest of all that decides the tiles; None if some of that is an array, which has no cheap identity."""
    parts = (
        [job.head]
        if isinstance(job.head, Model)
        else [job.extractor, *filter(None, [getattr(job.head, "projection", None)])]
    )
    facts: list[Any] = [*map(fingerprint, parts), job.gain, layout]
    facts.append([output.name for output in job.outputs])
    sources = [image_identity(image) for image in (job.image, job.mask, job.outputs[0].touch_ups) if image]
    return None if None in sources else digest_of([facts, sources])


def image_identity(image: Image) -> str | None:
    """A digest that changes when the pixels may have, without reading them. None for an array."""
    if made_from := getattr(image.arrays[0], "digest", None):
        return digest_of([image.axes, made_from])
    if image.path is None or image.reopen is None:
        return None
    files = [(file.name, file.stat()) for path in image.files for file in _files_at(path)]
    stamps = [(name, status.st_size, status.st_mtime_ns) for name, status in files]
    return digest_of([image.scene, repr(image), image.channel_names, image.frame_interval, sorted(stamps)])


def digest_of(facts: Sequence[object]) -> str:
    return hashlib.sha256(repr(facts).encode(errors="backslashreplace")).hexdigest()[:32]


def _files_at(path: Path) -> list[Path]:
    """A folder of planes lists those itself."""
    return [path] if path.is_file() else sorted(path.rglob("*")) if is_image(path) else []
