"""The public reader."""

from pathlib import Path

import pandas as pd

from agriweed._base.axis import spectra_frame
from agriweed._base.dataset import Dataset
from agriweed.spectra.io._labels import read_names
from agriweed.spectra.io._scans import Options
from agriweed.spectra.io._tables import read_text_table


def read_spectra(path: str | Path, label: str | None = None, group: str | None = None) -> Dataset:
    """Read a table of spectra."""
    try:
        scans = read_text_table(Path(path), Options())
    except (OSError, ValueError) as error:
        raise ValueError(f"{path}: {error}") from error
    names = scans.names or range(1, len(scans.values) + 1)
    meta = pd.DataFrame({**scans.columns, "source": str(path), "scan": names, **scans.facts})
    y = None if label is None else read_names(meta, label, "label")
    groups = None if group is None else read_names(meta, group, "group")
    return Dataset(spectra_frame(scans.values, scans.axis), y, groups, meta)
