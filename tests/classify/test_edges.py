import numpy as np
import pytest

from napari_texseg.classify.edges import EdgeAverage
from napari_texseg.features.planes import Planes


def planes(values, aspect=np.inf):
    return Planes(values.astype(np.float32), values.shape[1:], aspect)


def reference(scores, guide, rounds, contrast, axes):
    for gap in 2 ** np.arange(rounds):
        for axis in axes:
            lines, steps = np.moveaxis(scores, axis, -1).copy(), np.diff(np.moveaxis(guide, axis, -1))
            costs = np.linalg.norm(steps, axis=0) / contrast + 0.05
            way = np.cumsum(np.pad(costs, [(0, 0), (0, 0), (1, 0)]), axis=-1)
            traded = np.exp(way[..., :-gap] - way[..., gap:]) * (lines[..., gap:] - lines[..., :-gap]) / 3
            lines[..., :-gap] += traded
            lines[..., gap:] -= traded
            scores = np.moveaxis(lines, -1, axis)
    return scores


@pytest.mark.parametrize("aspect", [np.inf, 1.0])
@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 1, 9), (3, 5, 2), (6, 40, 70)])
def test_the_average_matches_plain_numpy(shape, aspect):
    scores, guide = np.random.default_rng(0).standard_normal((2, 2, *shape))
    found = EdgeAverage(3, contrast=4.0)(planes(scores, aspect), planes(guide, aspect))
    expected = reference(scores, guide, 3, 4.0, (2, 3) if aspect == np.inf else (1, 2, 3))
    np.testing.assert_allclose(found.values, expected, atol=1e-4)
    assert found.halo == (0 if aspect == np.inf else 7, 7, 7)


def test_an_edge_stops_the_average():
    step = planes(np.broadcast_to(np.arange(40) >= 20, (1, 1, 8, 40)))
    assert EdgeAverage(3, 0.05)(step, step).values[0, 0, 4, 19] < 1e-6
    assert EdgeAverage(3, 0.05)(step, None).values[0, 0, 4, 19] > 0.3
