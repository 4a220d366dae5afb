import numpy as np
import pytest
from PIL import Image
from sklearn.base import BaseEstimator

import agriweed as aw

SOIL, DARK_LEAF, PALE_LEAF = (120, 90, 60), (30, 110, 30), (110, 220, 90)


class ByGreenest(BaseEstimator):
    """Names a tile by its greenest pixel, and remembers what it was shown."""

    def fit(self):
        self.classes_, self.shapes_ = np.array(["dark", "pale"]), []
        return self

    def predict(self, X):
        self.shapes_ += [tile.shape for tile in X]
        return self.classes_[(X[..., 1].max(axis=(1, 2)) == PALE_LEAF[1]).astype(int)]


@pytest.fixture
def field():
    photo, truth = np.full((100, 140, 3), SOIL, np.uint8), np.ones((100, 140), np.uint8)
    for place, colour, code in (
        (np.s_[5:50, 5:20], DARK_LEAF, 2),
        (np.s_[97:, 130:], PALE_LEAF, 3),
        (np.s_[70:80, :10], 0, 0),
        (np.s_[70:90, 50:60], (150, 125, 50), 1),
        (np.s_[3:4, 100:102], DARK_LEAF, 1),
    ):
        photo[place], truth[place] = colour, code
    return photo, truth


def test_green_pixels_take_their_tiles_class(field):
    model = ByGreenest().fit()
    result = aw.map_photo(model, field[0], tile=32)
    np.testing.assert_array_equal(result.codes, field[1])
    assert model.shapes_ == [(32, 32, 3)] * 3
    assert result.cover["share_of_plants"].tolist()[2:] == [675 / 705, 30 / 705]


def test_without_a_soil_mask_and_with_a_tile_larger_than_the_photo(field):
    model = ByGreenest().fit()
    codes = aw.map_photo(model, field[0], tile=500, min_green=None).codes
    np.testing.assert_array_equal(codes > 1, field[1] > 0)
    assert model.shapes_ == [(100, 100, 3)] * 2


def test_the_class_map_is_an_image_of_the_codes(field, tmp_path):
    Image.fromarray(field[0]).save(tmp_path / "a_map.png")
    result = aw.map_photo(ByGreenest().fit(), tmp_path / "a_map.png", tile=32)
    with Image.open(result.save(tmp_path / "b")[-1]) as image:
        np.testing.assert_array_equal(image, field[1])
    with pytest.raises(ValueError, match="would replace the input"):
        result.save(tmp_path / "a", overwrite=True)


def test_refusals(field):
    leaves = aw.datasets.simulate_leaf_spectra(n_plants=4, random_state=0)
    with pytest.raises(ValueError, match="map_cube"):
        aw.map_photo(aw.PLSDAClassifier(1).fit(leaves.X, leaves.y), field[0])
    with pytest.raises(ValueError, match="tile must be"):
        aw.map_photo(ByGreenest().fit(), field[0], tile=1)
