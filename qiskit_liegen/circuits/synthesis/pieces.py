"""A circuit as fixed gates and rotations by commuting strings, from which all synthesis starts."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_
from typing import Any, NamedTuple, TypeAlias, TypeGuard

from qiskit_liegen.circuits.ir import FixedGate, Rotation, Step
from qiskit_liegen.circuits.synthesis.eigenbasis import cheapest_eigenbasis, check_gate_count
from qiskit_liegen.circuits.synthesis.gate_lists import Listed, inverted
from qiskit_liegen.operators.pauli.strings import IDENTITY, String, bits, support


class Commuting(NamedTuple):
    """exp(−i·rate·angle·P/2) for each string P, given with its rate and its angle.

    An angle is a number or an expression.
    """

    terms: dict[String, tuple[float, Any]]


Piece: TypeAlias = FixedGate | Listed | Commuting


def pieces_of(steps: Sequence[Step], angles: Iterable[Any]) -> list[Piece]:
    """Return the steps with no Trotter error, and with these angles in the place of their own.

    With G = V·D·V† and D a sum of commuting strings, exp(−iaG) is V†, one rotation for each string
    of D, and V.

    Raises:
        LimitError: If a generator is too wide to compile exactly, or takes too many gates.
    """
    bases = {s: cheapest_eigenbasis(s.generator) for s in steps if isinstance(s, Rotation)}
    check_gate_count(bases[step] for step in steps if isinstance(step, Rotation))
    pieces: list[Piece] = []
    remaining = iter(angles)
    for step in steps:
        if isinstance(step, FixedGate):
            pieces.append(step)
            continue
        angle, basis = next(remaining), bases[step]
        pieces += [change.inverse() for change in basis.changes]
        for gates, qubits in basis.runs:
            pieces += placed(gates, qubits)
        terms = basis.commuting.terms.items()
        pieces.append(Commuting({s: (2 * c, angle) for s, c in terms if s != IDENTITY}))
        pieces += basis.changes
        for gates, qubits in basis.runs:
            pieces += placed(inverted(gates), qubits)
    return _with_dense_merged(pieces)


def qubits_of(piece: Piece) -> tuple[int, ...]:
    """Return the qubits that a piece acts on."""
    if isinstance(piece, Commuting):
        return tuple(bits(reduce(or_, map(support, piece.terms), 0)))
    return piece.qubits


def _with_dense_merged(pieces: list[Piece]) -> list[Piece]:
    """Merge each dense gate into one just before it on the same qubits."""
    if not any(map(_is_dense, pieces)):
        return pieces
    merged: list[Piece] = []
    latest: dict[int, int] = {}
    for piece in pieces:
        before = {latest.get(qubit) for qubit in qubits_of(piece)}
        if _is_dense(piece) and len(before) == 1 and (place := before.pop()) is not None:
            last = merged[place]
            if _is_dense(last) and last.qubits == piece.qubits:
                merged[place] = FixedGate.from_matrix(piece.matrix @ last.matrix, piece.qubits)
                continue
        latest.update(dict.fromkeys(qubits_of(piece), len(merged)))
        merged.append(piece)
    return merged


def _is_dense(piece: Piece) -> TypeGuard[FixedGate]:
    return isinstance(piece, FixedGate) and piece.kind is None


def placed(gates: Iterable[Listed], places: Sequence[int]) -> list[Listed]:
    """Return the gates with each qubit q at `places[q]`."""
    return [
        Listed(name, tuple([places[qubit] for qubit in qubits]), angles)
        for name, qubits, angles in gates
    ]
