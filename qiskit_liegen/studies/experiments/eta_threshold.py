"""The paper's first open question on η: is there a threshold below which a circuit trains?"""

from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from qiskit_liegen.circuits.building import evolution_circuit
from qiskit_liegen.operators.convert import as_operator
from qiskit_liegen.operators.spectra.spectrum import eta_of
from qiskit_liegen.report.tables import Row, Table, column
from qiskit_liegen.running.backends import BackendLike
from qiskit_liegen.running.expectations import gradient
from qiskit_liegen.studies.experiments import plots
from qiskit_liegen.studies.study import Distinct, Study, agreeing, measured_variance

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ARMS = {"fixed-norm": "(a) At a fixed norm: $1 - \\eta^2/N$", "shifted": "(b) Control: $G + cI$"}


class EtaThreshold(Study):
    """G = a·ΣY + c·I with Z on qubit 0, over whole periods; `shares` are the values of η²/N.

    Arm `fixed-norm` trades a for c. Arm `shifted`, the control, reaches the same η by c alone.
    """

    study: str = "eta-threshold"
    qubits: Annotated[list[Annotated[int, Field(ge=1, le=20)]], *Distinct] = [2, 4, 6]
    shares: Annotated[list[Annotated[float, Field(ge=0, lt=1)]], *Distinct] = [
        0.0,
        0.03,
        0.1,
        0.2,
        0.35,
        0.5,
        0.65,
        0.8,
        0.9,
        0.98,
    ]
    samples: int = Field(1000, ge=10, le=100_000)

    def parts(self) -> list[Row]:
        return [{"arm": arm, "qubits": width} for arm in _ARMS for width in self.qubits]

    def run_part(self, part: Row, backend: BackendLike) -> Table:
        width = part["qubits"]
        rows = []
        rng = self.rng(list(_ARMS).index(part["arm"]), width)
        direction = as_operator(" + ".join(f"Y{qubit}" for qubit in range(width)))
        for share in sorted(self.shares):
            size = np.sqrt(1 - share) if part["arm"] == "fixed-norm" else 1.0
            # This solves η²/N = c²/(c² + n·a²) = share for c, with a = size.
            constant = size * np.sqrt(width * share / (1 - share))
            generator = (direction * size).shifted(constant)
            angles = rng.uniform(0, np.pi / size, (self.samples, 1))
            circuit = evolution_circuit(generator.to_qiskit())
            variance, error = measured_variance(
                gradient(circuit, "Z0", angles, backend=backend, shots=self.shots, seed=rng)
            )
            # The variance at η = 0 is 2.
            figures = {
                "predicted": float(size**2),
                "measured": variance / 2,
                "std_error": error / 2,
            }
            rows.append(part | {"eta": eta_of(generator)} | figures)
        return rows

    def summary(self, table: Table) -> tuple[Table, str]:
        rows: Table = [
            {"N": 2**width}
            | {f"η to keep {q:.0%}": float(np.sqrt(2**width * (1 - q))) for q in (0.9, 0.5, 0.1)}
            for width in self.qubits
        ]
        fixed, shifted = ([row for row in table if row["arm"] == arm] for arm in _ARMS)
        falling, level = (agreeing(arm, "measured", "predicted") for arm in (fixed, shifted))
        return rows, (
            f"At a fixed norm, {falling} variances are within three standard errors of 1 − η²/N. "
            f"In the control, {level} are unchanged, up to η = {column(table, 'eta').max():.3g}. "
            "So η has no threshold of its own; at a fixed norm, keeping a share q of the variance "
            "needs η ≤ √(N(1 − q))."
        )

    def figure(self, table: Table) -> "Figure":
        return plots.eta_threshold(table, _ARMS)
