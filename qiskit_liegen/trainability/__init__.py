"""Whether a circuit will train: the variance of its loss and gradient, deep and at finite depth."""
