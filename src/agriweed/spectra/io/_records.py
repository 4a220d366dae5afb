"""Delimited text and spreadsheets as records: one string for each row that is not empty."""

import csv
import re
from collections.abc import Iterator
from datetime import datetime, time
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

from agriweed._base.messages import list_some
from agriweed.spectra.io._cells import NUMBER

SEP = "\x1f"
"""Joins the cells of a record. They stay unsplit, since a table may have millions."""

MAX_WORKBOOK_BYTES = 2 * 1024**3
_DELIMITERS = "\t;,| "
_WHOLE_NUMBER = re.compile(rf'[" ]*{NUMBER}(?<!,)["% \n]*')
_FILLED = re.compile(rf"[^\s\0{SEP}]")


class Record(NamedTuple):
    """A row and its line number in the file."""

    line: int
    text: str

    def cells(self) -> list[str]:
        """Split the row."""
        return self.text.split(SEP)


def text_records(path: Path, encoding: str, errors: str = "strict") -> list[Record]:
    """Read a delimited text file, whatever its delimiter."""
    try:
        with path.open(encoding=encoding, errors=errors) as file:
            lines = file.readlines()
    except UnicodeError as error:
        raise ValueError(
            f'The file is not {encoding.removesuffix("-sig")} text. Save it as "CSV UTF-8", or '
            'name its encoding, such as encoding="cp1252" or encoding="utf-16".'
        ) from error
    delimiter = _find_delimiter(lines)
    return [record for record in _split(lines, delimiter) if _FILLED.search(record.text)]


def sheet_records(path: Path, sheet: str | None = None) -> dict[str, list[Record]]:
    """Read the sheets of a workbook that are not empty, or only the one named."""
    from python_calamine import CalamineError, CalamineWorkbook

    with path.open("rb") as file:
        if file.read(2) == b"PK":
            with ZipFile(file) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
                    raise ValueError("The workbook unpacks to over 2 GB. Save it as CSV.")
        file.seek(0)
        try:
            book = CalamineWorkbook.from_filelike(file)
            if sheet is not None and sheet not in book.sheet_names:
                raise ValueError(f"No sheet is called {sheet!r}: {list_some(book.sheet_names)}.")
            sheets = {
                name: _sheet(book.get_sheet_by_name(name).to_python(skip_empty_area=False))
                for name in (book.sheet_names if sheet is None else [sheet])
            }
        except CalamineError as error:
            raise ValueError(f"The workbook is damaged or locked ({error}).") from error
    return {name: records for name, records in sheets.items() if records}


def _sheet(rows: list[list[object]] | list[list[float]]) -> list[Record]:
    texts = (SEP.join(map(_cell_text, row)) for row in rows)
    return [Record(line, text) for line, text in enumerate(texts, 1) if _FILLED.search(text)]


def _cell_text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return str(cell.date() if isinstance(cell, datetime) and cell.time() == time() else cell)


def _find_delimiter(lines: list[str]) -> str:
    """Choose the delimiter that leaves the most numbers whole, else the most usual one."""
    filled = [line for line in lines if not line.isspace()]
    spread = [*filled[:: 1 + len(filled) // 8], *filled[-2:]]
    sample = [line if len(line) < 400 else line[len(line) // 2 :][:200] for line in spread]

    def fitness(delimiter: str) -> tuple[int, bool]:
        cells = [cell for line in sample if delimiter in line for cell in line.split(delimiter)]
        return sum(_WHOLE_NUMBER.fullmatch(cell) is not None for cell in cells), bool(cells)

    return max(_DELIMITERS, key=fitness)


def _split(lines: list[str], delimiter: str) -> Iterator[Record]:
    # Popping frees each line as its record is made, so the text is never held twice.
    total = len(lines)
    lines.reverse()
    while lines:
        number, line = total - len(lines) + 1, lines.pop().rstrip("\n")
        if delimiter == " ":
            line = line.strip()
        if '"' not in line:
            text = SEP.join(line.split()) if delimiter == " " else line.replace(delimiter, SEP)
        else:
            text = _unquote(line, lines, delimiter, number)
        yield Record(number, text)


def _unquote(line: str, later: list[str], delimiter: str, number: int) -> str:
    # The csv module is slow, so it gets only the part of the line up to the last quote.
    cut = line.find(delimiter, line.rfind('"'))
    if cut < 0 or line.count('"') % 2 or delimiter == " ":
        cut = len(line)

    def pieces() -> Iterator[str]:
        yield line[:cut] + "\n"
        while later:
            yield later.pop()
        raise csv.Error("it never closes")

    try:
        cells = next(csv.reader(pieces(), delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise ValueError(f"Line {number} has a stray quotation mark ({error}).") from error
    return SEP.join(cells) + line[cut:].replace(delimiter, SEP)
