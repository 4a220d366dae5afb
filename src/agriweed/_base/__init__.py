"""Small pieces that the spectra and photo halves both build on."""
