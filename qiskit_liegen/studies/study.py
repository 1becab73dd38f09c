"""What every study has: settings, independent parts, a table, a conclusion and a figure."""

import base64
import hashlib
from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeAlias

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from qiskit_liegen.devices.settings import FREE_BUDGET
from qiskit_liegen.files.operators import observable_from
from qiskit_liegen.operators.convert import OperatorLike
from qiskit_liegen.report.tables import Row, Table, column, levels_of
from qiskit_liegen.running.backends import Backend, BackendLike, connect
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.estimate import Estimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _no_repeats(values: list[Any]) -> list[Any]:
    if len(set(values)) < len(values):
        raise ValueError("it lists a value twice")
    return values


SIGNIFICANCE = 0.05
"""A paired test counts as significant if its p-value is below this conventional level."""

_ROUND_OFF = 1e-12
"""Lets a measurement without any scatter agree with its prediction."""

_SAME_RESULTS = {"max_qpu_seconds", "instance", "mode"}
"""The keys that can change between tries of one run."""

Distinct = (Field(min_length=1, max_length=1000), AfterValidator(_no_repeats))
Count: TypeAlias = Annotated[int, Field(ge=1, le=1_000_000)]
Repeats: TypeAlias = Annotated[int, Field(ge=1, le=1000)]
Positive: TypeAlias = Annotated[float, Field(gt=0)]


class Study(BaseModel):
    """A specification. Its fields are the keys of the experiment's TOML file."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    study: str
    seed: int = Field(0, ge=0)
    backend: str = "aer"
    shots: int | None = Field(None, ge=2)
    max_qpu_seconds: Positive = FREE_BUDGET
    instance: str | None = Field(None, min_length=1)
    run: str | None = Field(None, min_length=1)
    mode: Literal["job", "batch"] = "job"
    keep_layers: bool = False
    options: dict[str, Any] = {}

    @field_validator("*", mode="before")
    @classmethod
    def _no_truth_values(cls, value: Any, info: ValidationInfo) -> Any:
        items = value if isinstance(value, list) else [value]
        if info.field_name != "keep_layers" and any(isinstance(item, bool) for item in items):
            raise ValueError("it cannot be true or false")
        return value

    def identity(self) -> dict[str, Any]:
        """Return the keys that can change the results."""
        return self.model_dump(mode="json", exclude=_SAME_RESULTS)

    def connect(self) -> Backend:
        """Return the backend. An experiment is a named run, so its finished jobs replay."""
        chosen = self.model_dump_json(exclude=_SAME_RESULTS, exclude_defaults=True)
        run = self.run or f"{self.study}-{hashlib.sha256(chosen.encode()).hexdigest()[:12]}"
        has_budget = "max_qpu_seconds" in self.model_fields_set
        return connect(
            self.backend,
            {
                "max_qpu_seconds": self.max_qpu_seconds if has_budget else None,
                "instance": self.instance,
                "run": run,
                "mode": self.mode,
                "keep_layers": self.keep_layers,
                "options": self.options,
            },
        )

    def rng(self, *stream: int) -> np.random.Generator:
        """Return a random stream that depends only on the seed and its own name."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=stream))

    @abstractmethod
    def parts(self) -> list[Row]:
        """Return the independent runs, each as the keywords that name it."""

    @abstractmethod
    def run_part(self, part: Row, backend: BackendLike) -> Table:
        """Return one run's rows of the table."""

    @abstractmethod
    def summary(self, table: Table) -> tuple[Table, str]:
        """Return a short table and the conclusion."""

    @abstractmethod
    def figure(self, table: Table) -> "Figure":
        """Return the figure."""

    def statistics(self, table: Table) -> Table:
        """Return the significance tests behind the conclusion."""
        return []


class ExactStudy(Study):
    """A study that trains to convergence, which needs exact values."""

    @model_validator(mode="after")
    def _is_exact(self) -> Self:
        if self.backend != "aer" or self.shots is not None:
            raise ValueError(f"{self.study} needs exact values, so backend 'aer' and no shots")
        return self


def measured_variance(estimate: Estimate) -> tuple[float, float]:
    """Return the variance of some measured numbers, without their shot noise, and its error.

    Shot noise is independent of the true values, so it adds its own variance to theirs, and the
    squared standard errors are taken off again. Each number gives one unbiased term; the error is
    that of their mean.
    """
    values = estimate.value.ravel()
    count = len(values)
    scatter = (values - values.mean()) ** 2 * count / (count - 1)
    terms = scatter - estimate.std_error.ravel() ** 2
    return float(terms.mean()), float(terms.std(ddof=1) / np.sqrt(count))


def agreeing(table: Table, measured: str, predicted: str) -> str:
    """Return how many measurements lie within three standard errors of their prediction."""
    miss = np.abs(column(table, measured) - column(table, predicted))
    allowed = 3 * column(table, "std_error") + _ROUND_OFF
    return f"{np.sum(miss <= allowed)} of {len(table)}"


def compare_errors(table: Table, group: str, error: str, control: str) -> Table:
    """Return a paired test of each group's errors against the control's."""
    errors = {name: column(table, error, **{group: name}) for name in levels_of(table, group)}
    return [
        {group: name, "against": control} | paired_test(errors[control], values)
        for name, values in errors.items()
        if name != control
    ]


def is_significant_gain(test: Row) -> bool:
    """Return whether a paired test shows that the error fell."""
    return bool(test["p_value"] < SIGNIFICANCE and test["mean_gain"] > 0)


def describe_comparison(tests: Table, group: str) -> str:
    """Return the outcome of `compare_errors` as a sentence."""
    # 0 − x, since −x would print no change as -0.
    found = "; ".join(
        f"{t[group]} {0 - t['mean_gain']:+.2g}, p = {t['p_value']:.2g}" for t in tests
    )
    better = [test[group] for test in tests if is_significant_gain(test)]
    verdict = (
        f"Significantly better: {', '.join(better)}" if better else "None is significantly better"
    )
    return (
        f"{verdict} (change in RMSE against {tests[0]['against']}, Wilcoxon signed-rank: {found})."
    )


def paired_test(before: Array, after: Array) -> Row:
    """Return the mean fall, and the two-sided p-value of Wilcoxon's signed-rank test."""
    from scipy.stats import wilcoxon

    return {
        "test": "Wilcoxon signed-rank",
        "mean_gain": float(np.mean(before - after)),
        "p_value": float(wilcoxon(before, after).pvalue) if np.any(before != after) else 1.0,
    }


def recorded_observable(given: str, content: str | None) -> OperatorLike:
    """Return a study's observable: the Pauli sum `given`, or its file's `content` in base64."""
    return given if content is None else observable_from(base64.b64decode(content), given)
