"""The paper's second open question on η: does a loss with an η penalty train better?"""

from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field
from qiskit.quantum_info import PauliList, SparsePauliOp, random_clifford

from qiskit_liegen.circuits.building import model_circuit
from qiskit_liegen.learning.eta_penalty import eta_penalty
from qiskit_liegen.learning.fit import fit
from qiskit_liegen.report.tables import Row, Table, column, mean_and_spread
from qiskit_liegen.running.backends import BackendLike
from qiskit_liegen.running.expectations import expectation
from qiskit_liegen.studies.experiments import plots
from qiskit_liegen.studies.experiments.paper_model import rmse
from qiskit_liegen.studies.study import (
    Count,
    Positive,
    Repeats,
    Study,
    compare_errors,
    describe_comparison,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ARMS = ("plain", "penalty", "traceless")
_COMMUTING = PauliList(["II", "IZ", "ZI", "ZZ"])


class EtaRegularisation(Study):
    """Two qubits; each generator is the identity and three commuting strings, all trainable.

    Arm `traceless`, the control to beat, starts as the others do but with the trace removed.
    """

    study: str = "eta-regularisation"
    layers: int = Field(3, ge=1, le=20)
    strength: Positive = 0.1
    steps: Count = 100
    learning_rate: Positive = 0.05
    repeats: Repeats = 30

    def parts(self) -> list[Row]:
        return [{"arm": arm, "seed": repeat} for arm in _ARMS for repeat in range(self.repeats)]

    def run_part(self, part: Row, backend: BackendLike) -> Table:
        rng = self.rng(part["seed"])
        x = np.linspace(-np.pi, np.pi, 50)
        target, penalty = (eta_penalty(self._generators(rng), self.strength) for _ in range(2))
        y = expectation(model_circuit(target.terms), "Z0", {"x": x, "θ": target.initial}).value
        model = model_circuit(penalty.terms)
        initial = penalty.initial.copy()
        if part["arm"] == "traceless":
            initial[:: len(_COMMUTING)] = 0
        weights = fit(
            model,
            "Z0",
            x,
            y,
            inputs="x",
            initial=initial,
            steps=self.steps,
            learning_rate=self.learning_rate,
            penalty=penalty if part["arm"] == "penalty" else None,
            backend=backend,
            shots=self.shots,
            seed=rng,
            progress=False,
        ).weights
        error = rmse(expectation(model, "Z0", {"x": x, "θ": weights}).value, y)
        return [part | {"eta": float(penalty.eta(weights).mean()), "train_rmse": error}]

    def statistics(self, table: Table) -> Table:
        return compare_errors(table, "arm", "train_rmse", "traceless")

    def summary(self, table: Table) -> tuple[Table, str]:
        rows: Table = [
            {"arm": arm}
            | {
                name: mean_and_spread(column(table, name, arm=arm))
                for name in ("eta", "train_rmse")
            }
            for arm in _ARMS
        ]
        before, after = (column(table, "eta", arm=arm).mean() for arm in _ARMS[:2])
        verdict = describe_comparison(self.statistics(table), "arm")
        return rows, f"The penalty takes the mean η from {before:.2g} to {after:.2g}. {verdict}"

    def figure(self, table: Table) -> "Figure":
        panels = {"eta": "Mean $\\eta$ after training", "train_rmse": "Trained RMSE"}
        return plots.by_group(table, "arm", panels, logs=("train_rmse",))

    def _generators(self, rng: np.random.Generator) -> list[SparsePauliOp]:
        return [
            SparsePauliOp(
                _COMMUTING.evolve(random_clifford(2, seed=rng)), rng.normal(size=len(_COMMUTING))
            )
            for _ in range(self.layers)
        ]
