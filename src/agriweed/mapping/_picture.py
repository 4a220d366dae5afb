"""Colours for the classes, and the drawing of a map."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb, to_rgba_array
from matplotlib.patches import Patch
from numpy.typing import NDArray

from agriweed.mapping._codes import NO_DATA, preview_stride

# White, a pale earth, then Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = (
    *("#ffffff", "#e4dccf", "#009e73", "#d55e00", "#0072b2", "#cc79a7"),
    *("#e69f00", "#56b4e9", "#000000", "#f0e442"),
)
_LEGEND_ROWS, _LONGEST_NAME = 24, 40


def class_colours(n_codes: int) -> NDArray[np.uint8]:
    """Give each code its own RGB colour."""
    extra = np.arange(max(0, n_codes - len(_COLOURS)))
    # Steps of the golden ratio keep hues apart, however many are needed.
    hsv = np.column_stack(
        [(0.75 + 0.618 * extra) % 1, np.full(len(extra), 0.7), 0.5 + extra % 2 * 0.4]
    )
    colours = np.concatenate([to_rgba_array(_COLOURS)[:n_codes, :3], hsv_to_rgb(hsv)])
    return (255 * colours).round().astype(np.uint8)


def draw_map(ax: Axes, codes: NDArray[np.uint8], cover: Any) -> None:
    """Draw the classes, and a legend with the cover of each."""
    colours, stride = class_colours(len(cover)), preview_stride(codes.shape)
    show_pixels(ax, colours[codes[::stride, ::stride]], codes.shape)
    handles = [
        Patch(
            facecolor=colours[code] / 255,
            edgecolor="grey",
            label=name[:_LONGEST_NAME]
            + ("" if code == NO_DATA else f"  {np.nan_to_num(share):.1%}"),
        )
        for code, name, count, share in cover[["code", "class", "pixels", "cover"]].to_numpy()
        if code != NO_DATA or count
    ]
    # The names are set afterwards: matplotlib drops a label that starts with an underscore.
    legend = ax.legend(
        handles,
        ["class"] * len(handles),
        title="Cover",
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        frameon=False,
        ncols=-(-len(handles) // _LEGEND_ROWS),
    )
    for text, handle in zip(legend.get_texts(), handles, strict=True):
        text.set(text=handle.get_label(), parse_math=False)


def show_pixels(ax: Axes, pixels: NDArray[np.uint8], shape: tuple[int, ...]) -> None:
    """Show a thinned-out image on the axes of the full one."""
    ax.imshow(pixels, interpolation="nearest", extent=(0, shape[1], shape[0], 0))
    ax.set(xlabel="Column", ylabel="Row")
