"""Save small models of simulated data, which every later release must still open.

Run ``python tests/persistence/store_models.py`` before a release. It writes the folder of the
current version under ``stored/``, and leaves those of earlier versions alone.
"""

from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline

import agriweed as aw


def spectral_models():
    cleaning = aw.SpliceCorrection(), aw.BandRange(400, 2400), aw.Resample(40, fwhm=40)
    return {
        "plsda": make_pipeline(*cleaning, aw.SavGol(5), aw.SNV(), aw.PLSDAClassifier()),
        "ensemble": make_pipeline(aw.Resample(50), aw.SpectralEnsembleClassifier()),
        "cautious": aw.CautiousClassifier(
            make_pipeline(aw.MSC(), aw.SPA(max_bands=5), aw.PLSDAClassifier()), cv=2
        ),
        "forest": make_pipeline(
            aw.MovingAverage(),
            aw.CARS(n_runs=5, random_state=0),
            RandomForestClassifier(3, random_state=0),
        ),
        "torch_deepbgs": make_pipeline(
            aw.Resample(50),
            aw.DeepBGSClassifier(max_epochs=3, lstm_units=8, verbose=False, random_state=0),
        ),
    }


def photo_model():
    return aw.TransferImageClassifier(
        "vgg19",
        weights=None,
        layers="block1_pool",
        image_size=32,
        precision="float32",
        cache=False,
        verbose=False,
        random_state=0,
    )


def simulated_photos():
    y = np.array(["ryegrass", "wheat"] * 6)
    colours = np.where(y[:, None] == "wheat", (120, 130, 60), (100, 140, 70))
    photos = np.random.default_rng(0).normal(colours[:, None, None], 30, (len(y), 32, 32, 3))
    return photos.clip(0, 255).astype(np.uint8), y


def store(folder, name, model, X, y):
    aw.save(model.fit(X, y), folder / f"{name}.agriweed")
    X = np.asarray(X[:4])
    expected = {"probabilities": model.predict_proba(X), "classes": model.classes_}
    if hasattr(model, "assess"):
        expected["not_sure"] = model.assess(X)["not_sure"]
    np.savez_compressed(folder / f"{name}.npz", X=X, **expected)


def main():
    folder = Path(__file__).parent / "stored" / aw.__version__
    folder.mkdir(parents=True, exist_ok=True)
    leaves = aw.datasets.simulate_leaf_spectra(n_plants=12, n_classes=3, random_state=0)
    for name, model in spectral_models().items():
        store(folder, name, model, leaves.X.iloc[:, ::10], leaves.y)
    store(folder, "keras_photos", photo_model(), *simulated_photos())


if __name__ == "__main__":
    main()
