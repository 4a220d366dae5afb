"""Named indices, and turning the `indices` parameter into formulas."""

import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from itertools import product

import pandas as pd

_STUDY_PAIRS = list(
    product(
        (724, 738, 750, 764, 776, 790, 802, 814), (601, 605, 614, 627, 636, 644, 652, 660, 669, 677)
    )
)
_PAIR_FORMULAS = {"NDVI": "(R{0} - R{1}) / (R{0} + R{1})", "RVI": "R{0} / R{1}"}
_PAIR_NAME = re.compile(r"(NDVI|RVI)_(\d+(?:\.\d+)?)_(\d+(?:\.\d+)?)")
_BARE_NAME = re.compile(r"(?!R\d)\w+")


def read_catalogue() -> pd.DataFrame:
    """Read the table of named indices."""
    with files(__package__).joinpath("catalogue.csv").open(encoding="utf-8") as file:
        return pd.read_csv(file, index_col="name")


def resolve_formulas(indices: object) -> dict[str, str]:
    """Return each output column's name and formula."""
    if indices is None or isinstance(indices, str):
        indices = ["study" if indices is None else indices]
    if not isinstance(indices, Iterable):
        indices = [indices]
    pairs = []
    for item in indices:
        if isinstance(indices, Mapping):
            pairs.append((str(item), _formula_of(indices[item])))
        elif isinstance(item, str) and item in _sets():
            pairs += _sets()[item].items()
        else:
            pairs.append((str(item), _formula_of(item)))
    if not pairs:
        raise ValueError("indices is empty. Name at least one index, or give a formula.")
    return dict(pairs)


@cache
def _sets() -> dict[str, dict[str, str]]:
    named = read_catalogue()["formula"].to_dict()
    study = {
        f"{kind}_{a}_{b}": formula.format(a, b)
        for kind, formula in _PAIR_FORMULAS.items()
        for a, b in _STUDY_PAIRS
    }
    return {"study": study | {name: named[name] for name in ("TVI", "PRI", "NPCI")}, "named": named}


def _formula_of(item: object) -> str:
    if not isinstance(item, str):
        raise ValueError(f"An index is a name or a formula, given as text; got {item!r}.")
    named = _sets()["named"]
    if item in named:
        return named[item]
    if pair := _PAIR_NAME.fullmatch(item):
        return _PAIR_FORMULAS[pair[1]].format(pair[2], pair[3])
    if _BARE_NAME.fullmatch(item):
        by_lower = {name.lower(): name for name in named}
        close = [by_lower[name] for name in get_close_matches(item.lower(), by_lower)]
        hint = f" Did you mean {' or '.join(close)}?" if close else ""
        raise ValueError(
            f"There is no index called {item!r}.{hint} VegetationIndex.catalogue() lists the "
            "names; a formula looks like (R800 - R670) / (R800 + R670)."
        )
    return item
