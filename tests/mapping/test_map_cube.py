import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from spectral.io import envi

import agriweed as aw
from agriweed.mapping import WeedMap, _codes, _cube
from agriweed.plot._map import WeedMapDisplay

CAMERA = np.arange(400.0, 1001, 5)
MAP_INFO = ["UTM", "1", "1", "384342.37", "5818392.35", "0.5", "0.5", "33", "North", "WGS-84"]


@pytest.fixture(scope="module")
def leaves():
    return aw.datasets.simulate_leaf_spectra(n_plants=30, noise=1e-4, random_state=0)


@pytest.fixture(scope="module")
def model(leaves):
    steps = aw.SpliceCorrection(), aw.BandRange(400, 1000), aw.SNV(), RidgeClassifier(0.1)
    return make_pipeline(*steps).fit(leaves.X, leaves.y)


@pytest.fixture
def scene(leaves):
    """The training leaves as a camera sees them, a row of soil and a corner of no data."""
    pixels = leaves.X[CAMERA].to_numpy().reshape(9, 10, -1).copy()
    truth = np.where(leaves.y == "crop", 2, 3).reshape(9, 10)
    pixels[4], truth[4] = 0.1 + CAMERA / 5000, 1
    pixels[0, 0], truth[0, 0] = 0, 0
    return pixels, truth


@pytest.fixture
def save_cube(tmp_path):
    def save(pixels, fields=(), **options):
        metadata = {"wavelength": CAMERA, **dict(fields)}
        envi.save_image(
            str(tmp_path / "plot.hdr"), pixels, metadata=metadata, force=True, **options
        )
        return tmp_path / "plot.hdr"

    return save


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
@pytest.mark.parametrize("pixels_at_once", [3, 25, 1000])
def test_every_layout_and_block_size(
    model, scene, save_cube, monkeypatch, interleave, pixels_at_once
):
    monkeypatch.setattr(_cube, "_MOST_PIXELS_AT_ONCE", pixels_at_once)
    monkeypatch.setattr(_codes, "PREVIEW_PIXELS", 4)
    pixels, truth = scene
    stored = (pixels * 10_000).astype(np.int16)
    path = save_cube(
        stored, {"reflectance scale factor": 10_000}, interleave=interleave, byteorder=1
    )
    result = aw.map_cube(model, path.with_suffix(".img"))
    np.testing.assert_array_equal(result.codes, truth)
    assert result.names == ["no data", "soil", "crop", "weed_1"]
    np.testing.assert_array_equal(result.preview.any(axis=2), truth[::3, ::3] > 0)


def test_no_data_bad_bands_and_micrometres(model, scene, save_cube):
    pixels, truth = scene
    pixels[2, 2], pixels[2, 3, 7], pixels[2, 4, 8], truth[2, 2:5] = -9999, -9999, np.nan, 0
    pixels[..., 90], pixels[..., 100] = 77, 0
    pixels[0, 0] = 0
    fields = {
        "wavelength": CAMERA[::-1] / 1000,
        "bbl": (np.arange(121) != 90)[::-1].astype(int),
        "data ignore value": -9999,
    }
    result = aw.map_cube(model, save_cube(pixels[..., ::-1], fields))
    np.testing.assert_array_equal(result.codes, truth)


def test_a_guessed_scale_is_announced(model, scene, save_cube):
    path = save_cube((scene[0] * 10_000).astype(np.uint16))
    with pytest.warns(UserWarning, match="10000 is taken as full"):
        guessed = aw.map_cube(model, path)
    np.testing.assert_array_equal(guessed.codes, aw.map_cube(model, path, scale=10_000).codes)


def test_a_cameras_own_bands_are_not_smoothed_twice(leaves, save_cube):
    class Recorder(RidgeClassifier):
        def predict(self, X):
            self.seen_ = np.asarray(X)
            return super().predict(X)

    model = make_pipeline(aw.Resample(CAMERA, fwhm=30), Recorder()).fit(leaves.X, leaves.y)
    pixels = model[0].transform(leaves.X).to_numpy()
    aw.map_cube(model, save_cube(pixels.reshape(9, 10, -1)))
    np.testing.assert_allclose(model[-1].seen_, pixels, rtol=1e-6)


def test_a_cautious_classifier_maps_as_the_model_inside(leaves, scene, save_cube):
    inner = make_pipeline(aw.BandRange(400, 1000), aw.SNV(), aw.PLSDAClassifier(5))
    model = aw.CautiousClassifier(inner, cv=2).fit(leaves.X, leaves.y)
    path = save_cube(scene[0])
    np.testing.assert_array_equal(
        aw.map_cube(model, path).codes, aw.map_cube(model.estimator_, path).codes
    )


def test_without_a_soil_mask(model, scene, save_cube):
    codes = aw.map_cube(model, save_cube(scene[0]), min_ndvi=None).codes
    np.testing.assert_array_equal(codes > 1, scene[1] > 0)


def test_models_that_do_not_fit(leaves, scene, save_cube):
    path, plain = save_cube(scene[0]), RidgeClassifier().fit(leaves.X[CAMERA], leaves.y)
    for model, cause in (
        (aw.PLSDAClassifier(2).fit(leaves.X, leaves.y), "1006-2500 nm.*covers 400-1000.*BandRange"),
        (plain, "wavelengths="),
        (RidgeClassifier(), "not fitted"),
        ("model.agriweed", "agriweed.load"),
    ):
        with pytest.raises(ValueError, match=cause):
            aw.map_cube(model, path)
    assert aw.map_cube(plain, path, wavelengths=CAMERA).codes[4].tolist() == [1] * 10


def test_cubes_that_cannot_be_mapped(model, scene, save_cube):
    with pytest.raises(ValueError, match="only zeros"):
        aw.map_cube(model, save_cube(0 * scene[0]))
    with pytest.raises(ValueError, match="min_ndvi=None"):
        aw.map_cube(model, save_cube(scene[0], {"wavelength": CAMERA + 600}))
    path = save_cube(scene[0])
    path.with_suffix(".img").write_bytes(b"cut")
    with pytest.raises(ValueError, match=r"plot\.hdr.*cut short"):
        aw.map_cube(model, path)


def test_the_files_keep_codes_cover_and_coordinates(model, scene, save_cube, tmp_path):
    pixels, truth = scene
    fields = {"map info": MAP_INFO, "coordinate system string": '{PROJCS["a",GEOGCS["b"]]}'}
    result = aw.map_cube(model, save_cube(pixels, fields))
    picture, table, _, header = result.save(tmp_path / "out" / "plot")
    image = envi.open(str(header))
    np.testing.assert_array_equal(image.read_band(0), truth)
    assert image.metadata["map info"] == MAP_INFO
    assert image.metadata["class names"] == result.names
    assert '{PROJCS["a",GEOGCS["b"]]}' in header.read_text()
    cover, counts = pd.read_csv(table), np.bincount(truth.ravel())
    np.testing.assert_allclose(cover["cover"][1:], counts[1:] / 89)
    np.testing.assert_allclose(cover["area_m2"], counts / 4)
    with Image.open(picture) as drawn:
        assert {(0, 158, 115), (213, 94, 0)} <= {
            rgb for _, rgb in drawn.convert("RGB").getcolors(10**6)
        }


def test_nothing_is_overwritten_unless_asked(model, scene, save_cube, tmp_path):
    result = aw.map_cube(model, save_cube(scene[0]))
    (tmp_path / "a_cover.csv").write_text("mine")
    with pytest.raises(ValueError, match=r"a_cover\.csv already exist"):
        result.save(tmp_path / "a")
    assert [path.read_text() for path in tmp_path.glob("a_*")] == ["mine"]
    assert sorted(result.save(tmp_path / "a", overwrite=True)) == sorted(tmp_path.glob("a_*"))


def test_class_names_stay_text(tmp_path):
    names = ["no data", "soil", "=1+1", "_x", r"$\frac$", "a,b}\nc"]
    result = WeedMap(np.arange(6, dtype=np.uint8)[None], names, np.zeros((1, 6, 3), np.uint8), {})
    _, table, _, header = result.save(tmp_path / "a")
    assert pd.read_csv(table)["class"][2] == "'=1+1"
    assert envi.read_envi_header(str(header))["class names"] == [*names[:-1], "a b c"]
    legend = WeedMapDisplay(result).plot(Figure().subplots()).ax_.get_legend()
    assert [text.get_text().split("  ")[0] for text in legend.get_texts()] == names


@pytest.mark.filterwarnings("ignore:The cube's header gives no usable scale")
def test_real_cubes(data_dir, model):
    folder = data_dir / "formats"
    library = folder / "envi_sli" / "library_berlin"
    data = aw.read_spectra(f"{library}.sli", "level_1", side_table=f"{library}.csv")
    urban = aw.PLSDAClassifier(5).fit(data.X, data.y)
    result = aw.map_cube(urban, folder / "envi_cube" / "envi", min_ndvi=None)
    pixels = envi.open(str(folder / "envi_cube" / "envi.hdr")).open_memmap().reshape(70, -1)
    assert (
        np.array(result.names)[result.codes.ravel()].tolist()
        == urban.predict(pixels / 1e4).tolist()
    )
    assert result.cover["area_m2"].sum() == 70 * 900
    corn = aw.map_cube(model, folder / "envi_cube" / "corn-kernel-hyperspectral.hdr")
    assert corn.codes.shape == (31, 43)


def test_not_sure_marks_odd_plants_when_the_cube_lacks_bands_that_the_model_cuts(tmp_path):
    leaves = aw.datasets.simulate_leaf_spectra(30, random_state=0)
    steps = make_pipeline(aw.BandRange(400, 1000), LogisticRegression(C=1e4, max_iter=1000))
    model = aw.CautiousClassifier(steps, error_rate=0.2).fit(leaves.X, leaves.y)
    pixels = leaves.X.iloc[:6].copy()
    pixels.loc[0, 500.0:560.0] += 0.3
    seen = pixels.loc[:, 400.0:1000.0]
    path = tmp_path / "plot.hdr"
    envi.save_image(str(path), seen.to_numpy()[None], metadata={"wavelength": list(seen.columns)})

    weeds = aw.map_cube(model, path, not_sure=True)
    answers = model.assess(pixels)
    expected = answers["class"].mask(answers["not_sure"], "not sure").tolist()
    assert [weeds.names[code] for code in weeds.codes[0]] == expected
    assert expected[0] == "not sure"
    assert set(expected) != {"not sure"}
    assert "not sure" not in aw.map_cube(model, path).names
    with pytest.raises(ValueError, match="needs a CautiousClassifier"):
        aw.map_cube(model.estimator_, path, not_sure=True)
