"""Small states, on which a whole sweep is one compiled call."""
