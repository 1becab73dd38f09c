"""The gates that a file may use without defining them, and the modifiers of a gate."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from qiskit import QuantumCircuit
from qiskit.circuit import (
    AnnotatedOperation,
    ControlModifier,
    InverseModifier,
    Operation,
    ParameterVector,
    PowerModifier,
)
from qiskit.circuit.annotated_operation import Modifier
from qiskit.circuit.library import UnitaryGate
from qiskit.quantum_info import Operator

from qiskit_liegen.circuits.from_qiskit.defined_gate import AngleValue, DefinedGate
from qiskit_liegen.circuits.from_qiskit.standard import STANDARD_GATES
from qiskit_liegen.support.errors import InputError, LimitError
from qiskit_liegen.support.limits import MAX_DEVICE_MATRIX_QUBITS

_MAX_ROOTED_GATES = 1000
"""The size of a gate whose matrix is multiplied out, for a fractional power."""


@dataclass(frozen=True)
class GateKind:
    """What a gate's name stands for.

    Attributes:
        build: Returns the operation, given the angles.
        num_angles: The number of its classical arguments.
        num_qubits: The number of qubits that it acts on.
        size: The number of gates that its definition expands to.
        nesting: How deep the definitions inside it go.
        has_agreed_phase: False if it holds U, u2 or u3. The language and Qiskit give those global
            phases that differ, and under a control or a root the difference shows.
    """

    build: Callable[..., Operation]
    num_angles: int
    num_qubits: int
    size: int = 1
    nesting: int = 0
    has_agreed_phase: bool = True

    def inverse(self) -> "GateKind":
        """Return the inverse gate, as the modifier `inv @` does."""
        return self._with(InverseModifier())

    def controlled(self, count: int, *, on_ones: bool) -> "GateKind":
        """Return the gate with `count` controls before its qubits: `ctrl @`, or `negctrl @`."""
        self._check_phase("control")
        modifier = ControlModifier(count, 2**count - 1 if on_ones else 0)
        return replace(self._with(modifier), num_qubits=self.num_qubits + count)

    def power(self, exponent: float) -> "GateKind":
        """Return the gate to a power, as `pow @` does. A fractional one is the principal power."""
        if exponent == int(exponent):
            repeats = max(abs(int(exponent)), 1)
            return replace(self._with(PowerModifier(int(exponent))), size=self.size * repeats)
        self._check_phase("fractional power")
        if self.num_qubits > MAX_DEVICE_MATRIX_QUBITS or self.size > _MAX_ROOTED_GATES:
            raise LimitError(
                f"a fractional power needs a gate of at most {MAX_DEVICE_MATRIX_QUBITS} qubits and "
                f"{_MAX_ROOTED_GATES:,} gates"
            )
        return replace(self, build=partial(_root, self.build, exponent))

    def _with(self, modifier: Modifier) -> "GateKind":
        def build(*angles: AngleValue) -> Operation:
            return AnnotatedOperation(self.build(*angles), modifier)

        return replace(self, build=build, nesting=self.nesting + 1)

    def _check_phase(self, modifier: str) -> None:
        if not self.has_agreed_phase:
            raise InputError(
                f"a {modifier} of U, u2 or u3 depends on a global phase on which tools differ; "
                "write it with cu, or with rz and ry"
            )


def _root(build: Callable[..., Operation], exponent: float, *angles: AngleValue) -> Operation:
    if not all(isinstance(angle, float) for angle in angles):
        raise InputError("a fractional power of a gate with a free angle is ambiguous; scale it")
    gate = build(*angles)
    if not gate.num_qubits:
        raise InputError("a fractional power of gphase is not supported; scale its angle")
    return UnitaryGate(Operator(gate).power(exponent, assume_unitary=True))


def _standard(name: str) -> GateKind:
    gate = STANDARD_GATES[name]
    has_agreed_phase = name not in ("u", "u2", "u3")
    return GateKind(
        gate.base_class, len(gate.params), gate.num_qubits, has_agreed_phase=has_agreed_phase
    )


def _braket_gates() -> dict[str, GateKind]:
    """Return the gates of Braket that Qiskit lacks, from the matrices in Braket's reference."""
    angles = ParameterVector("braket", 3)
    first, second, third = angles
    bodies = {name: QuantumCircuit(2) for name in ("xy", "pswap", "ms")}
    bodies |= {name: QuantumCircuit(1) for name in ("gpi", "gpi2")}
    bodies["xy"].append(STANDARD_GATES["xx_plus_yy"].base_class(-first, 0), [0, 1])
    bodies["pswap"].swap(0, 1)
    bodies["pswap"].rzz(first, 0, 1)
    bodies["pswap"].global_phase = first / 2
    bodies["gpi"].r(math.pi, first, 0)
    bodies["gpi"].global_phase = math.pi / 2
    bodies["gpi2"].r(math.pi / 2, first, 0)
    for sign in (-1, 1):
        bodies["ms"].rz(sign * first, 0)
        bodies["ms"].rz(sign * second, 1)
        if sign < 0:
            bodies["ms"].rxx(third, 0, 1)
    for state in ("00", "01", "10"):
        body = bodies[f"cphaseshift{state}"] = QuantumCircuit(2)
        zeros = [qubit for qubit, bit in enumerate(state) if bit == "0"]
        body.x(zeros)
        body.cp(first, 0, 1)
        body.x(zeros)
    return {
        name: GateKind(
            partial(DefinedGate, name, body, angles[: body.num_parameters]),
            body.num_parameters,
            body.num_qubits,
            len(body.data),
        )
        for name, body in bodies.items()
    }


_LANGUAGE_NAMES = {"U": "u", "CX": "cx", "phase": "p", "cphase": "cp", "gphase": "global_phase"}
_BRAKET_NAMES = {"cnot": "cx", "ccnot": "ccx", "phaseshift": "p", "cphaseshift": "cp", "i": "id"}
_BRAKET_NAMES |= {"si": "sdg", "ti": "tdg", "v": "sx", "vi": "sxdg", "cv": "csx", "prx": "r"}
_BRAKET_NAMES |= {"xx": "rxx", "yy": "ryy", "zz": "rzz"}

# Qiskit's names include those of stdgates.inc, and those that Cirq writes without a definition.
KNOWN_GATES = {name: _standard(name) for name in STANDARD_GATES} | _braket_gates()
KNOWN_GATES |= {name: _standard(own) for name, own in (_LANGUAGE_NAMES | _BRAKET_NAMES).items()}
