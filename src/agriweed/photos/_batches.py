"""Checking what users pass as photos, and decoding many of them in parallel."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from joblib import cpu_count
from PIL import Image

from agriweed.photos._decoding import Photo, Pixels, is_path, load_photo

Item = TypeVar("Item")
Result = TypeVar("Result")

# Only JPEG can be decoded at reduced size; a thread may hold 0.5 GB for another 48 MP photo.
_MOST_THREADS = 4
_MOST_NAMED = 20


def check_photos(X: Any) -> list[Photo]:
    """Return X as a list of paths, PIL images and arrays, without reading any."""
    if isinstance(X, str | os.PathLike | Image.Image) or not isinstance(X, Iterable):
        raise ValueError(
            f"X must be a list of photos; got one {type(X).__name__}. Put a single photo in a "
            "list, and list a folder with read_photos(folder).X."
        )
    if isinstance(X, pd.DataFrame):
        X = X.to_numpy()
    photos = list(_one_photo_per_row(X) if isinstance(X, np.ndarray) else X)
    if not photos:
        raise ValueError("X holds no photos.")
    for row, photo in enumerate(photos):
        if not isinstance(photo, str | os.PathLike | Image.Image | np.ndarray):
            raise ValueError(
                f"Row {row} of X is a {type(photo).__name__}, not a path, PIL image or array."
            )
    return photos


def _one_photo_per_row(X: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    if X.dtype.kind in "OUT":
        if X.ndim == 1 or X.shape[1:] == (1,):
            return X.ravel()
    elif X.ndim == 4 or (X.ndim == 3 and X.shape[2] > 4):
        return X
    raise ValueError(
        f"X has the shape {X.shape}. Pass one column of paths, or pixels of the shape "
        "(n_photos, height, width, 3); put a single photo in a list."
    )


def map_ahead(
    job: Callable[[Item], Result], items: Iterable[Item], ahead: int = 32
) -> Iterator[Result]:
    """Yield `job` of each item in order, while threads work on the next `ahead` items."""
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(min(cpu_count(), _MOST_THREADS))
    try:
        for item in items:
            pending.append(pool.submit(job, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def map_photos(job: Callable[[Photo], Result], photos: Iterable[Photo]) -> Iterator[Result]:
    """Yield `job` of each readable photo, then raise one error that names the others."""

    def attempt(numbered: tuple[int, Photo]) -> Result | ValueError:
        row, photo = numbered
        try:
            return job(photo)
        except ValueError as error:
            return error if is_path(photo) else ValueError(f"Row {row} of X: {error}")

    failures = []
    for outcome in map_ahead(attempt, enumerate(photos)):
        if isinstance(outcome, ValueError):
            failures.append(outcome)
        else:
            yield outcome
    if failures:
        lines = [str(error) for error in failures[:_MOST_NAMED]]
        if len(failures) > 1:
            lines.append(f"{len(failures)} photos cannot be read. Replace or remove them.")
        raise ValueError("\n".join(lines)) from failures[0]


def stream_pixels(photos: Sequence[Photo], size: int, batch_size: int) -> Iterator[Pixels]:
    """Yield batches of square photos, decoding the next batch while the caller works."""
    decoded = map_ahead(lambda photo: load_photo(photo, size), photos, ahead=2 * batch_size)
    while batch := list(islice(decoded, batch_size)):
        yield np.stack(batch)
