import pandas as pd
import pytest

import agriweed as aw
from agriweed.datasets import simulate_leaf_spectra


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
