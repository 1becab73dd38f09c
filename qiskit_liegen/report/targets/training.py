"""A short training of the caller's own circuit, within the report's time budget."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from qiskit_liegen.circuits.observables import for_caller
from qiskit_liegen.circuits.synthesis.writing import written_circuit
from qiskit_liegen.engines.choice import exact_engine
from qiskit_liegen.engines.engine import Outputs, Task
from qiskit_liegen.learning.fit import fit
from qiskit_liegen.learning.model import Model
from qiskit_liegen.report.targets.given import Targets
from qiskit_liegen.running.backends import connect
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.budget import ASSUMED_CORES, TimeBudget
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.formatting import counted

if TYPE_CHECKING:
    from qiskit_liegen.report.problem import Problem

_MOST_STEPS = 200
_LEAST_STEPS = 50
_MOST_STARTS = 4
_LEAST_BATCH = 4
"""With fewer steps or a smaller batch, the error would say little about the circuit."""

_OPERATIONS_IN_A_STEP = 30
"""The array operations of a step that are not the engine's."""


@dataclass(frozen=True, eq=False)
class Trained:
    """The errors of a trained model at each point, and in words how it was trained."""

    errors: Array
    method: str


def trained_on(problem: "Problem", targets: Targets) -> Trained:
    """Train the circuit, with a scale and a bias, from the problem's initial weights.

    If one observable is to serve several outputs, each output gets weights of its own.

    Raises:
        LimitError: If the time budget allows too little training.
    """
    observables = [for_caller(own) for own in problem.outputs or [problem.observable]]
    ys = [targets.y] if len(observables) == len(targets.names) else list(targets.columns.T)
    starts, options = _affordable(problem, targets.points, problem.seconds / len(ys))
    circuit = written_circuit(problem.whole)
    # Writing the circuit may order its parameters in another way, so they go by name.
    options |= {"inputs": problem.names(problem.inputs), "loss": targets.loss}
    names, rng = problem.names(problem.weights), np.random.default_rng(problem.seed)

    def best_outputs(y: Array) -> Array:
        fits = [
            fit(
                circuit,
                observables,
                targets.points,
                y,
                scale=True,
                initial=dict(zip(names, row[problem.weights], strict=True)),
                seed=rng,
                progress=False,
                **options,
            )
            for row in problem.ensemble.draw(starts, rng)
        ]
        outputs: Array = min(fits, key=lambda own: own.history.min()).predict(targets.points)
        return outputs

    method = f"up to {options['steps']} steps of {options['optimizer'].replace('adam', 'Adam')}"
    method += f" from {counted(starts, 'set')} of initial weights"
    if len(ys) > 1:
        method += ", for each output apart"
    return Trained(targets.errors(np.column_stack([best_outputs(y) for y in ys])), method)


def _affordable(problem: "Problem", points: Array, seconds: float) -> tuple[int, dict[str, Any]]:
    """Return how many fits have an estimated cost of so many seconds, and their options."""
    observables = problem.outputs or [problem.observable]
    task = Task(problem.whole, observables, problem.weights)
    engine = exact_engine("auto", task, len(points), TimeBudget(seconds))
    for_a_row = engine.work(Outputs.BOTH) / ASSUMED_CORES
    nodes = Model(problem.whole, observables, problem.inputs, connect("auto")).interpolation(points)
    rows = len(points) if nodes is None else nodes.size
    overhead = seconds_per.ARRAY_OPERATION * (_OPERATIONS_IN_A_STEP + len(problem.ir.gates))
    steps = math.floor(seconds / (overhead + rows * for_a_row))
    if steps >= _LEAST_STEPS:
        starts = min(max(steps // _MOST_STEPS, 1), _MOST_STARTS)
        return starts, {"optimizer": "L-BFGS-B", "steps": min(steps, _MOST_STEPS)}
    steps = 2 * _LEAST_STEPS
    left = seconds - steps * overhead - len(points) * engine.work(Outputs.VALUES) / ASSUMED_CORES
    if left < steps * _LEAST_BATCH * for_a_row or left <= 0:
        raise LimitError("Training it would pass the time budget; raise max_seconds.")
    return 1, {"optimizer": "adam", "steps": steps, "batch_size": int(left / (steps * for_a_row))}
