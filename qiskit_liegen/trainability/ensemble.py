"""The rows of parameters over which a variance is taken: initial weights, and data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from qiskit.circuit import Parameter

from qiskit_liegen.circuits.parameters import (
    ParameterChoice,
    Values,
    as_points,
    as_values,
    split_inputs,
)
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.columns import in_order
from qiskit_liegen.support.errors import InputError

Angles: TypeAlias = tuple[ArrayLike, ArrayLike]

Range: TypeAlias = tuple[float, float] | tuple[Array, Array]

WHOLE_TURN = (0.0, 2 * math.pi)
_NEARLY_A_TURN = 6.28
"""A caller who writes 6.28 or 2 × 3.14 means a whole turn."""


GROUP = 4
"""The number of weight vectors drawn for each row of data. The variance is taken among them."""


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Weights that are uniform between two ends or are the caller's own rows, beside some data.

    Attributes:
        weights: The indices of the weights among the circuit's parameters.
        inputs: Those of the inputs, in the order of the columns of `data`.
        low: The lower end of each weight's range. With `starts` it is their least value.
        data: The rows of inputs. Without it, inputs are uniform on [0, 2π) and vary too.
    """

    weights: list[int]
    inputs: list[int]
    low: Array
    high: Array
    starts: Array | None = None
    data: Array | None = None

    @property
    def ends(self) -> tuple[Array, Array]:
        """The two ends of every parameter's range, inputs included."""
        low, high = np.repeat(np.array(WHOLE_TURN)[:, None], len(self.weights + self.inputs), 1)
        low[self.weights], high[self.weights] = self.low, self.high
        return low, high

    @property
    def angles(self) -> Range | None:
        """The weights' range, as two numbers if all have the same; None for the caller's rows."""
        if self.starts is not None:
            return None
        if not self.weights:
            return WHOLE_TURN
        if np.ptp(self.low) or np.ptp(self.high):
            return self.low, self.high
        return float(self.low[0]), float(self.high[0])

    @property
    def is_whole_turns(self) -> bool:
        """Whether every weight is uniform over at least a turn, as by default."""
        return self.starts is None and bool((self.high - self.low >= _NEARLY_A_TURN).all())

    @property
    def half_widths(self) -> Array:
        """Half of each weight's range; for the caller's rows, of one with their spread."""
        if self.starts is not None:
            # A uniform law on ±h has the standard deviation h/√3.
            halves: Array = math.sqrt(3) * self.starts.std(axis=0)
        else:
            halves = (self.high - self.low) / 2
        return halves

    @property
    def group(self) -> int | None:
        """How many consecutive rows of `draw` share their data, or None without data."""
        return None if self.data is None else GROUP

    @property
    def size(self) -> float:
        """How many different rows can be drawn. Only the caller's own rows run out."""
        return len(self.starts) if self.starts is not None and self.data is None else math.inf

    def between(self, low: ArrayLike, high: ArrayLike) -> "Ensemble":
        """Return the same data with another range for the weights."""
        ends = np.broadcast_to(low, self.low.shape), np.broadcast_to(high, self.low.shape)
        return replace(self, low=ends[0], high=ends[1], starts=None)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Return rows of all the parameters. Rows of `data` and `starts` are used equally often."""
        rows = rng.uniform(*self.ends, (count, len(self.weights + self.inputs)))
        if self.starts is not None:
            rows[:, self.weights] = self.starts[_evenly(len(self.starts), count, rng)]
        if self.data is not None:
            chosen = _evenly(len(self.data), math.ceil(count / GROUP), rng)
            rows[:, self.inputs] = self.data[chosen.repeat(GROUP)[:count]]
        return rows

    def start_labels(self, rows: Array) -> Array:
        """Return a number for each row, which is the same where the weights are."""
        return np.array([hash(row.tobytes()) for row in rows[:, self.weights]])


def range_in_words(angles: Range | None) -> str:
    """Describe a range for the weights, or with None the caller's own rows."""
    if angles is None:
        return "the given rows of weights"
    low, high = angles
    if np.ndim(low):
        return "weights uniform on their own ranges"
    end = "2π" if high == WHOLE_TURN[1] else f"{high:.4g}"
    return f"weights uniform on [{low:.4g}, {end})"


def _evenly(size: int, count: int, rng: np.random.Generator) -> Array:
    """Return random indices, none of which comes again before all the others have come."""
    if count <= size:
        return rng.choice(size, count, replace=False)
    rounds = np.tile(np.arange(size), (math.ceil(count / size), 1))
    return rng.permuted(rounds, axis=1).ravel()[:count]


def as_ensemble(
    parameters: Sequence[Parameter],
    inputs: ParameterChoice | None = None,
    data: ArrayLike | None = None,
    angles: Angles | None = None,
    starts: Values | None = None,
) -> Ensemble:
    """Check a caller's description of their problem. Data without `inputs` goes to a vector `x`."""
    if data is not None and inputs is None:
        if not any(parameter.name.partition("[")[0] == "x" for parameter in parameters):
            raise InputError(
                "There is data, but no parameter named x; name its parameters in inputs."
            )
        inputs = "x"
    chosen: list[int] = []
    weights = list(range(len(parameters)))
    if inputs is not None:
        chosen, weights = split_inputs(parameters, inputs)
    points = None
    if data is not None:
        points = as_points(data, [parameters[column].name for column in chosen], "data")
    if starts is None:
        names = [parameters[column].name for column in weights]
        ends = _ends(WHOLE_TURN if angles is None else angles, names)
        return Ensemble(weights, chosen, *ends, data=points)
    if angles is not None:
        raise InputError("Give the initial weights as angles or as starts, but not both.")
    own = [parameters[column] for column in weights]
    rows = as_values(own, starts, "starts")
    if rows.ndim != 2 or len(rows) < GROUP:
        raise InputError(
            f"starts has shape {rows.shape}; a variance needs at least {GROUP} rows of weights. "
            "For a warm start, give a narrow range around it as angles."
        )
    return Ensemble(weights, chosen, rows.min(axis=0), rows.max(axis=0), rows, points)


def _ends(angles: Angles, names: list[str]) -> tuple[Array, Array]:
    count = len(names)
    try:
        low, high = (np.broadcast_to(in_order(end, names, "angles"), count) for end in angles)
    except InputError:
        raise
    except (TypeError, ValueError):
        raise InputError(
            f"angles must be (low, high), where each end is a number or one for each of the "
            f"{count} weights."
        ) from None
    if (low > high).any() or (count and (low == high).all()):
        raise InputError("angles must be (low, high), with low below high.")
    return low, high
