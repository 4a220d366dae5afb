"""A ridge classifier that chooses its penalty and calibrates itself on held-out predictions."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

Floats = NDArray[np.floating[Any]]
Codes = NDArray[np.intp]

ALPHAS = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)


class LinearHead(NamedTuple):
    """Logits are ``features @ coef.T + intercept``."""

    coef: Floats
    intercept: Floats
    alpha: float | None


def centre_and_spread(features: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return what to subtract and divide by, so that a photo's features have about unit length."""
    variance = features.var(axis=0)
    # A channel that hardly fires in training must not swamp the rest when it does.
    floor = 0.01 * np.median(variance[variance > 0]) if variance.any() else 1
    centre = (weights / weights.sum()).astype(features.dtype) @ features
    return centre, np.sqrt((variance + floor) * features.shape[1])


def fit_linear_head(
    features: Floats,
    codes: Codes,
    groups: Codes | None,
    weights: Floats,
    alphas: tuple[float, ...],
    calibrate: bool,
) -> LinearHead:
    """Fit one-hot ridge regression, with the penalty that predicts held-out groups best."""
    centre, spread = centre_and_spread(features, weights)
    root = np.sqrt(weights).astype(features.dtype)[:, None]
    rows = (features - centre) / spread * root
    one_hot = np.eye(codes.max() + 1)[codes]
    prior = np.average(one_hot, axis=0, weights=weights)
    ridge = RidgePath(rows, (one_hot - prior) * root, root)
    units = _units_to_hold_out(codes, groups)

    trials = []
    for alpha in alphas:
        held_out = one_hot - ridge.held_out_residuals(alpha, units) / root
        trials.append((*fit_sharpness(held_out, codes, weights), alpha))
    sharpness, _, alpha = min(trials, key=lambda trial: trial[1])
    sharpness = sharpness if calibrate else 1.0
    coef = ridge.coefficients(alpha).T / spread
    return LinearHead(sharpness * coef, sharpness * (prior - coef @ centre), alpha)


def fit_sharpness(scores: Floats, codes: Codes, weights: Floats) -> tuple[float, float]:
    """Return the factor that makes held-out scores the best logits, and the loss that it leaves."""
    n_rows, n_classes = scores.shape
    # Platt's soft targets: a few photos without a mistake do not prove certainty.
    doubt = 1 / (n_rows + 2)
    targets = np.where(np.eye(n_classes, dtype=bool)[codes], 1 - doubt, doubt / (n_classes - 1))
    targets *= (weights / weights.sum())[:, None]

    def loss(log_factor: float) -> float:
        return -float((targets * log_softmax(np.exp(log_factor) * scores, axis=1)).sum())

    best = minimize_scalar(loss, bounds=(-3, 5), options={"xatol": 1e-3})
    return float(np.exp(best.x)), float(best.fun)


class RidgePath:
    """Ridge regression at any penalty, from one decomposition.

    `rows` and `targets` are centred, and multiplied by `root`, the roots of the rows' weights.
    """

    def __init__(self, rows: Floats, targets: Floats, root: Floats) -> None:
        self.wide = rows.shape[0] <= rows.shape[1]
        values, self.vectors = eigh(rows @ rows.T if self.wide else rows.T @ rows, driver="evd")
        self.values = values.clip(0)
        # Either way, basis @ basis.T is rows @ rows.T.
        self.basis = self.vectors * np.sqrt(self.values) if self.wide else rows @ self.vectors
        self.rows, self.targets = rows, targets.astype(rows.dtype)
        self.constant = root / np.linalg.norm(root)

    def coefficients(self, alpha: float) -> Floats:
        """Return the solution, one column per target."""
        along = (self.vectors if self.wide else self.basis).T @ self.targets
        solution = self.vectors @ (along / (self.values + alpha)[:, None])
        return (self.rows.T @ solution if self.wide else solution).astype(np.float64)

    def held_out_residuals(self, alpha: float, units: list[Codes]) -> Floats:
        """Return each row's residual under a fit that lacks its unit.

        Each array in `units` lists units of one size, with the members of a unit in a row.
        """
        hat_root = np.hstack([self.basis / np.sqrt(self.values + alpha), self.constant])
        residuals = self.targets - hat_root @ (hat_root.T @ self.targets)
        for members in units:
            part = hat_root[members]
            rest = np.eye(members.shape[1]) - part @ part.transpose(0, 2, 1)
            residuals[members] = np.linalg.solve(rest, residuals[members])
        return residuals


def _units_to_hold_out(codes: Codes, groups: Codes | None) -> list[Codes]:
    # Where no class spans two groups, a held-out group can never be predicted.
    if groups is None or pd.Series(groups).groupby(codes).nunique().max() < 2:
        groups = np.arange(len(codes))
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[order]]
    return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]
