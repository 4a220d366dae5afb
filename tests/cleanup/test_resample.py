import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline

import agriweed as aw

NM = np.arange(400.0, 701.0)


def spectra(axis=NM, n_rows=40, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).random((n_rows, len(axis))), columns=axis)


@given(seed=st.integers(0, 999), falling=st.booleans())
def test_interpolation_equals_numpy(seed, falling):
    rng = np.random.default_rng(seed)
    axis = 400 + rng.uniform(1, 2, 50).cumsum()
    target = (axis[:-1] + rng.uniform(0.1, 0.9, 49) * np.diff(axis))[rng.permutation(49)]
    X = spectra(axis, 3, seed)
    result = aw.Resample(target).fit_transform(X.iloc[:, ::-1] if falling else X)
    np.testing.assert_allclose(result, [np.interp(target, axis, row) for row in X.to_numpy()])
    np.testing.assert_array_equal(result.columns, target)


def test_a_step_gives_its_multiples_and_skips_gaps():
    model = make_pipeline(aw.BandRange(405, 690, exclude=[(490, 610)]), aw.Resample(50))
    X = spectra()
    pd.testing.assert_frame_equal(model.fit_transform(X), X[[450.0, 650.0]])


def test_widths_give_a_gaussians_known_moments():
    centres, fwhm = np.array([500.3, 600.0]), np.array([10.0, 40.0])
    X = np.array([np.ones_like(NM), NM, NM**2])
    result = aw.Resample(centres, fwhm, wavelengths=NM).fit_transform(X)
    np.testing.assert_allclose(result[:2], [[1, 1], centres], atol=1e-3)
    # Bands 1 nm wide add a variance of 1/12.
    variance = (fwhm / 2.35482) ** 2 + 1 / 12
    np.testing.assert_allclose(result[2] - result[1] ** 2, variance, rtol=2e-3)


def test_widths_weigh_uneven_bands_by_their_span():
    axis = np.concatenate([np.arange(400.0, 550), np.arange(550.0, 700, 2)])
    result = aw.Resample([550], 40, wavelengths=axis).fit_transform([axis])
    np.testing.assert_allclose(result, 550, atol=0.05)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"to": [500, 6336]}, "6336 nm"),
        ({"to": [560], "fwhm": 5}, "cover 400-549, 571-700 nm"),
        ({"to": 1e-9}, "to must be a number"),
        ({"to": 5000}, "No multiple"),
        ({"to": [500, 500]}, "twice"),
        ({"to": []}, "flat list"),
        ({"to": [500, 600], "fwhm": [1, 2, 3]}, "each of the 2 bands"),
        ({"fwhm": 0}, "positive"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(ValueError, match=cause):
        aw.Resample(**options).fit(spectra(NM[(NM < 550) | (NM > 570)]))


@pytest.mark.parametrize("fwhm", [None, 8])
def test_float32_stays_and_the_input_is_unchanged(fwhm):
    X = spectra(n_rows=500).astype(np.float32)
    before = X.copy()
    result = aw.Resample(7, fwhm).fit_transform(X)
    assert set(result.dtypes) == {np.dtype(np.float32)}
    np.testing.assert_allclose(result, aw.Resample(7, fwhm).fit_transform(X.astype(float)), 1e-5)
    pd.testing.assert_frame_equal(X, before)
