"""From IBM's reply to the values, with true standard errors, or the bitstrings of each record.

The client's own post-processing is not used. It takes terms that share shots for independent, its
readout correction is biased, and it unpacks the bits of all the device's qubits.
"""

import base64
import json
import math
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from qiskit_liegen.devices.ibm.client import internals
from qiskit_liegen.devices.ibm.journal import PubRecord, PubValues
from qiskit_liegen.devices.mitigation import Calibration, Extrapolation, mitigated
from qiskit_liegen.operators.pauli.strings import pack
from qiskit_liegen.shifts.readout import Parities, Tally
from qiskit_liegen.support.arguments import Array

_FLIPS = "measurement_flips."

_SHOTS_AT_ONCE = 1 << 14
"""So many shots are unpacked at a time. It is a multiple of 8, so that they begin at a byte."""


def read_result(reply: str, records: list[PubRecord]) -> list[PubValues]:
    """Return the result of each record."""
    decode, model = internals().AVAILABLE_DECODERS[json.loads(reply)["schema_version"]]
    result = model.model_validate_json(reply)
    items = [item.results for item in result.data]
    if not records[0]["terms"]:
        return [_counts(_bits(items[record["pub"]]), record) for record in records]
    extrapolation = Extrapolation()
    if (copies := len(records[0]["extrapolation"])) > 1:
        echoed = decode(result.model_copy(update={"data": []})).passthrough_data
        task = echoed["qiskit_mitigation"][0]
        extrapolation = Extrapolation(task["noise_factors"], task["extrapolator"])
    pubs = [record.get("pub", place) for place, record in enumerate(records)]
    qubits = sorted({qubit for record in records for own, _ in record["terms"] for qubit in own})
    calibration = None
    if len(items) > copies * (pubs[-1] + 1):  # The last item prepares 0…0.
        flips = _bits(items[-1], qubits).reshape(-1, len(qubits))
        calibration = Calibration(flips.mean(axis=0), len(flips))
    found = []
    for pub, members in groupby(zip(pubs, records, strict=True), lambda pair: pair[0]):
        by_factor = [_bits(item, qubits) for item in items[copies * pub : copies * (pub + 1)]]
        for _, record in members:
            found.append(_values(by_factor, qubits, record, calibration, extrapolation))
    return found


def _values(
    by_factor: Sequence[Array],
    qubits: list[int],
    record: PubRecord,
    calibration: Calibration | None,
    extrapolation: Extrapolation,
) -> PubValues:
    own = sorted({qubit for acted_on, _ in record["terms"] for qubit in acted_on})
    columns = np.searchsorted(qubits, own)
    acts_on = np.array([np.isin(own, acted_on) for acted_on, _ in record["terms"]])
    parities = Parities(acts_on, np.array([coefficient for _, coefficient in record["terms"]]))
    tallies = [_tally(bits, record, columns) for bits in by_factor]
    calibration = calibration and calibration._replace(flips=calibration.flips[columns])
    values, variances, shared = mitigated(parities, tallies, calibration, extrapolation)
    return {
        "values": values.tolist(),
        "errors": np.sqrt(variances).tolist(),
        "calibration": dict(zip(map(str, own), shared.T.tolist(), strict=False)),
    }


def _counts(bits: Array, record: PubRecord) -> PubValues:
    width, rows = bits.shape[-1], _rows(bits, record)
    runs = np.split(rows, np.cumsum(record["repeats"])[:-1])
    counted = [Counter(pack(run.reshape(-1, width))) for run in runs]
    return {"counts": [{f"{key:0{width}b}": n for key, n in own.items()} for own in counted]}


def _rows(bits: Array, record: PubRecord) -> Array:
    start, count = record.get("start", 0), sum(record.get("repeats", [])) or len(record["runs"])
    if start + count > len(bits):
        raise ValueError(f"It has {len(bits)} rows where {start + count} were sent.")
    return bits[start : start + count]


def _tally(bits: Array, record: PubRecord, columns: Array) -> Tally:
    _, twirls, shots, _ = bits.shape
    runs, own = np.array(record["runs"]), _rows(bits, record)[..., columns]
    owners = np.arange(len(runs)).repeat(record.get("repeats", 1)).repeat(twirls)
    return Tally.of_shots(runs, own.reshape(-1, shots, len(columns)), owners)


def _bits(item: Mapping[str, Any], columns: list[int] | slice = slice(None)) -> Array:
    """Return an item's untwirled bits, shaped (rows, twirled circuits, shots, columns)."""
    (register,) = (name for name in item if not name.startswith((_FLIPS, "pauli_signs")))
    bits = _unpacked(item[register], columns)
    if _FLIPS + register in item:
        bits ^= _unpacked(item[_FLIPS + register], columns)
    # Without twirling the Sampler has no axis for it, and a calibration has none for rows.
    return bits.reshape(-1, *bits.shape[-3:]).swapaxes(0, 1)


def _unpacked(tensor: Any, columns: list[int] | slice) -> Array:
    """Return some columns of a tensor of bits, which is packed in C order, lowest bit first."""
    data = base64.b64decode(tensor.data)
    if isinstance(tensor, internals().CompressedTensorModel):
        data = zlib.decompress(data)
    packed, (*axes, width) = np.frombuffer(data, np.uint8), tensor.shape
    parts, shots = [], math.prod(axes)
    for start in range(0, shots, _SHOTS_AT_ONCE):
        count = width * min(_SHOTS_AT_ONCE, shots - start)
        chunk = packed[start * width // 8 :][: math.ceil(count / 8)]
        parts.append(
            np.unpackbits(chunk, count=count, bitorder="little").reshape(-1, width)[:, columns]
        )
    return np.concatenate(parts).view(bool).reshape(*axes, -1)
