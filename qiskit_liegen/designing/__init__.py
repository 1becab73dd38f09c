"""Choosing a circuit's generators."""
