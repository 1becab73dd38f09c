"""What every device has in common: compiling for its target, and pricing its jobs."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np
from qiskit.transpiler import Target

from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.circuits.synthesis.template import Template
from qiskit_liegen.devices.compiling.placement import (
    Compiled,
    Placement,
    own_qubits,
    state_template,
)
from qiskit_liegen.devices.compiling.target import two_qubit_depth, two_qubit_gates
from qiskit_liegen.devices.ibm.options import Mitigation
from qiskit_liegen.devices.mitigation import WORST_READOUT
from qiskit_liegen.devices.prices.packing import Load, Packer
from qiskit_liegen.engines.cones import split_by_cones
from qiskit_liegen.engines.cost import Cost
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.shifts.batch import Batch
from qiskit_liegen.shifts.executor import Executor, ExpectedNoise
from qiskit_liegen.shifts.readout import Readout
from qiskit_liegen.support.errors import BackendError, LimitError

DEFAULT_SHOTS = 1024

_SAMPLED_ROWS = 8
"""Compiling every row would make a price as slow as a run, so a few evenly spaced ones stand in."""


class DeviceExecutor(Executor):
    """Compiles and prices for a target. Subclasses say how compiled circuits are run."""

    gives_outcomes = True
    has_one_precision = True

    def __init__(self, target: Target, mitigation: Mitigation, *, keep_layers: bool) -> None:
        self.target, self.mitigation, self.keep_layers = target, mitigation, keep_layers
        self.default_shots = mitigation.default_shots or DEFAULT_SHOTS
        self.shot_multiple, self.must_mitigate = mitigation.shot_multiple, mitigation.is_asked_for
        self.layouts: list[list[int]] = []
        self._placements: dict[Template, Placement] = {}
        self._largest: dict[Template, tuple[Compiled, Load]] = {}

    def compile(self, ir: CircuitIR, observable: PauliSum) -> list[tuple[Template, PauliSum]]:
        """Return the light cone's template, and what to measure on it."""
        if self.keep_layers:
            return super().compile(ir, observable)
        parts = split_by_cones(ir, observable, None)
        return [(state_template(cone), measured) for cone, measured in parts]

    def placement(self, batch: Batch) -> Placement:
        """Place a batch's template once, on the qubits in `layouts` if an earlier try chose any."""
        if batch.template not in self._placements:
            template, index = batch.template, len(self._placements)
            place = partial(
                Placement,
                template.circuit,
                self.target,
                keep_layers=self.keep_layers,
                pieces=template.pieces,
            )
            # With the same calibration, this is the very circuit of an earlier try.
            placement = place(qubits=own_qubits(template, self.target))
            if index < len(self.layouts) and placement.qubits != self.layouts[index]:
                with suppress(LimitError):  # The couplers there may not suffice any more.
                    placement = place(qubits=self.layouts[index])
            self._placements[template] = placement
            self.layouts[index : index + 1] = [placement.qubits]
        return self._placements[batch.template]

    def run(self, batches: Sequence[Batch]) -> list[Readout]:
        """Refuse, since a target alone can only price."""
        raise BackendError("This executor only prices work.")

    def price(self, batches: Sequence[Batch]) -> Cost:
        """Return the price, from the largest of a few rows' compiled circuits."""
        total, loads = Cost(), []
        for batch in batches:
            compiled, load = self._largest_of(batch)
            rows = len(batch) * int(batch.split.repeats.sum())
            loads.append(load.for_batch(batch, rows, batch.split.unit))
            total += Cost(
                circuits=batch.circuits,
                two_qubit_gates=two_qubit_gates(compiled.circuit),
                two_qubit_depth=two_qubit_depth(compiled.circuit),
            )
        return total + Packer(self.mitigation).price(loads)

    def expected_noise(self, batch: Batch) -> ExpectedNoise:
        """Return the noise that the device's calibration data predicts."""
        compiled, target = self._largest_of(batch)[0], self.placement(batch).target
        place = {qubit: k for k, qubit in enumerate(compiled.circuit.qubits)}
        survival = math.prod(
            1 - _error(target, item.name, tuple(place[qubit] for qubit in item.qubits))
            for item in compiled.circuit.data
        )
        flips = np.array([_error(target, "measure", (end,)) for end in compiled.ends])
        return ExpectedNoise(
            survival,
            flips.clip(max=WORST_READOUT),
            is_corrected=self.mitigation.calibration(1, None) > 0,
            amplification=self.mitigation.extrapolation.amplification,
        )

    def _largest_of(self, batch: Batch) -> tuple[Compiled, Load]:
        if batch.template not in self._largest:
            placement = self.placement(batch)
            sample = np.linspace(0, len(batch) - 1, _SAMPLED_ROWS).astype(int)
            found = placement.compiled(batch.angles(sample))
            compiled = max(found, key=lambda own: two_qubit_gates(own.circuit))
            load = Load.of(compiled.circuit, placement.target, self.mitigation)
            self._largest[batch.template] = compiled, load
        return self._largest[batch.template]


def _error(target: Target, name: str, qubits: tuple[int, ...]) -> float:
    properties = target[name].get(qubits) if name in target else None
    return getattr(properties, "error", None) or 0.0
