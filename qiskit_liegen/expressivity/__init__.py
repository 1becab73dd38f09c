"""What a circuit can fit: frequency sets, Fourier series, bounds and reachable states."""
