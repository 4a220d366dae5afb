import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest
from sklearn import config_context, metrics
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    RepeatedStratifiedKFold,
    StratifiedKFold,
    cross_val_predict,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

import agriweed as aw
from agriweed.evaluation._fitting import fit_copy
from agriweed.evaluation._scores import scores_with_intervals

X, CODES = make_classification(
    90, 6, n_informative=4, n_classes=3, weights=[0.5, 0.3], random_state=0
)
Y = np.array(["crop", "dock", "rye"])[CODES]
GROUPS = np.arange(90) // 3


class NeedsGroups(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None, groups=None):
        assert len(groups) == len(X)
        return self

    def transform(self, X):
        return X


def test_everything_equals_scikit_learn():
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    probabilities = cross_val_predict(LogisticRegression(), X, Y, cv=folds, method="predict_proba")
    predicted = np.unique(Y)[probabilities.argmax(axis=1)]
    result = aw.evaluate(LogisticRegression(), X, Y)
    assert_allclose(result.probabilities, probabilities)
    assert_array_equal(result.predictions["predicted"], predicted)
    assert_array_equal(result.confusion, metrics.confusion_matrix(Y, predicted))
    assert_allclose(result.per_class.T, metrics.precision_recall_fscore_support(Y, predicted))
    assert result.scores == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(Y, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(Y, predicted),
            "mcc": metrics.matthews_corrcoef(Y, predicted),
            "auc": metrics.roc_auc_score(Y, probabilities, multi_class="ovr"),
        }
    )


@given(st.integers(0, 10**6))
def test_scores_with_ties_equal_scikit_learn_and_lie_in_their_intervals(seed):
    rng = np.random.default_rng(seed)
    true, predicted = np.r_[0, 1, rng.integers(2, size=12)], rng.integers(2, size=14)
    score = rng.integers(3, size=14) / 2
    table = scores_with_intervals(true, predicted, np.c_[1 - score, score], np.arange(14), 0.95)
    assert table.loc["auc", "score"] == pytest.approx(metrics.roc_auc_score(true, score))
    assert table.loc["mcc", "score"] == pytest.approx(metrics.matthews_corrcoef(true, predicted))
    assert table["score"].between(table["low"], table["high"]).all()


@pytest.mark.parametrize("right", [120, 190, 200])
def test_the_accuracy_interval_is_close_to_wilsons_even_when_perfect(right):
    true = np.arange(200) % 2
    predicted = np.where(np.arange(200) < right, true, 1 - true)
    table = scores_with_intervals(true, predicted, np.eye(2)[predicted], np.arange(200), 0.95)
    wilson = binomtest(right, 200).proportion_ci(method="wilson")
    assert_allclose(table.loc["accuracy", ["low", "high"]], wilson, atol=0.006)


@pytest.mark.parametrize("accuracy", [0.7, 0.97])
def test_intervals_cover_the_truth_when_replicates_share_their_errors(accuracy):
    rng, units = np.random.default_rng(0), np.repeat(np.arange(30), 5)
    true, covered = (units >= 22).astype(int), []
    for _ in range(60):
        predicted = np.where((rng.random(30) < accuracy)[units], true, 1 - true)
        table = scores_with_intervals(true, predicted, np.full((150, 2), np.nan), units, 0.95)[:2]
        covered.append((table["low"] <= accuracy) & (accuracy <= table["high"]))
    assert (np.mean(covered, axis=0) >= 0.9).all()


def test_groups_stop_replicates_from_inflating_the_score():
    rng = np.random.default_rng(0)
    plants = np.repeat(np.arange(60), 4)
    copies, labels, nearest = rng.random((60, 5))[plants], plants % 2, KNeighborsClassifier(1)
    assert aw.evaluate(nearest, copies, labels).scores["accuracy"] > 0.95
    result = aw.evaluate(nearest, copies, labels, groups=plants)
    assert result.intervals["accuracy"][0] < 0.5 < result.intervals["accuracy"][1]
    assert (result.predictions.groupby(plants)["fold"].nunique() == 1).all()


@pytest.mark.parametrize("test", [np.arange(90) >= 60, range(60, 90)])
def test_a_fixed_test_set(test):
    result = aw.evaluate(LogisticRegression(), X, Y, test=test, groups=np.arange(90) // 30)
    assert result.predictions.index.tolist() == list(range(60, 90))
    assert result.scores["accuracy"] == LogisticRegression().fit(X[:60], Y[:60]).score(
        X[60:], Y[60:]
    )
    assert result.intervals["accuracy"][0] > 0.2


def test_repeated_folds_do_not_narrow_the_interval_as_new_samples_would():
    repeated = RepeatedStratifiedKFold(n_repeats=4, random_state=0)
    once, often = (aw.evaluate(LogisticRegression(), X, Y, cv=cv) for cv in (5, repeated))
    assert len(often.predictions) == 360
    assert np.ptp(often.intervals["accuracy"]) > 0.75 * np.ptp(once.intervals["accuracy"])


def test_decision_values_give_an_auc_but_no_probabilities():
    result = aw.evaluate(RidgeClassifier(), X.tolist(), Y == "crop", n_jobs=2)
    assert result.probabilities is None
    assert result.scores["auc"] == pytest.approx(
        metrics.roc_auc_score(Y == "crop", result.class_scores[True])
    )


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_steps_inside_searches(routing):
    inner = Pipeline([("select", NeedsGroups()), ("model", LogisticRegression())])
    search = GridSearchCV(inner, {"model__C": [0.1, 1]}, cv=3, error_score="raise")
    with config_context(enable_metadata_routing=routing):
        result = aw.evaluate(
            Pipeline([("first", NeedsGroups()), ("search", search)]), X, Y, groups=GROUPS
        )
    assert len(result.predictions) == 90


@pytest.mark.parametrize(
    "tuner",
    [
        GridSearchCV(LogisticRegression(), {"C": [1]}),
        CalibratedClassifierCV(RidgeClassifier(), cv=4),
    ],
)
def test_a_tuners_own_folds_keep_groups_whole(tuner):
    folds = fit_copy(tuner, X, Y, GROUPS).cv
    assert len(folds) >= 4
    assert not any(set(GROUPS[train]) & set(GROUPS[test]) for train, test in folds)


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": ["crop"] * 90}, "only one class"),
        ({"y": None}, "label="),
        ({"y": Y[:80]}, "90 samples but y has 80"),
        ({"y": [*Y[:89], np.nan]}, "missing.*row 89"),
        ({"y": [*Y[:87], *["oat"] * 3]}, r"too few samples for 5 folds: 'oat' \(3\).*cv=3"),
        ({"y": X[:, 0]}, "continuous"),
        ({"groups": np.arange(90) % 3}, "5 folds need 5 groups.*cv=3"),
        ({"groups": np.where(Y == "rye", -1, GROUPS)}, "no training sample of class rye"),
        (
            {"groups": GROUPS, "cv": KFold(3, shuffle=True, random_state=0)},
            "both training and test",
        ),
        ({"groups": GROUPS, "test": [0, 1]}, "Group 0 would be in both"),
        ({"test": np.zeros(90, bool)}, "test set is empty"),
        ({"test": np.arange(90) % 2}, "True/False"),
        ({"cv": [(np.arange(90), np.arange(9))]}, "same row"),
        ({"cv": 1}, "at least 2"),
        ({"model": LinearRegression(), "y": CODES}, "pass a classifier"),
    ],
)
def test_bad_input_says_what_to_change(changes, message):
    with pytest.raises(ValueError, match=message):
        aw.evaluate(**{"model": LogisticRegression(), "X": X, "y": Y, **changes})


@pytest.mark.parametrize("groups", [None, np.arange(120) // 2])
def test_a_scan_is_never_tested_on_its_own_copy(groups):
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.random((60, 12)), (2, 1)), np.tile(rng.integers(2, size=60), 2)
    result = aw.evaluate(KNeighborsClassifier(1), X, y, groups=groups)
    folds = result.predictions["fold"].to_numpy()
    assert (folds[:60] == folds[60:]).all()
    assert result.scores["accuracy"] < 0.7
