"""Saying "not sure"."""

from agriweed.caution._classifier import CautiousClassifier

__all__ = ["CautiousClassifier"]
