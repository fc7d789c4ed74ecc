"""Commands that give numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from ..analysis import areas, plots
from ..analysis.audit import Audit
from ..analysis.audit import audit as draw_audit
from ..analysis.labels import clean
from ..analysis.objects import Objects, measure_objects
from ..analysis.tables import write_csv
from ..data.classes import chosen_ids
from ..data.colour_coding import as_classes
from ..data.image import Image
from ..data.regions import Regions
from ..errors import InputError
from ..io.inputs import Source, sources
from ..io.readers.images import is_image, open_image
from ..io.readers.labels import open_labels
from ..io.readers.reading import Reading
from ..io.writers.names import KINDS, stem
from ..io.writers.targets import check_targets
from ..model import Model
from . import options
from .options import PATH


@click.command()
@click.argument("segmentations", type=PATH, nargs=-1, required=True)
@options.output("The table, as CSV.")
@click.option(
    "-r", "--reference", "references", type=PATH, multiple=True, help="True labels; one for each segmentation."
)
@click.option(
    "--intensity", "lights", type=PATH, multiple=True, help="The image, for its channels' means; one for each."
)
@click.option("--objects", is_flag=True, help="A row for each connected object, not for each class.")
@click.option("--plot", type=PATH, help="Also draw the areas over time, or the objects' sizes: .png, .svg or .pdf.")
@options.regions
@options.ignore
@options.cleanup
@options.unpainted
@options.reading
@options.overwrite
def measure(
    segmentations: Sequence[Path],
    output: Path,
    references: Sequence[Path],
    lights: Sequence[Path],
    objects: bool,
    plot: Path | None,
    regions: Regions | None,
    ignore: Sequence[str],
    cleaning: tuple[int, int, Sequence[str]],
    unpainted: str,
    reading: Reading,
    overwrite: bool,
) -> None:
    """Tabulate the classes, or the objects, of label files or folders of them. An .audit file gives its estimate."""
    check_targets(
        list(filter(None, [output, plot])),
        [*filter(Path.is_file, segmentations), *references, *lights, regions],
        overwrite,
    )
    if [path.suffix.lower() for path in segmentations] == [".audit"]:
        if lights or objects or plot or regions or any(cleaning):
            raise InputError(
                "An audit's points are drawn already. It takes only --reference, --unpainted and --ignore."
            )
        return _estimate(Audit.load(segmentations[0]), references, unpainted, ignore, output)
    paths = [one for path in segmentations for one in _label_files(path)]
    check_targets([output], paths, overwrite)
    for what, given in {"reference(s)": references, "intensity image(s)": lights}.items():
        if given and (objects or len(given) != len(paths)):
            raise InputError(
                f"There are {len(given)} {what} for {len(paths)} segmentation(s). Give one each, without --objects."
            )
    found: dict[Path, Any] = {}

    def areas_of(index: int, class_ids: Sequence[int] = ()) -> areas.Measurement:
        labels = _labels(paths[index], reading, unpainted, cleaning, bool(lights))
        reference = open_labels(references[index], unpainted=unpainted) if references else None
        light = _intensity(lights[index], labels, reading) if lights else None
        names = {class_id: f"class {class_id}" for class_id in class_ids}
        return areas.measure(labels, reference, class_names=names, regions=regions, ignore=ignore, intensity=light)

    for index, path in enumerate(paths):
        try:
            if objects:
                labels = _labels(path, reading, unpainted, cleaning)
                found[path] = measure_objects(labels, classes=cleaning[2], regions=regions, ignore=ignore)
                continue
            found[path] = one = areas_of(index)
            if one.iou:
                click.echo(f"{path}: error {one.error:.2%}, mean IoU {np.nanmean(list(one.iou.values())):.2%}")
        except InputError as error:
            click.echo(f"Error: {error}" if path.name in str(error) else f"Error: {path}: {error}", err=True)
    if not objects:  # a mask that is all background has 0 % of what the other masks show
        phases = sorted({one.ids[1] for one in found.values() if len(one.ids) == 2 and one.ids[0] == 0})
        found |= {path: areas_of(paths.index(path), phases) for path, one in found.items() if one.ids == (0,)}
    if found:
        (_write_objects if objects else _write_areas)(found, output, plot)
        click.echo(f"Wrote {output}")
    if len(found) < len(paths):
        raise SystemExit(1)
    return None


@click.command()
@click.argument("model", type=PATH)
@click.argument("images", type=PATH, nargs=-1, required=True)
@options.output("The points, such as check.audit. The Measure widget steps through them.")
@click.option("-n", "--points", default=200, show_default=True, help="How many.")
@click.option("--seed", default=0, help="Another gives other points.")
@click.option("--gain", type=options.gain, metavar="NUMBER|auto", help="As for segment.")
@options.regions
@options.reading
@options.overwrite
def audit(
    model: Path,
    images: Sequence[Path],
    output: Path,
    points: int,
    seed: int,
    gain: Any,
    regions: Regions | None,
    reading: Reading,
    overwrite: bool,
) -> None:
    """Draw random points at which to check a model's map by eye."""
    opened = [options.say_scene(reading.image(source.path), reading) for source in sources(images, options.say)]
    check_targets([output], [model, *opened, regions], overwrite)
    draw_audit(Model.load(model), opened, points, seed, mask=regions, gain=gain).save(output)
    click.echo(f"Wrote {output}")


def _labels(
    path: Path, reading: Reading, unpainted: str, cleaning: tuple[int, int, Sequence[str]], lit: bool = False
) -> Image:
    """Beside an intensity image, --scene may be meant for that alone."""
    if lit and is_image(path) and open_image(path).scenes == 1:
        reading = replace(reading, scene=None)
    return clean(options.say_scene(reading.segmentation(path, unpainted), reading), *cleaning)


def _intensity(path: Path, labels: Image, reading: Reading) -> Image:
    """The scene that the labels were made from."""
    image = open_image(path)
    if image.scenes == 1:
        return image
    if reading.scene is not None:
        return open_image(path, scene=reading.scene)
    if labels.name and image.scene_names.count(labels.name) == 1:
        return open_image(path, scene=labels.name)
    if "scene" in labels.made_by:
        return open_image(path, scene=int(labels.made_by["scene"]))
    if len(Source.of(image).specimens) > 1:
        raise InputError(f"{path} has {image.scenes} scenes. Say with --scene which one these labels are of.")
    return image


def _label_files(path: Path) -> Iterator[Path]:
    """In a folder that holds results, only the labels."""
    if not path.is_dir() or is_image(path):
        yield path
        return
    files = sorted(filter(is_image, path.glob("[!.]*")))
    labels = [file for file in files if stem(file).endswith(f"-{KINDS[0]}")] or files
    if not labels:
        raise InputError(f"There are no label files in {path}.")
    for file in (file for file in files if file not in labels and not stem(file).endswith(KINDS)):
        options.say(f"Skipped {file}: by its name, it holds no labels.")
    yield from labels


def _write_areas(found: dict[Path, areas.Measurement], output: Path, plot: Path | None) -> None:
    rows = [row | {"image": str(path)} for path, one in found.items() for row in one.rows]
    if plot:
        plots.save(plots.areas(rows, [c for one in found.values() for c in one.classes]), plot)
    write_csv(output, rows)


def _write_objects(found: dict[Path, Objects], output: Path, plot: Path | None) -> None:
    columns = list(dict.fromkeys(key for one in found.values() for key in one.columns))
    if plot:
        shared = [
            key for key in ("class", "diameter_px", "diameter_um") if all(key in one.columns for one in found.values())
        ]
        classes = {c.id: c for one in found.values() for c in one.classes}
        plots.save(
            plots.sizes(
                {key: np.concatenate([one.columns[key] for one in found.values()]) for key in shared},
                list(classes.values()),
            ),
            plot,
        )
    write_csv(output, (row | {"image": str(path)} for path, one in found.items() for row in one.each_row()), columns)
    for path, one in found.items():
        names = {c.id: c.name for c in one.classes}
        click.echo(
            f"{path}: " + (", ".join(f"{count} of {names[i]}" for i, count in one.counts.items()) or "no objects")
        )


def _estimate(sample: Audit, references: Sequence[Path], unpainted: str, ignore: Sequence[str], output: Path) -> None:
    """With references, those give the answers."""
    left_out = chosen_ids(ignore, sample.classes)
    sample = replace(sample, classes=tuple(replace(c, ignored=c.ignored or c.id in left_out) for c in sample.classes))
    if references:
        if len(references) != len(sample.sources):
            raise InputError(f"The audit has {len(sample.sources)} image(s). Give a reference for each.")
        truths = [_reference(path, unpainted, sample, number) for number, path in enumerate(references)]
        places = zip(sample.images, sample.points.tolist(), strict=True)
        sample = sample.answered([int(truths[number].arrays[0][tuple(at)]) for number, at in places])
    estimate = sample.estimate()
    estimate.to_csv(output)
    for row in estimate.all_rows:
        where = f" in {row['region']}" if "region" in row else ""
        click.echo(
            f"{row['name']}{where}: {row['fraction']:.1%} ({row['low']:.1%} to {row['high']:.1%}); "
            f"{row['map_fraction']:.1%} on the map"
        )
    click.echo(f"The map is right on {estimate.accuracy:.1%} of the pixels.\nWrote {output}")


def _reference(path: Path, unpainted: str, sample: Audit, number: int) -> Image:
    """True labels for one of an audit's images, checked as those of `measure` are."""
    truth = open_labels(path, unpainted=unpainted)
    if not isinstance(truth, Image):
        raise InputError(f"{path} holds polygons. An audit's reference is a label image.")
    truth = as_classes(truth, sample.classes)
    areas.check_zero_is_explained(truth, set(areas.measure(truth).ids))
    shape = sample.draw.shapes[number]
    points = sample.draw.places[sample.draw.places[:, 0] == number, 1:]
    fits = (
        tuple(shape) == truth.shape if shape.any() else len(shape) == len(truth.shape) and np.all(points < truth.shape)
    )
    if not fits:
        raise InputError(f"The reference {path} has the shape {truth.shape}, which its image's labels do not.")
    return truth
