"""What `evaluate` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from agriweed.evaluation._fitting import FoldResult
from agriweed.evaluation._problem import Problem
from agriweed.evaluation._scores import confusion_counts, scores_with_intervals


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """How well a model did on samples that it was not trained on.

    Printing it gives a summary, and a notebook shows the full report.

    Attributes
    ----------
    scores : dict of str to float
        "accuracy", "balanced_accuracy", "mcc" and "auc" (each class against the rest, averaged),
        over all held-out predictions together.
    intervals : dict of str to (float, float)
        The confidence interval of each score.
    per_class : DataFrame
        Precision, recall, F1 and the number of test samples, by class.
    confusion : DataFrame
        Counts, with true classes in the rows and predicted ones in the columns.
    predictions : DataFrame
        The columns ``true``, ``predicted`` and ``fold``, indexed by row position in X.
    class_scores : DataFrame
        For the same rows, a column per class: probabilities if the model gives them, else its
        decision values, else NaN.
    probabilities : DataFrame or None
        `class_scores`, if they are probabilities.
    fit_seconds : float
        The mean time of one fit.
    confidence : float
        The level of the intervals.
    method : str
        How the samples were held out.
    X : object
        The input that was evaluated (not a copy), from which the report shows bands or photos.

    Examples
    --------
    >>> import agriweed as aw
    >>> data = aw.datasets.simulate_leaf_spectra(n_plants=20, random_state=0)
    >>> result = aw.evaluate(aw.PLSDAClassifier(), data.X, data.y, groups=data.groups)
    >>> result.method
    '5 folds that keep 20 groups whole'
    >>> result.predictions.columns.tolist()
    ['true', 'predicted', 'fold']
    """

    scores: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    per_class: pd.DataFrame
    confusion: pd.DataFrame
    predictions: pd.DataFrame
    class_scores: pd.DataFrame
    probabilities: pd.DataFrame | None
    fit_seconds: float
    confidence: float
    method: str
    X: Any

    def summary(self) -> pd.DataFrame:
        """Put the scores beside their intervals.

        Returns
        -------
        DataFrame
            A row per score, with the columns ``score``, ``low`` and ``high``.
        """
        rows = {name: (score, *self.intervals[name]) for name, score in self.scores.items()}
        return pd.DataFrame.from_dict(rows, orient="index", columns=["score", "low", "high"])

    def __repr__(self) -> str:
        return "\n\n".join(
            [
                f"{len(self.predictions)} predictions from {self.method}, "
                f"with {100 * self.confidence:g}% intervals",
                self.summary().to_string(float_format="%.3f"),
                self.per_class.to_string(float_format="%.3f"),
                self.confusion.to_string(),
            ]
        )

    def _repr_html_(self) -> str:
        # The report draws on this package, so it is looked up only when a notebook asks for it.
        from agriweed.report import report_fragment

        return report_fragment(self)


def independent_units(problem: Problem, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """Give each group among `rows` a number, or each row if they hold no two groups."""
    if problem.groups is not None and len(np.unique(problem.groups[rows])) > 1:
        rows = problem.groups[rows]
    return np.unique(rows, return_inverse=True)[1]


def summarise(problem: Problem, results: list[FoldResult], confidence: float) -> Evaluation:
    """Pool the folds' answers, in row order, and score them."""
    tested = [test for _, test in problem.folds]
    order = np.argsort(np.concatenate(tested), kind="stable")

    def pooled(parts: list[NDArray[Any]]) -> NDArray[Any]:
        return np.concatenate(parts)[order]

    classes, rows = problem.classes, pooled(tested)
    true = np.searchsorted(classes, problem.y[rows])
    predicted = pooled([result.predicted for result in results])
    class_scores = pd.DataFrame(pooled([r.class_scores for r in results]), rows, classes)
    table = scores_with_intervals(
        true, predicted, class_scores.to_numpy(), independent_units(problem, rows), confidence
    )
    confusion = pd.DataFrame(
        confusion_counts(true, predicted, len(classes)),
        index=pd.Index(classes, name="true"),
        columns=pd.Index(classes, name="predicted"),
    )
    fold = pooled([np.full(len(test), number) for number, test in enumerate(tested)])
    return Evaluation(
        scores={row.Index: row.score for row in table.itertuples()},
        intervals={row.Index: (row.low, row.high) for row in table.itertuples()},
        per_class=_per_class(confusion),
        confusion=confusion,
        predictions=pd.DataFrame(
            {"true": classes[true], "predicted": classes[predicted], "fold": fold}, index=rows
        ),
        class_scores=class_scores,
        probabilities=class_scores if all(r.has_probabilities for r in results) else None,
        fit_seconds=float(np.mean([result.fit_seconds for result in results])),
        confidence=confidence,
        method=_describe(problem),
        X=problem.X,
    )


def _per_class(confusion: pd.DataFrame) -> pd.DataFrame:
    right = pd.Series(np.diag(confusion), confusion.index)
    actual, called = confusion.sum(axis=1), confusion.sum(axis=0)
    columns = {
        "precision": right / called,
        "recall": right / actual,
        "f1": 2 * right / (actual + called),
        "support": actual,
    }
    return pd.DataFrame(columns).rename_axis(None)


def _describe(problem: Problem) -> str:
    if len(problem.folds) == 1:
        return f"a fixed test set, after training on {len(problem.folds[0][0])} samples"
    if problem.groups is None:
        return f"{len(problem.folds)} folds"
    return f"{len(problem.folds)} folds that keep {problem.groups.max() + 1} groups whole"
