"""A Hamiltonian in the sector of a state, and its lowest eigenvalue there by Lanczos.

The sector is the set of basis states that the Hamiltonian links to those of the state. That finds
particle numbers, spin projections and parities alike, without being told of any.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.sparse.linalg import eigsh

from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.engines.statevector.engine import final_states
from qiskit_liegen.engines.statevector.sector import Sector, basis_states
from qiskit_liegen.operators.pauli.flips import Flip, flips_of
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.threads import check_interrupt

_NEGLIGIBLE_AMPLITUDE = 1e-13

_LEAST_LINK = 1e-7
"""A smaller share of an operator's largest off-diagonal coefficient links no states. Terms that
should cancel leave as much when a file has rounded them."""

_STATES_AT_ONCE = 2048
_MOST_DENSE_STATES = 200


def listed_state(state: CircuitIR) -> tuple[Array, Array]:
    """Return the basis states that a circuit without parameters prepares, and their amplitudes."""
    simulation = final_states(state)
    (amplitudes,), basis = simulation.states(np.zeros((1, 0))), simulation.evolution.basis
    kept = np.flatnonzero(np.abs(amplitudes) > _NEGLIGIBLE_AMPLITUDE)
    return basis_states(kept if basis is None else basis[kept], state.num_qubits), amplitudes[kept]


def sector_of(first: Array, operators: Sequence[PauliSum], most_states: int) -> Sector:
    """Return the basis states that some operators link to these, which come first.

    Raises:
        LimitError: As soon as there are more than `most_states`.
    """
    links = [link for operator in operators for link in _links(operator)]
    sector, done = Sector(most_states, first), 0
    while links and done < len(sector.states) <= most_states:
        check_interrupt()
        fresh = sector.states[done : done + _STATES_AT_ONCE]
        done += len(fresh)
        reached = [fresh[np.abs(flip.elements(fresh)) > least] ^ flip.x for flip, least in links]
        try:
            sector.include(np.concatenate(reached))
        except LimitError:
            raise _too_large(most_states) from None
    if len(sector.states) > most_states:
        raise _too_large(most_states)
    return sector


def _links(operator: PauliSum) -> list[tuple[Flip, float]]:
    flips = [flip for flip in flips_of(operator) if flip.x]
    largest = max((abs(own) for flip in flips for own in flip.coefficients), default=0.0)
    return [(flip, _LEAST_LINK * largest) for flip in flips]


def _too_large(most_states: int) -> LimitError:
    return LimitError(f"The state's sector has over {most_states:,} basis states.")


def sector_matrix(sector: Sector, operator: PauliSum) -> csr_array:
    """Return an operator's matrix in a sector, with real entries if it has no others."""
    matrix = sector.matrix(flips_of(operator))
    if matrix.data.imag.any():
        return matrix
    return csr_array((matrix.data.real.copy(), matrix.indices, matrix.indptr), matrix.shape)


def ground_state(matrix: csr_array) -> tuple[float, Array]:
    """Return the lowest eigenvalue of a Hermitian matrix, and an eigenvector."""
    size, scale = matrix.shape[0], np.abs(matrix.data).max(initial=0.0)
    if not scale:
        return 0.0, np.eye(1, size)[0]
    if size <= _MOST_DENSE_STATES:
        values, vectors = np.linalg.eigh(matrix.toarray() / scale)
    else:
        # A random initial vector overlaps the lowest level, whatever symmetries the matrix has.
        start = np.random.default_rng(0).normal(size=size)
        # ARPACK misses an eigenvalue of exactly 0, so the whole spectrum is moved below that.
        shift = 2 * abs(matrix).sum(axis=1).max() / scale
        values, vectors = eigsh(matrix / scale - shift * eye_array(size), 1, which="SA", v0=start)
        values += shift
    return float(scale * values[0]), vectors[:, 0]
