"""A prepared circuit, and the functions that are one use of it."""
