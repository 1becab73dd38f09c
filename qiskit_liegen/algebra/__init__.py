"""Dynamical Lie algebras: closure, classification, centre and ideals."""
