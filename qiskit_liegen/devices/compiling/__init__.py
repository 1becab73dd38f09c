"""Placing and compiling a circuit for a device."""
