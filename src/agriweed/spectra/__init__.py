"""Leaf spectra: reading, preprocessing, band selection, indices and classifiers."""
