import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.ndimage import uniform_filter1d
from scipy.signal import savgol_filter

import agriweed as aw


def noise(n_rows, axis):
    return pd.DataFrame(np.random.default_rng(0).random((n_rows, len(axis))), columns=axis)


@given(
    st.integers(2, 20),
    st.integers(0, 4),
    st.integers(0, 2),
    st.integers(0, 90),
    st.sampled_from([1, 2.5, -3]),
)
def test_savgol_equals_scipy_per_nm(half, polyorder, deriv, spare, step):
    window, deriv = 2 * half + 1, min(deriv, polyorder)
    X = noise(3, 900 + step * np.arange(window + spare))
    expected = savgol_filter(X, window, polyorder, deriv) / step**deriv
    assert_allclose(aw.SavGol(window, polyorder, deriv).fit_transform(X), expected, atol=1e-9)


@pytest.mark.parametrize("order", ["C", "F"])
def test_savgol_on_arrays_is_per_band_in_either_memory_order(order):
    X = np.array(np.random.default_rng(0).random((1100, 70)), order=order)
    assert_allclose(aw.SavGol(9, 3, 1).fit_transform(X), savgol_filter(X, 9, 3, 1), atol=1e-12)


def test_savgol_is_exact_for_a_parabola_on_an_uneven_axis():
    axis = 400 + np.cumsum(np.random.default_rng(0).uniform(2, 4, 60))
    slope = aw.SavGol(7, 2, 1, wavelengths=axis).fit_transform([(axis - 450) ** 2])
    assert_allclose(slope[0], 2 * (axis - 450), atol=1e-8)


@given(st.integers(0, 12), st.integers(1, 80))
def test_moving_average_equals_scipy(half, n_bands):
    X = noise(2, np.arange(n_bands)).to_numpy()
    expected = uniform_filter1d(X, 2 * half + 1, mode="nearest")
    assert_allclose(aw.MovingAverage(2 * half + 1).fit_transform(X), expected)


@pytest.mark.parametrize("step", [aw.SavGol(11, 2, 1), aw.SavGol(), aw.MovingAverage()])
def test_each_side_of_a_gap_is_filtered_as_if_alone(step):
    sides = [np.arange(1300.0, 1350), np.arange(1451.0, 1455), np.arange(1500.0, 1560)]
    X = noise(2, np.concatenate(sides))
    alone = pd.concat([step.fit_transform(X[side]) for side in sides], axis=1)
    assert_allclose(step.fit_transform(X), alone, atol=1e-12)


def test_a_lasting_change_of_step_is_no_gap():
    axis = np.r_[np.arange(980.0, 1000), np.arange(1000.0, 1100, 5)]
    X = noise(1, axis)
    assert_allclose(aw.MovingAverage(3).fit_transform(X), uniform_filter1d(X, 3, mode="nearest"))


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (aw.SavGol(8), "odd"),
        (aw.SavGol(5, 5), "below window"),
        (aw.SavGol(5, 1, 2), "cannot exceed polyorder"),
        (aw.MovingAverage(2.5), "whole number"),
        (aw.SavGol(wavelengths=[1, 2]), "2 values but this step's input has 20"),
        (aw.SavGol(wavelengths=np.arange(20) + 500), "different wavelength axis"),
    ],
)
def test_bad_settings_say_what_to_change(step, message):
    with pytest.raises(ValueError, match=message):
        step.fit(noise(2, np.arange(400.0, 420)))


def test_shuffled_bands_are_refused():
    with pytest.raises(ValueError, match="rise or fall steadily"):
        aw.SavGol().fit(noise(2, [400.0, 420, 410, 430]))


@pytest.mark.parametrize("deriv", [0, 1, 3])
def test_a_high_order_on_an_uneven_axis_reproduces_its_polynomial(deriv):
    rng = np.random.default_rng(0)
    axis = 400 + rng.uniform(1, 2, 300).cumsum()
    curve = np.polynomial.Legendre(rng.normal(size=13), domain=axis[[0, -1]])
    found = aw.SavGol(101, 12, deriv, wavelengths=axis).fit_transform(curve(axis)[None])[0]
    np.testing.assert_allclose(found, curve.deriv(deriv)(axis), atol=1e-9)
