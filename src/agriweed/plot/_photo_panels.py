"""What the displays of photos share: a grid of panels, and photos at screen size."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from agriweed.photos._decoding import Photo, Pixels, load_photo


def panels_or_new(
    ax: Axes | Sequence[Axes] | None, n_panels: int, n_columns: int, panel_size: tuple[float, float]
) -> list[Any]:
    """Return up to `n_panels` of the given axes, or that many in a new pyplot figure."""
    if ax is not None:
        return list(np.ravel(np.array(ax, dtype=object)))[:n_panels]
    from matplotlib import pyplot

    n_columns = min(n_columns, n_panels)
    n_rows = -(-n_panels // n_columns)
    size = (panel_size[0] * n_columns, panel_size[1] * n_rows)
    figure = pyplot.figure(figsize=size, layout="constrained")
    return [figure.add_subplot(n_rows, n_columns, panel + 1) for panel in range(n_panels)]


def load_preview(photo: Photo, longest_side: int) -> Pixels:
    """Load a photo in its own proportions, no larger than `longest_side`."""
    pixels = load_photo(photo)
    height, width = pixels.shape[:2]
    scale = min(1, longest_side / max(height, width))
    return load_photo(pixels, (max(1, round(width * scale)), max(1, round(height * scale))))
