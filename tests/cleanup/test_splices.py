import numpy as np
import pandas as pd
import pytest

import agriweed as aw


@pytest.fixture
def clean():
    return aw.datasets.simulate_leaf_spectra(n_plants=4, noise=5e-5, random_state=0).X


@pytest.mark.parametrize("n_rows", [1, 12])
@pytest.mark.parametrize("second", [1800, 1830])
def test_gains_are_found_and_undone(clean, n_rows, second):
    clean = clean.iloc[:n_rows]
    X = clean * np.select([clean.columns <= 1000, clean.columns > second], [1.08, 0.93], 1)
    before = X.copy()
    step = aw.SpliceCorrection()
    np.testing.assert_allclose(step.fit_transform(X), clean, atol=1e-3)
    assert step.splices_.tolist() == [1000, second]
    pd.testing.assert_frame_equal(X, before)


def test_offsets_are_undone_in_either_band_order(clean):
    X = clean + 0.02 * (clean.columns <= 1000)
    for order in (slice(None), slice(None, None, -1)):
        result = aw.SpliceCorrection(method="additive").fit_transform(X.iloc[:, order])
        np.testing.assert_allclose(result, clean.iloc[:, order], atol=5e-4)


def test_spectra_without_steps_are_untouched():
    X = aw.datasets.simulate_leaf_spectra(n_plants=20, random_state=1).X
    pd.testing.assert_frame_equal(aw.SpliceCorrection().fit_transform(X), X)


def test_a_step_that_fit_never_saw_is_removed(clean):
    step = aw.SpliceCorrection().fit(clean)
    stepped = clean * np.where(clean.columns > 1830, 1.1, 1)
    np.testing.assert_allclose(step.transform(stepped), clean, atol=1e-3)


@pytest.mark.parametrize("splices", [970, [970.4, 3000], pd.Series([(970.0,), np.nan, (970.0,)])])
def test_given_positions(clean, splices):
    X = clean * np.where(clean.columns <= 970, 0.9, 1)
    np.testing.assert_allclose(aw.SpliceCorrection(splices).fit_transform(X), clean, atol=1e-3)


def test_a_splice_in_noise_or_in_a_gap_is_left_alone(clean):
    noisy = clean.copy()
    noisy.loc[:, 1790:1900] += np.random.default_rng(0).normal(0, 0.5, (12, 111))
    for X in (noisy, aw.BandRange(exclude=[(1790, 1900)]).fit_transform(clean)):
        pd.testing.assert_frame_equal(aw.SpliceCorrection(1830).fit_transform(X), X)


def test_levels_of_opposite_sign_are_shifted_not_scaled():
    axis = np.arange(900.0, 1100)
    X = np.where(axis <= 1000, -0.1, 0.2)[None].astype(np.float32)
    result = aw.SpliceCorrection(wavelengths=axis).fit_transform(X)
    np.testing.assert_allclose(result, 0.2, rtol=1e-5)
    assert result.dtype == np.float32


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"splices": 1.0}, "in nm"), ({"splices": "auto"}, "in nm"), ({"method": "x"}, "additive")],
)
def test_refusals(clean, options, cause):
    with pytest.raises(ValueError, match=cause):
        aw.SpliceCorrection(**options).fit(clean)


@pytest.mark.parametrize("name", ["44231B009-1-FW3R00000", "v7sample00003", "soil"])
def test_real_steps_are_found_where_the_header_has_them(data_dir, name):
    data = aw.read_spectra(data_dir / "formats" / "asd" / f"{name}.asd")
    step = aw.SpliceCorrection()
    scan = step.fit_transform(data.X).iloc[0]
    assert tuple(step.splices_) == data.meta.loc[0, "splices"]
    assert all(abs(scan[nm + 1] - scan[nm]) < 0.001 for nm in step.splices_)
