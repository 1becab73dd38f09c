"""Variances under a device's noise."""
