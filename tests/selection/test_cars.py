import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import savgol_filter
from sklearn.model_selection import KFold

import agriweed as aw


def textbook_pls(X, Y, n_components):
    """Coefficients for 1, 2, ... components, deflating X and Y as NIPALS does."""
    X, Y = X - X.mean(axis=0), Y - Y.mean(axis=0)
    W, P, Q = [], [], []
    for _ in range(min(n_components, np.linalg.matrix_rank(X, rtol=1e-9))):
        W.append(np.linalg.svd(X.T @ Y, full_matrices=False)[0][:, 0])
        t = X @ W[-1]
        P.append(X.T @ t / (t @ t))
        Q.append(Y.T @ t / (t @ t))
        X, Y = X - np.outer(t, P[-1]), Y - np.outer(t, Q[-1])
        yield np.transpose(W) @ np.linalg.solve(np.array(P) @ np.transpose(W), Q)


def rmsecv(X, Y, n_components, folds):
    squares = [
        [
            (((X[test] - X[train].mean(axis=0)) @ B + Y[train].mean(axis=0) - Y[test]) ** 2).sum()
            for B in textbook_pls(X[train], Y[train], n_components)
        ]
        for train, test in folds
    ]
    return np.sqrt(np.sum(squares, axis=0).min() / Y.size)


def textbook_cars(X, Y, n_runs, n_components, folds, seed):
    rng = np.random.default_rng(seed)
    n, p = X.shape
    a, k = (p / 2) ** (1 / (n_runs - 1)), np.log(p / 2) / (n_runs - 1)
    bands = np.arange(p)
    for run in range(1, n_runs + 1):
        rows = rng.permutation(n)[: round(0.8 * n)]
        *_, B = textbook_pls(X[rows][:, bands], Y[rows], n_components)
        weights = np.zeros(p)
        weights[bands] = np.linalg.norm(B, axis=1)
        weights[np.argsort(-weights)[round(p * a * np.exp(-k * run)) :]] = 0
        bands = np.unique(rng.choice(p, p, p=weights / weights.sum()))
        yield bands.tolist(), rmsecv(X[:, bands], Y, n_components, folds)


def assert_matches_textbook(X, y, Y, seed=3):
    folds = list(KFold(3, shuffle=True, random_state=0).split(X))
    cars = aw.CARS(12, 6, folds, random_state=seed).fit(X, y)
    subsets, errors = zip(*textbook_cars(X, Y, 12, 6, folds, seed), strict=True)
    assert [np.flatnonzero(row).tolist() for row in cars.subsets_] == list(subsets)
    np.testing.assert_allclose(cars.rmsecv_, errors, rtol=1e-6)
    assert errors[cars.best_run_] == pytest.approx(min(errors))
    assert cars.selected_bands_.tolist() == subsets[cars.best_run_]


@pytest.mark.parametrize("name", ["parthenium", "ely_crops", "peanut_stem_rot"])
@pytest.mark.parametrize("form", ["plain", "smoothed", "rank 4"])
def test_real_spectra_match_the_textbook(real_spectra, name, form):
    X, y = real_spectra(name)
    X = X.to_numpy(np.float64)[:, :: X.shape[1] // 150]
    if form == "smoothed":
        X = savgol_filter(X, 21, 2)
    if form == "rank 4":
        directions = np.linalg.svd(X, full_matrices=False)[2][:4]
        X = X @ directions.T @ directions
    assert_matches_textbook(X, y, pd.get_dummies(y).to_numpy(float))


@given(seed=st.integers(0, 10_000), n_bands=st.integers(3, 40))
def test_a_continuous_target_matches_the_textbook(seed, n_bands):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(30, n_bands)).cumsum(axis=1)
    y = X[:, 1] + rng.normal(size=30)
    assert_matches_textbook(X, y, y[:, None], seed)


def test_the_schedule_gives_the_studys_108_bands():
    rng = np.random.default_rng(0)
    cars = aw.CARS(n_components=2).fit(rng.random((12, 2151)), ["a", "b"] * 6)
    assert cars.schedule_[[0, 21, 49]].tolist() == [2151, 108, 2]
    assert (cars.subsets_.sum(axis=1) <= cars.schedule_).all()


def test_a_target_equal_to_one_column_selects_it_alone():
    X = np.random.default_rng(0).random((20, 10))
    assert aw.CARS().fit(X, X[:, 0]).selected_bands_.tolist() == [0]


def test_a_draw_that_misses_the_rare_class_drops_no_band():
    X = np.random.default_rng(0).random((30, 8))
    cars = aw.CARS(sample_fraction=0.1).fit(X, ["rare"] + ["common"] * 29)
    assert cars.subsets_[0].all()
    assert np.isfinite(cars.rmsecv_).all()
