import numpy as np
import pytest
from sklearn.datasets import load_digits, make_blobs
from sklearn.manifold import TSNE, trustworthiness
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import agriweed as aw


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(return_X_y=True)
    return X[:300], y[:300]


def test_the_map_is_as_good_as_scikit_learns(digits):
    X = digits[0][:150]
    reference, ours = TSNE(method="exact", random_state=0).fit(X), aw.TSNEEmbedding().fit(X)
    assert ours.kl_divergence_ == pytest.approx(reference.kl_divergence_, rel=0.15)
    assert trustworthiness(X, ours.embedding_) > trustworthiness(X, reference.embedding_) - 0.01


@pytest.mark.parametrize("n_components", [2, 3, 7, 12])
def test_a_classifier_on_the_map_predicts_unseen_rows(digits, n_components):
    X, y = digits
    model = make_pipeline(aw.TSNEEmbedding(n_components), SVC(C=10)).fit(X[::2], y[::2])
    unembedded = KNeighborsClassifier().fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > unembedded.score(X[1::2], y[1::2]) - 0.04


def test_each_row_is_placed_on_its_own(digits):
    X, _ = digits
    tsne = aw.TSNEEmbedding(12).fit(X[:100])
    alone = np.vstack([tsne.transform(row[None]) for row in X[100:120]])
    np.testing.assert_allclose(tsne.transform(X[100:])[:20], alone, atol=1e-8)


def test_training_rows_land_near_their_place_in_the_map(digits):
    tsne = aw.TSNEEmbedding()
    placed = tsne.fit_transform(digits[0])
    assert np.abs(placed - tsne.embedding_).mean() < 0.05 * tsne.embedding_.std()


def test_only_max_samples_rows_shape_the_map():
    X, y = make_blobs(400, 6, centers=3, random_state=0)
    model = make_pipeline(aw.TSNEEmbedding(max_samples=60), SVC()).fit(X, y)
    assert model[0].embedding_.shape == (60, 2)
    assert model.score(X, y) == 1


@pytest.mark.parametrize("X", [np.ones((5, 3)), np.eye(2), np.eye(3).repeat(4, axis=0)])
def test_tiny_and_repeated_input_gives_finite_points(X):
    assert np.isfinite(aw.TSNEEmbedding(12).fit_transform(X)).all()


def test_the_unit_of_the_spectra_does_not_matter(digits):
    X = digits[0][:60]
    np.testing.assert_allclose(
        aw.TSNEEmbedding().fit_transform(X / 1024), aw.TSNEEmbedding().fit_transform(X), atol=1e-6
    )
