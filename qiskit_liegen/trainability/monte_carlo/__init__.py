"""Variances from random initial parameters."""
