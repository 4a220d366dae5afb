"""Turning windows of spectra into channels that a network can learn from with few samples.

Leaves of different species differ far less than leaves of one species do in brightness and
water content. Gradient descent finds the large directions first, so on a hundred samples it
never reaches the telling ones. These channels bring them to the same scale.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from agriweed._base.validation import Floats
from agriweed.spectra.preprocessing._filters import apply_filter, savgol_filter_bank
from agriweed.spectra.preprocessing._scatter import snv

Conditioning = dict[str, NDArray[Any]]

# Neighbouring bands are nearly equal, so averaging them to about this many cells loses little.
_CELLS = 600
_SLOPE_WINDOW = 5
# In standard deviations. One wild band must not swamp a scan.
_CLIP = 4.0
# Directions with less variance than this, within a class, are mostly noise and stay unscaled.
_SHRINKAGE = 0.1
# 0.5 would whiten; 1 would give the weights of a linear discriminant.
_WHITENING_POWER = 0.75


def fit_conditioning(windows: Floats, codes: NDArray[np.intp]) -> Conditioning:
    """Learn each cell's mean and spread, and how the slopes vary within a class."""
    views = _views(windows)
    spread = views.std(axis=0)
    # A cell that varies only by rounding must not be scaled up.
    spread[spread <= 1e-7 * np.abs(views).max(axis=(0, 2, 3), keepdims=True)[0]] = np.inf
    state = {"mean": views.mean(axis=0), "spread": spread}
    slopes = _standardise(views, state)[:, -1].reshape(len(views), -1)
    class_means = np.array([slopes[codes == code].mean(axis=0) for code in range(codes.max() + 1)])
    _, singular, directions = linalg.svd(slopes - class_means[codes], full_matrices=False)
    state["directions"] = directions
    state["gains"] = (_SHRINKAGE / (singular**2 / len(slopes) + _SHRINKAGE)) ** _WHITENING_POWER
    state["whitened_spread"] = np.array(_whiten(slopes, state).std() or 1.0)
    return state


def apply_conditioning(windows: Floats, state: Conditioning) -> NDArray[np.float32]:
    """Return (n_samples, 4, n_windows, n_bins): level, SNV, slope and whitened slope."""
    channels = _standardise(_views(windows), state)
    slopes = channels[:, -1:]
    whitened = _whiten(slopes.reshape(len(slopes), -1), state) / state["whitened_spread"]
    return np.concatenate([channels, whitened.reshape(slopes.shape)], axis=1, dtype=np.float32)


def _views(windows: Floats) -> NDArray[np.float64]:
    n_samples, n_windows, width = windows.shape
    edges = np.arange(0, width, max(1, n_windows * width // _CELLS))
    level = np.add.reduceat(windows, edges, axis=2, dtype=np.float64) / np.diff(edges, append=width)
    shape = snv(level.reshape(n_samples, -1))
    bank = savgol_filter_bank(None, len(edges), _SLOPE_WINDOW, polyorder=2, deriv=1)
    slope = apply_filter(level.reshape(-1, len(edges)), bank)
    return np.stack([level, shape.reshape(level.shape), slope.reshape(level.shape)], axis=1)


def _standardise(views: NDArray[np.float64], state: Conditioning) -> NDArray[np.float64]:
    return np.clip((views - state["mean"]) / state["spread"], -_CLIP, _CLIP)


def _whiten(slopes: NDArray[np.float64], state: Conditioning) -> NDArray[np.float64]:
    """Damp the main directions and rotate back, so that each cell keeps its wavelength."""
    directions = state["directions"]
    return slopes + (slopes @ directions.T * (state["gains"] - 1)) @ directions
