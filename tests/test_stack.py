"""The features that users see are those that their models learn from."""

import numpy as np
import pytest
from scenes import stripes

import napari_texseg as ts
from napari_texseg.samples import textures


def test_the_default_features_are_those_of_a_default_model(scene, model):
    """Two of the scene's textures differ only in direction, so its model keeps every feature."""
    stack = ts.compute_features(scene[0])
    assert stack.names == model.feature_names
    assert "brighter all round (60 px)" in stack.names


def test_a_model_gives_the_features_that_it_kept():
    sample = textures()
    model = ts.train(sample.image, sample.strokes)
    default, kept = ts.compute_features(sample.image), ts.compute_features(sample.image, model)
    assert kept.names == model.feature_names
    assert kept.names == [name for name in default.names if "upright" not in name and "diagonal" not in name]
    assert len(kept) == len(default) - 12
    np.testing.assert_allclose(kept[kept.names[-1]], default[kept.names[-1]], atol=1e-5)


@pytest.mark.parametrize("settings", [ts.Settings(levels=1, oriented=False, stride=2, downsample=2), "unser"])
def test_settings_and_their_model_give_the_same_features(scene, settings):
    model = ts.train(scene[0], scene[2], settings)
    assert ts.compute_features(scene[0], settings).names == model.feature_names
    np.testing.assert_array_equal(ts.compute_features(scene[0], model), ts.compute_features(scene[0], settings))


@pytest.mark.parametrize(
    ("volumetric", "coarsest"), [(None, "gradient, wide (2 px)"), (False, "gradient, wide (4 px)")]
)
def test_a_volume_has_two_octaves_and_its_planes_three(volumetric, coarsest):
    image, _, strokes = (np.stack([part] * 8) for part in stripes((48, 96), 2))
    volume = ts.as_image(image, "ZYX", {"Z": 1.0, "Y": 1.0, "X": 1.0})
    settings = ts.Settings(oriented=True, volumetric=volumetric)
    model, names = ts.train(volume, strokes, settings), ts.compute_features(volume, settings).names
    assert [name for name in names if name.startswith("gradient, wide")][-1] == coarsest
    assert names == model.feature_names == ts.compute_features(volume, model).names
    assert names == ts.cluster(volume, 2, settings).feature_names
