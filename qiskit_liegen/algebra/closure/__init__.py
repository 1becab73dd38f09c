"""Algebras of Pauli sums, closed numerically."""
