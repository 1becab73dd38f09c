"""Three goals of `select_generators` and a random choice: what they reach, and how they train."""

from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector

from qiskit_liegen.circuits.building import evolution_circuit
from qiskit_liegen.designing.selection import SubsetFigures, select_generators
from qiskit_liegen.expressivity.fourier.floor import error_floor
from qiskit_liegen.expressivity.fourier.frequency_set import frequencies
from qiskit_liegen.learning.fit import fit
from qiskit_liegen.operators.pauli.sums import PauliSum, to_qiskit_list
from qiskit_liegen.report.tables import Row, Table, column, mean_and_spread
from qiskit_liegen.running.backends import BackendLike
from qiskit_liegen.studies.experiments import plots
from qiskit_liegen.studies.experiments.paper_model import rmse
from qiskit_liegen.studies.study import (
    Count,
    ExactStudy,
    Repeats,
    compare_errors,
    describe_comparison,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ARMS = ("algebra", "frequencies", "noncommuting", "random")
"""Stored runs are numbered in this order. The goal "complete" is for a state, and not for a fit."""
_FIGURES = {
    "dimension": "Dimension of the algebra",
    "coverage_radius": "$K_{cov}$",
    "train_rmse": "Trained RMSE",
}


class GeneratorSelection(ExactStudy):
    """Each chosen generator encodes x once, between trainable layers of all the chosen ones.

    The pool is random Pauli strings P·factor/2, and the target a square wave's first harmonics.
    """

    study: str = "generator-selection"
    qubits: int = Field(2, ge=2, le=6)
    pool_size: int = Field(10, ge=2, le=15)
    factors: list[Annotated[int, Field(ge=1, le=30)]] = Field([1, 1, 2, 3, 5], min_length=1)
    count: int = Field(4, ge=1, le=8)
    harmonics: int = Field(4, ge=1, le=30)
    repeats: Repeats = 12
    steps: Count = 30

    def parts(self) -> list[Row]:
        return [{"goal": goal, "seed": repeat} for goal in _ARMS for repeat in range(self.repeats)]

    def run_part(self, part: Row, backend: BackendLike) -> Table:
        rng = self.rng(part["seed"])
        # A code's two digits in base 2ⁿ are a string's X and Z bits. 0 would be the identity.
        codes = 1 + rng.choice(4**self.qubits - 1, self.pool_size, replace=False)
        pool = [
            PauliSum({divmod(int(code), 2**self.qubits): rng.choice(self.factors) / 2}, self.qubits)
            for code in codes
        ]
        chosen = self._choose(part["goal"], pool)
        circuit = self._circuit([pool[k] for k in chosen])
        x = np.linspace(0, 2 * np.pi, 256, endpoint=False)
        odd = np.arange(1, 2 * self.harmonics, 2)
        y = 0.8 * np.sin(np.outer(x, odd)) @ (1 / odd)
        trained = fit(
            circuit,
            "Z0",
            x,
            y,
            inputs="x",
            optimizer="least_squares",
            steps=self.steps,
            backend=backend,
            seed=rng,
            progress=False,
        )
        reach = SubsetFigures(pool, 2 * np.pi).reach(chosen)
        floor = error_floor(frequencies(circuit, "x", observable="Z0"), x, y, observable="Z0")
        figures = {
            "generators": reach.count,
            "dimension": reach.dimension,
            "coverage_radius": reach.coverage_radius,
        }
        return [part | figures | {"floor": floor, "train_rmse": rmse(trained.predict(x), y)}]

    def statistics(self, table: Table) -> Table:
        return compare_errors(table, "goal", "train_rmse", "random")

    def summary(self, table: Table) -> tuple[Table, str]:
        names = ("generators", "dimension", "coverage_radius", "floor", "train_rmse")
        rows: Table = [
            {"goal": goal}
            | {n: mean_and_spread(column(table, n, goal=goal).round(9)) for n in names}
            for goal in _ARMS
        ]
        return rows, describe_comparison(self.statistics(table), "goal")

    def figure(self, table: Table) -> "Figure":
        return plots.by_group(table, "goal", _FIGURES)

    def _choose(self, goal: str, pool: list[PauliSum]) -> tuple[int, ...]:
        count = min(self.count, len(pool))
        operators = to_qiskit_list(pool)
        if goal == "random":  # The pool's order is random.
            return tuple(range(count))
        if goal == "noncommuting":  # The rule may leave fewer.
            return select_generators(operators, goal=goal).indices[:count]
        return select_generators(operators, count, goal=goal, period=2 * np.pi).indices

    def _circuit(self, generators: list[PauliSum]) -> QuantumCircuit:
        operators = to_qiskit_list(generators)
        size = len(generators)
        circuit = QuantumCircuit(self.qubits)
        x = Parameter("x")
        weights = ParameterVector("w", size * (size + 1))
        for layer in range(size + 1):
            trainable = evolution_circuit(operators).assign_parameters(
                weights[layer * size : (layer + 1) * size]
            )
            circuit.compose(trainable, inplace=True)
            if layer < size:
                circuit.compose(
                    evolution_circuit(operators[layer]).assign_parameters([x]), inplace=True
                )
        return circuit
