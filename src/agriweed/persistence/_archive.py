"""The model file: a skops archive, with a manifest added."""

import json
import os
import platform
import secrets
import shutil
import zlib
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from sklearn.utils.validation import check_is_fitted

from agriweed import __version__
from agriweed._base.messages import list_some
from agriweed._base.model_input import input_wavelengths
from agriweed._base.pipelines import steps_of
from agriweed.persistence._contents import check_loaded, portable_copy
from agriweed.persistence._trust import is_trusted

FORMAT_VERSION = 1
MAX_BYTES = 8 * 1024**3

_MANIFEST = "agriweed.json"
_PACKAGES = ("numpy", "scipy", "scikit-learn", "skops", "xgboost", "torch", "keras", "pillow")
# `save` does not compress, so this leaves room for a file that a user has zipped anew.
_MOST_COMPRESSION, _ALWAYS_ALLOWED_BYTES = 20, 64 * 1024**2


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to one file, with its classes, wavelengths and package versions.

    The file is written under another name and read back before it takes the place of `path`, so
    a failure leaves an older file there whole.

    Parameters
    ----------
    model : estimator
        A fitted estimator, Pipeline or search, made of agriweed's, scikit-learn's and XGBoost's
        classes.
    path : path-like
        The file, by custom ending in ``.agriweed``. An existing one is replaced.

    Raises
    ------
    ValueError
        If the model is not fitted, or holds something that `load` would refuse, such as your
        own function or class.

    Examples
    --------
    >>> import tempfile
    >>> import agriweed as aw
    >>> data = aw.datasets.simulate_leaf_spectra(n_plants=12, random_state=0)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     aw.save(aw.SNV().fit(data.X), f"{folder}/snv.agriweed")
    ...     aw.load(f"{folder}/snv.agriweed")
    SNV()
    """
    from skops import io

    if isinstance(model, type) or not hasattr(model, "fit"):
        raise ValueError(f"save takes a fitted estimator and then a path; got {model!r:.60}.")
    check_is_fitted(model, msg="This %(name)s is not fitted. Call fit before you save it.")
    target = Path(path).expanduser().resolve()
    if target.is_dir() or not target.parent.is_dir():
        raise ValueError(f"Cannot save to {path}: it must name a file in a folder that exists.")
    partial = target.with_name(f".agriweed-{secrets.token_hex(8)}.partial")
    try:
        with partial.open("x+b") as file:
            io.dump(portable_copy(model), file)
            with ZipFile(file, "a") as archive:
                archive.writestr(_MANIFEST, json.dumps(_manifest(model), default=str))
            file.flush()
            os.fsync(file.fileno())
        _read_manifest(partial)
        _read_model(partial)
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    except (OSError, MemoryError):
        raise
    except Exception as error:
        raise ValueError(f"This model cannot be saved. {error}") from error
    finally:
        partial.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote.

    No code from the file is run: it may name only the classes of agriweed, scikit-learn and
    XGBoost that hold a fitted model. Neither a network nor a GPU is needed.

    Parameters
    ----------
    path : path-like
        The file.

    Returns
    -------
    estimator
        The fitted model.

    Raises
    ------
    ValueError
        If the file is damaged, comes from a newer format, or names anything else.

    Examples
    --------
    >>> import agriweed as aw
    >>> aw.load("wheat.agriweed")
    Traceback (most recent call last):
    ValueError: Cannot load wheat.agriweed. There is no such file.
    """
    saved_with = model_info(path).get("versions")
    try:
        return _read_model(Path(path).expanduser())
    except ValueError as error:
        raise ValueError(f"Cannot load {path}. {error}") from error
    # A damaged archive can fail in any way inside the classes that are rebuilt from it.
    except Exception as error:
        raise ValueError(
            f"Cannot load {path} ({type(error).__name__}: {error}). It is damaged, or needs the "
            f"versions that it was saved with: {saved_with}."
        ) from error


def model_info(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Read what a model file says of itself, without loading the model.

    Parameters
    ----------
    path : path-like
        A file that `save` wrote.

    Returns
    -------
    dict
        ``format_version``, ``steps`` (class names), ``classes``, ``wavelengths`` (nm, or None)
        and ``versions`` (of Python and the packages).

    Examples
    --------
    >>> import tempfile
    >>> import agriweed as aw
    >>> from agriweed.persistence import model_info
    >>> X = aw.datasets.simulate_leaf_spectra(n_plants=2, random_state=0).X
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     aw.save(aw.SNV().fit(X), f"{folder}/snv.agriweed")
    ...     model_info(f"{folder}/snv.agriweed")["wavelengths"][:2]
    [350.0, 351.0]
    """
    try:
        return _read_manifest(Path(path).expanduser())
    except ValueError as error:
        raise ValueError(f"Cannot load {path}. {error}") from error


def _manifest(model: Any) -> dict[str, Any]:
    versions = {"agriweed": __version__, "python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    classes, axis = getattr(model, "classes_", None), input_wavelengths(model)
    return {
        "format_version": FORMAT_VERSION,
        "steps": [type(step).__name__ for step in steps_of(model)],
        "classes": classes.tolist() if isinstance(classes, np.ndarray) else None,
        "wavelengths": None if axis is None else axis.tolist(),
        "versions": versions,
    }


def _read_manifest(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise ValueError("There is no such file.")
    try:
        with ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            allowed = max(_ALWAYS_ALLOWED_BYTES, _MOST_COMPRESSION * path.stat().st_size)
            fits = size <= min(MAX_BYTES, allowed)
            manifest: dict[str, Any] = json.loads(archive.read(_MANIFEST)) if fits else {}
        format_version = int(manifest["format_version"]) if fits else 0
    except OSError as error:
        raise ValueError(f"It cannot be read: {error.strerror}.") from error
    except (
        BadZipFile,
        EOFError,
        KeyError,
        RuntimeError,
        TypeError,
        ValueError,
        zlib.error,
    ) as error:
        raise ValueError("It is damaged, or was not written by agriweed.save.") from error
    if not fits:
        raise ValueError(
            f"It unpacks to {size:,} bytes; the limit is 8 GB, and {_MOST_COMPRESSION} times the "
            "file's size."
        )
    if format_version > FORMAT_VERSION:
        raise ValueError(
            f"It has format {format_version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade agriweed."
        )
    return manifest


def _read_model(path: Path) -> Any:
    from skops import io

    named = io.get_untrusted_types(file=path)
    if refused := [name for name in named if not is_trusted(name)]:
        raise ValueError(
            f"It holds {list_some(refused)}. A model file may hold only the estimators of "
            "agriweed, scikit-learn and XGBoost with plain data, since anything else could run "
            "code when it is loaded."
        )
    model = io.load(path, trusted=named)
    check_loaded(model)
    return model
