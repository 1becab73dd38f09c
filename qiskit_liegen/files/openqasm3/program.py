"""From OpenQASM 3 text to a circuit, one statement at a time."""

import math
import re
from collections import ChainMap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from openqasm3 import ast
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import (
    Barrier,
    CircuitInstruction,
    Clbit,
    Measure,
    Operation,
    Parameter,
    ParameterVector,
    Qubit,
    Reset,
)

from qiskit_liegen.circuits.from_qiskit.defined_gate import DefinedGate
from qiskit_liegen.files.openqasm3.expressions import CONSTANTS, Evaluator, is_real_type
from qiskit_liegen.files.openqasm3.gates import KNOWN_GATES, GateKind
from qiskit_liegen.files.openqasm3.parsing import syntax_tree
from qiskit_liegen.support.errors import InputError, LimitError
from qiskit_liegen.support.limits import (
    MAX_CONTROLS,
    MAX_GATE_NESTING,
    MAX_GATES,
    MAX_QASM3_STEPS,
    MAX_QUBITS,
)

_EXPORTED_MEMBER = re.compile(r"_(.+)_([0-9]{1,5})_")
"""Qiskit exports t[10] as _t_10_, which would sort before _t_2_."""

_EXPORTED_INDEX = re.compile(r"_loop_i_[0-9]+")
"""Qiskit's name for a loop's index. It declares an int, but means 1/2 to be 0.5."""

_HARMLESS_PRAGMA = re.compile(r"\s*braket\s+(result|verbatim)\b")
_INCLUDES = ("stdgates.inc", "qelib1.inc")
_STATEMENT_NAMES = {
    ast.WhileLoop: "a while loop",
    ast.SwitchStatement: "a switch",
    ast.SubroutineDefinition: "a subroutine (def)",
    ast.ExternDeclaration: "an extern function",
    ast.CalibrationDefinition: "a calibration",
    ast.CalibrationStatement: "a calibration",
    ast.CalibrationGrammarDeclaration: "a calibration",
}


def read_openqasm3(text: str) -> QuantumCircuit:
    """Return the circuit of an OpenQASM 3 program. An error names the line, but not the file."""
    program, statements = _Program(), syntax_tree(text).statements
    try:
        program.run(statements)
        return program.circuit()
    except (InputError, LimitError) as error:
        raise type(error)(f"line {program.line}: {error}") from None
    except RecursionError:
        raise LimitError(f"line {program.line}: it nests too deeply") from None


@dataclass
class _Body:
    """The instructions of the program or of one gate, and what `GateKind` records of them."""

    instructions: list[CircuitInstruction] = field(default_factory=list)
    size: int = 0
    nesting: int = 0
    has_agreed_phase: bool = True

    def add(self, kind: GateKind, operation: Operation, qubits: Sequence[Qubit]) -> None:
        self.instructions.append(CircuitInstruction(operation, qubits))
        self.size += kind.size
        self.nesting = max(self.nesting, kind.nesting)
        self.has_agreed_phase &= kind.has_agreed_phase
        if self.size > MAX_GATES:
            raise LimitError(f"it expands to more than {MAX_GATES:,} gates")

    def appended_to(self, circuit: QuantumCircuit) -> QuantumCircuit:
        for instruction in self.instructions:
            circuit.append(instruction, copy=False)
        return circuit


class _Program:
    """Runs the statements. Loops and conditions are unrolled, so they must be known in advance."""

    def __init__(self) -> None:
        self.names: ChainMap[str, Any] = ChainMap({}, CONSTANTS)
        self.types: ChainMap[str, ast.ClassicalType | None] = ChainMap()
        self.constants: dict[str, Any] = dict(CONSTANTS)
        self.gates: ChainMap[str, GateKind] = ChainMap({}, KNOWN_GATES)
        self.registers: list[QuantumRegister | ClassicalRegister] = []
        self.physical: list[Qubit] = []
        self.loose_bits: list[Clbit] = []
        self.vectors: dict[str, ParameterVector] = {}
        self.body = _Body()
        self.line = self.steps = 0
        self.repeats = 1

    @property
    def evaluate(self) -> Evaluator:
        return Evaluator(self.names)

    def circuit(self) -> QuantumCircuit:
        circuit = QuantumCircuit(self.physical, *self.registers, self.loose_bits)
        if not circuit.num_qubits:
            raise InputError("it declares no qubits")
        if self.physical and circuit.qregs:
            raise InputError("it has both declared qubits and physical ones, such as $0")
        return self.body.appended_to(circuit)

    def run(self, statements: Iterable[Any]) -> None:
        for statement in statements:
            self.line = statement.span.start_line
            self.count(1)
            self.statement(statement)

    def run_inside(self, statements: Iterable[Any], names: dict[str, Any]) -> None:
        """Run a block, whose declarations end with it."""
        self.names = self.names.new_child(names)
        self.types = self.types.new_child(dict.fromkeys(names))
        self.run(statements)
        self.names, self.types = self.names.parents, self.types.parents

    def count(self, steps: int) -> None:
        self.steps += steps
        if max(self.steps, self.repeats) > MAX_QASM3_STEPS:
            raise LimitError(f"it unrolls into more than {MAX_QASM3_STEPS:,} gates and statements")

    def statement(self, node: Any) -> None:
        match node:
            case ast.QuantumGate():
                self.call(node.name.name, node.modifiers, node.arguments, node.qubits)
            case ast.QuantumPhase():
                self.call("gphase", node.modifiers, [node.argument], node.qubits)
            case ast.QuantumGateDefinition():
                self.define(node)
            case ast.QubitDeclaration():
                self.declare_register(QuantumRegister, node.qubit.name, node.size)
            case ast.IODeclaration() if node.io_identifier.name == "input":
                self.declare(node.identifier.name, self.new_input(node.identifier.name, node.type))
            case ast.ClassicalDeclaration() | ast.ConstantDeclaration() | ast.IODeclaration():
                self.declare_variable(node)
            case ast.ClassicalAssignment():
                self.assign(node)
            case ast.AliasStatement():
                self.declare(node.target.name, self.operand(node.value))
            case ast.ForInLoop():
                self.loop(node)
            case ast.BranchingStatement():
                holds = self.evaluate.number(node.condition)
                self.run_inside(node.if_block if holds else node.else_block, {})
            case ast.Box(body=statements) | ast.CompoundStatement(statements=statements):
                self.run_inside(statements, {})
            case ast.QuantumMeasurementStatement(measure=ast.QuantumMeasurement() as measurement):
                self.measure(measurement, node.target and self.operand(node.target))
            case ast.QuantumReset():
                for qubits in self.broadcast([node.qubits]):
                    self.body.instructions.append(CircuitInstruction(Reset(), qubits))
            case ast.QuantumBarrier():
                self.barrier(node.qubits)
            case ast.Include() if node.filename not in _INCLUDES:
                raise InputError(f"only stdgates.inc is included; paste {node.filename:.60} in")
            case ast.Pragma() if not _HARMLESS_PRAGMA.match(node.command):
                raise InputError(f"the pragma {node.command!r:.40} may change the circuit")
            case ast.Include() | ast.Pragma() | ast.DelayInstruction() | ast.QuantumNop():
                pass
            case _:
                name = _STATEMENT_NAMES.get(type(node), f"the statement {type(node).__name__}")
                raise InputError(f"{name} is not supported")

    # Declarations.

    def declare(self, name: str, value: Any, kind: ast.ClassicalType | None = None) -> None:
        """Add a name to the scope. Only one with a type can be assigned to."""
        if name in self.names.maps[0]:
            raise InputError(f"{name} is declared twice")
        self.names[name], self.types[name] = value, kind

    def declare_register(self, kind: Any, name: str, size: ast.Expression | None) -> None:
        length = 1 if size is None else self.evaluate.whole_number(size)
        total = length + sum(len(own) for own in self.registers if isinstance(own, kind))
        if length < 0 or total > MAX_QUBITS:
            raise LimitError(f"the registers' sizes must be from 0 to {MAX_QUBITS:,} in all")
        is_in_block = len(self.types.maps) > 1  # Then it holds bits, which each pass makes anew.
        members = [Clbit() for _ in range(length)] if is_in_block else kind(length, name)
        self.declare(name, members[0] if size is None else list(members))
        if is_in_block:
            self.count(length)
            self.loose_bits += members
        else:
            self.registers.append(members)

    def declare_variable(self, node: Any) -> None:
        name, given = node.identifier.name, getattr(node, "init_expression", None)
        if isinstance(node.type, ast.BitType):
            self.declare_register(ClassicalRegister, name, node.type.size)
            if isinstance(given, ast.QuantumMeasurement):
                self.measure(given, self.names[name])
        elif given is None or isinstance(node.type, ast.DurationType | ast.StretchType):
            self.declare(name, None, node.type)
        else:
            is_constant = isinstance(node, ast.ConstantDeclaration)
            self.declare(name, self.typed(node.type, given), None if is_constant else node.type)
            if is_constant and len(self.types.maps) == 1:
                if np.asarray(self.names[name]).dtype == object:
                    raise InputError(f"the constant {name} depends on an input")
                self.constants[name] = self.names[name]

    def typed(self, kind: ast.ClassicalType, node: ast.Expression) -> Any:
        return self.evaluate.as_type(kind, self.evaluate.value(node, is_angle=is_real_type(kind)))

    def assign(self, node: ast.ClassicalAssignment) -> None:
        target, sign = node.lvalue, node.op.name.removesuffix("=")
        if not isinstance(target, ast.Identifier) or not (kind := self.types.get(target.name)):
            raise InputError("only a whole variable that holds a number can be assigned to")
        value = node.rvalue
        if sign:
            value = ast.BinaryExpression(ast.BinaryOperator[sign], target, value)
        scope = next(scope for scope in self.names.maps if target.name in scope)
        scope[target.name] = self.typed(kind, value)

    def new_input(self, name: str, kind: ast.ClassicalType) -> Any:
        if not is_real_type(kind) or isinstance(kind, ast.ComplexType):
            raise InputError(f"the input {name} must be a float or an angle, or an array of them")
        if isinstance(kind, ast.ArrayType):
            if name in self.vectors:
                raise InputError(f"{name} is declared twice")
            shape = [self.evaluate.whole_number(size) for size in kind.dimensions]
            if min(shape) < 1:
                raise InputError(f"the array {name} is empty")
            members = list(self.vector(name, math.prod(shape)))
            return np.array(members, object).reshape(shape).tolist()
        exported = _EXPORTED_MEMBER.fullmatch(name)
        if exported and exported[1] not in self.names:
            return self.vector(exported[1], int(exported[2]) + 1)[int(exported[2])]
        return Parameter(name)

    def vector(self, name: str, length: int) -> ParameterVector:
        """Return the vector of this name, with at least this length."""
        vector = self.vectors.setdefault(name, ParameterVector(name))
        if length > len(vector):
            self.count(length - len(vector))
            vector.resize(length)
        return vector

    def define(self, node: ast.QuantumGateDefinition) -> None:
        name = node.name.name
        if name in self.gates.maps[0]:
            raise InputError(f"the gate {name} is defined twice")
        arguments = {own.name: Parameter(f"{name}.{own.name}") for own in node.arguments}
        qubits = {own.name: Qubit() for own in node.qubits}
        if len(arguments | qubits) != len(node.arguments) + len(node.qubits):
            raise InputError(f"the gate {name} has two arguments of one name")
        # A gate sees the constants around it, but no input, variable or qubit.
        outer = self.body, self.names, self.types
        self.body, self.names, self.types = _Body(), ChainMap(self.constants), ChainMap()
        self.run_inside(node.body, arguments | qubits)
        body = self.body
        self.body, self.names, self.types = outer
        if body.nesting >= MAX_GATE_NESTING:
            raise LimitError(f"the gates nest more than {MAX_GATE_NESTING} deep")
        circuit = body.appended_to(QuantumCircuit(list(qubits.values())))
        self.gates[name] = GateKind(
            partial(DefinedGate, name, circuit, list(arguments.values())),
            len(arguments),
            len(qubits),
            body.size + 1,
            body.nesting + 1,
            body.has_agreed_phase,
        )

    def loop(self, node: ast.ForInLoop) -> None:
        values: Any
        if isinstance(node.set_declaration, ast.RangeDefinition):
            values = self.evaluate.whole_numbers(node.set_declaration)
        else:
            values = self.evaluate.value(node.set_declaration, is_angle=is_real_type(node.type))
        if not isinstance(values, range | list):
            raise InputError("a loop needs a range, a set or an array")
        # Loops inside loops are refused from the product of their lengths, before they run.
        outer = self.repeats
        passes = len(values[: MAX_QASM3_STEPS + 1])
        self.repeats *= passes
        self.count(passes)
        name = node.identifier.name
        kind = ast.FloatType() if _EXPORTED_INDEX.fullmatch(name) else node.type
        for value in values:
            self.run_inside(node.block, {name: self.evaluate.as_type(kind, value)})
        self.repeats = outer

    # Operations on qubits.

    def call(
        self,
        name: str,
        modifiers: list[ast.QuantumGateModifier],
        arguments: list[ast.Expression],
        operands: list[Any],
    ) -> None:
        if name not in self.gates:
            raise InputError(f"the gate {name} is not defined")
        kind = self.gates[name]
        for modifier in reversed(modifiers):
            kind = self.modified(kind, modifier)
        if name == "gphase":  # It may also name the qubits whose phase it is.
            operands = operands[: kind.num_qubits]
        if (len(arguments), len(operands)) != (kind.num_angles, kind.num_qubits):
            raise InputError(
                f"{name} takes {kind.num_angles} angle(s) and {kind.num_qubits} qubit(s), but is "
                f"given {len(arguments)} and {len(operands)}"
            )
        angles = [self.evaluate.angle(argument) for argument in arguments]
        for qubits in self.broadcast(operands):
            if len(set(qubits)) < len(qubits):
                raise InputError(f"{name} is given one qubit twice")
            self.body.add(kind, kind.build(*angles), qubits)

    def modified(self, kind: GateKind, node: ast.QuantumGateModifier) -> GateKind:
        if kind.nesting >= MAX_GATE_NESTING:
            raise LimitError(f"the gates nest more than {MAX_GATE_NESTING} deep")
        if node.modifier.name == "inv":
            return kind.inverse()
        if node.modifier.name == "pow" and node.argument is not None:
            return kind.power(self.evaluate.number(node.argument, is_angle=True))
        count = 1 if node.argument is None else self.evaluate.whole_number(node.argument)
        if not 1 <= count <= MAX_CONTROLS:
            raise LimitError(f"a gate takes from 1 to {MAX_CONTROLS} controls")
        return kind.controlled(count, on_ones=node.modifier.name == "ctrl")

    def measure(self, node: ast.QuantumMeasurement, target: Any) -> None:
        qubits = [qubit for (qubit,) in self.broadcast([node.qubit])]
        if target is None:
            target = [Clbit() for _ in qubits]
            self.loose_bits += target
        bits = _as_list(target)
        if len(bits) != len(qubits) or not all(isinstance(bit, Clbit) for bit in bits):
            raise InputError("a measurement needs one bit for each qubit")
        for qubit, bit in zip(qubits, bits, strict=True):
            self.body.instructions.append(CircuitInstruction(Measure(), [qubit], [bit]))

    def barrier(self, operands: list[Any]) -> None:
        qubits = {qubit: None for node in operands for (qubit,) in self.broadcast([node])}
        if qubits:
            self.body.instructions.append(CircuitInstruction(Barrier(len(qubits)), list(qubits)))

    def broadcast(self, operands: list[Any]) -> list[list[Qubit]]:
        """Return the qubits of each call. A gate on registers acts on their members in turn."""
        found = [self.operand(node) for node in operands]
        if not all(isinstance(qubit, Qubit) for own in found for qubit in _as_list(own)):
            raise InputError("a number or a bit stands where a qubit is needed")
        lengths = {len(own) for own in found if isinstance(own, list)} or {1}
        if len(lengths) > 1:
            raise InputError("a gate is given registers of different sizes")
        calls = lengths.pop()
        self.count(calls - 1)  # The statement itself has counted as one.
        return [[own[k] if isinstance(own, list) else own for own in found] for k in range(calls)]

    def operand(self, node: Any) -> Any:
        """Return a qubit or a bit, or a list of them."""
        match node:
            case ast.Identifier(name=name) if name.startswith("$"):
                return self.physical_qubit(name[1:])
            case ast.Concatenation():
                joined = _as_list(self.operand(node.lhs)) + _as_list(self.operand(node.rhs))
                self.count(len(joined))
                return joined
            case ast.IndexedIdentifier():
                found = self.evaluate.value(node.name)
                for index in node.indices:
                    found = self.evaluate.indexed(found, index)
                return found
        return self.evaluate.value(node)

    def physical_qubit(self, digits: str) -> Qubit:
        if len(digits) > len(str(MAX_QUBITS)) or int(digits) >= MAX_QUBITS:
            raise LimitError(f"the qubit ${digits:.20} is past the limit of {MAX_QUBITS:,}")
        if self.names.maps[-1] is self.constants:
            raise InputError("a gate's definition cannot use a physical qubit")
        self.physical += [Qubit() for _ in range(len(self.physical), int(digits) + 1)]
        return self.physical[int(digits)]


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
