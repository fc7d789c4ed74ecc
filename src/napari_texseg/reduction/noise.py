"""What noise alone makes of the MKLT's eigenvalues."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..features import cascade
from ..features.extractor import Extractor


class Noise(NamedTuple):
    alpha: float  # the share of its energy that noise keeps
    ceiling: float  # the highest eigenvalue that it reaches by chance

    def exceeded_by(self, eigenvalues: np.ndarray) -> int:
        return int(np.sum(eigenvalues > self.ceiling))


def noise_level(extractor: Extractor, levels: Sequence[int], cells: float) -> Noise:
    """What the MKLT between two levels makes of white noise, fitted to this many cells."""
    window, lag = extractor.features.averaging_window(), cascade.lag(extractor.probe.groups[0])
    energies, products = np.ones(2), np.ones((2, 2))
    for behind in (lag, 0, 0):  # the kernels are separable, so their spectra's moments multiply
        kernels = [
            np.convolve(window, cascade.window(level - behind)) if behind < 2 * cascade.MAX_LEVEL else np.ones(1)
            for level in levels
        ]
        spectra = np.abs([np.fft.fft(kernel, 2 * len(kernels[1])) for kernel in kernels]) ** 2
        energies, products = energies * spectra.mean(axis=1), products * (spectra @ spectra.T) / spectra.shape[1]
    alpha = float(energies[1] / energies[0])
    deviation = np.sqrt(max(np.array([-alpha, 1]) @ products @ [-alpha, 1], 0) / max(cells, 1)) / energies[0]
    # Eigenvalues of N noisy features spread 2 sqrt(N) deviations either side of α (Wigner).
    return Noise(alpha, float(min(alpha + (2 * np.sqrt(len(extractor.outputs)) + 3) * deviation, (1 + alpha) / 2)))
