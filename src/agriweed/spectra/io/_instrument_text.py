"""Text files with a header of named fields: Spectral Evolution, Spectra Vista and ECOSTRESS."""

import re
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agriweed._base.axis import Axis
from agriweed._base.messages import list_some
from agriweed.spectra.io._cells import NUMBER, as_number
from agriweed.spectra.io._scans import (
    Options,
    Scans,
    choose_scale,
    nanometres,
    ratio,
    read_small_file,
    rescale,
    rising,
    typical_value,
)

ECOSTRESS_MARK = b"X Units:"

_DATA_LINE = re.compile(rf"\s*{NUMBER}\s+{NUMBER}\s*")
_MOST_DETECTORS = 3


def read_sed(path: str, options: Options) -> Scans:
    """Read a Spectral Evolution file."""
    lines = _lines(path)
    start = _line_after(lines, "data:")
    fields = _fields(lines[:start], ":")
    names = [name.strip() for line in lines[start : start + 1] for name in line.strip().split("\t")]
    table = _numbers(lines, start + 1, len(names), fields.get("channels"))

    def column(pattern: str) -> int | None:
        return next((at for at, name in enumerate(names) if re.search(pattern, name, re.I)), None)

    direct, target, reference = map(column, (r"^reflect|^tgt.*/", r"\(target", r"\(ref"))
    if direct is not None:
        values, declared = table[:, direct], 100.0 if "%" in names[direct] else 1.0
    elif target is not None and reference is not None:
        _require_reference(table[:, reference])
        values, declared = ratio(table[:, target], table[:, reference]), None
    else:
        raise ValueError(
            f"Its columns ({list_some(names)}) hold neither reflectance nor a target with its "
            "white reference."
        )
    dates, times = (_reference_and_target(fields.get(name, "")) for name in ("date", "time"))
    facts = {
        "format": "sed",
        "instrument": fields.get("instrument"),
        "time": f"{dates[1]} {times[1]}".strip(),
        "reference_time": f"{dates[0]} {times[0]}".strip(),
        "comment": fields.get("comment"),
        "latitude": _sed_degrees(fields.get("latitude", "")),
        "longitude": _sed_degrees(fields.get("longitude", "")),
    }
    return _one_scan(_axis(table[:, column("^wvl") or 0]), values, facts, declared, options)


def read_sig(path: str, options: Options) -> Scans:
    """Read a Spectra Vista file, whose columns are nm, reference, target and percent."""
    lines = _lines(path)
    start = _line_after(lines, "data=")
    fields = _fields(lines[:start], "=")
    table = _numbers(lines, start, 4, None)
    _require_reference(table[:, 1])
    axis = _axis(table[:, 0])
    kept, splices = _cut_overlaps(axis)
    if not splices and (cuts := re.search(r"Remove @ (\d+),(\d+)", fields.get("factors", ""))):
        splices = tuple(float(nm) for nm in cuts.groups())
    reference_time, time = _reference_and_target(fields.get("time", ""))
    facts = {
        "format": "sig",
        "instrument": fields.get("instrument"),
        "time": time,
        "reference_time": reference_time,
        "splices": splices,
        "comment": fields.get("comm"),
        "latitude": _sig_degrees(fields.get("latitude", "")),
        "longitude": _sig_degrees(fields.get("longitude", "")),
    }
    return _one_scan(axis[kept], table[kept, 3], facts, 100.0, options)


def read_ecostress(path: str, options: Options) -> Scans:
    """Read a spectrum of the ECOSTRESS library."""
    lines = _lines(path)
    start = next((at for at, line in enumerate(lines) if _DATA_LINE.fullmatch(line)), len(lines))
    fields = _fields(lines[:start], ":")
    x_unit, y_unit = fields.get("x units", ""), fields.get("y units", "")
    if "wavelength" not in x_unit.lower() or "reflect" not in y_unit.lower():
        raise ValueError(f"It holds {y_unit!r} by {x_unit!r}, not reflectance by wavelength.")
    table = _numbers(lines, start, 2, fields.get("number of x values"))
    about = ("name", "type", "class", "subclass", "genus", "species", "sample no.", "owner")
    facts = {"format": "ECOSTRESS"} | {name: fields[name] for name in about if name in fields}
    declared = 100.0 if re.search("percent|%", y_unit, re.IGNORECASE) else 1.0
    return _one_scan(_axis(table[:, 0]), table[:, 1], facts, declared, options)


def _lines(path: str) -> list[str]:
    # Only comments and degree signs lie outside ASCII, in whatever code page the device had.
    return read_small_file(path).decode("utf-8-sig", "replace").splitlines()


def _line_after(lines: list[str], mark: str) -> int:
    for at, line in enumerate(lines):
        if line.strip().lower() == mark:
            return at + 1
    raise ValueError(f"It has no {mark!r} line: it is cut short, or not of this format.")


def _fields(lines: list[str], separator: str) -> dict[str, str]:
    parts = (line.partition(separator) for line in lines)
    return {name.strip().lower(): value.strip() for name, found, value in parts if found}


def _numbers(lines: list[str], start: int, width: int, count: str | None) -> NDArray[np.float64]:
    rows = [line.replace(",", ".") for line in lines[start:] if line and not line.isspace()]
    if len(rows) < 2:
        raise ValueError("The file is cut short: it has no spectrum under its header.")
    try:
        table = np.loadtxt(rows, comments=None)
        if table.shape != (len(rows), width):
            raise ValueError
    except ValueError:
        for number, line in enumerate(lines[start:], start + 1):
            cells = line.split()
            if cells and (len(cells) != width or None in map(as_number, cells)):
                raise ValueError(
                    f"Line {number} should hold {width} numbers but reads {line[:60]!r}. "
                    "The file is damaged or cut short."
                ) from None
        raise
    if count and count.isdecimal() and int(count) != len(table):
        raise ValueError(
            f"Its header promises {count} bands but it holds {len(table)}. "
            "The file is damaged or cut short."
        )
    return table


def _axis(numbers: NDArray[np.float64]) -> Axis:
    if (axis := nanometres(numbers)) is None:
        raise ValueError("Its wavelengths are neither nm nor micrometres; the file is damaged.")
    return axis


def _require_reference(reference: NDArray[np.float64]) -> None:
    if not reference.any():
        raise ValueError("It has no white reference (that column is all zeros), so no reflectance.")


def _cut_overlaps(axis: Axis) -> tuple[NDArray[np.bool_], tuple[float, ...]]:
    """Change detector halfway through each overlap, since both are noisy at their ends."""
    starts = np.flatnonzero(np.diff(axis) <= 0) + 1
    if len(starts) >= _MOST_DETECTORS:
        raise ValueError(f"Its wavelengths step back {len(starts)} times; the file is damaged.")
    cuts = ((axis[starts - 1] + axis[starts]) / 2).round(2).tolist()
    kept = np.empty(len(axis), dtype=bool)
    detectors = pairwise([0, *starts, len(axis)])
    for (start, stop), (low, high) in zip(detectors, pairwise([0, *cuts, np.inf]), strict=True):
        kept[start:stop] = (axis[start:stop] > low) & (axis[start:stop] <= high)
    return kept, tuple(cuts)


def _reference_and_target(field: str) -> tuple[str, str]:
    reference, _, target = field.partition(",")
    return reference.strip(), (target or reference).strip()


def _sed_degrees(field: str) -> float | None:
    if match := re.fullmatch(r"(\d+)\D+(\d+)'(\d+(?:\.\d+)?)\"([NSEW])", field):
        degrees = int(match[1]) + int(match[2]) / 60 + float(match[3]) / 3600
        return -degrees if match[4] in "SW" else degrees
    return as_number(field)


def _sig_degrees(field: str) -> float | None:
    if match := re.search(r"(\d{1,3})(\d\d\.\d+)([NSEW])$", field):
        degrees = int(match[1]) + float(match[2]) / 60
        return -degrees if match[3] in "SW" else degrees
    return None


def _one_scan(
    axis: Axis,
    values: NDArray[np.float64],
    facts: dict[str, Any],
    declared: float | None,
    options: Options,
) -> Scans:
    """Finish a scan; `declared` is None for a ratio that was computed here."""
    axis, values = rising(axis, np.array([values]))
    if declared is None:
        return Scans(axis, values, facts | rescale(values, 1.0, "declared"))
    scale = choose_scale(typical_value(values), options.scale, declared, from_instrument=True)
    return Scans(axis, values, facts | rescale(values, *scale))
