"""The paper's model, trained exactly on Aer and then evaluated on a device."""

from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from qiskit_liegen.report.tables import Row, Table, column
from qiskit_liegen.running.backends import BackendLike
from qiskit_liegen.running.expectations import expectation
from qiskit_liegen.studies.experiments import paper_plots
from qiskit_liegen.studies.experiments.paper_model import PaperModelStudy, rmse
from qiskit_liegen.studies.study import Positive

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ModelOnDevice(PaperModelStudy):
    """Training is free, so only the `device_points` equally spaced evaluations are paid for."""

    study: str = "model-on-device"
    max_eigenvalue: Positive = 10.0
    device_points: int = Field(21, ge=2, le=10_000)

    def parts(self) -> list[Row]:
        return [{}]

    def run_part(self, part: Row, backend: BackendLike) -> Table:
        problem = self.problem(0, self.max_eigenvalue)
        trained = self.trained_weights(problem, optimizer="least_squares")
        # Rounded, so that a resumed run makes exactly the same request.
        weights = trained.round(6)
        x = np.linspace(*self.x_range, self.device_points)
        values = {"x": x, "θ": weights}
        measured = expectation(
            problem.model,
            self.observable,
            values,
            backend=backend,
            shots=self.shots,
            seed=self.rng(1),
        )
        columns = {
            "x": x,
            "measured": measured.value,
            "std_error": measured.std_error,
            "exact": self.outputs(problem.model, weights, x),
            "target": self.target_outputs(0, x),
        }
        return [{name: float(array[k]) for name, array in columns.items()} for k in range(len(x))]

    def summary(self, table: Table) -> tuple[Table, str]:
        measured, exact, target = (column(table, name) for name in ("measured", "exact", "target"))
        noise = float(np.sqrt(np.mean(column(table, "std_error") ** 2)))
        rows: Table = [
            {"RMSE": "exact against target", "value": rmse(exact, target)},
            {"RMSE": "measured against target", "value": rmse(measured, target)},
            {"RMSE": "measured against exact", "value": rmse(measured, exact)},
            {"RMSE": "expected from shots alone", "value": noise},
        ]
        return rows, (
            f"On {self.backend} the model's outputs differ from the exact ones by "
            f"{rmse(measured, exact):.2g}, where shots alone would give {noise:.2g}."
        )

    def figure(self, table: Table) -> "Figure":
        return paper_plots.model_on_device(table, self.backend)
