"""Pubs for an Estimator that is not ours."""

from collections.abc import Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives.containers.bindings_array import BindingsArray
from qiskit.primitives.containers.estimator_pub import EstimatorPub
from qiskit.primitives.containers.observables_array import ObservablesArray
from qiskit.quantum_info import SparseObservable

from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.arguments import Array

_NUDGE = 1 + 1e-15
"""A few units in the last place: more than a square root and a square can round away."""


def precision_for(shots: int) -> float:
    """Return 1/√shots, nudged so that rounding 1/precision² up gives `shots` again."""
    return float(shots**-0.5) * _NUDGE


def make_pub(
    circuit: QuantumCircuit, observables: Sequence[PauliSum], angles: Array, precision: float | None
) -> EstimatorPub:
    """Return a pub with one observable, or one for each row of angles.

    Qiskit's validation is left out, since it drops coefficients below 1e-8.
    """
    known = {
        own: SparseObservable.from_sparse_pauli_op(own.to_qiskit()) for own in set(observables)
    }
    array: Array = np.empty(len(observables), object)
    for index, observable in enumerate(observables):
        array[index] = known[observable]
    if len(observables) == 1:
        array = array.reshape(())
    values = BindingsArray({tuple(circuit.parameters): angles} if angles.size else {}, len(angles))
    return EstimatorPub(
        circuit, ObservablesArray(array, copy=False, validate=False), values, precision
    )
