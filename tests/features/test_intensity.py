import numpy as np

from napari_texseg.features.intensity import Intensity, IntensityRule

PIXELS = np.random.default_rng(0).uniform(10, 200, (3, 1, 30, 40))


def planes_of(colour):
    intensity = Intensity.fit([PIXELS], "abc", colour, IntensityRule(stretch=False, centre=False))
    return intensity(PIXELS)


def test_colour_becomes_luminance_and_two_opponents():
    red, green, blue = PIXELS
    expected = [(red + green + blue) / 3, (red - blue) / 2, (red + blue) / 4 - green / 2]
    np.testing.assert_allclose(planes_of(colour=True), expected, atol=1e-3)


def test_other_channels_follow_their_mean():
    np.testing.assert_allclose(planes_of(colour=False), [PIXELS.mean(axis=0), *PIXELS], atol=1e-3)
