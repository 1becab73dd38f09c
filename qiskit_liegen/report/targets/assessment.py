"""The error floor on some targets, beside the errors of two trained models.

A floor cannot tell noise from frequencies that the encoding lacks. So a circuit is designed for
three quarters of the data. The encoding is blamed only if that circuit beats the floor on the rest.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from qiskit_liegen.circuits.observables import outline
from qiskit_liegen.circuits.passes.cone import light_cone
from qiskit_liegen.designing.spectrum.design import Design, design
from qiskit_liegen.expressivity.fourier.envelope import NonlinearError
from qiskit_liegen.expressivity.fourier.floor import floor_seconds, floors_of
from qiskit_liegen.expressivity.fourier.frequency_set import (
    FrequencySet,
    angles_as_inputs,
    frequency_set_of,
)
from qiskit_liegen.report.facts import Fact
from qiskit_liegen.report.targets.given import Targets
from qiskit_liegen.report.targets.training import Trained, trained_on
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.attempts import Attempt, attempt
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.estimate import ESTIMATE, EXACT

if TYPE_CHECKING:
    from qiskit_liegen.report.problem import Problem

_EXAMPLES_FOR_A_SECOND = 800
_LEAST_EXAMPLES = 12
"""The examples that the models are trained on, for each second of the time budget; and the fewest
for which a circuit is designed."""

_HELD_OUT_SHARE = 0.25

_SIGNIFICANT = 14.0
"""A χ² with one degree of freedom passes this with a chance of 2·10⁻⁴."""

_WORTHWHILE_FACTOR = 1.25
_WORTHWHILE_SHARE = 0.01
"""A mean squared error matters if it is so many times another, and above it by this share of the
targets' variance. The same holds for the share of wrong labels."""

_FOREIGN_SHARE = 0.25
"""Logits lie outside a set of frequencies if it misses this share of their variance."""


@dataclass(frozen=True, eq=False)
class Matched:
    """A circuit that was designed for the targets, with its outputs and errors at each point."""

    design: Design
    outputs: Array
    errors: Array


class Assessment:
    """What a problem's circuit can do for its targets. Each part is worked out once, if needed.

    Attributes:
        sample: The rows on which models are trained and measured, which are all unless those are
            too many.
    """

    def __init__(self, problem: "Problem", targets: Targets) -> None:
        self.problem, self.targets = problem, targets
        ranks = targets.shuffled_examples(np.random.default_rng(problem.seed))
        classes = 0 if targets.classes is None else len(targets.classes)
        affordable = max(int(_EXAMPLES_FOR_A_SECOND * problem.seconds), classes, 1)
        self._examples = min(int(ranks.max()) + 1, affordable)
        rows = np.flatnonzero(ranks < self._examples)
        self.sample = targets.at(rows)
        self._held_out = min(int(_HELD_OUT_SHARE * self._examples), self._examples - classes)
        self._is_held_out = ranks[rows] >= self._examples - self._held_out

    @property
    def is_whole(self) -> bool:
        """Whether the sample is all of the data."""
        return len(self.sample.y) == len(self.targets.y)

    @cached_property
    def floors(self) -> Attempt[Array]:
        """For each output, the root-mean-square error on all the data that no training beats."""
        found = attempt(lambda: self._floors(self.targets.points, self.targets.columns))
        if found.value is None and (part := self._sample_floors) is not None:
            # The other rows' errors are at least 0.
            return Attempt(part * math.sqrt(len(self.sample.y) / len(self.targets.y)))
        return found

    @cached_property
    def trained(self) -> Attempt[Trained]:
        """The caller's circuit after a short training."""
        if not self.problem.weights:
            return Attempt(error=LimitError("It has no weight to train."))
        return attempt(lambda: trained_on(self.problem, self.sample))

    @cached_property
    def matched(self) -> Matched | None:
        """The designed circuit, unless no error of the caller's is known that it could beat."""
        errors = np.zeros(1)
        if (own := self.trained.value) is not None:
            errors = own.errors.mean(axis=0)
        elif self.sample.classes is None and self._sample_floors is not None:
            errors = self._sample_floors**2
        if (
            not self._is_worse(errors, 0.0).any()
            or self._examples < _LEAST_EXAMPLES
            or not self._held_out
        ):
            return None
        seen = self.sample.at(~self._is_held_out)
        y = seen.y if seen.classes is None else seen.classes[seen.y]
        y = y.ravel() if len(seen.names) == 1 else y
        found = attempt(lambda: design(seen.points, y, loss=seen.loss, seed=self.problem.seed))
        if found.value is None:
            return None
        outputs = found.value.fit.predict(self.sample.points).reshape(len(self.sample.y), -1)
        return Matched(found.value, outputs, self.sample.errors(outputs))

    @cached_property
    def missed(self) -> list[str]:
        """The outputs that are shown to have frequencies which the encoding lacks."""
        floors, matched = self._sample_floors, self.matched
        if floors is None or matched is None:
            return []
        if self.sample.classes is None:
            seen = self.sample.at(~self._is_held_out)
            # What the held-out rows add to the least sum of squares. Were the rest only noise,
            # no prediction from the other rows could do better on them but by chance.
            added = len(self.sample.y) * floors**2
            added -= len(seen.y) * self._floors(seen.points, seen.y) ** 2
            is_missed = self._is_beaten(floors**2, added, matched)
        else:
            # An output's sign can give the right labels where its size is far from them, so their
            # own floor proves nothing. Ask for the frequencies of logits that do better.
            foreign = self._floors(self.sample.points, matched.outputs) ** 2
            is_foreign = foreign > _FOREIGN_SHARE * matched.outputs.var(axis=0)
            is_missed = is_foreign & self.is_outdone
        return [name for name, own in zip(self.sample.names, is_missed, strict=True) if own]

    @cached_property
    def is_outdone(self) -> bool:
        """Whether the designed circuit beats the trained one, on rows that only the latter saw."""
        own, matched = self.trained.value, self.matched
        if own is None or matched is None or not len(matched.design.frequencies):
            return False
        held_out = own.errors[self._is_held_out].sum(axis=0)
        return bool(self._is_beaten(own.errors.mean(axis=0), held_out, matched).any())

    def error_fact(self, key: str, when: str, errors: Array) -> Fact:
        """Return a model's RMSE on the data, or its share of wrong labels, from `sample`."""
        is_share = self.sample.classes is not None
        mean = float(errors.mean())
        value, label = (mean, "Wrong labels") if is_share else (math.sqrt(mean), "RMSE")
        if self.is_whole:
            return Fact(key, f"{label} {when}", value, EXACT, is_share=is_share)
        error = float(errors.mean(axis=1).std()) / math.sqrt(len(errors))
        if value and not is_share:
            error /= 2 * value
        return Fact(key, f"{label} {when}", value, ESTIMATE, error, is_share)

    def _is_beaten(self, mean: Array, held_out_sum: Array, matched: Matched) -> Array:
        """Return where some errors pass the designed circuit's, by enough and not by chance."""
        matched_sum = matched.errors[self._is_held_out].sum(axis=0)
        threshold = _SIGNIFICANT + 2 * math.log(len(mean))  # Each output is one more try.
        if self.sample.classes is None:  # The likelihood ratio of two normal laws.
            is_sure = held_out_sum > matched_sum * math.exp(threshold / self._held_out)
        else:  # That of two Poisson counts of wrong labels.
            counts = np.array([held_out_sum, matched_sum]) * self._held_out
            counts /= self._is_held_out.sum()  # Copies of an example are no new evidence.
            ratios = np.divide(counts, counts.mean(), out=np.ones_like(counts), where=counts > 0)
            is_sure = (held_out_sum > matched_sum) & (
                2 * np.vdot(counts, np.log(ratios)) > threshold
            )
        is_beaten: Array = is_sure & self._is_worse(mean, matched.errors.mean(axis=0))
        return is_beaten

    def _is_worse(self, errors: Array, others: Array | float) -> Array:
        y, least_gain = self.sample.y, np.array(_WORTHWHILE_SHARE)
        if self.sample.classes is None:  # A constant is fitted by the bias alone.
            least_gain = np.where(np.ptp(y, axis=0) > 0, _WORTHWHILE_SHARE * y.var(axis=0), np.inf)
        is_worse: Array = errors > np.maximum(_WORTHWHILE_FACTOR * others, others + least_gain)
        return is_worse

    @cached_property
    def _sample_floors(self) -> Array | None:
        return attempt(lambda: self._floors(self.sample.points, self.sample.columns)).value

    def _floors(self, points: Array, columns: Array) -> Array:
        if self._is_measured and not self.problem.outputs and self.problem.ignores_inputs:
            spreads: Array = columns.std(axis=0)
            return spreads
        found = self._frequencies.result()
        if floor_seconds(found, len(points)) > self.problem.seconds:
            raise LimitError("It has too many Fourier modes for this much data and max_seconds.")
        return floors_of(found, points, columns, None)

    @property
    def _is_measured(self) -> bool:
        """Whether the caller has said what is measured for each output."""
        problem = self.problem
        return problem.given is not None and len(self.targets.names) == max(len(problem.outputs), 1)

    @cached_property
    def _frequencies(self) -> Attempt[FrequencySet]:
        """The frequencies of the caller's outputs, or else those of any observable."""
        problem, ir = self.problem, self.problem.ir
        if self._is_measured:
            ir = light_cone(ir, outline(problem.outputs or [problem.observable], ir.num_qubits))

        def in_angles() -> FrequencySet:
            linear, encoding = angles_as_inputs(ir, problem.inputs)
            names = encoding.names
            return replace(frequency_set_of(linear, range(len(names)), names), encoding=encoding)

        found = attempt(lambda: frequency_set_of(ir, problem.inputs, problem.names(problem.inputs)))
        return attempt(in_angles) if isinstance(found.error, NonlinearError) else found
