"""Prepare a circuit once, and then ask it for values, gradients and vector-Jacobian products."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qiskit_liegen.circuits.observables import read_observables
from qiskit_liegen.circuits.parameters import ParameterChoice, Values, as_values, columns_of
from qiskit_liegen.circuits.states import StateLike, read_with_state
from qiskit_liegen.devices.device import DEFAULT_SHOTS
from qiskit_liegen.devices.settings import DeviceOptions
from qiskit_liegen.engines.cost import Cost
from qiskit_liegen.engines.engine import Engine, Evaluations, ExactEngine, Outputs, Request, Task
from qiskit_liegen.operators.convert import Generators, is_one_operator
from qiskit_liegen.running.backends import Backend, BackendLike, connect
from qiskit_liegen.support.arguments import (
    Array,
    Seed,
    all_finite,
    check_size,
    positive_number,
    random_generator,
    real_array,
    whole_number,
)
from qiskit_liegen.support.errors import AccuracyError, InputError
from qiskit_liegen.support.estimate import Estimate
from qiskit_liegen.support.limits import MAX_SHOTS
from qiskit_liegen.support.progress import work_bar

MANY_ROWS = 200
"""The rows for which an engine is chosen when it is not known how many will come."""

_WORTH_A_BAR = 0.05
"""Work that is estimated at fewer seconds does not repay starting a progress bar's thread."""


class Prepared:
    """A circuit and what is measured on it, ready to run at any values of its parameters.

    `prepare` returns one. Its outputs are the observables, or the probabilities of the outcomes.
    All that does not depend on the values is done once: reading the circuit, finding its light
    cones, choosing an engine, and compiling.

    Attributes:
        parameters: The circuit's parameters, in the order of the last axis of `values`.
        wrt: Those with respect to which it differentiates.

    Examples:
        >>> energy = lg.prepare(lg.evolution_circuit("Y / 2"), "Z")  # cos θ
        >>> print(energy([0.0]))
        1 (exact)
        >>> value, gradient = energy.value_and_gradient([np.pi / 6])
        >>> round(value, 3), gradient.round(3).tolist()
        (0.866, [-0.5])
    """

    def __init__(
        self,
        task: Task,
        backend: Backend,
        shots: int | None = None,
        seed: Seed = None,
        *,
        rows: int = MANY_ROWS,
        is_one_output: bool = False,
        precision: float | None = None,
    ) -> None:
        if precision is not None:
            if shots is not None:
                raise InputError("precision takes the place of shots; give only one of them.")
            # Any shots make the backend sample. Each call then works out its own.
            shots, precision = DEFAULT_SHOTS, positive_number("precision", precision)
        self._precision = precision
        self.parameters = task.ir.parameters
        self.wrt = tuple(self.parameters[column] for column in task.wrt)
        self._task, self._backend, self._shots, self._rows = task, backend, as_shots(shots), rows
        self._rng = random_generator(seed)
        self._output_axes = () if is_one_output else (task.num_outputs,)

    def __call__(self, values: Values | None = None) -> Estimate:
        """Return the outputs.

        Args:
            values: An array whose last axis is `parameters`, or a mapping, as for `expectation`.

        Returns:
            An `Estimate` with the leading axes of `values`. A last axis runs over a list of
                observables, or over the outcomes.

        Raises:
            InputError: If the values do not match the parameters.
        """
        rows, axes = self._rows_of(values)
        return self._shaped(rows, Outputs.VALUES, (*axes, *self._output_axes))

    def gradient(self, values: Values | None = None) -> Estimate:
        """Return the partial derivatives of each output.

        Each output takes a reverse pass of its own. For a loss of many outputs, use `vjp`.

        Args:
            values: As for a call.

        Returns:
            An `Estimate` shaped as the outputs are, with one more axis over `wrt`.

        Raises:
            InputError: If the values do not match the parameters.
        """
        rows, axes = self._rows_of(values)
        return self._shaped(rows, Outputs.GRADIENTS, (*axes, *self._output_axes, len(self.wrt)))

    def value_and_gradient(self, values: Values | None = None) -> tuple[float, Array]:
        """Return one value and its gradient, as `scipy.optimize.minimize(…, jac=True)` takes them.

        Args:
            values: One value for each parameter.

        Returns:
            The value, and an array over `wrt`.

        Raises:
            InputError: If there is more than one output, or more than one row of values.
        """
        rows, _ = self._rows_of(values)
        if len(rows) * self._task.num_outputs != 1:
            raise InputError(
                f"value_and_gradient gives one number, but there are {len(rows):,} row(s) of "
                f"{self._task.num_outputs:,} output(s); call the circuit, and use gradient or vjp."
            )
        found = self._shaped(rows, Outputs.BOTH, (1 + len(self.wrt),)).value
        return float(found[0]), found[1:]

    def vjp(self, values: Values | None, cotangent: ArrayLike) -> Array:
        """Return the vector-Jacobian product Σ_k c_k·∂f_k/∂θ, for each row of values.

        With c_k = ∂L/∂f_k, that is the gradient of any loss L of the outputs f. An exact engine
        takes one reverse pass for all the outputs together.

        Args:
            values: As for a call.
            cotangent: The numbers c, shaped as the outputs are, or so that they broadcast to that.

        Returns:
            An array with the leading axes of `values`, and one more over `wrt`.

        Raises:
            InputError: If the values do not match the parameters, or the cotangent the outputs.
        """
        rows, axes = self._rows_of(values)
        given, shape = real_array("cotangent", cotangent), (*axes, *self._output_axes)
        try:
            weights = np.broadcast_to(given, shape).reshape(len(rows), self._task.num_outputs)
        except ValueError:
            raise InputError(
                f"cotangent has shape {given.shape}, but the outputs have {shape}."
            ) from None
        with self._running("gradient", rows, Outputs.GRADIENTS) as engine:
            products = engine.vjp(rows, weights)
        _check_finite("gradient", products)
        return products.reshape((*axes, len(self.wrt)))

    def cost(self, values: Values | None = None, *, gradient: bool = False) -> Cost:
        """Return the price of a call. Nothing is run.

        Args:
            values: As for a call.
            gradient: Whether to price `gradient` or `vjp`, and not the outputs.

        Returns:
            The circuits, shots and two-qubit gates, and on a device the jobs and QPU seconds.

        Raises:
            InputError: If the values do not match the parameters.
        """
        rows, _ = self._rows_of(values)
        outputs = Outputs.GRADIENTS if gradient else Outputs.VALUES
        return self._for_precision(self.engine, rows, outputs).price(rows, outputs)

    def __repr__(self) -> str:
        sizes = self._task.ir.num_qubits, len(self.parameters), self._task.num_outputs
        return "Prepared({:,} qubits, {:,} parameters, {:,} output(s))".format(*sizes)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the engine, whose tables are large and are made again when needed."""
        return {name: value for name, value in vars(self).items() if name != "engine"}

    # What follows serves the package's own calls, on arrays that are already checked.

    @cached_property
    def engine(self) -> Engine:
        """The engine. For a real device it can only price, since jobs are sent within a `call`."""
        return self._backend.engine(self._task, self._rows, self._shots, self._rng)

    @contextmanager
    def call(self, name: str, **arguments: Any) -> Iterator[tuple[Engine, np.random.Generator]]:
        """Yield the engine for one call of a user's, and that call's own randomness.

        A real device holds all the call's evaluations to one budget, and replays them if a call of
        the same name and arguments was interrupted.

        Args:
            name: What the user called.
            **arguments: All else that decides what is run.

        Yields:
            The engine and a random generator.
        """
        request = Request(name, self._task, self._shots, arguments)
        with self._backend.open(request, lambda: self.engine, self._rng) as opened:
            yield opened

    def evaluate(self, rows: Array, outputs: Outputs) -> Estimate:
        """Make one call on rows of values.

        Args:
            rows: Shaped (rows, parameters).
            outputs: Whether to give values, gradients or both.

        Returns:
            Numbers shaped (rows, outputs, the value and then the derivatives).
        """
        name = "expectation" if outputs is Outputs.VALUES else "gradient"
        check_size("The result", self._task.shape(len(rows), outputs))
        with self._running(name, rows, outputs) as engine:
            found = engine.evaluate(rows, outputs)
        _check_finite(name, found.value, found.std_error)
        return found

    def _shaped(self, rows: Array, outputs: Outputs, shape: tuple[int, ...]) -> Estimate:
        """Return the numbers of `evaluate` in a shape.

        A short exact call needs no journal and no bar, which would take longer than it does.
        """
        engine = vars(self).get("engine")
        if not isinstance(engine, ExactEngine) or len(rows) * engine.work(outputs) >= _WORTH_A_BAR:
            return self.evaluate(rows, outputs).reshaped(shape)
        check_size("The result", shape)
        found = _exact_numbers(engine, rows, outputs)
        _check_finite("expectation" if outputs is Outputs.VALUES else "gradient", found)
        return Estimate.exact(found.reshape(shape), engine.method, len(rows))

    @contextmanager
    def _running(self, name: str, rows: Array, outputs: Outputs) -> Iterator[Engine]:
        """Yield the engine for one evaluation, with a progress bar if that may be slow."""
        with (
            self.call(name, rows=rows, outputs=outputs, precision=self._precision) as (engine, _),
            np.errstate(over="ignore", invalid="ignore"),
        ):
            seconds = len(rows) * engine.work(outputs) if isinstance(engine, ExactEngine) else None
            if seconds is not None and seconds < _WORTH_A_BAR:
                yield engine
                return
            with work_bar(name.capitalize()) as work:
                work.total = seconds
                engine = self._for_precision(engine, rows, outputs)
                engine.authorise([Evaluations(rows, outputs)])
                yield engine

    def _for_precision(self, engine: Engine, rows: Array, outputs: Outputs) -> Engine:
        if self._precision is None:
            return engine
        return engine.with_precision(self._precision, rows, outputs)

    def _rows_of(self, values: Values | None) -> tuple[Array, tuple[int, ...]]:
        """Return the values as rows, and their leading axes."""
        array = as_values(self.parameters, values)
        axes = array.shape[:-1]
        return array.reshape(math.prod(axes), array.shape[-1]), axes


@np.errstate(over="ignore", invalid="ignore")
def _exact_numbers(engine: ExactEngine, rows: Array, outputs: Outputs) -> Array:
    return engine.numbers(rows, outputs)


def _check_finite(name: str, *arrays: Array) -> None:
    if not all(map(all_finite, arrays)):
        raise AccuracyError(
            f"The {name} overflows double precision; give the generators or the observable in "
            "other units."
        )


def as_shots(shots: int | None) -> int | None:
    """Return a caller's shots, checked."""
    return None if shots is None else whole_number("shots", shots, most=MAX_SHOTS)


def prepare(
    circuit: QuantumCircuit,
    observable: Generators | None = None,
    *,
    qubits: ArrayLike | None = None,
    wrt: ParameterChoice | None = None,
    state: StateLike = None,
    backend: BackendLike = "auto",
    shots: int | None = None,
    seed: Seed = None,
    **device: Unpack[DeviceOptions],
) -> Prepared:
    """Return a circuit that is ready to give values and gradients, as often as it is asked.

    Use it wherever `expectation`, `gradient` or `probabilities` would be called in a loop.

    Args:
        circuit: Any unitary circuit. A `PauliEvolutionGate` means the exact exponential.
        observable: What is measured, or a list of observables. Without any, the outputs are the
            probabilities of the outcomes.
        qubits: For probabilities, the qubits that are measured, as for `probabilities`.
        wrt: What to differentiate with respect to: a parameter, a vector, a name, or a list of
            them. By default it is `circuit.parameters`.
        state: The initial state, as a label such as `"++0"`, a circuit or a vector.
        backend: Where to run, as for `expectation`.
        shots: The shots for one number in the average measurement basis.
        seed: Seeds simulated sampling. Each call draws new shots.
        **device: As for `expectation`. Each call has the budget to itself.

    Returns:
        The prepared circuit.

    Raises:
        InputError: If an argument is malformed, or both observables and qubits are given.
        LimitError: If the circuit is too large for the backend, or for every exact engine.

    Examples:
        The gradient of a loss of the probabilities, here −ln p₁ with p₁ = sin²(θ/2):

        >>> outcomes = lg.prepare(lg.evolution_circuit("Y / 2"))
        >>> p = outcomes([np.pi / 2]).value
        >>> outcomes.vjp([np.pi / 2], [0, -1 / p[1]]).round(6)
        array([-1.])
    """
    everything = getattr(circuit, "parameters", ())
    task = task_of(circuit, observable, qubits, everything if wrt is None else wrt, state)
    is_one_output = observable is not None and is_one_operator(observable)
    prepared = Prepared(task, connect(backend, device), shots, seed, is_one_output=is_one_output)
    _ = prepared.engine  # A circuit that is too large is refused now, and not at the first call.
    return prepared


def task_of(
    circuit: QuantumCircuit,
    observable: Generators | None,
    qubits: ArrayLike | None,
    wrt: ParameterChoice | None,
    state: StateLike,
) -> Task:
    """Check a caller's description of what to run. With `wrt=None` nothing is differentiated."""
    ir = read_with_state(circuit, state)
    columns = [] if wrt is None else columns_of(ir.parameters, wrt)
    if observable is None:
        return Task(ir, [], columns, ir.measured_qubits(qubits))
    if qubits is not None:
        raise InputError("qubits belongs to probabilities; give it or an observable, but not both.")
    return Task(ir, read_observables(ir, observable), columns)
