"""Refitting chosen members on more rows than a kernel matrix could hold."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag, cho_factor, cho_solve

from agriweed._base.folds import Fold
from agriweed._base.validation import Floats
from agriweed.spectra._pls import Matrix
from agriweed.spectra.classifiers._classifier import balancing_weights
from agriweed.spectra.classifiers._members import Member, gaussian_kernel
from agriweed.spectra.classifiers._views import rescale

_BLOCK_ROWS = 2048
_PENALTY_FACTORS = (0.1, 1, 10)
Rows = NDArray[np.intp]


def refit_member(
    member: Member,
    values: Floats,
    offset: float | None,
    codes: Rows,
    folds: list[Fold],
    centre_rows: Rows,
    scored_rows: Rows,
) -> Member:
    """Fit `member` to all rows, with its kernel centred on `centre_rows` only (Nystrom).

    The normal equations are summed block by block for each fold, so memory does not grow with
    the rows. The new held-out scores are those of `scored_rows`.
    """
    view, projection = member.view, member.view.pull_back(member.row_weights)
    one_hot = np.eye(member.coef.shape[1])

    def project(rows: Rows) -> Matrix:
        rescaled = rescale(values[rows].astype(np.float64, copy=False), view.rescaling, offset)
        rescaled -= view.mean
        return rescaled @ projection

    centres = None if member.centres is None else project(centre_rows)

    def design(rows: Rows) -> Matrix:
        points = project(rows)
        features = points if centres is None else gaussian_kernel(points, centres)
        return np.column_stack([features, np.ones(len(rows))])

    roughness = (
        np.eye(projection.shape[1]) if centres is None else gaussian_kernel(centres, centres)
    )
    roughness = member.penalty * block_diag(roughness, 0)
    grams = np.zeros((len(folds), *roughness.shape))
    moments = np.zeros((len(folds), len(roughness), len(one_hot)))
    for gram, moment, (_, test) in zip(grams, moments, folds, strict=True):
        for rows, features in _blocks(design, test):
            gram += features.T @ features
            moment += features.T @ one_hot[codes[rows]]
    all_gram, all_moment = grams.sum(axis=0), moments.sum(axis=0)

    def solve(gram: Matrix, moment: Matrix, factor: float) -> Matrix:
        system = gram + factor * roughness
        # Centres that nearly coincide leave the system singular to within rounding.
        system[np.diag_indices_from(system)] += 1e-13 * all_gram.trace()
        return cho_solve(cho_factor(system.T, overwrite_a=True, check_finite=False), moment)

    held_out = np.empty((len(_PENALTY_FACTORS), len(scored_rows), len(one_hot)))
    for gram, moment, (_, test) in zip(grams, moments, folds, strict=True):
        coefs = np.array([solve(all_gram - gram, all_moment - moment, f) for f in _PENALTY_FACTORS])
        for rows, features in _blocks(design, np.intersect1d(test, scored_rows)):
            held_out[:, np.searchsorted(scored_rows, rows)] = features @ coefs
    errors = np.square(held_out - one_hot[codes[scored_rows]]).sum(axis=2)
    best = (errors @ balancing_weights(codes[scored_rows])).argmin()
    coef = solve(all_gram, all_moment, _PENALTY_FACTORS[best])
    return replace(
        member, centres=centres, coef=coef[:-1], intercept=coef[-1], held_out=held_out[best]
    )


def _blocks(design: Callable[[Rows], Matrix], rows: Rows) -> Iterator[tuple[Rows, Matrix]]:
    for first in range(0, len(rows), _BLOCK_ROWS):
        block = rows[first : first + _BLOCK_ROWS]
        yield block, design(block)
