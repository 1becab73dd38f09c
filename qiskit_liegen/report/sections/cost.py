"""What one gradient costs on an IBM processor, by the same quote as `cost` and `fit`."""

from dataclasses import replace

import numpy as np

from qiskit_liegen.devices.device import DEFAULT_SHOTS
from qiskit_liegen.devices.prices.unrouted import UnroutedExecutor
from qiskit_liegen.devices.settings import Settings
from qiskit_liegen.devices.simulators.fake import SimulatedExecutor
from qiskit_liegen.engines.cost import Cost
from qiskit_liegen.engines.engine import Outputs, Task
from qiskit_liegen.learning.model import Model
from qiskit_liegen.report.facts import Fact, Section
from qiskit_liegen.report.problem import COSTLY_STATE, Problem
from qiskit_liegen.running.backends import connect
from qiskit_liegen.shifts.executor import Executor
from qiskit_liegen.shifts.outcomes import shift_engine
from qiskit_liegen.support.arguments import generic_row
from qiskit_liegen.support.attempts import attempt
from qiskit_liegen.support.budget import TimeBudget
from qiskit_liegen.support.estimate import ESTIMATE, EXACT, LOWER

_MAIN_KEYS = ("circuits", "two_qubit_gates", "shots", "qpu_seconds")

_EASY_SECONDS = 1.0
"""A circuit is called classically easy if one exact value has at most this estimated cost."""

_MOST_PLANNED_DERIVATIVES = 100_000
"""More data is priced as several calls of this size."""


def section(problem: Problem) -> Section:
    """Return the price of one gradient in the weights, or with data of one step of `fit`."""
    part = Section("cost", "What a gradient costs", main_keys=_MAIN_KEYS)
    part.headline, part.hidden = ("two_qubit_gates", "qpu_seconds"), {"classical_engine"}
    if not problem.ir.rotations or not problem.weights:
        return part
    unrouted = UnroutedExecutor()
    executor: Executor = unrouted
    if problem.device is not None:
        executor = SimulatedExecutor(problem.device, Settings(), np.random.default_rng(0))
    priced = problem
    if problem.has_costly_state:
        priced = replace(problem, state=problem.state.with_steps([]), given=problem.observable)
        part.notes.append(f"The gates that prepare the state are left out. {COSTLY_STATE}")
    quote = attempt(lambda: _price(priced, executor))
    if (cost := quote.value) is None:
        part.notes.append(str(quote.error))
        part.verdict = "The cost of a gradient is not known, for the reason given below."
        return part
    is_routed = problem.device is not None
    where = f"on {problem.device.name}" if problem.device is not None else "before routing"
    gates_mark = LOWER if unrouted.has_wide_gates or problem.has_costly_state else EXACT
    time_mark = ESTIMATE if is_routed and not problem.has_costly_state else LOWER
    part.facts = [
        Fact("circuits", "Circuits for a gradient", cost.circuits, EXACT),
        Fact("two_qubit_gates", f"Two-qubit gates {where}", cost.two_qubit_gates, gates_mark),
        Fact("shots", "Shots in all", cost.shots, EXACT),
        Fact(
            "qpu_seconds",
            "QPU seconds for a gradient",
            float(cost.qpu_seconds),
            time_mark,
            digits=3,
        ),
    ]
    part.notes.append(
        "Each shifted circuit counts once in each measurement basis, and gets at least two shots. "
        "The time follows IBM's rule of thumb."
    )
    if not is_routed:
        part.notes.append("A device adds gates to connect distant qubits; give one as the backend.")
    part.verdict = _sentence(problem, cost)
    if (engine := _quick_engine(problem)) is not None:
        part.facts.append(Fact("classical_engine", "Exact on a laptop, by", engine))
        part.verdict += (
            f" The circuit is classically easy: the {engine} engine gives its loss exactly."
        )
    return part


def _quick_engine(problem: Problem) -> str | None:
    """Return the exact engine that takes at most a moment for one value, if there is one."""
    engine = problem.landscape.quick_engine(TimeBudget(problem.seconds))
    if engine is None or engine.work(Outputs.VALUES) > _EASY_SECONDS:
        return None
    return engine.method


def _price(problem: Problem, executor: Executor) -> Cost:
    ensemble, count = problem.ensemble, len(problem.ir.parameters)
    engine = shift_engine(
        Task(problem.whole, [problem.observable], problem.weights), executor, None
    )
    rows = generic_row(count)
    if ensemble.data is None:
        return engine.price(rows, Outputs.GRADIENTS)
    # As in `fit`, a step takes the values too, and few nodes may stand for all the data.
    model = Model(problem.whole, [problem.observable], ensemble.inputs, connect("auto"))
    nodes = model.interpolation(ensemble.data)
    points = ensemble.data if nodes is None else nodes.nodes
    planned = points[: max(_MOST_PLANNED_DERIVATIVES // len(problem.weights), 1)]
    rows = model.rows(planned, rows[0, ensemble.weights])
    calls, rest = divmod(len(points), len(planned))
    return engine.price(rows, Outputs.BOTH) * calls + engine.price(rows[:rest], Outputs.BOTH)


def _sentence(problem: Problem, cost: Cost) -> str:
    if not cost.circuits:
        return "A gradient needs no circuit, since no weight reaches the observable."
    gradient = "one gradient" if problem.ensemble.data is None else "one gradient over all the data"
    device = "an IBM processor" if problem.device is None else problem.device.name
    shots = f"{DEFAULT_SHOTS:,} shots per derivative"
    if problem.landscape.bases > 1:
        shots += " and basis"
    return f"The QPU time is for {gradient} on {device}, at {shots}."
