"""Expectation values, their gradients, and their price."""

import math
from dataclasses import replace
from typing import Unpack

import numpy as np
from qiskit import QuantumCircuit

from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.parameters import ParameterChoice, Values, as_values, columns_of
from qiskit_liegen.devices.ibm.request import Request
from qiskit_liegen.devices.settings import DeviceOptions
from qiskit_liegen.engines.cost import Cost
from qiskit_liegen.engines.engine import Evaluations, ExactEngine, Outputs, Task
from qiskit_liegen.operators.convert import Generators, is_one_operator
from qiskit_liegen.running.backends import Backend, BackendLike, connect
from qiskit_liegen.shifts.engine import wanted_numbers
from qiskit_liegen.support.arguments import Array, Seed, check_size, whole_number
from qiskit_liegen.support.errors import AccuracyError, InputError
from qiskit_liegen.support.estimate import Estimate
from qiskit_liegen.support.limits import MAX_SHOTS
from qiskit_liegen.support.progress import work_bar


def expectation(
    circuit: QuantumCircuit,
    observable: Generators,
    values: Values | None = None,
    *,
    backend: BackendLike = "auto",
    shots: int | None = None,
    seed: Seed = None,
    **device: Unpack[DeviceOptions],
) -> Estimate:
    """Return f(θ) = ⟨0|U(θ)† O U(θ)|0⟩, shaped like the leading axes of `values`.

    Args:
        circuit: Any unitary circuit. A `PauliEvolutionGate` means the exact exponential.
        observable: What is measured. A list of observables adds an axis after those of `values`.
        values: An array whose last axis is `circuit.parameters`, or a mapping from parameters,
            vectors or their names.
        backend: `"auto"` for the cheapest exact engine, or with shots for sampling on Aer;
            `"statevector"`, `"contraction"` or `"algebra"` for one of those engines; `"aer"`; a
            fake or IBM device's name, or `"least_busy"`; a `BackendV2` or a `BaseEstimatorV2`.
        shots: The shots for one number in one measurement basis. None is exact on a simulator,
            and 1,024 on a device.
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
    return _at_values(circuit, observable, values, None, connect(backend, device), shots, seed)


def gradient(
    circuit: QuantumCircuit,
    observable: Generators,
    values: Values | None = None,
    *,
    wrt: ParameterChoice | None = None,
    backend: BackendLike = "auto",
    shots: int | None = None,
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
        wrt: What to derive by: a parameter, a vector, a name, or a list of them. By default it is
            `circuit.parameters`.
        backend: Where to run, as for `expectation`.
        shots: The shots for one derivative in one measurement basis, which its shifted circuits
            share. None is exact on a simulator, and 1,024 on a device.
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
        Here f = cos 2θ, whose slope at π/4 is −2.

        >>> lg.gradient(lg.evolution_circuit("X"), "Z", [np.pi / 4]).value.round(6)
        array([-2.])
    """
    by = getattr(circuit, "parameters", ()) if wrt is None else wrt
    return _at_values(circuit, observable, values, by, connect(backend, device), shots, seed)


def cost(
    circuit: QuantumCircuit,
    observable: Generators,
    values: Values | None = None,
    *,
    gradient: bool = False,
    wrt: ParameterChoice | None = None,
    backend: BackendLike = "aer",
    shots: int | None = None,
    **device: Unpack[DeviceOptions],
) -> Cost:
    """Return the price of `expectation`, or of `gradient`, with these arguments. Nothing is run.

    Args:
        circuit: Any unitary circuit.
        observable: What is measured, or a list of observables.
        values: The parameter values, as for `expectation`.
        gradient: Whether to price `gradient`, and not `expectation`.
        wrt: What a gradient derives by. By default it is `circuit.parameters`.
        backend: Where it would run, as for `expectation`. An exact engine counts one circuit for
            each row of values, and nothing else.
        shots: The shots for one number in one measurement basis.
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
    prices: list[Cost] = []
    quoting = replace(connect(backend, device), prices=prices)
    _at_values(circuit, observable, values, wrt, quoting, shots, None)
    return sum(prices, Cost())


def measure(
    task: Task, rows: Array, outputs: Outputs, backend: Backend, shots: int | None, seed: Seed
) -> Estimate:
    """Make one call, and return numbers shaped (rows, observables, outputs)."""
    shots = as_shots(shots)
    name = "expectation" if outputs is Outputs.VALUES else "gradient"
    wanted = wanted_numbers(task, outputs)
    check_size("The result", (len(rows), len(task.observables), len(wanted)))
    request = Request(name, task, [rows, wanted, shots])
    with (
        work_bar(name.capitalize()) as work,
        backend.open(request, len(rows), shots, seed) as (engine, _),
    ):
        if isinstance(engine, ExactEngine):
            work.total = len(rows) * engine.work(outputs)
        engine.authorise([Evaluations(rows, outputs)])
        with np.errstate(over="ignore", invalid="ignore"):
            found = engine.evaluate(rows, outputs)
    if not (np.isfinite(found.value).all() and np.isfinite(found.std_error).all()):
        raise AccuracyError(
            f"The {name} overflows double precision; give the generators or the observable in "
            "other units."
        )
    return found


def as_shots(shots: int | None) -> int | None:
    """Return a caller's shots, checked."""
    return None if shots is None else whole_number("shots", shots, most=MAX_SHOTS)


def _at_values(
    circuit: QuantumCircuit,
    observable: Generators,
    values: Values | None,
    wrt: ParameterChoice | None,
    backend: Backend,
    shots: int | None,
    seed: Seed,
) -> Estimate:
    """Return the values, or with `wrt` the derivatives, in the caller's shape."""
    ir = read_circuit(circuit)
    array = as_values(ir.parameters, values)
    shape = array.shape[:-1]
    rows = array.reshape(math.prod(shape), array.shape[-1])
    task = Task(ir, ir.observables(observable))
    if not is_one_operator(observable):
        shape += (len(task.observables),)
    if wrt is None:
        return measure(task, rows, Outputs.VALUES, backend, shots, seed).reshaped(shape)
    task = replace(task, wrt=columns_of(ir.parameters, wrt))
    found = measure(task, rows, Outputs.GRADIENTS, backend, shots, seed)
    return found.reshaped((*shape, len(task.wrt)))
