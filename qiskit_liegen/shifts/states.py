"""A template's states from the statevector engine, and their probabilities in a basis."""

from collections.abc import Iterable
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.synthesis.template import Template
from qiskit_liegen.operators.pauli.strings import bits
from qiskit_liegen.shifts.batch import Basis
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array

if TYPE_CHECKING:
    from qiskit_liegen.engines.statevector.simulation import StateSimulation

_simulations: "WeakKeyDictionary[Template, StateSimulation]" = WeakKeyDictionary()


def states_of(template: Template, slots: Array) -> Array:
    """Return the statevector for each row of slots."""
    from qiskit_liegen.engines.statevector.engine import final_states  # It loads numba.

    if template not in _simulations:
        _simulations[template] = final_states(read_circuit(template.circuit), 0)
    return _simulations[template].states(slots)


def probabilities_in(basis: Basis, states: Array) -> Array:
    """Return each state's distribution of outcomes, shaped (states, 2^measured qubits)."""
    count, (x, z) = len(states), basis.letters
    for qubit in bits(x):
        zero, one = states.reshape(-1, 2, 1 << qubit).swapaxes(0, 1)
        if z >> qubit & 1:  # The eigenvectors of Y are |0⟩ ± i|1⟩, and those of X are |0⟩ ± |1⟩.
            one = -1j * one
        turned = np.empty((len(zero), 2, 1 << qubit), complex)
        np.add(zero, one, out=turned[:, 0])
        np.subtract(zero, one, out=turned[:, 1])
        states = turned
    found = (states.real**2 + states.imag**2).reshape(count, -1) / 2 ** x.bit_count()
    for qubit in sorted(set(range(found.shape[1].bit_length() - 1)) - set(basis.qubits))[::-1]:
        halves = found.reshape(-1, 2, 1 << qubit)
        found = halves[:, 0] + halves[:, 1]
    probabilities: Array = found.reshape(count, -1)
    return probabilities


def seconds_for_a_state(template: Template, bases: Iterable[Basis]) -> float:
    """Return the estimated cost of one state, and of the values of all its outcomes."""
    circuit = template.circuit
    passes = circuit.size() + sum(
        circuit.num_qubits + sum(len(own.terms) for own in basis.terms.values()) for basis in bases
    )
    return float(seconds_per.AMPLITUDE * passes * 2**circuit.num_qubits)
