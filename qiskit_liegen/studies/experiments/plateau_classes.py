"""The paper's Table 1, measured: does an algebra's class decide whether there is a plateau?

The predictions are those of `deep_variance`, after Ragone et al. (2023, arXiv:2309.09342).
"""

import math
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from qiskit_liegen.algebra.algebra import lie_algebra
from qiskit_liegen.circuits.building import evolution_circuit
from qiskit_liegen.circuits.states import state_circuit
from qiskit_liegen.report.tables import Row, Table, column, levels_of
from qiskit_liegen.running.backends import BackendLike
from qiskit_liegen.running.expectations import expectation
from qiskit_liegen.studies.experiments import plots
from qiskit_liegen.studies.study import Distinct, Study, agreeing, measured_variance
from qiskit_liegen.support.estimate import Estimate
from qiskit_liegen.trainability.deep.variance import deep_variance
from qiskit_liegen.trainability.scan import fit_decay

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _each(template: str, count: int) -> list[str]:
    return [template.format(q, q + 1) for q in range(count)]


def _local(width: int) -> list[str]:
    return _each("X{0}", width) + _each("Y{0}", width)


# For each class, one family whose dimension is polynomial in n and one whose is exponential.
FAMILIES: dict[str, Callable[[int], list[str]]] = {
    "so(2n)": lambda n: _each("Z{0}", n) + _each("X{0} X{1}", n - 1),
    "su(2ⁿ)": lambda n: _local(n) + _each("Z{0} Z{1}", n - 1),
    "n su(2)": _local,
    "2 su(2ⁿ⁻¹)": lambda n: _local(n - 1) + _each("Z{0} Z{1}", n - 1),
    "u(1) ⊕ su(n)": lambda n: _each("Z{0}", n) + _each("(X{0} X{1} + Y{0} Y{1}) / 2", n - 1),
    "u(1) ⊕ su(2ⁿ⁻¹)": lambda n: [*_local(n - 1), *_each("Z{0} Z{1}", n - 2), f"Z{n - 1}"],
}


def _state(width: int) -> str:
    return ("01" * width)[-width:]


@cache
def _decay(family: str) -> str:
    widths = np.arange(4, 21, 4)
    found = [
        deep_variance(FAMILIES[family](n), "Z0", state=_state(n)).variance for n in widths.tolist()
    ]
    return fit_decay(widths, Estimate.exact(np.array(found))).decay


class PlateauClasses(Study):
    """The loss is Z on qubit 0, from |…0101⟩, after `depth`·n² layers of the generators."""

    study: str = "plateau-classes"
    qubits: Annotated[list[Annotated[int, Field(ge=3, le=16)]], *Distinct] = [3, 4, 5, 6, 7, 8]
    depth: float = Field(3.0, gt=0, le=10)
    samples: int = Field(1000, ge=10, le=100_000)

    def parts(self) -> list[Row]:
        return [{"family": family, "qubits": width} for family in FAMILIES for width in self.qubits]

    def run_part(self, part: Row, backend: BackendLike) -> Table:
        width = part["qubits"]
        rng = self.rng(list(FAMILIES).index(part["family"]), width)
        generators = FAMILIES[part["family"]](width)
        state = _state(width)
        algebra = lie_algebra(generators, num_qubits=width)
        layers = evolution_circuit(generators * math.ceil(self.depth * width**2), num_qubits=width)
        angles = rng.uniform(0, 2 * np.pi, (self.samples, layers.num_parameters))
        values = expectation(
            state_circuit(state).compose(layers),
            "Z0",
            angles,
            backend=backend,
            shots=self.shots,
            seed=rng,
        )
        measured, error = measured_variance(values)
        facts = {
            "class": algebra.kind,
            "algebra": algebra.name,
            "predicted": deep_variance(algebra, "Z0", state=state).variance,
        }
        return [part | facts | {"measured": measured, "std_error": error}]

    def summary(self, table: Table) -> tuple[Table, str]:
        rows: Table = []
        for family in FAMILIES:
            widest = max(
                (row for row in table if row["family"] == family), key=lambda row: row["qubits"]
            )
            names = ("class", "family", "qubits", "predicted", "measured")
            rows.append({name: widest[name] for name in names} | {"decay": _decay(family)})
        decays = [
            set(column(rows, "decay", **{"class": kind})) for kind in levels_of(rows, "class")
        ]
        mixed = sum(
            "exponential" in found and bool(found & {"polynomial", "none"}) for found in decays
        )
        return rows, (
            f"{agreeing(table, 'measured', 'predicted')} measured variances are within three "
            "standard errors of the deep limit. By that limit's decay up to 20 qubits, "
            f"{mixed} of {len(decays)} classes hold both a family with a plateau and one without."
        )

    def figure(self, table: Table) -> "Figure":
        return plots.plateau_classes(table)
