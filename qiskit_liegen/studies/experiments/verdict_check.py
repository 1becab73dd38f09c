"""The verdicts, put to the test: do the stated shots resolve a derivative, and then train?"""

import math
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from qiskit_liegen.report.analyze import analyze
from qiskit_liegen.report.tables import Row, Table
from qiskit_liegen.running.backends import BackendLike
from qiskit_liegen.running.expectations import cost, expectation, gradient
from qiskit_liegen.shifts.allocation import LEAST_SHOTS
from qiskit_liegen.studies.experiments import plots
from qiskit_liegen.studies.experiments.verdict_problems import PROBLEMS, TrialProblem
from qiskit_liegen.studies.study import SIGNIFICANCE, Count, Distinct, Positive, Study, paired_test
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.formatting import with_error
from qiskit_liegen.trainability.finite_depth import sampled_variance
from qiskit_liegen.trainability.monte_carlo.moments import median_squares
from qiskit_liegen.trainability.results import EASY_SHOTS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TOLERATED_FACTOR = 3.0
"""The stated shots pass if those really needed are within this factor of them, either way."""

_NEAR_FACTOR = 1.3
_MOST_TRIALS = 6
"""The search for the needed shots ends within that factor of a trial, or after this many trials."""

_CLAIMS = ("typical", "fewest")
"""The report states shots for the median derivative, and for the easiest to resolve."""

_HARD_OUTLOOKS = ("slow", "flat")
"""These say that `EASY_SHOTS` resolve no derivative, so a descent with them is the control."""

_MOMENTUM = 0.9
_MEMORY = 0.999
"""Adam's usual decay rates, for the mean of the gradient and for that of its square."""


class VerdictCheck(Study):
    """Each problem is analysed, and then sampled on Aer with the shots that its report states.

    Attributes:
        sampled_points: The points at which a sampled derivative is compared with the exact one.
        exact_points: The draws of initial weights for its median square.
        starts: The descents for each problem. With fewer than 6 no fall can be significant.
    """

    study: str = "verdict-check"
    problems: Annotated[list[str], *Distinct] = list(PROBLEMS)
    sampled_points: int = Field(400, ge=10, le=100_000)
    exact_points: int = Field(2000, ge=10, le=100_000)
    starts: int = Field(20, ge=6, le=1000)
    steps: Count = 10
    learning_rate: Positive = 0.05

    @field_validator("problems")
    @classmethod
    def _are_known(cls, names: list[str]) -> list[str]:
        for name in names:
            if name not in PROBLEMS:
                raise ValueError(f"there is no {name!r}; the problems are {'; '.join(PROBLEMS)}")
        return names

    @model_validator(mode="after")
    def _takes_the_stated_shots(self) -> Self:
        if self.backend != "aer" or self.shots is not None:
            raise ValueError(
                f"{self.study} takes its shots from each report, so it needs backend 'aer' and "
                "no shots"
            )
        return self

    def parts(self) -> list[Row]:
        return [{"problem": name} for name in self.problems]

    def run_part(self, part: Row, backend: BackendLike) -> Table:
        problem = PROBLEMS[part["problem"]]()
        rng = self.rng(list(PROBLEMS).index(part["problem"]))
        report = analyze(problem.circuit, problem.observable, seed=rng, **problem.keywords)
        stated = report.to_dict()["trainability"]
        row = part | {
            "qubits": problem.circuit.num_qubits,
            "weights": len(problem.weights),
            "outlook": stated["outlook"],
            "resolved_share": stated["resolved_share"],
        }
        row |= self._check_shots(problem, stated, backend, rng)
        row |= self._check_descent(problem, stated, backend, rng)
        return [row]

    def _check_shots(
        self, problem: TrialProblem, stated: Row, backend: BackendLike, rng: np.random.Generator
    ) -> Row:
        """Return the shots that are really needed, as a ratio to each stated number."""
        # The report does not name the weights that its figures are about.
        found = sampled_variance(problem.circuit, problem.observable, seed=rng, **problem.keywords)
        names = [found.parameters[k] for k in (found.typical, found.easiest) if k is not None]
        rows, _ = problem.loss_terms(problem.draw_weights(self.exact_points, rng))
        derivatives = gradient(problem.circuit, problem.observable, rows, wrt=names).value
        squares = (derivatives**2).mean(axis=1)  # Over the data, for each row of weights.
        row: Row = {}
        for claim, name, signal in zip(_CLAIMS, names, squares.T, strict=True):
            shots = stated[f"{claim}_shots"]
            least = least_shots(problem, [name])
            needed, error = self._needed_shots(problem, name, signal, shots, least, backend, rng)
            row |= {
                f"{claim}_weight": name,
                f"{claim}_shots": shots,
                f"{claim}_least_shots": least,
                f"{claim}_ratio": needed / shots,
                f"{claim}_ratio_error": error / shots,
            }
        return row

    def _needed_shots(
        self,
        problem: TrialProblem,
        weight: str,
        signal: Array,
        stated: int,
        least: int,
        backend: BackendLike,
        rng: np.random.Generator,
    ) -> tuple[float, float]:
        """Return the shots at which the squared error equals the median `signal`, and their error.

        A few shots cannot be shared among many shifts in the best proportions, so there the error
        falls faster than 1/√shots. Hence the search: the answer is scaled only from a trial near
        it. It is never below the sampler's `least`, since fewer shots cannot be run.
        """
        trial = max(stated, least)
        for _ in range(_MOST_TRIALS):
            points = problem.draw_rows(self.sampled_points, rng)
            noise = one_shot_errors(problem, weight, points, trial, backend, rng)
            needed, error = mean_over_median(noise, signal)
            target = max(needed, least)
            if 1 / _NEAR_FACTOR <= target / trial <= _NEAR_FACTOR:
                break
            trial = round(math.sqrt(trial * target))  # Half-way, as the whole way can overshoot.
        return (needed, error) if needed > least else (least, 0.0)

    def _check_descent(
        self, problem: TrialProblem, stated: Row, backend: BackendLike, rng: np.random.Generator
    ) -> Row:
        """Return the exact loss before and after each kind of descent, from the same weights."""
        shots = max(stated["typical_shots"], least_shots(problem, problem.weights))
        starts = problem.draw_weights(self.starts, rng)
        before = exact_loss(problem, starts)
        row: Row = {"descent_shots": shots, "loss_before": float(before.mean())}
        for arm, arm_shots in (("exact", None), ("stated", shots), ("control", EASY_SHOTS)):
            if arm == "control" and stated["outlook"] not in _HARD_OUTLOOKS:
                row |= dict.fromkeys(_outcome(arm, before, before))
                continue
            ends = self._descend(problem, starts, arm_shots, backend, rng)
            row |= _outcome(arm, before, exact_loss(problem, ends))
        return row

    def _descend(
        self,
        problem: TrialProblem,
        weights: Array,
        shots: int | None,
        backend: BackendLike,
        rng: np.random.Generator,
    ) -> Array:
        """Run Adam from each row. Its steps ignore the scale of the loss, so one rate fits all."""
        mean = np.zeros_like(weights)
        square = np.zeros_like(weights)
        for step in range(1, self.steps + 1):
            rows, factors = problem.loss_terms(weights)
            derivatives = gradient(
                problem.circuit,
                problem.observable,
                rows,
                wrt=problem.weights,
                backend="auto" if shots is None else backend,
                shots=shots,
                seed=rng,
            )
            derivative = factors @ derivatives.value
            mean = _MOMENTUM * mean + (1 - _MOMENTUM) * derivative
            square = _MEMORY * square + (1 - _MEMORY) * derivative**2
            direction = mean / (1 - _MOMENTUM**step)
            size = np.sqrt(square / (1 - _MEMORY**step))
            weights = weights - self.learning_rate * direction / np.where(size > 0, size, 1)
        return weights

    def summary(self, table: Table) -> tuple[Table, str]:
        rows: Table = []
        for row in table:
            short = {name: row[name] for name in ("problem", "outlook", "typical_shots")}
            short["needed/stated"] = with_error(row["typical_ratio"], row["typical_ratio_error"])
            short |= {name: row[name] for name in ("loss_before", "stated_loss", "control_loss")}
            rows.append(short)
        return rows, f"{_shots_conclusion(table)} {_descent_conclusion(table)}"

    def figure(self, table: Table) -> "Figure":
        return plots.verdict_check(table, TOLERATED_FACTOR, EASY_SHOTS)


def least_shots(problem: TrialProblem, weights: list[str]) -> int:
    """Return the fewest shots with which the sampler will take these derivatives."""
    point = problem.draw_rows(1, np.random.default_rng(0))
    circuits = [
        cost(problem.circuit, problem.observable, point, gradient=True, wrt=[name]).circuits
        for name in weights
    ]
    return LEAST_SHOTS * max(circuits)


def one_shot_errors(
    problem: TrialProblem,
    weight: str,
    points: Array,
    shots: int,
    backend: BackendLike,
    rng: np.random.Generator,
) -> Array:
    """Return a sampled derivative's real squared error at each point, times the shots it used.

    Where a squared error falls as 1/shots, the mean of these over the derivative's median square is
    the number of shots at which the two are equal. The sampler's own `std_error` plays no part.
    """
    circuit, observable = problem.circuit, problem.observable
    exact = gradient(circuit, observable, points, wrt=[weight])
    sampled = gradient(
        circuit, observable, points, wrt=[weight], backend=backend, shots=shots, seed=rng
    )
    # `shots` is for the average measurement basis, and is rounded down when shared among shifts.
    bases = cost(circuit, observable, points[0], shots=shots).shots / shots
    used = sampled.shots / (len(points) * bases)
    errors: Array = used * (sampled.value - exact.value).ravel() ** 2
    return errors


def mean_over_median(above: Array, below: Array) -> tuple[float, float]:
    """Return one sample's mean over an independent sample's median, and its standard error."""
    median = median_squares(below[:, None], np.zeros(1))[0]
    ratio = above.mean() / median.value
    error = math.hypot(above.std(ddof=1) / math.sqrt(len(above)), ratio * median.std_error)
    return float(ratio), float(error / median.value)


def exact_loss(problem: TrialProblem, weights: Array) -> Array:
    """Return the loss at each row of weights."""
    rows, factors = problem.loss_terms(weights)
    return expectation(problem.circuit, problem.observable, rows).value @ factors


def _outcome(arm: str, before: Array, after: Array) -> Row:
    falls = before - after
    return {
        f"{arm}_loss": float(after.mean()),
        f"{arm}_fall": float(falls.mean()),
        f"{arm}_fall_error": float(falls.std(ddof=1) / math.sqrt(len(falls))),
        f"{arm}_p_value": paired_test(before, after)["p_value"],
    }


def _lowers_the_loss(row: Row, arm: str) -> bool:
    """Return whether the loss falls, by Wilcoxon's test over the descents."""
    return bool(row[f"{arm}_fall"] > 0 and row[f"{arm}_p_value"] < SIGNIFICANCE)


def _listed(rows: Table, opening: str) -> str:
    """Return the problems' names in brackets, or nothing if there are none."""
    names = "; ".join(row["problem"] for row in rows)
    return f" ({opening} {names})" if rows else ""


def _shots_conclusion(table: Table) -> str:
    ratios = np.array([[row[f"{claim}_ratio"] for claim in _CLAIMS] for row in table])
    is_close = (ratios >= 1 / TOLERATED_FACTOR) & (ratios <= TOLERATED_FACTOR)
    missed = [row for row, close in zip(table, is_close, strict=True) if not close.all()]
    text = (
        f"On {len(table) - len(missed)} of {len(table)} problems the shots needed for the typical "
        f"and the clearest derivative are within a factor of {TOLERATED_FACTOR:g} of those "
        f"stated{_listed(missed, 'not on')}. The ratios run from {ratios.min():.2g} to "
        f"{ratios.max():.2g}."
    )
    shortfalls = [
        max(row[f"{claim}_least_shots"] / row[f"{claim}_shots"] for claim in _CLAIMS)
        for row in table
    ]
    refused = sum(shortfall > 1 for shortfall in shortfalls)
    if refused:
        text += (
            f" On {refused} the sampler refuses a stated number as too few, and takes up to "
            f"{max(shortfalls):.2g} times as many."
        )
    return text


def _descent_conclusion(table: Table) -> str:
    stuck = [row for row in table if not _lowers_the_loss(row, "stated")]
    text = (
        f"A descent with the stated shots lowers the loss significantly on "
        f"{len(table) - len(stuck)} of {len(table)}{_listed(stuck, 'not on')}."
    )
    hard = [row for row in table if row["outlook"] in _HARD_OUTLOOKS]
    if hard:
        trained = [row for row in hard if _lowers_the_loss(row, "control")]
        text += (
            f" With {EASY_SHOTS:,} shots it does on {len(trained)} of the {len(hard)} that are "
            f"called slow or flat{_listed(trained, 'on')}."
        )
    return text
