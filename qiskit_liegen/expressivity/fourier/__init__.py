"""The output as a Fourier series in the inputs, and what that can fit."""
