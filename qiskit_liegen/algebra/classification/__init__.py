"""Algebras of Pauli strings, named without listing their elements."""
