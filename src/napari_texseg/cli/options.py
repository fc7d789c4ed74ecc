"""Options and output that several commands share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any

import click

from ..data.image import Image, as_image
from ..errors import InputError
from ..io.readers.images import open_image
from ..io.readers.labels import open_labels
from ..settings import PRESETS, Settings

PATH = click.Path(path_type=Path)
Command = Callable[..., None]

overwrite = click.option("--overwrite", is_flag=True, help="Replace an output that exists.")
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on the workers of this dask scheduler.")


def output(text: str) -> Callable[[Command], Command]:
    return click.option("-o", "--output", type=PATH, required=True, help=text)


@dataclass(frozen=True)
class Reading:
    """How to open the images of a command."""

    scene: int
    level: int
    axes: str | None
    pixel_size: dict[str, float] | None

    def image(self, path: Path) -> Image:
        return as_image(open_image(path, scene=self.scene, level=self.level), self.axes, self.pixel_size)

    def segmentation(self, path: Path) -> Image:
        return as_image(open_labels(path, scene=self.scene, level=self.level), self.axes, self.pixel_size)


def reading(command: Command) -> Command:
    @click.option("--scene", default=0, help="Which scene or series of the file, from 0.")
    @click.option("--level", default=0, help="Which pyramid level, from 0, the finest.")
    @click.option("--axes", help="What the file's axes are, such as CYX, if it does not say.")
    @click.option("--pixel-size", metavar="[Z,Y,]X", help="In µm, in place of the file's own.")
    @wraps(command)
    def wrapped(scene: int, level: int, axes: str | None, pixel_size: str | None, **rest: Any) -> None:
        command(reading=Reading(scene, level, axes, _sizes(pixel_size) if pixel_size else None), **rest)

    return wrapped


def _sizes(text: str) -> dict[str, float]:
    try:
        sizes = [float(part) for part in text.split(",")]
        return dict.fromkeys("YX", sizes[0]) if len(sizes) == 1 else dict(zip("ZYX", sizes, strict=True))
    except ValueError:
        raise InputError(
            f"--pixel-size takes one number, or three as Z,Y,X, with decimal points; not {text!r}."
        ) from None


def settings(command: Command) -> Command:
    """Gives the command `settle`, which turns the settings it would use into those that the options ask for."""

    @click.option("--preset", type=click.Choice(list(PRESETS)), help="Start from a paper's settings.")
    @click.option("--set", "changes", metavar="NAME=VALUE", multiple=True, help="Pin a setting, such as smoothing=4.")
    @wraps(command)
    def wrapped(preset: str | None, changes: Sequence[str], **rest: Any) -> None:
        def settle(stored: Settings = PRESETS["default"]) -> Settings:
            base = PRESETS[preset] if preset else stored
            return base.changed(pairs(changes, "--set NAME=VALUE")) if changes else base

        command(settle=settle, **rest)

    return wrapped


def pairs(texts: Sequence[str], form: str) -> dict[str, str]:
    for text in texts:
        if "=" not in text:
            raise InputError(f"Write {form}, not {text!r}.")
    return dict(text.split("=", 1) for text in texts)


@contextmanager
def progress_bar() -> Iterator[Callable[[float], Any]]:
    """Takes the share that is done. Quick jobs show no bar."""
    from tqdm import tqdm

    with tqdm(total=1000, delay=1, smoothing=0.05, bar_format="{l_bar}{bar}| {elapsed}, {remaining} left") as bar:
        yield lambda share: bar.update(round(1000 * share) - bar.n)


@contextmanager
def cluster_at(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise InputError(
            '--scheduler needs the extra "cluster". In the project\'s folder, run: pip install ".[cluster]"'
        ) from None
    try:
        client = Client(address, timeout=15)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a dask scheduler at {address}: {error}") from error
    with client:
        if not client.nthreads():
            click.echo("The scheduler has no workers yet; waiting for them.", err=True)
        yield
