import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.pipeline import make_pipeline

import agriweed as aw


@pytest.fixture(scope="module")
def leaves():
    data = aw.datasets.simulate_leaf_spectra(n_plants=12, random_state=0)
    return data.X.iloc[:, ::20], data.y


@pytest.fixture
def ax():
    return Figure().subplots()


def test_spectra_show_each_classs_median(leaves, ax):
    X, y = leaves
    line = aw.plot.SpectraDisplay.from_spectra(X, y, ax=ax).lines_[0]
    np.testing.assert_allclose(line.get_xydata(), np.c_[X.columns, X[y == "crop"].median()])
    shaded = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert shaded.max() == pytest.approx(X[y == "crop"].quantile(0.9).max())


def test_lines_break_at_gaps_and_missing_bands(leaves, ax):
    X = aw.BandRange(400, 2400, exclude=[(1350, 1450)]).fit_transform(leaves[0]).copy()
    X[X.columns[5]] = np.nan
    line = aw.plot.SpectraDisplay.from_spectra(X, ax=ax).lines_[0]
    assert np.isnan(line.get_ydata()).sum() == 2


def test_class_names_stay_text(leaves, ax):
    X, y = leaves
    aw.plot.SpectraDisplay.from_spectra(X, np.where(y == "crop", "_crop", r"$\no$"), ax=ax)
    ax.figure.draw_without_rendering()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [r"\$\no\$", "_crop"]


def test_a_continuous_target_is_not_drawn_as_classes(ax):
    with pytest.raises(ValueError, match="Bin a continuous target"):
        aw.plot.SpectraDisplay.from_spectra(np.ones((99, 3)), np.arange(99), ax=ax)


def test_selected_bands_stand_at_their_wavelengths_over_raw_spectra(leaves, ax):
    X, y = leaves
    model = make_pipeline(aw.BandRange(600, 2000), aw.SPA(5), aw.PLSDAClassifier()).fit(X, y)
    display = aw.plot.SelectedBandsDisplay.from_estimator(model, X, y, ax=ax)
    drawn = [segment[0, 0] for segment in display.bands_.get_segments()]
    assert drawn == model[1].selected_wavelengths_.tolist()
    with pytest.raises(ValueError, match="the selector saw"):
        aw.plot.SelectedBandsDisplay.from_estimator(model, X.to_numpy(), ax=ax)


def test_spa_shows_its_curve(leaves, ax):
    spa = aw.SPA(5).fit(*leaves)
    line = aw.plot.SPADisplay.from_estimator(spa, ax=ax).line_
    np.testing.assert_array_equal(line.get_ydata(), spa.rmsecv_)
    with pytest.raises(ValueError, match="needs a fitted CARS"):
        aw.plot.CARSDisplay.from_estimator(spa)
    with pytest.raises(ValueError, match="not fitted"):
        aw.plot.SPADisplay.from_estimator(aw.SPA())


def test_cars_shows_counts_errors_and_every_path(leaves):
    cars = aw.CARS(10).fit(*leaves)
    counts, errors, paths = aw.plot.CARSDisplay.from_estimator(cars, ax=Figure().subplots(3)).axes_
    np.testing.assert_array_equal(counts.lines[1].get_ydata(), cars.subsets_.sum(axis=1))
    np.testing.assert_array_equal(errors.lines[0].get_ydata(), cars.rmsecv_)
    dropped, selected = (len(lines.get_segments()) for lines in paths.collections)
    assert (selected, dropped + selected) == (len(cars.selected_bands_), cars.n_features_in_)


def test_stability_shows_a_bar_for_each_band(leaves, ax):
    shares = aw.band_stability(aw.CARS(5), *leaves, n_resamples=4)
    bars = aw.plot.BandStabilityDisplay.from_frequencies(shares, ax=ax).bars_
    np.testing.assert_array_equal([s[1] for s in bars.get_segments()], np.c_[shares.index, shares])
