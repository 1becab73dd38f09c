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
    Measurement,
    basis_change,
    sampled,
    tallies_from_counts,
    tallies_from_probabilities,
    with_measurements,
)
from qiskit_liegen.engines.cones import check_statevector_width
from qiskit_liegen.shifts.executor import Batch, Readout, Tally
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.limits import MAX_DENSITY_MATRIX_QUBITS


class SimulatedExecutor(DeviceExecutor):
    """Compiles as for IBM, and samples at once. Mitigation is priced but not applied."""

    gives_outcomes = True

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
            placement, shots, parts = self.placement(batch), batch.shots or 0, []
            for compiled in self._compiled(batch):
                observable = batch.observable.placed(compiled.ends, len(placement.qubits))
                draw = partial(self._draw, placement, compiled, shots)
                parts.append((compiled.runs, sampled(observable, len(compiled.runs), shots, draw)))
            readouts.append(Readout.gathered(len(batch), parts))
        return readouts

    def outcomes(self, batch: Batch) -> Iterator[Tally]:
        """Measure the qubits of a batch's one string of Z."""
        placement = self.placement(batch)
        for compiled in self._compiled(batch):
            string = batch.observable.placed(compiled.ends, len(placement.qubits))
            measurement = Measurement(
                string, tuple(compiled.ends[q] for q in batch.observable.qubits)
            )
            for runs, *tally in self._draw(placement, compiled, batch.shots or 0, measurement):
                yield compiled.runs[runs], tally[0], tally[1]

    def _compiled(self, batch: Batch) -> Iterator[Compiled]:
        placement = self.placement(batch)
        for compiled in placement.compiled(batch.angles()):
            # The same check against the target as before a real submission.
            widened(compiled.circuit, placement.qubits, self.target)
            yield compiled

    def _draw(
        self, placement: Placement, compiled: Compiled, shots: int, measurement: Measurement
    ) -> Iterator[Tally]:
        from qiskit_ibm_runtime.fake_provider.fake_backend import FakeBackendV2

        change = basis_change(measurement.basis, len(placement.qubits))
        circuit = translated(compiled.circuit.compose(change), placement.target)
        qubits = measurement.qubits
        measured = with_measurements(circuit, qubits)
        how = measurement, compiled.angles, shots, self.rng
        if not isinstance(self.backend, FakeBackendV2):
            on_device = widened(measured, placement.qubits, self.target)
            return tallies_from_counts(self.backend, on_device, *how)
        noise, simulator = self._model(placement)
        if simulator.options.method != "density_matrix":
            return tallies_from_counts(simulator, measured, *how)

        def outcomes(rows: Array) -> Array:
            return noise.read_out(probabilities(simulator, circuit, qubits, rows), qubits)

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
