"""Samples that were not painted, but follow from those that were."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from ..features.planes import Feature, Response
from .constants import Constants
from .samples import Samples

_DEEPEST_BLACK = 255.0  # a larger pedestal is an offset, which no gain multiplies
_BORDERS = 1000


def jittered(
    samples: Samples, features: Sequence[Feature], black: np.ndarray, amount: float, constants: Constants
) -> Samples:
    """As under another gain, light or stain. `black` is each channel's value where there is no light."""
    values, channels = samples.features, np.array([feature.channel for feature in features])
    table = _noise(len(black))
    noise = np.float32(amount) * table[(samples.lots("jitter") * len(table)).astype(int)]
    gain, varied = constants.gain_jitter * noise[:, 0, :1], np.ptp(values, axis=0) > 1e-3
    contrast, brightness = gain + constants.contrast_jitter * noise[:, 1], constants.brightness_jitter * noise[:, 2]
    pedestal, changed = np.clip(-black, -_DEEPEST_BLACK, _DEEPEST_BLACK).astype(np.float32), values.copy()
    for response in (Response.LOGARITHMIC, Response.LINEAR, Response.BRIGHTNESS):
        columns = varied & [feature.response is response for feature in features]
        own, channel = values[:, columns], channels[columns]
        if response is Response.LOGARITHMIC:  # the slope of log(1 + e)
            changed[:, columns] = own + contrast[:, channel] * (1 - np.exp(-np.maximum(own, 0)))
        elif response is Response.LINEAR:
            changed[:, columns] = own * np.exp(contrast)[:, channel]
        else:
            changed[:, columns] = own + (own + pedestal[channel]) * np.expm1(gain) + brightness[:, channel]
    return samples.copies(changed, 1)


def near_borders(samples: Samples, features: Sequence[Feature], furthest: float) -> tuple[Samples, np.ndarray]:
    """Some samples as they would look with another class a few pixels away, and their rows.

    People paint well inside regions, and so never show what a border looks like. Each feature takes in as much of
    the other class as its average would, and energies mix before their logarithm.
    """
    from scipy.special import ndtr

    rows = samples.drawn(_BORDERS, "borders")
    near = samples.take(rows)
    tickets, wanted, partners = samples.lots("ticket"), near.lots("partner"), rows.copy()
    order = np.argsort(tickets)
    for own in np.unique(near.classes):
        if len(others := order[samples.classes[order] != own]):
            found = np.searchsorted(tickets[others], wanted[near.classes == own])
            partners[near.classes == own] = others[found % len(others)]
    distances = 1 + (furthest - 1) * near.lots("distance")[:, None]
    shares = ndtr(-distances / [max(feature.width, 1e-6) for feature in features]).astype(np.float32)
    here, there = near.features, samples.features[partners]
    mixed, logs = here + shares * (there - here), [feature.response is Response.LOGARITHMIC for feature in features]
    mixed[:, logs] = here[:, logs] + np.log1p(shares[:, logs] * np.expm1(there[:, logs] - here[:, logs]))
    return near.copies(mixed, 2)._replace(weights=np.ones(len(rows))), rows


@cache
def _noise(channels: int) -> np.ndarray:
    """Draws x (gain, contrast, brightness) x channels. The first channel's do not depend on the others."""
    return np.random.default_rng(0).standard_normal((channels, 4096, 3), np.float32).transpose(1, 2, 0)
