"""Minimising an expectation value, as in VQE and QAOA."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qiskit_liegen.circuits.parameters import Values, as_some_weights
from qiskit_liegen.circuits.passes.generic import parameter_units
from qiskit_liegen.circuits.states import StateLike
from qiskit_liegen.devices.settings import DeviceOptions
from qiskit_liegen.engines.cost import Cost
from qiskit_liegen.engines.engine import Evaluations, Outputs, Task
from qiskit_liegen.learning.bounds import as_bounds, check_within
from qiskit_liegen.learning.objective import Callback, Schedule, Stopped, takes
from qiskit_liegen.learning.optimisers import Optimiser, OptimiserLike, as_optimiser, as_steps
from qiskit_liegen.learning.output_losses import (
    FINAL_SHOT_FACTOR,
    CircuitLoss,
    ConditionalValueAtRisk,
    Criterion,
    OutputLoss,
)
from qiskit_liegen.learning.starts.descents import Descent
from qiskit_liegen.learning.starts.landscapes import SEARCHED_ROWS
from qiskit_liegen.learning.starts.minima import choose_starts
from qiskit_liegen.operators.convert import Generators, is_one_operator
from qiskit_liegen.running.backends import BackendLike, connect
from qiskit_liegen.running.prepared import Prepared, as_shots, task_of
from qiskit_liegen.support.arguments import (
    Array,
    Seed,
    check_size,
    finite_number,
    flag,
    generic_row,
    random_generator,
    whole_number,
)
from qiskit_liegen.support.errors import InputError
from qiskit_liegen.support.estimate import Estimate
from qiskit_liegen.support.limits import MAX_REPEATS
from qiskit_liegen.support.progress import progress_bar

_OWN_OPTIMISERS_RESTARTS = 3

_EXPECTED_STEPS = 100
"""The engine is chosen for at most this many steps, as SciPy's methods often end early."""


@dataclass(frozen=True, eq=False)
class Minimum:
    """The best weights that were found.

    Attributes:
        weights: The circuit's parameters, in its order.
        value: The observable or the loss there. With shots it is measured afresh, so it is not
            biased low.
        history: The value before each step of the best run.
        converged: Whether that run ended at a local minimum: it met its optimiser's tolerance, and
            perturbed restarts ended no lower. None if there is no tolerance, or with shots.
        run_values: The value at which each run ended, with those of the search for initial
            parameters. Among minima that tie within 1e-6 of the loss's scale, the one with the
            smallest angles is refined, so another entry can be that much below `value`.
        shots: All the shots that were taken.
        is_warm_started: Whether the backend's run began at the optimum of an exact simulation.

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
    is_warm_started: bool = False

    def __repr__(self) -> str:
        sizes = f"{len(self.weights)} weights, {len(self.history)} steps"
        start = ", from an exact simulation's optimum" if self.is_warm_started else ""
        return f"Minimum({self.value}, {sizes}{start})"


@dataclass(frozen=True, eq=False)
class _Run:
    weights: Array
    value: Estimate
    history: list[float]
    converged: bool | None


@overload
def minimize(
    circuit: QuantumCircuit,
    observable: Generators | None = ...,
    *,
    dry_run: Literal[True],
    **options: Any,
) -> Cost: ...
@overload
def minimize(
    circuit: QuantumCircuit,
    observable: Generators | None = ...,
    *,
    dry_run: Literal[False] = ...,
    **options: Any,
) -> Minimum: ...


def minimize(  # type: ignore[misc]
    circuit: QuantumCircuit,
    observable: Generators | None = None,
    *,
    loss: OutputLoss | None = None,
    cvar: float | None = None,
    qubits: ArrayLike | None = None,
    initial: Values | Minimum | None = None,
    bounds: Any = None,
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
    """Minimise ⟨0|U(θ)† O U(θ)|0⟩, or any loss of the outputs, over all the circuit's parameters.

    This is the task of VQE and QAOA. A run finds a local minimum, so by default many are made, for
    as long as they are cheap and still improve. They start from zero, from random points on each
    generator's own scale, and for repeated layers from the optimum with one layer fewer. With
    shots, that search runs on an exact simulation if one is affordable, and the backend goes on
    from there.

    Args:
        circuit: The ansatz.
        observable: What is minimised, such as a Hamiltonian. With `loss` it may be a list, or None
            for the probabilities of the outcomes.
        loss: A function from the outputs, as `prepare` gives them, to a number and its gradient
            with respect to them.
        cvar: For a diagonal observable, minimise the mean of this lowest share of its outcomes.
        qubits: For a loss of probabilities, the qubits that are measured.
        initial: The first run's initial parameters, a mapping with some, or an earlier result.
        bounds: A pair (low, high) for all the parameters, or one for each. None is no bound.
        optimizer: As for `fit`. By default quasi-Newton for exact values, and Adam with shots.
        steps: Adam's steps (100), those of SPSA or `"natural"` (300), or the most iterations of
            SciPy's (1,000).
        learning_rate: The step size of Adam, SPSA and `"natural"`. It falls to 0 over the second
            half. Without `initial`, it is that of an RY gate, and is scaled to each generator.
        restarts: The number of runs, of which the best is kept. With `initial` or shots it is 1,
            and with an `optimizer` or `steps` of your own, 3.
        callback: Gets the step, the weights and the value. Returning True ends that run.
        state: The initial state, as for `expectation`.
        backend: Where to run, as for `expectation`.
        shots: The shots for each value and each partial derivative, in the average measurement
            basis. The final value gets ten times as many.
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
    place = connect(backend, device)
    shots, progress = as_shots(shots), flag("progress", progress)
    task, criterion = _task_and_criterion(circuit, observable, qubits, state, loss, cvar)
    earlier = initial.weights if isinstance(initial, Minimum) else initial
    given = as_some_weights(task.ir.parameters, earlier, "initial")
    is_exact = shots is None and not place.always_samples()
    is_default = optimizer is None and steps is None and restarts is None
    if optimizer is None:
        optimizer = "L-BFGS-B" if is_exact else "adam"
    optimiser = as_optimiser(optimizer)
    limits = as_bounds(optimiser.bounds if bounds is None else bounds, len(given))
    check_within(given, limits)
    steps = as_steps(steps, optimiser)
    learning_rate = finite_number("learning_rate", learning_rate)
    if restarts is None:
        is_one_run = is_default or not is_exact or initial is not None
        restarts = 1 if is_one_run else _OWN_OPTIMISERS_RESTARTS
    restarts = whole_number("restarts", restarts, most=MAX_REPEATS)
    # The least of several noisy values is biased low.
    measures_again = restarts > 1 and not is_exact

    def plan(objective: CircuitLoss) -> list[Evaluations]:
        (point,) = generic_row(len(given))
        runs = [
            replace(p, times=restarts * p.times) for p in optimiser.plan(objective, point, steps)
        ]
        finals = restarts + int(measures_again)
        return [*runs, Evaluations(point[None], Outputs.VALUES, finals, FINAL_SHOT_FACTOR)]

    rows = restarts * min(steps, _EXPECTED_STEPS)
    rows = SEARCHED_ROWS if is_default and is_exact and initial is None else rows
    own_seed = None if seed is None else int(random_generator(seed).integers(2**63))
    prepared = Prepared(task, place, shots, own_seed, rows=rows)
    if flag("dry_run", dry_run):
        optimiser.check_fixed_steps("A price")
        return prepared.engine.price_of(plan(CircuitLoss(prepared.engine, criterion, None)))

    with prepared.call(
        "minimize",
        initial=given,
        seed=own_seed,
        optimizer=optimiser.name,
        steps=steps,
        learning_rate=learning_rate,
        restarts=restarts,
        bounds=limits if np.isfinite(limits).any() else None,
        loss=criterion.fingerprint(task),
    ) as (engine, rng):
        objective = CircuitLoss(engine, criterion, callback)
        engine.authorise(plan(objective), steps)
        from_minima = is_default or not is_exact
        with progress_bar("Searching", None, show=progress) as report:
            starts = choose_starts(
                engine, criterion, given, limits, rng, restarts, from_minima, report
            )
        objective.rates, objective.size = parameter_units(task.ir), starts.loss_size
        objective.limits = limits
        schedule = Schedule(steps, learning_rate, rng, settles=True, step_sizes=starts.step_sizes)
        schedule = schedule.warm() if starts.is_warm and not is_exact else schedule
        # With exact values, the search's own descents count as runs.
        descents = starts.descents if is_exact else []
        search_path, others = next(iter(descents), None), descents[1:]
        runs = []
        for point in starts.points:
            total = steps if optimiser.each_step else None
            with progress_bar("Minimising", total, show=progress) as objective.report:
                runs.append(_run(objective, optimiser, point, search_path, schedule))
        best = min(runs, key=lambda run: float(run.value.value))
        value = objective.final(best.weights) if measures_again else best.value
    run_values = np.array([*(run.value.value for run in runs), *(own.value for own in others)])
    history, spent = np.array(best.history), objective.shots
    return Minimum(best.weights, value, history, best.converged, run_values, spent, starts.is_warm)


def _task_and_criterion(
    circuit: QuantumCircuit,
    observable: Generators | None,
    qubits: ArrayLike | None,
    state: StateLike,
    loss: OutputLoss | None,
    cvar: float | None,
) -> tuple[Task, Criterion]:
    """Check what a caller wants minimised."""
    task = task_of(circuit, observable, qubits, None, state)
    if not task.ir.parameters:
        raise InputError("The circuit has no parameters, so there is nothing to minimise.")
    task = replace(task, wrt=range(len(task.ir.parameters)))
    is_one_output = observable is not None and is_one_operator(observable)
    if loss is not None:
        if cvar is not None or not callable(loss) or not takes(loss, 1):
            raise InputError("loss must be a function of the outputs, and excludes cvar.")
        check_size("The outputs", (task.num_outputs,))
        return task, Criterion(loss, () if is_one_output else (task.num_outputs,))
    if not is_one_output:
        raise InputError("Give one observable to minimise, or a loss of the outputs.")
    if cvar is None:
        return task, Criterion(None)
    risk = ConditionalValueAtRisk.of(task.observables[0], cvar)
    return replace(task, observables=[], qubits=risk.qubits), Criterion(risk, risk.costs.shape)


def _run(
    objective: CircuitLoss,
    optimiser: Optimiser,
    point: Array,
    search_path: Descent | None,
    schedule: Schedule,
) -> _Run:
    """Run an optimiser from a point. The history begins with the search's path to that point."""
    objective.history = []
    try:
        if search_path is not None:
            for weights, value in zip(
                search_path.points[:-1], search_path.values[:-1], strict=True
            ):
                objective.note_step(weights, float(value))
        weights, converged = optimiser.minimise(objective, point, schedule)
    except Stopped as stop:
        weights, converged = stop.values, None
    return _Run(weights, objective.final(weights), objective.history, converged)
