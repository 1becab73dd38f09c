"""A caller's own noise model of Pauli errors, on the circuit's gates as they are written."""

from dataclasses import replace
from typing import Any

import numpy as np
from qiskit.circuit import CircuitInstruction, Measure
from qiskit.providers import BackendV2
from qiskit.quantum_info import PTM

from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.devices.compiling.placement import Compiled
from qiskit_liegen.devices.simulators.aer_options import aer_options
from qiskit_liegen.devices.simulators.callers import NoisySimulatorExecutor
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.running.backends import BackendLike, device_of
from qiskit_liegen.support.errors import InputError
from qiskit_liegen.trainability.noise.channels import NoisyIR, shrunk, slot_indices

_ROUND_OFF = 1e-12

_MEASUREMENT = CircuitInstruction(Measure())


def noise_source(backend: BackendLike) -> BackendV2 | None:
    """Return the simulator with a caller's noise model, or the device, or None without noise."""
    from qiskit_aer import AerSimulator

    if not isinstance(backend, AerSimulator) or _has_calibration_data(backend):
        return device_of(backend)
    model = aer_options(backend)["noise_model"]
    if model is None or model.is_ideal():
        return None
    _check_is_pauli(model)
    return backend


def has_pauli_model(backend: BackendV2 | None) -> bool:
    """Return whether what `noise_source` gave is a caller's model, and not a device."""
    from qiskit_aer import AerSimulator

    return isinstance(backend, AerSimulator) and not _has_calibration_data(backend)


def _has_calibration_data(simulator: Any) -> bool:
    target = simulator.target
    properties = (own for name in target.operation_names for own in target[name].values())
    return any(getattr(own, "error", None) for own in properties)


def under_model(ir: CircuitIR, observable: PauliSum, simulator: Any) -> NoisyIR:
    """Return the circuit with the errors that Aer would attach, by name or label and by qubits."""
    model = aer_options(simulator)["noise_model"]
    executor = NoisySimulatorExecutor(simulator, np.random.default_rng(0))
    ((template, _),) = executor.compile(ir, observable)

    def error_of(item: CircuitInstruction, qubits: tuple[int, ...]) -> Any:
        key = item.label or item.name
        default = model._default_quantum_errors.get(key)
        return model._local_quantum_errors.get(key, {}).get(qubits, default)

    def flips(qubit: int) -> float:
        error = model._local_readout_errors.get((qubit,), model._default_readout_error)
        read = 0.0 if error is None else float(error.probabilities[0, 1])
        if (before := error_of(_MEASUREMENT, (qubit,))) is None:
            return read
        return float(1 - (1 - 2 * read) * PTM(before.to_quantumchannel()).data[3, 3].real) / 2

    everywhere = list(range(ir.num_qubits))
    written = Compiled(template.circuit, everywhere, slot_indices(template), np.arange(1))
    noisy = replace(NoisyIR.of_compiled(ir, template, written, error_of), slots=None)
    return noisy.measuring(observable, shrunk(observable, flips))


def _check_is_pauli(model: Any) -> None:
    """Refuse errors that twirling would change, since the caller's model has no twirling."""
    local = [(name, e) for name, own in model._local_quantum_errors.items() for e in own.values()]
    for name, error in [*model._default_quantum_errors.items(), *local]:
        transfer = PTM(error.to_quantumchannel()).data
        if np.abs(transfer - np.diag(transfer.diagonal())).max() > _ROUND_OFF:
            raise InputError(
                f"The noise model's error on {name!r} is not a Pauli error; use pauli_error or "
                "depolarizing_error, or twirl it with qiskit_aer.utils.approximate_noise_model."
            )
    if model._custom_noise_passes:
        raise InputError("The noise model relaxes qubits during delays, which is no Pauli error.")
    for error in filter(
        None, [model._default_readout_error, *model._local_readout_errors.values()]
    ):
        chances = error.probabilities
        if chances.shape != (2, 2) or abs(chances[0, 1] - chances[1, 0]) > _ROUND_OFF:
            raise InputError(
                "A readout error must act on one qubit and flip 0 and 1 alike, to be a Pauli error."
            )
