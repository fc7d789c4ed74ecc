"""Commands that write images."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import click

from ..analysis.batch import EXTRAS, Batch
from ..components import METHODS, Components, reduce_features
from ..data.classes import chosen_ids
from ..data.regions import Regions
from ..engine.guard import Gain
from ..errors import InputError
from ..io.readers.labels import open_labels
from ..io.readers.reading import Reading
from ..io.writers import exporting
from ..io.writers.targets import check_targets
from ..model import Model
from ..settings import Settings
from ..stack import Bands, compute_features
from . import options
from .options import PATH


@click.command()
@click.argument("model", type=PATH)
@click.argument("inputs", type=PATH, nargs=-1, required=True)
@options.output("A file ending in .ome.tif, .ome.zarr, .png or .geojson; or a folder, for many inputs.")
@click.option("--also", type=click.Choice(EXTRAS), multiple=True, help="Write this too, beside the labels.")
@click.option(
    "--format",
    "kind",
    type=click.Choice(["ome.tif", "ome.zarr", "tif", "png", "geojson"]),
    default="ome.tif",
    help="In a folder.",
)
@click.option("--mask", type=PATH, help="Work only where this image is not 0.")
@click.option(
    "--gain",
    type=options.gain,
    metavar="NUMBER|auto",
    help="The inputs' values are this many times the training image's; auto finds it for each frame.",
)
@click.option("--all-scenes", is_flag=True, help="Also segment a slide's label and overview.")
@click.option("--report", is_flag=True, help="Also write areas.csv and report.html, beside the labels.")
@options.regions
@options.ignore
@options.cleanup
@options.reading
@options.scheduler
@options.overwrite
def segment(
    model: Path,
    inputs: Sequence[Path],
    output: Path,
    also: Sequence[str],
    kind: str,
    mask: Path | None,
    gain: Gain,
    all_scenes: bool,
    report: bool,
    regions: Regions | None,
    ignore: Sequence[str],
    cleaning: tuple[int, int, Sequence[str]],
    reading: Reading,
    scheduler: str | None,
    overwrite: bool,
) -> None:
    """Apply a model to image files, or to folders of them."""
    if mask and regions:
        raise InputError("Give --mask or --regions, not both.")
    loaded = Model.load(model)
    left_out = chosen_ids(ignore, loaded.classes)
    loaded = replace(loaded, classes=tuple(replace(c, ignored=c.ignored or c.id in left_out) for c in loaded.classes))
    batch = Batch(
        loaded.cleaned(*cleaning) if any(cleaning[:2]) else loaded,
        also=also,
        suffix=f".{kind}",
        reading=reading,
        all_scenes=all_scenes,
        mask=open_labels(mask, unpainted="black") if mask else regions,
        report=report,
        gain=gain,
        overwrite=overwrite,
        protected=[model, *([regions.path] if regions and regions.path else [])],
    )
    with options.cluster_at(scheduler), options.progress_bar() as progress:
        written, failures = batch.run(inputs, output, progress, options.say)
    for failure in failures:
        click.echo(f"Error: {failure}", err=True)
    if failures:
        raise SystemExit(1)
    click.echo(f"Wrote {written[0] if len(written) == 1 else f'{len(written)} results to {written[0].parent}'}")


@click.command()
@click.argument("image", type=PATH)
@options.output("A file ending in .ome.tif or .ome.zarr.")
@click.option("--reduce", "method", type=click.Choice(METHODS), help="Write reduced components, not the features.")
@click.option("--bands", is_flag=True, help="Reduce the image's own channels, with no filter bank.")
@click.option("-n", "--components", type=int, help="How many components to keep.")
@click.option("--mklt-level", "levels", type=int, multiple=True, help="A cascade level to compare; give two or more.")
@click.option("-l", "--labels", type=PATH, help="For Fisher's discriminants, and for each component's beta.")
@options.unpainted
@options.settings
@options.reading
@options.scheduler
@options.overwrite
def features(
    image: Path,
    output: Path,
    method: str | None,
    bands: bool,
    components: int | None,
    levels: Sequence[int],
    labels: Path | None,
    unpainted: str,
    settle: Callable[..., Settings],
    reading: Reading,
    scheduler: str | None,
    overwrite: bool,
) -> None:
    """Write an image's texture features, or their reduced components."""
    check_targets([output], [image, labels], overwrite)
    opened = options.say_scene(reading.image(image), reading)
    result: Bands = compute_features(opened, settle())
    if method or bands or components or levels or labels:
        painted, source = open_labels(labels, unpainted=unpainted) if labels else None, opened if bands else result
        result = reduce_features(
            source, method or "mklt", labels=painted, n_components=components, levels=levels or None
        )
        click.echo(_spectrum(result))
    with options.cluster_at(scheduler), options.progress_bar() as progress:
        exporting.export(result, output, overwrite=overwrite, progress=lambda done, total: progress(done / total))
    click.echo(f"Wrote {len(result)} {result.result} to {output}")


def _spectrum(components: Components) -> str:
    lines = [
        f"{name}: eigenvalue {components.eigenvalues[i]:.4g}, eta {components.eta[i]:.3f}"
        + ("" if components.beta is None else f", beta {components.beta[i]:.4g}")
        for i, name in enumerate(components.names[:12])
    ]
    if components.alpha is not None:
        lines.append(f"{components.n_significant} clearly above the noise threshold alpha = {components.alpha:.3f}")
    return "\n".join(lines)
