"""Growing an ansatz for a Hamiltonian, a generator at a time."""
