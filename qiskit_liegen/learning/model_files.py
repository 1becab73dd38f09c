"""The file of a trained model: JSON, with the circuit in it as QPY."""

import base64
import hashlib
import io
import json
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import BaseModel, ConfigDict, NonNegativeInt, ValidationError
from qiskit import QiskitError, qpy
from qiskit.quantum_info import SparsePauliOp

from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.circuits.parameters import split_inputs
from qiskit_liegen.files.circuits import load_qpy
from qiskit_liegen.operators.convert import as_operator
from qiskit_liegen.operators.pauli.strings import bits, letter, support
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.errors import InputError

MODEL_FORMAT = "qiskit-liegen model"
MODEL_VERSION = 2

_KEPT_DIGITS = 13
"""A circuit comes back the same if its numbers agree to so many digits, which allows round-off."""

Term: TypeAlias = tuple[str, list[NonNegativeInt], float]
"""Letters, their qubits and a coefficient, as in `SparsePauliOp.from_sparse_list`."""


class StoredModel(BaseModel):
    """The keys of the file, which docs/formats.md describes."""

    model_config = ConfigDict(allow_inf_nan=False)

    format: str = MODEL_FORMAT
    format_version: int = MODEL_VERSION
    inputs: list[str]
    columns: list[str] | None
    center: list[float]
    factor: list[float]
    observables: list[list[Term]]
    is_one_output: bool
    weights: list[float]
    scale: list[float]
    bias: list[float]
    classes: list[bool | int | float | str] | None
    history: list[float]
    validation_history: list[float]
    converged: bool | None
    shots: int
    circuit: str


def encode_circuit(ir: CircuitIR) -> str:
    """Return QPY in base64, in the oldest version that this Qiskit writes.

    Raises:
        InputError: If the circuit would not come back the same.
    """
    buffer = io.BytesIO()
    try:
        qpy.dump(ir.source, buffer, version=qpy.QPY_COMPATIBILITY_VERSION)
        back = read_circuit(load_qpy(buffer.getvalue(), "The result"))
    except (QiskitError, TypeError, ValueError) as error:
        raise InputError(f"Qiskit cannot store this circuit as QPY: {error}") from None
    if back.digest(_KEPT_DIGITS) != ir.digest(_KEPT_DIGITS):
        raise InputError("QPY would change a gate of this circuit; decompose your own gates first.")
    return base64.b64encode(buffer.getvalue()).decode()


def encode_observable(observable: PauliSum) -> list[Term]:
    """Return the terms, on the circuit's own qubits."""
    terms = []
    for string, coefficient in observable.terms.items():
        qubits = list(bits(support(string)))
        terms.append(("".join(letter(string, qubit) for qubit in qubits), qubits, coefficient))
    return terms


def encode_model(stored: StoredModel) -> bytes:
    """Return the file's content, with its checksum."""
    keys = stored.model_dump(mode="json")
    return json.dumps(keys | {"checksum": _checksum(keys)}, separators=(",", ":")).encode()


def _checksum(keys: dict[str, Any]) -> str:
    """Hash the values and not the text, so that new line ends or indents do no harm."""
    text = json.dumps(keys, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def read_model(path: Path) -> tuple[StoredModel, CircuitIR, list[PauliSum], list[int]]:
    """Return the file's keys, its circuit, its observables and the places of its inputs."""
    try:
        keys = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        keys = None
    if not isinstance(keys, dict) or keys.get("format") != MODEL_FORMAT:
        raise InputError(f"{path} is not a model that Fit.save wrote, or it is cut short.")
    version, checksum = keys.get("format_version"), keys.pop("checksum", None)
    if version not in (1, MODEL_VERSION):
        raise InputError(
            f"{path} has the format version {version!r:.20}, and this package reads up to "
            f"{MODEL_VERSION}; upgrade qiskit-liegen, unless the file is damaged."
        )
    if version == 1 and checksum is None and keys.keys().isdisjoint(["center", "factor"]):
        count = len(keys["inputs"]) if isinstance(keys.get("inputs"), list) else 0
        keys |= {"center": [0.0] * count, "factor": [1.0] * count}
    elif checksum != _checksum(keys):  # Before QPY is read, which can abort on damaged bytes.
        raise InputError(
            f"{path} is damaged: it has changed since it was saved, as its checksum shows. Use "
            "another copy, or save the model again."
        )
    try:
        return _checked(StoredModel.model_validate(keys))
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{path} is damaged at {problem['loc'][0]!r}: {problem['msg']}.") from None
    except (ValueError, QiskitError) as error:
        raise InputError(f"{path} is damaged: {error}") from None


def _checked(stored: StoredModel) -> tuple[StoredModel, CircuitIR, list[PauliSum], list[int]]:
    content = base64.b64decode(stored.circuit, validate=True)
    ir = read_circuit(load_qpy(content, "its circuit"))
    inputs, weights = split_inputs(ir.parameters, stored.inputs)
    sums = [SparsePauliOp.from_sparse_list(terms, ir.num_qubits) for terms in stored.observables]
    is_one_each = len(stored.scale) == len(stored.bias) == len(sums) > 0
    by_input = stored.center, stored.factor, stored.columns or inputs
    has_every_input = all(len(own) == len(inputs) for own in by_input)
    if len(weights) != len(stored.weights) or not is_one_each or not has_every_input:
        raise InputError("its numbers do not match its circuit and observables.")
    return stored, ir, [as_operator(own) for own in sums], inputs
