"""The numbers in a class map."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

NO_DATA, SOIL, FIRST_CLASS = 0, 1, 2
PREVIEW_PIXELS = 1200
_MOST_CODES = 256


class Legend:
    """Gives each of a model's answers a code that fits in one byte."""

    def __init__(self, model: Any) -> None:
        if not hasattr(model, "predict"):
            raise ValueError(
                f"The model must be a fitted classifier; got {model!r:.60}. "
                "Open a saved one with agriweed.load."
            )
        check_is_fitted(model)
        if not hasattr(model, "classes_"):
            raise ValueError("The model has no classes. A map needs a classifier.")
        self._codes: dict[Any, int] = {}
        self.encode(model.classes_)

    def encode(self, answers: NDArray[Any]) -> NDArray[np.uint8]:
        """Code the answers, and give one not seen before the next code."""
        positions, labels = pd.factorize(np.asarray(answers), use_na_sentinel=False)
        codes = [self._codes.setdefault(label, FIRST_CLASS + len(self._codes)) for label in labels]
        if FIRST_CLASS + len(self._codes) > _MOST_CODES:
            raise ValueError(f"A map can hold at most {_MOST_CODES - FIRST_CLASS} classes.")
        return np.array(codes, dtype=np.uint8)[positions]

    def names(self) -> list[str]:
        """Name each code."""
        classes = [str(label) for label in self._codes]
        masks = [f"{name} (masked)" if name in classes else name for name in ("no data", "soil")]
        return masks + classes


def preview_stride(shape: tuple[int, ...]) -> int:
    """Give the step between the pixels that a picture shows."""
    return -(-max(shape[:2]) // PREVIEW_PIXELS)
