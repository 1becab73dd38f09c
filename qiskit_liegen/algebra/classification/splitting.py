"""Splitting sums by the frequencies of their terms, after Mao et al. (2025, arXiv:2512.24577).

Let G = Σ c_k Q_k be an element of the algebra whose terms commute. Under G, a Pauli string P
oscillates only at the frequencies |Σ ±2c_k|, over the Q_k that anticommute with P. Suppose that the
terms of another element fall into classes with no frequency in common. Some polynomial in [G, ·] is
then 1 on one class's frequencies and 0 on all the others', so each class is an element by itself.

For MaxCut, the cost splits ΣX by the parity of the degree. The two parts isolate the edges between
them, which split the parts again. Generic weights or fields split ΣX at once.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from qiskit_liegen.algebra.limits import Limits
from qiskit_liegen.operators.pauli import strings
from qiskit_liegen.operators.pauli.strings import String
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.budget import TimeBudget

MAX_FREQUENCIES = 1 << 14
"""The signed frequencies of one string that are listed. Each distinct weight can double them."""

_SAME_SHARE = 1e-4
"""Frequencies nearer than this share of the resolution are listed once."""

_BYTES_FOR_A_COMPARISON = 3 / 8
"""A round compares all pairs of terms, at one bit each in each of three arrays."""

_SHARE_OF_MAX_SECONDS = 0.25
_MULTIPLE_OF_MAX_WORK = 2
"""The time budget for splitting is the lesser of these two, relative to the closure's limits. It is
generous because a split that succeeds saves the whole closure."""

_STEPS_FOR_A_STRING = 4
_STEPS_FOR_A_PAIR = 1.5
_ENTRIES_FOR_A_FREQUENCY = 5
"""The costs of comparing a string, of filing an anticommuting pair and of sorting a frequency, in
the units of `seconds_per`."""


_Strengths: TypeAlias = tuple[float, ...]
"""The sorted |c_k| of the terms of one element that anticommute with a string."""


class Splitter:
    """Splits parts of generators of unit norm, within one time budget.

    The frequencies listed may be more than a string has, where the Q_k are not independent. That
    can only prevent a split, as can frequencies that are nearer than `resolution`.
    """

    def __init__(self, limits: Limits) -> None:
        self.resolution = limits.gap * limits.tolerance
        self._budget = TimeBudget(
            min(_SHARE_OF_MAX_SECONDS * limits.max_seconds, _MULTIPLE_OF_MAX_WORK * limits.max_work)
        )
        self._max_comparisons = limits.max_memory / _BYTES_FOR_A_COMPARISON
        self._listed: dict[_Strengths, Array | None] = {}

    def split(self, elements: Sequence[PauliSum]) -> list[PauliSum]:
        """Return the finest pieces found. They generate the same algebra, and are not rescaled."""
        pieces = list(dict.fromkeys(elements))
        while True:
            finer = self._split_once(pieces)
            if len(finer) == len(pieces):
                return pieces
            pieces = list(dict.fromkeys(finer))

    def _split_once(self, pieces: list[PauliSum]) -> list[PauliSum]:
        """Split each sum under each piece whose terms commute."""
        acting = [piece for piece in pieces if piece.terms_commute]
        axes = [string for piece in acting for string in piece.terms]
        terms = [string for piece in pieces if self._may_split(piece) for string in piece.terms]
        if not 0 < len(terms) * len(axes) <= self._max_comparisons:
            return pieces
        if not self._afford(
            _STEPS_FOR_A_STRING * seconds_per.PYTHON_STEP * (len(terms) + len(axes))
        ):
            return pieces
        rows = dict(zip(terms, strings.anticommutation_rows(terms, axes), strict=True))
        pairs = sum(rows[string].bit_count() for string in terms)
        if not self._afford(_STEPS_FOR_A_PAIR * seconds_per.PYTHON_STEP * pairs):
            return pieces
        owned = [(k, abs(c)) for k, piece in enumerate(acting) for c in piece.terms.values()]
        finer = []
        for piece in pieces:
            finer += self._split_sum(piece, rows, owned) if self._may_split(piece) else [piece]
        return finer

    def _may_split(self, piece: PauliSum) -> bool:
        # A tiny term may be noise, which must not become a generator of its own.
        return len(piece.terms) > 1 and min(map(abs, piece.terms.values())) > self.resolution

    def _split_sum(
        self, piece: PauliSum, rows: dict[String, int], owned: list[tuple[int, float]]
    ) -> list[PauliSum]:
        """Keep together only the terms that are in one class under every acting element.

        Args:
            piece: The sum to split.
            rows: For each of its terms, the mask of the acting terms that anticommute with it.
            owned: For each acting term, the number of its element and its |c|.
        """
        felt: dict[int, dict[String, list[float]]] = defaultdict(lambda: defaultdict(list))
        for string in piece.terms:
            for axis in strings.bits(rows[string]):
                element, strength = owned[axis]
                felt[element][string].append(strength)
        signatures: dict[String, list[tuple[int, int]]] = {string: [] for string in piece.terms}
        for element, by_string in felt.items():
            moved = {string: tuple(sorted(found)) for string, found in by_string.items()}
            kinds = list(dict.fromkeys(moved.values()))
            if len(moved) < len(piece.terms):
                kinds.insert(0, ())  # The terms that commute with it have the frequency 0.
            classes = dict(zip(kinds, self._classes(kinds), strict=True))
            for string, strengths in moved.items():
                if classes[strengths] != classes[kinds[0]]:
                    signatures[string].append((element, classes[strengths]))
        together = defaultdict(list)
        for string, signature in signatures.items():
            together[tuple(signature)].append(string)
        return [piece] if len(together) == 1 else list(map(piece.subset, together.values()))

    def _classes(self, kinds: list[_Strengths]) -> list[int]:
        """Number the kinds of string, alike for those that frequencies link, directly or not."""
        one_class = [0] * len(kinds)
        if len(kinds) == 1:
            return one_class
        listed = []
        for strengths in kinds:
            if (found := self._frequencies(strengths)) is None:
                return one_class
            listed.append(found)
        frequencies = np.concatenate(listed)
        if not self._afford(_sorting_cost(len(frequencies))):
            return one_class
        order = np.argsort(frequencies)
        owners = np.repeat(np.arange(len(kinds)), list(map(len, listed)))[order]
        is_near = np.diff(frequencies[order]) <= self.resolution
        return _components(len(kinds), owners[:-1][is_near], owners[1:][is_near])

    def _frequencies(self, strengths: _Strengths) -> Array | None:
        if strengths not in self._listed:
            self._listed[strengths] = self._signed_sums(strengths)
        return self._listed[strengths]

    def _signed_sums(self, strengths: _Strengths) -> Array | None:
        """Return the values of |Σ ±2c|, or None if they are too many."""
        sums = np.zeros(1)
        for strength, count in Counter(strengths).items():
            size = len(sums) * (count + 1)
            if not self._afford(_sorting_cost(size)):
                return None
            sums = np.add.outer(2 * strength * np.arange(-count, count + 1, 2), sums).ravel()
            bins = np.round(sums / (_SAME_SHARE * self.resolution))
            sums = sums[np.unique(bins, return_index=True)[1]]
            if len(sums) > MAX_FREQUENCIES:
                return None
        return np.abs(sums)

    def _afford(self, cost: float) -> bool:
        if is_covered := self._budget.covers(cost):
            self._budget.seconds -= cost
        return is_covered


def _sorting_cost(frequencies: int) -> float:
    for_a_frequency = _ENTRIES_FOR_A_FREQUENCY * seconds_per.ARRAY_ENTRY
    return seconds_per.ARRAY_OPERATION + for_a_frequency * frequencies


def _components(count: int, first: Array, second: Array) -> list[int]:
    """Return the component of each of `count` vertices, given the two ends of each edge."""
    is_link = first != second
    # The usual cases need no graph.
    if not is_link.any():
        return list(range(count))
    if count == 2:
        return [0, 0]
    graph = coo_array((np.ones(len(first)), (first, second)), (count, count))
    labels: list[int] = connected_components(graph, directed=False)[1].tolist()
    return labels
