"""The eigenvalues of a Pauli sum, and their gaps."""
