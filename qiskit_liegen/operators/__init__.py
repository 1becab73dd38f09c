"""Generators in, spectra and η out."""
