"""A weed map on matplotlib axes."""

from typing import Self

from matplotlib.axes import Axes

from agriweed.mapping import WeedMap
from agriweed.mapping._picture import draw_map
from agriweed.plot._common import axes_or_new


class WeedMapDisplay:
    """The classes of a map, with a legend that gives the cover of each.

    Parameters
    ----------
    weed_map : WeedMap
        The result of ``map_cube`` or ``map_photo``.

    Attributes
    ----------
    ax_ : matplotlib.axes.Axes
        The axes drawn on.
    figure_ : matplotlib.figure.Figure
        Their figure.

    Examples
    --------
    >>> import numpy as np
    >>> from matplotlib.figure import Figure
    >>> from agriweed.mapping import WeedMap
    >>> codes = np.array([[1, 2]], dtype=np.uint8)
    >>> weed_map = WeedMap(codes, ["no data", "soil", "rice"], np.zeros((1, 2, 3), np.uint8))
    >>> display = WeedMapDisplay(weed_map).plot(Figure().subplots())
    >>> [text.get_text() for text in display.ax_.get_legend().get_texts()]
    ['soil  50.0%', 'rice  50.0%']
    """

    def __init__(self, weed_map: WeedMap) -> None:
        self.weed_map = weed_map

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the map.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        self
            This display.
        """
        self.ax_ = axes_or_new(ax, (8, 5))
        self.figure_ = self.ax_.figure
        draw_map(self.ax_, self.weed_map.codes, self.weed_map.cover)
        return self
