"""The rows under a table's header, converted in bulk."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from agriweed._base.progress import progress
from agriweed.spectra.io._cells import MISSING, NUMBER
from agriweed.spectra.io._records import SEP, Record

# Small enough to stay in the processor's cache, and to bound the memory beside the result.
_CELLS_AT_ONCE = 100_000


class Body(NamedTuple):
    """A table's cells: the numeric columns as one array, the others as text."""

    values: NDArray[np.float64]
    texts: dict[int, list[str]]
    has_percent_signs: bool


def read_body(records: list[Record], header: list[str], numeric: NDArray[np.intp]) -> Body:
    """Convert the `numeric` columns, and keep the others as text."""
    width = len(header)
    named_width = max((column + 1 for column, name in enumerate(header) if name), default=width)
    others = np.setdiff1d(np.arange(width), numeric)
    values = np.empty((len(records), len(numeric)))
    texts: list[str] = []
    marks: set[str] = set()
    step = max(1, _CELLS_AT_ONCE // width)
    starts = range(0, len(records), step)
    for start in progress(starts, "Reading rows") if len(starts) > 20 else starts:
        block = records[start : start + step]
        cells = _cells(block, width, named_width)
        row_starts = np.arange(0, len(cells), width)[:, None]

        def place(position: int, block: list[Record] = block) -> str:
            row, column = divmod(position, len(numeric))
            return f"Line {block[row].line}, column {header[numeric[column]] or column + 1!r}"

        numbers = _numbers(cells.take((row_starts + numeric).ravel()), marks, place)
        values[start : start + step] = numbers.reshape(len(block), len(numeric))
        texts += cells.take((row_starts + others).ravel()).to_pylist()
    columns = {int(column): texts[at :: len(others)] for at, column in enumerate(others)}
    return Body(values, columns, "%" in marks)


def _cells(block: list[Record], width: int, named_width: int) -> pa.Array:
    rows = pc.split_pattern(pa.array([record.text for record in block], pa.string()), SEP)
    if (np.diff(rows.offsets.to_numpy()) == width).all():
        return rows.flatten()
    fitted = [_fit_to_width(record, width, named_width) for record in block]
    return pc.split_pattern(pa.array(fitted, pa.string()), SEP).flatten()


def _fit_to_width(record: Record, width: int, named_width: int) -> str:
    cells = record.cells()
    if len(cells) < named_width or any(cell.strip() for cell in cells[width:]):
        raise ValueError(
            f"Line {record.line} has {len(cells)} cells but the header has {named_width}. "
            + (
                "It may be a note under the table, or the file may be cut short."
                if len(cells) < named_width
                else "A cell may hold an unquoted delimiter, such as a decimal comma."
            )
        )
    return SEP.join(cells[:width] + [""] * (width - len(cells)))


def _numbers(cells: pa.Array, marks: set[str], place: Callable[[int], str]) -> NDArray[np.float64]:
    """Convert cells to numbers, and add the decimal marks and percent signs seen to `marks`."""
    if not marks:
        try:
            return cells.cast(pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            marks.add("untidy")
    cells = pc.utf8_trim(cells, " \t\xa0\0")
    raw = cells.buffers()[2].to_pybytes() if cells.buffers()[2] else b""
    marks.update(mark for mark in ".,%" if mark.encode() in raw)
    plain = pc.replace_substring(cells, ",", ".") if "," in marks else cells
    if "%" in marks:
        plain = pc.utf8_rtrim(plain, "% ")
    if not raw.isascii():
        plain = pc.replace_substring(plain, "\N{MINUS SIGN}", "-")
    missing = pc.is_in(pc.ascii_lower(plain), pa.array(MISSING))
    plain = pc.if_else(missing, "nan", plain)
    try:
        numbers: NDArray[np.float64] = plain.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        sound = pc.match_substring_regex(plain, rf"^(?:{NUMBER}|(?i:[-+]?(?:nan|inf|infinity)))$")
        at = pc.index(sound, False).as_py()
        raise ValueError(
            f"{place(at)} holds {cells[at].as_py()[:40]!r}, which is not a number. "
            "Correct it, or leave the cell empty."
        ) from None
    if marks >= {".", ","}:
        # 1,234 beside 0.5 may be a decimal comma or a thousands separator.
        at = pc.index(pc.match_substring_regex(cells, r"^-?[1-9][0-9]{0,2},[0-9]{3}$"), True)
        if at.as_py() >= 0:
            raise ValueError(
                f"{place(at.as_py())} holds {cells[at.as_py()].as_py()!r}, but other cells have "
                "a decimal point. Use one decimal mark and no thousands separators."
            )
    return numbers
