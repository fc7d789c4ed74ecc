"""Small folders of images, and ways to run and read them."""

import csv
import json
import shlex
from pathlib import Path

import tifffile
from click.testing import CliRunner
from scenes import stripes

import napari_texseg as ts
from napari_texseg.cli import main


def write_images(folder, *names):
    """Each is another picture of the same three bands. The first is the `scene` fixture's."""
    for number, name in enumerate(names):
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(Path(folder, name), stripes(seed=10 * number)[0])


def texseg(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def table(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def boxes(plane=None, **named):
    """Regions from (left, top, right, bottom)."""
    features = []
    for name, (left, top, right, bottom) in named.items():
        ring = [[left, top], [right, top], [right, bottom], [left, bottom]]
        geometry = {"type": "Polygon", "coordinates": [ring]} | ({"plane": plane} if plane else {})
        features.append({"geometry": geometry, "properties": {"name": name}})
    Path("regions.geojson").write_text(json.dumps(features))
    return ts.open_regions("regions.geojson")
