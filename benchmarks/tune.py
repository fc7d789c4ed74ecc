"""Searches the learner's constants, and says what the search is worth on suites that it has not seen.

Every constant is raised in half of the trials and lowered in the others, in an orthogonal pattern, so one set of
trials gives the slope of each. A step follows the slopes on which the suites agree.
"""

from fnmatch import fnmatch
from pathlib import Path

import click
import lessons
import numpy as np
from scipy.linalg import hadamard

from napari_texseg.training.constants import Constants

FACTOR, FOLDS = 1.35, 3
AGREEMENT = 1.3  # standard errors between the suites, that a slope must reach
SHARES = ("fisher", "relevance", "class_balance", "evening", "usual_paint", "usual_surroundings")  # they stay under 1


def stepped(names, steps):
    start = lessons.numbers(Constants())
    values = {name: start[name] * FACTOR**step for name, step in zip(names, steps, strict=True) if step}
    return {name: min(value, 0.95) if name.endswith(SHARES) else value for name, value in values.items()}


def tables_of(changes):
    return [lessons.changed(Constants(), one) for one in changes]


def slopes_by_suite(found, design):
    """Of the error's logarithm, so that an easy suite counts as much as a hard one."""
    slopes = {}
    for (suite, _), errors in found.items():
        slopes.setdefault(suite, []).append(np.log(errors) @ design / len(design))
    return {suite: np.mean(kinds, axis=0) for suite, kinds in slopes.items()}


def downhill(slopes):
    slopes = np.array(slopes)
    agreement = slopes.mean(axis=0) / (slopes.std(axis=0, ddof=1) / len(slopes) ** 0.5 + 1e-12)
    return np.where(np.abs(agreement) > AGREEMENT, -np.sign(agreement), 0)


def tune(all_lessons, names):
    design = hadamard(2 ** len(names).bit_length())[:, 1 : len(names) + 1]
    slopes = slopes_by_suite(lessons.errors(all_lessons, tables_of(stepped(names, row) for row in design)), design)
    for name, value in stepped(names, downhill(list(slopes.values()))).items():
        print(f"{name} = {value:.3g}", flush=True)
    checked = {}
    for fold in range(FOLDS):
        left_out = sorted(slopes)[fold::FOLDS]
        step = stepped(names, downhill([slope for suite, slope in slopes.items() if suite not in left_out]))
        checked |= lessons.errors([one for one in all_lessons if one.suite in left_out], tables_of([{}, step]))
    for kind, before, after in zip(lessons.KINDS, *lessons.by_kind(checked), strict=True):
        print(f"{kind}: {before:.2f} now, and {after:.2f} after a step that was found without the suite")
    return slopes


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--store", type=Path, default="corrections.pickle", help="Keeps the simulated user's strokes.")
@click.option("--only", multiple=True, help='Search just these constants, such as "objects.*".')
def main(data, store, only):
    """DATA holds cases/SUITE and large/SUITE. Copy the step into training/constants.py if it holds."""
    values = lessons.numbers(Constants())
    names = [name for name in values if values[name] and any(fnmatch(name, pattern) for pattern in only or ["*"])]
    tune(lessons.load(data, store), names)


if __name__ == "__main__":
    main()
