"""Writing a map as a picture, a palette image or an ENVI classification."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from agriweed.mapping._codes import NO_DATA
from agriweed.mapping._picture import class_colours, draw_map, show_pixels

if TYPE_CHECKING:
    from agriweed.mapping._result import WeedMap


def write_picture(weed_map: "WeedMap", path: Path) -> None:
    """Write the scene beside its classes."""
    tallness = float(np.clip(weed_map.codes.shape[0] / weed_map.codes.shape[1], 0.15, 3))
    is_strip = tallness < 0.5
    width = 10 if is_strip else min(6, 9 / tallness)
    size = (
        (width + 3, 2 * width * tallness + 2) if is_strip else (2 * width + 3, width * tallness + 1)
    )
    figure = Figure(size, layout="compressed")
    scene, classes = figure.subplots(*((2, 1) if is_strip else (1, 2)))
    show_pixels(scene, weed_map.preview, weed_map.codes.shape)
    draw_map(classes, weed_map.codes, weed_map.cover)
    figure.savefig(path, dpi=150, bbox_inches="tight")


def write_png(weed_map: "WeedMap", path: Path) -> None:
    """Write a palette image whose pixel values are the codes."""
    image = Image.fromarray(weed_map.codes)
    image.putpalette(class_colours(len(weed_map.names)).tobytes())
    image.save(path, compress_level=3)


def write_envi(weed_map: "WeedMap", data: Path, header: Path) -> None:
    """Write an ENVI classification with the cube's coordinates."""
    fields = {
        "samples": weed_map.codes.shape[1],
        "lines": weed_map.codes.shape[0],
        "bands": 1,
        "header offset": 0,
        "file type": "ENVI Classification",
        "data type": 1,
        "interleave": "bsq",
        "byte order": 0,
        "data ignore value": NO_DATA,
        "classes": len(weed_map.names),
        # A header has no way to quote these characters.
        "class names": [re.sub(r"[,{}\s]+", " ", name).strip() for name in weed_map.names],
        "class lookup": list(map(str, class_colours(len(weed_map.names)).ravel())),
        **(weed_map.location or {}),
    }
    lines = (
        f"{name} = {{{','.join(value)}}}" if isinstance(value, list) else f"{name} = {value}"
        for name, value in fields.items()
    )
    weed_map.codes.tofile(data)
    header.write_text("\n".join(["ENVI", *lines, ""]), encoding="utf-8")
