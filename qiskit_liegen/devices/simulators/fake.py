"""Devices that cost nothing: a fake device under its noise model, and any other `BackendV2`."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2

from qiskit_liegen.devices.compiling.placement import Compiled, Placement
from qiskit_liegen.devices.compiling.target import translated, widened
from qiskit_liegen.devices.device import DeviceExecutor
from qiskit_liegen.devices.ibm.options import Mitigation
from qiskit_liegen.devices.mitigation import Calibration, mitigated
from qiskit_liegen.devices.settings import Settings
from qiskit_liegen.devices.simulators.density import DensityMatrices, entangled_groups
from qiskit_liegen.devices.simulators.noise import Noise
from qiskit_liegen.devices.simulators.sampling import (
    Draws,
    SamplingExecutor,
    basis_change,
    draws_from_counts,
    draws_from_probabilities,
    with_measurements,
)
from qiskit_liegen.engines.cones import check_statevector_width
from qiskit_liegen.operators.pauli.strings import moved
from qiskit_liegen.shifts.batch import Basis, Batch
from qiskit_liegen.shifts.readout import Readout, SharedError, least_error
from qiskit_liegen.support.errors import InputError
from qiskit_liegen.support.limits import MAX_DENSITY_MATRIX_QUBITS

_MOST_LISTED_QUBITS = 20
"""Up to so many measured qubits, the probability of every outcome is worked out."""


class SimulatedExecutor(SamplingExecutor, DeviceExecutor):
    """Compiles and prices as for IBM, and samples at once.

    IBM's default mitigation is priced, but only what the caller asks for is applied.
    """

    shared_width = MAX_DENSITY_MATRIX_QUBITS

    def __init__(self, backend: BackendV2, settings: Settings, rng: np.random.Generator) -> None:
        from qiskit_ibm_runtime.fake_provider.fake_backend import FakeBackendV2

        mitigation = Mitigation(settings.options).on(backend)
        DeviceExecutor.__init__(self, backend.target, mitigation, keep_layers=settings.keep_layers)
        self.backend, self.rng, self.is_fake = backend, rng, isinstance(backend, FakeBackendV2)
        self.applied = mitigation if mitigation.is_asked_for else mitigation.for_bitstrings
        self._noise, self._simulator = cache(self._noise_of), cache(self._simulator_of)

    def draws(self, batch: Batch, noise_factor: int = 1) -> Draws:
        """Take a batch's shots, with each two-qubit gate run so many times."""
        self._check_is_simulated()
        placement = self.placement(batch)
        for compiled in self._compiled(batch):
            circuit = _folded(compiled.circuit, noise_factor)
            runs = batch, compiled.runs, compiled.angles
            measuring = partial(self._measuring, placement, circuit, compiled.ends)
            if not self.is_fake:
                yield from draws_from_counts(*runs, self.backend, measuring, self.rng)
                continue
            ends = {qubit: compiled.ends[qubit] for qubit in batch.measured.observable.qubits}
            widest = max(map(len, entangled_groups(circuit)))
            if widest <= MAX_DENSITY_MATRIX_QUBITS and len(ends) <= _MOST_LISTED_QUBITS:
                noise, aer = self._noise(placement), self._simulator(placement, "density_matrix")
                simulate = partial(DensityMatrices, noise, aer, circuit, ends)
                entries = max(4**widest, 2 ** len(ends))
                yield from draws_from_probabilities(*runs, simulate, entries, self.rng)
            else:
                check_statevector_width(circuit.num_qubits)
                aer = self._simulator(placement, "automatic")
                yield from draws_from_counts(*runs, aer, measuring, self.rng)

    def read(self, batch: Batch) -> Readout:
        """Run one batch, with the mitigation that was asked for."""
        if not self.must_mitigate:
            return super().read(batch)
        self._check_is_simulated()
        extrapolation, placement = self.applied.extrapolation, self.placement(batch)
        calibration = self._calibration(batch)
        ends = {run: own.ends for own in self._compiled(batch) for run in own.runs.tolist()}
        readout = Readout.zeros(len(batch.measured.outputs), len(batch))
        readout.shots = batch.total_shots * len(extrapolation.factors)
        by_factor = (self.draws(batch, int(factor)) for factor in extrapolation.factors)
        for draws in zip(*by_factor, strict=True):
            (basis, first), tallies = draws[0], [tally for _, tally in draws]
            qubits = [ends[first.runs[0]][qubit] for qubit in basis.qubits]
            own = calibration and calibration._replace(flips=calibration.flips[qubits])
            for output, parities in basis.parities.items():
                values, variances, shared = mitigated(parities, tallies, own, extrapolation)
                least = least_error(basis.terms[output].one_norm, values, first.shots)
                readout.add(output, first.runs, values, variances, least)
                for qubit, shifts in zip(qubits, shared.T, strict=False):
                    source = placement.qubits[qubit]
                    readout.shared.append(SharedError(source, output, first.runs, shifts))
        return readout

    def _calibration(self, batch: Batch) -> Calibration | None:
        """Learn the readout errors from as many shots as IBM's job would."""
        if not (shots := self.applied.calibration(batch.split.unit, batch.split.calibration)):
            return None
        placement = self.placement(batch)
        flips = list(map(self._noise(placement).flips, range(len(placement.qubits))))
        return Calibration(self.rng.binomial(shots, flips) / shots, shots)

    def _check_is_simulated(self) -> None:
        """Refuse options that would change a real result, and not this one."""
        ignored = self.applied.not_simulated
        if not self.is_fake and (self.applied.twirls or self.must_mitigate):
            ignored = "Twirling or error mitigation"
        if ignored:
            raise InputError(
                f"{ignored} is not simulated on {self.backend.name}; leave that option out to "
                "rehearse. `cost` prices it all the same."
            )

    def _compiled(self, batch: Batch) -> Iterator[Compiled]:
        placement = self.placement(batch)
        for compiled in placement.compiled(batch.angles()):
            # The same check against the target as before a real submission.
            widened(compiled.circuit, placement.qubits, self.target)
            yield compiled

    def _measuring(
        self, placement: Placement, circuit: QuantumCircuit, ends: list[int], basis: Basis
    ) -> QuantumCircuit:
        change = basis_change(moved(basis.letters, ends), circuit.num_qubits)
        turned = circuit.compose(translated(change, placement.target))
        measured = with_measurements(turned, [ends[qubit] for qubit in basis.qubits])
        return measured if self.is_fake else widened(measured, placement.qubits, self.target)

    def _noise_of(self, placement: Placement) -> Noise:
        twirling = self.applied.twirling
        gates = [2] if twirling.enable_gates else []
        return Noise(placement.target, gates, twirls_readout=twirling.enable_measure)

    def _simulator_of(self, placement: Placement, method: str) -> Any:
        return self._noise(placement).simulator(method)


def _folded(circuit: QuantumCircuit, factor: int) -> QuantumCircuit:
    """Repeat each two-qubit gate an odd number of times. CX, CZ and ECR are their own inverses."""
    if factor == 1:
        return circuit
    folded = circuit.copy_empty_like()
    for item in circuit.data:
        for _ in range(factor if len(item.qubits) == 2 else 1):
            folded._append(item)
    return folded
