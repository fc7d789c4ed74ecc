"""Other ways to paint the same cases, generated from their truth."""

import numpy as np
from cases import Case
from scipy import ndimage


def wandering(case: Case, width: int, share: float, seed: int) -> np.ndarray:
    """New curved strokes, `share` as long as the case's own, in the same half of a mosaic."""
    random, strokes = np.random.default_rng(seed), np.zeros_like(case.strokes)
    for c in np.unique(case.strokes)[1:]:
        region = _paintable(case) == c
        depth = ndimage.distance_transform_edt(region)
        inner = depth >= min(width / 2 + 1, np.percentile(depth[region], 60))
        starts, line = np.argwhere(inner), np.zeros_like(region)
        for _ in range(200):
            if line.sum() >= share * np.count_nonzero(case.strokes == c) / 5:
                break
            point, angle = starts[random.integers(len(starts))].astype(float), random.uniform(0, 2 * np.pi)
            for _ in range(80):
                line[tuple(point.round().astype(int))] = True
                angle += random.normal(0, 0.05)
                point += np.sin(angle), np.cos(angle)
                if not (
                    (point >= 0).all() and (point + 1 < region.shape).all() and inner[tuple(point.round().astype(int))]
                ):
                    break
        strokes[(ndimage.distance_transform_edt(~line) <= width / 2) & region] = c
    return strokes


def filled(case: Case) -> np.ndarray:
    """Everything within 30 pixels of a stroke of the same class."""
    strokes = np.zeros_like(case.strokes)
    for c in np.unique(case.strokes)[1:]:
        strokes[(ndimage.distance_transform_edt(case.strokes != c) <= 30) & (_paintable(case) == c)] = c
    return strokes


def _paintable(case: Case) -> np.ndarray:
    half = case.truth.shape[1] // 2
    truth = case.truth.copy()
    if not case.strokes[:, half:].any():
        truth[:, half:] = 0
    return truth


STYLES = {
    "anew": lambda case, seed: wandering(case, 5, 1, seed),
    "thin": lambda case, seed: wandering(case, 1, 1, seed + 100),
    "thick": lambda case, seed: wandering(case, 15, 1, seed + 200),
    "a third": lambda case, seed: wandering(case, 5, 1 / 3, seed + 300),
    "filled": lambda case, seed: filled(case),
}
