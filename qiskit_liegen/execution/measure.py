"""Expectation values and their gradients."""

import math

from qiskit import QuantumCircuit

from qiskit_liegen.circuits.parameters import Selection, Values, as_values, columns_of
from qiskit_liegen.circuits.reading import read_circuit
from qiskit_liegen.common import Seed
from qiskit_liegen.execution.backends import BackendLike, open_backend
from qiskit_liegen.execution.program import Estimate, Program
from qiskit_liegen.execution.stencil import VALUE
from qiskit_liegen.operators.convert import OperatorLike


def expectation(
    circuit: QuantumCircuit,
    observable: OperatorLike,
    values: Values | None = None,
    *,
    backend: BackendLike = "aer",
    shots: int | None = None,
    seed: Seed = None,
) -> Estimate:
    """Return f(θ) = ⟨0|U(θ)† O U(θ)|0⟩, shaped like the leading axes of `values`."""
    reading = read_circuit(circuit)
    array = as_values(reading.parameters, values)
    rows = array.reshape(math.prod(array.shape[:-1]), array.shape[-1])
    program = Program(reading, reading.observable(observable), open_backend(backend, seed))
    return program.measure(rows, [VALUE], shots).reshaped(array.shape[:-1])


def gradient(
    circuit: QuantumCircuit,
    observable: OperatorLike,
    values: Values | None = None,
    *,
    wrt: Selection | None = None,
    backend: BackendLike = "aer",
    shots: int | None = None,
    seed: Seed = None,
) -> Estimate:
    """Return ∂f/∂θ_k by parameter shifts."""
    reading = read_circuit(circuit)
    array = as_values(reading.parameters, values)
    rows = array.reshape(math.prod(array.shape[:-1]), array.shape[-1])
    wanted = columns_of(reading.parameters, reading.parameters if wrt is None else wrt)
    program = Program(reading, reading.observable(observable), open_backend(backend, seed))
    return program.measure(rows, wanted, shots).reshaped((*array.shape[:-1], len(wanted)))
