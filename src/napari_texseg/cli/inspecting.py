"""The command that describes a file."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
import numpy as np

from ..data.image import Image
from ..io.metadata import class_fields
from ..io.readers.images import is_image
from ..io.readers.reading import Reading
from ..model import Model
from ..study import study_file
from ..study.study import Study
from . import options
from .options import PATH


@click.command()
@click.argument("file", type=PATH)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
@options.reading
def info(file: Path, as_json: bool, reading: Reading) -> None:
    """Show what is understood of an image, a model or a study."""
    text = None
    if study_file.holds_a_study(file):
        facts = _of_study(Study.load(file))
    elif is_image(file) or not file.is_file():
        facts = _of_image(reading.image(file))
    else:
        model = Model.load(file)
        facts, text = _of_model(model), model.describe()
    click.echo(json.dumps(facts, indent=2) if as_json else text or "\n".join(f"{k}: {v}" for k, v in facts.items()))


def _of_image(image: Image) -> dict[str, Any]:
    return (
        {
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
        }
        | ({"classes": list(map(class_fields, image.classes))} if image.classes else {})
        | ({"made_by": dict(image.made_by)} if image.made_by else {})
    )


def _of_model(model: Model) -> dict[str, Any]:
    extractor = model.extractor
    return {
        "classes": list(map(class_fields, model.classes)),
        "digest": model.digest,
        "channels": extractor.channels,
        "channel_names": list(extractor.intensity.names),
        "intensity": asdict(extractor.intensity.levels),
        "pixel_size_um": {axis: size for axis, size in zip("ZYX", extractor.spacing, strict=True) if size},
        "volumetric": extractor.aspect is not None,
        "features": asdict(extractor.features),
        "refinement": asdict(model.refinement),
        "cleanup": asdict(model.cleanup),
        "stroke_agreement": model.report and [None if np.isnan(a) else a for a in model.report.accuracy],
    }


def _of_study(study: Study) -> dict[str, Any]:
    return {
        "images": [
            {
                "name": title,
                "path": image.path and str(image.path),
                "shape": image.strokes and image.strokes.labels.shape,
                "group": image.group,
                "regions": [region.name for region in image.regions],
            }
            for image, title in zip(study.images, study.titles, strict=True)
        ],
        "problems": study.problems(),
        "classes": list(map(class_fields, study.classes)),
        "model": study.fixed.origin if study.fixed else "follows the strokes",
        "settings": asdict(study.settings),
        "measurements": asdict(study.measurements),
    }
