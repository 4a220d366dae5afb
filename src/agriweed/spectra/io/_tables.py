"""Tables of spectra, with one scan in each row or in each column."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from agriweed._base.axis import Axis
from agriweed._base.messages import list_some
from agriweed.spectra.io._body import read_body
from agriweed.spectra.io._cells import as_number, tidy, typed_column
from agriweed.spectra.io._headers import Bands, find_bands, is_monotonic, names_wavelengths
from agriweed.spectra.io._records import (
    MARKS,
    SEP,
    WORKBOOK_SUFFIXES,
    Record,
    sheet_records,
    text_records,
)
from agriweed.spectra.io._scans import (
    NoSpectraError,
    Options,
    Scans,
    check_size,
    choose_scale,
    nanometres,
    rescale,
    rising,
    typical_value,
)

_MOST_TITLE_ROWS = 1000
_FEWEST_UNNAMED_BANDS = 20
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average)\W*", re.IGNORECASE)
_ASD_NAME = re.compile(r"[^\d.].*\.\d{3}$|\.asd\b", re.IGNORECASE)
_NO_BANDS = (
    "No wavelengths were found. A table needs a header row with one column for each band (such "
    "as 350, X350 or 350nm), or a column named Wavelength with one scan in each other column."
)


def read_text_table(path: str, options: Options) -> Scans:
    """Read CSV, TSV or other delimited text."""
    return table_scans(text_records(path, options.encoding), options)


def read_workbook(path: str, options: Options) -> Scans:
    """Read the one sheet of a workbook that holds spectra."""
    found = {}
    for name, records in sheet_records(path, options.sheet).items():
        try:
            found[name] = table_scans(records, options)
        except NoSpectraError:
            continue
    if not found:
        raise NoSpectraError(_NO_BANDS)
    if len(found) > 1:
        raise ValueError(f"Several sheets hold spectra: {list_some(found)}. Name one with sheet=.")
    ((name, scans),) = found.items()
    scans.facts["sheet"] = name
    return scans


def read_parquet(path: str, options: Options) -> Scans:
    """Read a Parquet file, whose columns are typed already."""
    frame = _parquet_frame(path)
    header = list(frame.columns)
    if (bands := find_bands(header)) is not None and not names_wavelengths(header[0]):
        values = frame.iloc[:, bands.columns].to_numpy(np.float64, na_value=np.nan, copy=True)
        others = frame.drop(columns=frame.columns[bands.columns])
        columns = {str(name): column for name, column in others.items()}
        return _finish(Scans(bands.axis, values, {}, columns), options, bands.in_percent)
    # One scan per column is rare here and never long, so it may take the way of text.
    rows = [header, *frame.astype(object).fillna("").to_numpy().tolist()]
    return table_scans([Record(n, SEP.join(map(str, row))) for n, row in enumerate(rows)], options)


def read_plain_table(path: str, options: Options) -> pd.DataFrame:
    """Read a table without spectra, such as a list of labels; of a workbook, the first sheet."""
    suffix = Path(path).suffix.lower()
    if suffix == ".parquet":
        return _parquet_frame(path)
    if suffix in WORKBOOK_SUFFIXES:
        records = next(iter(sheet_records(path).values()), [])
    else:
        records = text_records(path, options.encoding, delimiters=MARKS)
    widths = [_n_filled(record) for record in records]
    if len(records) < 2 or max(widths) < 2:
        raise ValueError("It needs a header row, and at least one row of two columns below it.")
    at = next(at for at, width in enumerate(widths) if width >= np.median(widths))
    header = [tidy(cell) for cell in records[at].cells()]
    # People leave off the empty cells at the end of a row that they type.
    body = [Record(row.line, row.text + SEP * len(header)) for row in records[at + 1 :]]
    texts = read_body(body, header, np.array([], dtype=np.intp)).texts
    return pd.DataFrame(_named_columns(header, texts))


def _parquet_frame(path: str) -> pd.DataFrame:
    """Read a Parquet file with text column names, and its index as columns."""
    from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(path) as file:
            check_size(file.metadata.num_rows, file.metadata.num_columns)
            frame = file.read().to_pandas()
    except (ArrowException, KeyError) as error:
        raise ValueError(f"The Parquet file is damaged ({error}).") from error
    unnamed_numbers = frame.index.names == [None] and frame.index.dtype.kind == "i"
    frame = frame.rename(columns=lambda name: tidy(str(name)))
    return frame.copy().reset_index(drop=unnamed_numbers)


def table_scans(records: list[Record], options: Options) -> Scans:
    """Find the header under any title rows, and read the scans below it."""
    if not records:
        raise NoSpectraError("The file is empty.")
    spread = [*records[:: 1 + len(records) // 8], records[-1]]
    fullest = max(map(_n_filled, spread))
    for at, record in enumerate(records[:_MOST_TITLE_ROWS]):
        if 2 * _n_filled(record) < fullest:
            continue
        header = [cell if cell.isdecimal() else tidy(cell) for cell in record.cells()]
        bands = find_bands(header)
        if (column := _wavelength_column(header, records, at, bands)) is not None:
            return _scans_in_columns(header, records[at + 1 :], column, options)
        if _starts_bare_columns(records, at):
            return _scans_in_columns([""] * len(header), records[at:], 0, options)
        if bands is not None:
            body = [later for later in records[at + 1 :] if later.text != record.text]
            return _scans_in_rows(header, body, bands, options)
        if 2 * sum(as_number(cell) is not None for cell in header) > max(len(header), 4):
            break
    raise NoSpectraError(_NO_BANDS)


def _named_columns(header: list[str], texts: dict[int, list[str]]) -> dict[str, Any]:
    """Type the text columns and give each its own name; drop those with no name and no cells."""
    columns: dict[str, Any] = {}
    for column, cells in texts.items():
        if header[column] or any(map(str.strip, cells)):
            name = header[column] or f"column_{column + 1}"
            columns[f"{name}_{column + 1}" if name in columns else name] = typed_column(cells)
    return columns


def _n_filled(record: Record) -> int:
    return record.text.strip(SEP + " ").count(SEP) + 1


def _cell(record: Record, column: int) -> str:
    cells = record.text.split(SEP, column + 1)
    return cells[column] if column < len(cells) else ""


def _numbers_in(records: list[Record], column: int) -> NDArray[np.float64]:
    numbers = (as_number(_cell(record, column)) for record in records)
    return np.array([number for number in numbers if number is not None])


def _wavelength_column(
    header: list[str], records: list[Record], at: int, bands: Bands | None
) -> int | None:
    """Find the column of wavelengths, if this is the header of one scan per column."""
    named = [column for column, name in enumerate(header[:20]) if names_wavelengths(name)]
    for column in named or ([0] if not header[0] and any(header) else []):
        # A title such as "Wavelength unit, nm" is followed by the real header.
        ahead = [_cell(record, column).strip() for record in records[at + 1 : at + 20]]
        if any(map(names_wavelengths, ahead)) or not any(map(as_number, ahead)):
            continue
        numbers = _numbers_in(records[at + 1 :], column)
        counts_rows = numbers[0] <= 1 and (np.diff(numbers) == 1).all()
        if len(numbers) < 2 or counts_rows or nanometres(numbers) is None:
            continue
        if bands is None and named:
            return column
        if is_monotonic(numbers) and len(numbers) > (0 if bands is None else len(bands.axis)):
            return column
    return None


def _starts_bare_columns(records: list[Record], at: int) -> bool:
    """Say whether wavelengths and values start here with no header at all."""
    if len(records) - at < _FEWEST_UNNAMED_BANDS or None in map(as_number, records[at].cells()):
        return False
    if at and _n_filled(records[at - 1]) == _n_filled(records[at]) > 2:
        return False
    numbers = _numbers_in(records[at:], 0)
    return is_monotonic(numbers) and nanometres(numbers) is not None and numbers[0] != 1


def _scans_in_rows(header: list[str], body: list[Record], bands: Bands, options: Options) -> Scans:
    if not body:
        raise ValueError("The table has a header but no scans.")
    check_size(len(body), len(bands.axis))
    numeric = bands.columns
    if body[0].text.rstrip(SEP).count(SEP) == len(header) and all(
        _cell(record, 0).isdigit() for record in body
    ):
        # R's write.table leaves the row numbers without a header cell.
        header, numeric = ["", *header], numeric + 1
    values, texts, has_percent_signs = read_body(body, header, numeric)
    if (empty := np.flatnonzero(np.isnan(values[:, 0]))).size:
        empty = empty[np.isnan(values[empty]).all(axis=1)]
    if empty.size:
        lines = list_some(body[row].line for row in empty)
        raise ValueError(f"Line {lines} has no band values. Delete it if it is not a scan.")
    for cells in texts.values():
        if len(body) > 2 and _SUMMARY.fullmatch(cells[-1].strip()) and cells[-1] not in cells[:-1]:
            raise ValueError(
                f"Line {body[-1].line} is a summary ({cells[-1].strip()!r}), not a scan. Delete it."
            )
    scans = Scans(bands.axis, values, {}, _named_columns(header, texts))
    scans.lines = [record.line for record in body]
    return _finish(scans, options, bands.in_percent or has_percent_signs)


def _scans_in_columns(
    header: list[str], body: list[Record], column: int, options: Options
) -> Scans:
    # Rows such as "species, wheat, ryegrass" may stand between the header and the first band.
    first = next(at for at, row in enumerate(body) if as_number(_cell(row, column)) is not None)
    check_size(len(header) - column - 1, len(body) - first)
    table, _, has_percent_signs = read_body(body[first:], header, np.arange(column, len(header)))
    axis = _checked_axis(table[:, 0], body[first:])
    kept = [
        at
        for at in range(column + 1, len(header))
        if header[at] or not np.isnan(table[:, at - column]).all()
    ]
    if not kept:
        raise ValueError("The table has wavelengths but no scans.")
    values = np.ascontiguousarray(table[:, np.array(kept) - column].T)
    # Exports that are pasted side by side repeat the wavelength column.
    is_scan = ~(values == table[:, 0]).all(axis=1)
    kept = [at for at, keep in zip(kept, is_scan, strict=True) if keep]
    if strays := [header[at] for at in kept if re.match(r"(?i)wavelength|wvl", header[at])]:
        raise ValueError(
            f"The column {strays[0]!r} holds other wavelengths than the first one. "
            "Save each wavelength grid in its own file."
        )
    columns = {}
    for row in body[:first]:
        cells = row.cells() + [""] * len(header)
        columns[tidy(cells[column]) or f"line_{row.line}"] = typed_column([cells[n] for n in kept])
    names = [header[at] or at - column for at in kept]
    in_percent = has_percent_signs or any("%" in header[at] for at in kept[:1] if len(kept) == 1)
    return _finish(Scans(axis, values[is_scan], {}, columns, names), options, in_percent)


def _checked_axis(numbers: NDArray[np.float64], body: list[Record]) -> Axis:
    if (gaps := np.flatnonzero(~np.isfinite(numbers))).size:
        raise ValueError(f"Line {body[gaps[0]].line} has no wavelength.")
    if 2 * len(np.unique(numbers)) <= len(numbers):
        raise ValueError(
            "Each wavelength comes several times, as in a long table. "
            "Pivot it to one row or one column for each scan."
        )
    if (axis := nanometres(numbers)) is None:
        raise ValueError("The wavelengths are neither nm nor micrometres.")
    return axis


def _finish(scans: Scans, options: Options, in_percent: bool) -> Scans:
    if not len(scans.values):
        raise ValueError("The table has a header but no scans.")
    scans.axis, scans.values = rising(scans.axis, scans.values)
    typical = typical_value(scans.values)
    # ViewSpec names each column after its file, and exports 0-1.
    from_asd = all(_ASD_NAME.search(str(name)) for name in scans.names or [""])
    declared = 100.0 if in_percent else 1.0 if from_asd else None
    scale = choose_scale(typical, options.scale, declared, from_instrument=from_asd)
    scans.facts = {"format": "table", **rescale(scans.values, *scale)}
    return scans
