"""The price on an IBM processor that is not named: its shots and jobs, but not its routing."""

from collections.abc import Sequence
from dataclasses import replace

from qiskit_liegen.circuits.synthesis.dense import with_standard_gates
from qiskit_liegen.devices.device import DEFAULT_SHOTS
from qiskit_liegen.devices.prices.budget import SECONDS_FOR_A_JOB, SECONDS_FOR_A_SHOT
from qiskit_liegen.engines.cost import Cost
from qiskit_liegen.shifts.batch import Batch
from qiskit_liegen.shifts.executor import Executor
from qiskit_liegen.shifts.readout import Readout
from qiskit_liegen.support.errors import BackendError

_MOST_SYNTHESISED_QUBITS = 4
"""Synthesis grows fourfold with each qubit, and a rough price should be quick."""


class UnroutedExecutor(Executor):
    """Plans as a simulator with shots does, and adds the least time that IBM would take for that.

    Attributes:
        has_wide_gates: Whether a dense gate was too wide to synthesise, and counted as one gate.
    """

    default_shots = DEFAULT_SHOTS
    gives_outcomes = True
    has_wide_gates = False

    def run(self, batches: Sequence[Batch]) -> list[Readout]:
        """Refuse, since there is no device."""
        raise BackendError("This executor only prices work.")

    def price(self, batches: Sequence[Batch]) -> Cost:
        """Return the price, with the two-qubit gates of the circuit as it is written."""
        total = Cost()
        for batch in batches:
            circuit = batch.template.circuit
            if any(len(item.qubits) > _MOST_SYNTHESISED_QUBITS for item in circuit.data):
                self.has_wide_gates = True
            else:
                circuit = with_standard_gates(circuit)
            total += Cost(batch.circuits, batch.total_shots, circuit.num_nonlocal_gates())
        seconds = SECONDS_FOR_A_JOB * bool(batches) + SECONDS_FOR_A_SHOT * total.shots
        return replace(total, qpu_seconds=seconds)
