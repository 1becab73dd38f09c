"""What a parameterised Qiskit circuit can fit, whether it will train, and what it costs to run."""

from qiskit_liegen.algebra.algebra import lie_algebra
from qiskit_liegen.circuits.building import evolution_circuit, model_circuit
from qiskit_liegen.errors import BudgetError, LiegenError, LimitError
from qiskit_liegen.execution.measure import cost, expectation, gradient
from qiskit_liegen.execution.pricing import Cost
from qiskit_liegen.execution.program import Estimate
from qiskit_liegen.execution.shift_rules import shift_rule
from qiskit_liegen.learning.fit import fit
from qiskit_liegen.operators.spectrum import eta, spectrum

__all__ = [
    "BudgetError",
    "Cost",
    "Estimate",
    "LiegenError",
    "LimitError",
    "cost",
    "eta",
    "evolution_circuit",
    "expectation",
    "fit",
    "gradient",
    "lie_algebra",
    "model_circuit",
    "shift_rule",
    "spectrum",
]
