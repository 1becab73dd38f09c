"""Pauli sums that are free fermions."""
