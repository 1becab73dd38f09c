"""A circuit as a Pauli network on a tree of the device's couplers, with no swaps.

With its Clifford gates moved to the start, a circuit is Pauli rotations that act on a stabiliser
state. They are taken off from last to first: controlled Paulis on the couplers bring a string onto
one qubit, and are never undone, so they transform all the other strings too. What remains at the
end is a stabiliser state, which takes far fewer gates than a Clifford unitary.

The greedy choice of gates follows Goubault de Brugière and Martiel, arXiv:2404.03280. Qiskit's
synthesis by that method ignores couplers, and routing its result doubles the gates.
"""

import math
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import product
from typing import Any, TypeAlias

import numpy as np
from qiskit.synthesis import OneQubitEulerDecomposer

from qiskit_liegen.circuits.from_qiskit.standard import STANDARD_GATES
from qiskit_liegen.circuits.synthesis.network import (
    Gate,
    Link,
    Opaque,
    Turn,
    X,
    Y,
    Z,
    conjugated,
    letter_on,
    string_of,
)
from qiskit_liegen.devices.compiling.couplers import Pair
from qiskit_liegen.devices.compiling.search import History, unrolled
from qiskit_liegen.operators.pauli import strings
from qiskit_liegen.support.arguments import Array

Tree: TypeAlias = list[Pair]

_QUARTER_TURN_ROUND_OFF = 1e-13

_WINDOW_IN_HORIZONS = 2
"""The strings that are looked at. The weight of the last is e^−2 of the first one's."""

_PROGRESS = 0.1
"""What a finished rotation is worth, against one more gate for each of the coming ones."""

_MOST_LAG = 1.5
"""A search is given up when its pace would take this many times the gates that are allowed."""

_LINKS = list(product((X, Z, Y), repeat=2))


def _link_tables() -> tuple[Array, Array]:
    """Return, for each link and each two letters, the letters that they become and the sign."""
    images, signs = np.zeros((len(_LINKS), 4, 4, 2), np.int8), np.zeros((len(_LINKS), 4, 4), int)
    for (kind, (p, q)), a, b in product(enumerate(_LINKS), range(4), range(4)):
        string, _ = strings.product(string_of((0, a)), string_of((1, b)))
        image, signs[kind, a, b] = conjugated((string, 1), Link((0, p), (1, q)))
        images[kind, a, b] = letter_on(image, 0), letter_on(image, 1)
    return images, signs


_IMAGES, _SIGNS = _link_tables()
_POWERS = np.array(
    [[strings.product(string_of((0, a)), string_of((0, b)))[1] for b in range(4)] for a in range(4)]
)
"""The power of i in the product of two letters."""


@cache
def _cost_changes() -> Array:
    """Return what each link on a coupler adds to a string's cost.

    A string on w qubits, whose smallest subtree has e couplers, takes 2e − w + 1 gates to bring
    onto one qubit. A row stands for its two letters there, and whether it has more beyond each.
    """

    def cost(a: int, b: int, beyond_a: int, beyond_b: int) -> int:
        return 2 * bool((a or beyond_a) and (b or beyond_b)) - bool(a) - bool(b)

    cases = product(range(4), range(4), range(2), range(2))
    return np.array(
        [
            [cost(*image, *beyond) - cost(a, b, *beyond) for image in _IMAGES[:, a, b].tolist()]
            for a, b, *beyond in cases
        ],
        float,
    )


@dataclass
class Rotations:
    """Pauli rotations, last first, and then the generators of the stabiliser state they act on.

    Attributes:
        letters: A row for each qubit, and a column for each string.
        turns: The rate and the angle of each rotation.
    """

    letters: Array
    signs: Array
    turns: list[tuple[float, Any]]

    @classmethod
    def of(cls, gates: Sequence[Gate], width: int) -> "Rotations":
        """Move the Clifford gates of a circuit on |0…0⟩ to its start."""
        parts = [part for gate in gates for part in _links_and_turns(gate)]
        count = sum(isinstance(part, Turn) and _quarters(part) is None for part in parts)
        found = cls(np.zeros((width, count + width), np.int8), np.ones(count + width, int), [])
        found.letters[:, count:] = Z * np.eye(width)
        for part in parts:
            if isinstance(part, Link):
                found.conjugate(part)
            elif (quarters := _quarters(part)) is not None:
                for _ in range(quarters):
                    found._quarter_turn(*part.axis)
            else:
                found.turns.append((part.rate, part.angle))
                found.letters[part.axis[0], count - len(found.turns)] = part.axis[1]
        found.turns.reverse()
        return found

    def conjugate(self, link: Link) -> None:
        """Turn each string P into C·P·C."""
        (a, first), (b, second) = link
        index = _LINKS.index((first, second)), self.letters[a], self.letters[b]
        self.signs *= _SIGNS[index]
        self.letters[a], self.letters[b] = _IMAGES[index].T

    def _quarter_turn(self, qubit: int, letter: int) -> None:
        """Conjugate by exp(−iπQ/4), which turns a letter P that anticommutes into i·P·Q."""
        row = self.letters[qubit]
        clashes = (row != 0) & (row != letter)
        self.signs[clashes] *= _POWERS[row[clashes], letter] - 2
        row[clashes] ^= letter

    def multiply(self, columns: Sequence[int] | Array, by: int) -> None:
        """Multiply some strings by one that commutes with them."""
        factor = self.letters[:, [by]]
        powers = _POWERS[self.letters[:, columns], factor].sum(axis=0) % 4
        self.signs[columns] *= self.signs[by] * (1 - powers)
        self.letters[:, columns] ^= factor


def _links_and_turns(gate: Gate) -> list[Link | Turn]:
    if not isinstance(gate, Opaque):
        return [gate]
    tilt, last, first = OneQubitEulerDecomposer("ZYZ").angles(gate.gate.to_matrix())
    return [Turn((gate.qubit, letter), a) for letter, a in ((Z, first), (Y, tilt), (Z, last))]


def _quarters(turn: Turn) -> int | None:
    """Return the quarter turns of a rotation that is a Clifford gate."""
    if not isinstance(turn.angle, float):
        return None
    quarters = turn.rate * turn.angle / (math.pi / 2)
    is_whole = abs(quarters - round(quarters)) < _QUARTER_TURN_ROUND_OFF
    return round(quarters) % 4 if is_whole else None


def pauli_network(
    rotations: Rotations, tree: Tree, *, beam: int, horizon: int, most_links: int
) -> list[Gate] | None:
    """Return gates that prepare the same state from |0…0⟩, or None if they would be too many.

    Args:
        rotations: The circuit.
        tree: Couplers that join all its qubits, with no cycle.
        beam: The partial circuits that are kept at each step of the search.
        horizon: The number of rotations over which their weight in the search falls by e.
        most_links: The two-qubit gates past which the search is given up.
    """
    peeler = _Peeler(deepcopy(rotations), tree)
    count = len(rotations.turns)
    # A stabiliser that commutes with all the rotations takes a qubit out of the search.
    peeler.disentangle(peeler.symmetries())
    letters = peeler.rotations.letters[:, :count]
    steps = _search(letters, peeler.tree, beam, horizon, most_links)
    if steps is None:
        return None
    for step in steps:
        if isinstance(step, Link):
            peeler.link(step)
        else:
            peeler.turn(step)
    peeler.disentangle(list(peeler.stabilisers))
    return peeler.gates[::-1]


class _Peeler:
    """Takes gates off the end of a circuit, and keeps them from last to first."""

    def __init__(self, rotations: Rotations, tree: Tree) -> None:
        self.rotations, self.tree = rotations, tree
        self.qubits = list(range(len(rotations.letters)))
        self.stabilisers = [len(rotations.turns) + qubit for qubit in self.qubits]
        self.gates: list[Gate] = []

    def link(self, link: Link) -> None:
        self.rotations.conjugate(link)
        self.gates.append(link)

    def turn(self, column: int) -> None:
        """Take off a rotation that is on one qubit, or on none."""
        rate, angle = self.rotations.turns[column]
        letters, sign = self.rotations.letters[:, column], int(self.rotations.signs[column])
        for qubit in np.flatnonzero(letters).tolist():
            self.gates.append(Turn((qubit, int(letters[qubit])), sign * rate, angle))

    def symmetries(self) -> list[int]:
        """Return generators of the stabilisers that commute with every rotation."""
        group, letters = list(self.stabilisers), self.rotations.letters
        count = len(self.rotations.turns)
        while (clashes := _anticommuting(letters[:, group], letters[:, :count])).any():
            pivot, *others = np.array(group)[clashes[:, clashes.any(axis=0).argmax()]]
            self.rotations.multiply(others, pivot)
            group.remove(pivot)
        return group

    def disentangle(self, group: list[int]) -> None:
        """Bring each of these stabilisers onto a leaf of the tree, and take that leaf off."""
        letters = self.rotations.letters
        while group:
            leaves = [q for q in self.qubits if sum(q in pair for pair in self.tree) < 2]
            leaf = min(leaves, key=lambda leaf: len(self._gathering(group, leaf)[1]))
            column, links = self._gathering(group, leaf)
            for link in links:
                self.link(link)
            letter, sign = letters[leaf, column], self.rotations.signs[column]
            others = np.flatnonzero(letters[leaf] == letter)
            self.rotations.multiply(others[others != column], column)
            names = ["x"] * int(sign < 0) + {Z: [], X: ["h"], Y: ["h", "s"]}[letter]
            self.gates += [Opaque(leaf, STANDARD_GATES[name]) for name in reversed(names)]
            group.remove(column)
            self.stabilisers.remove(column)
            self.qubits.remove(leaf)
            self.tree = [pair for pair in self.tree if leaf not in pair]

    def _gathering(self, group: list[int], leaf: int) -> tuple[int, list[Link]]:
        """Return the stabiliser that lies nearest to a leaf, and links that bring it onto that."""
        inwards = list(_outwards(self.tree, leaf))[::-1]
        letters, candidates = self.rotations.letters, list(group)
        for qubit, bit in product([child for _, child in inwards], (X, Z)):  # Gaussian elimination.
            having = [column for column in candidates if letters[qubit, column] & bit]
            if having and len(candidates) > 1:
                self.rotations.multiply(having[1:], having[0])
                candidates.remove(having[0])
        string, links = letters[:, candidates[0]].tolist(), []
        for parent, child in inwards:
            if string[child] and not string[parent]:
                links.append(Link((child, _other(string[child])), (parent, Z)))
                string[parent] = Z
            if string[child]:
                links.append(Link((child, string[child]), (parent, _other(string[parent]))))
        return candidates[0], links


def _other(letter: int) -> int:
    return Z if letter == X else X


def _outwards(tree: Tree, root: int) -> Iterator[Pair]:
    """Yield each coupler as (parent, child), those nearer to the root first."""
    reached = [root]
    for parent in reached:
        for child in [a + b - parent for a, b in tree if parent in (a, b)]:
            if child not in reached:
                reached.append(child)
                yield parent, child


def _anticommuting(first: Array, second: Array) -> Array:
    """Return for each column of one table of letters, and each of another, if they anticommute."""
    left, right = np.vstack([first & 1, first >> 1]), np.vstack([second >> 1, second & 1])
    odd: Array = (left.T.astype(np.float32) @ right.astype(np.float32)).astype(np.int16) & 1 == 1
    return odd


def _search(
    letters: Array, tree: Tree, beam: int, horizon: int, most_links: int
) -> list[Link | int] | None:
    """Return links, and between them the rotations that they bring onto one qubit, by beam search.

    Each link must shorten one of the cheapest strings that may come next, so the search ends. Among
    those, the best leave the least cost in the coming strings, the nearer ones weighing more.
    """
    width, count = letters.shape
    if not tree or not count:
        return list(range(count))
    couplers = list(_outwards(tree, tree[0][0]))
    parents, children = np.array(couplers).T
    subtrees = np.eye(width, dtype=np.float32)
    for parent, child in reversed(couplers):
        subtrees[parent] += subtrees[child]
    subtrees = subtrees[children]
    window = _WINDOW_IN_HORIZONS * horizon
    # Whole numbers add up exactly, so that ties fall the same way on every machine.
    weights = np.round(1000 * np.exp(-np.arange(window + 1) / horizon))
    progress = round(_PROGRESS * 1000 * horizon)
    changes = _cost_changes()

    @lru_cache(maxsize=1)
    def waits_for(start: int) -> Array:
        seen = letters[:, start : start + window]
        return np.triu(_anticommuting(seen, seen)).astype(np.float32)

    tables, undone = letters[None].copy(), np.ones((1, count), bool)
    histories: list[History] = [None]
    start = links = 0
    while undone.any(axis=1).all():
        start += int(undone[:, start:].any(axis=0).argmax())
        span = slice(start, start + window)
        seen, due = tables[:, :, span], undone[:, span]
        support = (seen > 0).astype(np.float32)
        sizes = support.sum(axis=1)
        ready = due & (due.astype(np.float32) @ waits_for(start) == 0)
        if (finished := ready & (sizes <= 1)).any():
            for member, column in np.argwhere(finished).tolist():
                histories[member] = start + column, histories[member]
            due &= ~finished
            continue
        done_share = 1 - undone.sum(axis=1).min() / count
        if links > most_links * min(1, _MOST_LAG * done_share + 0.1):
            return None

        below = subtrees @ support
        above = sizes[:, None] - below
        costs = 2 * ((below > 0) & (above > 0)).sum(axis=1) - sizes + (sizes > 0)
        cases = 16 * seen[:, parents] + 4 * seen[:, children]
        cases += 2 * (above > support[:, parents]).view(np.int8) + (below > support[:, children])
        weight = due * weights[due.cumsum(axis=1)]
        bins = len(changes) * np.arange(len(tables) * len(couplers)).reshape(len(tables), -1, 1)
        spread = np.broadcast_to(weight[:, None], cases.shape)
        totals = np.bincount((bins + cases).ravel(), spread.ravel(), bins.size * len(changes))
        scores = totals.reshape(len(tables), len(couplers), -1) @ changes
        scores += ((weight * costs).sum(axis=1) + progress * undone.sum(axis=1))[:, None, None]

        least = np.where(ready, costs, np.inf).min(axis=1)
        members, columns = np.nonzero(ready & (costs == least[:, None]))
        shortened = np.zeros(scores.shape)
        np.add.at(shortened, members, changes[cases[members, :, columns]] < 0)
        scores -= progress * shortened * (least == 1)[:, None, None]
        # Equal scores nearly always mean one circuit, with commuting gates in another order.
        allowed = np.flatnonzero(shortened)
        best = allowed[np.unique(scores.ravel()[allowed], return_index=True)[1][:beam]]

        members, places, kinds = np.unravel_index(best, scores.shape)
        tables, undone = tables[members], undone[members]
        rows, a, b = np.arange(len(best)), parents[places], children[places]
        images = _IMAGES[kinds[:, None], tables[rows, a, start:], tables[rows, b, start:]]
        tables[rows, a, start:], tables[rows, b, start:] = images[..., 0], images[..., 1]
        histories = [
            (Link(*zip(couplers[place], _LINKS[kind], strict=True)), histories[member])
            for member, place, kind in zip(members, places, kinds, strict=True)
        ]
        links += 1

    return unrolled(histories[undone.any(axis=1).argmin()])
