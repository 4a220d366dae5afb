"""Finding the files to read, and the reader for each."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from agriweed.spectra.io._asd import TEXT_EXPORT_MARK, read_asd, read_asd_text
from agriweed.spectra.io._instrument_text import ECOSTRESS_MARK, read_ecostress, read_sed, read_sig
from agriweed.spectra.io._records import WORKBOOK_SUFFIXES
from agriweed.spectra.io._scans import Options, Scans
from agriweed.spectra.io._tables import read_parquet, read_text_table, read_workbook
from agriweed.spectra.io.envi import header_of, read_library

PathLike = str | os.PathLike[str]
Reader = Callable[[str, Options], Scans]

MAX_FILES = 1_000_000
_FORMATS = ".asd, .000, .sed, .sig, .sli, .csv, .tsv, .txt, .xlsx and .parquet"
_NOTES = re.compile(r"(?i)(read_?me|licen[cs]e|notes?)\b.*\.txt|.*\.ancillary\.txt")


def _read_text(path: str, options: Options) -> Scans:
    with Path(path).open("rb") as file:
        head = file.read(8192)
    if TEXT_EXPORT_MARK in head:
        return read_asd_text(path, options)
    if ECOSTRESS_MARK in head and head.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"Name:"):
        return read_ecostress(path, options)
    return read_text_table(path, options)


_INSTRUMENT_READERS: dict[str, Reader] = {
    **dict.fromkeys((".asd", *(f".{number:03}" for number in range(1000))), read_asd),
    ".sed": read_sed,
    ".sig": read_sig,
    ".sli": read_library,
    ".esl": read_library,
}
_READERS: dict[str, Reader] = {
    **_INSTRUMENT_READERS,
    **dict.fromkeys((".csv", ".csv2", ".tsv", ".tab", ".txt"), _read_text),
    **dict.fromkeys(WORKBOOK_SUFFIXES, read_workbook),
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
}


class File(NamedTuple):
    """A file to read."""

    path: str
    folder: str
    """The name of the folder that it lies in."""
    may_be_notes: bool = False
    """It was found among instrument files, where a table need not hold spectra."""


def read_file(path: str, options: Options) -> Scans:
    """Read one file with the reader that its extension calls for."""
    if (reader := _READERS.get(_suffix(path))) is not None:
        return reader(path, options)
    if header_of(Path(path)) is not None:
        return read_library(path, options)
    if _suffix(path) in ("", ".dat", ".prn", ".asc"):
        return _read_text(path, options)
    raise ValueError(f"It is not a known kind of spectra file. Those are {_FORMATS}.")


def find_files(paths: PathLike | Iterable[PathLike], side_table: object) -> list[File]:
    """List the files named, and those under the folders named, except the side table."""
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    if not isinstance(given, Iterable):
        raise ValueError(f"path must be a file, a folder or a list of them; got {paths!r}.")
    files: list[File] = []
    for item in given:
        if not isinstance(item, str | os.PathLike):
            raise ValueError(f"path must be a file, a folder or a list of them; got {item!r}.")
        path = Path(item).expanduser()
        if path.is_dir():
            files += _files_under(path)
        elif path.exists():
            files.append(File(str(path), _name_of(path.parent)))
        else:
            raise ValueError(f"There is no file or folder called {item}.")
    if isinstance(side_table, str | os.PathLike) and (side := Path(side_table)).exists():
        files = [f for f in files if not (f.path.endswith(side.name) and side.samefile(f.path))]
    if not files:
        raise ValueError("No spectra files were given.")
    return _without_twin_headers(files)


def _suffix(path: str) -> str:
    # Path.suffix would take a fifth of the time that an ASD file needs in all.
    dot = path.rfind(".")
    return path[dot:].lower() if dot > path.rfind(os.sep) else ""


def _name_of(folder: Path) -> str:
    return folder.name if folder.name not in ("", "..") else folder.resolve().name


def _files_under(root: Path) -> list[File]:
    files = []
    for file in _walk(root, set()):
        files.append(file)
        if len(files) > MAX_FILES:
            raise ValueError(f"{root} holds over {MAX_FILES:,} spectra files. Read it in parts.")
    if not files:
        raise ValueError(f"{root} holds no spectra files. Those are {_FORMATS}.")
    tables = [_suffix(file.path) not in _INSTRUMENT_READERS for file in files]
    if all(tables):
        return files
    return [
        file._replace(may_be_notes=True) if is_table else file
        for file, is_table in zip(files, tables, strict=True)
    ]


def _walk(folder: Path, above: set[Path]) -> Iterator[File]:
    if (real := folder.resolve()) in above:
        return
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError as error:
        raise ValueError(f"The folder {folder} cannot be listed: {error.strerror}.") from error
    name = _name_of(folder)
    for entry in entries:
        if entry.name.startswith((".", "~$", "__MACOSX")):
            continue
        if entry.is_dir():
            yield from _walk(Path(entry.path), above | {real})
        elif _suffix(entry.name) in _READERS and not _NOTES.fullmatch(entry.name):
            yield File(entry.path, name)


def _without_twin_headers(files: list[File]) -> list[File]:
    """Read a library once, though a shell's wildcard names both its files."""
    libraries = (Path(file.path) for file in files if file.path[-4:].lower() in (".sli", ".esl"))
    headers = {str(header_of(library)) for library in libraries}
    return [file for file in files if file.path not in headers]
