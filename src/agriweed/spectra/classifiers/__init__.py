"""Spectral classifiers that need no deep-learning framework."""

from agriweed.spectra.classifiers._ensemble import SpectralEnsembleClassifier
from agriweed.spectra.classifiers._plsda import PLSDAClassifier

__all__ = ["PLSDAClassifier", "SpectralEnsembleClassifier"]
