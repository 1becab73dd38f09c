"""Building circuits, and reading any circuit as rotations and fixed gates."""
