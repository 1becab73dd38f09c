"""A generator as V·D·V† with D a sum of commuting strings, which needs no Trotter steps."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from qiskit_liegen.circuits.ir import FixedGate
from qiskit_liegen.circuits.synthesis.cartan import cartan_form
from qiskit_liegen.circuits.synthesis.gate_lists import Listed
from qiskit_liegen.circuits.synthesis.rotations import ladder_cx
from qiskit_liegen.operators.fermions.majorana import MAX_MAJORANAS, MAX_SYMMETRIES
from qiskit_liegen.operators.pauli.sums import ROUND_OFF, PauliSum
from qiskit_liegen.operators.spectra.commuting import walsh_transform
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.limits import MAX_DEVICE_MATRIX_QUBITS, MAX_GATES, MAX_MATRIX_QUBITS

_DENSE_CX = {1: 0, 2: 3, 3: 19, 4: 95, 5: 423, 6: 1783, 7: 7319}
"""The CX gates into which Qiskit synthesises a generic unitary of each width."""


@dataclass(frozen=True)
class Eigenbasis:
    """G = V·D·V†, where V is a product of factors on disjoint qubits.

    Attributes:
        changes: The dense factors of V.
        commuting: D.
        runs: The factors of V† that are in Cartan form: the gates, and where their qubits are.
    """

    changes: tuple[FixedGate, ...]
    commuting: PauliSum
    runs: tuple[tuple[list[Listed], tuple[int, ...]], ...] = ()


def eigenbasis(block: PauliSum) -> Eigenbasis:
    """Diagonalise connected terms that do not commute, as one matrix."""
    vectors, diagonal = _diagonalise(block.restricted())
    change = FixedGate.from_matrix(vectors, block.qubits)
    return Eigenbasis((change,), diagonal.placed(block.qubits, block.num_qubits))


def cheapest_eigenbasis(generator: PauliSum, *, safe_from_rounding: bool = False) -> Eigenbasis:
    """Diagonalise each block as a matrix or as free fermions, whichever takes fewer CX gates.

    Args:
        generator: The operator G.
        safe_from_rounding: Whether to avoid angles that the caller's own `transpile` would round.

    Raises:
        LimitError: If a block is too wide for either form.
    """
    if generator.terms_commute:
        return Eigenbasis((), generator)
    width = generator.num_qubits
    changes, runs, parts = [], [], []
    for block in generator.blocks():
        if block.terms_commute:
            parts.append(block)
            continue
        local = block.restricted()
        form = cartan_form(local) if local.num_qubits > 1 else None
        compiled = form and (form.safe_from_rounding if safe_from_rounding else form.compiled)
        if compiled and _beats_dense(*compiled, local):
            gates, diagonal = compiled
            runs.append((gates, block.qubits))
        elif local.num_qubits <= MAX_MATRIX_QUBITS:
            vectors, diagonal = _diagonalise(local)
            changes.append(FixedGate.from_matrix(vectors, block.qubits))
        else:
            raise LimitError(
                f"The generator {block} has non-commuting terms on {len(block.qubits)} qubits, and "
                f"its exponential compiles exactly on at most {MAX_MATRIX_QUBITS}, or for free "
                f"fermions with up to {MAX_MAJORANAS:,} Majorana operators and {MAX_SYMMETRIES} "
                "symmetries; to ask for a Trotter circuit, call decompose() on a circuit with its "
                "PauliEvolutionGate."
            )
        parts.append(diagonal.placed(block.qubits, width))
    commuting = PauliSum.total(parts, width).shifted(generator.identity_part)
    return Eigenbasis(tuple(changes), commuting, tuple(runs))


def check_gate_count(bases: Iterable[Eigenbasis]) -> None:
    """Refuse evolutions whose Cartan forms together have too many gates."""
    if (size := sum(2 * len(gates) for basis in bases for gates, _ in basis.runs)) > MAX_GATES:
        raise LimitError(
            f"The circuit's free-fermion evolutions compile to {size:,} gates, and the limit is "
            f"{MAX_GATES:,}; use fewer layers, or an exact engine."
        )


def _beats_dense(gates: list[Listed], diagonal: PauliSum, block: PauliSum) -> bool:
    """Return whether a block's Cartan form has fewer CX gates than its dense one."""
    if block.num_qubits > MAX_DEVICE_MATRIX_QUBITS:
        return True
    in_cartan_form = 2 * sum(gate.name == "cx" for gate in gates) + ladder_cx(diagonal.terms)
    as_matrix = 2 * _DENSE_CX[block.num_qubits] + ladder_cx(_diagonalise(block)[1].terms)
    return in_cartan_form < as_matrix


@lru_cache(maxsize=64)
def _diagonalise(block: PauliSum) -> tuple[Array, PauliSum]:
    """Return V and the traceless part of D, as strings of Z.

    The string with the mask z has the entries (−1)^|z & k|, so the coefficients of a diagonal
    matrix are the Walsh transform of its entries, over their number.
    """
    values, vectors = np.linalg.eigh(block.matrix())
    coefficients = walsh_transform(values) / len(values)
    kept = np.flatnonzero(np.abs(coefficients) > ROUND_OFF * block.norm).tolist()
    return vectors, PauliSum({(0, z): float(coefficients[z]) for z in kept if z}, block.num_qubits)
