"""Initial parameters that suit a circuit, and the search among them."""
