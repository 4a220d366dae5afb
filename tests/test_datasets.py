import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest

import agriweed as aw
from agriweed.datasets import _parthenium, simulate_leaf_spectra, simulate_photos


def test_the_seed_decides_the_spectra():
    first, again, other = (simulate_leaf_spectra(4, random_state=seed).X for seed in (1, 1, 2))
    pd.testing.assert_frame_equal(first, again)
    assert not first.equals(other)


def test_spectra_look_like_green_leaves():
    leaf = simulate_leaf_spectra(30, n_classes=5, random_state=0).X.median()
    assert leaf.between(0, 0.7).all()
    assert leaf[550] > 1.5 * max(leaf[450], leaf[675])
    assert leaf[800] > 5 * leaf[675]
    assert leaf[1450] < 0.7 * min(leaf[1280], leaf[1660])
    assert leaf[1935] < leaf[2200]


def test_every_batch_holds_every_class_and_each_plant_one():
    meta = simulate_leaf_spectra(18, n_classes=3, random_state=0).meta
    assert (pd.crosstab(meta["batch"], meta["species"]) == 6).all(axis=None)
    assert (meta.groupby("plant")[["species", "batch"]].nunique() == 1).all(axis=None)


def test_classes_can_be_learned():
    data = simulate_leaf_spectra(40, random_state=0)
    assert (
        aw.evaluate(aw.PLSDAClassifier(), data.X, data.y, groups=data.groups).scores["accuracy"]
        > 0.85
    )


def test_a_huge_request_is_refused():
    with pytest.raises(ValueError, match="200000"):
        simulate_leaf_spectra(10**9)


def test_simulated_broad_leaves_cover_more_soil_than_grasses():
    photos = simulate_photos(40, n_classes=4, size=48, random_state=0)
    green = (
        pd.Series((photos.X[..., 1] > photos.X[..., 0]).mean(axis=(1, 2))).groupby(photos.y).mean()
    )
    assert 0 < 2 * green[["wheat", "ryegrass"]].max() < green[["dock", "chickweed"]].min() < 0.5
    np.testing.assert_array_equal(
        photos.X, simulate_photos(40, n_classes=4, size=48, random_state=0).X
    )


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A file on a loopback server, which stands in for the authors' repository."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setattr(_parthenium, "_URL", f"http://127.0.0.1:{server.server_port}/table.csv")
        yield tmp_path / "table.csv"
        server.shutdown()


def test_parthenium_is_downloaded_once(served, data_dir, real_spectra):
    served.write_bytes((data_dir / "spectra" / "parthenium.csv").read_bytes())
    np.testing.assert_allclose(
        aw.datasets.fetch_parthenium().X, real_spectra("parthenium")[0], atol=1e-6
    )
    served.unlink()
    assert len(aw.datasets.fetch_parthenium().y) == 149


@pytest.mark.parametrize(
    ("content", "message"), [(None, "404"), (b"species,400\nPH,1\n", "checksum")]
)
def test_a_missing_or_changed_download_is_refused_and_not_kept(served, content, message, tmp_path):
    if content:
        served.write_bytes(content)
    with pytest.raises(OSError, match=f"(?s){message}.*save that file as"):
        aw.datasets.fetch_parthenium(tmp_path / "kept")
    assert not list((tmp_path / "kept").iterdir())
