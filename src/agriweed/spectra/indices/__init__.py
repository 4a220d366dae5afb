"""Vegetation indices."""

from agriweed.spectra.indices._transformer import VegetationIndex

__all__ = ["VegetationIndex"]
