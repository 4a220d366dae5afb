import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import zscore

import agriweed as aw

SPECTRA = np.random.default_rng(0).random((6, 50))


@given(st.floats(1e-3, 1e3), st.floats(-10, 10))
def test_snv_equals_zscore_whatever_the_gain_and_offset(gain, offset):
    assert_allclose(
        aw.SNV().fit_transform(gain * SPECTRA + offset), zscore(SPECTRA, axis=1), atol=1e-8
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("level", [0, 0.1, 1 / 3, 47.3])
def test_snv_of_a_flat_spectrum_is_zeros_with_a_warning(dtype, level):
    X = np.array([np.linspace(0, 1, 2151), np.full(2151, level)], dtype=dtype)
    with pytest.warns(UserWarning, match=r"flat.*row 1\)"):
        scaled = aw.SNV().fit_transform(X)
    assert not scaled[1].any()
    assert scaled[0].std() == pytest.approx(1, rel=1e-5)


def test_snv_allocates_little_beyond_its_output():
    X = np.random.default_rng(0).random((2000, 1000))
    tracemalloc.start()
    aw.SNV().fit_transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.05 * X.nbytes


def test_msc_equals_a_line_fit_on_the_training_mean():
    train, new = SPECTRA[:4], SPECTRA[4:] + SPECTRA[:4].mean(axis=0)
    lines = [np.polyfit(train.mean(axis=0), row, 1) for row in new]
    expected = [(row - offset) / slope for row, (slope, offset) in zip(new, lines, strict=True)]
    assert_allclose(aw.MSC().fit(train).transform(new), expected)


def test_msc_of_a_flat_spectrum_is_the_reference_level():
    with pytest.warns(UserWarning, match="no slope"):
        corrected = aw.MSC().fit(SPECTRA).transform(np.full((1, 50), 0.3))
    assert_allclose(corrected, SPECTRA.mean())
