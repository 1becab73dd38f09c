"""From any `QuantumCircuit` to the circuit IR. No other module knows gate names."""
