"""The statevector engine: which qubits and which basis states to simulate."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import psutil

from qiskit_liegen.circuits.angle_map import AngleMap
from qiskit_liegen.circuits.ir import CircuitIR, Rotation
from qiskit_liegen.circuits.passes.blocks import merge_shared
from qiskit_liegen.circuits.passes.cone import active_qubits, light_cone, narrowed
from qiskit_liegen.engines.cones import COMFORTABLE_WIDTH, check_statevector_width, split_by_cones
from qiskit_liegen.engines.engine import ExactEngine, Task
from qiskit_liegen.engines.statevector.layers import layered
from qiskit_liegen.engines.statevector.operations import PauliOperator
from qiskit_liegen.engines.statevector.sector import MAX_SECTOR_QUBITS, sector_simulation
from qiskit_liegen.engines.statevector.sweep import Series, StateSimulation
from qiskit_liegen.operators.pauli.sums import PauliSum, every_string
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.limits import MAX_SECTOR_STATES, MAX_STATE_BYTES

_LEAST_SECTOR_QUBITS = 8
"""On fewer qubits, listing the reachable states takes longer than it saves."""

_SECTOR_SHARE = 4
"""A listed state costs more, so there must be this many times fewer than in all."""


_SERIES_COPIES = 4
"""The further states that a Chebyshev series holds while it runs."""

_BYTES_FOR_AN_AMPLITUDE = 16
_MEMORY_SHARE = 0.75
"""The share of the machine's memory that states may take, which leaves room for all else."""


def statevector_engine(task: Task) -> ExactEngine:
    """Prepare one statevector for all the observables, or else one for each narrow light cone.

    Raises:
        LimitError: If neither fits.
    """
    try:
        return joint_engine(task)
    except LimitError:
        return engine_by_cones(task)


def joint_engine(task: Task, most_states: int = MAX_SECTOR_STATES) -> ExactEngine:
    """Prepare one statevector on the light cone of all the observables."""
    served = [k for k, observable in enumerate(task.observables) if observable.traceless().terms]
    if not served:
        return ExactEngine(task, "statevector", [])
    observables = [task.observables[index].traceless() for index in served]
    simulation = joint_simulation(task.ir, observables, task.wrt, most_states)
    return ExactEngine(task, "statevector", [(simulation, served)])


def joint_simulation(
    ir: CircuitIR, observables: Sequence[PauliSum], wrt: Sequence[int] = (), most_states: int = 0
) -> StateSimulation:
    """Simulate the light cone of some traceless observables, by default on all its basis states."""
    measured = every_string(observables, ir.num_qubits)
    cone = light_cone(ir, measured)
    qubits = active_qubits(cone.steps, measured)
    if len(qubits) > MAX_SECTOR_QUBITS:  # Not even a list of basis states can serve.
        check_statevector_width(len(qubits))
    observables = [observable.restricted(qubits) for observable in observables]
    return _simulation(narrowed(cone, measured)[0], observables, wrt, most_states)


def engine_by_cones(task: Task, most_states: int = MAX_SECTOR_STATES) -> ExactEngine:
    """Prepare a statevector for each group of terms that has a narrow light cone."""
    parts = [
        (_simulation(cone, [terms], task.wrt, most_states), [index])
        for index, observable in enumerate(task.observables)
        for cone, terms in split_by_cones(task.ir, observable.traceless(), COMFORTABLE_WIDTH)
    ]
    return ExactEngine(task, "statevector", parts)


def _simulation(
    cone: CircuitIR, observables: Sequence[PauliSum], wrt: Sequence[int], most_states: int
) -> StateSimulation:
    cone = merge_shared(cone)
    rotations = [step for step in cone.steps if isinstance(step, Rotation)]
    angles = AngleMap(rotations, len(cone.parameters), wrt)
    simulation = _on_fewest_states(cone, observables, angles, most_states)
    for operation in simulation.operations:
        if isinstance(operation, Series):
            # A series' work grows with its angle, so count it for parameters of about π.
            angle = rotations[operation.columns[0]].angle
            rate = sum(abs(derivative or 1.0) for derivative in angle.derivatives.values())
            operation.typical_angle = abs(angle.offset) + math.pi * rate
    return simulation


def _on_fewest_states(
    cone: CircuitIR, observables: Sequence[PauliSum], angles: AngleMap, most_states: int
) -> StateSimulation:
    width = cone.num_qubits
    if width >= _LEAST_SECTOR_QUBITS:
        with suppress(LimitError):
            most = min(most_states, 2**width // _SECTOR_SHARE)
            return sector_simulation(cone, observables, angles, most)
    check_statevector_width(width)
    operators = [PauliOperator(observable, width) for observable in observables]
    simulation = StateSimulation(angles, 2**width, layered(cone.steps, width), operators)
    _check_memory(simulation)
    return simulation


def _check_memory(simulation: StateSimulation) -> None:
    # The state and the costate; going back, a permuted copy and the state for the next observable.
    copies = 2
    if any(simulation.angles.is_wanted):
        copies += 1 + (len(simulation.observables) > 1)
    if any(isinstance(operation, Series) for operation in simulation.operations):
        copies += _SERIES_COPIES
    needed = _BYTES_FOR_AN_AMPLITUDE * copies * simulation.size
    if needed > _memory_cap():
        raise LimitError(
            f"The statevectors need {needed / 2**30:.3g} GiB, and the limit on this machine is "
            f"{_memory_cap() / 2**30:.3g}."
        )


@cache
def _memory_cap() -> float:
    return min(MAX_STATE_BYTES, _MEMORY_SHARE * psutil.virtual_memory().total)
