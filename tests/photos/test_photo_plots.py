from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy.special import expit
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import agriweed as aw
from agriweed.plot import EvidenceDisplay, MistakesDisplay, TrainingHistoryDisplay


@pytest.fixture(autouse=True)
def no_window():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def curves(axes):
    return {line.get_label(): list(line.get_ydata()) for line in axes.lines}


def test_curves_come_from_the_end_of_a_pipeline():
    network = Ridge()
    network.history_ = {
        "epoch": [1, 2],
        "train_loss": [0.9, 0.5],
        "valid_loss": [1.0, 0.7],
        "valid_accuracy": [0.5, 0.8],
    }
    loss, accuracy = TrainingHistoryDisplay.from_estimator(make_pipeline(network)).axes_
    assert curves(loss) == {"Training": [0.9, 0.5], "Validation": [1.0, 0.7]}
    assert curves(accuracy) == {"Validation": [0.5, 0.8]}
    own = pyplot.subplots()[1]
    assert TrainingHistoryDisplay.from_estimator(network, ax=own).axes_ == [own]


def test_a_model_without_epochs_has_no_curves():
    with pytest.raises(ValueError, match="no history_"):
        TrainingHistoryDisplay.from_estimator(Ridge())
    with pytest.raises(ValueError, match="fine_tune_from"):
        TrainingHistoryDisplay({"epoch": [], "train_loss": []}).plot()


def test_the_gallery_shows_a_test_sets_surest_mistakes_as_plain_text(plants, plant_files):
    odd = r"$\notacommand$"
    probabilities = pd.DataFrame(
        [[0.4, 0.6], [0.9, 0.1], [0.2, 0.8], [0.7, 0.3]], [2, 5, 8, 0], ["wheat", odd]
    )
    display = MistakesDisplay.from_predictions(*plant_files, probabilities, max_photos=2)
    display.figure_.canvas.draw()
    assert display.mistakes.index.tolist() == [8, 0, 2]
    assert [axes.get_xlabel() for axes in display.axes_] == ["8.png", "0.png"]
    assert display.axes_[1].get_title() == "ryegrass\ntaken for wheat (70%)"
    np.testing.assert_array_equal(display.axes_[0].images[0].get_array(), plants[0][8])


def test_the_gallery_refuses_probabilities_without_class_names(plants):
    for unnamed in (np.ones((36, 3)), pd.DataFrame(np.ones((36, 3)))):
        with pytest.raises(ValueError, match="named for each class"):
            MistakesDisplay.from_predictions(*plants, unnamed)


def test_the_evidence_lies_where_the_model_looks():
    def by_top_right_corner(photos):
        chance = expit([photo[:10, 60:, 1].mean() / 50 for photo in photos])
        return np.column_stack([1 - chance, chance])

    model = SimpleNamespace(classes_=["soil", "$leaf$"], predict_proba=by_top_right_corner)
    photo = np.zeros((40, 80, 3), np.uint8)
    photo[:10, 60:, 1] = photo[30:, :20, 1] = 200
    display = EvidenceDisplay.from_estimator(model, photo, grid=4)
    display.figure_.canvas.draw()
    assert display.label == "$leaf$"
    assert display.evidence[0, 3] == pytest.approx(4) == display.evidence.max()
    assert not display.evidence[2:].any()
    against = EvidenceDisplay.from_estimator(model, photo, grid=4, label="soil")
    np.testing.assert_allclose(against.evidence, -display.evidence)
    with pytest.raises(ValueError, match="label must be one of"):
        EvidenceDisplay.from_estimator(model, photo, label="oat")


@pytest.mark.keras
def test_the_displays_take_a_fitted_classifier(tiny, plants):
    model = aw.TransferImageClassifier(**tiny).fit(*plants)
    gallery = MistakesDisplay.from_estimator(model, *plants)
    assert [text.get_text() for text in gallery.axes_[0].texts] == ["No mistakes"]
    photo = plants[0][0]
    evidence = EvidenceDisplay.from_estimator(model, photo, grid=6).evidence
    row, column = np.unravel_index(evidence.argmax(), evidence.shape)
    assert photo[8 * row : 8 * row + 8, 8 * column : 8 * column + 8, 1].mean() > 140
