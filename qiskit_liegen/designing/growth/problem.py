"""A Hamiltonian and an initial state as the search takes them, and its result as a circuit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from scipy.sparse import csr_array, eye_array

from qiskit_liegen.circuits.building import evolve
from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.circuits.states import ProductState, read_state
from qiskit_liegen.circuits.synthesis.gate_lists import Listed, conjugation, into_z, inverted, write
from qiskit_liegen.engines.statevector.ground import (
    ground_state,
    listed_state,
    sector_matrix,
    sector_of,
)
from qiskit_liegen.engines.statevector.sector import Sector
from qiskit_liegen.engines.statevector.sequences import Energy
from qiskit_liegen.operators.pauli.strings import mask_of
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.limits import MAX_GROWN_STATES

_ROUND_OFF = 1e-12


@dataclass(frozen=True, eq=False)
class Ends:
    """What comes before the grown gates, and the change of basis after them."""

    preparation: QuantumCircuit
    ending: Sequence[Listed] = ()

    def around(self, generators: Sequence[PauliSum]) -> QuantumCircuit:
        """Return the whole circuit, with a parameter for each generator."""
        circuit = QuantumCircuit(self.preparation.num_qubits, name="grown")
        circuit.compose(self.preparation.remove_final_measurements(inplace=False), inplace=True)
        for index, angle in enumerate(ParameterVector("θ", len(generators))):
            evolve(circuit, generators[index], angle, index)
        write(circuit, self.ending, range(circuit.num_qubits))
        return circuit


@dataclass(frozen=True, eq=False)
class GroundStateProblem:
    """A traceless Hamiltonian in the sector of an initial state.

    Attributes:
        gap: How far the initial state's energy is above `lowest`.
        is_real: Whether the Hamiltonian's matrix and the amplitudes are real.
    """

    hamiltonian: PauliSum
    ends: Ends
    sector: Sector
    matrix: csr_array
    initial: Array
    lowest: float
    gap: float
    is_real: bool

    @classmethod
    def of(
        cls, hamiltonian: PauliSum, state: CircuitIR | None, pool: Sequence[PauliSum] | None
    ) -> "GroundStateProblem":
        """List the states that the Hamiltonian and a caller's pool can reach, and solve there."""
        if state is None:
            state = _likeliest_basis_state(hamiltonian)
        ending: list[Listed] = []
        if pool is None:
            hamiltonian, state, ending = _in_the_states_basis(hamiltonian, state)
        first, amplitudes = listed_state(state)
        sector = sector_of(first, [hamiltonian, *(pool or ())], MAX_GROWN_STATES)
        matrix, initial = sector_matrix(sector, hamiltonian), np.zeros(len(sector.states), complex)
        initial[: len(first)] = amplitudes / np.sign(amplitudes[np.abs(amplitudes).argmax()])
        lowest, _ = ground_state(matrix)
        gap = float(np.vdot(initial, matrix @ initial).real) - lowest
        is_real = np.isrealobj(matrix.data) and np.abs(initial.imag).max() < _ROUND_OFF
        gap = gap if gap > _ROUND_OFF * hamiltonian.one_norm else 0.0
        ends = Ends(state.source, ending)
        return cls(hamiltonian, ends, sector, matrix, initial, lowest, gap, bool(is_real))

    def energy(self, dtype: type) -> Energy:
        """Return the energy above the lowest as a share of the gap, which has no units."""
        shifted = self.matrix - self.lowest * eye_array(len(self.initial))
        return Energy.of(csr_array(shifted / self.gap), self.initial, dtype)


def _likeliest_basis_state(hamiltonian: PauliSum) -> CircuitIR:
    """Return the basis state that has the largest share in the ground state of the whole space."""
    width = hamiltonian.num_qubits
    if 2**width > MAX_GROWN_STATES:
        raise LimitError(f"Without a state, all 2^{width} basis states would have to be searched.")
    everything = Sector(MAX_GROWN_STATES, np.arange(2**width))
    _, vector = ground_state(sector_matrix(everything, hamiltonian))
    return read_state(format(np.abs(vector).round(10).argmax(), f"0{width}b"), width)


def _in_the_states_basis(
    hamiltonian: PauliSum, state: CircuitIR
) -> tuple[PauliSum, CircuitIR, list[Listed]]:
    """Make a product of eigenstates of X, Y and Z a basis state, so that its symmetries show.

    Returns:
        The Hamiltonian and the state in that basis, and the gates that lead back.
    """
    product, rest = ProductState.split(state)
    along_x, along_z, along_y = product.bloch(np.zeros((1, 0)))[0, :, 1:].T
    is_on_axes = (np.count_nonzero([along_x, along_y, along_z], axis=0) == 1).all()
    if rest or not is_on_axes or along_z.all():
        return hamiltonian, state, []
    turned, is_y = (mask_of(np.flatnonzero(own).tolist()) for own in (along_z == 0, along_y))
    gates = into_z((turned, is_y))
    conjugated, terms = conjugation(gates), {}
    for string, coefficient in hamiltonian.terms.items():
        image, sign = conjugated((string, 1))
        terms[image] = sign * coefficient
    label = "".join("01"[bool(own < 0)] for own in reversed(along_x + along_y + along_z))
    return PauliSum(terms, len(label)), read_state(label, len(label)), inverted(gates)
