"""The losses of a fit. One is added by a class, and a line in `LOSSES`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from qiskit_liegen.circuits.observables import Observable, pauli_part, projectors_of
from qiskit_liegen.learning.objective import check_finite, takes, value_and_gradient_of
from qiskit_liegen.operators.pauli.strings import IDENTITY
from qiskit_liegen.operators.spectra.quick import quick_extremes
from qiskit_liegen.support.arguments import Array, real_array, regular_array
from qiskit_liegen.support.errors import InputError

_MOST_EXCESS = 0.1
"""Targets may lie outside an observable's range by this share of it, as a root mean square."""

_LARGEST_TARGET = 1e75
"""Adam squares the gradient of a squared error, so a target's fourth power must be a float."""

_LOGIT_SPREAD = 2.0
"""The size of scaled outputs before training. Log-odds of 2 are a probability of 88%, so the
softmax can tell classes apart and still has a gradient."""


DataLoss: TypeAlias = Callable[[Array, Array], tuple[Any, Any]]
"""A function from the outputs and the targets to the loss and its gradient in the outputs."""


class Loss(ABC):
    """How a model's outputs, one for each observable, are compared with the targets.

    Attributes:
        classes: The labels that the outputs stand for, if it classifies.
    """

    name: str
    classes: Array | None = None

    @abstractmethod
    def targets(self, y: ArrayLike, outputs: int, name: str) -> Array:
        """Return a caller's targets with one row a point, and one column an output."""

    @abstractmethod
    def __call__(self, outputs: Array, targets: Array) -> tuple[Array, Array]:
        """Return each point's loss, and its gradient with respect to the outputs."""

    @abstractmethod
    def units(self, targets: Array, shares: Array) -> tuple[Array, Array]:
        """Return the centre and the spread that each output should have."""

    @abstractmethod
    def size(self, spreads: Array) -> float:
        """Return the size of the loss's changes, for outputs with these spreads."""

    def check_range(self, targets: Array, shares: Array, observables: Sequence[Observable]) -> None:  # noqa: B027
        """Refuse targets that outputs without a scale cannot come near."""


class SquaredError(Loss):
    """Σ_k (f_k − y_k)²."""

    name = "squared_error"

    def targets(self, y: ArrayLike, outputs: int, name: str) -> Array:
        if regular_array(name, y).dtype.kind in "US":
            raise InputError(f"{name} holds text; for classes, use loss='cross_entropy'.")
        targets = real_array(name, y)
        if (largest := np.abs(targets).max(initial=0)) > _LARGEST_TARGET or (
            0 < largest < 1 / _LARGEST_TARGET
        ):
            raise InputError(
                f"{name} has the size {largest:.3g}, whose squared error is past the range of "
                "floats in training; give it in other units."
            )
        if targets.ndim == 1 and outputs == 1:
            return targets[:, None]
        if targets.ndim != 2 or targets.shape[1] != outputs:
            raise InputError(
                f"{name} has shape {targets.shape}, but needs a column for each of {outputs} "
                "observable(s). For classes, use loss='cross_entropy'."
            )
        return targets

    def __call__(self, outputs: Array, targets: Array) -> tuple[Array, Array]:
        errors = outputs - targets
        return (errors**2).sum(axis=1), 2 * errors

    def units(self, targets: Array, shares: Array) -> tuple[Array, Array]:
        centres = shares @ targets
        spreads = np.sqrt(shares @ (targets - centres) ** 2)
        return centres, np.where(np.ptp(targets, axis=0) > 0, spreads, 0.0)

    def size(self, spreads: Array) -> float:
        return float(spreads @ spreads) or 1.0

    def check_range(self, targets: Array, shares: Array, observables: Sequence[Observable]) -> None:
        for column, observable in zip(targets.T, observables, strict=True):
            low, high = quick_extremes(pauli_part(observable))
            for term in projectors_of(observable):
                ends = term.coefficient, 0 if term.string == IDENTITY else -term.coefficient
                low, high = low + min(ends), high + max(ends)
            excess = math.sqrt(shares @ (column - column.clip(low, high)) ** 2)
            if excess > _MOST_EXCESS * (high - low):
                raise InputError(
                    f"y runs from {column.min():.4g} to {column.max():.4g}, but {observable} stays "
                    f"within [{low:.4g}, {high:.4g}]. Pass scale=True to train a scale and a bias "
                    "on the output; for classes, also loss='cross_entropy'."
                )


class CustomLoss(Loss):
    """A caller's function of all the outputs and targets of a step."""

    def __init__(self, function: DataLoss, is_one_output: bool) -> None:
        self.function, self.is_one_output = function, is_one_output
        self.name, self._outputs, self._size = "", 1, 1.0

    def targets(self, y: ArrayLike, outputs: int, name: str) -> Array:
        targets = np.atleast_1d(real_array(name, y))
        if self.name or not len(targets):
            return targets
        # Outputs that would do for probabilities show the loss's size, and tell losses apart.
        probes = np.random.default_rng(0).uniform(0.1, 0.9, (2, len(targets), outputs)) / outputs
        with np.errstate(all="ignore"):
            values = [self._value(own, targets)[0] for own in probes]
        self._outputs, self.name = outputs, f"a function with the value {values[0]:.9g}"
        self._size = next((abs(own) for own in values if np.isfinite(own) and own), 1.0)
        return targets

    def __call__(self, outputs: Array, targets: Array) -> tuple[Array, Array]:
        value, gradient = self._value(outputs, targets)
        check_finite("loss", value, gradient)
        # Each point counts for the same share, so together they give the caller's own numbers.
        return np.full(len(outputs), value), len(outputs) * gradient.reshape(outputs.shape)

    def units(self, targets: Array, shares: Array) -> tuple[Array, Array]:
        if targets.size != len(targets) * self._outputs:
            return np.zeros(self._outputs), np.ones(self._outputs)
        return SquaredError().units(targets.reshape(len(targets), -1), shares)

    def size(self, spreads: Array) -> float:
        return self._size

    def _value(self, outputs: Array, targets: Array) -> tuple[float, Array]:
        given = outputs[:, 0].copy() if self.is_one_output else outputs.copy()
        return value_and_gradient_of("loss", self.function(given, targets.copy()), given.shape)


class CrossEntropy(Loss):
    """−ln p(label), with p the softmax of the outputs. One output serves two classes."""

    name = "cross_entropy"

    def targets(self, y: ArrayLike, outputs: int, name: str) -> Array:
        # pandas holds text as objects, which a list turns back into text.
        labels = regular_array(name, regular_array(name, y).tolist())
        if labels.ndim != 1 and labels.shape[1:] != (1,):
            raise InputError(f"{name} has shape {labels.shape}; give one label for each point.")
        if labels.dtype.kind in "fc":
            real_array(name, labels)
        # Among text, NaN has become "nan", so look for it in the caller's own labels.
        if labels.dtype == object or any(label != label for label in np.asarray(y, object).flat):
            raise InputError(f"{name} has a missing label, or labels of several kinds.")
        if self.classes is None:
            self.classes = np.unique(labels)
        count = len(self.classes)
        is_class: Array = labels.reshape(-1, 1) == self.classes
        is_log_odds = count == 2 and outputs == 1
        if count < 2 or not (outputs == count or is_log_odds):
            raise InputError(
                f"{name} has {count} class(es), and there are {outputs} observable(s). Give one "
                "observable for each class, or one for two classes."
            )
        if not is_class.any(axis=1).all():
            raise InputError(f"{name} has a class that the training data has not.")
        return is_class[:, -outputs:].astype(float)

    def __call__(self, outputs: Array, targets: Array) -> tuple[Array, Array]:
        logs = log_probabilities(outputs)
        if outputs.shape[1] == 1:
            targets = np.hstack([1 - targets, targets])
        derivatives = np.exp(logs) - targets
        return -(targets * logs).sum(axis=1), derivatives[:, -outputs.shape[1] :]

    def units(self, targets: Array, shares: Array) -> tuple[Array, Array]:
        return np.zeros(targets.shape[1]), np.full(targets.shape[1], _LOGIT_SPREAD)

    def size(self, spreads: Array) -> float:
        return 1.0


def log_probabilities(outputs: Array) -> Array:
    """Return the logarithm of the softmax. A single output is the log-odds of the second class."""
    if outputs.shape[1] == 1:
        outputs = np.hstack([np.zeros_like(outputs), outputs])
    return outputs - np.logaddexp.reduce(outputs, axis=1, keepdims=True)


LOSSES: dict[str, type[Loss]] = {kind.name: kind for kind in (SquaredError, CrossEntropy)}


def as_loss(name: str | Loss | DataLoss, is_one_output: bool = False) -> Loss:
    """Return a new loss of this name, or the given one."""
    if isinstance(name, Loss):
        return name
    if callable(name) and takes(name, 2):
        return CustomLoss(name, is_one_output)
    if not isinstance(name, str) or name not in LOSSES:
        raise InputError(
            f"Unknown loss {name!r:.60}; use {' or '.join(LOSSES)}, or a "
            "function of the outputs and the targets."
        )
    return LOSSES[name]()


def targets_or_labels(name: str, y: ArrayLike, loss: str | None) -> tuple[Array, Array | None]:
    """Return the targets; or for labels, each one's place among the classes, and the classes.

    Without a `loss`, text is taken for labels and numbers for targets.
    """
    given = regular_array(name, y)
    if given.ndim not in (1, 2) or not given.size:
        raise InputError(
            f"{name} has shape {given.shape}; give a number, a row or a label for each point."
        )
    if loss is None:
        is_text = given.dtype.kind in "OUST" and any(
            isinstance(own, str | bytes) for own in given.flat
        )
        loss = CrossEntropy.name if is_text else SquaredError.name
    chosen, width = as_loss(loss), given[0].size if given.ndim == 2 else 1
    if isinstance(chosen, SquaredError):
        return chosen.targets(y, width, name).reshape(given.shape), None
    if width > 1:
        y = given = one_hot_places(name, given)
    if (count := len(set(given.flat))) < 2:
        raise InputError(f"A classifier needs two classes or more, but {name} has only one class.")
    has_fractions = given.dtype.kind == "f" and (given != given.round()).any()
    if has_fractions and count > max(2, len(given) / 2):
        raise InputError(
            f"{name} holds many different fractions, which are no labels; use loss='squared_error'."
        )
    return chosen.targets(y, count, name).argmax(axis=1), np.asarray(chosen.classes)


def one_hot_places(name: str, y: Array) -> Array:
    """Return the column of each row's 1."""
    if not (np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all()):
        raise InputError(
            f"{name} has several columns, so each row must be one-hot: a single 1 among 0s."
        )
    places: Array = y.argmax(axis=1)
    return places
