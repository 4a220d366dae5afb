"""Memory and time to map a 2 GB cube, and a cube a tenth of that size."""

import resource
import tempfile
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from common import publish, run_parts
from sklearn.pipeline import make_pipeline

import agriweed as aw

BANDS = np.linspace(400, 1000, 250)
SAMPLES = 2000


def write_cube(path: Path, leaves: aw.Dataset, n_lines: int) -> np.ndarray:
    """Write simulated crop rows, weed patches and soil, line by line; return the true codes."""
    rng = np.random.default_rng(0)
    spectra = np.vstack([aw.Resample(BANDS).fit_transform(leaves.X), 0.05 + BANDS / 5000])
    spectra = (10_000 * spectra).astype(np.int16)
    line, sample = np.ogrid[:n_lines, :SAMPLES]
    is_weed = np.sin(line / 41) * np.sin(sample / 67) > 0.6
    truth = np.where(is_weed, 3, np.where(sample % 100 < 45, 2, 1)).astype(np.uint8)
    crop, weed = np.flatnonzero(leaves.y == "crop"), np.flatnonzero(leaves.y != "crop")
    with path.open("wb") as file:
        for codes in truth:
            rows = np.choose(codes - 1, [-1, rng.choice(crop, SAMPLES), rng.choice(weed, SAMPLES)])
            file.write(spectra[rows].T.tobytes())
    path.with_suffix(".hdr").write_text(
        f"ENVI\nsamples = {SAMPLES}\nlines = {n_lines}\nbands = {len(BANDS)}\ndata type = 2\n"
        "interleave = bil\nbyte order = 0\nreflectance scale factor = 10000\n"
        f"wavelength = {{{', '.join(map(str, BANDS))}}}\n"
    )
    return truth


def measure(model_path: Path, cube: Path) -> tuple[np.ndarray, float, int, int]:
    model = aw.load(model_path)
    start = time.perf_counter()
    aw.map_cube(model, cube, verbose=False).save(cube, overwrite=True)
    seconds = time.perf_counter() - start
    # Tracing slows the work several times over, so it gets a run of its own.
    tracemalloc.start()
    weed_map = aw.map_cube(model, cube, verbose=False)
    weed_map.save(cube, overwrite=True)
    resident = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return weed_map.codes, seconds, tracemalloc.get_traced_memory()[1], resident


def cubes() -> None:
    training = aw.datasets.simulate_leaf_spectra(n_plants=165, random_state=0)
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        model_path, cube = Path(folder, "model.agriweed"), Path(folder, "cube.img")
        for n_lines, last in (
            (215, aw.PLSDAClassifier()),
            (215, aw.SpectralEnsembleClassifier()),
            (2150, aw.PLSDAClassifier()),
        ):
            model = make_pipeline(aw.Resample(BANDS), last).fit(training.X, training.y)
            aw.save(model, model_path)
            truth = write_cube(cube, training, n_lines)
            # A fresh process, so that its peak is this job's alone.
            with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
                codes, seconds, allocated, resident = pool.submit(
                    measure, model_path, cube
                ).result()
            rows.append(
                {
                    "Cube": f"{cube.stat().st_size / 1e9:.2f} GB, {n_lines} x {SAMPLES} x 250",
                    "Model": type(last).__name__,
                    "Seconds": f"{seconds:.1f}",
                    "Peak allocated, MB": f"{allocated / 1e6:.0f}",
                    "Peak resident, MB": f"{resident / 1e6:.0f}",
                    "Pixels as drawn": f"{(codes == truth).mean():.1%}",
                }
            )
    publish(
        "mapping",
        pd.DataFrame(rows),
        "Simulated int16 BIL cubes, about half plants, mapped and saved in a fresh process; a "
        "second run under tracemalloc gives the allocated figure. Resident memory includes the "
        "libraries. The pixels are the 495 training spectra, so the last column checks the "
        "plumbing and says nothing of accuracy.",
    )


if __name__ == "__main__":
    run_parts(cubes)
