"""Data to try the library on."""

from agriweed.datasets._simulation import simulate_leaf_spectra

__all__ = ["simulate_leaf_spectra"]
