"""Between the caller's operators and an algebra's own, which come after any leading gates L."""

from collections.abc import Sequence
from dataclasses import dataclass

from qiskit.quantum_info import SparsePauliOp

from qiskit_liegen.algebra.from_circuit import conjugated
from qiskit_liegen.algebra.limits import Limits
from qiskit_liegen.circuits.ir import Rotation
from qiskit_liegen.operators.convert import OperatorLike, as_operator
from qiskit_liegen.operators.pauli.sums import PauliSum, to_qiskit_list


@dataclass(frozen=True)
class Conversion:
    """Conjugates only on request, since that can spread one string over very many."""

    num_qubits: int
    leading: Sequence[Rotation]
    limits: Limits

    def read(self, operator: OperatorLike) -> PauliSum:
        """Return LOL†."""
        given = as_operator(operator, num_qubits=self.num_qubits, name="The operator")
        return conjugated(
            [given], [step.inverse() for step in reversed(self.leading)], self.limits
        )[0]

    def write(self, operators: list[PauliSum]) -> list[SparsePauliOp]:
        """Return L†OL for each operator."""
        return to_qiskit_list(conjugated(operators, self.leading, self.limits))
