"""The angle of a rotation as a function of the circuit's parameters."""

import math
import re
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import add
from typing import Any, Protocol, cast

import numpy as np
from qiskit.circuit import Parameter, ParameterExpression

from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import InputError

_LONG_NUMBER = re.compile(r"(?<![\w.])\d+\.\d{7,}(?![\w.])")
_DOMAINS = {
    "acos(": "arccos needs a number from −1 to 1",
    "asin(": "arcsin needs a number from −1 to 1",
    "log(": "log needs a positive number",
    "**": "a fractional power needs a positive number",
}

_MAX_FACTORS = 4
_LARGEST_MONOMIAL = 100.0
"""An expanded product is used only below this size, since its terms may cancel and lose digits."""


class DomainError(InputError):
    """An angle's formula has no real value at some values of its parameters."""


class Formula(Hashable, Protocol):
    """A function of the parameters that is evaluated on arrays, and is no `ParameterExpression`."""

    @property
    def key(self) -> str:
        """What tells it from formulas that print alike, in any process."""

    def at(self, rows: Array) -> Array:
        """Return its value for each row of parameter values."""

    def derivative(self, column: int, rows: Array) -> Array:
        """Return one partial derivative, for each row."""


@dataclass(frozen=True)
class _Shifted:
    """A formula whose parameter indices are offset by `start`."""

    formula: Formula
    start: int

    @property
    def key(self) -> str:
        return self.formula.key

    def at(self, rows: Array) -> Array:
        return self.formula.at(rows[:, self.start :])

    def derivative(self, column: int, rows: Array) -> Array:
        return self.formula.derivative(column - self.start, rows[:, self.start :])


@dataclass(frozen=True)
class Angle:
    """offset + Σ derivatives[k]·θ_k, or any other expression. k indexes `circuit.parameters`.

    Attributes:
        derivatives: The partial derivative for each parameter that the angle depends on, or None
            where that is not a constant.
        offset: The constant part of a linear angle.
        expression: The angle, if it is not linear.
        columns: The expression's parameters and their indices.
    """

    derivatives: Mapping[int, float | None] = field(default_factory=dict)
    offset: float = 0.0
    expression: ParameterExpression | Formula | None = None
    columns: Mapping[Parameter, int] = field(default_factory=dict)

    @classmethod
    def of(cls, value: ParameterExpression | float, index: Mapping[Parameter, int]) -> "Angle":
        """Read a gate's parameter."""
        if isinstance(value, Parameter):
            return cls({index[value]: 1.0})
        if not isinstance(value, ParameterExpression):
            return cls(offset=_real(value))
        columns = {parameter: index[parameter] for parameter in value.parameters}
        derivatives = {
            column: _constant_derivative(value, parameter) for parameter, column in columns.items()
        }
        derivatives = {
            column: derivative
            for column, derivative in sorted(derivatives.items())
            if derivative != 0
        }
        if None in derivatives.values():
            return cls(derivatives, expression=value, columns=columns)
        return cls(derivatives, _real(value.bind_all(dict.fromkeys(columns, 0.0))))

    @property
    def key(self) -> list[Any]:
        """What equal angles share, in any process."""
        names = sorted((parameter.name, column) for parameter, column in self.columns.items())
        key = [dict(self.derivatives), self.offset, str(self.expression), names]
        return key if self._formula is None else [*key, self._formula.key]

    @property
    def is_constant(self) -> bool:
        """Whether the angle depends on no parameter."""
        return not self.derivatives

    @property
    def linear(self) -> dict[int, float] | None:
        """The partial derivatives if the angle is linear, and otherwise None."""
        if self.expression is not None:
            return None
        return {
            column: derivative
            for column, derivative in self.derivatives.items()
            if derivative is not None
        }

    @property
    def is_unrounded(self) -> bool:
        """Whether evaluating it involves no rounding: a constant, or 2^k times one parameter."""
        if self.is_constant:
            return True
        derivatives = list((self.linear or {}).values())
        return len(derivatives) == 1 and not self.offset and is_power_of_two(derivatives[0])

    def at(self, rows: Array) -> Array:
        """Return the angle for each row of parameter values."""
        if self._formula is not None:
            return self._formula.at(rows)
        if (derivatives := self.linear) is None:
            if self._monomials is not None:
                with np.errstate(over="ignore", invalid="ignore"):
                    terms = np.array([c * rows[:, own].prod(axis=1) for c, own in self._monomials])
                if (np.abs(terms) < _LARGEST_MONOMIAL).all():
                    return cast(Array, terms.sum(axis=0))
            return self._evaluate(self.expression, rows, f"The angle {self.expression}")
        angles: Array = self.offset + rows[:, list(derivatives)] @ np.array(
            list(derivatives.values())
        )
        return angles

    def derivative(self, column: int, rows: Array) -> Array:
        """Return ∂angle/∂θ_column for each row."""
        constant = self.derivatives.get(column, 0.0)
        if constant is not None or self.expression is None:
            return np.full(len(rows), constant)
        if self._formula is not None:
            return self._formula.derivative(column, rows)
        parameter = next(p for p, k in self.columns.items() if k == column)
        try:
            derivative = cast(ParameterExpression, self.expression).gradient(parameter)
        except RuntimeError:
            raise InputError(f"The angle {self.expression} has no derivative.") from None
        return self._evaluate(derivative, rows, f"The derivative of the angle {self.expression}")

    @cached_property
    def direction(self) -> Hashable | None:
        """A key that proportional linear angles share, as do equal ones; None for a constant."""
        if self.expression is not None:
            return self.expression, *self.derivatives
        if not (derivatives := self.linear):
            return None
        first = next(iter(derivatives.values()))
        parts = [*derivatives.items(), (-1, self.offset)]
        # Fifteen digits hide the round-off of the division, and adding 0.0 turns −0.0 into 0.0.
        return tuple((column, f"{value / first + 0.0:.14e}") for column, value in parts)

    def ratio(self, other: "Angle") -> float:
        """Return r with self = r·other, for angles of one direction."""
        first = next(iter(self.derivatives))
        return (self.derivatives[first] or 1.0) / (other.derivatives[first] or 1.0)

    def in_terms_of(self, parameters: Sequence[Parameter]) -> ParameterExpression | float:
        """Return the angle as a gate takes it."""
        if self._formula is not None:
            raise InputError("An amplitude encoding has angles that Qiskit's gates cannot hold.")
        if (derivatives := self.linear) is None:
            return self.expression
        terms = [parameters[k] if s == 1 else s * parameters[k] for k, s in derivatives.items()]
        if self.offset != 0 or not terms:
            terms.append(self.offset)
        return reduce(add, terms)

    def text(self, parameters: Sequence[Parameter]) -> str:
        """Return the angle as a formula."""
        if (derivatives := self.linear) is None:
            return _LONG_NUMBER.sub(lambda found: f"{float(found[0]):.6g}", str(self.expression))
        terms = [
            ("" if s == 1 else f"{s:.6g}*") + parameters[k].name for k, s in derivatives.items()
        ]
        return " + ".join(terms + ([f"{self.offset:.6g}"] if self.offset else []))

    def shifted(self, start: int) -> "Angle":
        """Return the same function, with its parameter indices offset by `start`."""
        return replace(
            self,
            derivatives={start + k: derivative for k, derivative in self.derivatives.items()},
            expression=_Shifted(self._formula, start) if self._formula else self.expression,
            columns={parameter: start + k for parameter, k in self.columns.items()},
        )

    @property
    def _formula(self) -> Formula | None:
        return None if isinstance(self.expression, ParameterExpression) else self.expression

    @cached_property
    def _monomials(self) -> list[tuple[float, list[int]]] | None:
        """The angle as Σ c·Π θ_k, if it is linear in each of a few parameters."""
        if len(self.columns) > _MAX_FACTORS:
            return None
        parts: list[tuple[Any, list[int]]] = [(self.expression, [])]
        try:
            for parameter, column in self.columns.items():
                for part, own in list(parts):
                    if parameter in getattr(part, "parameters", ()):
                        derivative = part.gradient(parameter)
                        if parameter in getattr(derivative, "parameters", ()):
                            return None
                        parts.append((derivative, [*own, column]))
            zeros = dict.fromkeys(self.columns, 0.0)
            return [
                (_real(part.bind_all(zeros) if hasattr(part, "bind_all") else part), own)
                for part, own in parts
            ]
        except (ArithmeticError, RuntimeError, TypeError, ValueError):
            return None

    def _evaluate(self, expression: ParameterExpression, rows: Array, name: str) -> Array:
        # Rows often differ only in other parameters, and binding is slow.
        points, inverse = np.unique(
            rows[:, list(self.columns.values())], axis=0, return_inverse=True
        )
        values = [self._value_at(point, expression, name) for point in points.tolist()]
        return np.array(values)[inverse.ravel()]

    def _value_at(self, point: list[float], expression: ParameterExpression, name: str) -> float:
        values = dict(zip(self.columns, point, strict=True))
        with suppress(ArithmeticError, RuntimeError, TypeError, ValueError):
            number = complex(expression.bind_all(values))
            if not number.imag and math.isfinite(number.real):
                return number.real
        place = ", ".join(f"{parameter.name} = {value:.4g}" for parameter, value in values.items())
        domains = [domain for text, domain in _DOMAINS.items() if text in str(self.expression)]
        raise DomainError("; ".join([f"{name} is undefined at {place}", *domains]) + ".")


def is_power_of_two(number: float) -> bool:
    """Return whether a number is ±2^k, so that multiplying by it is exact."""
    return abs(math.frexp(number)[0]) == 0.5


def _constant_derivative(expression: ParameterExpression, parameter: Parameter) -> float | None:
    try:
        derivative = expression.gradient(parameter)
        if isinstance(derivative, ParameterExpression):
            derivative = derivative.numeric(strict=False)
    except (RuntimeError, TypeError):  # It has no derivative, or one that varies.
        return None
    return _real(derivative)


def _real(value: complex) -> float:
    number = complex(value)
    if number.imag or not math.isfinite(number.real):
        raise InputError(f"A gate's angle must be real and finite, but it holds {value}.")
    return number.real
