"""Transformations of the circuit IR."""
