"""What every device has in common: compiling for its target, and pricing its jobs."""

from collections.abc import Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.transpiler import Target

from qiskit_liegen.circuits.synthesis.template import Template
from qiskit_liegen.devices.compiling.placement import Placement, own_qubits
from qiskit_liegen.devices.compiling.target import two_qubit_depth, two_qubit_gates
from qiskit_liegen.devices.ibm.options import Mitigation
from qiskit_liegen.devices.prices.packing import Load, Packer
from qiskit_liegen.engines.cost import Cost
from qiskit_liegen.shifts.executor import Batch, Executor, Readout
from qiskit_liegen.support.errors import BackendError

DEFAULT_SHOTS = 1024

_SAMPLED_ROWS = 8
"""Compiling every row would make a price as slow as a run, so a few evenly spaced ones stand in."""


class DeviceExecutor(Executor):
    """Compiles and prices for a target. Subclasses say how compiled circuits are run."""

    def __init__(self, target: Target, mitigation: Mitigation, *, keep_layers: bool) -> None:
        self.target, self.mitigation, self.keep_layers = target, mitigation, keep_layers
        self.default_shots = mitigation.default_shots or DEFAULT_SHOTS
        self.shot_multiple = mitigation.shot_multiple
        self.layouts: list[list[int]] = []
        self._placements: dict[Template, Placement] = {}
        self._largest: dict[Template, QuantumCircuit] = {}

    def placement(self, batch: Batch) -> Placement:
        """Place a batch's template once, on the qubits in `layouts` if an earlier try chose any."""
        if batch.template not in self._placements:
            earlier = self.layouts[len(self._placements) :]
            placement = Placement(
                batch.template.circuit,
                self.target,
                keep_layers=self.keep_layers,
                qubits=earlier[0] if earlier else own_qubits(batch.template, self.target),
                pieces=batch.template.pieces,
            )
            self._placements[batch.template] = placement
            if not earlier:
                self.layouts.append(placement.qubits)
        return self._placements[batch.template]

    def run(self, batches: Sequence[Batch]) -> list[Readout]:
        """Refuse, since a target alone can only price."""
        raise BackendError("This executor only prices work.")

    def price(self, batches: Sequence[Batch]) -> Cost:
        """Return the price, from the largest of a few rows' compiled circuits."""
        total, loads = Cost(), []
        for batch in batches:
            placement = self.placement(batch)
            if batch.template not in self._largest:
                sample = np.linspace(0, len(batch) - 1, _SAMPLED_ROWS).astype(int)
                circuits = [
                    compiled.circuit for compiled in placement.compiled(batch.angles(sample))
                ]
                self._largest[batch.template] = max(circuits, key=two_qubit_gates)
            circuit = self._largest[batch.template]
            load = Load.of(circuit, placement.target, len(batch), batch.shots or 0)
            loads += [load] * batch.bases
            total += Cost(
                circuits=batch.circuits,
                two_qubit_gates=two_qubit_gates(circuit),
                two_qubit_depth=two_qubit_depth(circuit),
            )
        return total + Packer(self.mitigation).price(loads)
