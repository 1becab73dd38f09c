"""One call that answers the three questions."""

import re
from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qiskit_liegen.circuits.from_qiskit.free_angles import with_free_angles
from qiskit_liegen.circuits.from_qiskit.reader import read
from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.circuits.observables import (
    Observable,
    ObservableLike,
    read_observable,
    read_observables,
)
from qiskit_liegen.circuits.parameters import ParameterChoice, Values
from qiskit_liegen.circuits.states import StateLike, state_before
from qiskit_liegen.operators.convert import Generators
from qiskit_liegen.operators.text.loaded import LoadedGenerators
from qiskit_liegen.report.advice import advice_for
from qiskit_liegen.report.problem import Problem
from qiskit_liegen.report.report import Report
from qiskit_liegen.report.sections import SECTIONS
from qiskit_liegen.report.targets.given import Targets
from qiskit_liegen.running.backends import BackendLike, device_of
from qiskit_liegen.support.arguments import Seed, positive_number, random_generator, time_budget
from qiskit_liegen.support.errors import InputError
from qiskit_liegen.support.formatting import counted
from qiskit_liegen.support.process_state import ONE_BLAS_THREAD
from qiskit_liegen.trainability.ensemble import Angles, as_ensemble
from qiskit_liegen.trainability.landscape import check_scales

SMOOTHNESS = 2.0
MAX_SECONDS = 2.5


def analyze(
    generators: Generators | QuantumCircuit,
    observable: ObservableLike | Sequence[ObservableLike] | None = None,
    *,
    inputs: ParameterChoice | None = None,
    data: ArrayLike | None = None,
    targets: ArrayLike | None = None,
    loss: str | None = None,
    angles: Angles | None = None,
    starts: Values | None = None,
    backend: BackendLike | None = None,
    state: StateLike = None,
    free_angles: bool = False,
    smoothness: float = SMOOTHNESS,
    max_seconds: float = MAX_SECONDS,
    seed: Seed = 0,
    num_qubits: int | None = None,
) -> Report:
    """Return a report on whether a circuit will train, what it can fit, and what it costs.

    A part that does not apply, or passes its limit, says why, and the rest still comes.

    Args:
        generators: A circuit, or generators that act once each in turn.
        observable: What is measured, which may hold projectors of any width. By default the report
            assumes a simple one, and names it. With several targets, it may be a list with one for
            each.
        inputs: The parameters that carry data; by default a vector named `x`, if there is one.
        data: One row for each point, and one column for each input.
        targets: What the model should give at each point: a number, a row of numbers or a label.
            The report then bounds its error on them, and trains it briefly.
        loss: As for `design`: `"cross_entropy"` says that numbers in `targets` are labels.
        angles: The range (low, high) of the initial weights; by default (0, 2π). Each end is a
            number, or one for each weight.
        starts: Instead of `angles`, your own rows of initial weights.
        backend: A device, for its noise and its price. Nothing is submitted to it.
        state: The initial state, as a label such as `"++0"`, a circuit or a vector.
        free_angles: Whether to take each number in a circuit's gates as a weight.
        smoothness: The Sobolev exponent of the approximation bounds; by default 2.
        max_seconds: The time budget of each part, against which its estimated cost is held. The
            variances get a few times as much. By default it is 2.5.
        seed: Seeds the estimates. The same seed gives the same report, unless it says otherwise.
        num_qubits: The width, for generators given as indexed text.

    Returns:
        The report, which prints as text and shows as HTML in a notebook.

    Raises:
        InputError: If an argument is malformed or does not fit the circuit.

    Examples:
        >>> report = lg.analyze(["X0", "Z0 Z1", "X1"], "Z0")
        >>> report.algebra.get("dimension").value
        6
        >>> report.to_dict()["trainability"]["outlook"]
        'trains'
    """
    is_circuit = isinstance(generators, QuantumCircuit)
    if is_circuit and free_angles:
        generators = with_free_angles(generators)
    ir = read(generators, num_qubits=num_qubits)
    if inputs is None and data is None:
        inputs = _default_inputs(ir)
    options = {"backend": backend, "state": state, "smoothness": smoothness}
    options |= {"max_seconds": max_seconds, "seed": seed, "targets": targets, "loss": loss}
    defaults = analyze.__kwdefaults__ or {}
    ensemble = as_ensemble(ir.parameters, inputs, data, angles, starts)
    if targets is None and loss is not None:
        raise InputError("There is a loss, but no targets; give those too.")
    wanted = None if targets is None else Targets.of(ensemble.data, targets, loss)
    observables = _observables(ir, observable, wanted)
    problem = Problem(
        ir=ir,
        state=state_before(ir, state),
        given=observables[0] if observables else None,
        ensemble=ensemble,
        device=None if backend is None else device_of(backend),
        is_circuit=is_circuit,
        has_freed_angles=free_angles,
        smoothness=positive_number("smoothness", smoothness),
        seconds=time_budget(max_seconds),
        seed=int(random_generator(seed).integers(2**63)),
        options={name: value for name, value in options.items() if value is not defaults[name]},
        targets=wanted,
        outputs=observables if len(observables) > 1 else (),
    )
    check_scales(ir, problem.given)
    # The matrices are small, and on a busy machine BLAS's threads would mostly wait for each other.
    with ONE_BLAS_THREAD:
        sections = [module.section(problem) for module in SECTIONS]
        return Report(_title(generators, problem), sections, advice_for(problem))


def _observables(ir: CircuitIR, observable: Any, targets: Targets | None) -> list[Observable]:
    """Return what is measured: nothing, one observable, or one for each of several targets."""
    if observable is None:
        return []
    if targets is None:
        return [read_observable(ir, observable)]
    observables = read_observables(ir, observable)
    if len(observables) not in (1, len(targets.names)):
        raise InputError(
            f"There are {len(observables)} observables, but the targets need "
            f"{counted(len(targets.names), 'output')}; give one observable, or one for each output."
        )
    return observables


def _title(given: object, problem: Problem) -> str:
    name = "Generators"
    if isinstance(given, QuantumCircuit):
        name = re.sub(r"^circuit-[\d-]+$", "Circuit", given.name)
    elif isinstance(given, LoadedGenerators):
        name = given.name
    sizes = {
        "qubit": problem.ir.num_qubits,
        "weight": len(problem.weights),
        "input": len(problem.inputs),
    }
    return f"{name}: " + ", ".join(counted(size, noun) for noun, size in sizes.items() if size)


def _default_inputs(ir: CircuitIR) -> list[str] | None:
    """Return the members of a vector named x, unless that leaves no weight."""
    named = [p.name for p in ir.parameters if p.name.startswith("x[")]
    return named if 0 < len(named) < len(ir.parameters) else None
