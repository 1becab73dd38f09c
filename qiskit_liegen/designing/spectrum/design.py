"""`design`: a trained circuit whose frequencies are those of a data set."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp

from qiskit_liegen.circuits.parameters import as_points
from qiskit_liegen.designing.spectrum.model import DEFAULT_QUBITS, Surrogate
from qiskit_liegen.designing.spectrum.plot import spectra_figure
from qiskit_liegen.designing.spectrum.sample import distinct_examples
from qiskit_liegen.learning.examples import as_sample_weight
from qiskit_liegen.learning.losses import CrossEntropy, SquaredError, as_loss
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

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LINES_SHOWN = 8


@dataclass(frozen=True, eq=False)
class Design:
    """A circuit whose frequencies match a data set's, with its trained weights.

    The model is the expectation of `observable`, with nothing to scale or add: the observable
    carries the amplitudes and the bias, in the targets' units. For labels, it gives the logits.

    Attributes:
        circuit: Its inputs `x` take a row of the data as it was given. Its weights `θ` are phases,
            whose trained values are `fit.weights`.
        observable: What to measure. It is a list, with one for each output, if `y` has columns or
            more than two classes. For two classes, it gives the log-odds of the second.
        frequencies: A row for each line, the strongest first, and a column for each feature. They
            are angular, in radians for one unit of the feature. A trend is a very slow line.
        strengths: The standard deviation of each line's term over the data, with a column for each
            output. For a line with many periods it is the amplitude over √2.
        fit: The trained model, which predicts from raw data, on any backend, and can be saved.

    Examples:
        >>> x = np.linspace(0, 10, 100)
        >>> found = lg.design(x, 3 + np.sin(2 * x), seed=0)
        >>> values = {"x": [0.5], "θ": found.fit.weights}
        >>> round(float(lg.expectation(found.circuit, found.observable, values).value), 3)
        3.841
    """

    circuit: QuantumCircuit
    observable: SparsePauliOp | list[SparsePauliOp]
    frequencies: Array
    strengths: Array
    fit: Fit
    _examples: tuple[Array, Array, Array] = field(repr=False)

    def plot(self) -> "Figure":
        """Return a figure of the data's spectrum beside the circuit's.

        Returns:
            A figure with the data's periodogram on the left, and the circuit's lines on the right.
            With several features, the periodogram is taken along the directions of up to four of
            the strongest lines, and frequencies are those of the standardised features.
        """
        x, y, counts = self._examples
        unit = ""
        if self.fit.classes is not None:
            y, unit = y[:, None] == np.unique(y)[-len(self.fit.scale) :], "In the logits"
        columns = y.reshape(len(y), -1).astype(float)
        return spectra_figure(
            x, columns, counts, self.frequencies, self.strengths, self._names, unit
        )

    @property
    def _names(self) -> list[str]:
        return self.fit.columns or [f"x[{k}]" for k in range(self.frequencies.shape[1])]

    def __repr__(self) -> str:
        gates = self.circuit.count_ops()
        count, width = len(self.frequencies), self.circuit.num_qubits
        if not count:
            return "Design(no lines: nothing stands out from noise, so the model is constant)"
        rows = [
            f"Design({count} line{'s' * (count > 1)} on {width} qubit{'s' * (width > 1)}, with "
            f"{gates['ry']} RY and {gates.get('cx', 0)} CX)",
            "  strength  angle",
        ]
        for frequency, strength in zip(
            self.frequencies[:_LINES_SHOWN], self.strengths, strict=False
        ):
            used = np.flatnonzero(frequency)
            angle = " + ".join(f"{frequency[k]:.5g}·{self._names[k]}" for k in used[:4]).replace(
                "+ -", "− "
            )
            rows.append(f"  {np.linalg.norm(strength):8.3g}  {angle}{' + …' * (len(used) > 4)}")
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
    """Find the lines in a data set's spectrum, and return a trained circuit that has them.

    The model is b + Σ_l a_l·cos(ω_l·x + φ_l). Lines are added one at a time, while they explain
    more than they would of noise. If the data is a smooth function with no sharp lines, up to 64
    lines are fitted to a Gaussian process of it instead. The circuit starts at that classical fit,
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
        sample_weight: How much each point counts.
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
    qubits = DEFAULT_QUBITS if max_qubits is None else whole_number("max_qubits", max_qubits)
    rng = random_generator(seed)
    points, columns, precision = _features(x)
    targets, classes = _targets(y, loss)
    if len(targets) != len(points):
        raise InputError(f"y has {len(targets)} rows, but x has {len(points)} points.")
    examples = distinct_examples(points, targets, as_sample_weight(sample_weight, len(points)))
    surrogate = Surrogate.of(
        *examples,
        is_labels=classes is not None,
        precision=precision,
        max_qubits=qubits,
        alpha=None,
        rng=rng,
    )
    steps = surrogate.polishing_steps(len(examples[0]))
    trained, observable = surrogate.trained(*examples, optimizer="L-BFGS-B", steps=steps, seed=rng)
    if classes is not None:
        classes = classes[np.asarray(trained.classes, int)]
    trained = replace(trained, columns=columns, classes=classes)
    frequencies = surrogate.frequencies * surrogate.factor
    return Design(trained.circuit, observable, frequencies, surrogate.strengths, trained, examples)


def _features(x: ArrayLike) -> tuple[Array, list[str] | None, float]:
    """Return the points, their columns' names, and the relative precision of their type."""
    columns, precision = column_names(x), 0.0
    if columns is None:
        given = regular_array("x", x)
        if given.ndim not in (1, 2):
            raise InputError(
                f"x has shape {given.shape}; it needs a row for each point and a column a feature."
            )
        count = 1 if given.ndim == 1 else given.shape[1]
        precision = float(np.finfo(given.dtype).eps) if given.dtype.kind == "f" else 0.0
    else:
        count = len(columns)
    if not count:
        raise InputError("x has no features.")
    return as_points(x, [f"x[{k}]" for k in range(count)], "x", columns), columns, precision


def _targets(y: ArrayLike, loss: str | None) -> tuple[Array, Array | None]:
    """Return the targets; or for labels, each one's place among the classes, and those."""
    given = regular_array("y", y)
    if given.ndim not in (1, 2) or not given.size:
        raise InputError(
            f"y has shape {given.shape}; give a number, a row or a label for each point."
        )
    if loss is None:
        is_text = given.dtype.kind in "OUST" and any(
            isinstance(own, str | bytes) for own in given.flat
        )
        loss = CrossEntropy.name if is_text else SquaredError.name
    chosen = as_loss(loss)
    if isinstance(chosen, SquaredError):
        return chosen.targets(y, given[0].size if given.ndim == 2 else 1, "y").reshape(
            given.shape
        ), None
    if given.ndim == 2 and given.shape[1] > 1:
        return one_hot_places(given), np.arange(given.shape[1])
    if (count := len(set(given.flat))) < 2:
        raise InputError("y has only one class, and a classifier needs two or more.")
    return chosen.targets(y, count, "y").argmax(axis=1), chosen.classes


def one_hot_places(y: Array) -> Array:
    """Return the column of each row's 1."""
    if not (np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all()):
        raise InputError("y has several columns, so each row must be one-hot: a single 1 among 0s.")
    places: Array = y.argmax(axis=1)
    return places
