"""Saving a fitted model to one file, and loading it without running code from that file."""

from agriweed.persistence._archive import load, model_info, save

__all__ = ["load", "model_info", "save"]
