"""Expectation values, their gradients, and their price."""

import math
from typing import Unpack

from qiskit import QuantumCircuit

from qiskit_liegen.circuits.parameters import ParameterChoice, Values, as_values
from qiskit_liegen.circuits.states import StateLike
from qiskit_liegen.devices.settings import DeviceOptions
from qiskit_liegen.engines.cost import Cost
from qiskit_liegen.engines.engine import Task
from qiskit_liegen.operators.convert import Generators, is_one_operator
from qiskit_liegen.running.backends import Backend, BackendLike, connect
from qiskit_liegen.running.prepared import Prepared, task_of
from qiskit_liegen.support.arguments import Array, Seed
from qiskit_liegen.support.errors import InputError
from qiskit_liegen.support.estimate import Estimate


def expectation(
    circuit: QuantumCircuit,
    observable: Generators,
    values: Values | None = None,
    *,
    state: StateLike = None,
    backend: BackendLike = "auto",
    shots: int | None = None,
    precision: float | None = None,
    seed: Seed = None,
    **device: Unpack[DeviceOptions],
) -> Estimate:
    """Return f(θ) = ⟨0|U(θ)† O U(θ)|0⟩, shaped like the leading axes of `values`.

    Args:
        circuit: Any unitary circuit. A `PauliEvolutionGate` means the exact exponential.
        observable: What is measured. A list of observables adds an axis after those of `values`.
        values: An array whose last axis is `circuit.parameters`, or a mapping from parameters,
            vectors or their names.
        state: The initial state, as a label such as `"++0"`, a circuit or a vector.
        backend: `"auto"` for the cheapest exact engine, or to draw shots from its probabilities;
            `"statevector"`, `"contraction"` or `"algebra"` for one of those engines; `"aer"`; a
            fake or IBM device's name, or `"least_busy"`; a `BackendV2` or a `BaseEstimatorV2`.
        shots: The shots for one number in the average measurement basis. A basis gets more of them
            the larger its variance is. None is exact on a simulator, and 1,024 on a device.
        precision: In the place of `shots`, the wanted standard error. The shots for it are worked
            out beforehand, and the error that is returned is the measured one.
        seed: Seeds simulated sampling.
        **device: `max_qpu_seconds`, `instance`, `run`, `options`, `mode` and `keep_layers`.

    Returns:
        The values with their standard errors, the shots that were taken, and the method.

    Raises:
        InputError: If an argument is malformed, or a named exact engine is given shots.
        LimitError: If the circuit is too large for the backend, or for every exact engine.
        BudgetError: If an IBM device would need more QPU time than the budget allows.
        BackendError: If the backend or one of its jobs fails.

    Examples:
        The generator X gives exp(−iθX), and so ⟨Z⟩ = cos 2θ.

        >>> circuit = lg.evolution_circuit("X")
        >>> lg.expectation(circuit, "Z", [[0.0], [np.pi / 6]]).value.round(6)
        array([1. , 0.5])
    """
    task = task_of(circuit, _given(observable), None, None, state)
    prepared, array = prepared_for(
        task, values, connect(backend, device), shots, seed, observable, precision
    )
    return prepared(array)


def gradient(
    circuit: QuantumCircuit,
    observable: Generators,
    values: Values | None = None,
    *,
    wrt: ParameterChoice | None = None,
    state: StateLike = None,
    backend: BackendLike = "auto",
    shots: int | None = None,
    precision: float | None = None,
    seed: Seed = None,
    **device: Unpack[DeviceOptions],
) -> Estimate:
    """Return ∂f/∂θ_k, with one more axis than `expectation`, over `wrt`.

    The exact engines find all derivatives of an observable in one reverse pass, which on a
    statevector is the adjoint method (Jones and Gacon, 2020, arXiv:2009.02823). Other backends
    shift parameters, as in `shift_rule`: without shots by the rule with the fewest circuits, and
    with them by the one with the least variance.

    Args:
        circuit: Any unitary circuit. A `PauliEvolutionGate` means the exact exponential.
        observable: What is measured. A list of observables adds an axis after those of `values`.
        values: An array whose last axis is `circuit.parameters`, or a mapping from parameters,
            vectors or their names.
        wrt: What to differentiate with respect to: a parameter, a vector, a name, or a list of
            them. By default it is `circuit.parameters`.
        state: The initial state, as for `expectation`.
        backend: Where to run, as for `expectation`.
        shots: The shots for one derivative in the average measurement basis, which its shifted
            circuits share. None is exact on a simulator, and 1,024 on a device.
        precision: In the place of `shots`, the wanted standard error of each derivative.
        seed: Seeds simulated sampling.
        **device: `max_qpu_seconds`, `instance`, `run`, `options`, `mode` and `keep_layers`.

    Returns:
        The derivatives with their standard errors, the shots that were taken, and the method.

    Raises:
        InputError: If an argument is malformed, a named exact engine is given shots, or the shots
            are fewer than two for each shifted circuit.
        LimitError: If the circuit is too large for the backend, or for every exact engine.
        BudgetError: If an IBM device would need more QPU time than the budget allows.
        BackendError: If the backend or one of its jobs fails.

    Examples:
        Here f = cos 2θ, whose derivative at π/4 is −2.

        >>> lg.gradient(lg.evolution_circuit("X"), "Z", [np.pi / 4]).value.round(6)
        array([-2.])
    """
    by = getattr(circuit, "parameters", ()) if wrt is None else wrt
    task = task_of(circuit, _given(observable), None, by, state)
    prepared, array = prepared_for(
        task, values, connect(backend, device), shots, seed, observable, precision
    )
    return prepared.gradient(array)


def cost(
    circuit: QuantumCircuit,
    observable: Generators | None,
    values: Values | None = None,
    *,
    gradient: bool = False,
    wrt: ParameterChoice | None = None,
    state: StateLike = None,
    backend: BackendLike = "aer",
    shots: int | None = None,
    precision: float | None = None,
    **device: Unpack[DeviceOptions],
) -> Cost:
    """Return the price of `expectation`, or of `gradient`, with these arguments. Nothing is run.

    Args:
        circuit: Any unitary circuit.
        observable: What is measured, or a list of observables. None prices `sample` and
            `probabilities`.
        values: The parameter values, as for `expectation`.
        gradient: Whether to price `gradient`, and not `expectation`.
        wrt: What a gradient is taken with respect to. By default it is `circuit.parameters`.
        state: The initial state, as for `expectation`.
        backend: Where it would run, as for `expectation`. An exact engine counts one circuit for
            each row of values, and nothing else.
        shots: The shots for one number in the average measurement basis.
        precision: In the place of `shots`, the wanted standard error of each number.
        **device: `max_qpu_seconds`, `instance`, `run`, `options`, `mode` and `keep_layers`.

    Returns:
        The circuits, shots and two-qubit gates, and on a device the jobs and QPU seconds.

    Raises:
        InputError: If an argument is malformed, or `wrt` is given without `gradient`.
        LimitError: If the circuit is too large for the backend.
        BackendError: If an IBM device's data cannot be fetched.

    Examples:
        >>> circuit = lg.evolution_circuit(["X0", "Z0 Z1"])
        >>> price = lg.cost(circuit, "Y0", [0.1, 0.2], gradient=True, shots=1000)
        >>> price.circuits, price.shots
        (4, 2000)
    """
    if wrt is not None and not gradient:
        raise InputError("wrt belongs to a gradient; add gradient=True, or leave wrt out.")
    if gradient and wrt is None:
        wrt = getattr(circuit, "parameters", ())
    task = task_of(circuit, observable, None, wrt, state)
    prepared, array = prepared_for(
        task, values, connect(backend, device), shots, None, observable, precision
    )
    return prepared.cost(array, gradient=gradient)


def _given(observable: Generators | None) -> Generators:
    if observable is None:
        raise InputError("The observable is None; for the outcomes' probabilities, use prepare.")
    return observable


def prepared_for(
    task: Task,
    values: Values | None,
    backend: Backend,
    shots: int | None,
    seed: Seed,
    observable: Generators | None = None,
    precision: float | None = None,
) -> tuple[Prepared, Array]:
    """Return a task prepared for just these values, and the values as an array."""
    array = as_values(task.ir.parameters, values)
    is_one_output = observable is not None and is_one_operator(observable)
    rows = math.prod(array.shape[:-1])
    prepared = Prepared(
        task, backend, shots, seed, rows=rows, is_one_output=is_one_output, precision=precision
    )
    return prepared, array
