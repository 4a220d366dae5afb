"""What all displays share."""

from matplotlib.axes import Axes


def axes_or_new(ax: Axes | None, figsize: tuple[float, float] = (7, 4)) -> Axes:
    """Return `ax`, or the axes of a new pyplot figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=figsize, layout="constrained")[1]


def plain_text(label: object) -> str:
    """Keep a user's label as text: matplotlib would read $...$ as a formula."""
    return str(label).replace("$", r"\$")
