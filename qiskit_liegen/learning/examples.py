"""Checking the data and the training options that `fit` is given."""

import numpy as np
from numpy.typing import ArrayLike

from qiskit_liegen.circuits.parameters import as_points
from qiskit_liegen.learning.batches import DataBatch
from qiskit_liegen.learning.data_objective import Training, Validation
from qiskit_liegen.learning.losses import CustomLoss, Loss, SquaredError
from qiskit_liegen.learning.model import Model, Scaling
from qiskit_liegen.support.arguments import Array, flag, real_array, whole_number
from qiskit_liegen.support.columns import column_names, in_order, matched_columns
from qiskit_liegen.support.errors import InputError


class Examples:
    """A caller's data, checked.

    Attributes:
        columns: The label of each input's column, if the data has labels.
        shares: The sample weights, normalised to add up to 1.
    """

    def __init__(
        self, model: Model, loss: Loss, x: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> None:
        self.model, self.loss = model, loss
        self.columns: list[str] | None = None
        self.points, self.targets = self._checked(x, y, "x", "y")
        if labels := column_names(x):
            places = matched_columns(labels, model.input_names, "x", is_data=True)
            self.columns = [labels[place] for place in places]
        self._target_columns = column_names(y) if len(model.observables) > 1 else None
        if isinstance(loss, CustomLoss) and sample_weight is not None:
            raise InputError("sample_weight needs a named loss; weigh the points in your own.")
        self.counts = as_sample_weight(sample_weight, len(self.points))
        self.shares = self.counts / self.counts.sum()

    def training(
        self,
        scale: bool,
        batch_size: int | None,
        validation: tuple[ArrayLike, ArrayLike] | None,
        patience: int,
        limits: Array,
    ) -> Training:
        """Return the data as batches, with the scaling, the validation data and the bounds."""
        observables, scaling, held_out = self.model.observables, None, None
        if flag("scale", scale):
            scaling = Scaling.of(observables, *self.loss.units(self.targets, self.shares))
        else:
            self.loss.check_range(self.targets, self.shares, observables)
        if batch_size is not None:
            batch_size = whole_number("batch_size", batch_size)
            batch_size = batch_size if batch_size < len(self.points) else None
        if validation is not None:
            if not isinstance(validation, tuple | list) or len(validation) != 2:
                raise InputError("validation must be a pair (x, y).")
            x, y = validation
            if isinstance(self.loss, SquaredError) and (own := self._target_columns):
                y = in_order(y, own, "The validation's y", trained_on=own)
            points, targets = self._checked(x, y, "The validation's x", "The validation's y")
            batch = self._batch(points, targets, np.ones(len(points)), None)
            held_out = Validation(batch, whole_number("patience", patience))
        data = self._batch(self.points, self.targets, self.counts, batch_size)
        return Training(self.model, self.loss, data, scaling, batch_size, held_out, limits)

    def _checked(self, x: ArrayLike, y: ArrayLike, x_name: str, y_name: str) -> tuple[Array, Array]:
        points = as_points(x, self.model.input_names, x_name, self.columns)
        targets = self.loss.targets(y, len(self.model.observables), y_name)
        if len(targets) != len(points):
            raise InputError(
                f"{y_name} has {len(targets)} rows, but {x_name} has {len(points)} points."
            )
        return points, targets

    def _batch(self, points: Array, targets: Array, counts: Array, size: int | None) -> DataBatch:
        if isinstance(self.loss, SquaredError) and size is None:
            return DataBatch.reduced(self.model, points, targets, counts)
        return DataBatch.of(self.model, points, targets, counts, size or len(points))


def as_sample_weight(sample_weight: ArrayLike | None, count: int) -> Array:
    """Return the weight of each of `count` points, by default 1."""
    if sample_weight is None:
        return np.ones(count)
    shares = real_array("sample_weight", sample_weight)
    if shares.shape != (count,) or shares.min() < 0 or not shares.any():
        raise InputError(
            f"sample_weight needs one for each of {count} points: no weight below zero, and not "
            "all zero."
        )
    if shares.max() > np.finfo(float).max / count:
        raise InputError("sample_weight is too large to add up; divide it by its largest entry.")
    return shares
