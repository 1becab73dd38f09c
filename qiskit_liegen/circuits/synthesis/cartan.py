"""The Cartan form of a free-fermion generator: gates W and commuting strings D with H = W†·D·W.

Then exp(−iθH) = W†·exp(−iθD)·W exactly, at a depth that does not depend on θ. W is a Clifford frame
and then the rotations of `givens.py`, so nothing is optimised. Where the angles depend on a
symmetry S, a rotation by P becomes two, by P and by PS, with the mean and half the difference.

It is right because a sum of products of two Majorana operators is an antisymmetric matrix, and a
rotation by one such product is a Givens rotation of that matrix. Givens rotations bring it to
blocks of 2 × 2, which stand for products of disjoint pairs, and those commute.

The form is that of Kökcü et al. (2021, arXiv:2104.00728), who find W with an optimiser.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import numpy as np

from qiskit_liegen.circuits.synthesis.gate_lists import (
    Listed,
    conjugation,
    into_z,
    inverted,
    onto_one_qubit,
)
from qiskit_liegen.operators.fermions.givens import Elimination, along_chain, along_tree, rotated
from qiskit_liegen.operators.fermions.majorana import Fermions, as_chain, as_line_graphs
from qiskit_liegen.operators.pauli import strings
from qiskit_liegen.operators.pauli.strings import String, bits
from qiskit_liegen.operators.pauli.sums import ROUND_OFF, PauliSum
from qiskit_liegen.operators.spectra.commuting import walsh_transform
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.limits import MAX_GATES, MAX_SIMULATED_QUBITS

_FIELD_INTO_Y = {"Z": "sx", "X": "s"}
"""With the fields along Y the bonds are XX and ZZ, which one CX turns into X and Z."""

_CX_FOR_A_STEP = {1: 2, 2: 10}
"""The CX gates of a step on two sites, for the one sector of a chain and the two of a ring."""

_GATES_FOR_A_CX = 3
"""A step on an open chain has two CX gates and four rotations."""

_ROUNDED_DISTANCES = (1e-10, 3e-4)
"""The distances from a multiple of π/2 at which an angle is in danger from `transpile`.

From level 2 it drops merged rotations of up to 1.3e-4, and rounds two-qubit blocks that lie as near
to a special gate. Below 1e-10 that does no harm.
"""

_ATTEMPTS = 8
"""The random detours that are tried at most. The one with the fewest angles in danger is kept."""


@dataclass(frozen=True, eq=False)
class CartanForm:
    """A traceless generator as free-fermion parts, and other terms that commute with all."""

    parts: Sequence[Fermions]
    others: PauliSum

    @property
    def estimated_cx(self) -> float:
        """The CX gates of W, roughly, found without computing it."""
        return sum(map(_estimated_cx, self.parts))

    @property
    def most_strings(self) -> int:
        """An upper bound on the terms of D, found without computing it."""
        modes = (len(part.majoranas) // 2 * part.num_sectors for part in self.parts)
        return sum(modes) + len(self.others.terms)

    @cached_property
    def compiled(self) -> tuple[list[Listed], PauliSum]:
        """W, first gate to last, and D.

        Raises:
            LimitError: If the circuit would have too many gates.
        """
        return self._compiled(may_detour=False)

    @cached_property
    def safe_from_rounding(self) -> tuple[list[Listed], PauliSum]:
        """W and D, with no angle that Qiskit's optimiser would round, at up to twice the gates.

        Each rounding costs up to 6e-5. Only a statevector could show that, so a generator that is
        too wide for one keeps the shorter circuit.
        """
        if self.others.num_qubits > MAX_SIMULATED_QUBITS:
            return self.compiled
        return self._compiled(may_detour=True)

    def _compiled(self, *, may_detour: bool) -> tuple[list[Listed], PauliSum]:
        size = 2 * _GATES_FOR_A_CX * self.estimated_cx  # W and W†.
        if size > MAX_GATES:
            raise LimitError(
                f"The exact circuit for a free-fermion generator on {self.others.num_qubits:,} "
                f"qubits has about {size:,.0f} gates, and the limit is {MAX_GATES:,}; to ask for a "
                "Trotter circuit, call decompose() on a circuit with its PauliEvolutionGate."
            )
        frame = _frame(self.parts)
        gates, terms, in_frame = list(frame), [], conjugation(frame)
        for string, coefficient in self.others.terms.items():
            image, sign = in_frame((string, 1))
            terms.append((image, sign * coefficient))
        for part in self.parts:
            solution = _solution(part, may_detour=may_detour)
            gates += _Rotations(part, frame).all(solution.planes, solution.angles)
            terms += _diagonal_terms(part, solution.energies, frame)
        return gates, PauliSum.collect(terms, self.others.num_qubits)


@lru_cache(maxsize=16)
def cartan_form(generator: PauliSum) -> CartanForm | None:
    """Return the cheaper form of a traceless generator, or None unless it is of free fermions."""
    forms = []
    if (chain := as_chain(generator)) is not None:
        forms.append(CartanForm([chain], generator.subset([])))
    if (found := as_line_graphs(generator)) is not None:
        # On a tree that branches, D may join distant qubits, which an open chain never needs.
        is_open_chain = chain is not None and not chain.symmetries
        if not is_open_chain or all(map(_is_open_path, found[0])):
            forms.append(CartanForm(*found))
    return min(forms, key=lambda form: form.estimated_cx, default=None)


def _is_open_path(part: Fermions) -> bool:
    return not part.symmetries and list(part.parents) == list(range(1, len(part.majoranas)))


def _estimated_cx(part: Fermions) -> float:
    if part.sites:
        return len(part.sites) * (len(part.sites) - 1) / 2 * _CX_FOR_A_STEP[part.num_sectors]
    # The edge from vertex a serves the first a + 1 targets, and a symmetry adds one letter.
    total = 0.0
    for a, b in enumerate(part.parents):
        letters = strings.support(part.bilinear(a, b)[0]).bit_count() + len(part.symmetries) / 2
        total += (a + 1) * part.num_sectors * 2 * (letters - 1)
    return total


def _frame(parts: Sequence[Fermions]) -> list[Listed]:
    """Return Clifford gates that put the fields along Y, and each symmetry on one qubit.

    Left on all n qubits, a ring's parity would take the count of gates from n² to n³.
    """
    sites = [site for part in parts for site in part.sites]
    frame = [Listed(_FIELD_INTO_Y[field], (qubit,)) for qubit, field in sites if field != "Y"]
    taken = 0
    for part in parts:
        for symmetry in part.symmetries:
            (x, z), _ = conjugation(frame)((symmetry, 1))
            string = x, z & ~taken  # It commutes with the Z that each earlier symmetry has become.
            qubits = list(bits(strings.support(string)))
            if not qubits:
                continue
            # A string on the holder may grow long, so choose the qubit that is finished first.
            first = strings.support(part.bilinear(0, 1)[0])
            holder = max(qubits, key=lambda qubit: first >> qubit & 1)
            change = into_z(string)
            frame += change + [Listed("cx", (q, holder)) for q in qubits if q != holder]
            frame += inverted([gate for gate in change if gate.qubits != (holder,)])
            taken |= 1 << holder
    return frame


@dataclass(frozen=True, eq=False)
class _Solution:
    """A part's angles and energies, each as a row of Walsh coefficients over the symmetries."""

    planes: list[tuple[int, int]]
    angles: Array
    energies: Array

    @classmethod
    def of(cls, sectors: Sequence[Elimination]) -> "_Solution":
        walsh = np.array([walsh_transform(row) for row in np.eye(len(sectors))]) / len(sectors)
        angles = np.array([sector.angles for sector in sectors]).T @ walsh
        energies = np.array([sector.energies for sector in sectors]).T @ walsh
        return cls(sectors[0].planes, angles, energies)

    @cached_property
    def num_rounded(self) -> int:
        """How many angles could be rounded. Two bonds of nearly equal size are made equal, too."""
        # In a step on two sites, the bond (0, 3) follows the bond (1, 2).
        outer = [k for k, (a, b) in enumerate(self.planes) if k and abs(a - b) == 3]
        first, second = self.angles[outer], self.angles[[k - 1 for k in outer]]
        angles = np.concatenate([self.angles, first + second, first - second])
        distances = np.abs((angles + np.pi / 4) % (np.pi / 2) - np.pi / 4)
        harmless, safe = _ROUNDED_DISTANCES
        return int(np.count_nonzero((harmless < distances) & (distances < safe)))


def _solution(part: Fermions, *, may_detour: bool) -> _Solution:
    best = _Solution.of([_eliminated(part, matrix) for matrix in part.matrices])
    rng = np.random.default_rng(0)
    for _ in range(_ATTEMPTS if may_detour else 0):
        if not best.num_rounded:
            break
        detour = _Solution.of([_by_detour(part, matrix, rng) for matrix in part.matrices])
        best = min(best, detour, key=lambda solution: solution.num_rounded)
    return best


def _eliminated(part: Fermions, matrix: Array) -> Elimination:
    return along_chain(matrix) if part.sites else along_tree(matrix, part.parents)


def _by_detour(part: Fermions, matrix: Array, rng: np.random.Generator) -> Elimination:
    """Rotate at random first. Localised modes give tiny angles, and random modes generic ones."""
    noise = rng.normal(size=matrix.shape)
    away = _eliminated(part, noise - noise.T)
    back = _eliminated(part, rotated(matrix, away))
    return Elimination(away.planes + back.planes, away.angles + back.angles, back.energies)


def _diagonal_terms(
    part: Fermions, energies: Array, frame: list[Listed]
) -> Iterator[tuple[String, float]]:
    sizes, in_frame = np.abs(energies), conjugation(frame)
    for mode, subset in np.argwhere(sizes > ROUND_OFF * sizes.max()).tolist():
        string, sign = in_frame(part.bilinear(2 * mode, 2 * mode + 1, subset))
        yield string, sign * float(energies[mode, subset])


class _Rotations:
    """Writes a part's rotations as gates. Those of each plane are worked out once."""

    def __init__(self, part: Fermions, frame: list[Listed]) -> None:
        self.part, self.in_frame = part, conjugation(frame)
        self.pattern = cache(self._pattern)

    def all(self, planes: list[tuple[int, int]], angles: Array) -> Iterator[Listed]:
        turns = list(zip(planes, angles.tolist(), strict=True))
        if not self.part.sites:
            for turn in turns:
                yield from self._rotation(*turn)
            return
        # A step on two sites rotates each site alone, and then two bonds between one pair of CX.
        for start in range(0, len(turns), 4):
            left, right, inner, outer = turns[start : start + 4]
            yield from self._rotation(*left)
            yield from self._rotation(*right)
            site = left[0][0] // 2
            cx = Listed("cx", (self.part.sites[site][0], self.part.sites[site + 1][0]))
            if bonds := [*self._rotation(*inner, cx), *self._rotation(*outer, cx)]:
                yield from [cx, *bonds, cx]

    def _rotation(
        self, plane: tuple[int, int], angles: list[float], *after: Listed
    ) -> Iterator[Listed]:
        for subset, angle in enumerate(angles):
            if abs(angle) > ROUND_OFF:
                before, rotation, sign, back = self.pattern(plane, subset, after)
                yield from before
                yield Listed(rotation.name, rotation.qubits, (sign * angle,))
                yield from back

    def _pattern(
        self, plane: tuple[int, int], subset: int, after: tuple[Listed, ...]
    ) -> tuple[list[Listed], Listed, int, list[Listed]]:
        """Return a rotation as seen after the frame and some further Clifford gates."""
        string, sign = conjugation(after)(self.in_frame(self.part.bilinear(*plane, subset)))
        before, qubit, letter = onto_one_qubit(string)
        return before, Listed("r" + letter.lower(), (qubit,)), sign, inverted(before)
