"""An initial state, as the expectation values of Pauli strings."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from qiskit.quantum_info import Statevector, partial_trace

from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.circuits.passes.frame import initial_frame
from qiskit_liegen.circuits.states import ProductState, product_expectations
from qiskit_liegen.operators.pauli.gf2 import combinations, kernel
from qiskit_liegen.operators.pauli.letters import to_letters
from qiskit_liegen.operators.pauli.strings import String, as_vector, from_vector, x_and_z
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.limits import MAX_DENSE_STATE_QUBITS

_MAX_DENSE_COST = 2e9
"""The limit on strings × amplitudes, since each string takes a pass over the statevector."""


class State:
    """Clifford gates on a product state, at any width; or any state on few qubits."""

    def __init__(self, ir: CircuitIR) -> None:
        self.ir, self.width = ir, ir.num_qubits
        frame = initial_frame(ir)
        self.is_stabiliser = not frame.rotations
        product, rest = ProductState.split(ir)
        self.is_product = not rest
        self._bloch = product.bloch(np.zeros((1, 0)))
        self._whole = frame.clifford
        self._after_product = initial_frame(ir.with_steps(rest))

    def syndrome(self, vector: int) -> int:
        """Return a linear map of x + 2ⁿz that is zero on just a stabiliser state's strings."""
        (flips, _), _ = self._whole.conjugate_string(from_vector(vector, self.width))
        return flips  # In |0…0⟩, a string has the mean 0 just if it flips some qubit.

    def mark(self, qubit: int) -> bytes:
        """For a product state, a key that qubits in the same state share."""
        rounded: Array = self._bloch[0, qubit].round(14) + 0.0  # Adding 0.0 clears −0.0.
        return rounded.tobytes()

    def expectations(self, strings: Sequence[String]) -> Array:
        """Return ⟨P⟩ for each string."""
        if self._after_product.rotations:
            return self._dense_expectations(strings)
        conjugated = [
            (s, 0) if self.is_product else self._after_product.clifford.conjugate_string(s)
            for s in strings
        ]
        values = product_expectations(
            self._bloch, to_letters([s for s, _ in conjugated], self.width)
        )
        return values[:, 0] * [1 - power for _, power in conjugated]

    def expectation(self, operator: PauliSum) -> float:
        """Return ⟨O⟩."""
        return float(self.expectations(list(operator.terms)) @ list(operator.terms.values()))

    def on(self, qubits: Sequence[int]) -> PauliSum:
        """Return Σ ⟨P⟩ P over the strings on a few qubits, which is their state times 2^k."""
        if self.is_stabiliser:
            basis = [as_vector(letter, self.width) for qubit in qubits for letter in x_and_z(qubit)]
            vectors = combinations(kernel(map(self.syndrome, basis), basis))
            found = [from_vector(vector, self.width) for vector in vectors]
            return PauliSum(
                dict(zip(found, self.expectations(found).tolist(), strict=True)), self.width
            )
        if self.is_product:
            matrix = np.ones((1, 1))
            for one, x, z, y in self._bloch[0, list(qubits)]:
                matrix = np.kron([[one + z, x - 1j * y], [x + 1j * y, one - z]], matrix)
        else:
            others = sorted(set(range(self.width)) - set(qubits))
            matrix = partial_trace(self._vector, others).data * 2 ** len(qubits)
        return PauliSum.from_matrix(matrix).placed(qubits, self.width)

    @cached_property
    def _vector(self) -> Statevector:
        from qiskit_liegen.engines.statevector.engine import final_states

        if self.width > MAX_DENSE_STATE_QUBITS:
            raise LimitError(
                f"A state that is neither a product nor a stabiliser state can have at most "
                f"{MAX_DENSE_STATE_QUBITS} qubits; sampled_variance takes it as part of the "
                "circuit."
            )
        return Statevector(
            final_states(self.ir, 0).states(np.zeros((1, len(self.ir.parameters))))[0]
        )

    def _dense_expectations(self, strings: Sequence[String]) -> Array:
        vector = self._vector.data
        if len(strings) * len(vector) > _MAX_DENSE_COST:
            raise LimitError(f"{len(strings):,} strings are too many to evaluate in a dense state.")
        states = np.arange(len(vector))
        values = []
        for x, z in strings:  # The string is i^|x∧z| X^x Z^z.
            signed = vector * (-1.0) ** np.bitwise_count(states & z)
            phase = 1j ** (x & z).bit_count()
            values.append((phase * np.vdot(vector[states ^ x], signed)).real)
        return np.array(values)
