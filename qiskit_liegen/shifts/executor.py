"""What every executor must do: compile for one backend, price batches, and run them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.circuits.passes.blocks import merge_shared
from qiskit_liegen.circuits.synthesis.dense import with_standard_gates
from qiskit_liegen.circuits.synthesis.template import Template, exact_template
from qiskit_liegen.engines.cones import split_by_cones
from qiskit_liegen.engines.cost import Cost
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.shifts.batch import Batch
from qiskit_liegen.shifts.readout import Readout, Tally
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array

_OVERHEAD_IN_GATES = 5
"""What Aer spends on a circuit apart from its gates, as measured on one core."""

_HOPELESS_WIDTH = 99
"""Wider circuits are taken to be this wide, so that 2^width cannot overflow."""


@dataclass(frozen=True, eq=False)
class ExpectedNoise:
    """A backend's noise on one template, as far as planning shots needs it.

    Attributes:
        survival: The chance that no gate errs in a shot.
        flips: The readout error of each of the template's qubits.
        is_corrected: Whether readout errors are divided out, with a calibration's own error.
        amplification: The factor by which extrapolating to zero noise enlarges errors.
    """

    survival: float
    flips: Array
    is_corrected: bool = False
    amplification: float = 1.0


class Executor(ABC):
    """Compiles for one backend, prices batches and runs them. It is made anew for each call.

    Attributes:
        default_shots: What `shots=None` means; None takes no shots.
        shot_multiple: The backend rounds a run's shots up to a multiple of this.
        has_one_precision: Whether all runs must have equal shots, so that more means a repeat.
        shared_width: The widest circuit that it is worth measuring several observables on.
        is_exact: Whether its values without shots are known to be exact.
        gives_outcomes: Whether it measures bitstrings in the bases that it is given. A caller's
            Estimator chooses its own, and gives only expectation values.
        must_mitigate: Whether the caller asked for error mitigation, which bitstrings cannot have.
    """

    default_shots: int | None = None
    shot_multiple: int = 1
    has_one_precision: bool = False
    shared_width: float = math.inf
    is_exact: bool = True
    gives_outcomes: bool = False
    must_mitigate: bool = False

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
            total += Cost(batch.circuits, batch.total_shots, gates)
        return total

    def expected_noise(self, batch: Batch) -> ExpectedNoise:
        """Return the noise to plan for. That of a caller's own model may leave no signal."""
        return ExpectedNoise(float(not self.keeps_gates), np.zeros(batch.template.num_qubits))

    def seconds_for_a_run(self, template: Template) -> float:
        """Return the estimated cost of simulating one run."""
        return simulation_seconds(template.circuit.num_qubits, template.circuit.size())

    def authorise(self, price_at: Callable[[int], Cost], shots: int | None, steps: int) -> None:  # noqa: B027
        """Refuse work, of so many equal steps, if it costs too much. Only a real device does."""

    def outcomes(self, batches: Sequence[Batch]) -> list[Iterable[Tally]]:
        """Return the bitstrings of batches without outputs. A run may be in several tallies."""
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
