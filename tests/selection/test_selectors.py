"""What SPA and CARS have in common, and band stability."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline

import agriweed as aw


@pytest.fixture(
    params=[aw.SPA(max_bands=6), aw.CARS(n_runs=15, n_components=4)], ids=["SPA", "CARS"]
)
def selector(request):
    return clone(request.param)


@pytest.fixture
def marked():
    """Noise at 400-790 nm, in which 500 nm marks one class and 700 nm another."""
    y = np.array(["crop", "grass", "sedge"] * 20)
    X = pd.DataFrame(
        np.random.default_rng(0).normal(size=(60, 40)), columns=np.arange(400.0, 800, 10)
    )
    X[500.0] += 8 * (y == "grass")
    X[700.0] += 8 * (y == "sedge")
    return X, y


def test_bands_are_reported_in_nm_after_other_steps(selector, marked):
    X, y = marked
    pipeline = make_pipeline(aw.BandRange(450, 750, exclude=[(550, 600)]), selector).fit(X, y)
    nm = selector.selected_wavelengths_
    assert set(selector.wavelengths_[selector.selection_order_[:2]]) == {500, 700}
    pd.testing.assert_frame_equal(pipeline.transform(X), X[nm])
    assert selector.wavelengths_[selector.get_support()].tolist() == nm.tolist()


def test_arrays_give_positions_or_the_declared_axis(selector, marked):
    X, y = marked
    selector.fit(X.to_numpy(np.float32), y)
    assert selector.selected_wavelengths_ is None
    assert {10, 30} <= set(selector.selected_bands_)
    assert selector.transform(X.to_numpy(np.float32)).dtype == np.float32
    selector.set_params(wavelengths=X.columns).fit(X.to_numpy(), y)
    assert {500, 700} <= set(selector.selected_wavelengths_)


def test_the_names_of_the_classes_do_not_matter(selector, marked):
    X, y = marked
    by_text = selector.fit(X, y).rmsecv_
    numbers = pd.Series(y).map({"crop": 1.0, "grass": 50.0, "sedge": 7.0})
    np.testing.assert_allclose(selector.fit(X, numbers).rmsecv_, by_text)


def test_whole_numbers_that_seldom_repeat_are_continuous(selector, marked):
    X, _ = marked
    counts = (X[600.0] * 1000).round().astype(int)
    automatic = selector.fit(X, counts).rmsecv_
    assert selector.selection_order_[0] == 20
    np.testing.assert_array_equal(
        selector.set_params(target="continuous").fit(X, counts).rmsecv_, automatic
    )


def test_constant_and_repeated_bands_give_a_valid_selection(selector, marked):
    X, y = marked
    values = np.column_stack([np.full(60, 0.1), X[500.0], X[500.0], X[700.0], np.zeros(60)])
    chosen = set(selector.fit(values, y).selected_bands_)
    assert chosen in ({1, 3}, {2, 3}, {1, 2, 3})


def test_groups_stay_whole_in_the_inner_folds(selector):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(10, 8)).repeat(6, axis=0), rng.normal(size=10).repeat(6)
    leaky = selector.fit(X, y).rmsecv_.min()
    assert selector.fit(X, y, groups=np.arange(10).repeat(6)).rmsecv_.min() > 1.3 * leaky


def test_groups_are_requested_by_default(selector, marked):
    X, y = marked
    model = make_pipeline(selector.set_params(cv=GroupKFold(2)), RidgeClassifier())
    with sklearn.config_context(enable_metadata_routing=True):
        result = cross_validate(
            model, X, y, cv=GroupKFold(2), params={"groups": np.arange(60) // 6}
        )
    assert result["test_score"].min() > 0.9


def test_shuffled_labels_score_at_chance_only_if_selection_is_inside_the_folds(selector):
    rng = np.random.default_rng(0)
    inside, before = [], []
    for _ in range(6):
        X, y = rng.normal(size=(50, 200)), rng.permutation(["a", "b"] * 25)
        inside.append(aw.evaluate(make_pipeline(selector, RidgeClassifier()), X, y))
        before.append(aw.evaluate(RidgeClassifier(), selector.fit_transform(X, y), y))
    assert abs(np.mean([result.scores["balanced_accuracy"] for result in inside]) - 0.5) < 0.07
    assert np.mean([result.scores["balanced_accuracy"] for result in before]) > 0.62


@pytest.mark.parametrize(
    ("y", "settings", "message"),
    [
        (None, {}, "requires y"),
        (["a"] * 60, {}, "only one class"),
        ([0.5] * 60, {}, "same value"),
        ([np.inf, *np.linspace(0, 1, 59)], {}, "row 0 is inf"),
        (["a", "b"] * 30, {"target": "continuous"}, "row 0 is a"),
        (["a", "b"] * 30, {"target": "labels"}, "target must be"),
        (["a", "b"] * 30, {"cv": 1}, "cv must be"),
    ],
)
def test_bad_input_is_named(selector, marked, y, settings, message):
    with pytest.raises(ValueError, match=message):
        selector.set_params(**settings).fit(marked[0], y)


def test_identical_rows_are_refused(selector):
    with pytest.raises(ValueError, match="Every row of X is the same"):
        selector.fit(np.full((6, 4), 0.1), ["a", "b"] * 3)


def test_stability_finds_the_marked_bands(selector, marked):
    X, y = marked
    pipeline = make_pipeline(aw.BandRange(450, 750), "passthrough", selector)
    shares = aw.band_stability(pipeline, X, y, n_resamples=12)
    assert shares.index.tolist() == list(range(450, 751, 10))
    assert shares[[500, 700]].tolist() == [1, 1]
    assert shares.drop([500, 700]).mean() < 0.3
    assert not hasattr(selector, "selected_bands_")
    pd.testing.assert_series_equal(shares, aw.band_stability(pipeline, X, y, n_resamples=12))


def test_stability_keeps_groups_whole_and_hands_them_on(marked):
    seen = []

    class Recorder(aw.CARS):
        def fit(self, X, y=None, groups=None):
            seen.append((groups, self.random_state))
            return super().fit(X, y, groups)

    aw.band_stability(Recorder(n_runs=2), *marked, np.arange(60) // 6, n_resamples=7)
    assert [np.unique(groups, return_counts=True)[1].tolist() for groups, _ in seen] == [
        [6] * 8
    ] * 7
    assert len({seed for _, seed in seen}) == 7


def test_stability_takes_any_selector_and_nothing_else(marked):
    X, y = marked
    shares = aw.band_stability(SelectKBest(k=2), X.to_numpy(), y, n_resamples=3)
    assert shares[shares > 0].to_dict() == {10: 1, 30: 1}
    with pytest.raises(ValueError, match="got SNV"):
        aw.band_stability(aw.SNV(), X, y)
