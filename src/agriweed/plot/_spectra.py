"""Spectra by class, and the bands that a selector chose among them."""

from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_array, check_is_fitted

from agriweed._base.axis import Axis, check_wavelengths, unbroken_stretches, wavelengths_of
from agriweed._base.labels import check_column
from agriweed._base.parameters import check_number
from agriweed.plot._common import axes_or_new, class_style, side_legend

_MOST_CLASSES = 60


class SpectraDisplay:
    """Each class's median spectrum, with a shaded spread. Lines break at gaps in the axis.

    Make one with `from_spectra`.

    Parameters
    ----------
    wavelengths : ndarray of shape (n_bands,) or None
        The axis in nm; None plots against column position.
    quantiles : dict
        For each class, an array of shape (3, n_bands): lower edge, median and upper edge.

    Attributes
    ----------
    lines_ : list of matplotlib Line2D
        The medians.
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        Their figure.

    Examples
    --------
    >>> import agriweed as aw
    >>> data = aw.datasets.simulate_leaf_spectra(n_plants=12, random_state=0)
    >>> len(aw.plot.SpectraDisplay.from_spectra(data.X, data.y).lines_)
    2
    """

    def __init__(self, wavelengths: Axis | None, quantiles: dict[Any, NDArray[Any]]) -> None:
        self.wavelengths = wavelengths
        self.quantiles = quantiles

    @classmethod
    def from_spectra(
        cls,
        X: ArrayLike,
        y: ArrayLike | None = None,
        *,
        spread: float = 0.8,
        wavelengths: ArrayLike | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Summarise and plot spectra.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_bands)
            Spectra. Missing values are skipped.
        y : array-like of shape (n_samples,), optional
            Class labels, at most 60 different ones.
        spread : float, default=0.8
            The central share of each class's scans that the shading covers.
        wavelengths : array-like of shape (n_bands,), optional
            The axis in nm, for input that has no column labels.
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        SpectraDisplay
            The drawn display.
        """
        return cls(*_summarise(X, y, spread, wavelengths)).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the spectra.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        self
            This display.
        """
        self.ax_ = ax = axes_or_new(ax, (9, 4))
        self.figure_ = ax.figure
        self.lines_ = []
        for position, quantiles in enumerate(self.quantiles.values()):
            x, (low, median, high) = broken_at_gaps(self.wavelengths, quantiles)
            style = class_style(position)
            # A band with a gap on both sides has no line to show it.
            drawn = np.pad(np.isfinite(median), 1)
            alone = drawn[1:-1] & ~drawn[:-2] & ~drawn[2:]
            dots: dict[str, Any] = {"marker": ".", "markevery": alone} if alone.any() else {}
            ax.fill_between(x, low, high, color=style["color"], alpha=0.18, linewidth=0)
            self.lines_ += ax.plot(x, median, linewidth=1.2, **style, **dots)
        medians = np.array([quantiles[1] for quantiles in self.quantiles.values()])
        is_reflectance = np.mean((medians < 0) | (medians > 1)) < 0.1
        ax.set(
            xlabel=band_label(self.wavelengths), ylabel="Reflectance" if is_reflectance else "Value"
        )
        ax.margins(x=0.01)
        self._legend(list(self.lines_), list(self.quantiles))
        return self

    def _legend(self, handles: list[Artist], labels: list[Any]) -> None:
        side_legend(self.ax_, handles, labels)


class SelectedBandsDisplay(SpectraDisplay):
    """The bands that a selector chose, as vertical lines over the class spectra.

    Make one with `from_estimator`.

    Parameters
    ----------
    wavelengths : ndarray of shape (n_bands,) or None
        The axis in nm; None plots against column position.
    quantiles : dict
        For each class, an array of shape (3, n_bands): lower edge, median and upper edge.
    selected : ndarray
        The chosen bands, in the unit of the axis.

    Attributes
    ----------
    bands_ : matplotlib LineCollection
        The vertical lines.
    lines_ : list of matplotlib Line2D
        The medians.
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        Their figure.

    Examples
    --------
    >>> import agriweed as aw
    >>> data = aw.datasets.simulate_leaf_spectra(n_plants=12, random_state=0)
    >>> cars = aw.CARS(n_runs=10).fit(data.X, data.y)
    >>> aw.plot.SelectedBandsDisplay.from_estimator(cars, data.X, data.y).ax_.get_xlabel()
    'Wavelength (nm)'
    """

    def __init__(
        self,
        wavelengths: Axis | None,
        quantiles: dict[Any, NDArray[Any]],
        selected: ArrayLike = (),
    ) -> None:
        super().__init__(wavelengths, quantiles)
        self.selected = np.asarray(selected)

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: ArrayLike,
        y: ArrayLike | None = None,
        *,
        spread: float = 0.8,
        ax: Axes | None = None,
    ) -> Self:
        """Plot a fitted selector's bands over spectra.

        Parameters
        ----------
        estimator : SPA, CARS or Pipeline
            A fitted selector, or a fitted Pipeline that holds one.
        X : array-like or DataFrame of shape (n_samples, n_bands)
            The spectra to draw. If they and the selector's input are labelled in nm, they may
            be the raw ones. Otherwise they must have the columns that the selector saw.
        y : array-like of shape (n_samples,), optional
            Class labels.
        spread : float, default=0.8
            The central share of each class's scans that the shading covers.
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        SelectedBandsDisplay
            The drawn display.
        """
        selector = fitted_step(estimator, ("SPA", "CARS"))
        if wavelengths_of(X) is not None and selector.wavelengths_ is not None:
            return cls(*_summarise(X, y, spread, None), selector.selected_wavelengths_).plot(ax)
        if np.shape(X)[-1] != selector.n_features_in_:
            raise ValueError(
                f"X has {np.shape(X)[-1]} bands but the selector saw {selector.n_features_in_}. "
                "Fit and plot with DataFrames labelled in nm, or pass the selector's own input."
            )
        axis, quantiles = _summarise(X, y, spread, selector.wavelengths_)
        bands = selector.selected_bands_
        return cls(axis, quantiles, bands if axis is None else axis[bands]).plot(ax)

    def _legend(self, handles: list[Artist], labels: list[Any]) -> None:
        self.bands_ = self.ax_.vlines(
            self.selected,
            0,
            1,
            transform=self.ax_.get_xaxis_transform(),
            color="0.25",
            linewidth=0.8,
            alpha=0.8 if len(self.selected) <= 40 else 0.35,
            zorder=0.5,
        )
        super()._legend([*handles, self.bands_], [*labels, f"selected ({len(self.selected)})"])


def fitted_step(estimator: Any, kinds: tuple[str, ...]) -> Any:
    """Return the estimator, or the last step of its Pipeline, that is one of the named classes."""
    steps = (
        [step for _, step in estimator.steps] if isinstance(estimator, Pipeline) else [estimator]
    )
    for step in reversed(steps):
        if any(base.__name__ in kinds for base in type(step).__mro__):
            check_is_fitted(step, "selected_bands_")
            return step
    raise ValueError(
        f"This plot needs a fitted {' or '.join(kinds)}, or a Pipeline that holds one; "
        f"got {type(estimator).__name__}."
    )


def band_label(axis: Axis | None) -> str:
    """Name the horizontal axis."""
    return "Column" if axis is None else "Wavelength (nm)"


def broken_at_gaps(axis: Axis | None, curves: NDArray[Any]) -> tuple[Axis, NDArray[Any]]:
    """Sort (curve, band) values by wavelength, with NaN at each gap so that no line bridges it."""
    if axis is None:
        return np.arange(curves.shape[1], dtype=np.float64), curves
    x, order = np.unique(axis, return_index=True)
    gaps = [stretch.start for stretch in unbroken_stretches(x, len(x))[1:]]
    return np.insert(x, gaps, np.nan), np.insert(curves[:, order], gaps, np.nan, axis=1)


def _summarise(
    X: ArrayLike, y: ArrayLike | None, spread: float, wavelengths: ArrayLike | None
) -> tuple[Axis | None, dict[Any, NDArray[Any]]]:
    half = check_number("spread", spread, 0, 1) / 2
    values = check_array(X, dtype=[np.float64, np.float32], ensure_all_finite="allow-nan")
    axis = wavelengths_of(X)
    if wavelengths is not None:
        axis = check_wavelengths(wavelengths, values.shape[1])
    labels = np.full(len(values), "all scans") if y is None else check_column(y, len(values), "y")
    codes, classes = pd.factorize(labels, sort=True)
    if len(classes) > _MOST_CLASSES:
        raise ValueError(
            f"y has {len(classes)} different values and the plot shows at most {_MOST_CLASSES} "
            "classes. Bin a continuous target, or leave y out."
        )
    by_class = pd.DataFrame(values, copy=False).groupby(codes)
    return axis, {
        classes[code]: rows.quantile([0.5 - half, 0.5, 0.5 + half]).to_numpy()
        for code, rows in by_class
    }
