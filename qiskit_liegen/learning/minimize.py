"""Minimising an expectation value, as in VQE and QAOA."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Unpack, overload

import numpy as np
from qiskit import QuantumCircuit

from qiskit_liegen.circuits.observables import read_observable
from qiskit_liegen.circuits.parameters import Values, as_some_weights
from qiskit_liegen.circuits.passes.generic import parameter_units
from qiskit_liegen.circuits.states import StateLike, read_with_state
from qiskit_liegen.devices.settings import DeviceOptions
from qiskit_liegen.engines.cost import Cost
from qiskit_liegen.engines.engine import Engine, Evaluations, Outputs, Task
from qiskit_liegen.learning.objective import Callback, Objective, with_random_weights
from qiskit_liegen.learning.optimisers import (
    Optimiser,
    OptimiserLike,
    Schedule,
    as_learning_rate,
    as_optimiser,
    as_steps,
)
from qiskit_liegen.operators.convert import OperatorLike
from qiskit_liegen.running.backends import BackendLike, connect
from qiskit_liegen.running.prepared import Prepared, as_shots
from qiskit_liegen.support.arguments import (
    Array,
    Seed,
    flag,
    generic_row,
    random_generator,
    whole_number,
)
from qiskit_liegen.support.errors import InputError
from qiskit_liegen.support.estimate import Estimate
from qiskit_liegen.support.limits import MAX_REPEATS
from qiskit_liegen.support.progress import progress_bar

FINAL_SHOT_FACTOR = 10
"""The final value is the result, so it gets this many times the shots of a step."""

_EXACT_RESTARTS = 3
_CANDIDATES_FOR_A_RUN = 32
"""Exact values cost no shots, so several runs are made, each from one of many random points."""

_EXPECTED_STEPS = 100
"""The engine is chosen for at most so many steps, as SciPy's methods may end well before 1,000."""

_SMALL_ANGLE = 0.3
"""Half of the candidate points have angles of this size, where landscapes are seldom flat."""

_NUDGE = 0.01
"""The step, in radians, that tells whether an initial point is a saddle or a minimum."""


@dataclass(frozen=True, eq=False)
class Minimum:
    """The best weights that were found.

    Attributes:
        weights: The circuit's parameters, in its order.
        value: The observable there. With shots it is measured afresh, so it is not biased low.
        history: The value before each step of the best run.
        converged: Whether that run met its optimiser's tolerance; None if it has none.
        run_values: The value at which each run ended.
        shots: All the shots that were taken.

    Examples:
        >>> found = lg.minimize(lg.evolution_circuit(["Y / 2"]), "Z", initial=[3.0])
        >>> found.weights.round(3), found.converged
        (array([3.142]), True)
    """

    weights: Array
    value: Estimate
    history: Array
    converged: bool | None
    run_values: Array
    shots: int

    def __repr__(self) -> str:
        return f"Minimum({self.value}, {len(self.weights)} weights, {len(self.history)} steps)"


class _Energy(Objective):
    """The observable's value, as a function of all the parameters."""

    tolerance = 1e-6

    def __init__(self, engine: Engine, callback: Callback | None) -> None:
        super().__init__(engine, callback)
        self.rates = parameter_units(engine.task.ir)
        self.size = engine.task.observables[0].traceless().norm or 1.0

    def loss(self, values: Array, outputs: Outputs) -> tuple[float, Array]:
        found = self.evaluate(values[None], outputs).value.ravel()
        return float(found[0]), found[1:]

    def plan(self, values: Array, outputs: Outputs, calls: int, steps: int) -> list[Evaluations]:
        return [Evaluations(values[None], outputs, calls * steps)]

    def final(self, weights: Array) -> Estimate:
        return self.evaluate(weights[None], Outputs.VALUES, FINAL_SHOT_FACTOR)[0, 0, 0]


@dataclass(frozen=True, eq=False)
class _Run:
    weights: Array
    value: Estimate
    history: list[float]
    converged: bool | None


@overload
def minimize(
    circuit: QuantumCircuit, observable: OperatorLike, *, dry_run: Literal[True], **options: Any
) -> Cost: ...
@overload
def minimize(
    circuit: QuantumCircuit,
    observable: OperatorLike,
    *,
    dry_run: Literal[False] = ...,
    **options: Any,
) -> Minimum: ...


def minimize(  # type: ignore[misc]
    circuit: QuantumCircuit,
    observable: OperatorLike,
    *,
    initial: Values | None = None,
    optimizer: OptimiserLike | None = None,
    steps: int | None = None,
    learning_rate: float = 0.1,
    restarts: int | None = None,
    callback: Callback | None = None,
    state: StateLike = None,
    backend: BackendLike = "auto",
    shots: int | None = None,
    seed: Seed = None,
    progress: bool = True,
    dry_run: bool = False,
    **device: Unpack[DeviceOptions],
) -> Minimum | Cost:
    """Minimise ⟨0|U(θ)† O U(θ)|0⟩ over all the circuit's parameters.

    This is the task of VQE and QAOA. A run finds a local minimum, so several are made from
    different initial parameters. `reachable` gives the value below which no depth of the ansatz
    can go.

    Args:
        circuit: The ansatz.
        observable: What is minimised, such as a Hamiltonian.
        initial: The first run's initial parameters, or a mapping with some. Those of other runs
            are random; with exact values, they are the lowest of some candidates.
        optimizer: As for `fit`. By default L-BFGS-B for exact values, and Adam with shots.
        steps: Adam's steps (100), SPSA's (300), or the most iterations of SciPy's (1,000).
        learning_rate: The step size of Adam and SPSA. It falls to 0 over the second half.
        restarts: The number of runs, of which the best is kept. By default 3 for exact values
            without `initial`, and otherwise 1.
        callback: Gets the step, the weights and the value. Returning True ends that run.
        state: The initial state, as for `expectation`.
        backend: Where to run, as for `expectation`.
        shots: The shots for each value and each partial derivative. The final value gets ten times
            as many.
        seed: Seeds the initial parameters and the sampling.
        progress: Whether to show a bar when it is slow.
        dry_run: Return the price of all the runs, and run nothing.
        **device: As for `expectation`. The budget covers all the runs together.

    Returns:
        The best weights with their value, or with `dry_run` a `Cost`.

    Raises:
        InputError: If an argument is malformed, if the circuit has no parameters, or if the
            optimiser does not suit the shots or `dry_run`.
        LimitError: If the circuit is past the limits of the backend's engines.
        BudgetError: Before anything is sent, if the steps do not fit a device's budget.
        BackendError: If a device or one of its jobs fails.

    Examples:
        The lowest eigenvalue of Z + X is −√2.

        >>> found = lg.minimize(lg.evolution_circuit(["Y / 2"]), "Z + X", seed=0)
        >>> round(float(found.value.value), 4)
        -1.4142
    """
    ir = read_with_state(circuit, state)
    place = connect(backend, device)
    shots, progress = as_shots(shots), flag("progress", progress)
    if not ir.parameters:
        raise InputError("The circuit has no parameters, so there is nothing to minimise.")
    task = Task(ir, [read_observable(ir, observable)], range(len(ir.parameters)))
    given = as_some_weights(ir.parameters, initial, "initial")
    is_exact = shots is None and not place.always_samples()
    if optimizer is None:
        optimizer = "L-BFGS-B" if is_exact else "adam"
    optimiser = as_optimiser(optimizer)
    steps = as_steps(steps, optimiser)
    learning_rate = as_learning_rate(learning_rate)
    if restarts is None:
        restarts = _EXACT_RESTARTS if is_exact and initial is None else 1
    restarts = whole_number("restarts", restarts, most=MAX_REPEATS)
    rows = restarts * min(steps, _EXPECTED_STEPS)
    # The least of several noisy values is biased low.
    measures_again = restarts > 1 and not is_exact

    def plan(objective: _Energy) -> list[Evaluations]:
        (point,) = generic_row(len(given))
        runs = [
            replace(p, times=restarts * p.times) for p in optimiser.plan(objective, point, steps)
        ]
        finals = restarts + int(measures_again)
        return [*runs, Evaluations(point[None], Outputs.VALUES, finals, FINAL_SHOT_FACTOR)]

    own_seed = None if seed is None else int(random_generator(seed).integers(2**63))
    prepared = Prepared(task, place, shots, own_seed, rows=rows)
    if flag("dry_run", dry_run):
        optimiser.check_fixed_steps("A price")
        return prepared.engine.price_of(plan(_Energy(prepared.engine, None)))

    with prepared.call(
        "minimize",
        initial=given,
        seed=own_seed,
        optimizer=optimiser.name,
        steps=steps,
        learning_rate=learning_rate,
        restarts=restarts,
    ) as (engine, rng):
        objective = _Energy(engine, callback)
        runs = []
        engine.authorise(plan(objective), steps)
        schedule = Schedule(steps, learning_rate, rng, settles=True)
        for point in _initial_points(objective, given, restarts, rng):
            total = steps if optimiser.each_step else None
            with progress_bar("Minimising", total, show=progress) as objective.report:
                runs.append(_run(objective, optimiser, point, schedule))
        best = min(runs, key=lambda run: float(run.value.value))
        value = objective.final(best.weights) if measures_again else best.value
    run_values = np.array([run.value.value for run in runs])
    history = np.array(best.history)
    return Minimum(best.weights, value, history, best.converged, run_values, objective.shots)


def _initial_points(
    objective: _Energy, given: Array, count: int, rng: np.random.Generator
) -> list[Array]:
    """Return the caller's point, if any, and then random ones: the lowest of many, if exact."""
    points = [] if np.isnan(given).all() else [with_random_weights(given, rng)]
    missing = count - len(points)
    if objective.engine.shots is not None or not missing:
        return [*points, *rng.uniform(0, 2 * np.pi, (missing, len(given)))]
    shape_of_half = (missing * _CANDIDATES_FOR_A_RUN // 2, len(given))
    anywhere = rng.uniform(0, 2 * np.pi, shape_of_half)
    near_zero = rng.normal(0, _SMALL_ANGLE, shape_of_half)
    candidates = np.vstack([anywhere, near_zero])
    values = objective.evaluate(candidates, Outputs.VALUES).value.ravel()
    return [*points, *candidates[np.argsort(values)[:missing]]]


def _run(objective: _Energy, optimiser: Optimiser, point: Array, schedule: Schedule) -> _Run:
    objective.history = []
    weights, converged = optimiser.minimise(objective, point, schedule)
    run = _Run(weights, objective.final(weights), objective.history, converged)
    if not converged or objective.engine.shots is not None or not np.allclose(weights, point):
        return run
    # A point with zero gradient, such as zero angles for QAOA, need not be a minimum.
    objective.history = []
    nudge = schedule.rng.normal(0, _NUDGE, len(point))
    weights, converged = optimiser.minimise(objective, point + nudge, schedule)
    nudged = _Run(weights, objective.final(weights), objective.history, converged)
    gain = run.value.value - nudged.value.value
    return nudged if gain > objective.tolerance * objective.size else run
