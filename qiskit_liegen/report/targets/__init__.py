"""How well a model can fit a caller's targets, and whether its encoding is what holds it back."""
