"""The progress bar that all long work shows."""

from collections.abc import Iterable
from multiprocessing import parent_process
from typing import Any

from tqdm.auto import tqdm


def progress(
    items: Iterable[Any] | None,
    description: str,
    *,
    total: int | None = None,
    unit: str = "it",
    verbose: bool = True,
) -> "tqdm[Any]":
    """Wrap `items` in a bar that appears only once the work has taken two seconds."""
    return tqdm(
        items,
        desc=description,
        total=total,
        unit=unit,
        # Bars from parallel workers would overwrite the one that counts their results.
        disable=not verbose or parent_process() is not None,
        delay=2,
        mininterval=0.5,
        leave=False,
    )
