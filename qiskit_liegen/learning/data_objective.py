"""A model's loss on data, with mini-batches and early stopping."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import repeat

import numpy as np

from qiskit_liegen.circuits.passes.generic import parameter_units
from qiskit_liegen.engines.engine import Engine, Evaluations, ExactEngine, Outputs
from qiskit_liegen.learning.batches import DataBatch, mini_batches
from qiskit_liegen.learning.losses import Loss, SquaredError
from qiskit_liegen.learning.model import Model, Scaling
from qiskit_liegen.learning.objective import Callback, Objective, Penalty, Stopped
from qiskit_liegen.support.arguments import Array


@dataclass
class Validation:
    """Data that is only watched.

    Attributes:
        patience: The checks without a better loss after which training stops.
        best: The values with the least loss so far.
    """

    batch: DataBatch
    patience: int
    history: list[float] = field(default_factory=list)
    best: Array | None = None

    def note(self, values: Array, loss: float) -> bool:
        """Add a check, and return whether patience has run out."""
        if not self.history or loss < min(self.history):
            self.best = np.array(values)
        self.history.append(loss)
        checks_since_best = len(self.history) - 1 - int(np.argmin(self.history))
        return checks_since_best >= self.patience


@dataclass(frozen=True, eq=False)
class Training:
    """What a fit is to do, apart from its optimiser.

    Attributes:
        batch_size: The rows for one step, if not all.
        limits: The lower and the upper bound of each weight.
    """

    model: Model
    loss: Loss
    data: DataBatch
    scaling: Scaling | None
    batch_size: int | None
    validation: Validation | None
    limits: Array


class DataObjective(Objective):
    """The loss of a fit, over the weights and then the values of its scaling."""

    def __init__(
        self,
        training: Training,
        engine: Engine,
        rng: np.random.Generator,
        callback: Callback | None,
        penalty: Penalty | None,
    ) -> None:
        super().__init__(engine, callback, penalty)
        self.training = training
        self.batch = training.data
        model, scaling = training.model, training.scaling
        self.rates = parameter_units(model.ir)[model.weights]
        spreads = np.array([observable.traceless().norm for observable in model.observables])
        if scaling is not None:
            self.rates = np.append(self.rates, np.ones(len(scaling.initial)))
            spreads = scaling.spreads
        self.size = training.loss.size(spreads)
        unbounded = np.tile([[-np.inf], [np.inf]], len(self.rates) - self.count)
        self.limits = np.hstack([training.limits, unbounded])
        self._batches: Iterator[DataBatch] = repeat(self.batch)
        self._steps_in_a_round, self._last_noted = 1, np.empty(0)
        if size := training.batch_size:
            self._batches = mini_batches(training.data, size, rng)
            self._steps_in_a_round = len(training.data.shares) // size

    def next_batch(self) -> None:
        """Move on to the data for the next step."""
        self.batch = next(self._batches)

    def scale_and_bias(self, values: Array) -> tuple[Array, Array]:
        """Return each output's scale and bias."""
        if self.training.scaling is None:
            count = len(self.training.model.observables)
            return np.ones(count), np.zeros(count)
        return self.training.scaling.at(values[self.count :])

    def loss(self, values: Array, outputs: Outputs) -> tuple[float, Array]:
        """Return the loss on this step's data, and its gradient if `outputs` asks for one."""
        return self._loss_on(self.batch, values, outputs)

    def plan(self, values: Array, outputs: Outputs, calls: int, steps: int) -> list[Evaluations]:
        """Return what is run in so many steps, the checks on the validation data included."""
        training, data = self.training, self.training.data
        if training.batch_size:
            data = data.part(np.arange(training.batch_size))
        plan = [Evaluations(self._rows(data, values), outputs, calls * steps)]
        if training.validation is not None:
            checks = math.ceil(steps / self._steps_in_a_round) + 1
            rows = self._rows(training.validation.batch, values)
            plan.append(Evaluations(rows, Outputs.VALUES, checks))
        return plan

    @property
    def is_noisy(self) -> bool:
        """Whether it has shots or mini-batches."""
        return super().is_noisy or self.training.batch_size is not None

    def rows(self, values: Array) -> Array:
        """Return the rows of parameter values for this step's data."""
        return self._rows(self.batch, values)

    def whole_loss(self, values: Array, outputs: Outputs) -> tuple[float, Array]:
        """Return the loss on all the training data, and its gradient if `outputs` asks for one."""
        return self._loss_on(self.training.data, values, outputs)

    def note_step(self, values: Array, loss: float) -> None:
        """Note one step. Once in each round through the data, check the validation data."""
        is_due = self.training.validation and len(self.history) % self._steps_in_a_round == 0
        last, self._last_noted = self._last_noted, values
        super().note_step(values, loss)
        if is_due and not np.array_equal(values, last) and self.validate(values):
            raise Stopped(values)

    def validate(self, values: Array) -> bool:
        """Check the validation data, if there is any, and return whether to stop."""
        if (validation := self.training.validation) is None:
            return False
        loss, _ = self._loss_on(validation.batch, values, Outputs.VALUES)
        return validation.note(values, loss)

    @property
    def is_sum_of_squares(self) -> bool:
        """Whether `residuals` describes it."""
        return isinstance(self.training.loss, SquaredError) and self.penalty is None

    def residuals(self, values: Array) -> Array:
        """Return the vector whose squared norm is a squared error."""
        outputs, _ = self._outputs(self.batch, values, Outputs.VALUES)
        return (outputs - self.batch.targets).ravel()

    def linearised(self, values: Array) -> tuple[Array, Array]:
        """Return `residuals` and their derivatives, as one step."""
        outputs, derivatives = self._outputs(self.batch, values, Outputs.BOTH)
        residuals = (outputs - self.batch.targets).ravel()
        self.record(values, float(residuals @ residuals))
        return residuals, derivatives

    def _loss_on(self, batch: DataBatch, values: Array, wanted: Outputs) -> tuple[float, Array]:
        has_many_outputs = self.engine.task.num_outputs > 1
        if wanted is Outputs.BOTH and has_many_outputs and isinstance(self.engine, ExactEngine):
            return self._by_one_reverse_pass(batch, values)
        outputs, derivatives = self._outputs(batch, values, wanted)
        losses, by_output = self.training.loss(outputs, batch.targets)
        gradient = (batch.shares[:, None] * by_output).ravel() @ derivatives  # The chain rule.
        return float(batch.shares @ losses), gradient

    def _by_one_reverse_pass(self, batch: DataBatch, values: Array) -> tuple[float, Array]:
        """Return the loss and its gradient, without the derivatives of each output."""
        rows = self._rows(batch, values)
        found = batch.mixed(self.evaluate(rows, Outputs.VALUES).value)[..., 0]
        scale, bias = self.scale_and_bias(values)
        outputs = scale * found + batch.ones[:, None] * bias
        losses, by_output = self.training.loss(outputs, batch.targets)
        by_output = batch.shares[:, None] * by_output
        gradient = self.engine.vjp(rows, batch.by_nodes(scale * by_output)).sum(axis=0)
        if (scaling := self.training.scaling) is not None:
            by_values = scaling.chain((by_output * found).sum(axis=0), batch.ones @ by_output)
            gradient = np.append(gradient, by_values)
        return float(batch.shares @ losses), gradient

    def _outputs(self, batch: DataBatch, values: Array, wanted: Outputs) -> tuple[Array, Array]:
        """Return the outputs, and a row of derivatives for each. The two have their own shots."""
        found = batch.mixed(self.evaluate(self._rows(batch, values), wanted).value)
        outputs, derivatives = found[..., 0], found[..., 1:]
        if (scaling := self.training.scaling) is not None:
            scale, bias = self.scale_and_bias(values)
            outputs = scale * outputs + batch.ones[:, None] * bias
            derivatives = scale[:, None] * derivatives
            own = np.eye(len(scale))  # An output has only its own scale and bias.
            by_values = scaling.chain(found[..., :1] * own, batch.ones[:, None, None] * own)
            derivatives = np.concatenate([derivatives, by_values], axis=-1)
        return outputs, derivatives.reshape(outputs.size, derivatives.shape[-1])

    def _rows(self, batch: DataBatch, values: Array) -> Array:
        return self.training.model.rows(batch.nodes, values[: self.count])
