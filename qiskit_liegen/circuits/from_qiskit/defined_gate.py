"""A gate that a file defines, which stays a function of its arguments."""

from collections.abc import Sequence
from typing import TypeAlias

from qiskit import QuantumCircuit
from qiskit.circuit import Gate, Parameter, ParameterExpression

from qiskit_liegen.support.errors import InputError, LimitError
from qiskit_liegen.support.limits import MAX_FORMULA_CHARACTERS

AngleValue: TypeAlias = ParameterExpression | float


class DefinedGate(Gate):
    """A body over formal parameters, and the values that one call gives them, by position.

    The definition is built on demand. So nested gates take no more memory than their text, and the
    definition follows the arguments when those are bound or replaced.
    """

    def __init__(
        self, name: str, body: QuantumCircuit, formals: Sequence[Parameter], *values: AngleValue
    ) -> None:
        self.body, self.formals = body, tuple(formals)
        super().__init__(name, body.num_qubits, list(values))

    @property
    def definition(self) -> QuantumCircuit:
        """The body at this call's values."""
        for value in self.params:
            check_length(value)
        try:
            values = dict(zip(self.formals, self.params, strict=True))
            return self.body.assign_parameters(values, strict=False)
        except Exception as error:  # Qiskit has many kinds for a value outside a function's domain.
            shown = ", ".join(map(str, self.params))
            raise InputError(
                f"The gate {self.name}({shown:.80}) has an undefined angle."
            ) from error

    @definition.setter
    def definition(self, _: QuantumCircuit | None) -> None:
        """Keep nothing. Qiskit sets it after binding, to what the getter returns anyway."""


def check_length(value: AngleValue) -> None:
    """Refuse a formula that has grown too long, as it can double at each level of nesting."""
    if isinstance(value, ParameterExpression) and len(str(value)) > MAX_FORMULA_CHARACTERS:
        raise LimitError(f"An angle's formula has over {MAX_FORMULA_CHARACTERS:,} characters.")
