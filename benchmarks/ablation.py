"""What each part of the default model is worth: the errors with that part taken out."""

from pathlib import Path

import click
import lessons

from napari_texseg.training.constants import Constants

NOTHING = 1e-9  # a weight of 0 would be divided by
DEFAULT = Constants()


def in_recipes(*names):
    return {f"{recipe}.{name}": 0.0 for recipe in ("objects", "regions") for name in names}


def families(*names):
    return in_recipes(*(f"families.{name}" for name in names))


REMOVED = {
    "nothing": {},
    "the recipe for objects": {"objects": DEFAULT.regions},
    "the recipe for regions": {"regions": DEFAULT.objects},
    "energies and their ratios": families("wide_energy", "energy_ratio"),
    "coherences": families("coherence", "wide_coherence"),
    "curvatures and slopes": families("fine_shape", "shape"),
    "gaps and spots": families("hollows"),
    "least gradients": families("calm"),
    "enclosure by brightness": families("enclosure"),
    "enclosure by edges": families("edge_enclosure"),
    "Fisher's discriminants": in_recipes("fisher"),
    "weighing features by relevance": {"relevance": 0.0},
    "context": {"context_weight": NOTHING},
    "averaging along edges": {"averaging_rounds": 0},
    "the outline network": in_recipes("outline_weight"),
    "the pixel network": {"pixel_weight": 0.0},
    "the correcting units": {"correcting_units": 0},
    "class shares as priors": in_recipes("prior"),
    "copies under other light": {"gain_jitter": 0.0, "contrast_jitter": 0.0, "brightness_jitter": 0.0},
    "blurred copies": in_recipes("blur"),
    "noisy copies": {"noise_jitter": 0.0},
    "other images' casts": {"cast": 0.0},
    "more weight for short strokes": {"evening": 0.0},
    "made-up borders": {"border_weight": NOTHING},
    "half-size copies": in_recipes("half_size_weight"),
    "guessed samples": in_recipes("guess_weight"),
}


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--store", type=Path, default="corrections.pickle", help="Keeps the simulated user's strokes.")
def main(data, store):
    """DATA holds cases/SUITE and large/SUITE."""
    tables = [lessons.changed(DEFAULT, changes) for changes in REMOVED.values()]
    rows = lessons.by_kind(lessons.errors(lessons.load(data, store), tables))
    print("| Without |", " | ".join(kind.capitalize() for kind in lessons.KINDS), "|")
    print("|---" * (1 + len(lessons.KINDS)) + "|")
    for name, row in zip(REMOVED, rows, strict=True):
        print(f"| {name} |", " | ".join(f"{error:.1f}" for error in row), "|")


if __name__ == "__main__":
    main()
