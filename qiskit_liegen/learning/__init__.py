"""Training a circuit on data."""
