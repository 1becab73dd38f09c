"""Circuits from files: QPY, and OpenQASM 2 and 3."""

import io
import re
from pathlib import Path

from qiskit import QuantumCircuit, qasm2, qpy
from qiskit.exceptions import QiskitError

from qiskit_liegen.files.openqasm3.program import read_openqasm3
from qiskit_liegen.files.other_formats import refuse_a_problem_file
from qiskit_liegen.files.text import decoded, read_bytes
from qiskit_liegen.support.errors import InputError, LiegenError, LimitError
from qiskit_liegen.support.limits import (
    MAX_GATE_NESTING,
    MAX_GATES,
    MAX_QASM3_CHARACTERS,
    MAX_QUBITS,
)
from qiskit_liegen.support.process_state import HARMLESS_WARNINGS_HIDDEN

_QPY_MARK = b"QISKIT"
_COMMENTS = re.compile(r"//.*|/\*[\s\S]*?(?:\*/|\Z)")
_OPENING = re.compile(r"OPENQASM|include\b|(qubit|qreg|input|gate|const)[\s\[]+[\w]")
_REGISTER_SIZE = re.compile(r"\b[qc]reg\s+\w+\s*\[\s*([0-9]+)")
_DEFINED_NAME = re.compile(r"\bgate\s+(\w+)")
_LONGEST_CAUSE = 300
"""The characters of a parser's own message that an error quotes."""


def load_circuit(path: str | Path) -> QuantumCircuit:
    """Return the circuit in a QPY, OpenQASM 2 or OpenQASM 3 file.

    Args:
        path: The file. Its content says which format it is.

    Returns:
        The circuit, named after the file. Each input of OpenQASM 3 is a parameter.

    Raises:
        InputError: If the file cannot be read. For OpenQASM the message names the line.
        LimitError: If the file, or the circuit that its gate definitions expand to, is too large.

    Examples:
        >>> from pathlib import Path
        >>> text = "OPENQASM 3; input float t; qubit[2] q; ry(t) q[0]; cx q[0], q[1];"
        >>> _ = Path("ansatz.qasm").write_text(text)
        >>> circuit = lg.load_circuit("ansatz.qasm")
        >>> circuit.name, circuit.num_qubits, [parameter.name for parameter in circuit.parameters]
        ('ansatz.qasm', 2, ['t'])
    """
    circuit = circuit_from(read_bytes(path), str(path))
    circuit.name = Path(path).name
    return circuit


def holds_a_circuit(data: bytes, name: str) -> bool:
    """Return whether a file is QPY or OpenQASM, by its name or its first words."""
    if data.startswith(_QPY_MARK) or Path(name).suffix.lower().startswith((".qasm", ".qpy")):
        return True
    return bool(_OPENING.match(_without_comments(data.decode("utf-8-sig", "replace"))))


def circuit_from(data: bytes, name: str) -> QuantumCircuit:
    """Return the circuit in the content `data` of the file called `name`, in any of the formats."""
    if data.startswith(_QPY_MARK) or Path(name).suffix.lower() == ".qpy":
        return load_qpy(data, name)
    refuse_a_problem_file(data, name)
    text = decoded(data, name)
    if not (code := _without_comments(text)):
        raise InputError(f"{name} is empty, apart from any comments.")
    if re.match(r"OPENQASM\s+2", code):
        return _load_openqasm2(text, code, name)
    if len(text) > MAX_QASM3_CHARACTERS:
        raise LimitError(f"{name} is past the limit of 1 MB for OpenQASM 3; save it as QPY.")
    try:
        return read_openqasm3(text)
    except (InputError, LimitError) as error:
        raise type(error)(_unreadable(name, "OpenQASM 3", error)) from None


def load_qpy(data: bytes, name: str) -> QuantumCircuit:
    """Return the circuit in the content of a QPY file, and refuse one that holds several."""
    try:
        with HARMLESS_WARNINGS_HIDDEN:
            circuits = qpy.load(io.BytesIO(data))
    except Exception as error:  # A damaged file can raise any kind.
        raise InputError(_unreadable(name, "QPY", error)) from None
    if len(circuits) != 1:
        raise InputError(f"{name} holds {len(circuits)} circuits; save the one to use on its own.")
    return _within_limits(circuits[0], name)


def _load_openqasm2(text: str, code: str, name: str) -> QuantumCircuit:
    sizes = _REGISTER_SIZE.findall(code)
    if any(float(size) > MAX_QUBITS for size in sizes) or len(sizes) > 2 * MAX_QUBITS:
        raise LimitError(f"{name} has a register that is past the limit of {MAX_QUBITS:,}.")
    # Qiskit's exporter uses these gates without a definition, but a file's own one must win.
    defined = set(_DEFINED_NAME.findall(code))
    undefined = [gate for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS if gate.name not in defined]
    try:
        circuit = qasm2.loads(
            text,
            include_path=(),
            custom_instructions=undefined,
            custom_classical=qasm2.LEGACY_CUSTOM_CLASSICAL,
        )
        return _within_limits(circuit, name)
    except (QiskitError, RecursionError, ArithmeticError, ValueError) as error:
        if isinstance(error, LiegenError):
            raise
        cause = re.sub(r"<input>:(\d+),\d+:", r"line \1:", getattr(error, "message", str(error)))
        raise InputError(_unreadable(name, "OpenQASM 2", cause)) from None


def _without_comments(text: str) -> str:
    return _COMMENTS.sub("", text).strip()


def _unreadable(name: str, form: str, cause: object) -> str:
    shown = " ".join(str(cause).split()).strip('"').rstrip(".")[:_LONGEST_CAUSE]
    return f"{name} cannot be read as {form}: {shown}."


def _within_limits(circuit: QuantumCircuit, name: str) -> QuantumCircuit:
    if circuit.num_qubits > MAX_QUBITS or _expanded_size(circuit, {}, name) > MAX_GATES:
        raise LimitError(
            f"{name} is past the limit of {MAX_QUBITS:,} qubits or {MAX_GATES:,} gates."
        )
    return circuit


def _expanded_size(
    circuit: QuantumCircuit, known: dict[str, int], name: str, depth: int = 0
) -> int:
    """Count the gates without expanding each, since nested definitions can multiply."""
    if depth > MAX_GATE_NESTING:
        raise LimitError(f"{name} has gates that nest more than {MAX_GATE_NESTING} deep.")
    for item in circuit.data:
        if item.name not in known:
            is_elementary = item.is_standard_gate() or item.name in ("unitary", "PauliEvolution")
            definition = None if is_elementary else getattr(item.operation, "definition", None)
            inside = 0 if definition is None else _expanded_size(definition, known, name, depth + 1)
            known[item.name] = 1 + inside
    return sum(known[gate] * count for gate, count in circuit.count_ops().items())
