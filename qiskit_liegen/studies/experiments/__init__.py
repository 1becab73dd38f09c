"""The experiments, with their plots."""
