import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline

import agriweed as aw
from agriweed.caution._novelty import distance_to_known, fit_reference

X, Y = make_classification(6000, 6, n_informative=4, n_classes=4, class_sep=0.7, random_state=0)


@pytest.mark.parametrize("error_rate", [0.05, 0.2])
@pytest.mark.parametrize("frozen", [False, True])
def test_sets_cover_and_the_flag_fires_at_the_chosen_rates(error_rate, frozen):
    model = (
        FrozenEstimator(LogisticRegression().fit(X[:500], Y[:500]))
        if frozen
        else LogisticRegression()
    )
    cautious = aw.CautiousClassifier(model, error_rate).fit(X[500:3500], Y[500:3500])
    covered = cautious.predict_set(X[3500:])[np.arange(2500), Y[3500:]]
    assert covered.mean() == pytest.approx(1 - error_rate, abs=0.025)
    # The two tests are nearly independent here, and each flags 5%.
    assert cautious.is_unfamiliar(X[3500:]).mean() == pytest.approx(1 - 0.95**2, abs=0.025)


def test_a_frozen_model_is_kept_and_its_threshold_is_the_textbook_one():
    model = LogisticRegression().fit(X[:500], Y[:500])
    cautious = aw.CautiousClassifier(FrozenEstimator(model), 0.1).fit(X[500:599], Y[500:599])
    assert_array_equal(cautious.predict_proba(X), model.predict_proba(X))
    of_true_class = model.predict_proba(X[500:599])[np.arange(99), Y[500:599]]
    assert cautious.min_probability_ == np.sort(of_true_class)[9]


def test_too_few_samples_rule_nothing_out():
    model = FrozenEstimator(LogisticRegression().fit(X, Y))
    assert aw.CautiousClassifier(model, 0.05).fit(X[:18], Y[:18]).assess(X[:50])["not_sure"].all()


def test_the_distance_is_mahalanobis():
    known, codes, new = X[:200], Y[:200], X[200:220]
    residuals = known - np.array([known[codes == k].mean(axis=0) for k in range(4)])[codes]
    covariance = np.cov(residuals.T, ddof=0) + 1e-3 * np.diag(known.var(axis=0))
    expected = cdist(new, known, "mahalanobis", VI=np.linalg.inv(covariance)).min(axis=1)
    distances = distance_to_known(new, fit_reference(known, codes, 0))
    assert_allclose(distances / 1e-3**0.5, expected, rtol=1e-3)


def test_a_real_species_left_out_is_flagged_more_than_known_ones(real_spectra):
    spectra, y = real_spectra("ely_crops")
    train = (y != "cottonwood") & (np.arange(len(y)) % 4 > 0)
    model = aw.CautiousClassifier(aw.PLSDAClassifier()).fit(spectra[train], y[train])
    flagged = model.assess(spectra[~train])["unfamiliar"].groupby(y[~train] == "cottonwood").mean()
    assert flagged[False] < 0.2 < 0.5 < flagged[True]


def test_bands_that_the_model_cuts_may_be_missing_and_the_axis_is_checked():
    data = aw.datasets.simulate_leaf_spectra(20, random_state=0)
    data.X[2500.0] = np.nan
    model = aw.CautiousClassifier(make_pipeline(aw.BandRange(400, 900), aw.PLSDAClassifier()))
    assert not model.fit(data.X, data.y, data.groups).is_unfamiliar(data.X).any()
    with pytest.raises(ValueError, match="another order"):
        model.is_unfamiliar(data.X.iloc[:, ::-1])


def test_bad_input_says_what_to_change():
    with pytest.raises(ValueError, match="CalibratedClassifierCV"):
        aw.CautiousClassifier(RidgeClassifier()).fit(X, Y)
    with pytest.raises(ValueError, match="does not know class 4"):
        aw.CautiousClassifier(FrozenEstimator(LogisticRegression().fit(X, Y))).fit(X, Y + 1)
