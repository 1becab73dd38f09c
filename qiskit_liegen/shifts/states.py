"""A template's states from the statevector engine, and their probabilities in a basis."""

from collections.abc import Sequence
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
from qiskit.circuit import ParameterVector, ParameterVectorElement

from qiskit_liegen.circuits.angle import Angle
from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.ir import CircuitIR, FixedGate, Rotation, Step
from qiskit_liegen.circuits.synthesis.gate_lists import Listed
from qiskit_liegen.circuits.synthesis.pieces import Commuting
from qiskit_liegen.circuits.synthesis.template import Slots, Template
from qiskit_liegen.operators.pauli.strings import bits
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.shifts.batch import Basis
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array

if TYPE_CHECKING:
    from qiskit_liegen.engines.statevector.simulation import StateSimulation

_TIED = 1e-14
"""Slots that are this close to multiples of one angle differ from them only by round-off."""

_simulations: "WeakKeyDictionary[Template, dict[bool, StateSimulation]]" = WeakKeyDictionary()


def states_of(template: Template, slots: Array) -> Array:
    """Return the statevector for each row of slots."""
    from qiskit_liegen.engines.statevector.engine import final_states  # It loads numba.

    known = _simulations.setdefault(template, {})
    are_tied = all(_are_tied(group, slots) for group in template.slots if len(group.rates) > 1)
    if are_tied not in known:
        known[are_tied] = final_states(slot_ir(template, are_tied=are_tied), 0)
    return known[are_tied].states(slots)


def _are_tied(group: Slots, slots: Array) -> bool:
    angles = slots[:, group.columns] / group.rates
    return bool(np.all(np.abs(angles - angles[:, :1]) <= _TIED * np.abs(angles[:, :1])))


def slot_ir(template: Template, *, are_tied: bool) -> CircuitIR:
    """Return the template as a circuit IR whose parameters are its slots.

    Args:
        are_tied: Whether no string is shifted alone. A generator then stays one rotation, by the
            angle of its first slot, which the engine runs far more quickly.
    """
    pieces, width = template.pieces, template.num_qubits
    if pieces is None or any(isinstance(piece, Listed) for piece in pieces):
        return read_circuit(template.circuit)
    groups = {group.start: group for group in template.slots}
    steps: list[Step] = []
    for piece in pieces:
        if isinstance(piece, FixedGate):
            steps.append(piece)
        elif isinstance(piece, Commuting) and piece.terms:
            _, first = next(iter(piece.terms.values()))
            if not isinstance(first, ParameterVectorElement):
                halves = {string: rate / 2 for string, (rate, _) in piece.terms.items()}
                steps.append(Rotation(PauliSum(halves, width), Angle(offset=first)))
            elif are_tied:
                rates = groups[first.index].rates
                halves = dict(zip(piece.terms, (rates / rates[0] / 2).tolist(), strict=True))
                steps.append(Rotation(PauliSum(halves, width), Angle({first.index: 1.0})))
            else:
                for slot, string in enumerate(piece.terms, first.index):
                    steps.append(Rotation(PauliSum({string: 0.5}, width), Angle({slot: 1.0})))
    return CircuitIR(width, tuple(ParameterVector("slot", template.num_slots)), tuple(steps))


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


def seconds_for_a_state(template: Template, bases: Sequence[Basis]) -> float:
    """Return the estimated cost of one state, and of the values of all its outcomes."""
    gates = template.circuit.size() if template.pieces is None else len(template.pieces)
    terms = sum(len(own.terms) for basis in bases for own in basis.terms.values())
    passes = gates + template.num_slots + len(bases) * template.num_qubits + terms
    return float(seconds_per.AMPLITUDE * passes * 2**template.num_qubits)
