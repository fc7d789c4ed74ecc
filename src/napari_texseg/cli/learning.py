"""Commands that make a model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import click

from .. import training
from ..data.image import Image
from ..errors import InputError
from ..io.readers.images import open_image
from ..io.readers.labels import open_labels
from ..io.readers.reading import Reading
from ..io.writers.targets import check_targets
from ..model import Model
from ..settings import Settings
from ..training import clustering
from ..training.strokes import ImageStrokes, Strokes
from . import options
from .options import PATH


@click.command()
@click.option("-i", "--image", "images", type=PATH, multiple=True, help="A training image. Repeat for more.")
@click.option(
    "-l",
    "--labels",
    type=PATH,
    multiple=True,
    required=True,
    help="Its label image, classified polygons, or a .strokes file.",
)
@options.output("The model file, such as tissue.texseg.")
@click.option("--name", "names", metavar="ID=NAME", multiple=True, help="Name a class, such as 1=matrix.")
@options.unpainted
@options.settings
@options.reading
@options.overwrite
def train(
    images: Sequence[Path],
    labels: Sequence[Path],
    output: Path,
    names: Sequence[str],
    unpainted: str,
    settle: Callable[..., Settings],
    reading: Reading,
    overwrite: bool,
) -> None:
    """Train a model on painted labels."""
    saved = {path: Strokes.load(path) for path in labels if path.suffix.lower() == ".strokes"}
    files = {path: open_labels(path, unpainted=unpainted) for path in labels if path not in saved}
    painted = [one for path in labels for one in (saved[path].label_images() if path in saved else [files[path]])]
    sheets = [sheet for path in labels for sheet in (saved[path].sheets if path in saved else [None])]
    if not images and not files:
        images = [sheet.find_image(path) for path in labels for sheet in saved[path].sheets]
    if len(images) != len(painted) or not images:
        raise InputError(f"There are {len(images)} image(s) for {len(painted)} set(s) of labels. Give an -i for each.")
    opened = [_opened(path, sheet, reading) for path, sheet in zip(images, sheets, strict=True)]
    check_targets([output], [*opened, *files.values(), *labels], overwrite)
    settings = settle(*[strokes.settings for strokes in saved.values()][:1])
    work = list(zip(opened, painted, sheets, strict=True))
    sources = [one.bands(image, own) for image, own, sheet in work if sheet for one in sheet.derived if one.trains]
    # An image with touch-ups alone teaches nothing, and must not set the pixel size.
    opened, painted, _ = map(
        list, zip(*([one for one in work if not one[2] or one[2].labels.patches] or work), strict=True)
    )
    model = training.train(
        opened, painted, settings, class_names=_class_names(names), features=next(iter(sources), None)
    )
    _save(replace(model, cleanup=next((strokes.cleanup for strokes in saved.values()), model.cleanup)), output)


@click.command()
@click.argument("image", type=PATH)
@click.option("-k", "--classes", type=int, help="How many textures there are. By default, as many as stand out.")
@options.output("The model file, such as tissue.texseg.")
@options.settings
@options.reading
@options.overwrite
def cluster(
    image: Path, classes: int | None, output: Path, settle: Callable[..., Settings], reading: Reading, overwrite: bool
) -> None:
    """Make a model with no labels."""
    opened = options.say_scene(reading.image(image), reading)
    check_targets([output], [opened], overwrite)
    _save(clustering.cluster(opened, classes, settle()), output)


def _opened(path: Path, sheet: ImageStrokes | None, reading: Reading) -> Image:
    """As the viewer took it, unless the options say otherwise."""
    if sheet is None:
        return options.say_scene(reading.image(path), reading)
    scene = sheet.choices.scene if reading.scene is None else reading.scene
    choices = replace(sheet.choices, pixel_size=None) if reading.level else sheet.choices
    return reading.corrected(choices.applied(open_image(path, scene=scene, level=reading.level)))


def _class_names(texts: Sequence[str]) -> dict[int, str]:
    names = options.pairs(texts, "--name ID=NAME")
    if not all(key.isdecimal() for key in names):
        raise InputError("Write --name ID=NAME with the painted number as ID, such as --name 1=matrix.")
    return {int(key): name for key, name in names.items()}


def _save(model: Model, output: Path) -> None:
    model.save(output)
    click.echo(f"{model.describe()}\nSaved {output}")
