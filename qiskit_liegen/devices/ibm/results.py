"""From a finished job to values with true standard errors.

The client adds up the variances of an observable's terms as if they were independent, though terms
of one basis share their shots. Their covariance is measured here, from the job's own bits.

It also takes a qubit's readout error p for a Lindblad rate, and so divides by e^(−2p) where 1 − 2p
is right. It is given the rates −ln(1 − 2p)/2 here, from the job's own calibration.
"""

from typing import Any

import numpy as np
from qiskit.quantum_info import PauliLindbladMap

from qiskit_liegen.devices.ibm.client import internals
from qiskit_liegen.devices.ibm.journal import PubRecord, PubValues
from qiskit_liegen.support.arguments import Array

_ENOUGH_RANDOMIZATIONS = 16
"""From so many twirled circuits on, their scatter is trusted as an error. A rule of thumb."""

WORST_READOUT = 0.499
"""A qubit that reads at random cannot be corrected. Its values then get errors 500 times larger."""


def read_result(reply: str, pubs: list[PubRecord]) -> list[PubValues]:
    """Return each pub's values and errors, from IBM's reply."""
    bits = internals().ExecutorResultDecoder.decode(reply)
    items = sum(len(pub["extrapolation"]) for pub in pubs)
    readout = _readout_noise(bits[items]) if len(bits) > items else None
    found: list[PubValues] = []
    tasks = internals().load_tasks_from_result(bits)
    for index, (pub, task) in enumerate(zip(pubs, tasks, strict=True)):
        if isinstance(task.param_shape, list):  # JSON has made a list of it, which cannot be a key.
            task.param_shape = tuple(task.param_shape)
        result = internals().rename_databin_fields(task.postprocess(bits, readout), task)
        data, errors = result.data, result.data.stds
        if "ensemble_standard_error" in data:
            # `stds` is the scatter of the twirled circuits, which says little when they are few.
            few = pub["randomizations"] < _ENOUGH_RANDOMIZATIONS
            errors = np.maximum(data.ensemble_standard_error, 0 if few else errors)
        if "ensemble_stds_noise_factors" in data:
            # Here `stds` comes from the residuals of a fit to three points, which can be near 0.
            least = np.linalg.norm(data.ensemble_stds_noise_factors * pub["extrapolation"], axis=-1)
            errors = np.maximum(least, np.nan_to_num(errors, posinf=0))
        if len(pub["terms"]) > 1:
            errors = errors * _covariance_factor(
                bits[index * len(pub["extrapolation"])], pub["terms"]
            )
        values, errors = (pub["scale"] * np.ravel(array) for array in (data.evs, errors))
        found.append({"values": values.tolist(), "errors": errors.tolist()})
    return found


def _readout_noise(calibration: Any) -> PauliLindbladMap:
    """Return the flips that the job's calibration circuit, which prepares 0…0, has seen."""
    flips = calibration["_meas"] ^ calibration["measurement_flips._meas"]
    chances = flips.reshape(-1, flips.shape[-1]).mean(axis=0).clip(max=WORST_READOUT)
    rates = (-np.log1p(-2 * chances) / 2).tolist()
    terms = [("X", [qubit], rate) for qubit, rate in enumerate(rates)]
    return PauliLindbladMap.from_sparse_list(terms, len(rates))


def _covariance_factor(item: Any, terms: list[tuple[list[int], float]]) -> Array:
    """Return, for each row, the deviation of the sum over that of independent terms."""
    outcomes = item["_meas"]  # Randomization, row, shot, qubit.
    if "measurement_flips._meas" in item:
        outcomes = outcomes ^ item["measurement_flips._meas"]
    total, apart = np.zeros(outcomes.shape[:-1]), np.zeros(outcomes.shape[1])
    for qubits, coefficient in terms:
        values = coefficient * (1.0 - 2.0 * np.logical_xor.reduce(outcomes[..., qubits], axis=-1))
        total += values
        apart += values.var(axis=(0, 2))
    together = total.var(axis=(0, 2))
    factor: Array = np.sqrt(np.divide(together, apart, out=np.ones_like(apart), where=apart > 0))
    return factor
