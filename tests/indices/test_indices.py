import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline

import agriweed as aw


@pytest.fixture(scope="module")
def X():
    return aw.datasets.simulate_leaf_spectra(n_plants=4, random_state=0).X


def compute(indices, X, **settings):
    return aw.VegetationIndex(indices, **settings).fit_transform(X)


def by_python(formula, X):
    code = re.sub(r"R(\d+)", r"X[\1]", formula)
    return eval(code, {"X": X, "sqrt": np.sqrt, "log": np.log})


def test_the_default_is_the_studys_163(X):
    result = aw.VegetationIndex().fit_transform(X)
    expected = {
        "TVI": 60 * (X[750] - X[550]) - 100 * (X[670] - X[550]),
        "PRI": (X[531] - X[570]) / (X[531] + X[570]),
        "NPCI": (X[680] - X[430]) / (X[680] + X[430]),
    }
    for a in (724, 738, 750, 764, 776, 790, 802, 814):
        for b in (601, 605, 614, 627, 636, 644, 652, 660, 669, 677):
            expected[f"NDVI_{a}_{b}"] = (X[a] - X[b]) / (X[a] + X[b])
            expected[f"RVI_{a}_{b}"] = X[a] / X[b]
    assert result.shape == (12, 163)
    pd.testing.assert_frame_equal(result, pd.DataFrame(expected), check_like=True)


def test_every_named_index_follows_its_formula(X):
    table, result = aw.VegetationIndex.catalogue(), compute("named", X)
    assert len(compute(["study", "named"], X).columns) >= 163 + 40
    assert table["formula"].is_unique
    assert table["source"].str.fullmatch(r".+ \d{4}").all()
    for name, formula in table["formula"].items():
        np.testing.assert_allclose(result[name], by_python(formula, X))


def test_known_values():
    leaf = pd.DataFrame(
        [[0.04, 0.1, 0.05, 0.15, 0.4, 0.45, 0.45]], columns=[480, 550, 670, 700, 740, 780, 800]
    )
    result = compute(["NDVI", "SAVI", "EVI", "MCARI", "ARI", "REP"], leaf)
    np.testing.assert_allclose(result.iloc[0], [0.8, 0.6, 1 / 1.45, 0.27, 10 / 3, 716])


formulas = st.recursive(
    st.sampled_from(["R500", "R670", "R800", "(R550 * 2)", "(1.5 + R900)"]),
    lambda inner: (
        st.builds("{} {} {}".format, inner, st.sampled_from("+-*/"), inner)
        | st.builds("-({}) ** 2".format, inner)
    ),
    max_leaves=6,
)


@given(formula=formulas)
def test_own_formulas_follow_pythons_arithmetic(X, formula):
    expected = by_python(formula, X)
    if np.isfinite(expected).all():
        np.testing.assert_allclose(compute({"mine": formula}, X)["mine"], expected, atol=1e-12)


def test_formulas_may_be_written_as_papers_print_them(X):
    result = compute({"a": " R753.75^2 \N{MINUS SIGN} abs(R670)\n", "b": "NDVI_900_500"}, X)
    np.testing.assert_allclose(result["a"], X[754] ** 2 - X[670])
    np.testing.assert_allclose(result["b"], (X[900] - X[500]) / (X[900] + X[500]))


def test_a_constant_is_not_taken_for_a_band(X):
    result = compute(["R800 * R670 + R670", "R800 * R670 + 1"], X)
    np.testing.assert_allclose(result.iloc[:, 1] - result.iloc[:, 0], 1 - X[670])


@pytest.mark.parametrize(
    ("indices", "message"),
    [
        ("ndvi", "Did you mean NDVI"),
        ("R6336 / R670", "no band at 6336 nm"),
        ("R2502", "no band at 2502 nm"),
        ("(R800 - R670", "never closed"),
        ("2 (R800 - R670)", r"\* may be missing"),
        ("NIR / R670", "NIR is unknown"),
        ("print(R800)", "print is unknown"),
        ("R800.real", "not plain arithmetic"),
        ("R800 > R670", "not plain arithmetic"),
        ("1 + 2", "uses no band"),
        ("R800" + " + R800" * 400, "2000 characters"),
        ("R800.1 - R800.2", "too coarse"),
        ([], "empty"),
        ([670], "given as text"),
    ],
)
def test_bad_indices_are_named(X, indices, message):
    with pytest.raises(ValueError, match=message):
        compute(indices, X)


def test_a_neighbour_does_not_stand_in_for_a_dropped_band(X):
    with pytest.raises(ValueError, match="no band at 531 nm, needed by PRI"):
        compute("study", X.drop(columns=531))


def test_coarse_bands_are_matched_within_the_tolerance(X):
    assert aw.VegetationIndex("PRI").fit(X.iloc[:, ::4]).bands_used_ == {531: 530, 570: 570}
    camera = X[[842, 668]]
    with pytest.raises(ValueError, match="nearest to 800 nm is 842 nm"):
        compute("NDVI", camera)
    np.testing.assert_allclose(
        compute("R800 / R670", camera, tolerance=50).iloc[:, 0], X[842] / X[668]
    )


def test_uneven_real_bands_give_every_study_index(real_spectra):
    X, _ = real_spectra("peanut_stem_rot")
    result = compute("study", X)
    assert result.shape == (399, 163)
    assert (result.dtypes == np.float32).all()


def test_division_by_zero_gives_zero_and_a_warning(X):
    dark = X.copy()
    dark.iloc[3] = 0
    with pytest.warns(UserWarning, match=r"Set to 0 .*NDVI, SR, NDNI \(row 3\)"):
        result = compute(["NDVI", "SR", "NDNI"], dark)
    assert result.iloc[3].tolist() == [0, 0, 0]
    pd.testing.assert_frame_equal(result.drop(3), compute(["NDVI", "SR", "NDNI"], X.drop(3)))


@pytest.mark.parametrize("step", [aw.SNV(), aw.SavGol(7, 2, 1)])
def test_preprocessed_values_are_refused(X, step):
    with pytest.raises(ValueError, match="need reflectance"):
        make_pipeline(step, aw.VegetationIndex()).fit(X)


def test_transform_refuses_snv_and_percent_too(X):
    fitted = aw.VegetationIndex().fit(X)
    with pytest.raises(ValueError, match="need reflectance"):
        fitted.transform(aw.SNV().fit_transform(X))
    with pytest.raises(ValueError, match="Divide percent by 100"):
        fitted.transform(100 * X)


def test_arrays_need_wavelengths_and_many_rows_give_the_same_values(X):
    with pytest.raises(ValueError, match="needs wavelengths"):
        compute("study", X.to_numpy())
    many = compute("study", np.tile(X, (100, 1)), wavelengths=X.columns)
    np.testing.assert_array_equal(many, np.tile(compute("study", X), (100, 1)))
