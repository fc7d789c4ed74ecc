"""Splitting unlabelled samples into classes."""

from itertools import combinations

import numpy as np

from .fitting import k_means, squared_distances

_SAMPLES, _STARTS, _MOST_PROPOSED = 4000, 8, 16
_DISTINCT = 4.5  # standard deviations; the halves of one even spread lie 3.5 apart
_FEWEST = 30  # samples; the spread of fewer says little


def threshold(values: np.ndarray) -> float:
    from skimage.filters import threshold_otsu

    return float(threshold_otsu(values))


def partition(samples: np.ndarray, count: int) -> np.ndarray:
    """Classes 0..count - 1, in order along the first column."""
    if count == 2 and samples.shape[1] == 1:
        return (samples[:, 0] > threshold(samples[:, 0])).astype(int)
    centres = _best_centres(_few(samples), count)
    return squared_distances(samples, centres[np.argsort(centres[:, 0])]).argmin(axis=1)


def proposed_count(components: np.ndarray, significant: int) -> int:
    """r regions differ in at most r - 1 components; among those r, take the one whose clusters stand furthest apart."""
    few = _few(components)
    counts = range(2, min(significant, components.shape[1], _MOST_PROPOSED - 1) + 2)
    return max(counts, key=lambda count: _standing_out(few, count), default=2)


def distinct_count(samples: np.ndarray) -> int:
    """The most clusters of which every two are distinct, or else 2."""
    few = _few(samples)[:1500]
    counts = range(_MOST_PROPOSED, 2, -1)
    return next((count for count in counts if _least_gap(few, count) > _DISTINCT), 2)


def _least_gap(samples: np.ndarray, count: int) -> float:
    """Between any two of so many clusters, in standard deviations along the line that joins their means."""
    classes = partition(samples, count)
    clusters = [samples[classes == index] for index in range(count)]
    if min(map(len, clusters)) < _FEWEST:
        return 0.0
    gaps = []
    for first, second in combinations(clusters, 2):
        line = first.mean(axis=0) - second.mean(axis=0)
        spread = np.sqrt((np.var(first @ line) + np.var(second @ line)) / 2)
        gaps.append(line @ line / max(spread, 1e-30))
    return float(min(gaps))


def _standing_out(samples: np.ndarray, count: int) -> float:
    """The simplified silhouette. The power makes up for its fall with each added dimension."""
    points = samples[:1500, : count - 1]
    distances = np.sort(squared_distances(points, _best_centres(points, count)), axis=1)
    if distances.shape[1] < count:
        return 0.0
    return float(np.mean(1 - np.sqrt(distances[:, 0] / np.maximum(distances[:, 1], 1e-30)))) * count**0.3


def _few(samples: np.ndarray) -> np.ndarray:
    return samples[np.random.default_rng(0).permutation(len(samples))[:_SAMPLES]].astype(float)


def _best_centres(samples: np.ndarray, count: int) -> np.ndarray:
    if not np.ptp(samples, axis=0).any():
        return samples[:1]
    random = np.random.default_rng(0)
    found = [k_means(samples, _seeds(samples, count, random)) for _ in range(_STARTS)]
    return min(found, key=lambda centres: np.sum(squared_distances(samples, centres).min(axis=1)))


def _seeds(samples: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Greedy k-means++: of a few far samples, each time the one that helps most."""
    seeds = [random.integers(len(samples))]
    nearest = squared_distances(samples, samples[seeds])[:, 0]
    while len(seeds) < count and nearest.any():
        picks = random.choice(len(samples), 5, p=nearest / nearest.sum())
        after = np.minimum(squared_distances(samples, samples[picks]), nearest[:, None])
        seeds.append(picks[after.sum(axis=0).argmin()])
        nearest = after[:, after.sum(axis=0).argmin()]
    return samples[seeds]
