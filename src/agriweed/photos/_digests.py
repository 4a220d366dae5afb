"""Identifying photos and files by their content."""

import hashlib
import os
import time
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from agriweed.photos._decoding import Photo, load_photo, naming_failures

# FAT memory cards round file times to two seconds.
_CLOCK_STEP_NS = 3 * 10**9


def photo_digest(photo: Photo) -> str:
    """Return the SHA-256 of a photo's file, or of its pixels."""
    if isinstance(photo, Image.Image | np.ndarray):
        pixels = load_photo(photo)
        digest = hashlib.sha256(repr(pixels.shape).encode())
        digest.update(pixels.data)
        return digest.hexdigest()
    with naming_failures(photo):
        return file_digest(Path(photo).expanduser())


def file_digest(path: Path) -> str:
    """Return the SHA-256 of a file, without reading it again while it stays untouched."""
    status = path.stat()
    times = (status.st_mtime_ns, status.st_ctime_ns)
    # A second write within one tick of the clock leaves the times as they were. On Windows a
    # program can also set them back, as it cannot set back the time of change elsewhere.
    if os.name != "posix" or time.time_ns() - max(times) < _CLOCK_STEP_NS:
        return _read_digest.__wrapped__(path, ())
    return _read_digest(path, (status.st_dev, status.st_ino, status.st_size, *times))


@lru_cache(maxsize=200_000)
def _read_digest(path: Path, stamp: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
