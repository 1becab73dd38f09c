"""A user's own generators or circuit: each derivative's variance, predicted and measured."""

import base64
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import Field, model_validator
from qiskit import QuantumCircuit

from qiskit_liegen.circuits.building import evolution_circuit
from qiskit_liegen.files.generator_lines import Lines
from qiskit_liegen.files.operators import circuit_or_generators_from
from qiskit_liegen.report.tables import Row, Table, column
from qiskit_liegen.running.backends import BackendLike
from qiskit_liegen.running.expectations import gradient
from qiskit_liegen.studies.experiments import plots
from qiskit_liegen.studies.study import Study, measured_variance, recorded_observable
from qiskit_liegen.support.errors import InputError
from qiskit_liegen.trainability.finite_depth import sampled_variance

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class OwnCircuit(Study):
    """`generators` is a list of Pauli sums or a file of them, and `circuit` a QPY or OpenQASM file.

    `observable` is a Pauli sum or a file of one. Loading the specification puts the files into
    `content` and `observable_content`, so that results record what was run and a cluster needs no
    shared disk.
    """

    study: str = "own-circuit"
    generators: list[str] | str | None = None
    circuit: str | None = None
    content: str = ""
    lines: Lines | None = None
    observable: str
    observable_content: str | None = None
    angles: tuple[float, float] = (0.0, 2 * np.pi)
    samples: int = Field(200, ge=10, le=100_000)

    @model_validator(mode="after")
    def _has_generators_or_circuit(self) -> Self:
        if (self.generators is None) == (self.circuit is None):
            raise ValueError("give either 'generators' or 'circuit'")
        if self.lines is not None and not isinstance(self.generators, str):
            raise ValueError("'lines' applies only where 'generators' names a file")
        return self

    def parts(self) -> list[Row]:
        return [{}]

    def run_part(self, part: Row, backend: BackendLike) -> Table:
        circuit, rng = self._circuit(), self.rng()
        observable = recorded_observable(self.observable, self.observable_content)
        predicted = sampled_variance(circuit, observable, angles=self.angles, seed=rng)
        points = rng.uniform(*self.angles, (self.samples, circuit.num_parameters))
        derivatives = gradient(
            circuit, observable, points, backend=backend, shots=self.shots, seed=rng
        )
        rows = []
        for k, name in enumerate(predicted.parameters):
            measured, error = measured_variance(derivatives[:, k])
            own = predicted.gradient[k]
            rows.append(
                {
                    "parameter": name,
                    "predicted": float(own.value),
                    "predicted_error": float(own.std_error),
                    "is_upper_bound": bool(own.is_upper_bound),
                    "measured": measured,
                    "std_error": error,
                }
            )
        return rows

    def summary(self, table: Table) -> tuple[Table, str]:
        miss = np.abs(column(table, "measured") - column(table, "predicted"))
        errors = np.hypot(column(table, "std_error"), column(table, "predicted_error"))
        return sorted(table, key=lambda row: -row["measured"])[:12], (
            f"On {self.backend}, {np.sum(miss <= 3 * errors + 1e-12 * miss.max())} of {len(table)} "
            "gradient variances are within three standard errors of their noiseless prediction."
        )

    def figure(self, table: Table) -> "Figure":
        return plots.own_circuit(table, self.backend)

    def _circuit(self) -> QuantumCircuit:
        source = self.circuit or self.generators or []
        loaded = (
            circuit_or_generators_from(base64.b64decode(self.content), source, self.lines)
            if isinstance(source, str)
            else source
        )
        circuit = loaded if isinstance(loaded, QuantumCircuit) else evolution_circuit(loaded)
        if not circuit.parameters:
            raise InputError(f"{source} has no parameters, so it has no gradient.")
        return circuit
