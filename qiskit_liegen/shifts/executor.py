"""What is sent to a backend, what comes back, and what every executor must do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_array

from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.circuits.passes.blocks import merge_shared
from qiskit_liegen.circuits.synthesis.dense import with_standard_gates
from qiskit_liegen.circuits.synthesis.template import Template, exact_template
from qiskit_liegen.engines.cones import split_by_cones
from qiskit_liegen.engines.cost import Cost
from qiskit_liegen.operators.pauli.bases import measurement_bases
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array

_RUNS_AT_ONCE = 20_000
_SLOTS_AT_ONCE = 1 << 22
"""Runs are made in chunks, which bounds the memory of their results, and their angles to 32 MiB."""

# Aer's time on one core, from measurements.
_OVERHEAD_IN_GATES = 5

_HOPELESS_WIDTH = 99
"""Wider circuits are taken to be this wide, so that 2^width cannot overflow."""


Tally: TypeAlias = tuple[Array, Array, Array]
"""The indices of some runs, the results that a shot can have, and their counts in each run."""


@dataclass(frozen=True, eq=False)
class Batch:
    """Runs of one template: run k has the slots `base[row[k]] + shifts[shift[k]]`.

    Attributes:
        observable: Traceless, with a largest coefficient of 1.
        shots: The shots of each run in each measurement basis, or None for exact values.
    """

    template: Template
    observable: PauliSum
    base: Array
    shifts: csr_array
    row: Array
    shift: Array
    shots: int | None

    def __len__(self) -> int:
        return len(self.row)

    def angles(self, runs: slice | Array = slice(None)) -> Array:
        """Return the slots of some runs. They are made on demand, since they can be many."""
        slots: Array = self.base[self.row[runs]] + self.shifts[self.shift[runs]].toarray()
        return slots

    def chunks(self, most: int = _RUNS_AT_ONCE) -> list[slice]:
        """Cut the runs into slices of at most `most`, whose slots fit in memory."""
        size = max(1, min(most, _RUNS_AT_ONCE, _SLOTS_AT_ONCE // max(self.base.shape[1], 1)))
        return [slice(start, start + size) for start in range(0, len(self), size)]

    @cached_property
    def bases(self) -> int:
        """The number of measurement bases."""
        return len(measurement_bases(self.observable))

    @property
    def circuits(self) -> int:
        """The circuits that are run. With shots, each run is one in each measurement basis."""
        return len(self) * (1 if self.shots is None else self.bases)


@dataclass(frozen=True, eq=False)
class Readout:
    """The value and standard error of each run of a batch, and the shots taken in all.

    Attributes:
        reach: For each run, how far from its basis's mean one outcome could lie.
        scale_error: The relative error of a factor that all the values share.
    """

    values: Array
    errors: Array
    reach: Array
    shots: int = 0
    scale_error: float = 0.0

    @classmethod
    def exact(cls, values: Array) -> "Readout":
        """Return the readout of values that were not sampled."""
        return cls(values, np.zeros(len(values)), np.zeros(len(values)))

    @classmethod
    def gathered(cls, size: int, parts: Sequence[tuple[Array | slice, "Readout"]]) -> "Readout":
        """Add up independent readouts, each of some runs and some of the observable's terms."""
        values, variances, reach = np.zeros((3, size))
        for runs, part in parts:
            values[runs] += part.values
            variances[runs] += part.errors**2
            reach[runs] = np.maximum(reach[runs], part.reach)
        shots = sum(part.shots for _, part in parts)
        scale_error = max(part.scale_error for _, part in parts)
        return cls(values, np.sqrt(variances), reach, shots, scale_error)


class Executor(ABC):
    """Compiles for one backend, prices batches and runs them. It is made anew for each call.

    Attributes:
        default_shots: What `shots=None` means; None takes no shots.
        shot_multiple: The backend rounds a run's shots up to a multiple of this.
        is_exact: Whether its values without shots are known to be exact.
        gives_outcomes: Whether it has `outcomes`. An Estimator gives only expectation values.
    """

    default_shots: int | None = None
    shot_multiple: int = 1
    is_exact: bool = True
    gives_outcomes: bool = False

    @property
    def keeps_gates(self) -> bool:
        """Whether it runs the caller's gates as written, since noise may come between any two."""
        return False

    def shots_for(self, shots: int | None) -> int | None:
        """Return the shots for one number, given the caller's."""
        return self.default_shots if shots is None else shots

    def compile(self, ir: CircuitIR, observable: PauliSum) -> list[tuple[Template, PauliSum]]:
        """Return circuits, and what to measure on each, that add up to a traceless observable."""
        return cone_templates(ir, observable)

    def price(self, batches: Sequence[Batch]) -> Cost:
        """Return what the batches cost."""
        total = Cost()
        for batch in batches:
            gates = with_standard_gates(batch.template.circuit).num_nonlocal_gates()
            total += Cost(batch.circuits, batch.circuits * (batch.shots or 0), gates)
        return total

    def seconds_for_a_run(self, template: Template) -> float:
        """Return the estimated cost of simulating one run."""
        return simulation_seconds(template.circuit.num_qubits, template.circuit.size())

    def authorise(self, price_at: Callable[[int], Cost], shots: int | None, steps: int) -> None:  # noqa: B027
        """Refuse work, of so many equal steps, if it costs too much. Only a real device does."""

    def outcomes(self, batch: Batch) -> Iterator[Tally]:
        """Measure the qubits of a batch's one string of Z. Without shots, counts are chances."""
        raise NotImplementedError

    @abstractmethod
    def run(self, batches: Sequence[Batch]) -> list[Readout]:
        """Run the batches."""


def cone_templates(
    ir: CircuitIR, observable: PauliSum, comfortable_width: int | None = None
) -> list[tuple[Template, PauliSum]]:
    """Compile just the light cones, on their own qubits, as `split_by_cones` finds them."""
    parts = split_by_cones(ir, observable, comfortable_width)
    return [(exact_template(merge_shared(cone)), measured) for cone, measured in parts]


def simulation_seconds(num_qubits: int, gates: int) -> float:
    """Return Aer's time for one statevector, roughly, as measured on one core."""
    amplitudes = 2.0 ** min(num_qubits, _HOPELESS_WIDTH)
    for_a_gate = seconds_per.AER_GATE + seconds_per.AER_AMPLITUDE * amplitudes
    return seconds_per.AER_RUN + (gates + _OVERHEAD_IN_GATES) * for_a_gate
