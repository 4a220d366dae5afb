import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from spectral.io import envi

import agriweed as aw
from agriweed.cli import main

DATA = aw.datasets.simulate_leaf_spectra(24, random_state=0)
SPECTRA = DATA.X.iloc[:, ::25]
LABELS = np.where(DATA.y == "crop", "Rice", "=1+1")


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.meta.assign(species=LABELS).join(SPECTRA).to_csv("leaves.csv", index=False)


@pytest.fixture
def run(capsys):
    def run(line, *more, code=0):
        assert main([*line.split(), *map(str, more)]) == code
        printed = capsys.readouterr()
        return printed.err if code else printed.out

    return run


def test_help_loads_nothing_slow():
    code = (
        "import sys, agriweed.cli as cli\n"
        "cli.build_parser().format_help()\n"
        "assert not {'numpy', 'pandas', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    helped = subprocess.run(
        [sys.executable, "-m", "agriweed", "map", "--help"], capture_output=True, text=True
    )
    assert "Example: agriweed map" in helped.stdout


@pytest.mark.torch
def test_the_demo_learns_and_says_that_it_is_simulated(run):
    printed = run("demo")
    assert "simulated" in printed
    assert float(printed.split("balanced_accuracy")[1].split()[0]) > 0.8


def test_evaluate_prints_what_the_library_gives(run, tmp_path):
    printed = run(
        "evaluate leaves.csv --label species --group plant "
        "--crop rice --report r.html --predictions p.csv"
    )
    expected = aw.evaluate(aw.SpectralEnsembleClassifier(), SPECTRA, LABELS, groups=DATA.groups)
    assert printed.strip() == repr(expected)
    assert "Rice with each set of weeds" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert pd.read_csv("p.csv")["p_Rice"].tolist() == pytest.approx(
        expected.probabilities["Rice"], abs=1e-4
    )


def test_evaluate_on_a_held_out_batch(run):
    printed = run("evaluate leaves.csv --label species --model plsda --test batch=2")
    assert printed.startswith("24 predictions from a fixed test set, after training on 48")


@pytest.mark.parametrize("model", ["ensemble", "svm"])
def test_train_then_predict_flags_a_stranger(run, model):
    run(
        "train leaves.csv --label species --group plant "
        f"--model {model} --cv 2 --exclude 1350-1450 -o m"
    )
    new = SPECTRA.iloc[[0, 3, 6]].copy()
    new.iloc[2] = np.linspace(0.05, 0.4, new.shape[1])
    new.to_csv("new.csv", index=False)
    table = pd.read_csv(io.StringIO(run("predict m new.csv")))
    assert table["source"].tolist() == ["new.csv"] * 3
    assert table["class"].tolist()[:2] == ["Rice", "'=1+1"]
    assert table["unfamiliar"].tolist() == [False, False, True]
    assert table["not_sure"].iloc[2]
    assert (table["p_Rice"] + table["p_=1+1"]).tolist() == pytest.approx([1] * 3)


def test_predict_refuses_another_grid_unless_told_to_resample(run):
    aw.save(aw.PLSDAClassifier().fit(SPECTRA, DATA.y), "m")
    DATA.X.to_csv("fine.csv", index=False)
    assert "--resample" in run("predict m fine.csv", code=1)
    run("predict m fine.csv --resample -o p.csv")
    assert pd.read_csv("p.csv")["class"].tolist() == aw.load("m").predict(SPECTRA).tolist()


def test_train_then_predict_on_real_instrument_files(run, data_dir):
    scans = data_dir / "spectra" / "rice_phutho_scans"
    run(
        "train -o m --label series --group series,plot --pattern",
        r"_(?P<series>[TJ])(?P<plot>\d+)\.",
        scans,
    )
    run("predict -o p.csv m", scans)
    table = pd.read_csv("p.csv")
    assert len(table) == len(list(scans.iterdir()))
    assert (table["source"].str.extract(r"_([TJ])\d")[0] == table["class"]).mean() > 0.9


def test_map_a_cube(run, tmp_path):
    run("train leaves.csv --label species --group plant --model plsda --range 400-1000 -o m")
    camera = SPECTRA.loc[:, 400.0:1000.0]
    cube = camera.to_numpy(dtype="float32")[:6].reshape(2, 3, -1).copy()
    cube[0, 0] = np.where(camera.columns > 700, 0.9, 0.01)
    envi.save_image("cube.hdr", cube, metadata={"wavelength": camera.columns.tolist()})
    run("map m cube.hdr -o plain")
    assert pd.read_csv("plain_cover.csv")["pixels"].iloc[2:].sum() == 6
    run("map m cube.hdr -o careful --not-sure")
    pixels = pd.read_csv("careful_cover.csv").set_index("class")["pixels"]
    assert pixels[["not sure", "Rice", "'=1+1"]].tolist() == [1, 2, 3]
    assert "exists" in run("map m cube.hdr -o plain", code=1)


@pytest.mark.keras
def test_photos_from_folder_to_report_prediction_and_map(run, tmp_path, data_dir):
    for name in ("Maize", "Portulaca"):
        (tmp_path / "field" / name).mkdir(parents=True)
        for photo in sorted((data_dir / "photos" / "maize_weeds" / name).iterdir())[:8]:
            (tmp_path / "field" / name / photo.name).write_bytes(photo.read_bytes())
    assert "groups whole" in run("evaluate field --cv 2 --report r.html")
    assert "Worst photos" in (tmp_path / "r.html").read_text(encoding="utf-8")
    run("train field --cv 2 -o m")
    run("predict m field -o p.csv")
    table = pd.read_csv("p.csv")
    assert table["class"].tolist() == ["Maize"] * 8 + ["Portulaca"] * 8
    Image.open(table["source"][0]).save("plot.png")
    run("map m plot.png -o plot")
    assert pd.read_csv("plot_cover.csv").set_index("class").loc["Maize", "share_of_plants"] == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate leaves.csv", "--label: "),
        ("evaluate leaves.csv --label kind", "species"),
        ("evaluate absent.csv --label species", "absent.csv"),
        ("evaluate leaves.csv --label species --model cnn", "'deepbgs'"),
        ("evaluate leaves.csv --label species --group batch", "Use --cv 3"),
        ("evaluate leaves.csv --label species --test batch=9", "it holds 0, 1, 2"),
        ("evaluate leaves.csv --label species --crop oat", "No class is called 'oat'"),
        ("evaluate leaves.csv --label species --report no/r.html", "not a writable folder"),
        ("train leaves.csv --label species -o leaves.csv --overwrite", "is an input"),
        ("predict leaves.csv leaves.csv", "leaves.csv"),
    ],
)
def test_errors_are_one_line(run, line, message):
    (error,) = run(line, code=1).splitlines()
    assert error.startswith("agriweed: error: ")
    assert message in error


def test_nothing_is_overwritten_unless_asked(run, tmp_path):
    (tmp_path / "m").write_text("mine")
    line = "train leaves.csv --label species --model plsda -o m"
    assert "--overwrite" in run(line, code=1)
    assert (tmp_path / "m").read_text() == "mine"
    run(f"{line} --overwrite")
    assert aw.load("m").classes_.tolist() == ["=1+1", "Rice"]
