"""Fitting an RBF network: k-means for the hidden layer, least squares or LMS for the output layer."""

import warnings
from dataclasses import dataclass

import numpy as np

from ..errors import check_choice, check_range
from .network import Network

MAX_CENTRES = 1024
_RIDGE = 8e-4
_SHARPNESS = 5.0
STRANGE = 4.0  # times the squared distance from the nearest centre that most samples keep within
_LMS_DOUBLINGS = 30
_ROUGHLY = 0.005  # centres within a class need not settle


@dataclass(frozen=True)
class NetworkSettings:
    """How the RBF network is built.

    Parameters
    ----------
    units : {"staged", "normalised", "classic"}
        "staged" is the default chain of networks. The others are one network each: "normalised" places centres
        within each class, shares one width and normalises the answers; "classic" is Xiao et al., with centres from
        all samples alike and a width for each unit.
    centres : int, optional
        Of the main network. By default 96 if staged, else 48; more for many classes.
    solver : {"direct", "lms"}
        Solve the least squares at once, or descend to the solution.
    learning_rate : float
        For "lms".
    """

    units: str = "staged"
    centres: int | None = None
    solver: str = "direct"
    learning_rate: float = 1e-4

    def __post_init__(self) -> None:
        check_choice("units", self.units, ("staged", "normalised", "classic"))
        check_range("centres", self.centres, 2, MAX_CENTRES)
        check_choice("solver", self.solver, ("direct", "lms"))
        check_range("learning_rate", self.learning_rate, 1e-12, 1e3)


def fit_network(
    samples: np.ndarray, classes: np.ndarray, weights: np.ndarray, count: int, settings: NetworkSettings
) -> Network:
    """Fit to samples of classes 0..count - 1. They must come in random order: the first ones seed the centres."""
    total = settings.centres or min(max(48, 5 * count), MAX_CENTRES)
    normalised = settings.units != "classic"
    if normalised:
        groups = [samples[classes == c][:1000] for c in np.unique(classes)]
        centres = np.concatenate([k_means(g, _first_distinct(g, max(total // count, 1)), _ROUGHLY) for g in groups])
    else:
        centres = k_means(samples, _first_distinct(samples, total))
    distances = squared_distances(samples, centres)
    nearest, owner, shares = distances.min(axis=1), distances.argmin(axis=1), weights / weights.sum()
    # Where centres sit on their only samples, the gaps between them set the scale instead.
    typical = max(shares @ nearest, 1e-2 * np.sum(centres.var(axis=0)) / len(centres), 1e-12)
    if normalised:
        variances = np.full(len(centres), 1.2 * typical)
    else:
        members = np.bincount(owner, minlength=len(centres))
        variances = np.bincount(owner, nearest, len(centres)) / np.maximum(members, 1)
        variances = np.where(variances > 1e-6 * typical, variances, typical)
    answers = np.exp((normalised * nearest[:, None] - distances) / variances)
    if normalised:
        answers /= answers.sum(axis=1, keepdims=True)
    weighted = answers.T * (len(samples) * shares)
    gram, target = weighted @ answers, weighted @ np.eye(count)[classes]
    gram += len(samples) * (_RIDGE if normalised else 1e-9) * np.eye(len(gram))
    output = np.linalg.solve(gram, target) if settings.solver == "direct" else lms(gram, target, settings.learning_rate)
    return Network(centres, np.sqrt(variances), output, np.zeros(count), normalised, _SHARPNESS, familiar=10.0)


def fit_wide_network(
    samples: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    seeds: np.ndarray,
    width: float,
    ridge: float,
    settings: NetworkSettings,
) -> Network:
    """Plain Gaussian units of one width, which all overlap. The ridge is in the kernel's own norm, so it asks for
    scores that are smooth, not for small weights. `seeds` move once, to the mean of the samples nearest to them.
    """
    from scipy.sparse import csr_array

    owners = squared_distances(samples, seeds).argmin(axis=1)
    members = csr_array((weights, (owners, np.arange(len(samples)))), (len(seeds), len(samples)))
    masses = members.sum(axis=1)
    centres = (members @ samples)[masses > 0] / masses[masses > 0, None]
    exponents = squared_distances(samples, centres.astype(samples.dtype)) / np.float32(-(width**2))
    roots = np.sqrt(weights / weights.sum())[:, None]
    answers = np.exp(np.maximum(exponents, -30)) * roots
    gram = answers.T @ answers + ridge * (gaussian_units(centres, centres, width) + 1e-4 * np.eye(len(centres)))
    target = answers.T @ (roots * targets)
    output = np.linalg.solve(gram, target) if settings.solver == "direct" else lms(gram, target, settings.learning_rate)
    familiar = STRANGE * max(float(np.quantile(-exponents.max(axis=1), 0.9)), 0.02)
    return Network(centres, np.full(len(centres), width), output, np.zeros(targets.shape[1]), False, 1.0, familiar)


def gaussian_units(samples: np.ndarray, centres: np.ndarray, width: float | np.ndarray) -> np.ndarray:
    return np.exp(np.maximum(squared_distances(samples, centres) / -(width**2), -30))


def lms(gram: np.ndarray, target: np.ndarray, rate: float, doublings: int = _LMS_DOUBLINGS) -> np.ndarray:
    """The weights after 2^doublings epochs of batch LMS from zero: v += rate * (target - gram @ v).

    An epoch is an affine map, so composing it with itself doubles the epochs at the cost of one.
    """
    limit = 2 / np.linalg.eigvalsh(gram)[-1]
    if rate >= limit:
        warnings.warn(f"LMS would diverge at a learning rate of {rate:g}; using {limit / 2:.3g}.", stacklevel=2)
        rate = limit / 2
    decay, weights = np.eye(len(gram)) - rate * gram, rate * target
    for _ in range(doublings):
        weights, decay = weights + decay @ weights, decay @ decay
    return weights


def k_means(samples: np.ndarray, seeds: np.ndarray, tolerance: float = 0.0) -> np.ndarray:
    """Centres, once a round lowers the mean distance by no more than this share of the samples' spread."""
    from scipy.cluster.vq import kmeans

    if len(seeds) == 1:  # scipy would take one seed of one value for a count
        return samples.mean(axis=0, keepdims=True)
    return kmeans(samples, seeds, thresh=tolerance * np.sqrt(samples.var(axis=0).sum()), check_finite=False)[0]


def _first_distinct(samples: np.ndarray, count: int) -> np.ndarray:
    return samples[np.sort(np.unique(samples[: 20 * count], axis=0, return_index=True)[1])[:count]]


def squared_distances(samples: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.maximum(np.sum(samples**2, axis=1)[:, None] + np.sum(centres**2, axis=1) - 2 * samples @ centres.T, 0)
