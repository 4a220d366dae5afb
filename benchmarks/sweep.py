"""Every spectral feature through each interface, on a small, a usual and a tenfold input."""

import io
from functools import cache, partial

import numpy as np
import pandas as pd
from common import DATA, by_size, duration, publish, quickest, run_parts
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from spectral.io import envi

import agriweed as aw

SIZES = (60, 600, 6000)
INPUT = (
    "Simulated float64 spectra of six classes, on the 965 uneven bands of a real Spectra Vista "
    "file. Each time is the best of as many runs as fit in a second, or of one."
)


@cache
def leaves(n_rows):
    axis = aw.read_spectra(DATA / "formats" / "sig" / "BNL13001_000_moc.sig").X.columns
    axis = axis[(axis >= 350) & (axis <= 2500)]
    data = aw.datasets.simulate_leaf_spectra(
        n_rows // 2, n_classes=6, scans_per_plant=2, noise=0.01, random_state=71
    )
    return aw.Dataset(aw.Resample(axis).fit_transform(data.X), data.y, data.groups, data.meta)


def interfaces(estimator, X):
    """Pair a fresh estimator with its input: an array, a DataFrame, and that in a Pipeline."""
    for_array = clone(estimator)
    if "wavelengths" in estimator.get_params():
        for_array.set_params(wavelengths=X.columns.to_numpy())
    return [
        (for_array, np.ascontiguousarray(X)),
        (clone(estimator), X),
        (make_pipeline(clone(estimator)), X),
    ]


def transformer_peers(nm):
    from chemotools.derivative import SavitzkyGolay
    from chemotools.feature_selection import RangeCut
    from chemotools.scatter import MultiplicativeScatterCorrection, StandardNormalVariate
    from chemotools.smooth import MeanFilter
    from scipy.interpolate import make_interp_spline

    grid = np.arange(400.0, 2401, 5)
    return [
        (aw.BandRange(400, 2400), "chemotools", RangeCut(400, 2400, nm).fit_transform),
        (aw.SNV(), "chemotools", StandardNormalVariate().fit_transform),
        (aw.MSC(), "chemotools", MultiplicativeScatterCorrection().fit_transform),
        (aw.MovingAverage(), "chemotools", MeanFilter(7).fit_transform),
        (aw.SavGol(11, 2, 1), "chemotools", SavitzkyGolay(11, 2, 1).fit_transform),
        (aw.Resample(grid), "scipy", lambda X: make_interp_spline(nm, X, k=1, axis=1)(grid)),
        (aw.SpliceCorrection(), None, None),
        (aw.Subsequence2D(), None, None),
        (aw.VegetationIndex(tolerance=2), None, None),
        (aw.SPA(verbose=False), None, None),
        (aw.CARS(verbose=False), None, None),
        (aw.TSNEEmbedding(verbose=False), None, None),
    ]


def transformers():
    rows = []
    for step, peer, theirs in transformer_peers(leaves(SIZES[0]).X.columns.to_numpy()):
        row = {"Step": f"`{type(step).__name__}`", "Peer": peer or ""}
        for n_rows in SIZES:
            data = leaves(n_rows)
            pairs = interfaces(step, data.X)
            ours = [quickest(partial(fresh.fit_transform, X, data.y)) for fresh, X in pairs]
            cell = " / ".join(map(duration, ours))
            if peer:
                times = [quickest(partial(theirs, X)) for _, X in pairs[:2]]
                cell += " ({:.1f}x, {:.1f}x)".format(*np.divide(times, ours[:2]))
            row[f"{n_rows:,} rows"] = cell
        rows.append(row)
    copies = (quickest(np.ascontiguousarray(leaves(n).X).copy) for n in SIZES)
    rows.append(dict(zip(rows[0], ["Copying the input", "", *map(duration, copies)], strict=True)))
    publish(
        "sweep_transformers",
        pd.DataFrame(rows),
        "`fit_transform` on an array / a DataFrame / a DataFrame in a Pipeline. In brackets, the "
        f"ratio to the peer on the array and on the DataFrame. {INPUT}",
    )


def classifier_list():
    recipes = aw.recipes
    return [
        aw.SpectralEnsembleClassifier(verbose=False),
        aw.PLSDAClassifier(),
        aw.CautiousClassifier(aw.PLSDAClassifier(), verbose=False),
        aw.DeepBGSClassifier(verbose=False),
        aw.SpectralNetClassifier("mlp", verbose=False),
        recipes.TunedSVMClassifier(verbose=False),
        recipes.PrunedTreeClassifier(verbose=False),
        recipes.XGBoostClassifier(),
    ]


def classifiers():
    rows = []
    for model in classifier_list():
        clone(model).fit(leaves(SIZES[0]).X, leaves(SIZES[0]).y)  # loads its framework
        row = {"Classifier": f"`{type(model).__name__}`"}
        for n_rows in SIZES:
            data = leaves(n_rows)
            if n_rows == max(SIZES) and isinstance(model, aw.recipes.TunedSVMClassifier):
                row[f"{n_rows:,} rows"] = "not timed"
                continue
            pairs = interfaces(model, data.X)
            # At the largest size the interface is lost in the time of the fit itself.
            pairs = pairs[1:2] if n_rows == max(SIZES) else pairs
            fits = [quickest(partial(fresh.fit, X, data.y)) for fresh, X in pairs]
            fitted = next(fresh for fresh, X in pairs if X is data.X)
            predict = quickest(partial(getattr(fitted, "assess", fitted.predict), data.X))
            row[f"{n_rows:,} rows"] = f"{' / '.join(map(duration, fits))}; {duration(predict)}"
        rows.append(row)
    publish(
        "sweep_classifiers",
        pd.DataFrame(rows),
        "`fit` on an array / a DataFrame / a DataFrame in a Pipeline (at the largest size, the "
        "DataFrame only); then predicting as many rows. `CautiousClassifier` wraps PLS-DA, and "
        f"`SpectralNetClassifier` is the MLP. {INPUT}",
    )


def write_files(data, folder):
    """Write the spectra as leaves.csv, leaves.parquet and, as 50 pixels each, cube.hdr."""
    table = data.meta.join(data.X.round(5).rename(columns=str))
    table.to_csv(folder / "leaves.csv", index=False)
    table.to_parquet(folder / "leaves.parquet")
    pixels = np.repeat(data.X.to_numpy(np.float32)[:, None], 50, axis=1)
    envi.save_image(str(folder / "cube.hdr"), pixels, metadata={"wavelength": data.X.columns})
    return table


def draw_spectra(data):
    figure = Figure()
    aw.plot.SpectraDisplay.from_spectra(data.X, data.y, ax=figure.add_subplot())
    figure.savefig(io.BytesIO())


def tool_jobs(data, folder):
    """Name each job, with ours and any peer's way to do it."""
    from sklearn.model_selection import StratifiedGroupKFold, cross_validate

    X, y, groups = data.X, data.y, data.groups
    csv, parquet, book, file = (folder / f"leaves.{e}" for e in ("csv", "parquet", "xlsx", "aw"))
    write_files(data, folder).to_excel(book, index=False)
    plsda = aw.recipes.pipeline("plsda")
    model = aw.SpectralEnsembleClassifier(verbose=False).fit(X, y, groups)
    result = aw.evaluate(plsda, X, y, groups=groups)
    answers, grid = result.predictions, aw.recipes.preprocessing_grid(["plsda"])
    scores = ["accuracy", "balanced_accuracy", "matthews_corrcoef", "roc_auc_ovr"]
    folds = StratifiedGroupKFold(5, shuffle=True, random_state=0)
    inner = {"model__groups": groups}
    quiet = {"verbose": False}
    return {
        "`read_spectra`, CSV (pandas)": (
            lambda: aw.read_spectra(csv, "species", **quiet),
            lambda: pd.read_csv(csv).iloc[:, 3:].to_numpy(),
        ),
        "`read_spectra`, Parquet (pandas)": (
            lambda: aw.read_spectra(parquet, "species", **quiet),
            lambda: pd.read_parquet(parquet).iloc[:, 3:].to_numpy(),
        ),
        "`read_spectra`, xlsx (pandas with calamine)": (
            lambda: aw.read_spectra(book, "species", **quiet),
            lambda: pd.read_excel(book, engine="calamine").iloc[:, 3:].to_numpy(),
        ),
        "`check_spectra`": (lambda: aw.check_spectra(data),),
        "`evaluate`, PLS-DA (`cross_validate`, which gives no intervals)": (
            lambda: aw.evaluate(plsda, X, y, groups=groups, **quiet),
            lambda: cross_validate(
                plsda, X, y, groups=groups, cv=folds, scoring=scores, params=inner
            ),
        ),
        "`compare`, five PLS-DA Pipelines": (
            lambda: aw.compare(grid, X, y, groups=groups, **quiet),
        ),
        "`band_stability`, five CARS fits": (
            lambda: aw.band_stability(aw.CARS(), X, y, groups, n_resamples=5, **quiet),
        ),
        "`scenario_accuracy`": (
            lambda: aw.scenario_accuracy(answers["true"], answers["predicted"], "crop"),
        ),
        "`report_html`, with its four plots": (lambda: aw.report_html(result),),
        "`SpectraDisplay`, to PNG": (lambda: draw_spectra(data),),
        "`save`, the ensemble": (lambda: aw.save(model, file),),
        "`load`, the ensemble": (lambda: aw.load(file),),
        "`map_cube`, the ensemble, 50 pixels a row": (
            lambda: aw.map_cube(model, folder / "cube.hdr", **quiet),
        ),
    }


def time_tools(n_rows, folder):
    cells = {}
    for name, jobs in tool_jobs(leaves(n_rows), folder).items():
        ours, *peer = map(quickest, jobs)
        cells[name] = duration(ours) + "".join(f" ({theirs / ours:.1f}x)" for theirs in peer)
    return cells


def tools():
    publish(
        "sweep_tools",
        by_size(time_tools, SIZES, "rows").reset_index(names="Job (peer)"),
        f"Our time, and the ratio to the peer. {INPUT}",
    )


if __name__ == "__main__":
    run_parts(transformers, classifiers, tools)
