import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.signal import savgol_filter
from sklearn.model_selection import KFold, LeaveOneOut, ShuffleSplit

import agriweed as aw


def textbook_chain(X, start, length):
    left = X - X.mean(axis=0)
    floor = 1e-11 * (left**2).sum(axis=0)
    chain = [start]
    while len(chain) < length:
        last = left[:, chain[-1]]
        left = left - np.outer(last, last @ left) / (last @ last)
        norms = (left**2).sum(axis=0)
        if (norms <= floor).all():
            break
        chain.append(int(norms.argmax()))
    return chain


def least_squares(X, Y):
    return np.linalg.lstsq(np.column_stack([np.ones(len(X)), X]), Y)[0]


def press(X, Y, folds):
    total = 0
    for train, test in folds:
        slopes = least_squares(X[train], Y[train])
        total += ((slopes[0] + X[test] @ slopes[1:] - Y[test]) ** 2).sum()
    return total


def textbook_spa(X, Y, length, folds):
    chains = [textbook_chain(X, start, length) for start in range(X.shape[1])]
    prefixes = [chain[:size] for size in range(1, length + 1) for chain in chains]
    best = np.array(min(prefixes, key=lambda bands: round(press(X[:, bands], Y, folds), 7)))
    relevance = np.linalg.norm(least_squares(X[:, best], Y)[1:], axis=1) * X[:, best].std(axis=0)
    ranked = best[np.argsort(-relevance)]
    curve = np.array([press(X[:, ranked[: n + 1]], Y, folds) for n in range(len(ranked))])
    n_held = sum(len(test) for _, test in folds)
    freedom = n_held * max(1, Y.shape[1] - 1)
    size = np.argmax(curve < curve.min() * stats.f.ppf(0.75, freedom, freedom)) + 1
    return chains, ranked[:size], np.sqrt(curve / n_held / Y.shape[1])


def assert_matches_textbook(X, y, Y, length, cv):
    spa = aw.SPA(length, cv).fit(X, y)
    chains, order, curve = textbook_spa(X, Y, length, list(cv.split(X)))
    assert [row[row >= 0].tolist() for row in spa.chains_] == chains
    assert spa.selection_order_.tolist() == order.tolist()
    np.testing.assert_allclose(spa.rmsecv_, curve, rtol=1e-5)


@pytest.mark.parametrize("name", ["parthenium", "ely_crops", "peanut_stem_rot"])
@pytest.mark.parametrize("smoothed", [False, True])
def test_real_spectra_match_the_textbook(real_spectra, name, smoothed):
    X, y = real_spectra(name)
    X = X.to_numpy(np.float64)
    X = savgol_filter(X, 31, 2)[:, 60:100] if smoothed else X[:, :: X.shape[1] // 35]
    one_hot = pd.get_dummies(y).to_numpy(float)
    assert_matches_textbook(X, y, one_hot, 8, KFold(4, shuffle=True, random_state=0))


def test_chains_stop_at_the_rank_of_real_spectra(real_spectra):
    X, y = real_spectra("ely_crops")
    left, sizes, right = np.linalg.svd(X.to_numpy(np.float64)[:, ::60], full_matrices=False)
    X = left[:, :5] * sizes[:5] @ right[:5]
    spa = aw.SPA(12).fit(X, y)
    assert ((spa.chains_ >= 0).sum(axis=1) == 5).all()
    for start, chain in enumerate(spa.chains_):
        assert chain[:5].tolist() == textbook_chain(X, start, 12)
    assert np.isinf(spa.chain_rmsecv_[:, 5:]).all()
    folds = list(KFold(3, shuffle=True, random_state=0).split(X))
    Y = pd.get_dummies(y).to_numpy(float)
    full_rank = aw.SPA(12, folds).fit(X, y).chain_rmsecv_[:, 4]
    np.testing.assert_allclose(full_rank**2 * Y.size, press(X[:, spa.chains_[0, :5]], Y, folds))


@given(
    seed=st.integers(0, 10_000),
    n_bands=st.integers(1, 9),
    cv=st.sampled_from([KFold(3), LeaveOneOut(), ShuffleSplit(2, train_size=0.6, random_state=0)]),
)
def test_a_continuous_target_matches_the_textbook(seed, n_bands, cv):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(24, n_bands)).cumsum(axis=1) + 5
    y = X @ rng.normal(size=n_bands) + rng.normal(size=24)
    assert_matches_textbook(X, y, y[:, None], min(4, n_bands), cv)


@pytest.mark.parametrize("max_bands", [1, 10])
def test_a_target_equal_to_one_column_selects_it_alone(max_bands):
    X = np.random.default_rng(0).random((20, 10))
    spa = aw.SPA(max_bands).fit(X, X[:, 0])
    assert spa.best_chain_.tolist() == spa.selected_bands_.tolist() == [0]


def test_a_band_that_is_constant_in_one_training_fold_adds_nothing_there():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.r_[0.7, np.full(11, 0.3)], rng.random(12)])
    y = rng.random(12)
    train, test = np.arange(4, 12), np.arange(4)
    errors = aw.SPA(2, [(train, test)]).fit(X, y).chain_rmsecv_
    assert errors[0, 0] == pytest.approx(np.sqrt(np.mean((y[test] - y[train].mean()) ** 2)))
    assert errors[0, 1] == pytest.approx(errors[1, 0])


def test_too_many_bands_are_refused():
    with pytest.raises(ValueError, match="at most 20,000 bands"):
        aw.SPA().fit(np.random.default_rng(0).random((4, 20_001)), list("abab"))
