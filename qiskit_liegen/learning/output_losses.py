"""What `minimize` minimises: an observable's value, or a function of the circuit's outputs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from qiskit_liegen.circuits.observables import Observable, as_strings
from qiskit_liegen.engines.engine import Engine, Evaluations, ExactEngine, Outputs, Task
from qiskit_liegen.learning.objective import (
    Callback,
    Objective,
    check_finite,
    value_and_gradient_of,
)
from qiskit_liegen.operators.spectra.commuting import walsh_transform
from qiskit_liegen.support.arguments import Array, check_size, positive_number
from qiskit_liegen.support.errors import InputError
from qiskit_liegen.support.estimate import ESTIMATE, Estimate

OutputLoss: TypeAlias = Callable[[Array], tuple[Any, Any]]
"""A function from the outputs to the loss and its gradient with respect to them."""

FINAL_SHOT_FACTOR = 10
"""The final value is the result, so it gets this many times the shots of a step."""


@dataclass(frozen=True, eq=False)
class ConditionalValueAtRisk:
    """The mean of the lowest share of a cost's outcomes (Barkoutsos et al., arXiv:1907.04769).

    With v the cost at which that share α is full, it is v − Σ p·max(v − cost, 0)/α.
    """

    share: float
    qubits: tuple[int, ...]
    costs: Array
    order: Array

    @classmethod
    def of(cls, observable: Observable, share: Any) -> "ConditionalValueAtRisk":
        """Tabulate a diagonal observable on the qubits that it acts on."""
        if (alpha := positive_number("cvar", share)) > 1:
            raise InputError(f"cvar is a share of the outcomes, from above 0 to 1, not {alpha:g}.")
        strings = as_strings(observable)
        if any(x for x, _ in strings.terms):
            raise InputError("cvar needs a diagonal observable, whose strings hold only Z.")
        qubits = strings.qubits or (0,)
        check_size("The table of the cost, for cvar,", (2 ** len(qubits), 8))
        coefficients = np.zeros(2 ** len(qubits))
        for (_, z), coefficient in strings.restricted(qubits).terms.items():
            coefficients[z] = coefficient
        costs = walsh_transform(coefficients)
        return cls(alpha, qubits, costs, np.argsort(costs, kind="stable"))

    def __call__(self, probabilities: Array) -> tuple[float, Array]:
        """Return the value and its gradient with respect to the probabilities."""
        last = int(np.searchsorted(np.cumsum(probabilities[self.order]), self.share))
        threshold = self.costs[self.order[min(last, len(self.order) - 1)]]
        gradient = np.minimum(self.costs - threshold, 0) / self.share
        return float(threshold + gradient @ probabilities), gradient


@dataclass(frozen=True, eq=False)
class Criterion:
    """A loss of a circuit's outputs, on any engine.

    Attributes:
        function: None if the one output is itself the loss.
        shape: That of the outputs, as the function gets them.
    """

    function: OutputLoss | None
    shape: tuple[int, ...] = ()

    def of_outputs(self, outputs: Array) -> tuple[Array, Array]:
        """Return the loss for each row of outputs, and its gradient with respect to them."""
        if self.function is None:
            return outputs[:, 0], np.ones(outputs.shape)
        with np.errstate(all="ignore"):  # A logarithm may meet a probability of 0 in a search.
            found = [
                value_and_gradient_of("loss", self.function(row.reshape(self.shape)), self.shape)
                for row in outputs.copy()
            ]
        values, gradients = zip(*found, strict=True)
        return np.array(values), np.reshape(gradients, outputs.shape)

    def fingerprint(self, task: Task) -> str | None:
        """Return the loss at a fixed point, which identifies it in the journal."""
        if self.function is None:
            return None
        outputs = np.linspace(0.5, 1.5, task.num_outputs) / task.num_outputs
        return f"{self.of_outputs(outputs[None])[0][0]:.9g}"

    def values(self, engine: Engine, rows: Array) -> Array:
        """Return the exact loss at each row of parameters."""
        return self.of_outputs(engine.evaluate(rows, Outputs.VALUES).value[..., 0])[0]

    def with_gradients(self, engine: Engine, rows: Array) -> tuple[Array, Array]:
        """Return the exact loss and its gradient at each row, from one reverse pass."""
        if self.function is None:
            found = engine.evaluate(rows, Outputs.BOTH).value[:, 0]
            return found[:, 0], found[:, 1:]
        values, by_output = self.of_outputs(engine.evaluate(rows, Outputs.VALUES).value[..., 0])
        with np.errstate(all="ignore"):
            return values, engine.vjp(rows, by_output)


class CircuitLoss(Objective):
    """A criterion as a function of all the circuit's parameters."""

    tolerance = 1e-6

    def __init__(self, engine: Engine, criterion: Criterion, callback: Callback | None) -> None:
        super().__init__(engine, callback)
        self.criterion = criterion

    def loss(self, values: Array, outputs: Outputs) -> tuple[float, Array]:
        """Return the loss, and its gradient if `outputs` asks for one."""
        has_one_pass = self.criterion.function and isinstance(self.engine, ExactEngine)
        if outputs is Outputs.BOTH and has_one_pass:
            (loss,), (gradient,) = self.criterion.with_gradients(self.engine, values[None])
        else:
            found = self.evaluate(values[None], outputs).value
            (loss,), (by_output,) = self.criterion.of_outputs(found[..., 0])
            gradient = by_output @ found[0, :, 1:]
        check_finite("loss", loss, gradient)
        return float(loss), gradient

    def plan(self, values: Array, outputs: Outputs, calls: int, steps: int) -> list[Evaluations]:
        """Return what is run in `steps` steps, each of which has `calls` evaluations."""
        return [Evaluations(values[None], outputs, calls * steps)]

    def rows(self, values: Array) -> Array:
        """Return the circuit's parameter values."""
        return values[None]

    def final(self, weights: Array) -> Estimate:
        """Return the loss, measured afresh. Its error is propagated to first order."""
        found = self.evaluate(weights[None], Outputs.VALUES, FINAL_SHOT_FACTOR)[0, :, 0]
        if self.criterion.function is None:
            return found[0]
        (loss,), (by_output,) = self.criterion.of_outputs(found.value[None])
        if found.is_exact.all():
            return Estimate.exact(loss, found.method, found.circuits)
        if self.engine.task.qubits is None:  # Outputs may share shots, so their errors may add up.
            error = np.abs(by_output) @ found.std_error
        else:  # The frequencies of outcomes are multinomial, and so not independent.
            deviations = np.where(found.value > 0, by_output - by_output @ found.value, 0)
            error = np.sqrt(found.value @ deviations**2 / found.shots)
        return replace(found, value=loss, std_error=np.asarray(error), kind=ESTIMATE)
