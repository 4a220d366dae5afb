import math
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.pipeline import make_pipeline

import agriweed as aw

X = aw.datasets.simulate_leaf_spectra(2, random_state=0).X.set_axis(list("abcdef"))


def test_a_second_cut_is_still_in_nm():
    cut = make_pipeline(aw.BandRange(400, 2400), aw.BandRange(680, 750)).fit_transform(X)
    pd.testing.assert_frame_equal(cut, X.loc[:, 680.0:750.0])


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_nm_and_row_labels_travel_through_a_pipeline(output):
    steps = make_pipeline(
        aw.BandRange(400.5, 2400, [(1350, 1450)]), aw.SNV(), aw.SavGol(), aw.MSC()
    )
    with config_context(transform_output=output):
        result = steps.set_output(transform=output).fit_transform(X)
    assert result.columns.dtype == float
    assert result.columns.tolist() == [*range(401, 1350), *range(1451, 2401)]
    assert result.index.tolist() == list("abcdef")


def test_headers_that_pandas_read_as_text_are_nm():
    text = X.rename(columns="{:g}".format)
    assert aw.BandRange(500, 501).fit_transform(text).columns.tolist() == [500.0, 501.0]


def test_positions_are_not_nm():
    with pytest.raises(ValueError, match="needs wavelengths"):
        aw.BandRange(400, 500).fit(pd.DataFrame(X.to_numpy()))


def test_an_array_with_wavelengths_gives_an_array():
    cut = aw.BandRange(stop=351, wavelengths=X.columns).fit_transform(X.to_numpy())
    assert type(cut) is np.ndarray
    assert_array_equal(cut, X.iloc[:, :2])


def test_missing_bands_are_named_and_can_be_cut():
    holed = X.copy()
    holed.loc["b", 1900.0:1910.0] = np.nan
    with pytest.raises(ValueError, match=r"1900-1910 nm \(row 1\)"):
        aw.SNV().fit(holed)
    clean = make_pipeline(aw.BandRange(exclude=[(1900, 1910)]), aw.SNV()).fit_transform(holed)
    assert clean.notna().all(axis=None)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (aw.BandRange(0.4, 2.4), "No band is left.*350-2500 nm"),
        (aw.BandRange(900, 800), "lower bound first"),
        (aw.BandRange(exclude=(1350, 1450)), "list of .start, stop. pairs"),
        (aw.Subsequence2D(window=2152), "at most 2151"),
        (aw.Subsequence2D(step=0), "step must be"),
    ],
)
def test_bad_settings_say_what_to_change(step, message):
    with pytest.raises(ValueError, match=message):
        step.fit(X)


def test_the_published_windows():
    windows = aw.Subsequence2D(200, 150).fit_transform([np.arange(2151)])
    assert windows[0, :, 0].tolist() == [*range(0, 1951, 150), 1951]


@pytest.mark.parametrize(
    ("window", "step"), [*product(range(50, 301, 50), repeat=2), (2151, 7), (151, 100)]
)
def test_windows_follow_the_published_formula(window, step):
    n_rows = math.ceil((2151 - window) / step) + 1
    starts = [min(row * step, 2151 - window) for row in range(n_rows)]
    expected = np.stack([X.to_numpy()[:, start : start + window] for start in starts], axis=1)
    assert_array_equal(aw.Subsequence2D(window, step).fit_transform(X), expected)
