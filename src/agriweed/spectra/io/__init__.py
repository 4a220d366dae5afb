"""Reading spectra from tables and instrument files."""

from agriweed.spectra.io._read import read_spectra

__all__ = ["read_spectra"]
