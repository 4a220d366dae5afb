import base64
import io
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import f_classif
from sklearn.linear_model import RidgeClassifier
from sklearn.multiclass import OutputCodeClassifier

import agriweed as aw
from agriweed.report._bands import explained_by_class

DATA = aw.datasets.simulate_leaf_spectra(20, n_classes=4, random_state=0)
X = DATA.X.iloc[:, ::20]
NAMES = ["<b>x</b>", "=1+1", r"$\oops$", "_hidden"]
Y = np.array(NAMES)[DATA.groups % 4]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture(scope="module")
def result():
    return aw.evaluate(aw.PLSDAClassifier(3), X, Y, groups=DATA.groups)


def test_the_page_is_complete_self_contained_and_keeps_labels_as_text(result):
    page = Page(aw.report_html(result, crop="<b>x</b>", title="<script>t</script>"))
    assert not {"b", "script", "link"} & {tag for tag, _ in page.tags}
    assert set(NAMES) <= set(page.texts)
    assert f"{result.intervals['mcc'][0]:.3f}" in page.texts
    images = {attrs["alt"]: attrs["src"] for tag, attrs in page.tags if tag == "img"}
    assert list(images) == ["Confusion matrix", "ROC curves", "Weed scenarios", "Informative bands"]
    for source in images.values():
        assert (
            Image.open(
                io.BytesIO(base64.b64decode(source.removeprefix("data:image/png;base64,")))
            ).width
            > 400
        )


def test_a_notebook_shows_the_same_report(result):
    assert result._repr_html_() in aw.report_html(result)


def test_photos_get_their_worst_mistakes():
    photos = np.zeros((10, 8, 8, 3), dtype=np.uint8)
    html = aw.report_html(aw.evaluate(DummyClassifier(), photos, ["crop", "weed"] * 5))
    assert re.findall('alt="(.*?)"', html)[-2:] == ["Weed scenarios", "Worst photos"]


def test_a_model_without_scores_gets_no_roc():
    result = aw.evaluate(OutputCodeClassifier(RidgeClassifier(), random_state=0), X.to_numpy(), Y)
    assert re.findall('alt="(.*?)"', aw.report_html(result)) == ["Confusion matrix"]


def test_explained_variance_matches_anova():
    f = f_classif(aw.SNV().fit_transform(X), Y)[0]
    assert explained_by_class(X, Y).tolist() == pytest.approx(3 * f / (3 * f + len(Y) - 4))


def test_displays_show_the_results_numbers(result):
    confusion = aw.plot.ConfusionDisplay.from_evaluation(result, ax=Figure().add_subplot())
    assert [
        int(text.get_text()) for text in confusion.ax_.texts
    ] == result.confusion.to_numpy().ravel().tolist()
    roc = aw.plot.ROCDisplay.from_evaluation(result, ax=Figure().add_subplot())
    areas = [np.trapezoid(line.get_ydata(), line.get_xdata()) for line in roc.lines_]
    assert np.mean(areas) == pytest.approx(result.scores["auc"])
    assert roc.ax_.get_legend().get_texts()[-1].get_text().startswith("_hidden")


def test_many_scenarios_become_a_box_per_number_of_weeds():
    table = aw.scenario_accuracy(range(8), [0, 0, *range(2, 8)], crop=0)
    assert aw.plot.ScenarioDisplay(table).plot(
        Figure().add_subplot()
    ).ax_.get_xticks().tolist() == [*range(1, 8)]
