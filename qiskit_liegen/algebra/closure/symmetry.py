"""The permutations of qubits that leave some operators unchanged, and orbits of strings under them.

Strings are rows of letters, coded as x + 2z. Twins, qubits that can be exchanged on their own, are
handled by sorting, so the full symmetric group costs nothing. Other symmetries are listed.

A permutation that keeps the generators keeps their commutators. So every element of their algebra
has one coefficient for a whole orbit. Any subgroup will do, so the search may stop early.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import combinations, product
from operator import itemgetter, or_
from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_array

from qiskit_liegen.operators.pauli import strings
from qiskit_liegen.operators.pauli.letters import from_letters, to_letters
from qiskit_liegen.operators.pauli.strings import String
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import LimitError

_MAX_LISTED = 2000
"""The largest group that is listed. Each string is hashed once for each of its elements."""

_MAX_VISITED_LETTERS = 30_000_000
"""The letters that the search for symmetries may visit, in about half a second."""

_LETTERS_FOR_A_ROUND = 3000
"""Python's overhead for one round of refinement, as a number of visited letters."""

_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
"""2⁶⁴ over the golden ratio, as in Fibonacci hashing."""

_SAME = 2e-14
"""Coefficients that differ by less than this share are equal but for round-off."""

_Coloured: TypeAlias = set[tuple[String, int]]


class Symmetry:
    """A group of qubit permutations that leaves each operator unchanged, and keeps `marks`."""

    def __init__(
        self, operators: Sequence[PauliSum], width: int, marks: Sequence[Hashable] | None = None
    ) -> None:
        terms = _coloured_terms(operators)
        colours, touching = _coloured_qubits(terms, width, marks)
        self.twins = _twin_classes(colours, touching, terms)
        for members in self.twins:
            for rank, qubit in enumerate(members):
                colours[qubit] = (colours[qubit], len(members), rank)
        self.permutations = np.array(_listed_group(colours, terms))
        # A random linear hash of each image picks one string from an orbit.
        weights = np.random.default_rng(0).integers(0, 2**64, width, np.uint64)
        self._hashes = weights[np.argsort(self.permutations, axis=1)].T

    def canonical(self, letters: Array) -> Array:
        """Return the representative of each string's orbit. `letters` may be overwritten."""
        for members in self.twins:
            letters[:, members] = np.sort(letters[:, members], axis=1)
        if len(self.permutations) == 1:
            return letters
        best = (letters @ self._hashes).argmin(axis=1)
        return np.take_along_axis(letters, self.permutations[best], axis=1)

    def orbit_sizes(self, representatives: Array) -> Array:
        """Return the number of strings in each orbit, as floats."""
        hashes = representatives @ self._hashes
        # An orbit has as many members as the group, over those that fix its representative.
        sizes: Array = hashes.shape[1] / (hashes == hashes[:, :1]).sum(axis=1)
        for members in self.twins:
            counts = (representatives[:, members, None] == np.arange(4)).sum(axis=1).tolist()
            sizes *= [float(_multinomial(row)) for row in counts]
        return sizes

    def listed_images(self, representative: Array) -> Array:
        """Return the distinct images of a representative under the listed permutations."""
        first = np.unique(representative @ self._hashes, return_index=True)[1]
        images: Array = representative[self.permutations[first]]
        return images

    def orbit(self, representative: Array) -> list[String]:
        """Return the strings of one orbit."""
        images = self.listed_images(representative)
        if not self.twins:
            return from_letters(images)
        found = []
        for image in images:
            choices = [
                list(_arrangements(members, image[members].tolist())) for members in self.twins
            ]
            image[np.concatenate(self.twins)] = 0
            for pieces in product(from_letters(image[None]), *choices):
                found.append(reduce(lambda a, b: (a[0] | b[0], a[1] | b[1]), pieces))
        return found


def twin_classes(operators: Sequence[PauliSum], width: int) -> list[list[int]]:
    """Return the sets of qubits within which any exchange leaves each operator unchanged."""
    terms = _coloured_terms(operators)
    return _twin_classes(*_coloured_qubits(terms, width, None), terms)


def _multinomial(counts: list[int]) -> int:
    return math.factorial(sum(counts)) // math.prod(map(math.factorial, counts))


def _arrangements(qubits: list[int], letters: list[int]) -> Iterator[String]:
    """Yield each distinct way to put these letters on these qubits."""
    for acting in combinations(qubits, len(letters) - letters.count(0)):
        for with_z in combinations(acting, letters.count(2) + letters.count(3)):
            only_x = strings.mask_of(acting) ^ strings.mask_of(with_z)
            for with_y in combinations(with_z, letters.count(3)):
                yield only_x | strings.mask_of(with_y), strings.mask_of(with_z)


def _coloured_terms(operators: Sequence[PauliSum]) -> _Coloured:
    """Give one colour to the terms of an operator whose coefficients agree to round-off."""
    terms, colour = set(), 0
    for operator in operators:
        last = math.inf
        for string, coefficient in sorted(operator.terms.items(), key=lambda term: term[1]):
            if not math.isclose(coefficient, last, rel_tol=_SAME):
                colour, last = colour + 1, coefficient
            terms.add((string, colour))
    return terms


def _coloured_qubits(
    terms: _Coloured, width: int, marks: Sequence[Hashable] | None
) -> tuple[list[Hashable], list[list[tuple[String, int]]]]:
    """Return for each qubit a colour that symmetries keep, and the terms that act on it."""
    touching: list[list[tuple[String, int]]] = [[] for _ in range(width)]
    for term in terms:
        for qubit in strings.bits(strings.support(term[0])):
            touching[qubit].append(term)
    colours: list[Hashable] = [
        (marks and marks[q], *sorted((colour, strings.letter(s, q)) for s, colour in touching[q]))
        for q in range(width)
    ]
    return colours, touching


def _twin_classes(
    colours: list[Hashable], touching: list[list[tuple[String, int]]], terms: _Coloured
) -> list[list[int]]:
    def swapped(mask: int, a: int, b: int) -> int:
        bits_differ = (mask >> a ^ mask >> b) & 1
        return mask ^ (1 << a | 1 << b) if bits_differ else mask

    def are_twins(a: int, b: int) -> bool:
        # Equal colours mean equally many terms, so the terms on `a` settle it.
        return all(((swapped(x, a, b), swapped(z, a, b)), c) in terms for (x, z), c in touching[a])

    linked = [reduce(or_, (strings.support(s) for s, _ in own), 0) for own in touching]
    classes: dict[int, list[int]] = {}
    firsts: dict[Hashable, int] = defaultdict(int)
    for qubit, colour in enumerate(colours):
        candidates = firsts[colour]
        if others := linked[qubit] & ~(1 << qubit):  # A twin shares a term with each of these too.
            candidates &= linked[others.bit_length() - 1]
        first = next((q for q in strings.bits(candidates) if are_twins(qubit, q)), qubit)
        classes.setdefault(first, []).append(qubit)
        firsts[colour] |= 1 << first
    return [members for members in classes.values() if len(members) > 1]


def _listed_group(colours: list[Hashable], terms: _Coloured) -> list[tuple[int, ...]]:
    """Return permutations that keep the colours and the terms, as many as form a small group."""
    group = [tuple(range(len(colours)))]
    if len(set(colours)) == len(colours):
        return group
    moves: list[tuple[int, ...]] = []
    with suppress(LimitError):
        search = _AutomorphismSearch(colours, terms)
        # From the last level up, so the group so far fixes every qubit singled out before this one.
        for level, qubit in reversed(list(enumerate(search.singled_out))):
            orbit = {qubit}
            for image in search.candidates(level, search.colourings[level]):
                if image not in orbit and (move := search.automorphism(level, image)):
                    moves.append(move)
                    group = _generated(moves)
                    orbit = {element[qubit] for element in group}
    return group


class _AutomorphismSearch:
    """Individualisation and refinement (McKay and Piperno, 2014, arXiv:1301.1493).

    One qubit after another gets a colour of its own, which spreads along the terms, until all the
    qubits differ. Other choices that end in the same colours give a permutation. Colours are
    hashes, so each permutation is then checked on the terms themselves.

    Attributes:
        singled_out: The first choice of qubit at each level.
        colourings: The colours before each of those choices, and after the last.

    Raises:
        LimitError: Once the search has passed `_MAX_VISITED_LETTERS`.
    """

    def __init__(self, colours: list[Hashable], terms: _Coloured) -> None:
        self._colours, self._terms = colours, terms
        ordered = sorted(terms)
        self._letters = csr_array(to_letters([string for string, _ in ordered], len(colours)))
        self._letters.data = _scrambled(self._letters.data.astype(np.uint64)) | np.uint64(1)
        self._by_qubit = self._letters.T.tocsr()
        self._term_colours = np.array([colour for _, colour in ordered], np.uint64)
        self._visited = 0
        numbers = {colour: k for k, colour in enumerate(dict.fromkeys(colours))}
        self.colourings = [self._refined(np.array([numbers[c] for c in colours], np.uint64))]
        self.singled_out: list[int] = []
        while True:
            _, firsts, counts = np.unique(
                self.colourings[-1], return_index=True, return_counts=True
            )
            if len(firsts) == len(colours):
                return
            self.singled_out.append(int(firsts[counts > 1].min()))
            self.colourings.append(self._refined(self.colourings[-1], self.singled_out[-1]))

    def candidates(self, level: int, colouring: Array) -> list[int]:
        """Return the qubits that have the colour of a level's first choice."""
        colour = self.colourings[level][self.singled_out[level]]
        qubits: list[int] = np.flatnonzero(colouring == colour).tolist()
        return qubits

    def automorphism(self, level: int, image: int) -> tuple[int, ...] | None:
        """Return one that takes a level's first choice to `image`, and fixes the earlier ones."""
        choices = [(level, self.colourings[level], image)]
        while choices:
            level, colouring, qubit = choices.pop()
            found, wanted = self._refined(colouring, qubit), self.colourings[level + 1]
            if not np.array_equal(np.sort(found), np.sort(wanted)):
                continue
            if level + 1 < len(self.singled_out):
                choices += [(level + 1, found, q) for q in self.candidates(level + 1, found)]
                continue
            move = tuple(np.argsort(found)[np.argsort(np.argsort(wanted))].tolist())
            if [self._colours[q] for q in move] == self._colours and all(
                (strings.moved(string, move), c) in self._terms for string, c in self._terms
            ):
                return move
        return None

    def _refined(self, colouring: Array, singled_out: int | None = None) -> Array:
        """Mix each qubit's colour with those of its terms' qubits, until no class splits."""
        if singled_out is not None:
            colouring = colouring + (np.arange(len(colouring)) == singled_out)
        classes = 0
        while classes < (classes := len(set(colouring.tolist()))) < len(colouring):
            self._visited += self._letters.nnz + len(colouring) + _LETTERS_FOR_A_ROUND
            if self._visited > _MAX_VISITED_LETTERS:
                raise LimitError("The search for symmetries takes too long.")
            colouring = _scrambled(colouring)
            of_terms = _scrambled(self._letters @ colouring + self._term_colours)
            colouring += self._by_qubit @ of_terms
        return colouring


def _scrambled(values: Array) -> Array:
    """Hash 64-bit integers, so that different sets of them almost surely have different sums."""
    for _ in range(2):
        values = (values + np.uint64(1)) * _ODD_MULTIPLIER
        values ^= values >> np.uint64(32)
    return values


def _generated(moves: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
    """Return the group that permutations generate, or refuse one that is too large to list."""
    group = [tuple(range(len(moves[0])))]
    known = set(group)
    compositions = [itemgetter(*move) for move in moves]
    for element in group:
        new = {compose(element) for compose in compositions} - known
        group += sorted(new)
        known |= new
        if len(group) > _MAX_LISTED:
            raise LimitError("The group of symmetries is too large to list.")
    return group
