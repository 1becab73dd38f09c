"""The probabilities of a few qubits' outcomes, from an engine that gives only Pauli expectations.

The expectations of the 2^k strings of Z on k qubits are the Walsh transform of the probabilities.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.linalg import hadamard

from qiskit_liegen.engines.cost import Cost
from qiskit_liegen.engines.engine import Engine, Outputs, Task
from qiskit_liegen.operators.pauli.strings import bits, mask_of
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.estimate import ESTIMATE, EXACT, Estimate
from qiskit_liegen.support.limits import MAX_MARGINAL_QUBITS


def by_pauli_strings(task: Task, prepare: Callable[[Task], Engine]) -> Engine:
    """Prepare a task for an engine that has no state, and so no probabilities of its own."""
    if task.qubits is None:
        return prepare(task)
    if len(task.qubits) > MAX_MARGINAL_QUBITS:
        raise LimitError(
            f"Without a statevector, outcomes are limited to {MAX_MARGINAL_QUBITS} qubits, and "
            f"{len(task.qubits)} are measured; name fewer as qubits."
        )
    masks = (mask_of(task.qubits[k] for k in bits(subset)) for subset in range(task.num_outputs))
    strings = [PauliSum({(0, mask): 1.0}, task.ir.num_qubits) for mask in masks]
    return _Marginals(task, prepare(Task(task.ir, strings, task.wrt)))


class _Marginals(Engine):
    def __init__(self, task: Task, of_strings: Engine) -> None:
        super().__init__(task)
        self.of_strings, self.method, self.shots = of_strings, of_strings.method, of_strings.shots
        self.transform = hadamard(task.num_outputs) / task.num_outputs

    def evaluate(self, rows: Array, outputs: Outputs) -> Estimate:
        found = self.of_strings.evaluate(rows, outputs)
        values = self.transform @ found.value
        is_exact = bool(found.is_exact.all())
        if is_exact and Outputs.VALUES in outputs:  # Round-off must not make one negative.
            values[..., 0] = values[..., 0].clip(0, 1)
        # Each string has shots of its own, so their variances add.
        errors = np.sqrt(self.transform**2 @ found.std_error**2)
        return replace(found, value=values, std_error=errors, kind=EXACT if is_exact else ESTIMATE)

    def vjp(self, rows: Array, weights: Array) -> Array:
        return self.of_strings.vjp(rows, weights @ self.transform)

    def with_more_shots(self, factor: int) -> Engine:
        if factor == 1:
            return self
        return _Marginals(self.task, self.of_strings.with_more_shots(factor))

    def work(self, outputs: Outputs) -> float:
        return self.of_strings.work(outputs)

    def price(self, rows: Array, outputs: Outputs) -> Cost:
        return self.of_strings.price(rows, outputs)
