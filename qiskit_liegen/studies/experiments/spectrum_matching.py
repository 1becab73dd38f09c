"""Section 4.1: does a model train better when its spectrum matches the target's?"""

from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, Literal

from qiskit_liegen.report.tables import Row, Table, column, mean_and_spread
from qiskit_liegen.running.backends import BackendLike
from qiskit_liegen.studies.experiments import paper_plots
from qiskit_liegen.studies.experiments.paper_model import PaperModelStudy, rmse
from qiskit_liegen.studies.study import (
    Count,
    Distinct,
    Positive,
    Repeats,
    is_significant_gain,
    paired_test,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class SpectrumMatching(PaperModelStudy):
    """Arm `paper` takes a few Adam steps on the backend. Arm `converged` is the control.

    The control runs to convergence, which needs exact values, so it always runs on Aer. So does
    the scoring of the trained weights.
    """

    study: str = "spectrum-matching"
    max_eigenvalues: Annotated[list[Positive], *Distinct] = [0.1, 1.0, 10.0]
    arms: Annotated[list[Literal["paper", "converged"]], *Distinct] = ["paper", "converged"]
    repeats: Repeats = 10
    steps: Count = 50
    learning_rate: Positive = 0.01

    def parts(self) -> list[Row]:
        return [
            {"arm": arm, "max_eigenvalue": top, "seed": repeat}
            for arm in self.arms
            for top in self.max_eigenvalues
            for repeat in range(self.repeats)
        ]

    def run_part(self, part: Row, backend: BackendLike) -> Table:
        problem = self.problem(part["seed"], part["max_eigenvalue"])
        how: dict[str, Any] = {"optimizer": "least_squares"}
        if part["arm"] == "paper":
            how = {"steps": self.steps, "learning_rate": self.learning_rate}
            how |= {"backend": backend, "shots": self.shots}
        seed = self.rng(part["seed"], 4, self.max_eigenvalues.index(part["max_eigenvalue"]))
        weights = self.trained_weights(problem, seed=seed, **how)
        train = rmse(self.outputs(problem.model, weights, problem.x), problem.y)
        test = rmse(self.outputs(problem.model, weights, problem.x_test), problem.y_test)
        return [part | {"train_rmse": train, "test_rmse": test}]

    def statistics(self, table: Table) -> Table:
        tests = []
        for arm in self.arms:
            for low, high in pairwise(sorted(self.max_eigenvalues)):
                first, second = (
                    column(table, "test_rmse", arm=arm, max_eigenvalue=m) for m in (low, high)
                )
                tests.append(
                    {"arm": arm, "lower": low, "higher": high} | paired_test(first, second)
                )
        return tests

    def summary(self, table: Table) -> tuple[Table, str]:
        rows: Table = [
            {"test RMSE": arm}
            | {
                f"λmax = {top:g}": mean_and_spread(
                    column(table, "test_rmse", arm=arm, max_eigenvalue=top)
                )
                for top in self.max_eigenvalues
            }
            for arm in self.arms
        ]
        tests = self.statistics(table)
        if not tests:
            return rows, "One eigenvalue leaves nothing to compare."
        sentences = []
        helps = {}
        for arm in self.arms:
            mine = [test for test in tests if test["arm"] == arm]
            helps[arm] = sum(map(is_significant_gain, mine))
            found = ", ".join(
                f"{t['lower']:g} → {t['higher']:g}: p = {t['p_value']:.2g}" for t in mine
            )
            sentences.append(
                f"{self._names()[arm]}: a wider spectrum lowers the error significantly in "
                f"{helps[arm]} of {len(mine)} comparisons (Wilcoxon signed-rank, {found})."
            )
        if helps.get("paper") and helps.get("converged") == 0:
            sentences.append(
                "The paper's ordering is the optimiser's: rescaling H only rescales θ, so the "
                "models are one function class."
            )
        return rows, " ".join(sentences)

    def figure(self, table: Table) -> "Figure":
        return paper_plots.spectrum_matching(table, {arm: self._names()[arm] for arm in self.arms})

    def _names(self) -> dict[str, str]:
        return {"paper": f"Adam, {self.steps} steps", "converged": "Run to convergence"}
