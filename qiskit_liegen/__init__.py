"""What a parameterised Qiskit circuit can fit, whether it will train, and what it costs to run."""

from qiskit_liegen.algebra.algebra import lie_algebra
from qiskit_liegen.algebra.estimator import LieEstimator
from qiskit_liegen.circuits.building import evolution_circuit, model_circuit
from qiskit_liegen.errors import BudgetError, LiegenError, LimitError
from qiskit_liegen.execution.measure import cost, expectation, gradient
from qiskit_liegen.execution.pricing import Cost
from qiskit_liegen.execution.program import Estimate
from qiskit_liegen.execution.shift_rules import shift_rule
from qiskit_liegen.expressivity.bounds import approximation_bounds
from qiskit_liegen.expressivity.floor import error_floor
from qiskit_liegen.expressivity.frequency_set import frequencies
from qiskit_liegen.expressivity.selection import encoding_factors, select_generators
from qiskit_liegen.expressivity.series import attained_frequencies, fourier_series
from qiskit_liegen.learning.eta_penalty import eta_penalty
from qiskit_liegen.learning.fit import fit
from qiskit_liegen.operators.spectrum import eta, spectrum
from qiskit_liegen.report import plots
from qiskit_liegen.trainability.deep import deep_variance
from qiskit_liegen.trainability.sampled import sampled_variance
from qiskit_liegen.trainability.scan import variance_scan

__all__ = [
    "BudgetError",
    "Cost",
    "Estimate",
    "LieEstimator",
    "LiegenError",
    "LimitError",
    "approximation_bounds",
    "attained_frequencies",
    "cost",
    "deep_variance",
    "encoding_factors",
    "error_floor",
    "eta",
    "eta_penalty",
    "evolution_circuit",
    "expectation",
    "fit",
    "fourier_series",
    "frequencies",
    "gradient",
    "lie_algebra",
    "model_circuit",
    "plots",
    "sampled_variance",
    "select_generators",
    "shift_rule",
    "spectrum",
    "variance_scan",
]
