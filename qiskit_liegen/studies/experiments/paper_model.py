"""The random models and data of the paper's section 4.1."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import Field
from qiskit import QuantumCircuit
from qiskit.quantum_info import random_unitary

from qiskit_liegen.circuits.building import model_circuit
from qiskit_liegen.learning.fit import fit
from qiskit_liegen.learning.trained import Fit
from qiskit_liegen.studies.study import Count, Positive, Study
from qiskit_liegen.support.arguments import Array


def random_generators(
    num_qubits: int, count: int, max_eigenvalue: float, rng: np.random.Generator
) -> list[Array]:
    """Return matrices with Haar eigenvectors and uniform eigenvalues, rescaled to a maximum."""
    generators = []
    for _ in range(count):
        vectors = random_unitary(2**num_qubits, seed=rng).data
        values = rng.uniform(0, 1, 2**num_qubits)
        generators.append((vectors * values * max_eigenvalue / values.max()) @ vectors.conj().T)
    return generators


@dataclass(frozen=True, eq=False)
class RegressionProblem:
    """A model, its initial weights, and data from an independent target."""

    model: QuantumCircuit
    initial: Array
    x: Array
    y: Array
    x_test: Array
    y_test: Array


class PaperModelStudy(Study):
    """The settings that the studies of the paper's model share."""

    qubits: int = Field(3, ge=1, le=6)
    layers: int = Field(5, ge=1, le=100)
    entanglement: Literal["ring", "line", "full", "none"] = "ring"
    observable: str = "Z0"
    target_max_eigenvalue: Positive = 10.0
    target_weight: float = 1.0
    x_range: tuple[float, float] = (-1.0, 1.0)
    initial_range: tuple[float, float] = (0.0, 2 * np.pi)
    points: Count = 1000
    test_points: Count = 1000

    def problem(self, repeat: int, max_eigenvalue: float) -> RegressionProblem:
        """Draw a problem. Models of one repeat differ only in the scale of their generators."""
        x = self.rng(repeat, 1).uniform(
            min(self.x_range), max(self.x_range), self.points + self.test_points
        )
        y = self.target_outputs(repeat, x)
        model = self._circuit(max_eigenvalue, self.rng(repeat, 2))
        initial = self.rng(repeat, 3).uniform(
            min(self.initial_range), max(self.initial_range), self.layers
        )
        train = slice(self.points)
        test = slice(self.points, None)
        return RegressionProblem(model, initial, x[train], y[train], x[test], y[test])

    def trained_weights(self, problem: RegressionProblem, **how: Any) -> Array:
        """Fit a problem's model to its data, with these keywords of `fit`."""
        data = problem.model, self.observable, problem.x, problem.y
        how = {"backend": "aer"} | how
        trained: Fit = fit(*data, inputs="x", initial=problem.initial, progress=False, **how)
        return trained.weights

    def target_outputs(self, repeat: int, x: Array) -> Array:
        """Return the outputs of one repeat's target."""
        target = self._circuit(self.target_max_eigenvalue, self.rng(repeat, 0))
        return self.outputs(target, np.full(self.layers, self.target_weight), x)

    def outputs(self, circuit: QuantumCircuit, weights: Array, x: Array) -> Array:
        """Return a model's exact outputs, by interpolation from a few nodes on Aer.

        The journal knows a fit by its targets to the last bit, so another engine's round-off would
        make a stored run on a device be paid for again.
        """
        untrained = fit(
            circuit, self.observable, [0], [0], inputs="x", initial=weights, steps=0, backend="aer"
        )
        return untrained.predict(x)

    def _circuit(self, max_eigenvalue: float, rng: np.random.Generator) -> QuantumCircuit:
        generators = random_generators(self.qubits, self.layers, max_eigenvalue, rng)
        return model_circuit(generators, entanglement=self.entanglement)


def rmse(predicted: Array, wanted: Array) -> float:
    """Return the root-mean-square error."""
    return float(np.sqrt(np.mean((predicted - wanted) ** 2)))
