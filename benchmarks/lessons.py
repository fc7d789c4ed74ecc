"""Fixed strokes on which to compare the learner's constants. To save time, only parts of the images are scored."""

import pickle
from multiprocessing import Pool
from pathlib import Path
from typing import NamedTuple

import cases
import dask
import numpy as np
import outlines
import study

import napari_texseg as ts
from napari_texseg.training import Training
from napari_texseg.training.cache import FeatureCache

KINDS = ("painted image", "other images", "study, corrected", "mosaics", "outlines")
EDGE, PARTS_OF_A_LARGE_IMAGE, MOSAICS = 448, 4, slice(0, None, 2)


class Lesson(NamedTuple):
    suite: str
    images: list[np.ndarray]
    strokes: list[np.ndarray]
    scored: dict[str, list[tuple[np.ndarray, np.ndarray]]]  # for each kind, pixels and their truth


def load(data: Path, store: Path) -> list[Lesson]:
    """The corrections are those of `study.py` with the present constants. They take minutes, and so are stored."""
    studies, suites = study.load_studies(data), cases.load_all(data / "cases")
    if not store.exists():
        found = study.sessions(studies)
        store.write_bytes(pickle.dumps({name: [one.strokes for one in both] for name, both in found.items()}))
    lessons = []
    for name, all_strokes in pickle.loads(store.read_bytes()).items():
        lessons += [corrected(name, studies[name], strokes) for strokes in all_strokes]
    for name, suite in (suites | studies).items():
        lessons += [from_one_image(name, suite, first) for first in study.first_images(suite) if name != "mosaic"]
    lessons += [alone("mosaics", case) for case in suites["mosaic"][MOSAICS]]
    return lessons + [alone("outlines", case) for case in list(outlines.scenes(suites))[::2]]


def parts(case):
    height, width = case.truth.shape
    count = PARTS_OF_A_LARGE_IMAGE if min(height, width) > 3 * EDGE else 1
    places = (0.5 + np.outer(np.arange(count), np.sqrt([3, 2]))) % 1
    corners = (places * np.maximum([height - EDGE, width - EDGE], 0)).astype(int)
    boxes = [np.s_[y : y + EDGE, x : x + EDGE] for y, x in corners]
    return [(case.image[box].copy(), case.truth[box]) for box in boxes if case.truth[box].any()]


def from_one_image(name, suite, first):
    others = [part for number, case in enumerate(suite) if number != first for part in parts(case)]
    scored = {"painted image": parts(suite[first]), "other images": others}
    return Lesson(name, [suite[first].image], [suite[first].strokes], scored)


def corrected(name, suite, strokes):
    used = [number for number, painted in enumerate(strokes) if painted.any()]
    scored = {"study, corrected": [part for case in suite for part in parts(case)]}
    return Lesson(name, [suite[number].image for number in used], [strokes[number] for number in used], scored)


def alone(kind, case):
    return Lesson(kind, [case.image], [case.strokes], {kind: [(case.image, case.truth)]})


def errors_of(lesson, tables):
    """For each kind, the error under each table of constants. Their features are computed once."""
    images, cache = [ts.as_image(image) for image in lesson.images], FeatureCache(3000)
    strokes = [ts.SparseLabels.of(painted) for painted in lesson.strokes]
    errors = {kind: [] for kind in lesson.scored}
    for constants in tables:
        model = Training(images, strokes, ts.Settings(), cache=cache, constants=constants).run()
        for kind, scored in lesson.scored.items():
            wrong = [np.mean((model.predict(pixels, gain="auto") != truth)[truth > 0]) for pixels, truth in scored]
            errors[kind].append(100 * np.mean(wrong))
    return errors


def errors(lessons, tables) -> dict[tuple[str, str], np.ndarray]:
    """For each suite and kind, the mean error under each table."""
    with dask.config.set(num_workers=1), Pool() as pool:
        found = pool.starmap(errors_of, [(lesson, tables) for lesson in lessons], chunksize=1)
    rows = {}
    for lesson, by_kind in zip(lessons, found, strict=True):
        for kind, row in by_kind.items():
            rows.setdefault((lesson.suite, kind), []).append(row)
    return {key: np.mean(repeats, axis=0) for key, repeats in rows.items()}


def by_kind(found) -> np.ndarray:
    """Tables x KINDS."""
    return np.transpose([np.mean([row for (_, own), row in found.items() if own == kind], axis=0) for kind in KINDS])


def changed(constants, changes):
    """`changes` go by names such as "jitter_weight", "objects.ridge" or "regions.families.shape"."""
    for name, value in changes.items():
        first, _, rest = name.partition(".")
        constants = constants._replace(**{first: changed(getattr(constants, first), {rest: value}) if rest else value})
    return constants


def numbers(constants, prefix=""):
    """All real numbers of a table, by those names."""
    found = {}
    for name, value in constants._asdict().items():
        if hasattr(value, "_asdict"):
            found |= numbers(value, f"{prefix}{name}.")
        elif isinstance(value, float):
            found[prefix + name] = value
    return found
