"""The Fourier coefficients that a circuit really attains."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from scipy.linalg import qr

from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.circuits.observables import Observable, ObservableLike, outline, read_observables
from qiskit_liegen.circuits.parameters import (
    ParameterChoice,
    Values,
    as_points,
    as_weights,
    columns_of,
    split_inputs,
)
from qiskit_liegen.circuits.passes.cone import light_cone
from qiskit_liegen.circuits.states import StateLike, read_with_state
from qiskit_liegen.devices.settings import DeviceOptions
from qiskit_liegen.engines.engine import Task
from qiskit_liegen.expressivity.fourier.envelope import Block, frequency_axes, input_blocks
from qiskit_liegen.expressivity.fourier.nodes import chunks, largest_phase, real_modes
from qiskit_liegen.operators.convert import Generators, is_one_operator
from qiskit_liegen.operators.spectra.levels import common_divisor, distinct_rows, symmetric
from qiskit_liegen.running.backends import Backend, BackendLike, connect
from qiskit_liegen.running.prepared import Prepared
from qiskit_liegen.support.arguments import Array, Seed, random_generator, whole_number
from qiskit_liegen.support.columns import in_order
from qiskit_liegen.support.errors import AccuracyError, LimitError
from qiskit_liegen.support.estimate import Estimate
from qiskit_liegen.support.limits import (
    MAX_EVALUATIONS,
    MAX_IRREGULAR_FREQUENCIES,
    MAX_PHASE,
    MAX_REPEATS,
)

_WORST_PHASE_ERROR = 1e-7
"""Close frequencies need distant nodes, whose phases are rounded. More error is refused."""

_FFT_ERROR = 1e-14
_FREQUENCIES_WITHIN_THAT = 10
_INVERSE_ERROR = 1e-13
_ERROR_FOR_A_RADIAN = 1e-15
"""A coefficient's error over the observable's norm: from an FFT, which grows with more frequencies;
from a dense inverse; and for each radian of the largest phase. The margins are empirical."""

_EVEN_SPACING = 1e-9
"""Frequencies within this relative error of consecutive multiples count as those."""

_CANDIDATES_FOR_A_NODE = 3
_SPARE_CANDIDATES = 50
"""The random points among which nodes are picked. More give a better conditioned inverse."""


@dataclass(frozen=True, eq=False)
class FourierSeries:
    """f(x) = Σ coefficients · exp(i frequencies·x). Call it on points.

    Attributes:
        frequencies: One row for each mode, and one column for each input.
        estimate: The coefficients, with their errors and their kind.
        inputs: The inputs' names, in the order of the columns of `frequencies`.

    Examples:
        >>> from qiskit import QuantumCircuit
        >>> from qiskit.circuit import Parameter
        >>> circuit = QuantumCircuit(1)
        >>> _ = circuit.ry(Parameter("x"), 0)
        >>> series = lg.fourier_series(circuit, "Z", "x")
        >>> series([0.0, np.pi / 3]).round(6).tolist()
        [1.0, 0.5]
    """

    frequencies: Array
    estimate: Estimate
    inputs: tuple[str, ...]

    @property
    def coefficients(self) -> Array:
        """One for each mode, with a last axis over the observables if there are several."""
        return self.estimate.value

    @property
    def std_error(self) -> Array:
        """The root-mean-square error of each complex coefficient; zero without shots."""
        return self.estimate.std_error

    def __call__(self, x: ArrayLike) -> Array:
        """Return the values at points, one a row.

        Args:
            x: One point, or several. With one input, a flat array holds several points. Named
                columns are matched to `inputs`.

        Returns:
            The real values, with a last axis over the observables if there are several.

        Raises:
            InputError: If the points do not have one number for each input.
            AccuracyError: If a point is so far out that rounding would change its phases.
        """
        given = in_order(x, self.inputs, "x", is_data=True)
        points = as_points(given, self.inputs)
        if largest_phase(self.frequencies.T, points) > MAX_PHASE:
            raise AccuracyError(
                f"x reaches {np.abs(points).max():.3g}, where a phase passes {MAX_PHASE:.0e} "
                "radians, which double precision cannot resolve; use smaller inputs."
            )
        pieces = (points[chunk] for chunk in chunks(len(points), len(self.frequencies), least=1))
        values = np.concatenate(
            [(np.exp(1j * p @ self.frequencies.T) @ self.coefficients).real for p in pieces]
        )
        is_one_point = given.ndim == (1 if len(self.inputs) > 1 else 0)
        return values[0] if is_one_point else values

    def __repr__(self) -> str:
        return (
            f"FourierSeries({len(self.frequencies)} modes in {self.frequencies.shape[1]} input(s))"
        )


def fourier_series(
    circuit: QuantumCircuit,
    observable: Generators,
    inputs: ParameterChoice,
    weights: Values | None = None,
    *,
    state: StateLike = None,
    backend: BackendLike = "auto",
    shots: int | None = None,
    seed: Seed = None,
    **device: Unpack[DeviceOptions],
) -> FourierSeries:
    """Return the output's Fourier series in the inputs, at given weights.

    The circuit is run once for each frequency of its envelope, so nothing is aliased. Without
    shots, modes whose coefficients are within round-off of zero are left out. That is from 1e-14 of
    the observable's norm, and more for many or close frequencies.

    Args:
        circuit: The model.
        observable: One observable, or a list of them.
        inputs: The parameters that carry data.
        weights: The values of the other parameters.
        state: The initial state, as for `expectation`.
        backend: Where to run, as for `expectation`.
        shots: The shots for each evaluation.
        seed: Seeds simulated sampling.
        **device: As for `expectation`.

    Returns:
        The frequencies and their coefficients, which can be called as a function.

    Raises:
        InputError: If an argument is malformed, or an angle is not linear in the inputs.
        LimitError: If it needs over 200,000 evaluations, an input has over 1,500 unevenly spaced
            frequencies, or the circuit is past the backend's limits.
        AccuracyError: If two frequencies are too close to tell apart.
        BudgetError: If a device would spend more than its budget.
        BackendError: If a backend or a job fails.

    Examples:
        Here f = cos x:

        >>> from qiskit import QuantumCircuit
        >>> from qiskit.circuit import Parameter
        >>> circuit = QuantumCircuit(1)
        >>> _ = circuit.ry(Parameter("x"), 0)
        >>> series = lg.fourier_series(circuit, "Z", "x")
        >>> series.frequencies.tolist(), series.coefficients.real.round(6).tolist()
        ([[-1.0], [1.0]], [0.5, 0.5])
    """
    parameters = read_circuit(circuit).parameters
    chosen, others = (
        [parameters[k] for k in columns] for columns in split_inputs(parameters, inputs)
    )
    # Bound first, since a weight may multiply an input.
    bound = dict(zip(others, as_weights(others, weights, "weights"), strict=True))
    ir = read_with_state(circuit.assign_parameters(bound), state)
    observables = read_observables(ir, observable)
    columns = columns_of(ir.parameters, chosen)
    series = series_of(ir, observables, columns, connect(backend, device), shots, seed)
    if not is_one_operator(observable):
        return series
    return replace(series, estimate=series.estimate[:, 0])


def series_of(
    ir: CircuitIR,
    observables: Sequence[Observable],
    columns: Sequence[int],
    backend: Backend,
    shots: int | None = None,
    seed: Seed = None,
) -> FourierSeries:
    """Return the series of a circuit IR in all its parameters, in the order of `columns`."""
    axes = frequency_axes(visible_blocks(ir, observables, columns, backend), len(columns))
    count = math.prod(2 * len(axis) - 1 for axis in axes)
    if count > MAX_EVALUATIONS:
        raise LimitError(
            f"The series needs over {MAX_EVALUATIONS:,} evaluations; bind some inputs."
        )
    grids = list(map(_Grid, axes))
    rows = np.empty((count, len(columns)))
    rows[:, columns] = list(product(*(grid.nodes for grid in grids)))
    varying = [observable.traceless() for observable in observables]  # An offset costs digits.
    measured = Prepared(Task(ir, varying), backend, shots, seed, rows=count)(rows)
    values, variances = measured.value, measured.std_error**2
    done = 1
    for grid in grids:
        shape = done, len(grid.nodes), -1
        values, variances = grid.transform(values.reshape(shape), variances.reshape(shape))
        done *= len(grid.nodes)
    values, errors = values.reshape(count, -1), np.sqrt(variances).reshape(count, -1)
    accuracy = sum(grid.accuracy for grid in grids if len(grid.nodes) > 1)
    noise = accuracy * np.array([observable.norm for observable in varying])
    # The modes are symmetric about 0, so the constant one is in the middle.
    values[count // 2] += [observable.identity_part for observable in observables]
    kept = ((np.abs(values) > noise) | (errors > 0)).any(axis=1)
    modes = np.array(list(product(*(symmetric(axis[1:]) for axis in axes))))
    estimate = replace(measured, value=values, std_error=errors)[kept]
    return FourierSeries(modes[kept], estimate, tuple(ir.parameters[k].name for k in columns))


def visible_blocks(
    ir: CircuitIR, observables: Sequence[Observable], columns: Sequence[int], backend: Backend
) -> list[Block]:
    """Return the blocks of input rotations whose frequencies the output has on this backend."""
    observable = outline(observables, ir.num_qubits)
    executor = backend.gates_as_written()
    if executor is None:
        return input_blocks(light_cone(ir, observable), columns)
    # Noise keeps gates from merging or cancelling, so each brings its own frequencies.
    templates = [template for template, _ in executor.compile(ir, observable.traceless())]
    turns = [turn for template in templates for slots in template.slots for turn in slots.turns]
    return [block for turn in turns for block in input_blocks(ir.with_steps([turn]), columns)]


def attained_frequencies(
    circuit: QuantumCircuit,
    observable: ObservableLike,
    inputs: ParameterChoice,
    *,
    state: StateLike = None,
    samples: int = 5,
    seed: Seed = None,
) -> Array:
    """Return the frequency vectors, one a row, that the output has for some random weights.

    Each one that is returned is attained. One can be missed if its coefficient is within round-off
    of zero at every draw, as the highest of a deep circuit may be, or if an angle such as abs(w)
    makes it vanish on a whole range of weights.

    Args:
        circuit: The model.
        observable: What is measured.
        inputs: The parameters that carry data.
        state: The initial state, as for `expectation`.
        samples: The sets of weights to draw, each uniform on [0, 2π).
        seed: Seeds the draws.

    Returns:
        The distinct vectors, negative ones included, with one column for each input.

    Raises:
        InputError: If an argument is malformed, or an angle is not a fixed multiple of an input.
        LimitError: If a series is past the limits of `fourier_series`.
        AccuracyError: If two frequencies are too close to tell apart.

    Examples:
        The gate allows the frequency 0 too, but cos(x + w) never has it:

        >>> from qiskit import QuantumCircuit
        >>> from qiskit.circuit import Parameter
        >>> circuit = QuantumCircuit(1)
        >>> _ = circuit.ry(Parameter("x"), 0)
        >>> _ = circuit.ry(Parameter("w"), 0)
        >>> lg.attained_frequencies(circuit, "Z", "x", seed=0).tolist()
        [[-1.0], [1.0]]
    """
    ir, rng = read_circuit(circuit), random_generator(seed)
    columns, weights = split_inputs(ir.parameters, inputs)
    input_blocks(ir, columns)  # Refuses frequencies that depend on the weights.
    draws = rng.uniform(
        0, 2 * np.pi, (whole_number("samples", samples, most=MAX_REPEATS), len(weights))
    )
    found = [fourier_series(circuit, observable, inputs, draw, state=state) for draw in draws]
    return distinct_rows(np.vstack([series.frequencies for series in found]))


class _Grid:
    """Nodes that tell one input's frequencies apart, and the map from values to coefficients.

    Consecutive multiples of one frequency get evenly spaced nodes and an FFT. Otherwise pivoted QR
    picks well-conditioned nodes among random ones, over a range that separates the closest pair.
    """

    def __init__(self, axis: Array) -> None:
        self.inverse: Array | None = None
        scale = common_divisor(axis[1:]) or 1.0
        if np.allclose(axis / scale, np.arange(len(axis)), rtol=_EVEN_SPACING, atol=0):
            self._space_evenly(axis, scale)
        else:
            self._pick_nodes(axis)

    def _space_evenly(self, axis: Array, scale: float) -> None:
        size = 2 * len(axis) - 1
        self.nodes = 2 * np.pi / scale * (np.arange(size) - size // 2) / size
        self.accuracy = _FFT_ERROR * max(1, len(axis) / _FREQUENCIES_WITHIN_THAT)

    def _pick_nodes(self, axis: Array) -> None:
        if len(axis) > MAX_IRREGULAR_FREQUENCIES:
            raise LimitError(
                f"An input has over {MAX_IRREGULAR_FREQUENCIES:,} unevenly spaced frequencies."
            )
        closest = np.diff(axis).min()
        reach = 4 * np.pi / closest  # Two beats of the closest pair, on either side of 0.
        self.accuracy = max(_INVERSE_ERROR, _ERROR_FOR_A_RADIAN * reach * axis[-1])
        if self.accuracy > _WORST_PHASE_ERROR:
            raise AccuracyError(
                f"Two frequencies differ by only {closest:.1e}, so their coefficients cannot be "
                "told apart in double precision."
            )
        size = 2 * len(axis) - 1
        count = _CANDIDATES_FOR_A_NODE * size + _SPARE_CANDIDATES
        candidates = np.random.default_rng(0).uniform(-reach, reach, count)
        order = qr(real_modes(axis, candidates).T, mode="r", pivoting=True)[1]
        self.nodes = candidates[order[:size]]
        self.inverse = np.linalg.inv(np.exp(1j * np.outer(self.nodes, symmetric(axis[1:]))))

    def transform(self, values: Array, variances: Array) -> tuple[Array, Array]:
        """Go from nodes to modes along the middle one of three axes."""
        if self.inverse is not None:
            return self.inverse @ values, np.abs(self.inverse) ** 2 @ variances
        spectrum = np.fft.fft(np.fft.ifftshift(values, 1), axis=1, norm="forward")
        spread = variances.mean(axis=1, keepdims=True) / len(self.nodes)
        return np.fft.fftshift(spectrum, 1), np.broadcast_to(spread, values.shape)
