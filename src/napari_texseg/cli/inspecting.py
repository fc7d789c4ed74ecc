"""Commands that report on files."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
import numpy as np

from ..analysis import areas
from ..data.image import Image
from ..errors import InputError
from ..io.metadata import class_fields
from ..io.readers.images import is_image
from ..io.readers.labels import open_labels
from ..io.readers.reading import Reading
from ..io.writers.targets import check_targets
from ..model import Model
from ..training.strokes import Strokes
from . import options
from .options import PATH


@click.command()
@click.argument("segmentations", type=PATH, nargs=-1, required=True)
@options.output("The table, as CSV.")
@click.option(
    "-r", "--reference", "references", type=PATH, multiple=True, help="True labels; one for each segmentation."
)
@options.unpainted
@options.reading
@options.overwrite
def measure(
    segmentations: Sequence[Path],
    output: Path,
    references: Sequence[Path],
    unpainted: str,
    reading: Reading,
    overwrite: bool,
) -> None:
    """Tabulate pixels, area or volume, and fraction for each class and time point."""
    if len(references) not in (0, len(segmentations)):
        raise InputError(
            f"There are {len(references)} reference(s) for {len(segmentations)} segmentation(s). Give one each."
        )
    check_targets([output], [*segmentations, *references], overwrite)
    rows, failed = [], False
    for index, path in enumerate(segmentations):
        try:
            labels = options.say_scene(reading.segmentation(path, unpainted), reading)
            found = areas.measure(labels, open_labels(references[index], unpainted=unpainted) if references else None)
        except InputError as error:
            click.echo(f"Error: {error}" if path.name in str(error) else f"Error: {path}: {error}", err=True)
            failed = True
            continue
        rows += [row | {"image": str(path)} for row in found.rows]
        if found.iou:
            click.echo(f"{path}: error {found.error:.2%}, mean IoU {np.nanmean(list(found.iou.values())):.2%}")
    if rows or not failed:
        areas.write_csv(output, rows)
        click.echo(f"Wrote {output}")
    if failed:
        raise SystemExit(1)


@click.command()
@click.argument("file", type=PATH)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
@options.reading
def info(file: Path, as_json: bool, reading: Reading) -> None:
    """Show what is understood of an image, a model or a strokes file."""
    text = None
    if file.suffix.lower() == ".strokes":
        facts = _of_strokes(Strokes.load(file))
    elif is_image(file) or not file.is_file():
        facts = _of_image(reading.image(file))
    else:
        model = Model.load(file)
        facts, text = _of_model(model), model.describe()
    click.echo(json.dumps(facts, indent=2) if as_json else text or "\n".join(f"{k}: {v}" for k, v in facts.items()))


def _of_image(image: Image) -> dict[str, Any]:
    return {
        "axes": image.axes,
        "shape": image.shape,
        "dtype": image.dtype.name,
        "pixel_size_um": dict(image.pixel_size),
        "channels": image.channels,
        "channel_names": list(image.channel_names),
        "levels": [tuple(array.shape) for array in image.arrays],
        "frame_interval_s": image.frame_interval,
        "origin_um": dict(image.origin),
        "scenes": image.scenes,
        "scene_names": list(image.scene_names),
        "files": len(image.files),
    } | ({"classes": list(map(class_fields, image.classes))} if image.classes else {})


def _of_model(model: Model) -> dict[str, Any]:
    extractor = model.extractor
    return {
        "classes": list(map(class_fields, model.classes)),
        "channels": extractor.channels,
        "channel_names": list(extractor.intensity.names),
        "intensity": asdict(extractor.intensity.levels),
        "pixel_size_um": {axis: size for axis, size in zip("ZYX", extractor.spacing, strict=True) if size},
        "volumetric": extractor.aspect is not None,
        "features": asdict(extractor.features),
        "refinement": asdict(model.refinement),
        "stroke_agreement": model.report and [None if np.isnan(a) else a for a in model.report.accuracy],
    }


def _of_strokes(strokes: Strokes) -> dict[str, Any]:
    return {
        "images": [{"name": sheet.name, "path": sheet.path, "shape": sheet.shape} for sheet in strokes.sheets],
        "classes": list(map(class_fields, strokes.classes)),
        "settings": asdict(strokes.settings),
    }
