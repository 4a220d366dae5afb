"""Turning class scores into calibrated logits without changing which class leads."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from agriweed.spectra._pls import Matrix


def calibrated_logits(scores: Matrix, calibration: Matrix) -> Matrix:
    """Scale each class's gap to the leader, and bend large gaps down.

    With no bend this is temperature scaling. That alone is too timid on spectra: a few odd
    scans are wrong by a huge margin, and one temperature must soften every row to cover them.
    """
    slope, bend = calibration
    gaps = scores.max(axis=1, keepdims=True) - scores
    return np.log1p(bend * slope * gaps) / -bend


def fit_calibration(scores: Matrix, codes: NDArray[np.intp]) -> Matrix:
    """Find the slope and bend that give held-out scores the lowest log loss."""
    n_rows, n_classes = scores.shape
    # One row's worth of doubt, so that making no errors never means certainty.
    doubt = 1 / (n_rows + 2)
    targets = np.eye(n_classes)[codes] * (1 - doubt) + doubt / n_classes

    def loss(logarithms: Matrix) -> float:
        log_p = log_softmax(calibrated_logits(scores, np.exp(logarithms)), axis=1)
        return -float(np.vecdot(targets, log_p).mean())

    return np.exp(minimize(loss, [0, -2], bounds=[(-7, 5), (-7, -0.5)], tol=1e-12).x)
