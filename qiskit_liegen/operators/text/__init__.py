"""Pauli sums written as text."""
