"""The value of a classical expression: a number, a formula in the inputs, or a list."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from openqasm3 import ast
from qiskit.circuit import Parameter, ParameterExpression

from qiskit_liegen.circuits.from_qiskit.defined_gate import AngleValue, check_length
from qiskit_liegen.support.errors import InputError

CONSTANTS = {"pi": math.pi, "π": math.pi, "tau": math.tau, "τ": math.tau}
CONSTANTS |= {"euler": math.e, "ℇ": math.e}

_LARGEST_INTEGER = 2**64
"""Python's integers have no limit, so repeated powers could otherwise fill the memory."""

# Each function is given for a number, and for a formula if Qiskit can hold it.
_FUNCTIONS: dict[str, tuple[Callable[..., Any], Callable[..., Any] | None]] = {
    "sin": (math.sin, ParameterExpression.sin),
    "cos": (math.cos, ParameterExpression.cos),
    "tan": (math.tan, ParameterExpression.tan),
    "arcsin": (math.asin, ParameterExpression.arcsin),
    "arccos": (math.acos, ParameterExpression.arccos),
    "arctan": (math.atan, ParameterExpression.arctan),
    "exp": (math.exp, ParameterExpression.exp),
    "log": (math.log, ParameterExpression.log),
    "abs": (abs, abs),
    "sqrt": (math.sqrt, lambda formula: formula**0.5),
    "floor": (lambda number: float(math.floor(number)), None),
    "ceiling": (lambda number: float(math.ceil(number)), None),
}
_OTHER_SPELLINGS = {"asin": "arcsin", "acos": "arccos", "atan": "arctan", "ln": "log"}
"""Qiskit's exporter writes the first three."""

_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_ON_NUMBERS = {"%": operator.mod, "==": operator.eq, "!=": operator.ne, "<": operator.lt}
_ON_NUMBERS |= {"<=": operator.le, ">": operator.gt, ">=": operator.ge}
_ON_NUMBERS |= {"&&": lambda a, b: bool(a and b), "||": lambda a, b: bool(a or b)}
_ON_BITS = {"<<": operator.lshift, ">>": operator.rshift, "&": operator.and_, "|": operator.or_}
_WIDEST_TYPE = 64
"""The bits of a type that names no size, and the most that any is given."""


class ModularAngle(float):
    """A value of the type `angle`: a whole number of steps of 2π / 2^bits, modulo a full turn."""

    steps: int
    bits: int

    def __new__(cls, steps: int, bits: int) -> "ModularAngle":
        """Wrap the steps into one turn."""
        steps %= 2**bits
        angle = super().__new__(cls, steps * math.tau / 2**bits)
        angle.steps, angle.bits = steps, bits
        return angle

    def __neg__(self) -> "ModularAngle":
        return ModularAngle(-self.steps, self.bits)


class _TypedInteger(int):
    """The value of an integer variable, whose type holds numbers below `limit`."""

    limit: int


def _steps(number: float, bits: int) -> int:
    """Return the steps of the `angle` of this width that is nearest to a number."""
    if isinstance(number, ModularAngle) and number.bits <= bits:
        return number.steps << (bits - number.bits)
    return round(number / math.tau % 1 * (1 << bits)) % (1 << bits)


class Evaluator:
    """Evaluates expressions among the names of one scope."""

    def __init__(self, names: Mapping[str, Any]) -> None:
        self.names = names

    def angle(self, node: ast.Expression) -> AngleValue:
        """Evaluate a gate's argument: a float, or a `ParameterExpression` in the inputs."""
        value = self.scalar(node, is_angle=True)
        return value if isinstance(value, ParameterExpression) else float(value)

    def number(self, node: ast.Expression, *, is_angle: bool = False) -> float:
        """Evaluate an expression that may not depend on the program's inputs."""
        return _known(self.scalar(node, is_angle=is_angle))

    def whole_number(self, node: ast.Expression) -> int:
        """Evaluate an expression that must be an integer, such as a size or an index."""
        if (number := self.number(node)) != int(number):
            raise InputError(f"{number} stands where a whole number is needed")
        return int(number)

    def scalar(self, node: ast.Expression, *, is_angle: bool) -> Any:
        """Evaluate an expression that may not be an array, a qubit or a bit."""
        value = self.value(node, is_angle=is_angle)
        if not isinstance(value, int | float | ParameterExpression):
            raise InputError("an array, a qubit or a measured bit stands where a number is needed")
        return value

    def value(self, node: Any, *, is_angle: bool = False) -> Any:
        """Evaluate any expression. `is_angle` asks for a real number, so that 1/2 is refused."""
        try:
            value = self._unchecked(node, is_angle)
            is_finite = not isinstance(value, int | float) or math.isfinite(value)
        except ZeroDivisionError:
            raise InputError("an expression divides by zero") from None
        except OverflowError:
            is_finite = False
        if not is_finite or (isinstance(value, int) and abs(value) > _LARGEST_INTEGER):
            raise InputError("a number is too large")
        check_length(value)
        return value

    def _unchecked(self, node: Any, is_angle: bool) -> Any:
        match node:
            case ast.IntegerLiteral() | ast.FloatLiteral() | ast.BooleanLiteral():
                return node.value
            case ast.Identifier(name=name):
                if name not in self.names:
                    raise InputError(f"{name} is not declared")
                return self.names[name]
            case ast.UnaryExpression(op=sign, expression=inner) if sign.name in "-!":
                operand = self.scalar(inner, is_angle=is_angle)
                return -operand if sign.name == "-" else not _known(operand)
            case ast.BinaryExpression(op=sign, lhs=left, rhs=right):
                operands = [self.scalar(side, is_angle=is_angle) for side in (left, right)]
                return _combined(sign.name, operands[0], operands[1], is_angle)
            case ast.FunctionCall(name=function, arguments=arguments):
                return _called(function.name, [self.scalar(a, is_angle=True) for a in arguments])
            case ast.Cast(type=kind, argument=inner):
                return self.as_type(kind, self.scalar(inner, is_angle=False))
            case ast.IndexExpression(collection=collection, index=index):
                return self.indexed(self.value(collection), index)
            case ast.ArrayLiteral(values=members) | ast.DiscreteSet(values=members):
                return [self.value(member, is_angle=is_angle) for member in members]
            case ast.SizeOf(target=target, index=None):
                return len(_listed(self.value(target)))
        raise InputError(f"the expression {type(node).__name__} is not supported")

    def as_type(self, kind: ast.ClassicalType, value: Any) -> Any:
        """Return what a variable of this type holds when it is given the value."""
        if isinstance(kind, ast.ArrayType):
            if len(kind.dimensions) > 1:
                inner: Any = ast.ArrayType(kind.base_type, kind.dimensions[1:])
            else:
                inner = kind.base_type
            if len(_listed(value)) != self.whole_number(kind.dimensions[0]):
                raise InputError("an array is given the wrong number of values")
            return [self.as_type(inner, member) for member in value]
        if isinstance(value, ParameterExpression) and is_real_type(kind):
            if isinstance(kind, ast.AngleType) and not isinstance(value, Parameter):
                raise InputError(
                    f"the type angle would wrap {value!s:.40} at 2π, but inputs are real "
                    "parameters; use the type float"
                )
            return value
        number = _known(value)
        size = getattr(kind, "size", None)
        bits = _WIDEST_TYPE if size is None else min(max(self.whole_number(size), 1), _WIDEST_TYPE)
        match kind:
            case ast.FloatType():
                return float(number)
            case ast.AngleType():
                return ModularAngle(_steps(number, bits), bits)
            case ast.BoolType():
                return bool(number)
            case ast.IntType() | ast.UintType():
                least = -(2 ** (bits - 1)) if isinstance(kind, ast.IntType) else 0
                if not least <= int(number) < least + 2**bits:
                    raise InputError(f"{number} does not fit its integer type")
                integer = _TypedInteger(number)
                integer.limit = least + 2**bits
                return integer
        raise InputError(f"a value of {type(kind).__name__} is not supported")

    def indexed(self, collection: Any, index: Any) -> Any:
        """Return one member of a list, or a list of the members in a range or a set."""
        first, *rest = [index] if isinstance(index, ast.DiscreteSet) else index
        members = _listed(collection)
        if not isinstance(first, ast.RangeDefinition | ast.DiscreteSet):
            member = _member(members, self.whole_number(first))
            return self.indexed(member, rest) if rest else member
        if rest:
            raise InputError("a slice of an array of several dimensions is not supported")
        return [_member(members, place) for place in self.whole_numbers(first, len(members))]

    def whole_numbers(self, node: Any, length: int | None = None) -> Sequence[int]:
        """Evaluate a set or an inclusive range. As indices into `length` items, −1 is the last."""
        if isinstance(node, ast.DiscreteSet):
            return [self.whole_number(member) for member in node.values]
        step = 1 if node.step is None else self.whole_number(node.step)
        if not step or (length is None and None in (node.start, node.end)):
            raise InputError("a range needs both ends, and a step that is not 0")
        given = (node.start, node.end)
        usual = (0, -1) if step > 0 else (-1, 0)
        ends = [u if g is None else self.whole_number(g) for g, u in zip(given, usual, strict=True)]
        if length is not None:
            ends = [end + length if end < 0 else end for end in ends]
        places = range(ends[0], ends[1] + (1 if step > 0 else -1), step)
        # Only the places that are reached must exist: 0:2:3 is 0 and 2.
        if length is not None:
            for place in (places[0], places[-1]) if places else ends:
                _member(range(length), place - length if place < 0 else place)
        return places


def is_real_type(kind: ast.ClassicalType) -> bool:
    """Return whether a variable of this type, or each member of it, is a real number."""
    return isinstance(getattr(kind, "base_type", kind), ast.FloatType | ast.AngleType)


def _combined(sign: str, left: Any, right: Any, is_angle: bool) -> Any:
    sides = left, right
    has_an_input = any(isinstance(side, ParameterExpression) for side in sides)
    if not has_an_input and any(isinstance(side, ModularAngle) for side in sides):
        return _combined_angles(sign, left, right, is_angle)
    are_whole = isinstance(left, int) and isinstance(right, int)
    if sign in _ARITHMETIC:
        return _ARITHMETIC[sign](left, right)
    if sign == "/" and are_whole:
        # The language rounds the quotient, and most tools that write it do not.
        if is_angle and left % right:
            raise InputError(f"{left}/{right} could be rounded or not; write {left}.0/{right}")
        return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)
    if sign == "/":
        return left / right
    if sign == "**":
        if isinstance(left, ParameterExpression) or isinstance(right, ParameterExpression):
            return left**right
        power = _real("a power", math.pow, left, right)  # It overflows before it takes long.
        return left**right if are_whole and right >= 0 else power
    if sign in _ON_NUMBERS:
        if sign == "%" and min(_known(left), _known(right)) < 0:
            raise InputError("the remainder of a negative number differs between tools")
        return _ON_NUMBERS[sign](_known(left), _known(right))
    if sign not in _ON_BITS:
        hint = "; a power is written **" if sign == "^" else ""
        raise InputError(f"the operator {sign} acts on bits and is not supported{hint}")
    if not are_whole or min(left, right) < 0:
        raise InputError(f"the operator {sign} needs whole numbers that are not negative")
    if sign == "<<" and right > _WIDEST_TYPE:
        raise OverflowError
    if sign == "<<" and isinstance(left, _TypedInteger) and left << right >= left.limit:
        raise InputError(f"{left} << {right} does not fit its integer type")
    return _ON_BITS[sign](left, right)


def _combined_angles(sign: str, left: float, right: float, is_angle: bool) -> Any:
    """Combine two numbers, of which one or both have the type `angle`."""
    bits = max(side.bits for side in (left, right) if isinstance(side, ModularAngle))
    first, second = _steps(left, bits), _steps(right, bits)
    match sign, left, right:
        case "+" | "-", _, _:
            return ModularAngle(_ARITHMETIC[sign](first, second), bits)
        case "==" | "!=" | "<" | "<=" | ">" | ">=", _, _:
            return _ON_NUMBERS[sign](first, second)
        case "*", int(factor), _:
            return ModularAngle(factor * second, bits)
        case "*" | "/" | "<<" | ">>", _, int(whole) if whole >= 0 or sign == "*":
            return ModularAngle(_combined(sign, first, whole, is_angle=False), bits)
        case "/", ModularAngle(), ModularAngle():
            if is_angle and first % second:
                raise InputError("a ratio of angles could be rounded or not; use the type float")
            return first // second
    # The language gives the rest no meaning, so it is read only where wrapping would not matter.
    result = _combined(sign, float(left), float(right), is_angle)
    if not 0 <= result < math.tau:
        raise InputError(
            f"{left:g} {sign} {right:g} has a value of the type angle, so it could be wrapped at "
            "2π or not; use the type float"
        )
    return result


def _called(name: str, arguments: list[Any]) -> Any:
    if name in ("pow", "mod") and len(arguments) == 2:
        return _combined("**" if name == "pow" else "%", arguments[0], arguments[1], True)
    name = _OTHER_SPELLINGS.get(name, name)
    if name not in _FUNCTIONS or len(arguments) != 1:
        raise InputError(f"the function {name} of {len(arguments)} argument(s) is not supported")
    on_number, on_formula = _FUNCTIONS[name]
    if isinstance(arguments[0], ParameterExpression) and on_formula is not None:
        return on_formula(arguments[0])
    return _real(name, on_number, _known(arguments[0]))


def _real(name: str, function: Callable[..., float], *numbers: float) -> float:
    try:
        return function(*numbers)
    except ValueError:
        raise InputError(f"{name} is not real at {', '.join(map(str, numbers))}") from None


def _known(value: Any) -> float:
    if not isinstance(value, int | float):
        raise InputError(f"{value!s:.40} stands where a number that is known in advance is needed")
    return value


def _listed(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise InputError("one value stands where an array or a register is needed")
    return value


def _member(members: Sequence[Any], place: int) -> Any:
    if not -len(members) <= place < len(members):
        raise InputError(f"the index {place} is outside a length of {len(members)}")
    return members[place]
