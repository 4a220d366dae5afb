"""What all displays share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes

_LEGEND_ROWS = 15
_MOST_WRITTEN_CELLS = 900


def axes_or_new(ax: Axes | None, figsize: tuple[float, float] = (7, 4)) -> Axes:
    """Return `ax`, or the axes of a new pyplot figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=figsize, layout="constrained")[1]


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


def plain_text(label: object) -> str:
    """Keep a user's label as text: matplotlib would read $...$ as a formula."""
    return str(label).replace("$", r"\$")


def class_style(position: int) -> dict[str, Any]:
    """Give each of up to 30 classes its own colour and line style."""
    style = ("-", "--", ":")[position // 10 % 3]
    return {"color": colormaps["tab10"](position % 10), "linestyle": style}


def side_legend(ax: Axes, handles: Sequence[Artist], labels: Sequence[object]) -> None:
    """Put a legend of users' labels beside the axes."""
    legend = ax.legend(
        handles,
        ["label"] * len(handles),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        ncols=1 + (len(handles) - 1) // _LEGEND_ROWS,
    )
    # Set afterwards, because some matplotlib versions drop labels that start with "_".
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(plain_text(label))


def draw_grid(ax: Axes, values: pd.DataFrame, shades: pd.DataFrame, number_format: str) -> None:
    """Draw a labelled table of `values`, each cell shaded from 0 to 1."""
    ax.imshow(shades, cmap="Greens", vmin=0, vmax=1, aspect="auto")
    across = [plain_text(name) for name in values.columns]
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(len(across)), across, **(slant if max(map(len, across)) > 5 else {}))
    ax.set_yticks(range(len(values)), [plain_text(name) for name in values.index])
    if values.size <= _MOST_WRITTEN_CELLS:
        for (row, column), value in np.ndenumerate(values.to_numpy()):
            colour = "white" if shades.iat[row, column] > 0.6 else "black"
            text = number_format.format(value)
            ax.text(column, row, text, ha="center", va="center", color=colour, size="small")
