"""The whole job on a sample image."""

import os
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import click

from ..analysis.areas import measure
from ..io.atomic import unwritable
from ..io.writers.exporting import segment
from ..samples import textures
from ..training import train
from .options import PATH


@click.command()
@click.option("-o", "--output", type=PATH, default="texseg-demo", show_default=True, help="The folder for the results.")
@click.option("--viewer/--no-viewer", default=None, help="Open napari. By default, where there is a display.")
def demo(output: Path, viewer: bool | None) -> None:
    """Train on a sample image, write the result, and show it in napari."""
    import tifffile

    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise unwritable(output, error) from error
    sample = textures()
    started = time.perf_counter()
    model = train(sample.image, sample.strokes, class_names=sample.class_names)
    trained = time.perf_counter()
    labels = model.predict(sample.image)
    predicted = time.perf_counter()
    model.save(output / "demo.texseg")
    tifffile.imwrite(output / "demo-image.tif", sample.image)
    tifffile.imwrite(output / "demo-strokes.tif", sample.strokes)
    segment(model, sample.image, output / "demo-labels.ome.tif", overlay=output / "demo-overlay.png", overwrite=True)
    click.echo(model.describe())
    click.echo(f"Pixel error against the truth: {measure(labels, sample.truth).error:.1%}")
    click.echo(f"Time: {trained - started:.2f} s to train, {predicted - trained:.3f} s to segment")
    click.echo(f"Wrote the image, strokes, model, labels and an overlay picture to {output}")
    if _can_show() if viewer is None else viewer:
        from ..gui.demo import show

        show()


def _can_show() -> bool:
    display = sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return bool(display and (find_spec("PyQt6") or find_spec("PySide6")))
