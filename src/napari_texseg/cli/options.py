"""Options and output that several commands share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

import click

from ..data.image import Image
from ..engine.guard import Gain
from ..errors import InputError
from ..io.readers.geojson import open_regions
from ..io.readers.labels import UNPAINTED
from ..io.readers.reading import Reading
from ..settings import PRESETS, Settings

PATH = click.Path(path_type=Path)
Command = Callable[..., None]

overwrite = click.option("--overwrite", is_flag=True, help="Replace an output that exists.")
ignore = click.option(
    "--ignore", metavar="CLASS", multiple=True, help="Leave this class, by id or name, out of the percentages."
)
unpainted = click.option(
    "--unpainted",
    type=click.Choice(UNPAINTED),
    default="auto",
    help="What is not painted in label files; none makes 0 a class.",
)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on the workers of this dask scheduler.")


def output(text: str) -> Callable[[Command], Command]:
    return click.option("-o", "--output", type=PATH, required=True, help=text)


def reading(command: Command) -> Command:
    @click.option(
        "--scene", metavar="NUMBER|NAME", help="Which scene, well or series of the data set; numbers start at 0."
    )
    @click.option("--level", default=0, help="Which pyramid level, from 0, the finest.")
    @click.option("--axes", help="What the file's axes are, such as CYX, if it does not say.")
    @click.option("--pixel-size", metavar="[Z,Y,]X", help="In µm, in place of the file's own.")
    @click.option("--channel-names", metavar="A,B,...", help="In place of the file's own.")
    @wraps(command)
    def wrapped(
        scene: str | None, level: int, axes: str | None, pixel_size: str | None, channel_names: str | None, **rest: Any
    ) -> None:
        sizes, names = _sizes(pixel_size) if pixel_size else None, channel_names.split(",") if channel_names else None
        command(
            reading=Reading(int(scene) if scene and scene.isdecimal() else scene, level, axes, sizes, names), **rest
        )

    return wrapped


def regions(command: Command) -> Command:
    @click.option("--regions", "file", type=PATH, help="Work only within these polygons, from a GeoJSON file.")
    @click.option("--exclude", metavar="NAME", multiple=True, help="Cut out the polygons of this name or class.")
    @wraps(command)
    def wrapped(file: Path | None, exclude: Sequence[str], **rest: Any) -> None:
        if exclude and not file:
            raise InputError("--exclude names polygons in the file that --regions gives.")
        command(regions=open_regions(file, exclude=exclude) if file else None, **rest)

    return wrapped


def cleanup(command: Command) -> Command:
    """Gives the command `cleaning`: the arguments of `clean`."""

    @click.option("--min-size", default=0, help="Remove objects of fewer pixels.")
    @click.option("--max-hole", default=0, help="Fill holes of up to this many pixels.")
    @click.option("--class", "classes", metavar="CLASS", multiple=True, help="Whose objects and holes; by default all.")
    @wraps(command)
    def wrapped(min_size: int, max_hole: int, classes: Sequence[str], **rest: Any) -> None:
        command(cleaning=(min_size, max_hole, classes), **rest)

    return wrapped


def say(text: str) -> None:
    click.echo(text, err=True)


def say_scene(image: Image, reading: Reading) -> Image:
    if reading.scene is None and image.scenes > 1:
        click.echo(f"{image.path} has {image.scenes} scenes; this is scene 0. --scene chooses another.", err=True)
    return image


def gain(text: str) -> Gain:
    return "auto" if text == "auto" else float(text)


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
