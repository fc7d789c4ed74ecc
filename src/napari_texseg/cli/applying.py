"""Commands that write images."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import click

from ..components import METHODS, Components, reduce_features
from ..data.classes import chosen_ids
from ..data.regions import Regions
from ..engine.guard import Gain
from ..errors import InputError
from ..io.inputs import source_at, sources
from ..io.readers.labels import open_labels
from ..io.readers.reading import Reading
from ..io.writers import exporting
from ..io.writers.names import EXTRAS, LABEL_FORMATS
from ..io.writers.staging import FORMATS
from ..io.writers.targets import check_targets
from ..model import Model
from ..settings import Settings
from ..stack import Bands, compute_features
from ..study import finding
from ..study.member import StudyImage
from ..study.run.running import Outcome, Run, run_study
from ..study.study import Study
from . import options
from .options import PATH


@click.command()
@click.argument("study", type=PATH)
@click.argument("more", type=PATH, nargs=-1)
@options.output("The folder for the labels, the tables and the report.")
@click.option("--groups", type=PATH, help="A CSV file with the columns image and group.")
@click.option("--groups-from-folders", is_flag=True, help="Each image's group is its folder.")
@options.scheduler
@click.option("--overwrite", is_flag=True, help="Also replace files that no earlier run wrote.")
def run(
    study: Path,
    more: Sequence[Path],
    output: Path,
    groups: Path | None,
    groups_from_folders: bool,
    scheduler: str | None,
    overwrite: bool,
) -> None:
    """Segment and measure a study's images, and any MORE images or folders. Only what has changed is done again."""
    notes: list[str] = []
    loaded = Study.load(study).with_members(finding.images_in(more, notes.append) if more else [])
    if groups_from_folders:
        loaded = loaded.with_groups()
    if groups:
        loaded = loaded.with_groups(groups)
    given = [study, *more, *filter(None, [groups])]
    with options.cluster_at(scheduler), options.progress_bar() as progress:
        outcome = run_study(loaded, finding.full_path(output), given, notes, overwrite, progress)
    _tell(outcome, output)


@click.command()
@click.argument("model", type=PATH)
@click.argument("inputs", type=PATH, nargs=-1, required=True)
@options.output("A file ending in .ome.tif, .ome.zarr, .png or .geojson; or a folder, for many inputs.")
@click.option("--also", type=click.Choice(EXTRAS), multiple=True, help="Write this too, beside the labels.")
@click.option("--format", "kind", type=click.Choice(LABEL_FORMATS), default="ome.tif", help="In a folder.")
@click.option("--mask", type=PATH, help="Work only where this image is not 0.")
@click.option(
    "--gain",
    type=options.gain,
    metavar="NUMBER|auto",
    help="The inputs' values are this many times the training image's; auto finds it for each frame.",
)
@click.option("--all-scenes", is_flag=True, help="Also segment a slide's label and overview.")
@click.option("--report", is_flag=True, help="Also write the tables and report.html, beside the labels.")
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
    notes: list[str] = []
    to_a_file = output.suffix.lower() in FORMATS
    if to_a_file:
        images = [_one_image(inputs, output, reading.scene, all_scenes, notes.append)]
    else:
        images = _many_images(inputs, output, reading.scene, all_scenes, notes.append)
    study = Study(tuple(replace(image, regions=regions.items if regions else ()) for image in images))
    study = study.with_model(Model.load(model)).with_measurements(objects=False, also=also, format=kind)
    study = study.with_choices(
        axes=reading.axes, pixel_size=reading.pixel_size, channel_names=reading.channel_names, gain=gain
    )
    for class_id in chosen_ids(ignore, study.classes):
        study = study.with_class(class_id, ignored=True)
    if any(cleaning[:2]):
        study = study.with_cleanup(*cleaning)
    started = Run(
        study,
        study.model(),
        finding.full_path(output.parent if to_a_file else output),
        file_name=output.name if to_a_file else "",
        with_report=report,
        overwrite=overwrite,
        mask=open_labels(mask, unpainted="black") if mask else None,
        level=reading.level,
        given=[model, *inputs, *filter(None, [mask, regions.path if regions else None])],
        notes=notes,
    )
    with options.cluster_at(scheduler), options.progress_bar() as progress:
        outcome = started.start(progress)
    _tell(outcome, output)


def _one_image(
    inputs: Sequence[Path], output: Path, scene: int | str | None, all_scenes: bool, notify: finding.Notify
) -> StudyImage:
    """Here a folder is one image: a stack of planes."""
    source, *others = [source_at(inputs[0])] if len(inputs) == 1 else sources(inputs, notify)
    if others or all_scenes:
        raise InputError(f"Several images cannot go to the one file {output}. Give a folder as the output.")
    if scene is None and len(source.specimens) > 1:
        notify(f"{source.path.name} has {len(source.names)} scenes; this is scene 0. A folder as the output gets all.")
    return finding.scene_members(source, [scene or 0])[0]


def _many_images(
    inputs: Sequence[Path], output: Path, scene: int | str | None, all_scenes: bool, notify: finding.Notify
) -> list[StudyImage]:
    found, images = sources(inputs, notify), []
    looks_like_a_file = not output.exists() and re.fullmatch(r"\.[a-z]\w{1,3}", output.suffix, re.IGNORECASE)
    if output.is_file() or (len(found) == 1 and looks_like_a_file):
        raise InputError(f"Cannot write labels to {output}. Give a folder, or a name in .ome.tif, .ome.zarr or .png.")
    for source in found:
        if all_scenes:
            images += finding.scene_members(source, range(len(source.names)))
        elif scene is not None:
            images += finding.scene_members(source, [scene])
        else:
            images += finding.specimens(source, notify)
    return images


def _tell(outcome: Outcome, output: Path) -> None:
    for note in outcome.notes:
        options.say(note)
    for failure in outcome.failures:
        options.say(f"Error: {failure}")
    if len(outcome.written) == 1 and not outcome.kept:
        click.echo(f"Wrote {outcome.written[0]}")
    elif outcome.written or outcome.kept:
        up_to_date = f"; {len(outcome.kept)} were up to date" if outcome.kept else ""
        click.echo(f"Wrote {len(outcome.written)} results to {output}{up_to_date}")
    if outcome.failures:
        raise SystemExit(1)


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
