import numpy as np
import pytest
from PIL import Image

from agriweed.photos._backbones import BACKBONES
from agriweed.photos._weights import download

LEAF_COLOURS = {"ryegrass": (60, 170, 50), "thistle": (150, 90, 170), "wheat": (200, 180, 60)}


@pytest.fixture(scope="session")
def tiny():
    """Parameters for a backbone of 39,000 random weights."""
    return {
        "backbone": "vgg19",
        "weights": None,
        "layers": "block1_pool",
        "image_size": 32,
        "precision": "float32",
        "verbose": False,
        "random_state": 0,
    }


@pytest.fixture(scope="session")
def plants():
    """Simulated photos, a coloured square on noisy soil, as (uint8 array, labels)."""
    rng = np.random.default_rng(0)
    labels = np.array(list(LEAF_COLOURS) * 12)
    photos = rng.normal((90, 70, 50), 20, (len(labels), 48, 48, 3))
    for photo, label in zip(photos, labels, strict=True):
        row, column = rng.integers(0, 28, 2)
        photo[row : row + 20, column : column + 20] += np.subtract(
            LEAF_COLOURS[label], (90, 70, 50)
        )
    return photos.clip(0, 255).astype(np.uint8), labels


@pytest.fixture
def plant_files(plants, tmp_path):
    """The same photos as PNG files in class folders, as (paths, labels)."""
    paths = [tmp_path / "field" / label / f"{row}.png" for row, label in enumerate(plants[1])]
    for path, photo in zip(paths, plants[0], strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(photo).save(path)
    return paths, plants[1]


@pytest.fixture(scope="session")
def hub_weights():
    """Fetch a backbone's hub file. The test skips if the hub does not serve it."""

    def fetch(backbone):
        try:
            return download(BACKBONES[backbone].hub_file)
        except OSError as error:
            if error.__cause__ is None:  # It arrived, with the wrong checksum.
                raise
            pytest.skip(str(error))

    return fetch
