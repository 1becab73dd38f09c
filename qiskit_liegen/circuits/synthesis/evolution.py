"""exp(−iθH) as one gate that Qiskit compiles with no Trotter error, and that gate recognised again.

A gate in Cartan form has too many parts to be multiplied out when it is read. Its definition
therefore holds a record: an empty gate whose parameters are the generator and a checksum of the
other gates. Parameters, unlike a definition's metadata, survive QPY. They also survive changes to
the gates, so a record counts only while its checksum fits.
"""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Gate, Operation, ParameterExpression
from qiskit.circuit.library import PauliEvolutionGate, UnitaryGate

from qiskit_liegen.circuits.ir import digest
from qiskit_liegen.circuits.synthesis.dense import safe_factors
from qiskit_liegen.circuits.synthesis.eigenbasis import Eigenbasis, cheapest_eigenbasis
from qiskit_liegen.circuits.synthesis.gate_lists import Listed, inverted, onto_one_qubit, write
from qiskit_liegen.circuits.synthesis.product_formula import LieTrotter
from qiskit_liegen.operators.pauli import strings
from qiskit_liegen.operators.pauli.strings import IDENTITY
from qiskit_liegen.operators.pauli.sums import PauliSum

_RECORD = "liegen_generator"
_LETTERS = "IXYZ"
_Factors = list[tuple[UnitaryGate, tuple[int, ...]]]

_CHECKSUM_BYTES = 6
"""A float holds 48 bits exactly."""

_SMALL_NORM = 1e-3
"""The transpiler merges evolutions whose operators agree to an absolute 1e-8. So a generator
below this norm is scaled up, and its scale goes into the time."""

_LEAST_SCALE_EXPONENT = -45
"""The scale stays above 1e-16, below which Qiskit rounds a factor to zero."""


def evolution_gate(generator: PauliSum, time: ParameterExpression, index: int) -> Gate:
    """Return exp(−i·time·generator), in the form with the fewest two-qubit gates."""
    basis = cheapest_eigenbasis(generator, safe_from_rounding=True)
    name, label = f"evolution_{index}", f"exp(-it H{index})"
    if basis.runs:
        gate = Gate(name, generator.num_qubits, [time], label)
        gate.definition = _in_cartan_form(generator, basis, time)
        return gate
    if not basis.changes:
        return _commuting_evolution(generator, time)
    before, after = _dense_factors(basis)
    body = QuantumCircuit(generator.num_qubits, name=name)
    turn = _commuting_evolution(basis.commuting, time), body.qubits
    for part, qubits in [*before, turn, *after]:
        body.append(part, qubits)
    return body.to_gate(label=label)


@dataclass(frozen=True)
class Evolution:
    """A gate in Cartan form, which is exp(−i·time·generator)."""

    generator: PauliSum
    time: ParameterExpression | float


def recognised(operation: Operation) -> Evolution | None:
    """Return what an unchanged gate in Cartan form, or its inverse, does; otherwise None."""
    if type(operation) is not Gate or (body := operation.definition) is None:
        return None
    # An inverse has the record at its other end, under the name with "_dg".
    ends = [body.data[0], body.data[-1]] if body.data else []
    record = next((item.params for item in ends if item.name.startswith(_RECORD)), None)
    if not record or body.global_phase != 0:
        return None
    gates, times = _listing(body)
    if not times or any(time != times[0] for time in times):
        return None
    checksum, *content = record
    if checksum != _checksum(gates, content) and checksum != _checksum(inverted(gates), content):
        return None
    scale, *numbers = content
    time = times[0] if scale == 1 else times[0] * (1 / scale)
    return Evolution(_from_numbers(numbers, body.num_qubits), time)


def _in_cartan_form(
    generator: PauliSum, basis: Eigenbasis, time: ParameterExpression
) -> QuantumCircuit:
    body = QuantumCircuit(generator.num_qubits)
    before, after = _dense_factors(basis)
    scale = _time_scale(basis.commuting)
    scaled_time = time if scale == 1 else scale * time
    for factor, qubits in before:
        body.append(factor, qubits)
    for gates, qubits in basis.runs:
        write(body, gates, qubits)
    # Qiskit's Statevector would make a matrix of one wide evolution, so each acts on one qubit.
    everywhere = range(body.num_qubits)
    for string, coefficient in basis.commuting.terms.items():
        ladder, qubit, letter = ([], 0, "I") if string == IDENTITY else onto_one_qubit(string)
        operator = PauliSum({strings.from_label(letter): coefficient / scale}, 1)
        write(body, ladder, everywhere)
        body.append(PauliEvolutionGate(operator.to_qiskit(), scaled_time), [qubit], copy=False)
        write(body, inverted(ladder), everywhere)
    for gates, qubits in basis.runs:
        write(body, inverted(gates), qubits)
    for factor, qubits in after:
        body.append(factor, qubits)
    content = [scale, *_as_numbers(generator)]
    record = Gate(_RECORD, 1, [_checksum(_listing(body)[0], content), *content])
    record.definition = QuantumCircuit(1)
    body.append(record, [0], copy=False)
    return body


def _as_numbers(generator: PauliSum) -> list[float]:
    """Return for each term its coefficient, its length, and 4·qubit + letter for each letter."""
    numbers: list[float] = []
    for string, coefficient in generator.terms.items():
        qubits = list(strings.bits(strings.support(string)))
        numbers += [coefficient, len(qubits)]
        numbers += [4 * qubit + _LETTERS.index(strings.letter(string, qubit)) for qubit in qubits]
    return list(map(float, numbers))


def _from_numbers(numbers: Sequence[float], num_qubits: int) -> PauliSum:
    terms, stream = {}, iter(numbers)
    for coefficient in stream:
        codes = [int(code) for code in islice(stream, int(next(stream)))]
        label = "".join(_LETTERS[code % 4] for code in reversed(codes)) or "I"
        string = strings.moved(strings.from_label(label), [code // 4 for code in codes])
        terms[string] = coefficient
    return PauliSum(terms, num_qubits)


def _listing(body: QuantumCircuit) -> tuple[list[Listed], list[ParameterExpression | float]]:
    """Return all that defines each gate except an evolution's time, and those times."""
    place = {qubit: index for index, qubit in enumerate(body.qubits)}
    gates, times = [], []
    for item in body.data:
        qubits = tuple([place[qubit] for qubit in item.qubits])
        if item.is_standard_gate():
            gates.append(Listed(item.name, qubits, tuple(item.params)))
        elif isinstance(item.operation, PauliEvolutionGate):
            gates.append(Listed(_operator_text(item.operation.operator), qubits))
            times.append(item.operation.time)
        elif isinstance(item.operation, UnitaryGate):
            gates.append(Listed(digest([item.operation.to_matrix()]), qubits))
        elif not _is_empty(item.operation):
            return [], []
    return gates, times


def _is_empty(operation: Operation) -> bool:
    body = getattr(operation, "definition", None)
    return body is not None and not body.data and body.global_phase == 0


def _operator_text(operator: Any) -> str:
    if not hasattr(operator, "paulis"):
        return "another kind of operator"
    return repr((operator.paulis.to_labels(), (operator.coeffs + 0.0).tolist()))


def _checksum(gates: Sequence[Listed], content: list[float]) -> float:
    """Return the start of a hash, as a number that can be a gate's parameter."""
    text = repr([list(map(tuple, gates)), content])
    return float(int.from_bytes(hashlib.sha256(text.encode()).digest()[:_CHECKSUM_BYTES]))


def _dense_factors(basis: Eigenbasis) -> tuple[_Factors, _Factors]:
    """Return the dense gates of V†, and those of V."""
    before, after = [], []
    for change in basis.changes:
        inverse, own = _factors_both_ways(change.matrix.tobytes(), len(change.matrix))
        before += [(factor, change.qubits) for factor in inverse]
        after += [(factor, change.qubits) for factor in own]
    return before, after


@lru_cache(maxsize=64)
def _factors_both_ways(entries: bytes, side: int) -> tuple[list[UnitaryGate], list[UnitaryGate]]:
    """Layers repeat their generators, and checking a matrix's synthesis is slow."""
    matrix = np.frombuffer(entries, complex).reshape(side, side)
    return safe_factors(matrix.conj().T), safe_factors(matrix)


def _commuting_evolution(generator: PauliSum, time: ParameterExpression | float) -> Gate:
    scale = _time_scale(generator)
    if scale == 1:
        return PauliEvolutionGate(generator.to_qiskit(), time, synthesis=LieTrotter())
    scaled = (generator * (1 / scale)).to_qiskit()
    return PauliEvolutionGate(scaled, scale * time, synthesis=LieTrotter())


def _time_scale(generator: PauliSum) -> float:
    """Return 1, or for a small generator a power of two near its norm, which divides exactly."""
    size = generator.traceless().norm
    if not 0 < size < _SMALL_NORM:
        return 1.0
    _, exponent = math.frexp(size)
    return 2.0 ** max(exponent, _LEAST_SCALE_EXPONENT)
