"""Designing a circuit whose frequencies are those of a data set."""
