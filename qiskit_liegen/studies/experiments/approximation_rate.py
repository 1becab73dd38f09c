"""A test of Theorem 1: widen the encoding's spectrum, and watch the trained error fall."""

from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector

from qiskit_liegen.expressivity.fourier.bounds import approximation_bounds
from qiskit_liegen.expressivity.fourier.floor import error_floor
from qiskit_liegen.expressivity.fourier.frequency_set import frequencies
from qiskit_liegen.learning.fit import fit
from qiskit_liegen.report.tables import Row, Table, column
from qiskit_liegen.running.backends import BackendLike
from qiskit_liegen.studies.experiments import plots
from qiskit_liegen.studies.experiments.paper_model import rmse
from qiskit_liegen.studies.study import Count, Distinct, ExactStudy, Repeats
from qiskit_liegen.support.arguments import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_POINTS = 512
"""On n equally spaced points, the Fourier modes of frequency below n/2 are orthogonal."""

_ROUND_OFF = 1e-9
"""An error that is below its floor by at most this share of it counts as at the floor."""


def one_qubit_model(radius: int) -> QuantumCircuit:
    """Return `radius` RY(x) between trainable rotations, which reach every bounded series."""
    circuit = QuantumCircuit(1)
    x = Parameter("x")
    weights = iter(ParameterVector("θ", 2 * radius + 2))
    for layer in range(radius + 1):
        circuit.ry(next(weights), 0)
        circuit.rx(next(weights), 0)
        if layer < radius:
            circuit.ry(x, 0)
    return circuit


class ApproximationRate(ExactStudy):
    """Both targets have Sobolev norm 1: the worst for each K, and one with a power-law spectrum."""

    study: str = "approximation-rate"
    radii: Annotated[list[Annotated[int, Field(ge=1, le=64)]], *Distinct] = [1, 2, 3, 4, 6, 8, 12]
    smoothness: float = Field(2.0, gt=0.5, le=8)
    targets: Annotated[list[Literal["worst", "power-law"]], *Distinct] = ["worst", "power-law"]
    repeats: Repeats = 3
    steps: Count = 60

    def parts(self) -> list[Row]:
        return [
            {"target": target, "radius": radius, "seed": repeat}
            for target in self.targets
            for radius in self.radii
            for repeat in range(self.repeats)
        ]

    def run_part(self, part: Row, backend: BackendLike) -> Table:
        radius = part["radius"]
        circuit = one_qubit_model(radius)
        x = 2 * np.pi * np.arange(_POINTS) / _POINTS
        y = self._target(part["target"], radius, x)
        found = frequencies(circuit, "x")
        trained = fit(
            circuit,
            "Z",
            x,
            y,
            inputs="x",
            optimizer="least_squares",
            steps=self.steps,
            backend=backend,
            seed=self.rng(1, radius, part["seed"]),
            progress=False,
        )
        figures = {
            "trained_rmse": rmse(trained.predict(x), y),
            "floor": error_floor(found, x, y, observable="Z"),
            "worst_case": approximation_bounds(found, self.smoothness).lower,
            "printed_rate": radius ** (0.5 - self.smoothness),
        }
        return [part | figures]

    def summary(self, table: Table) -> tuple[Table, str]:
        rows: Table = [
            {"target": target, "K": radius}
            | {
                name: float(column(table, name, target=target, radius=radius).min())
                for name in ("trained_rmse", "floor", "worst_case", "printed_rate")
            }
            for target in self.targets
            for radius in self.radii
        ]
        trained, floor = column(table, "trained_rmse"), column(table, "floor")
        is_above = trained >= floor * (1 - _ROUND_OFF)
        text = (
            f"{np.sum(is_above)} of {len(table)} trained errors are at or "
            f"above their floor, and the median is {np.median(trained / floor):.3g} times it."
        )
        if "worst" in self.targets and len(self.radii) > 1:
            errors = column(rows, "trained_rmse", target="worst")
            exponent = np.polyfit(np.log(1 + np.array(self.radii)), np.log(errors), 1)[0]
            text += (
                f" On the worst targets the error goes as (K+1)^{exponent:.2f}, where the "
                f"corrected exponent is {-self.smoothness:g} and the printed one "
                f"{0.5 - self.smoothness:g}."
            )
        return rows, text

    def figure(self, table: Table) -> "Figure":
        titles = {
            "worst": "The worst target for each $K$",
            "power-law": "One target with a power-law spectrum",
        }
        return plots.approximation_rate(table, {name: titles[name] for name in self.targets})

    def _target(self, name: str, radius: int, x: Array) -> Array:
        """Return a sum of cosines of Sobolev norm 1. The worst is the first mode out of reach."""
        modes = np.array([radius + 1]) if name == "worst" else np.arange(1, _POINTS // 2)
        weights = (1.0 + modes**2) ** (self.smoothness / 2)
        sizes = 1 / (weights * np.sqrt(modes))
        sizes *= np.sqrt(2) / np.linalg.norm(sizes * weights)  # A cosine's mean square is 1/2.
        phases = self.rng(0).uniform(0, 2 * np.pi, len(modes))
        target: Array = np.cos(np.outer(x, modes) + phases) @ sizes
        return target
