"""Section 4.2: the gradient variance and η of H = w·IY + II, against the weight w."""

from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from qiskit_liegen.circuits.building import evolution_circuit
from qiskit_liegen.operators.spectra.spectrum import eta
from qiskit_liegen.report.tables import Row, Table, column
from qiskit_liegen.running.backends import BackendLike
from qiskit_liegen.running.expectations import gradient
from qiskit_liegen.studies.experiments import paper_plots
from qiskit_liegen.studies.study import Distinct, Repeats, Study, measured_variance
from qiskit_liegen.support.arguments import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def exact_variance(weight: Array | float) -> Array:
    """Return Var ∂C = 2w²[1 − sin(8πw)/(8πw)], for θ uniform on [−2π, 2π].

    The identity is only a phase, so C(θ) = cos 2wθ and ∂C = −2w·sin 2wθ. That is odd in θ, so its
    variance is its mean square.
    """
    variance: Array = 2 * np.square(weight) * (1 - np.sinc(8 * np.asarray(weight)))
    return variance


class GradientVariance(Study):
    """`variance` is the mean of `repeats` estimates, and `variance_sd` the scatter of one."""

    study: str = "gradient-variance"
    weights: Annotated[list[float], *Distinct] = [k / 10 for k in range(11)]
    samples: int = Field(50, ge=4, le=10_000)
    repeats: Repeats = 10

    def parts(self) -> list[Row]:
        return [{"weight": weight} for weight in self.weights]

    def run_part(self, part: Row, backend: BackendLike) -> Table:
        weight = part["weight"]
        rng = self.rng(self.weights.index(weight))
        generator = f"{weight!r}*IY + II"
        angles = rng.uniform(-2 * np.pi, 2 * np.pi, (self.samples * self.repeats, 1))
        circuit = evolution_circuit(generator)
        derivatives = gradient(circuit, "IZ", angles, backend=backend, shots=self.shots, seed=rng)
        variance, error = measured_variance(derivatives)
        return [
            {
                "weight": weight,
                "variance": variance,
                "variance_sd": error * self.repeats**0.5,
                "exact_variance": float(exact_variance(weight)),
                "eta": eta(generator),
            }
        ]

    def summary(self, table: Table) -> tuple[Table, str]:
        miss = np.abs(column(table, "variance") - column(table, "exact_variance"))
        within = int((miss <= 3 * column(table, "variance_sd") / np.sqrt(self.repeats)).sum())
        return table, (
            f"The variance is within three standard errors of 2w²[1 − sin(8πw)/(8πw)] at {within} "
            f"of {len(table)} weights. It follows w, not η: without the II term the circuit is the "
            "same and η is 0."
        )

    def figure(self, table: Table) -> "Figure":
        measured = f"Measured ({self.backend}), ± s.d. of {self.samples} samples"
        return paper_plots.gradient_variance(table, exact_variance, measured)
