"""The mean of ⟨P⟩² over a Pauli string's orbit, counted without listing it for stabiliser states.

The orbit holds the strings that P becomes when it is multiplied, again and again, by generators
that anticommute with it. Each rotation moves the walk of `walk.py` between two of them with equal
chances both ways, so a deep circuit leaves it uniform on the orbit. This mean is then E[f²].

Write strings as vectors over GF(2), with ⟨v, w⟩ = 1 where two anticommute. Each part of the algebra
displaces the string v by a sum w of its generators. The parts commute, so they do so independently.
In a stabiliser state ⟨P⟩² is 1 where a linear map of P, its syndrome, is zero, and 0 elsewhere. So
the mean is the share of the displacements whose syndrome cancels that of v.

The parts are of the two kinds in Aguilar et al. (2024, arXiv:2408.00081), each with its own count:

- With a quadratic form q, every step keeps q(w) + ⟨v, w⟩ = 0. A Gauss sum counts the solutions.
- With free fermions, a product of k Majorana operators goes to every other such product.

That an orbit holds all that is counted is tested against dense matrices, and not proved here. Where
neither count applies, the orbit is listed.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
from itertools import compress
from operator import xor
from typing import TypeAlias

import numpy as np

from qiskit_liegen.algebra.classification.string_algebras import (
    FreeFermions,
    QuadraticForm,
    gauss_sum,
    generators_of,
)
from qiskit_liegen.algebra.structure.part import Part
from qiskit_liegen.operators.pauli.gf2 import Span, kernel
from qiskit_liegen.operators.pauli.strings import (
    String,
    anticommutation_rows,
    anticommute,
    as_vector,
    bits,
    linked_groups,
)
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.limits import MAX_ORBIT_STRINGS
from qiskit_liegen.trainability.deep.states import State

_MOST_PRODUCTS = 100 * MAX_ORBIT_STRINGS
"""Listing tries every generator on every string, so with many generators it stops sooner."""

_AffineSpace: TypeAlias = tuple[int, list[int]]
"""One vector, and a basis of what may be added to it."""


def orbit_mean(string: String, parts: Sequence[Part], state: State) -> Fraction:
    """Return the mean of ⟨P⟩² over the orbit of a string under parts made of strings."""
    parts = [part for part in parts if any(anticommute(string, g) for g in generators_of(part))]
    if not state.is_stabiliser:
        return Fraction(np.mean(state.expectations(_listed(string, parts)) ** 2))

    def syndrome(member: String) -> int:
        return state.syndrome(as_vector(member, state.width))

    # Parts whose syndromes are independent must each supply their own share of the string's.
    owners, images = [], []
    for index, part in enumerate(parts):
        for image in Span(map(syndrome, generators_of(part))):
            owners.append(index)
            images.append(image)
    start = syndrome(string)
    solutions = _solve(images, [1 << k for k in range(len(images))], start)
    if solutions is None:
        return Fraction(0)
    solution, relations = solutions
    # A relation among the images ties their parts together, and those are counted as one group.
    links = ([owners[k] for k in bits(relation)] for relation in relations)
    mean = Fraction(1)
    for group in linked_groups(len(parts), links):
        members = [parts[k] for k in group]
        wanted = reduce(xor, (images[k] for k in bits(solution) if owners[k] in group), 0)
        share = (
            _share_by_formula(members[0], string, wanted, state.syndrome)
            if len(members) == 1
            else None
        )
        if share is None:
            orbit = _listed(string, members)
            hits = sum(syndrome(member) ^ start == wanted for member in orbit)
            share = Fraction(hits, len(orbit))
        mean *= share
    return mean


def _listed(string: String, parts: Sequence[Part]) -> list[String]:
    """Return the whole orbit, by breadth-first search."""
    generators = [generator for part in parts for generator in generators_of(part)]
    found, known = [string], {string}
    limit = min(MAX_ORBIT_STRINGS, _MOST_PRODUCTS // max(len(generators), 1))
    for x, z in found:
        # The condition is `anticommute`, written out because this loop is hot.
        products = {(x ^ a, z ^ b) for a, b in generators if ((x & b) ^ (z & a)).bit_count() & 1}
        new = products - known
        found += sorted(new)
        known |= new
        if len(found) > limit:
            raise LimitError(
                f"The observable's orbit has over {limit:,} strings; use sampled_variance."
            )
    return found


def _solve(images: Sequence[int], vectors: Sequence[int], wanted: int) -> _AffineSpace | None:
    """Return one sum of vectors whose image is `wanted`, and a basis of the sums with image 0."""
    if wanted not in Span(images):
        return None
    # The last dependency is the one that involves `wanted`.
    *basis, solution = kernel([*images, wanted], [*vectors, 0])
    return solution, basis


def _share_by_formula(
    part: Part, string: String, wanted: int, syndrome: Callable[[int], int]
) -> Fraction | None:
    """Return the share of the displacements that have this syndrome, if a formula gives it."""
    if isinstance(part, QuadraticForm):
        matching = _count_displacements(part, string, syndrome, wanted)
        orbit_size = _count_displacements(part, string, lambda _: 0, 0)
        return Fraction(matching, orbit_size)
    if isinstance(part, FreeFermions):
        return _among_monomials(part, string, wanted, syndrome)
    return None


def _count_displacements(
    part: QuadraticForm, string: String, syndrome: Callable[[int], int], wanted: int
) -> int:
    """Count the w with q(w) = ⟨v, w⟩, but for those that would make v commute with everything."""
    basis = list(part.span)
    members = [part.string(vector) for vector in basis]
    images = list(map(syndrome, basis))
    matching = _solve(images, basis, wanted)
    # v + w commutes with the whole part where w anticommutes with the same members as v does. No
    # step leads to such a string. Both conditions are solved at once, with their bits side by side.
    rows = anticommutation_rows(members, members)
    (own_row,) = anticommutation_rows([string], members)
    joined = [image << len(basis) | row for image, row in zip(images, rows, strict=True)]
    unreachable = _solve(joined, basis, wanted << len(basis) | own_row)
    return _zeros(part, string, matching) - _zeros(part, string, unreachable)


def _zeros(part: QuadraticForm, string: String, space: _AffineSpace | None) -> int:
    """Count the zeros of q(w) + ⟨v, w⟩ on an affine space, by its Gauss sum."""
    if space is None:
        return 0
    offset, basis = space
    shifted = part.string(part.vector(string) ^ offset)

    def form(vector: int) -> int:
        """Return the change from the value at `offset`, which is again a quadratic form."""
        return part.form(vector) ^ anticommute(shifted, part.string(vector))

    at_offset = part.form(offset) + anticommute(string, part.string(offset))
    zeros_less_ones: int = (-1) ** at_offset * gauss_sum(form, basis, part.width)
    return ((1 << len(basis)) + zeros_less_ones) // 2


def _among_monomials(
    part: FreeFermions, string: String, wanted: int, syndrome: Callable[[int], int]
) -> Fraction | None:
    """Count sets of k modes, if the string acts as a product of k Majorana operators.

    The orbit is every set of k modes, times every product round the cycles. Those products reach
    each syndrome in their span equally often, so syndromes are taken modulo that span. None means
    that the string is no such product, or that the count needs too large a table.
    """
    if any(anticommute(string, part.string(cycle)) for cycle in part.central):
        return None
    cycles = Span(map(syndrome, part.central))
    modes = sorted(part.modes)
    images = [cycles.reduce(syndrome(mode)) for mode in modes]
    # A generator anticommutes with the string where it joins an occupied mode to an empty one.
    occupied = [anticommute(string, part.string(mode)) for mode in modes]
    size = sum(occupied)
    target = reduce(xor, compress(images, occupied), cycles.reduce(wanted))
    # Modes with one syndrome are chosen together. `ways` counts the choices so far, by the syndrome
    # that is still missing and the number of modes used.
    groups = list(Counter(images).items())
    ways: dict[tuple[int, int], int] = {(target, 0): 1}
    for index, (image, count) in enumerate(groups):
        still_possible = Span(other for other, _ in groups[index + 1 :])
        grown = defaultdict[tuple[int, int], int](int)
        for (missing, used), number in ways.items():
            for taken in range(min(count, size - used) + 1):
                left = missing ^ image if taken & 1 else missing
                if left in still_possible:
                    grown[left, used + taken] += number * math.comb(count, taken)
        ways = grown
        if len(ways) > MAX_ORBIT_STRINGS:
            return None
    return Fraction(ways.get((0, size), 0), math.comb(len(modes), size) * 2 ** len(cycles))
