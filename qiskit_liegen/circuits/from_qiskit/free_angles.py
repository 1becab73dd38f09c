"""A bound circuit with its angles made parameters again."""

import re
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import (
    AnnotatedOperation,
    ControlledGate,
    ControlModifier,
    Gate,
    Instruction,
    Operation,
    ParameterExpression,
    ParameterVector,
)
from qiskit.circuit.library import (
    HamiltonianGate,
    MCMTGate,
    MSGate,
    PauliEvolutionGate,
    UnitaryGate,
)
from qiskit.exceptions import QiskitError

from qiskit_liegen.circuits.from_qiskit.defined_gate import DefinedGate
from qiskit_liegen.circuits.from_qiskit.standard import STANDARD_GATES, standard_name
from qiskit_liegen.circuits.from_qiskit.unrolling import unrolled
from qiskit_liegen.circuits.synthesis.evolution import recognised
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.copying import with_same_attributes
from qiskit_liegen.support.errors import InputError

_MULTIPLY_CONTROLLED_X = re.compile(r"mcx|c[34]x|c3sqrtx|rc3x")
_LIBRARY_ROTATIONS = {"pauli_product_rotation", "rv", "ucrx", "ucry", "ucrz"}
"""The composite gates in Qiskit's library whose angles the caller gives, unlike those of a QFT."""

_LINEAR_TOLERANCE = 1e-12
"""A linear formula may have this error relative to its terms, which allows for round-off."""


def with_free_angles(circuit: QuantumCircuit) -> QuantumCircuit:
    """Return the circuit with each angle that is a number made a parameter, in gate order.

    A gate that a file defines gets a parameter for each argument that it uses, and the numbers in
    its body stay. If it uses no argument, the numbers in its body are its angles: that is how
    Qiskit writes a bound block. The angles of any other composite gate, such as ffsim's, are those
    in its definition. A matrix, a prepared state and a library's fixed gate have none.
    """
    name = "angle"
    while any(parameter.name.startswith(f"{name}[") for parameter in circuit.parameters):
        name += "_"
    return _Freer(ParameterVector(name)).circuit(circuit)


class _Freer:
    def __init__(self, angles: ParameterVector) -> None:
        self.angles = angles
        self.bodies: dict[str, tuple[QuantumCircuit, list[Any]]] = {}

    def circuit(self, circuit: QuantumCircuit) -> QuantumCircuit:
        freed = circuit.copy_empty_like()
        for item in unrolled(circuit).data:
            # A gate on no qubits is a global phase, whose parameter would do nothing.
            operation = self.operation(item.operation) if item.qubits else item.operation
            freed.append(operation, item.qubits, item.clbits, copy=False)
        return freed

    def angle(self, value: Any) -> Any:
        is_bound = isinstance(value, ParameterExpression) and not value.parameters
        if not (is_bound or isinstance(value, Real)):
            return value
        self.angles.resize(len(self.angles) + 1)
        return self.angles[-1]

    def operation(self, gate: Operation) -> Operation:
        if isinstance(gate, AnnotatedOperation):
            return AnnotatedOperation(self.operation(gate.base_op), gate.modifiers)
        if standard_name(gate) is not None:
            if not gate.params:
                return gate
            return gate.base_class(*map(self.angle, gate.params), label=gate.label)
        if isinstance(gate, PauliEvolutionGate):
            return PauliEvolutionGate(gate.operator, self.angle(gate.time), label=gate.label)
        if isinstance(gate, HamiltonianGate):
            return HamiltonianGate(gate.params[0], self.angle(gate.params[1]), label=gate.label)
        if (evolution := recognised(gate)) is not None:
            generator = evolution.generator.to_qiskit()
            return PauliEvolutionGate(generator, self.angle(evolution.time), label=gate.label)
        if isinstance(gate, MSGate):
            return MSGate(gate.num_qubits, self.angle(gate.params[0]), label=gate.label)
        if isinstance(gate, ControlledGate):
            return self.controlled(gate)
        if _is_from_openqasm2(gate) and _depends_on_arguments(gate):
            gate = self.as_function(gate, gate.params)
        if isinstance(gate, DefinedGate) and (used := set(gate.body.parameters)):
            pairs = zip(gate.formals, gate.params, strict=True)
            values = [self.angle(value) if formal in used else value for formal, value in pairs]
            return DefinedGate(gate.name, gate.body, gate.formals, *values)
        return self.block(gate)

    def controlled(self, gate: ControlledGate) -> Operation:
        if gate.base_class is STANDARD_GATES["cu"].base_class:
            return gate.base_class(*map(self.angle, gate.params), ctrl_state=gate.ctrl_state)
        if gate.num_qubits != gate.num_ctrl_qubits + gate.base_gate.num_qubits:
            return self.with_several_targets(gate)
        before = len(self.angles)
        target = self.operation(gate.base_gate)
        if len(self.angles) == before:
            return gate
        return AnnotatedOperation(target, ControlModifier(gate.num_ctrl_qubits, gate.ctrl_state))

    def with_several_targets(self, gate: ControlledGate) -> Operation:
        """Free the one gate that an `MCMTGate` repeats. A gate with ancillas has no angle."""
        if not (isinstance(gate, MCMTGate) and gate.base_gate.params):
            return gate
        target = self.operation(gate.base_gate)
        targets = QuantumCircuit(gate.num_target_qubits)
        targets.append(target, [targets.qubits])
        modifier = ControlModifier(gate.num_ctrl_qubits, gate.ctrl_state)
        return AnnotatedOperation(_as_block(gate.name, targets), modifier)

    def block(self, gate: Operation) -> Operation:
        """Free the angles inside a block, unless it only spells out a fixed gate such as ecr."""
        is_from_library = str(type(gate).__module__).startswith("qiskit.circuit.library")
        is_block = isinstance(gate, Instruction) and not isinstance(gate, UnitaryGate)
        if is_from_library:
            is_block = gate.name in _LIBRARY_ROTATIONS and not gate.is_parameterized()
        is_fixed = gate.name in STANDARD_GATES or _MULTIPLY_CONTROLLED_X.match(gate.name)
        if not is_block or (is_fixed and not gate.params) or gate.definition is None:
            return gate
        before = len(self.angles)
        inside = self.circuit(gate.definition)
        return gate if len(self.angles) == before else _as_block(gate.name, inside)

    def as_function(self, gate: Gate, values: Sequence[Any]) -> DefinedGate:
        """Return an OpenQASM 2 gate in a form that takes formulas.

        Qiskit evaluates its body only at numbers, but a linear function is found from its values.
        """
        if gate.name not in self.bodies:
            formals = list(ParameterVector(f"{gate.name}.argument", len(gate.params)))
            formulas = iter(_linear_formulas(gate, formals))
            body = gate.definition.copy_empty_like()
            for item in gate.definition.data:
                inner, angles = item.operation, [next(formulas) for _ in item.params]
                if angles and _is_from_openqasm2(inner):
                    inner = self.as_function(inner, angles)
                elif angles:
                    inner = inner.base_class(*angles)
                body.append(inner, item.qubits)
            self.bodies[gate.name] = body, formals
        return DefinedGate(gate.name, *self.bodies[gate.name], *values)


def _as_block(name: str, body: QuantumCircuit) -> Instruction:
    block = Instruction(name, body.num_qubits, body.num_clbits, list(body.parameters))
    block.definition = body
    return block


def _is_from_openqasm2(gate: Operation) -> bool:
    return str(type(gate).__module__).startswith("qiskit.qasm2")


def _depends_on_arguments(gate: Gate) -> bool:
    if not gate.params or gate.definition is None:
        return False
    generic = _generic_point(len(gate.params))
    return not np.array_equal(_angles_at(gate, generic), _angles_at(gate, generic / 2))


def _generic_point(size: int) -> Array:
    """Return distinct arguments between 0 and 1, at which a formula is unlikely to be special."""
    return np.sqrt(1 / np.arange(2, size + 2))


def _angles_at(gate: Gate, arguments: Array) -> Array:
    """Return the angles in an OpenQASM 2 gate's body, or NaN where they are undefined."""
    called = with_same_attributes(gate)
    called.params, called.definition = arguments.tolist(), None
    try:
        return np.array([angle for item in called.definition.data for angle in item.params])
    except (QiskitError, ArithmeticError, ValueError):
        return np.full(sum(len(item.params) for item in gate.definition.data), np.nan)


def _linear_formulas(gate: Gate, formals: list[Any]) -> list[Any]:
    """Return each angle in the body as offset + Σ rate·argument, checked at two more points."""
    offsets = _angles_at(gate, np.zeros(len(formals)))
    derivatives = np.array([_angles_at(gate, unit) - offsets for unit in np.eye(len(formals))])
    for point in (_generic_point(len(formals)), np.array(gate.params, float)):
        scale = np.abs(offsets) + np.abs(point) @ np.abs(derivatives)
        miss = np.abs(offsets + point @ derivatives - _angles_at(gate, point))
        if not (miss <= _LINEAR_TOLERANCE * scale).all():
            raise InputError(
                f"The angles inside the gate {gate.name} are not linear in its arguments, so they "
                "cannot be freed from OpenQASM 2; write the file as OpenQASM 3."
            )
    return [
        sum(
            (
                derivative * formal
                for derivative, formal in zip(own, formals, strict=True)
                if derivative
            ),
            offset,
        )
        for offset, own in zip(offsets.tolist(), derivatives.T.tolist(), strict=True)
    ]
