"""Neural networks for spectra. torch is loaded by the first fit or prediction."""

from agriweed.spectra.networks._deepbgs import DeepBGSClassifier
from agriweed.spectra.networks._spectral_net import ARCHITECTURES, SpectralNetClassifier

__all__ = ["ARCHITECTURES", "DeepBGSClassifier", "SpectralNetClassifier"]
