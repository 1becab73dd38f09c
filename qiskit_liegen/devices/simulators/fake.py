"""Devices that cost nothing: a fake device under its noise model, and any other `BackendV2`."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from qiskit.providers import BackendV2

from qiskit_liegen.devices.compiling.placement import Compiled, Placement
from qiskit_liegen.devices.compiling.target import translated, widened
from qiskit_liegen.devices.device import DeviceExecutor
from qiskit_liegen.devices.ibm.options import Mitigation
from qiskit_liegen.devices.settings import Settings
from qiskit_liegen.devices.simulators.aer import probabilities
from qiskit_liegen.devices.simulators.noise import Noise
from qiskit_liegen.devices.simulators.sampling import (
    Tally,
    basis_change,
    sampled,
    tallies_from_counts,
    tallies_from_probabilities,
    with_measurements,
)
from qiskit_liegen.engines.cones import check_statevector_width
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.shifts.executor import Batch, Readout
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.limits import MAX_DENSITY_MATRIX_QUBITS


class SimulatedExecutor(DeviceExecutor):
    """Compiles as for IBM, and samples at once. Mitigation is priced but not applied."""

    def __init__(self, backend: BackendV2, settings: Settings, rng: np.random.Generator) -> None:
        super().__init__(
            backend.target,
            Mitigation(settings.options).on(backend),
            keep_layers=settings.keep_layers,
        )
        self.backend, self.rng = backend, rng
        self._models: dict[Placement, tuple[Noise, Any]] = {}

    def run(self, batches: Sequence[Batch]) -> list[Readout]:
        """Run the batches."""
        readouts = []
        for batch in batches:
            placement = self.placement(batch)
            shots = batch.shots or 0
            parts = []
            for compiled in placement.compiled(batch.angles()):
                # The same check against the target as before a real submission.
                widened(compiled.circuit, placement.qubits, self.target)
                observable = batch.observable.placed(compiled.ends, len(placement.qubits))
                draw = partial(self._draw, placement, compiled, shots)
                parts.append((compiled.runs, sampled(observable, len(compiled.runs), shots, draw)))
            readouts.append(Readout.gathered(len(batch), parts))
        return readouts

    def _draw(
        self, placement: Placement, compiled: Compiled, shots: int, basis: PauliSum
    ) -> Iterator[Tally]:
        from qiskit_ibm_runtime.fake_provider.fake_backend import FakeBackendV2

        change = basis_change(basis, len(placement.qubits))
        circuit = translated(compiled.circuit.compose(change), placement.target)
        measured = with_measurements(circuit, basis.qubits)
        how = basis, compiled.angles, shots, self.rng
        if not isinstance(self.backend, FakeBackendV2):
            on_device = widened(measured, placement.qubits, self.target)
            return tallies_from_counts(self.backend, on_device, *how)
        noise, simulator = self._model(placement)
        if simulator.options.method != "density_matrix":
            return tallies_from_counts(simulator, measured, *how)

        def outcomes(rows: Array) -> Array:
            return noise.read_out(
                probabilities(simulator, circuit, basis.qubits, rows), basis.qubits
            )

        return tallies_from_probabilities(outcomes, *how)

    def _model(self, placement: Placement) -> tuple[Noise, Any]:
        """Return a fake device's noise on a placement, and a simulator with that noise."""
        if placement not in self._models:
            width = len(placement.qubits)
            check_statevector_width(width)
            noise = Noise(placement.target)
            method = "density_matrix" if width <= MAX_DENSITY_MATRIX_QUBITS else "automatic"
            self._models[placement] = noise, noise.simulator(method)
        return self._models[placement]
