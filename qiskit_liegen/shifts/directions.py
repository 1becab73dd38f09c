"""The ways to expand a partial derivative, by the chain rule, into directional derivatives.

Each direction moves some of a template's slots, and has a shift rule of its own. There are three
ways, and all are exact. They differ in their circuits and their variance:

- String by string: each Pauli rotation is shifted alone, by the two-term rule.
- Generator by generator: a rotation's slots move together, by the rule for its generator's gaps.
- Jointly: all the rotations of a parameter move together. Their Fourier modes multiply, so the
  frequencies are the sums of one signed gap, or 0, from each.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TypeAlias

import numpy as np

from qiskit_liegen.circuits.angle import Angle
from qiskit_liegen.circuits.synthesis.cartan import cartan_form
from qiskit_liegen.circuits.synthesis.template import Slots, Template
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.operators.spectra.levels import positive_differences, sumset, symmetric
from qiskit_liegen.operators.spectra.quick import is_small
from qiskit_liegen.operators.spectra.spectrum import extremes, spectrum_of
from qiskit_liegen.shifts.shift_rules import (
    MAX_FITTED_GAPS,
    MAX_SHIFTS,
    ShiftRule,
    band_limited_rule,
    shift_rule,
)
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.limits import MAX_DEVICE_MATRIX_QUBITS


@dataclass(frozen=True, eq=False)
class Direction:
    """The derivative along a direction in which slots `columns` move at `rates`.

    Attributes:
        gaps: The frequencies along that direction, or None if only their `width` is known.
    """

    columns: Array
    rates: Array
    gaps: Array | None
    width: float

    @cached_property
    def rule(self) -> ShiftRule:
        """The shift rule for this direction."""
        return band_limited_rule(self.width) if self.gaps is None else shift_rule(self.gaps)

    @property
    def circuits(self) -> int:
        """The most shifts that the rule has, unless its fit fails. It is found without fitting."""
        return len(self.rule.shifts) if self.gaps is None else 2 * len(self.gaps)


@dataclass(frozen=True)
class ChainTerm:
    """A direction's share of a partial derivative: `scale` times the derivative of `angle`."""

    direction: Direction
    scale: float
    angle: Angle


Expansion: TypeAlias = list[ChainTerm]
"""Terms that add up to one partial derivative."""

_PAULI_RULE_GAPS = np.ones(1)
"""A slot's rotation exp(−i·slot·P/2) has the eigenvalues ±1/2, and so one gap."""


def circuits_of(expansion: Expansion) -> int:
    """Return how many shifted circuits an expansion needs, at most."""
    return sum(term.direction.circuits for term in expansion)


def enough_circuits(generators: Sequence[PauliSum]) -> int:
    """Return a number of shifted circuits that suffices for a parameter with these generators.

    It is near the least, and needs no large spectrum.
    """
    total = 0
    for generator in generators:
        terms = len(generator.traceless().terms)
        circuits = 2 * terms if generator.terms_commute else _circuits_in_cartan_form(generator)
        if terms > 1 and is_small(generator.traceless()):
            gaps, _ = _frequencies(generator.traceless().restricted())
            if gaps is not None:
                circuits = min(circuits, 2 * len(gaps))
        total += circuits
    return min(total, MAX_SHIFTS)


def _circuits_in_cartan_form(generator: PauliSum) -> int:
    """Return two shifts for each commuting string, if every backend takes the Cartan form."""
    strings = 0
    for block in generator.blocks():
        if block.terms_commute:
            strings += len(block.terms)
            continue
        is_wide = len(block.qubits) > MAX_DEVICE_MATRIX_QUBITS
        form = cartan_form(block.restricted()) if is_wide else None
        if form is None:
            return MAX_SHIFTS
        strings += form.most_strings
    return 2 * strings


class Expansions:
    """The expansions of each derivative. Parameters that share a rotation share directions."""

    def __init__(self, template: Template) -> None:
        self.slots_of: dict[int, list[Slots]] = defaultdict(list)
        self.known: dict[Slots, list[Expansion]] = {}
        for slots in template.slots:
            for column in slots.rotation.angle.derivatives:
                self.slots_of[column].append(slots)

    def of(self, column: int) -> list[Expansion]:
        """Return the expansions of one partial derivative, fewest circuits first."""
        groups = self.slots_of[column]
        choices = [self._for_rotation(slots) for slots in groups]
        fewest_circuits = [term for choice in choices for term in min(choice, key=circuits_of)]
        expansions = [fewest_circuits]
        if any(len(choice) > 1 for choice in choices):
            by_strings = [term for choice in choices for term in choice[0]]
            by_generators = [term for choice in choices for term in choice[-1]]
            expansions += [by_strings, by_generators]
        joint = _joint_direction(groups, column) if len(groups) > 1 else None
        if joint is not None:
            expansions.append([ChainTerm(joint, 1.0, Angle({column: 1.0}))])
        return sorted(expansions, key=circuits_of)

    def _for_rotation(self, slots: Slots) -> list[Expansion]:
        """Return string by string, then the whole generator, as far as they exist and differ."""
        if slots not in self.known:
            expansions = []
            if slots.are_paulis:
                expansions.append(_string_by_string(slots))
            if len(slots.rates) > 1 or not slots.are_paulis:
                direction = Direction(slots.columns, slots.rates, *_frequencies(_local(slots)))
                expansions.append([ChainTerm(direction, 1.0, slots.rotation.angle)])
            self.known[slots] = expansions
        return self.known[slots]


def _string_by_string(slots: Slots) -> Expansion:
    terms = []
    for one_column, rate in zip(slots.columns[:, None], slots.rates, strict=True):
        direction = Direction(one_column, np.ones(1), _PAULI_RULE_GAPS, width=1.0)
        terms.append(ChainTerm(direction, rate, slots.rotation.angle))
    return terms


def _local(slots: Slots) -> PauliSum:
    return slots.rotation.generator.traceless().restricted()


@lru_cache(maxsize=256)
def _frequencies(generator: PauliSum) -> tuple[Array | None, float]:
    """Return the gaps, or None if they are past the limits, and the width of the spectrum."""
    try:
        # The gaps from the lowest level alone are one fewer than the levels.
        levels = spectrum_of(generator, limit=MAX_FITTED_GAPS + 1).levels
        return positive_differences(levels, limit=MAX_FITTED_GAPS), levels[-1] - levels[0]
    except LimitError:
        low, high = extremes(generator)
        return None, high - low


def _joint_direction(groups: list[Slots], column: int) -> Direction | None:
    """Shift the parameter itself, whose frequencies are the sums of its rotations' gaps."""
    rates = []
    signed_gaps = []
    width = 0.0
    for slots in groups:
        derivative = slots.rotation.angle.derivatives[column]
        if derivative is None:  # A nonlinear angle gives f no finite Fourier series.
            return None
        gaps, size = _frequencies(_local(slots))
        rates.append(derivative * slots.rates)
        width += abs(derivative) * size
        if gaps is not None:
            signed_gaps.append(symmetric(abs(derivative) * gaps))
    are_all_known = len(signed_gaps) == len(groups)
    joint_gaps = _positive_sums(signed_gaps) if are_all_known else None
    columns = np.concatenate([slots.columns for slots in groups])
    return Direction(columns, np.concatenate(rates), joint_gaps, width)


def _positive_sums(signed_gaps: list[Array]) -> Array | None:
    """Return the positive sums of one number from each set, or None if they are too many to fit."""
    try:
        sums = sumset(signed_gaps, limit=2 * MAX_FITTED_GAPS + 1)
    except LimitError:
        return None
    place_of_zero = len(sums) // 2  # They ascend, and are symmetric about 0.
    return sums[place_of_zero + 1 :]
