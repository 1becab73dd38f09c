"""From the circuit IR to gates that Qiskit runs with no Trotter error."""
