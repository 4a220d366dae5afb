"""Plots of an evaluation: confusion matrix, ROC curves and weed scenarios."""

from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.metrics import auc, roc_curve

from agriweed.evaluation import Evaluation, scenario_accuracy
from agriweed.plot._common import axes_or_new, class_style, draw_grid, plain_text, side_legend

_MOST_NAMED_SCENARIOS = 31


class ConfusionDisplay:
    """A confusion matrix. Cells show counts, and are shaded by their share of the true class.

    Parameters
    ----------
    confusion : DataFrame
        Counts, with true classes in the rows.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Where it was drawn.

    Examples
    --------
    >>> import agriweed as aw
    >>> data = aw.datasets.simulate_leaf_spectra(n_plants=10, random_state=0)
    >>> result = aw.evaluate(aw.PLSDAClassifier(), data.X, data.y, groups=data.groups)
    >>> aw.plot.ConfusionDisplay.from_evaluation(result).ax_.get_ylabel()
    'True class'
    """

    def __init__(self, confusion: pd.DataFrame) -> None:
        self.confusion = confusion

    @classmethod
    def from_evaluation(cls, result: Evaluation, *, ax: Axes | None = None) -> Self:
        """Draw the matrix of an evaluation.

        Parameters
        ----------
        result : Evaluation
            From :func:`~agriweed.evaluate`.
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        ConfusionDisplay
            The drawn display.
        """
        return cls(result.confusion).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or on a new figure, and return this display."""
        counts = self.confusion
        side = min(3.5 + 0.35 * len(counts), 14)
        self.ax_ = ax = axes_or_new(ax, (side, side))
        self.figure_ = ax.figure
        draw_grid(ax, counts, counts.div(counts.sum(axis=1).clip(lower=1), axis=0), "{:d}")
        ax.set(xlabel="Predicted class", ylabel="True class", aspect="equal")
        return self


class ROCDisplay:
    """Each class's ROC curve against all the others.

    Parameters
    ----------
    curves : dict
        For each class, its false and true positive rates.

    Attributes
    ----------
    lines_ : list of matplotlib Line2D
        The curves.
    ax_, figure_ : matplotlib Axes and Figure
        Where it was drawn.

    Examples
    --------
    >>> import agriweed as aw
    >>> data = aw.datasets.simulate_leaf_spectra(n_plants=10, random_state=0)
    >>> result = aw.evaluate(aw.PLSDAClassifier(), data.X, data.y, groups=data.groups)
    >>> len(aw.plot.ROCDisplay.from_evaluation(result).lines_)
    2
    """

    def __init__(self, curves: dict[Any, tuple[Any, Any]]) -> None:
        self.curves = curves

    @classmethod
    def from_evaluation(cls, result: Evaluation, *, ax: Axes | None = None) -> Self:
        """Draw the curves of an evaluation's held-out scores.

        Parameters
        ----------
        result : Evaluation
            From :func:`~agriweed.evaluate`.
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        ROCDisplay
            The drawn display.
        """
        if np.isnan(result.scores["auc"]):
            raise ValueError(
                "ROC curves need two tested classes, and a model with predict_proba or "
                "decision_function."
            )
        true, scores = result.predictions["true"].to_numpy(), result.class_scores
        curves = {
            name: roc_curve(true == name, column)[:2]
            for name, column in scores.items()
            if (true == name).any()
        }
        return cls(curves).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or on a new figure, and return this display."""
        self.ax_ = ax = axes_or_new(ax, (7.5, 4.5))
        self.figure_ = ax.figure
        ax.plot([0, 1], [0, 1], color="0.8", linewidth=0.8)
        self.lines_ = [
            ax.plot(*rates, **class_style(position))[0]
            for position, rates in enumerate(self.curves.values())
        ]
        labels = [f"{name} (AUC {auc(*rates):.3f})" for name, rates in self.curves.items()]
        side_legend(ax, self.lines_, labels)
        ax.set(xlabel="False positive rate", ylabel="True positive rate")
        return self


class ScenarioDisplay:
    """Accuracy by weed scenario: a named dot each for up to 31, else a box per number of weeds.

    Parameters
    ----------
    scenarios : DataFrame
        From :func:`~agriweed.scenario_accuracy`.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Where it was drawn.

    Examples
    --------
    >>> import agriweed as aw
    >>> table = aw.scenario_accuracy(["rice", "a", "b"], ["rice", "a", "a"], crop="rice")
    >>> [label.get_text() for label in aw.plot.ScenarioDisplay(table).plot().ax_.get_yticklabels()]
    ['b', 'a + b', 'a']
    """

    def __init__(self, scenarios: pd.DataFrame) -> None:
        self.scenarios = scenarios

    @classmethod
    def from_evaluation(cls, result: Evaluation, crop: Any, *, ax: Axes | None = None) -> Self:
        """Draw all scenarios of an evaluation, counting absent species as errors.

        Parameters
        ----------
        result : Evaluation
            From :func:`~agriweed.evaluate`.
        crop : label
            The crop.
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        ScenarioDisplay
            The drawn display.
        """
        answers = result.predictions
        return cls(scenario_accuracy(answers["true"], answers["predicted"], crop)).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or on a new figure, and return this display."""
        table = self.scenarios.dropna(subset="accuracy")
        is_named = len(table) <= _MOST_NAMED_SCENARIOS
        self.ax_ = ax = axes_or_new(ax, (8, 1.5 + 0.25 * len(table) if is_named else 4))
        self.figure_ = ax.figure
        if is_named:
            table = table.sort_values("accuracy", kind="stable")
            ax.plot(table["accuracy"], range(len(table)), "o")
            names = [plain_text(" + ".join(map(str, weeds))) for weeds in table["weeds"]]
            ax.set_yticks(range(len(table)), names)
            ax.set(xlabel="Accuracy", ylabel="Weeds in the crop", ylim=(len(table) - 0.5, -0.5))
        else:
            sizes, accuracies = zip(*table.groupby("n_weeds")["accuracy"], strict=True)
            ax.boxplot(accuracies, positions=sizes, whis=(0, 100))
            ax.set(xlabel="Weeds in the crop", ylabel="Accuracy")
        ax.grid(axis="y", color="0.9")
        # Equal accuracies would otherwise be centred on an axis that runs past 1.
        lowest = table["accuracy"].to_numpy().min(initial=0.95)
        margin = 0.05 * (1 - lowest)
        (ax.set_xlim if is_named else ax.set_ylim)(lowest - margin, 1 + margin)
        return self
