"""The heat map of a search over two parameters."""

from typing import Any, Self

import pandas as pd
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from agriweed.plot._common import axes_or_new, draw_grid, plain_text


class SearchDisplay:
    """The mean cross-validated score at each pair of values, such as window and step.

    Parameters
    ----------
    scores : DataFrame
        One parameter's values in the index, and the other's in the columns.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Where it was drawn.

    Examples
    --------
    >>> import agriweed as aw
    >>> from sklearn.model_selection import GridSearchCV
    >>> data = aw.datasets.simulate_leaf_spectra(n_plants=10, random_state=0)
    >>> grid = {"n_components": [1, 2, 3], "scale": [False, True]}
    >>> search = GridSearchCV(aw.PLSDAClassifier(), grid, cv=2).fit(data.X, data.y)
    >>> aw.plot.SearchDisplay.from_search(search).scores.shape
    (3, 2)
    """

    def __init__(self, scores: pd.DataFrame) -> None:
        self.scores = scores

    @classmethod
    def from_search(
        cls,
        search: Any,
        parameters: tuple[str, str] | None = None,
        *,
        metric: str = "score",
        ax: Axes | None = None,
    ) -> Self:
        """Draw a fitted search.

        Parameters
        ----------
        search : GridSearchCV
            Fitted.
        parameters : (str, str), optional
            The parameters down and across. Needed if more than two were searched; each cell then
            shows the best score over the others.
        metric : str, default="score"
            The name of the score, if the search had several.
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        SearchDisplay
            The drawn display.
        """
        check_is_fitted(search, "cv_results_")
        settings = pd.DataFrame(search.cv_results_["params"], dtype=object).map(str)
        names = list(parameters or settings.columns)
        if len(names) != 2 or not set(names) <= set(settings.columns):
            raise ValueError(f"Name two of {list(settings.columns)} with parameters=.")
        if f"mean_test_{metric}" not in search.cv_results_:
            raise ValueError(f"The search has no score called {metric!r}; name one with metric=.")
        down, across = (settings[name] for name in names)
        means = pd.Series(search.cv_results_[f"mean_test_{metric}"])
        scores = means.groupby([down, across]).max().unstack()
        return cls(scores.loc[down.unique(), across.unique()]).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or on a new figure, and return this display."""
        scores = self.scores
        self.ax_ = ax = axes_or_new(ax, (2.5 + 0.7 * scores.shape[1], 1.8 + 0.5 * len(scores)))
        self.figure_ = ax.figure
        low, high = scores.min(axis=None), scores.max(axis=None)
        draw_grid(ax, scores, (scores - low) / (high - low or 1), "{:.3f}")
        ax.set(ylabel=plain_text(scores.index.name), xlabel=plain_text(scores.columns.name))
        return self
