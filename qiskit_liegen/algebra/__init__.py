"""Dynamical Lie algebras: closure, classification, centre, ideals, and `LieEstimator`."""
