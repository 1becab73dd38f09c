"""Generators and observables as Pauli sums, with their spectra and η."""
