"""The time to classify one sample with a model that is already fitted and in use."""

import timeit
from functools import partial

import numpy as np
import pandas as pd
from common import DATA, duration, publish, run_parts
from PIL import Image
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sweep import classifier_list, leaves

import agriweed as aw
from agriweed.spectra.networks import ARCHITECTURES


def median_times(model, inputs):
    """Time the model on the first two inputs, and in a Pipeline on the second."""
    calls = [partial(getattr(model, "assess", model.predict), X) for X in inputs]
    calls.append(partial(make_pipeline(model).predict, inputs[1]))
    return [duration(np.median(timeit.repeat(call, number=1, repeat=31))) for call in calls]


def latency():
    data = leaves(600)
    scan = data.X.iloc[:1]
    rows = {}
    others = [aw.SpectralNetClassifier(name, verbose=False) for name in ARCHITECTURES[1:]]
    for model in [*classifier_list(), *others]:
        model, name = clone(model), type(model).__name__
        if "max_epochs" in model.get_params():
            # How long a network was trained makes no difference to its speed.
            model.set_params(max_epochs=1)
        if isinstance(model, aw.SpectralNetClassifier):
            name += f'("{model.architecture}")'
        rows[f"`{name}`"] = median_times(model.fit(data.X, data.y), [scan.to_numpy(), scan])

    photos = aw.read_photos(DATA / "photos" / "sesame_weeds", find_duplicates=False)
    inputs = [[np.asarray(Image.open(photos.X[1]))], photos.X[1:2]]
    for backbone in ("dinov2_small", "inception_resnet_v2", "efficientnet_b0", "xception", "vgg19"):
        # Random weights take as long to run, and need no download.
        model = aw.TransferImageClassifier(backbone, weights=None, cache=False, verbose=False)
        model.fit(photos.X[[0, -1]], photos.y[[0, -1]])
        rows[f'`TransferImageClassifier("{backbone}")`'] = median_times(model, inputs)
    table = pd.DataFrame.from_dict(
        rows, "index", columns=["Array", "DataFrame or path", "Pipeline"]
    )
    publish(
        "latency",
        table.reset_index(names="Classifier"),
        "The median of 31 calls of `predict`. `CautiousClassifier` wraps PLS-DA, and outside the "
        "Pipeline is timed on `assess`. The spectral models were fitted on the 600 rows above. The "
        "photo is a JPEG of 320 px, with the feature cache off.",
    )


if __name__ == "__main__":
    run_parts(latency)
