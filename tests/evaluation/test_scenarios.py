import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import agriweed as aw

STUDY = {"bugloss": 23, "cabbage": 21, "flixweed": 24, "cress": 21, "wheat": 20}


@pytest.mark.parametrize(
    ("errors", "discard_mean", "discard_sd", "count_mean"),
    [
        ([("bugloss", "cabbage", 7)], 0.9776, 0.0380, 0.9472),
        ([("bugloss", "cabbage", 1), ("wheat", "bugloss", 1)], 0.9892, 0.0110, 0.9763),
    ],
)
def test_the_published_rows(errors, discard_mean, discard_sd, count_mean):
    true = np.repeat(list(STUDY), list(STUDY.values()))
    predicted = true.copy()
    for actual, mistaken, count in errors:
        predicted[np.flatnonzero(true == actual)[:count]] = mistaken
    discard = aw.scenario_accuracy(true, predicted, "wheat", absent="discard")["accuracy"]
    assert len(discard) == 15
    assert (discard.mean(), discard.std(ddof=0)) == pytest.approx(
        (discard_mean, discard_sd), abs=5e-5
    )
    count = aw.scenario_accuracy(true, predicted, "wheat")["accuracy"]
    assert count.mean() == pytest.approx(count_mean, abs=5e-5)


@given(st.integers(0, 10**6), st.integers(2, 6), st.sampled_from(["count", "discard"]))
def test_it_equals_filtering_the_rows(seed, n_classes, absent):
    true = np.arange(60) % n_classes
    predicted = np.where(np.arange(60) < 30, true, np.random.default_rng(seed).integers(8, size=60))
    table = aw.scenario_accuracy(true, predicted, 1, absent)
    assert len(table) == 2 ** (n_classes - 1) - 1
    for row in table.itertuples():
        kept = np.isin(true, [1, *row.weeds])
        if absent == "discard":
            kept &= np.isin(predicted, [1, *row.weeds])
        assert (row.n_samples, row.accuracy) == pytest.approx(
            (kept.sum(), np.mean(true[kept] == predicted[kept]))
        )


def test_many_weeds_need_a_limit():
    labels = np.arange(41)
    with pytest.raises(ValueError, match="max_weeds"):
        aw.scenario_accuracy(labels, labels, 0)
    assert len(aw.scenario_accuracy(labels, labels, 0, max_weeds=2)) == 40 + 780


def test_an_unknown_crop_lists_the_classes():
    with pytest.raises(ValueError, match="has: rice, weed"):
        aw.scenario_accuracy(["rice", "weed"], ["rice", "weed"], "wheat")
