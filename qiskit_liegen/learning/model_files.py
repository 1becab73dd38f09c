"""The file of a trained model: JSON, with the circuit in it as QPY."""

import base64
import hashlib
import io
import json
from itertools import starmap
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeInt, ValidationError
from qiskit import QiskitError, QuantumCircuit, qpy
from qiskit.circuit import Instruction
from qiskit.quantum_info import SparsePauliOp

from qiskit_liegen.circuits.from_qiskit.loading import StateGate, with_opaque_encodings
from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.circuits.observables import (
    Observable,
    ProjectorSum,
    ProjectorTerm,
    pauli_part,
    projectors_of,
)
from qiskit_liegen.circuits.parameters import split_inputs
from qiskit_liegen.circuits.states import read_state
from qiskit_liegen.files.circuits import load_qpy
from qiskit_liegen.operators.convert import as_operator
from qiskit_liegen.operators.pauli.strings import String, bits, letter, support
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.arguments import generic_row
from qiskit_liegen.support.errors import InputError

MODEL_FORMAT = "qiskit-liegen model"
MODEL_VERSION = 2

_STATE = "liegen_state"

_KEPT_DIGITS = 13
"""A stored circuit is unchanged if its numbers agree to this many digits, to allow round-off."""

Term: TypeAlias = tuple[str, list[NonNegativeInt], float]
"""Letters, their qubits and a coefficient, as in `SparsePauliOp.from_sparse_list`."""


class StoredProjector(BaseModel):
    """A term of an observable that is the projector on a circuit's state, times a Pauli string."""

    model_config = ConfigDict(allow_inf_nan=False)

    state: str
    qubits: list[NonNegativeInt]
    factor: Term


class StoredModel(BaseModel):
    """The keys of the file, which docs/formats.md describes."""

    model_config = ConfigDict(allow_inf_nan=False)

    format: str = MODEL_FORMAT
    format_version: int = MODEL_VERSION
    inputs: list[str]
    columns: list[str] | None
    center: list[float]
    factor: list[float]
    observables: list[list[Term | StoredProjector]]
    is_one_output: bool
    weights: list[float]
    scale: list[float]
    bias: list[float]
    classes: list[bool | int | float | str] | None
    history: list[float]
    validation_history: list[float]
    converged: bool | None
    loss: float | None = None
    is_warm_started: bool = False
    shots: int
    circuit: str


def encode_circuit(ir: CircuitIR) -> str:
    """Return QPY in base64, in the oldest version that this Qiskit writes.

    Raises:
        InputError: If the circuit would not come back the same.
    """
    assert ir.source is not None
    buffer = io.BytesIO()
    try:
        qpy.dump(
            _with_stored_states(with_opaque_encodings(ir.source)),
            buffer,
            version=qpy.QPY_COMPATIBILITY_VERSION,
        )
        text = base64.b64encode(buffer.getvalue()).decode()
        back = read_circuit(_decode_circuit(text, "The result"))
    except (QiskitError, TypeError, ValueError) as error:
        raise InputError(f"Qiskit cannot store this circuit as QPY: {error}") from None
    if not _are_same(back, ir):
        raise InputError("QPY would change a gate of this circuit; decompose your own gates first.")
    return text


def _with_stored_states(circuit: QuantumCircuit) -> QuantumCircuit:
    """Return the circuit with each vector as an instruction that holds it, and has no gates."""
    copied = circuit.copy()
    for position, item in enumerate(circuit.data):
        if isinstance(item.operation, StateGate):
            stored = Instruction(_STATE, len(item.qubits), 0, [item.operation.vector])
            copied.data[position] = item.replace(operation=stored)
    return copied


def _are_same(first: CircuitIR, second: CircuitIR) -> bool:
    """Compare loaded amplitudes as they are, since their gates can be too many."""
    if first.amplitudes is None or second.amplitudes is None:
        return first.digest(_KEPT_DIGITS) == second.digest(_KEPT_DIGITS)
    row = generic_row(len(first.parameters))
    return (
        _are_same(first.with_steps(first.gates), second.with_steps(second.gates))
        and first.amplitudes.qubits == second.amplitudes.qubits
        and np.allclose(first.amplitudes.at(row), second.amplitudes.at(row), 0, 10**-_KEPT_DIGITS)
    )


def encode_observable(observable: Observable) -> list[Term | StoredProjector]:
    """Return the terms, on the circuit's own qubits."""
    projectors = (
        StoredProjector(
            state=encode_circuit(term.state),
            qubits=list(term.qubits),
            factor=_encode_term(term.string, term.coefficient),
        )
        for term in projectors_of(observable)
    )
    return [*starmap(_encode_term, pauli_part(observable).terms.items()), *projectors]


def _encode_term(string: String, coefficient: float) -> Term:
    qubits = list(bits(support(string)))
    return "".join(letter(string, qubit) for qubit in qubits), qubits, coefficient


def _decode_circuit(text: str, name: str = "its circuit") -> QuantumCircuit:
    circuit = load_qpy(base64.b64decode(text, validate=True), name)
    for position, item in enumerate(circuit.data):
        if item.name == _STATE:
            vector = np.reshape(item.params, 2 ** len(item.qubits))
            circuit.data[position] = item.replace(operation=StateGate(vector))
    return circuit


def _decode_observable(terms: list[Term | StoredProjector], width: int) -> Observable:
    def summed(own: list[Term]) -> PauliSum:
        return as_operator(SparsePauliOp.from_sparse_list(own, width))

    paulis = summed([term for term in terms if not isinstance(term, StoredProjector)])
    projectors = []
    for term in terms:
        if isinstance(term, StoredProjector):
            if len(set(term.qubits) & set(range(width)) - set(term.factor[1])) != len(term.qubits):
                raise InputError("a projector's qubits do not match its circuit.")
            state = read_state(_decode_circuit(term.state), len(term.qubits))
            for string, coefficient in summed([term.factor]).terms.items():
                projectors.append(ProjectorTerm(coefficient, tuple(term.qubits), state, string))
    return ProjectorSum(paulis, tuple(projectors)) if projectors else paulis


def encode_model(stored: StoredModel) -> bytes:
    """Return the file's content, with its checksum."""
    keys = stored.model_dump(mode="json")
    return json.dumps(keys | {"checksum": _checksum(keys)}, separators=(",", ":")).encode()


def _checksum(keys: dict[str, Any]) -> str:
    """Hash the values and not the text, so that new line ends or indents do no harm."""
    text = json.dumps(keys, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def read_model(path: Path) -> tuple[StoredModel, CircuitIR, list[Observable], list[int]]:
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


def _checked(stored: StoredModel) -> tuple[StoredModel, CircuitIR, list[Observable], list[int]]:
    ir = read_circuit(_decode_circuit(stored.circuit))
    inputs, weights = split_inputs(ir.parameters, stored.inputs)
    sums = [_decode_observable(terms, ir.num_qubits) for terms in stored.observables]
    is_one_each = len(stored.scale) == len(stored.bias) == len(sums) > 0
    by_input = stored.center, stored.factor, stored.columns or inputs
    has_every_input = all(len(own) == len(inputs) for own in by_input)
    if len(weights) != len(stored.weights) or not is_one_each or not has_every_input:
        raise InputError("its numbers do not match its circuit and observables.")
    return stored, ir, sums, inputs
