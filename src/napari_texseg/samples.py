"""Sample images with strokes, made offline from the pictures that scikit-image ships."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

Line = Sequence[tuple[int, int]]


class Sample(NamedTuple):
    name: str
    image: np.ndarray
    strokes: np.ndarray
    class_names: Mapping[int, str]
    truth: np.ndarray | None = None


def textures() -> Sample:
    """Brick, grass and gravel with equal histograms, so that only texture tells them apart."""
    from skimage import data, exposure

    y, x = np.indices((512, 512))
    truth = np.where(x < 230 + 40 * np.sin(y / 60), 1, 2).astype(np.uint8)
    truth[np.hypot(y - 340, x - 280) < 125] = 3
    layers = [exposure.equalize_hist(load()) for load in (data.brick, data.grass, data.gravel)]
    image = np.round(255 * np.choose(truth - 1, layers)).astype(np.uint8)
    lines = {
        1: [[(40, 40), (90, 150), (160, 190)], [(220, 40), (330, 90), (460, 60)]],
        2: [[(50, 330), (110, 400), (90, 470)], [(230, 450), (350, 470), (470, 430)]],
        3: [[(270, 230), (290, 330)], [(350, 200), (400, 280), (380, 360)]],
    }
    return Sample("textures", image, _drawn(truth.shape, lines), {1: "brick", 2: "grass", 3: "gravel"}, truth)


def tissue() -> Sample:
    """Colonic glands, stained by immunohistochemistry. The strokes are model-labelled."""
    from skimage import data

    image = data.immunohistochemistry()
    lines = {
        1: [
            [(30, 40), (110, 30), (190, 50)],
            [(50, 150), (130, 160)],
            [(150, 400), (230, 430)],
            [(360, 280), (440, 290)],
        ],
        2: [[(320, 140), (400, 170), (470, 160)], [(330, 470), (400, 440)], [(250, 160), (290, 240)]],
    }
    return Sample("tissue", image, _drawn(image.shape[:2], lines), {1: "gland", 2: "stroma"})


def _drawn(shape: Sequence[int], lines: Mapping[int, Sequence[Line]]) -> np.ndarray:
    strokes = np.zeros(shape, np.uint8)
    for label, paths in lines.items():
        for start, end in (segment for path in paths for segment in pairwise(path)):
            for y, x in np.linspace(start, end, 200).round().astype(int):
                strokes[y - 2 : y + 3, x - 2 : x + 3] = label
    return strokes
