"""Samples as they would look under another gain, light or stain."""

from collections.abc import Sequence

import numpy as np

from ..features.planes import Feature, Response

_GAIN = 0.2  # of the logarithm, for all channels together
_CONTRAST, _BRIGHTNESS = 0.1, 8.0  # for each channel: of the logarithm, and in 255ths of the training range
_DEEPEST_BLACK = 1000.0  # a larger pedestal is an offset, which no gain multiplies


def jittered(values: np.ndarray, features: Sequence[Feature], black: np.ndarray) -> np.ndarray:
    """`black` is each channel's value where the pixels are 0, which is what a gain leaves in place."""
    channels, random = [feature.channel for feature in features], np.random.default_rng(0)
    gain = _GAIN * random.standard_normal((len(values), 1))
    noise = random.standard_normal((max(channels) + 1, len(values), 2)).transpose(1, 2, 0)[:, :, channels]
    contrast = gain + _CONTRAST * noise[:, 0]
    pedestal = np.clip(-black[channels], -_DEEPEST_BLACK, _DEEPEST_BLACK)
    changed = {
        Response.LOGARITHMIC: values + contrast * -np.expm1(-np.maximum(values, 0)),  # the slope of log(1 + e)
        Response.LINEAR: values * np.exp(contrast),
        Response.BRIGHTNESS: values + (values + pedestal) * np.expm1(gain) + _BRIGHTNESS * noise[:, 1],
    }
    varied, responses = np.ptp(values, axis=0) > 1e-3, np.array([feature.response for feature in features])
    return np.select([varied & (responses == response) for response in changed], list(changed.values()), values)
