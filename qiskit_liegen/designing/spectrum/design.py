"""`design`: a trained circuit whose frequencies are those of a data set."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp

from qiskit_liegen.circuits.parameters import as_points
from qiskit_liegen.designing.spectrum.encoding import encode
from qiskit_liegen.designing.spectrum.plot import spectra_figure
from qiskit_liegen.designing.spectrum.sample import Examples
from qiskit_liegen.designing.spectrum.surrogate import fit_surrogate
from qiskit_liegen.learning.fit import fit
from qiskit_liegen.learning.losses import CrossEntropy, SquaredError, targets_or_labels
from qiskit_liegen.learning.optimisers import OptimiserLike
from qiskit_liegen.learning.trained import Fit
from qiskit_liegen.support.arguments import (
    Array,
    Seed,
    random_generator,
    regular_array,
    whole_number,
)
from qiskit_liegen.support.columns import column_names
from qiskit_liegen.support.errors import InputError
from qiskit_liegen.support.formatting import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DEFAULT_QUBITS = 8
_LINES_SHOWN = 8

_EXACT_STEPS = 10
_EXACT_WORK = 500_000
"""Exact training takes at most this many steps, and this many rows × lines × steps."""

_SAMPLED_STEPS = 60
_PATIENCE = 5
_HELD_OUT = 0.2
"""Other training holds out that share of the rows for early stopping."""


@dataclass(frozen=True, eq=False)
class Design:
    """A circuit whose frequencies match a data set's, with its trained weights.

    The model is the expectation of `observable`, with nothing to scale or add: the observable
    carries the amplitudes and the bias, in the targets' units. For labels, it gives the logits.

    Attributes:
        observable: What to measure. It is a list, with one for each output, if `y` has columns or
            more than two classes. For two classes, it gives the log-odds of the second.
        frequencies: A row for each line, the strongest first, and a column for each feature. They
            are angular, in radians for one unit of the feature. A trend is a very slow line.
        strengths: The standard deviation of each line's term over the data, with a column for each
            output. For a line with many periods it is the amplitude over √2.
        alpha: The penalty on the amplitudes, which validation chose.
        fit: The trained model, which predicts from raw data, on any backend, and can be saved.

    Examples:
        >>> x = np.linspace(0, 10, 100)
        >>> found = lg.design(x, 3 + np.sin(2 * x), seed=0)
        >>> values = {"x": [0.5], "θ": found.fit.weights}
        >>> round(float(lg.expectation(found.circuit, found.observable, values).value), 3)
        3.841
    """

    observable: SparsePauliOp | list[SparsePauliOp]
    frequencies: Array
    strengths: Array
    alpha: float
    fit: Fit
    _examples: Examples = field(repr=False)
    _standardised: QuantumCircuit = field(repr=False)

    @cached_property
    def circuit(self) -> QuantumCircuit:
        """The circuit. Its inputs `x` take the data as given, and `fit.weights` are for `θ`."""
        return self.fit.circuit

    def plot(self) -> "Figure":
        """Return a figure of the data's spectrum beside the circuit's.

        Returns:
            A figure with the data's periodogram on the left, and the circuit's lines on the right.
            With several features, the periodogram is taken along the directions of up to four of
            the strongest lines, and frequencies are those of the standardised features.
        """
        return spectra_figure(self._examples, self.frequencies, self.strengths, self._names)

    @property
    def _names(self) -> list[str]:
        return self.fit.columns or [f"x[{k}]" for k in range(self.frequencies.shape[1])]

    def __repr__(self) -> str:
        gates = self._standardised.count_ops()
        count, width = len(self.frequencies), self._standardised.num_qubits
        if not count:
            return "Design(no lines: nothing stands out from noise, so the model is constant)"
        rows = [
            f"Design({counted(count, 'line')} on {counted(width, 'qubit')}, with "
            f"{gates['ry']} RY and {gates.get('cx', 0)} CX)",
            "  strength  angle",
        ]
        for line, frequency in enumerate(self.frequencies[:_LINES_SHOWN]):
            terms = [f"{frequency[k]:.5g}·{self._names[k]}" for k in np.flatnonzero(frequency)]
            angle = " + ".join(terms[:4] + ["…"] * (len(terms) > 4)).replace("+ -", "− ")
            rows.append(f"  {np.linalg.norm(self.strengths[line]):8.3g}  {angle}")
        if count > _LINES_SHOWN:
            rows.append(f"  and {count - _LINES_SHOWN} weaker")
        return "\n".join(rows)


def design(
    x: ArrayLike,
    y: ArrayLike,
    *,
    loss: str | None = None,
    max_qubits: int | None = None,
    sample_weight: ArrayLike | None = None,
    seed: Seed = None,
) -> Design:
    """Return a trained circuit whose frequencies are the spectral lines of a data set.

    The model is b + Σ_l a_l·cos(ω_l·x + φ_l). Lines are added one at a time, while they explain
    more than they would of noise. If the data is a smooth function with no sharp lines, up to 64
    lines are fitted to a kernel model of it instead. The circuit starts at that classical fit,
    and its phases are then trained. So the circuit has a classical surrogate, and offers no quantum
    advantage.

    Args:
        x: The data in any units, one row a point and one column a feature. A DataFrame's column
            names are kept, and `fit.predict` expects them.
        y: The targets, with a column for each if there are several; or one label for each point.
        loss: `"squared_error"` or `"cross_entropy"`. By default the first for numbers, and the
            second for text.
        max_qubits: The most qubits; by default 8. Each carries one rotation, and no two-qubit gate
            is needed, unless the lines take more rotations than that. Then n qubits carry up to
            2ⁿ⁻¹ lines, with about one CX gate for each.
        sample_weight: The weight of each point in the loss.
        seed: Seeds the search.

    Returns:
        The circuit, its observable, its frequencies and the trained model. For pure noise there
        are no lines, and the model predicts the mean, or each class's share.

    Raises:
        InputError: If the data is empty, not finite or of unequal lengths, if there is only one
            class, or if an option is malformed.

    Examples:
        >>> x = np.random.default_rng(0).uniform(0, 10, 200)
        >>> found = lg.design(x, np.sin(2.3 * x) + 0.5 * np.cos(7.1 * x), seed=0)
        >>> found.frequencies.round(3)
        array([[2.3],
               [7.1]])
        >>> found.circuit.num_qubits
        2
    """
    rng = random_generator(seed)
    points, (targets, classes) = _features(x), targets_or_labels("y", y, loss)
    if len(targets) != len(points):
        raise InputError(f"y has {len(targets)} rows, but x has {len(points)} points.")
    examples = Examples.of(points, targets, sample_weight, classes, column_names(x))
    return designed(examples, max_qubits, rng)


def designed(
    examples: Examples,
    max_qubits: int | None,
    rng: np.random.Generator,
    *,
    alpha: float | None = None,
    optimizer: OptimiserLike = "L-BFGS-B",
    steps: int | None = None,
    is_sampled: bool = False,
    **training: Any,
) -> Design:
    """Return the design for checked examples.

    Args:
        examples: The data.
        max_qubits: As for `design`.
        rng: Seeds the search and the training.
        alpha: The penalty on the amplitudes, or None to choose it.
        optimizer: As for `fit`.
        steps: As for `fit`, or None to choose them.
        is_sampled: Whether shots or mini-batches make the loss noisy.
        **training: Further keywords of `fit`.
    """
    qubits = _DEFAULT_QUBITS if max_qubits is None else whole_number("max_qubits", max_qubits)
    model = fit_surrogate(examples, qubits, alpha, rng)
    circuit, observables, phases = encode(
        model.frequencies, model.multiples, model.amplitudes, model.biases, qubits
    )
    x, y, counts = (examples.x - model.center) * model.factor, examples.y, examples.counts
    observable = observables[0] if y.ndim == 1 and len(observables) == 1 else observables
    lines = len(model.frequencies)
    if steps is None and not lines:
        steps = 0
    elif steps is None and optimizer == "L-BFGS-B" and not is_sampled:
        steps = min(_EXACT_STEPS, _EXACT_WORK // (len(x) * lines))
    elif steps is None:
        steps, held = _SAMPLED_STEPS, _held_out(examples, rng)
        if held.any():
            training |= {"validation": (x[held], y[held]), "patience": _PATIENCE}
            x, y, counts = x[~held], y[~held], counts[~held]
    # A phase leaves its line's amplitude as it is, so the penalty is constant in this training.
    trained = fit(
        circuit,
        observable,
        x,
        y,
        inputs="x",
        loss=_AnyRange() if examples.classes is None else CrossEntropy.name,
        sample_weight=counts,
        initial=phases,
        optimizer=optimizer,
        steps=steps,
        seed=rng,
        progress=False,
        **training,
    )
    trained = examples.labelled(trained, model.center, model.factor)
    frequencies = model.frequencies * model.factor
    return Design(observable, frequencies, model.strengths, model.alpha, trained, examples, circuit)


class _AnyRange(SquaredError):
    """The squared error for a model that is known to suit its targets, however far they scatter."""

    def check_range(self, *_: Any) -> None:
        """Accept all targets."""


def _held_out(examples: Examples, rng: np.random.Generator) -> Array:
    """Mark random rows, but not all of any class."""
    held = rng.random(len(examples.y)) < _HELD_OUT
    kinds = np.zeros(len(held)) if examples.classes is None else examples.y
    held[np.unique(kinds, return_index=True)[1]] = False
    return held


def _features(x: ArrayLike) -> Array:
    """Return the points. Single precision is kept, to tell its round-off."""
    columns = column_names(x)
    given = regular_array("x", x) if columns is None else np.empty((0, len(columns)))
    if given.ndim not in (1, 2) or given.shape[1:] == (0,):
        raise InputError(f"x has shape {given.shape}; give a row a point and a column a feature.")
    names = [f"x[{k}]" for k in range(given.shape[1] if given.ndim == 2 else 1)]
    points = as_points(x, names, "x", columns)
    return points.astype(np.float32) if given.dtype == np.float32 else points
