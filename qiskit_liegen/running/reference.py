"""Whether a molecule's ansatz needs the Hartree–Fock state before it, or prepares that itself."""

from contextlib import suppress

import numpy as np
from qiskit import QuantumCircuit

from qiskit_liegen.running.expectations import expectation
from qiskit_liegen.support.errors import LiegenError


def reference_state(ansatz: object, label: str) -> str | None:
    """Return the label, or None for a circuit that itself turns |0…0⟩ into as many electrons.

    Its X gates would take the electrons of the label away again.
    """
    if isinstance(ansatz, QuantumCircuit):
        holes_less_electrons = " + ".join(f"Z{qubit}" for qubit in range(len(label)))
        with suppress(LiegenError):  # What is wrong with the circuit is said when it is used.
            zeros = np.zeros(ansatz.num_parameters)
            found = expectation(ansatz, f"virtual: {holes_less_electrons}", zeros).value
            if np.isclose((len(label) - found) / 2, label.count("1")):
                return None
    return label
