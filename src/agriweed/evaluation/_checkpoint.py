"""Finished folds on disk, so that a comparison can resume."""

import os
import pickle
import uuid
from dataclasses import asdict
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone

from agriweed import __version__
from agriweed.evaluation._fitting import FoldResult
from agriweed.evaluation._problem import Problem


def estimator_key(estimator: Any) -> str:
    """Fingerprint an estimator's class and parameters."""
    try:
        return joblib.hash(clone(estimator))
    except pickle.PicklingError:
        # It holds something like a lambda, which cannot be shown to equal anything else.
        return uuid.uuid4().hex


def problem_key(problem: Problem) -> str:
    """Fingerprint the data and folds; photos given as paths count with their size and date."""
    X = problem.X
    if isinstance(X, pd.DataFrame):
        X = (X.columns.tolist(), np.ascontiguousarray(X))
    elif isinstance(next(iter(X)), str | os.PathLike):
        X = [(str(path), (stat := Path(path).stat()).st_size, stat.st_mtime_ns) for path in X]
    return joblib.hash((__version__, X, problem.y.tolist(), problem.groups, problem.folds))


def read_fold(path: Path) -> FoldResult:
    with np.load(path) as arrays:
        return FoldResult(**{name: arrays[name][()] for name in arrays.files})


def write_fold(path: Path, result: FoldResult) -> None:
    """Write under another name first, so that an interruption leaves no half file."""
    partial = path.with_name(f"{uuid.uuid4().hex}.partial.npz")
    np.savez(partial, **asdict(result))
    partial.replace(path)
