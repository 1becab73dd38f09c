"""The statevector engine: which qubits and which basis states to simulate."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
import psutil

from qiskit_liegen.circuits.amplitudes import Amplitudes
from qiskit_liegen.circuits.angle_map import AngleMap
from qiskit_liegen.circuits.ir import CircuitIR, Rotation
from qiskit_liegen.circuits.observables import (
    Observable,
    ProjectorTerm,
    is_constant,
    outline,
    pauli_part,
    projectors_of,
)
from qiskit_liegen.circuits.passes.blocks import merge_shared
from qiskit_liegen.circuits.passes.cone import active_qubits, light_cone
from qiskit_liegen.circuits.passes.ladders import without_ladders
from qiskit_liegen.circuits.passes.tapering import tapered
from qiskit_liegen.engines.cones import COMFORTABLE_WIDTH, check_statevector_width, split_by_cones
from qiskit_liegen.engines.engine import ExactEngine, Task
from qiskit_liegen.engines.statevector.layers import layered
from qiskit_liegen.engines.statevector.listed import SparseOperator, as_real, fused
from qiskit_liegen.engines.statevector.operations import pauli_operator
from qiskit_liegen.engines.statevector.products import product_operator
from qiskit_liegen.engines.statevector.readouts import (
    Expectations,
    Hermitian,
    OperatorSum,
    Probabilities,
    ProjectorOperator,
)
from qiskit_liegen.engines.statevector.sector import MAX_SECTOR_QUBITS, Sector, basis_states
from qiskit_liegen.engines.statevector.simulation import (
    Evolution,
    Loading,
    StateSimulation,
    first_wanted,
)
from qiskit_liegen.engines.statevector.small.joined import SmallSimulation, with_small_joined
from qiskit_liegen.engines.statevector.sweep import Series
from qiskit_liegen.operators.pauli.flips import flips_of
from qiskit_liegen.operators.pauli.strings import IDENTITY, mask_of
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.attempts import attempt
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.limits import MAX_SECTOR_STATES, MAX_STATE_BYTES, MAX_WIDE_SECTOR_STATES

_LEAST_SECTOR_QUBITS = 8
"""On fewer qubits, listing the reachable states takes longer than it saves."""

_LEAST_TAPERED_QUBITS = 12
"""On fewer qubits, the further passes of a tapered circuit take longer than its half saves."""

_SECTOR_SHARE = 4
"""A listed state costs more, so there must be this many times fewer than in all."""

_MOST_FLIPS_FOR_A_QUBIT = 4
"""An observable that flips bits in no more ways, as a lattice's does, has a small matrix."""

_SERIES_COPIES = 4
"""The further states that a Chebyshev series holds while it runs."""

_BYTES_FOR_AN_AMPLITUDE = 16
_MEMORY_SHARE = 0.75
"""The share of the machine's memory that states may take, which leaves room for all else."""


class StatevectorEngine(ExactEngine):
    """Simulations that hold their states, from which shots can be drawn on any number of qubits."""

    def __init__(self, task: Task, parts: Sequence[tuple[StateSimulation, Sequence[int]]]) -> None:
        super().__init__(task, "statevector", parts)

    def sample(self, rows: Array, shots: int, rng: np.random.Generator) -> Array:
        """Return the bits of some shots of each row, shaped (rows, shots, qubits)."""
        ((simulation, _),) = self.parts
        assert isinstance(simulation, StateSimulation)
        return simulation.sample(rows, shots, rng)


def statevector_engine(task: Task) -> ExactEngine:
    """Prepare one statevector for all the outputs, or else one for each narrow light cone.

    Raises:
        LimitError: If neither fits.
    """
    joint = attempt(lambda: joint_engine(task), LimitError)
    return engine_by_cones(task) if joint.error and task.is_of_strings else joint.result()


def joint_engine(task: Task, most_states: int = MAX_SECTOR_STATES) -> ExactEngine:
    """Prepare one statevector on the light cone of all the outputs."""
    if task.qubits is not None:
        return StatevectorEngine(
            task, [(_on_light_cone(task, most_states), range(task.num_outputs))]
        )
    served = [k for k, observable in enumerate(task.observables) if not is_constant(observable)]
    varying = replace(task, observables=[task.observables[index].traceless() for index in served])
    return StatevectorEngine(
        task, [(_on_light_cone(varying, most_states), served)] if served else []
    )


def engine_by_cones(task: Task, most_states: int = MAX_SECTOR_STATES) -> ExactEngine:
    """Prepare a statevector for each group of Pauli strings that has a narrow light cone."""
    parts = [
        (_simulation(Task(cone, [terms], task.wrt), most_states), [index])
        for index, observable in enumerate(map(pauli_part, task.observables))
        for cone, terms in split_by_cones(task.ir, observable.traceless(), COMFORTABLE_WIDTH)
    ]
    return StatevectorEngine(task, parts)


def final_states(ir: CircuitIR, most_states: int = MAX_SECTOR_STATES) -> StateSimulation:
    """Prepare the state of all a circuit's qubits, for `states`.

    Args:
        most_states: The reachable basis states that may be listed in the place of all. With 0,
            the states are whole statevectors.
    """
    return _simulation(Task(ir, [], (), tuple(range(ir.num_qubits))), most_states)


def whole_statevector(ir: CircuitIR, observables: Sequence[Observable]) -> StateSimulation:
    """Prepare some observables on all the basis states of their light cone, for `variances`."""
    return _on_light_cone(Task(ir, observables), 0)


def _on_light_cone(task: Task, most_states: int) -> StateSimulation:
    """Simulate just the gates and the qubits that can change the outputs."""
    ir, loaded = task.ir, task.ir.amplitudes
    measured = outline(task.observables, ir.num_qubits)
    if task.qubits is not None:
        measured = PauliSum({(0, mask_of(task.qubits)): 1.0}, ir.num_qubits)
    gates = light_cone(ir.with_steps(ir.gates), measured).steps
    qubits = sorted({*active_qubits(gates, measured), *(loaded.qubits if loaded else ())})
    width = max(len(qubits), 1)
    if width > MAX_SECTOR_QUBITS and task.qubits is None:  # Other engines do better there.
        check_statevector_width(width)
    places = {qubit: k for k, qubit in enumerate(qubits)}
    narrow = CircuitIR(
        width,
        ir.parameters,
        tuple(step.placed(places, width) for step in gates),
        amplitudes=loaded and replace(loaded, qubits=tuple(places[q] for q in loaded.qubits)),
    )
    observables = [observable.placed(places, width) for observable in task.observables]
    outcomes = task.qubits and tuple(places[qubit] for qubit in task.qubits)
    return _simulation(Task(narrow, observables, task.wrt, outcomes), most_states)


def _simulation(task: Task, most_states: int) -> StateSimulation:
    """Simulate the basis states that the gates reach if those are few, and otherwise all.

    Unless `most_states` is 0, which asks for the whole state, conserved strings remove qubits.
    """
    ir, width = task.ir, task.ir.num_qubits
    gates = merge_shared(without_ladders(ir.with_steps(ir.gates)))
    most = min(most_states, 2**width // _SECTOR_SHARE)
    if width > MAX_SECTOR_QUBITS:
        most = min(most, MAX_WIDE_SECTOR_STATES)
    terms = (term for observable in task.observables for term in projectors_of(observable))
    # Between a projector and a string on other qubits, the state could leave the list.
    can_list = all(term.outcome is not None or term.string == IDENTITY for term in terms)
    simulation = None
    if most and can_list and width >= _LEAST_SECTOR_QUBITS:
        simulation = attempt(lambda: _in_sector(task, gates, most), LimitError).value
    if simulation is None:
        check_statevector_width(width)
        can_taper = task.is_of_strings and ir.amplitudes is None and width >= _LEAST_TAPERED_QUBITS
        if most_states and can_taper:
            gates, observables = tapered(gates, list(map(pauli_part, task.observables)))
            task = Task(gates, observables, task.wrt)
        simulation = _on_all_states(task, gates)
    for operation in simulation.evolution.operations:
        if isinstance(operation, Series):
            # A series' cost grows with its angle, so estimate it for parameters of about π.
            angle = simulation.angles.rotations[operation.columns[0]].angle
            rate = sum(abs(derivative or 1.0) for derivative in angle.derivatives.values())
            operation.typical_angle = abs(angle.offset) + math.pi * rate
    return simulation


def _in_sector(task: Task, gates: CircuitIR, most_states: int) -> StateSimulation:
    loading, first = None, basis_states([0], gates.num_qubits)
    if (loaded := task.ir.amplitudes) is not None:
        chosen, first = _loaded_states(loaded, gates.num_qubits)
        loading = Loading(loaded, chosen, np.arange(len(first)))
    sector = Sector(most_states, first)
    sector.follow(gates)
    operations = fused(sector.operations)
    has_projectors = any(map(projectors_of, task.observables))
    real = None if loading or has_projectors else as_real(operations)
    dtype = complex if real is None else float
    evolution = Evolution(
        len(sector.states), real or operations, sector.states, sector.phase, loading, dtype
    )
    readout = _readout(task, evolution, partial(_among_listed, sector, dtype))
    return StateSimulation(_angles(task, gates), evolution, readout)


def _among_listed(sector: Sector, dtype: type, operator: PauliSum) -> Hermitian:
    """Return an operator in a sector. Between real states, only its real part counts."""
    width, flips = operator.num_qubits, flips_of(operator)
    if width <= MAX_SECTOR_QUBITS and len(flips) > _MOST_FLIPS_FOR_A_QUBIT * width:
        product = product_operator(operator, sector.states, dtype)
        if product is not None:
            return product
    matrix = sector.matrix(flips)
    return SparseOperator(matrix.real.copy() if dtype is float else matrix)


def _on_all_states(task: Task, gates: CircuitIR) -> StateSimulation:
    width, loaded = gates.num_qubits, task.ir.amplitudes
    operations, phase = layered(gates.steps, width)
    _check_memory(task, any(isinstance(operation, Series) for operation in operations))
    loading = None if loaded is None else Loading(loaded, *_loaded_states(loaded, width))
    angles = _angles(task, gates)
    # The layers before the first wanted derivative are joined apart, since they are never undone.
    first = first_wanted(operations, angles)
    operations = with_small_joined(operations[:first], width) + with_small_joined(
        operations[first:], width
    )
    evolution = Evolution(2**width, operations, None, phase, loading)
    readout = _readout(task, evolution, lambda own: pauli_operator(own, width))
    if task.is_of_strings and task.num_outputs == 1:
        observable = pauli_part(task.observables[0])
        if SmallSimulation.can_run(evolution, observable):
            return SmallSimulation(angles, evolution, readout, observable=observable)
    return StateSimulation(angles, evolution, readout)


def _angles(task: Task, gates: CircuitIR) -> AngleMap:
    rotations = [step for step in gates.steps if isinstance(step, Rotation)]
    return AngleMap(rotations, len(gates.parameters), task.wrt)


def _loaded_states(loaded: Amplitudes, width: int) -> tuple[Array, Array]:
    """Return the amplitudes that can be other than zero, and their basis states."""
    size = 1 << len(loaded.qubits)
    chosen = np.arange(size) if loaded.vector is None else np.flatnonzero(loaded.vector)
    own = basis_states(chosen, width)
    states = sum((own >> place & 1) << qubit for place, qubit in enumerate(loaded.qubits))
    return chosen, np.asarray(states)


def _readout(
    task: Task, evolution: Evolution, operator_of: Callable[[PauliSum], Hermitian]
) -> Expectations | Probabilities:
    if task.qubits is not None:
        return Probabilities(task.qubits, evolution.size, evolution.basis)

    def of_projector(term: ProjectorTerm) -> Hermitian:
        string = operator_of(PauliSum({term.string: term.coefficient}, task.ir.num_qubits))
        state = partial(_projected_state, term)
        return ProjectorOperator(evolution.size, evolution.basis, term.qubits, state, string)

    operators = []
    for observable in task.observables:
        parts = [of_projector(term) for term in projectors_of(observable)]
        if pauli_part(observable).terms or not parts:
            parts.append(operator_of(pauli_part(observable)))
        operators.append(parts[0] if len(parts) == 1 else OperatorSum(parts))
    return Expectations(operators)


def _projected_state(term: ProjectorTerm) -> tuple[Array, Array]:
    """Return the basis states of a projector's own state, ascending, and their amplitudes."""
    if term.outcome is not None:
        return np.array([term.outcome]), np.ones(1, complex)
    simulation = final_states(term.state)
    (amplitudes,), basis = simulation.states(np.zeros((1, 0))), simulation.evolution.basis
    if basis is None:
        return np.arange(len(amplitudes)), amplitudes
    order = np.argsort(basis)
    return basis[order], amplitudes[order]


def _check_memory(task: Task, has_series: bool) -> None:
    # The state and the costate; going back, a permuted copy and the state for the next output.
    copies = 2 + _SERIES_COPIES * has_series
    if task.wrt:
        copies += 1 + (task.num_outputs > 1)
    needed = _BYTES_FOR_AN_AMPLITUDE * copies * 2**task.ir.num_qubits
    if needed > _memory_cap():
        raise LimitError(
            f"The statevectors need {needed / 2**30:.3g} GiB, and the limit on this machine is "
            f"{_memory_cap() / 2**30:.3g}."
        )


@cache
def _memory_cap() -> float:
    return min(MAX_STATE_BYTES, _MEMORY_SHARE * psutil.virtual_memory().total)
