"""The experiments, each from a specification to a table and a figure."""
