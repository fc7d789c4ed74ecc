"""Commands that make a model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import zip_longest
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
from ..study import study_file
from ..study.member import StudyImage
from ..study.study import Study
from ..training import clustering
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
    help="Its label image, classified polygons, or a study.",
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
    studies = {path: Study.load(path) for path in labels if study_file.holds_a_study(path)}
    files = {path: open_labels(path, unpainted=unpainted) for path in labels if path not in studies}
    sources = [(path, member) for path in labels for member in (_taught(studies[path]) if path in studies else [None])]
    if (images or files) and len(images) != len(sources):
        raise InputError(f"There are {len(images)} image(s) for {len(sources)} set(s) of labels. Give an -i for each.")
    opened, painted, bands = [], [], None
    for (path, member), given in zip_longest(sources, images):
        if member is None:
            opened.append(options.say_scene(reading.image(given), reading))
            painted.append(files[path])
            continue
        image = _opened(member, given, reading)
        if bands is None:
            bands = next((one.bands(image, member.strokes) for one in member.derived if one.trains), None)
        if member.strokes:  # an image with touch-ups alone teaches nothing, and must not set the pixel size
            opened.append(image)
            painted.append(member.strokes.on(image, studies[path].legend_of_strokes.classes))
    if not painted:
        raise InputError(f"There are no strokes in {labels[0]}. Paint at least two classes.")
    check_targets([output], [*opened, *files.values(), *labels], overwrite)
    first = next(iter(studies.values()), Study())
    model = training.train(opened, painted, settle(first.settings), class_names=_class_names(names), features=bands)
    _save(replace(model, cleanup=first.legend_of_strokes.cleanup), output)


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


def _taught(study: Study) -> list[StudyImage]:
    """The images that were painted, touched up or given feature layers."""
    return [image for image in study.images if image.paints or image.derived]


def _opened(member: StudyImage, path: Path | None, reading: Reading) -> Image:
    """As the study has it, unless the options say otherwise. A `path` is taken at the user's word."""
    if path or reading.scene is not None or reading.level:
        path = path or member.found()[0].path
        assert path
        image = open_image(path, scene=member.scene if reading.scene is None else reading.scene, level=reading.level)
        if not (reading.level or member.shows(image)):
            options.say(f"Note: the pixels of {path} are not those that {member.name} had when it was painted.")
        member = member.as_picture(image)
    else:
        member, image = member.found()
    choices = replace(member.choices, pixel_size=None) if reading.level else member.choices
    return reading.corrected(choices.seen(choices.applied(image)))


def _class_names(texts: Sequence[str]) -> dict[int, str]:
    names = options.pairs(texts, "--name ID=NAME")
    if not all(key.isdecimal() for key in names):
        raise InputError("Write --name ID=NAME with the painted number as ID, such as --name 1=matrix.")
    return {int(key): name for key, name in names.items()}


def _save(model: Model, output: Path) -> None:
    model.save(output)
    click.echo(f"{model.describe()}\nSaved {output}")
