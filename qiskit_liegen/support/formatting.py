"""Numbers as short text."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

_LONGEST_PLAIN = 1e9
"""From this size on, a number is not written out in full."""

_NEAR_A_POWER = 100
"""An integer nearer than this to a power of two is shown by its distance from that power."""

_FLOAT_DIGITS = 15
"""The significant digits that a float always holds."""


def approximately(number: int) -> str:
    """Return an integer of any size as short text, exact if it is near a power of two."""
    if number < _LONGEST_PLAIN:
        return f"{number:,}"
    power = (number + number // 2).bit_length() - 1  # That of the nearest power of two.
    rest = number - 2**power
    if not rest:
        return f"2^{power}"
    if abs(rest) < _NEAR_A_POWER:
        sign = "+" if rest > 0 else "−"
        return f"2^{power} {sign} {abs(rest)}"
    return f"{Decimal(number):.3g}"


def with_error(value: float, error: float) -> str:
    """Return "value ± error", with enough digits of the value for the error to matter."""
    if not value or not error:
        return f"{value:.6g} ± {error:.2g}"
    error_power = math.floor(math.log10(error))
    if error >= 10 and max(abs(value), error) < _LONGEST_PLAIN:
        return f"{round(value, 1 - error_power):,.0f} ± {round(error, 1 - error_power):,.0f}"
    digits = max(3, 2 + math.floor(math.log10(abs(value))) - error_power)
    return f"{value:.{min(digits, _FLOAT_DIGITS)}g} ± {error:.2g}"


def rounded_outwards(bound: float, digits: int, *, is_lower: bool) -> float:
    """Return a bound with fewer significant digits that still holds."""
    context = Context(prec=digits, rounding=ROUND_FLOOR if is_lower else ROUND_CEILING)
    return float(context.create_decimal(f"{bound:.11g}"))  # Further digits are round-off.


def counted(number: int, noun: str) -> str:
    """Return "1 weight" or "2 weights"."""
    return f"{approximately(number)} {noun}" + "s" * (number != 1)
