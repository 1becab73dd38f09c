"""The variance in the deep limit."""
