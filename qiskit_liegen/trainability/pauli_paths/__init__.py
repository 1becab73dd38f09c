"""Variances from Pauli paths, at any width."""
