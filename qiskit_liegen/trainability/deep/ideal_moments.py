"""Each simple ideal's term ‖ρ_j‖²‖O_j‖²/dim g_j of the deep variance, for each kind of part.

The formula is that of Ragone et al. (2023, arXiv:2309.09342), where ρ_j and O_j are the projections
on the ideal g_j. Terms are fractions, since at large widths they are too small for a float.
"""

from collections import defaultdict
from fractions import Fraction
from functools import reduce
from operator import or_
from typing import TypeAlias

import numpy as np

from qiskit_liegen.algebra.classification.string_algebras import StringAlgebra
from qiskit_liegen.algebra.closure.orbit_space import OrbitSpace
from qiskit_liegen.algebra.closure.space import Vectors
from qiskit_liegen.algebra.structure.block_algebra import BlockAlgebra, traceless_block
from qiskit_liegen.algebra.structure.closed_algebra import ClosedAlgebra
from qiskit_liegen.algebra.structure.part import Part
from qiskit_liegen.operators.pauli import strings
from qiskit_liegen.operators.pauli.gf2 import Span
from qiskit_liegen.operators.pauli.letters import from_letters
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.trainability.deep.orbits import orbit_mean
from qiskit_liegen.trainability.deep.states import State

Contribution: TypeAlias = tuple[float, dict[str, Fraction]]
"""⟨O⟩ for the part of O in the simple ideals, which averages away, and their terms by name."""

_CLOSURE_ROUND_OFF = 1e-13
_CLOSURE_MARGIN = 10
"""A relative projection below that round-off, or so many times the closure's error, is 0."""

_BLOCK_ROUND_OFF = 1e-11
"""The same for a block of a dense matrix. All three are empirical margins over round-off."""


def ideal_moments(part: Part, observable: PauliSum, state: State) -> Contribution:
    """Return what a part contributes. The centre contributes nothing."""
    if isinstance(part, StringAlgebra):
        return _of_strings(part, part.project(observable), state)
    if isinstance(part, ClosedAlgebra):
        return _of_closure(part, observable, state)
    if isinstance(part, BlockAlgebra):
        return _of_blocks(part, observable, state)
    return 0.0, {}


def _of_strings(part: StringAlgebra, inside: PauliSum, state: State) -> Contribution:
    """Sum over the copies at once: terms that differ by a central string z interfere."""
    if not inside.terms:
        return 0.0, {}
    central = Span(part.central)
    cosets = defaultdict(list)
    for string, coefficient in inside.terms.items():
        cosets[central.reduce(part.vector(string))].append((string, coefficient))
    products = [
        (strings.product(a, b), c * d)
        for terms in cosets.values()
        for a, c in terms
        for b, d in terms
    ]
    # The part of O² that is made of central strings.
    square = PauliSum.collect(((z, (1 - power) * c) for (z, power), c in products), part.width)
    size = reduce(or_, map(strings.support, part.generators)).bit_count()
    if state.is_stabiliser:
        purity = orbit_mean(part.generators[0], [part], state)
        variance = purity * Fraction(state.expectation(square))
    elif part.dimension == 4**size - 1 and (state.is_product or size == state.width):
        variance = Fraction(inside.norm**2) / (2**size + 1)  # All pure states are alike.
    else:
        members = [string for element in part.basis() for string in element.terms]
        values = state.expectations(members)
        total = 0.0
        for z, coefficient in square.terms.items():
            shifted = [strings.product(member, z) for member in members]
            signs = [1 - power for _, power in shifted]
            partners = state.expectations([string for string, _ in shifted]) * signs
            total += float(coefficient * values @ partners)
        variance = Fraction(total / len(members))
    return state.expectation(inside), {part.kind.name: max(variance, Fraction(0))}


def _of_closure(part: ClosedAlgebra, observable: PauliSum, state: State) -> Contribution:
    derived = part.center_and_derived[1]
    measured = derived.coordinates(part.space.encode(observable))
    if not measured.any():
        return 0.0, {}
    prepared = derived.coordinates(_encoded(part, state))
    floor = max(_CLOSURE_ROUND_OFF, _CLOSURE_MARGIN * part.closure.error)
    terms = {}
    for kind, copies in part.ideals:
        sizes = np.array(
            [[np.linalg.norm(rows @ v) for v in (measured, prepared)] for rows in copies]
        )
        sizes[sizes < floor * np.array([observable.norm, 1])] = 0
        terms[kind.name] = Fraction(np.sum(sizes.prod(axis=1) ** 2) / kind.dimension)
    return float(measured @ prepared), terms


def _encoded(part: ClosedAlgebra, state: State) -> Vectors:
    """Return the expectation of each of the space's coordinates."""
    space = part.space
    if not isinstance(space, OrbitSpace):
        return space.encode(state.on(space.qubits))
    marks = np.array([state.mark(qubit) for qubit in space.qubits], object)
    symmetry = space.symmetry
    if (
        state.is_product
        and (marks[symmetry.permutations] == marks).all()
        and all(len(set(marks[twins])) == 1 for twins in symmetry.twins)
    ):
        members = [strings.moved(string, space.qubits) for string in from_letters(space.letters)]
        return space.split(state.expectations(members) * np.sqrt(space.sizes))
    part.limits.check_terms(
        "The algebra, in a state without its symmetry,", int(space.sizes.sum()), space.width
    )
    sums = [
        state.expectations(space.orbit_strings(orbit)).sum() for orbit in range(len(space.sizes))
    ]
    return space.split(sums / np.sqrt(space.sizes))


def _of_blocks(part: BlockAlgebra, observable: PauliSum, state: State) -> Contribution:
    matrices = part.matrix_of(observable), part.matrix_of(state.on(part.qubits)) / part.side
    value, terms = 0.0, defaultdict[str, Fraction](Fraction)
    for kind, sectors in zip(part.simple, part.groups, strict=True):
        for sector in sectors:
            measured, prepared = (traceless_block(matrix, sector) for matrix in matrices)
            value += np.vdot(measured, prepared).real
            size = np.linalg.norm(measured) * np.linalg.norm(prepared)
            is_resolved = size > _BLOCK_ROUND_OFF * observable.norm
            terms[kind.name] += Fraction(size**2 / kind.dimension if is_resolved else 0)
    return value, dict(terms)
