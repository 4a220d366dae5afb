"""Laying out the report."""

import base64
import io
from collections.abc import Iterator
from html import escape
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from agriweed import __version__
from agriweed.evaluation import Evaluation
from agriweed.report._sections import Part, sections

_STYLE = """
.agriweed { font-family: system-ui, sans-serif; line-height: 1.45; max-width: 60rem; }
.agriweed table { border: 0; border-collapse: collapse; font-variant-numeric: tabular-nums; }
.agriweed th, .agriweed td { border: 0; border-bottom: 1px solid #8884; padding: .25rem .8rem; }
.agriweed td, .agriweed thead th { text-align: right; }
.agriweed tbody th { font-weight: normal; text-align: left; }
.agriweed img { display: block; max-width: 100%; }
body > .agriweed { margin: 2rem auto; padding: 0 1rem; }
"""
_DOTS_PER_PIXEL = 1.5


def report_html(result: Evaluation, *, crop: Any = None, title: str = "Evaluation") -> str:
    """Turn an evaluation into one self-contained web page.

    The page has the scores with their intervals, the confusion matrix, ROC curves, weed
    scenarios, and either the most informative bands or the worst photos.

    Parameters
    ----------
    result : Evaluation
        From :func:`evaluate`.
    crop : label, optional
        The crop, for the weed scenarios. By default the class called "crop", if there is one.
    title : str, default="Evaluation"
        The heading.

    Returns
    -------
    str
        HTML, to be saved as UTF-8.

    Examples
    --------
    >>> import agriweed as aw
    >>> data = aw.datasets.simulate_leaf_spectra(n_plants=10, random_state=0)
    >>> result = aw.evaluate(aw.PLSDAClassifier(), data.X, data.y, groups=data.groups)
    >>> "Weed scenarios" in aw.report_html(result, crop="crop")
    True
    """
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n</head>\n"
        f"<body>\n{report_fragment(result, crop, title)}\n</body>\n</html>\n"
    )


def report_fragment(result: Evaluation, crop: Any = None, title: str = "Evaluation") -> str:
    """Give the report as one element, which a notebook can show."""
    body = "\n".join(
        line for heading, parts in sections(result, crop) for line in _section(heading, parts)
    )
    # The two ignore classes keep Jupyter from reading $...$ in a label as a formula.
    return (
        f'<div class="agriweed tex2jax_ignore mathjax_ignore">\n<style>{_STYLE}</style>\n'
        f"<h1>{escape(title)}</h1>\n{body}\n<p><small>agriweed {__version__}</small></p>\n</div>"
    )


def _section(heading: str, parts: list[Part]) -> Iterator[str]:
    yield f"<h2>{escape(heading)}</h2>"
    for part in parts:
        if isinstance(part, pd.DataFrame):
            yield part.to_html(float_format="{:.3f}".format, na_rep="n/a", border=0)
        elif isinstance(part, Figure):
            yield _image(part, heading)
        else:
            yield f"<p>{escape(part)}</p>"


def _image(figure: Figure, description: str) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=96 * _DOTS_PER_PIXEL, metadata={"Software": None})
    encoded = base64.b64encode(picture.getvalue()).decode()
    width = round(96 * figure.get_figwidth())
    return (
        f'<img alt="{escape(description)}" width="{width}" src="data:image/png;base64,{encoded}">'
    )
