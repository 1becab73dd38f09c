"""Training a model on data, on any engine."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qiskit_liegen.circuits.observables import Observable, outcome_projectors, read_observables
from qiskit_liegen.circuits.parameters import ParameterChoice, Values, as_some_weights, split_inputs
from qiskit_liegen.circuits.states import StateLike
from qiskit_liegen.devices.settings import DeviceOptions
from qiskit_liegen.engines.cost import Cost
from qiskit_liegen.engines.engine import ExactEngine, Outputs, Task
from qiskit_liegen.learning.bounds import as_bounds, check_within
from qiskit_liegen.learning.data_objective import DataObjective, Training
from qiskit_liegen.learning.examples import Examples
from qiskit_liegen.learning.losses import DataLoss, Loss, as_loss
from qiskit_liegen.learning.model import Model
from qiskit_liegen.learning.objective import (
    Callback,
    Penalty,
    Schedule,
    checked_penalty,
    with_random_weights,
)
from qiskit_liegen.learning.optimisers import OptimiserLike, as_optimiser, as_steps
from qiskit_liegen.learning.starts.fits import searched_weights
from qiskit_liegen.learning.starts.structure import SCALE_OF_RY, angle_scales
from qiskit_liegen.learning.trained import Fit
from qiskit_liegen.operators.convert import Generators, is_one_operator
from qiskit_liegen.running.backends import BackendLike, connect
from qiskit_liegen.running.prepared import Prepared, as_shots, task_of
from qiskit_liegen.support.arguments import (
    Array,
    Seed,
    finite_number,
    flag,
    generic_row,
    random_generator,
)
from qiskit_liegen.support.errors import InputError
from qiskit_liegen.support.progress import progress_bar

_PASSES_IN_A_STEP = 4
"""The cost of a gradient and a line search, in evaluations of the outputs at all the points."""


@overload
def fit(
    circuit: QuantumCircuit,
    observable: Generators | None,
    x: ArrayLike,
    y: ArrayLike,
    *,
    dry_run: Literal[True],
    **options: Any,
) -> Cost: ...
@overload
def fit(
    circuit: QuantumCircuit,
    observable: Generators | None,
    x: ArrayLike,
    y: ArrayLike,
    *,
    dry_run: Literal[False] = ...,
    **options: Any,
) -> Fit: ...


def fit(  # type: ignore[misc]
    circuit: QuantumCircuit,
    observable: Generators | None,
    x: ArrayLike,
    y: ArrayLike,
    *,
    inputs: ParameterChoice,
    loss: str | Loss | DataLoss = "squared_error",
    qubits: ArrayLike | None = None,
    scale: bool = False,
    sample_weight: ArrayLike | None = None,
    penalty: Penalty | None = None,
    initial: Values | Fit | None = None,
    bounds: Any = None,
    optimizer: OptimiserLike = "adam",
    steps: int | None = None,
    learning_rate: float = 0.05,
    batch_size: int | None = None,
    validation: tuple[ArrayLike, ArrayLike] | None = None,
    patience: int = 10,
    callback: Callback | None = None,
    state: StateLike = None,
    backend: BackendLike = "auto",
    shots: int | None = None,
    seed: Seed = None,
    progress: bool = True,
    dry_run: bool = False,
    **device: Unpack[DeviceOptions],
) -> Fit | Cost:
    """Minimise the mean loss of the outputs ⟨O⟩(x; w) on data, over the weights w.

    The squared error is the mean over the points of Σ_k (f_k − y_k)², with f_k the output for
    observable k. The cross-entropy is the mean of −ln softmax(f) at the point's label.

    If the angles are linear in x, an output is a Fourier series in x, which its values at some
    nodes fix. If the inputs have few frequencies, the circuit is run only at those nodes and
    interpolated, so a step's circuits do not grow with the data.

    Args:
        circuit: The model.
        observable: What is measured, or a list with one for each output. With None, the outputs are
            the probabilities of the outcomes.
        x: The data, one row a point and one column an input. Named columns are matched to the
            inputs' names; if they have other names, their order counts, and `predict` expects them.
        y: The targets, with a column for each observable; or for cross-entropy, labels.
        inputs: The parameters that carry data. The rest are weights.
        loss: `"squared_error"`, or `"cross_entropy"` of the softmax of the outputs, or a function
            from the outputs and the targets to a number and its gradient with respect to the
            outputs.
        qubits: Without an observable, the qubits that are measured.
        scale: Whether to train a scale and a bias on each output as well.
        sample_weight: The weight of each point in the mean loss.
        penalty: A function from the weights to a term of the loss and its gradient.
        initial: The initial weights, a mapping with some, or a `Fit` to go on from, with its scale
            and bias. By default they are the best of several random draws, each on its
            generator's own scale. With shots they are the optimum of an exact simulation, if that
            is affordable.
        bounds: A pair (low, high) for all the weights, or one for each. None is no bound.
        optimizer: `"adam"`, `"spsa"`, `"natural"`, `"least_squares"`, the name of a method of
            SciPy's, an object with Qiskit's `minimize`, or a function
            `(fun, x0, jac=…)` like SciPy's.
        steps: Adam's steps (100), SPSA's (300), or the most iterations of SciPy's (1,000).
        learning_rate: The step size of Adam, SPSA and `"natural"`. Without `initial`, it is that
            of an RY gate, and is scaled to each generator.
        batch_size: The points for one step of Adam or SPSA; by default all.
        validation: A pair (x, y), whose loss is checked once in each round through the data. The
            weights with the least are kept.
        patience: Training stops after this many validation checks without a lower loss.
        callback: Gets the step, the weights and the loss. Returning True ends the training.
        state: The initial state, as for `expectation`. It becomes part of the model's circuit.
        backend: Where to run, as for `expectation`.
        shots: The shots for each value and each partial derivative, in the average measurement
            basis.
        seed: Seeds the initial weights, the batches and the sampling.
        progress: Whether to show a bar when the fit is slow.
        dry_run: Return the price of all the steps, and run nothing.
        **device: As for `expectation`. The budget covers all the steps together.

    Returns:
        The trained model, or with `dry_run` a `Cost`.

    Raises:
        InputError: If an argument is malformed, if there is no weight, if the optimiser does not
            suit the shots, the loss, `batch_size` or `dry_run`, or if the targets lie far outside
            the observable's range without `scale`.
        LimitError: If the circuit is past the limits of the backend's engines.
        BudgetError: Before anything is sent, if the steps do not fit a device's budget.
        BackendError: If a device or one of its jobs fails.

    Examples:
        >>> circuit = lg.model_circuit(["Y / 2"])  # Its output is cos(x + θ).
        >>> x = np.linspace(0, 2 * np.pi, 20)
        >>> y = np.cos(x + 0.5)
        >>> trained = lg.fit(circuit, "Z", x, y, inputs="x", initial=[0.0], optimizer="L-BFGS-B")
        >>> trained.weights.round(3)
        array([0.5])
    """
    asked = task_of(circuit, observable, qubits, None, state)
    ir, place = asked.ir, connect(backend, device)
    columns, weights = split_inputs(ir.parameters, inputs)
    if not weights:
        raise InputError("Every parameter is an input, so there is no weight to train.")
    is_one_output = observable is not None and is_one_operator(observable)
    model = Model(ir, _outputs(asked), columns, place)
    optimiser = as_optimiser(optimizer)
    shots, progress = as_shots(shots), flag("progress", progress)
    steps = as_steps(steps, optimiser)
    learning_rate = finite_number("learning_rate", learning_rate)
    earlier = initial if isinstance(initial, Fit) else None
    names = [ir.parameters[k] for k in weights]
    given = as_some_weights(
        names, initial.weights if isinstance(initial, Fit) else initial, "initial"
    )
    limits = as_bounds(optimiser.bounds if bounds is None else bounds, len(weights))
    check_within(given, limits)
    # The search for initial weights makes many passes, so then interpolation always pays.
    passes = math.inf if np.isnan(given).all() else _PASSES_IN_A_STEP * (steps + 1)
    examples = Examples(
        model.for_passes(passes, place, shots), as_loss(loss, is_one_output), x, y, sample_weight
    )
    was_scaled = earlier is not None and bool((earlier.scale != 1).any() or earlier.bias.any())
    scale = flag("scale", scale) or was_scaled
    training = examples.training(scale, batch_size, validation, patience, limits)
    scaling = _initial_scaling(training, earlier if was_scaled else None)
    if training.batch_size:
        optimiser.check_fixed_steps("batch_size")

    task = Task(ir, model.observables, weights)
    own_seed = None if seed is None else int(random_generator(seed).integers(2**63))
    rows_in_a_step = min(len(training.data.nodes), training.batch_size or len(examples.points))
    rows = max(steps, 1) * rows_in_a_step
    prepared = Prepared(task, place, shots, own_seed, rows=rows)
    generic_values = np.append(generic_row(len(weights))[0], scaling)
    if flag("dry_run", dry_run):
        optimiser.check_fixed_steps("A price")
        rng = np.random.default_rng(0)
        objective = DataObjective(training, prepared.engine, rng, None, None)
        return prepared.engine.price_of(optimiser.plan(objective, generic_values, steps))

    held_out = training.validation
    # The number of steps is left out, so that a longer fit in a named run replays a shorter one.
    with prepared.call(
        "fit",
        inputs=columns,
        x=examples.points,
        y=examples.targets.ravel(),
        sample_weight=examples.shares,
        loss=training.loss.name,
        scale=bool(training.scaling),
        penalty=_fingerprint(penalty, len(weights)),
        initial=given,
        seed=own_seed,
        optimizer=optimiser.name,
        learning_rate=learning_rate,
        batch_size=training.batch_size,
        validation=held_out and held_out.batch.nodes,
        patience=held_out and held_out.patience,
        bounds=limits if np.isfinite(limits).any() else None,
        scaling=scaling if was_scaled else None,
    ) as (engine, rng):
        objective = DataObjective(training, engine, rng, callback, penalty)
        engine.authorise(optimiser.plan(objective, generic_values, steps), steps)
        schedule = Schedule(steps, learning_rate, rng)
        start, schedule, is_warm_started = _start(objective, given, scaling, schedule)
        total = steps if optimiser.each_step else None
        with progress_bar("Fitting", total, show=progress) as objective.report:
            values, converged = optimiser.minimise(objective, start, schedule)
        objective.validate(values)
        if held_out and held_out.best is not None and not np.array_equal(held_out.best, values):
            values, converged = held_out.best, None
        is_exact = isinstance(engine, ExactEngine)
        last = objective.whole_loss(values, Outputs.VALUES)[0] if is_exact else None
    scales, biases = objective.scale_and_bias(values)
    return Fit(
        weights=values[: len(weights)],
        history=np.array(objective.history),
        converged=converged,
        scale=scales,
        bias=biases,
        validation_history=np.array(held_out.history if held_out else []),
        classes=training.loss.classes,
        columns=examples.columns,
        shots=objective.shots,
        loss=last,
        is_warm_started=is_warm_started,
        _model=model,
        _is_one_output=is_one_output,
        _backend=place,
        _center=np.zeros(len(columns)),
        _factor=np.ones(len(columns)),
        _shots=shots,
        _rng=rng,
    )


def _outputs(task: Task) -> Sequence[Observable]:
    """Return the observables, or else those whose values are the outcomes' probabilities."""
    if task.qubits is None:
        return task.observables
    return read_observables(task.ir, outcome_projectors(task.qubits, task.ir.num_qubits))


def _initial_scaling(training: Training, earlier: Fit | None) -> Array:
    """Return the first values of the trained scale and bias, which are an earlier fit's if any."""
    if training.scaling is None:
        return np.zeros(0)
    if earlier is None:
        return training.scaling.initial
    if len(earlier.scale) != len(training.model.observables):
        raise InputError(f"initial is a Fit of {len(earlier.scale)} output(s), unlike this model.")
    return training.scaling.values_for(earlier.scale, earlier.bias)


def _start(
    objective: DataObjective, given: Array, scaling: Array, schedule: Schedule
) -> tuple[Array, Schedule, bool]:
    """Return the initial values, the schedule from there, and whether it is a warm start."""
    model = objective.training.model
    scales, is_unspecified = angle_scales(model.ir)[model.weights], np.isnan(given).all()
    rng = schedule.rng.spawn(1)[0]  # A replay skips the search, and must draw the same after it.

    def choose() -> list[Any]:
        searched = searched_weights(objective, scales, scaling, rng) if is_unspecified else None
        values, is_warm = searched or (
            np.append(with_random_weights(given, scales, rng), scaling),
            False,
        )
        return [objective.within_bounds(values).tolist(), is_warm]

    values, is_warm = objective.engine.remembered(choose)
    if is_unspecified:
        step_sizes = np.append(SCALE_OF_RY / np.abs(scales), np.ones(len(scaling)))
        schedule = replace(schedule, step_sizes=step_sizes)
    return np.array(values), schedule.warm() if is_warm else schedule, is_warm


def _fingerprint(penalty: Penalty | None, count: int) -> str | None:
    """Return the penalty at a fixed point, which identifies it in the journal."""
    if penalty is None:
        return None
    return f"{checked_penalty(penalty, np.linspace(0.5, 1.5, count))[0]:.9g}"
