"""Pauli strings and their sums."""
