"""Does training reach the minimum once the Fisher rank has reached the orbit's dimension?

Larocca et al. (2021, arXiv:2109.11676) call a circuit overparameterised once the rank of its
quantum Fisher matrix has stopped growing with depth.
"""

from collections.abc import Callable
from itertools import combinations, pairwise
from operator import itemgetter
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field
from qiskit import QuantumCircuit
from qiskit.circuit.library import qaoa_ansatz, real_amplitudes
from qiskit.quantum_info import SparsePauliOp

from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.expressivity.fisher import fisher_rank
from qiskit_liegen.expressivity.reach.reachable import reachable
from qiskit_liegen.learning.minimize import minimize
from qiskit_liegen.report.tables import Row, Table, column
from qiskit_liegen.running.backends import BackendLike
from qiskit_liegen.studies.experiments import plots
from qiskit_liegen.studies.study import Distinct, ExactStudy, Repeats
from qiskit_liegen.support.limits import MAX_REACH_SECONDS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_AT_THE_MINIMUM = 1e-5
"""A run has reached the minimum if it ends within this share of the observable's norm of it."""


def _ising(edges: list[tuple[int, int]], field: float) -> SparsePauliOp:
    width = 1 + max(map(max, edges))
    terms = [("ZZ", edge, 1.0) for edge in edges] + [("X", [q], field) for q in range(width)]
    return SparsePauliOp.from_sparse_list(terms, width).simplify()


def _ring(depth: int) -> tuple[QuantumCircuit, SparsePauliOp]:
    cost = _ising([(q, (q + 1) % 10) for q in range(10)], 0)
    return qaoa_ansatz(cost, reps=depth), cost


def _complete_graph(depth: int) -> tuple[QuantumCircuit, SparsePauliOp]:
    cost = _ising(list(combinations(range(8), 2)), 0)
    return qaoa_ansatz(cost, reps=depth), cost


def _hardware_efficient(depth: int) -> tuple[QuantumCircuit, SparsePauliOp]:
    return real_amplitudes(5, reps=depth), _ising(list(pairwise(range(5))), 1)


FAMILIES: dict[str, Callable[[int], tuple[QuantumCircuit, SparsePauliOp]]] = {
    "QAOA, ring of 10": _ring,
    "QAOA, complete graph of 8": _complete_graph,
    "real amplitudes, Ising chain of 5": _hardware_efficient,
}
"""Each takes a depth. All three can reach the lowest value of their sector."""


class Overparameterisation(ExactStudy):
    """Each family is trained to convergence from `runs` random initial points, at each depth."""

    study: str = "overparameterisation"
    depths: Annotated[list[Annotated[int, Field(ge=1, le=100)]], *Distinct] = [*range(1, 9), 10, 12]
    runs: Repeats = 30

    def parts(self) -> list[Row]:
        return [{"family": family, "depth": depth} for family in FAMILIES for depth in self.depths]

    def run_part(self, part: Row, backend: BackendLike) -> Table:
        circuit, observable = FAMILIES[part["family"]](part["depth"])
        rng = self.rng(list(FAMILIES).index(part["family"]), part["depth"])
        ir = read_circuit(circuit)
        weights = range(circuit.num_parameters)
        measured = ir.observable(observable)
        reached = reachable(circuit, observable)
        starts = rng.uniform(0, 2 * np.pi, (self.runs, len(weights)))
        ends = [
            minimize(circuit, observable, initial=start, optimizer="BFGS", seed=rng, progress=False)
            for start in starts
        ]
        gaps = np.array([end.value.value for end in ends]) - reached.lowest
        figures = {
            "weights": len(weights),
            "fisher_rank": fisher_rank(ir, weights, [], None, rng, MAX_REACH_SECONDS).rank,
            "orbit_dimension": reached.orbit_dimension,
            "share_at_minimum": float(np.mean(gaps < _AT_THE_MINIMUM * measured.norm)),
            "least_gap": float(gaps.min()),
        }
        return [part | figures]

    def summary(self, table: Table) -> tuple[Table, str]:
        rows: Table = []
        for family in FAMILIES:
            own = sorted((row for row in table if row["family"] == family), key=itemgetter("depth"))
            full = [row for row in own if row["fisher_rank"] == row["orbit_dimension"]]
            below = [row["share_at_minimum"] for row in own if row not in full]
            rows.append(
                {
                    "family": family,
                    "orbit": own[0]["orbit_dimension"],
                    "full_from_depth": full[0]["depth"] if full else None,
                    "best_share_before": max(below, default=None),
                    "share_there": full[0]["share_at_minimum"] if full else None,
                    "share_deepest": own[-1]["share_at_minimum"],
                }
            )
        is_full = column(table, "fisher_rank") == column(table, "orbit_dimension")
        shares = column(table, "share_at_minimum")
        parts = [
            f"{shares[where].mean():.0%} of the runs {words}"
            for where, words in ((is_full, "with a full rank"), (~is_full, "with less"))
            if where.any()
        ]
        return rows, f"The minimum was reached by {', and by '.join(parts)}."

    def figure(self, table: Table) -> "Figure":
        return plots.overparameterisation(table)
