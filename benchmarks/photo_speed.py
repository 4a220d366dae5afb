"""Time and memory for photos. Each model runs in a new process, with an empty feature cache."""

import io
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATA, best_seconds, publish, run_parts
from PIL import Image
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import agriweed as aw
from agriweed.photos._batches import stream_pixels

FULL_SIZE = sorted((DATA / "photos" / "fullsize").iterdir())


def in_new_process(job, *arguments):
    """Return job(cache_folder, *arguments)."""
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as cache, ProcessPoolExecutor(1, spawn) as pool:
        return pool.submit(job, cache, *arguments).result()


def seconds(job, *arguments):
    start = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - start


def maize_weeds():
    photos = aw.read_photos(DATA / "photos" / "maize_weeds", find_duplicates=False)
    return photos.X, photos.y


def plain_pillow(paths, size=299):
    return np.stack([Image.open(path).convert("RGB").resize((size, size)) for path in paths])


class Baseline:
    """InceptionResNetV2's pooled last layer, in plain Keras, under a ridge classifier."""

    def fit(self, X, y):
        import keras

        # Random weights take the same time to run, and spare the baseline the time to load any.
        network = keras.applications.InceptionResNetV2(
            include_top=False, weights=None, input_shape=(299, 299, 3), pooling="avg"
        )
        embed = FunctionTransformer(
            lambda X: network.predict(plain_pillow(X) / 127.5 - 1, verbose=0)
        )
        self.model = make_pipeline(embed, StandardScaler(), RidgeClassifierCV()).fit(X, y)

    def predict(self, X):
        return self.model.predict(X)


def time_fit_and_predict(cache, ours):
    X, y = maize_weeds()
    model = aw.TransferImageClassifier(cache=cache) if ours else Baseline()
    fit, predict = seconds(model.fit, X[::3], y[::3]), seconds(model.predict, X[1::6])
    arrays = [np.asarray(Image.open(path)) for path in X[2::25]]
    from_arrays = seconds(model.predict, arrays if ours else [as_file(a) for a in arrays])
    one = min(seconds(model.predict, [path]) for path in X[5:30:6])
    return fit, predict, from_arrays, one


def as_file(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "BMP")
    return file


def speed():
    runs = [
        [in_new_process(time_fit_and_predict, ours) for ours in (False, True)] for _ in range(2)
    ]
    theirs, ours = np.min(runs, axis=0)
    jobs = ["Fit, 264 files", "Predict, 132 files", "Predict, 32 in memory", "Predict, 1 file"]
    publish(
        "photo_speed",
        comparison(jobs, "Baseline", theirs, ours),
        "`TransferImageClassifier()` against InceptionResNetV2's last layer in plain Keras, in "
        "float32, on maize_weeds with an empty feature cache. The fit includes importing "
        "TensorFlow and building the network. Best of two alternating runs.",
    )


def comparison(jobs, peer, theirs, ours):
    times = pd.DataFrame({f"{peer} (s)": theirs, "agriweed (s)": ours}).map("{:.3g}".format)
    ratios = [f"{ratio:.1f}x" for ratio in np.divide(theirs, ours)]
    return times.assign(Ratio=ratios).set_axis(jobs).reset_index(names="Job")


def time_search(cache, search):
    model = aw.TransferImageClassifier(cache=cache)
    if search:
        grid = {"alpha": [0.01, 0.03, 0.1, 0.3, 1, 3]}
        model = GridSearchCV(model, grid, cv=StratifiedKFold(5, shuffle=True, random_state=101))
    return seconds(model.fit, *maize_weeds())


def search():
    one, whole = (in_new_process(time_search, search) for search in (False, True))
    row = {"One fit (s)": f"{one:.1f}", "Search (s)": f"{whole:.1f}", "Ratio": f"{whole / one:.2f}"}
    publish(
        "photo_search",
        pd.DataFrame([row]),
        "A 5-fold `GridSearchCV` over six values of `alpha`, with its refit, against one default "
        "fit. Both start with an empty cache, on the 792 photos of maize_weeds.",
    )


def reading():
    jobs = {
        "4 JPEGs, one `load_photo` at a time": (
            FULL_SIZE,
            lambda X: [aw.load_photo(x, 299) for x in X],
        ),
        "16 JPEGs, as the estimators read them": (
            FULL_SIZE * 4,
            lambda X: [*stream_pixels(X, 299, 8)],
        ),
    }
    theirs = [best_seconds(lambda X=X: plain_pillow(X), 3) for X, _ in jobs.values()]
    ours = [best_seconds(lambda X=X, read=read: read(X), 3) for X, read in jobs.values()]
    publish(
        "photo_reading",
        comparison(list(jobs), "Pillow", theirs, ours),
        "Camera originals of 8 to 24 megapixels, read at 299 px, against `Image.open(...).resize`. "
        "Best of three.",
    )


def resident_gigabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e9


def fit_large_photos(cache, folder):
    photos = aw.read_photos(folder, find_duplicates=False)
    duration = seconds(aw.TransferImageClassifier(cache=cache).fit, photos.X, photos.y)
    return duration, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def fit_ten_times(cache, settings):
    X, y = maize_weeds()
    sizes = []
    for start in range(10):
        model = aw.TransferImageClassifier(cache=cache, random_state=start, **settings)
        model.fit(X[start::50], y[start::50]).predict(X[:8])
        sizes.append(resident_gigabytes())
    return sizes


def memory():
    large = io.BytesIO()
    Image.open(FULL_SIZE[0]).resize((8000, 6000)).save(large, "JPEG", quality=90)
    with tempfile.TemporaryDirectory() as folder:
        for number in range(542):
            path = Path(folder, str(number % 5), f"{number}.jpg")
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(large.getvalue() + str(number).encode())
        duration, peak = in_new_process(fit_large_photos, folder)
    rows = {f"Default fit on 542 photos of 48 MP ({duration:.0f} s), at its peak": f"{peak:.2f}"}
    tuning = {"fine_tune_from": -1, "layers": "block4", "max_epochs": 1, "validation_fraction": 0}
    for kind, settings in {"default fit": {}, "fine-tuning run": tuning}.items():
        sizes = in_new_process(fit_ten_times, settings)
        rows[f"After {kind} 1, 5 and 10"] = ", ".join(f"{sizes[n - 1]:.2f}" for n in (1, 5, 10))
    publish(
        "photo_memory",
        pd.DataFrame(rows.items(), columns=["Job", "Memory (GB)"]),
        "Resident memory of the whole process. The 48 MP files are one real photo, enlarged, with "
        "different trailing bytes so that each is decoded. The repeated fits take 16 new photos "
        "each; fine-tuning trains the last of DINOv2's first four blocks for one epoch.",
    )


if __name__ == "__main__":
    run_parts(speed, search, reading, memory)
