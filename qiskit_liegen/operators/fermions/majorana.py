"""Sums of Pauli strings that are quadratic in Majorana operators: H = Σ_{a<b} A_ab·iγ_aγ_b.

Two strings iγ_aγ_b anticommute when they share one Majorana operator. So the strings of a
free-fermion sum are the edges of a graph, and their anticommutation graph is its line graph. Round
a cycle of that graph they multiply to the identity or to a symmetry, such as a ring's parity. The
matrix A then depends on the sector, that is on the symmetry's sign.

`as_chain` finds the Jordan–Wigner operators of a chain or ring, and `as_line_graphs` any others.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TypeAlias

import numpy as np

from qiskit_liegen.operators.pauli import strings
from qiskit_liegen.operators.pauli.graphs import components, root_graph
from qiskit_liegen.operators.pauli.strings import IDENTITY, String, bits
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.arguments import Array

MAX_SYMMETRIES = 3
"""Each independent symmetry doubles the sectors, and the rotations of a circuit."""

MAX_MAJORANAS = 2000
"""The size of a matrix A. A chain has two Majorana operators a qubit."""

_MAX_TERMS = 30_000
"""The anticommutation graph of this many terms takes 100 MB."""

Signed: TypeAlias = tuple[String, int]
"""A string, and the sign in front of it."""

_MAJORANA_LETTERS = {"Z": "XY", "X": "YZ", "Y": "XZ"}
"""The letters of a site's two Majorana operators, for each letter of its field."""


@dataclass(frozen=True, eq=False)
class Fermions:
    """A sum of strings, each ±iγ_aγ_b times some of the symmetries.

    Attributes:
        majoranas: Strings that stand for the γ and anticommute in pairs. The last may instead be
            the identity, and each other one then stands for its γ's pair with the last γ.
        symmetries: Independent strings that commute with each other and with every iγ_aγ_b.
        edges: The pair (a, b) of each term.
        parents: A spanning tree: for each γ but the last, a later one that it is joined to.
        sites: For Jordan–Wigner operators, the qubit and the field's letter of each site in turn.
    """

    operator: PauliSum
    majoranas: Sequence[String]
    symmetries: Sequence[String]
    edges: Sequence[tuple[int, int]]
    parents: Sequence[int]
    sites: Sequence[tuple[int, str]] = ()

    @property
    def num_sectors(self) -> int:
        """The number of sectors. Bit j of a sector's index is set where symmetry j is −1."""
        return 1 << len(self.symmetries)

    def bilinear(self, a: int, b: int, subset: int = 0) -> Signed:
        """Return iγ_aγ_b times the symmetries whose bits are set in `subset`."""
        first, second = self.majoranas[a], self.majoranas[b]
        string, power = strings.product(first, second)
        if first == IDENTITY:
            power = 0
        elif second == IDENTITY:
            power = 2
        else:
            power += 1
        for index in bits(subset):
            string, more = strings.product(string, self.symmetries[index])
            power += more
        return string, 1 - (power & 2)  # The power of i is even, so this is i^power.

    @cached_property
    def matrices(self) -> Array:
        """The antisymmetric matrix A of each sector."""
        size = len(self.majoranas)
        sectors = range(self.num_sectors)
        matrices = np.zeros((self.num_sectors, size, size))
        for (string, coefficient), (a, b) in zip(
            self.operator.terms.items(), self.edges, strict=True
        ):
            subset = next(k for k in sectors if self.bilinear(a, b, k)[0] == string)
            signed = coefficient * self.bilinear(a, b, subset)[1]
            matrices[:, a, b] += [signed * (-1) ** (subset & k).bit_count() for k in sectors]
        return matrices - matrices.transpose(0, 2, 1)


def normal_modes(matrix: Array) -> tuple[Array, Array]:
    """Return ε ≥ 0 and an orthogonal O with A = Σ ε_k (u_k v_kᵀ − v_k u_kᵀ).

    u_k and v_k are columns 2k and 2k + 1 of O, so that H = Σ ε_k·i(u_k·γ)(v_k·γ). Made tridiagonal,
    A couples even rows only to odd ones, and the ε are that coupling's singular values. Unlike
    eigenvectors of iA, this pairs the columns also where energies are equal or zero.
    """
    from scipy.linalg import hessenberg, svd

    scale = np.abs(matrix).max() or 1.0
    tridiagonal, basis = hessenberg(matrix / scale, calc_q=True)
    coupling = np.triu(np.tril(tridiagonal, 1), -1)[0::2, 1::2]
    left, energies, right = svd(coupling, lapack_driver="gesvd")
    modes = np.empty_like(basis)
    modes[:, 0::2] = basis[:, 0::2] @ left
    modes[:, 1::2] = basis[:, 1::2] @ right.T
    return scale * energies, modes


@lru_cache(maxsize=16)
def as_line_graphs(operator: PauliSum) -> tuple[list[Fermions], PauliSum] | None:
    """Split a traceless sum into free-fermion parts that commute, and terms that commute with all.

    Returns:
        The parts and the other terms, or None if the sum is not of this form within the limits.
    """
    terms = list(operator.terms)
    # On n qubits at most 2n + 1 strings anticommute in pairs.
    most_pairs = (2 * len(operator.qubits) + 2) ** 2 // 2
    if len(terms) > min(_MAX_TERMS, most_pairs << MAX_SYMMETRIES):
        return None
    adjacency = strings.anticommutation_rows(terms, terms)
    parts, lone = [], []
    for component in components(adjacency):
        own = [terms[index] for index in component]
        if len(own) == 1:
            lone += own
            continue
        edges = root_graph(component, adjacency)
        part = None if edges is None else _on_spanning_tree(operator.subset(own), edges)
        if part is None:
            return None
        parts.append(part)
    return parts, operator.subset(lone)


def _on_spanning_tree(operator: PauliSum, edges: list[tuple[int, int]]) -> Fermions | None:
    """Take as γ_a the product of the terms on the way from vertex a to the root of a tree."""
    size = 1 + max(map(max, edges))
    if size > MAX_MAJORANAS:
        return None
    tree = _minimum_spanning_tree(list(operator.terms), edges, size)
    # Rooted at a leaf and numbered backwards, a tree that is a path is numbered along it.
    root = min(range(size), key=lambda vertex: len(tree[vertex]))
    number: dict[int, int] = {}
    majoranas, parents = [IDENTITY] * size, [0] * size
    waiting = [(root, 0, IDENTITY)]
    while waiting:
        vertex, parent, product = waiting.pop()
        number[vertex] = own = size - 1 - len(number)
        majoranas[own], parents[own] = product, parent
        for other, string in tree[vertex].items():
            if other not in number:
                waiting.append((other, own, _times(product, string)))
    edges = [(number[a], number[b]) for a, b in edges]
    symmetries: list[String] = []
    group = {IDENTITY}
    for string, (a, b) in zip(operator.terms, edges, strict=True):
        round_the_cycle = _times(string, _times(majoranas[a], majoranas[b]))
        if round_the_cycle not in group:
            if len(symmetries) == MAX_SYMMETRIES:
                return None
            symmetries.append(round_the_cycle)
            group |= {_times(member, round_the_cycle) for member in group}
    return Fermions(operator, majoranas, symmetries, edges, parents[:-1])


def _minimum_spanning_tree(
    terms: list[String], edges: list[tuple[int, int]], size: int
) -> list[dict[int, String]]:
    """Return each vertex's neighbours in the spanning tree of the shortest strings (Kruskal)."""
    tree: list[dict[int, String]] = [{} for _ in range(size)]
    labels = np.arange(size)
    lengths = [strings.support(string).bit_count() for string in terms]
    for index in sorted(range(len(terms)), key=lengths.__getitem__):
        a, b = edges[index]
        if labels[a] != labels[b]:
            labels[labels == labels[a]] = labels[b]
            tree[a][b] = tree[b][a] = terms[index]
    return tree


def as_chain(operator: PauliSum) -> Fermions | None:
    """Return a traceless sum in the Jordan–Wigner operators of a chain or a ring, if it has them.

    The two-qubit terms give the order of the sites, and each site may have its own axes.
    """
    if 2 * len(operator.qubits) > MAX_MAJORANAS or len(operator.terms) > _MAX_TERMS:
        return None
    sites = _sites(operator)
    if sites is None:
        return None
    majoranas = []
    parity = IDENTITY
    for qubit, field in sites:
        majoranas += [_times(parity, _on(qubit, letter)) for letter in _MAJORANA_LETTERS[field]]
        parity = _times(parity, _on(qubit, field))
    terms = list(operator.terms)
    everyone = (1 << len(majoranas)) - 1
    edges = []
    is_ring = False
    for row in strings.anticommutation_rows(terms, majoranas):
        # iγ_aγ_b anticommutes with just γ_a and γ_b, and times the parity with all the others.
        has_parity = row.bit_count() != 2
        pair = list(bits(row ^ everyone if has_parity else row))
        if len(pair) != 2:
            return None
        edges.append((pair[0], pair[1]))
        is_ring |= has_parity
    symmetries = [parity] if is_ring else []
    return Fermions(operator, majoranas, symmetries, edges, range(1, len(majoranas)), sites)


def _sites(operator: PauliSum) -> list[tuple[int, str]] | None:
    """Return the qubits along the line or ring of bonds, each with a letter that no bond has."""
    neighbours: dict[int, set[int]] = defaultdict(set)
    bond_letters: dict[int, set[str]] = defaultdict(set)
    field_letters: dict[int, str] = {}
    for string in operator.terms:
        qubits = list(bits(strings.support(string)))
        if len(qubits) == 1:
            field_letters[qubits[0]] = strings.letter(string, qubits[0])
        elif len(qubits) == 2:
            for qubit, other in (qubits, qubits[::-1]):
                neighbours[qubit].add(other)
                bond_letters[qubit].add(strings.letter(string, qubit))
    if any(len(neighbours[qubit]) not in (1, 2) for qubit in operator.qubits):
        return None
    sites: dict[int, str] = {}
    ahead = {min(operator.qubits, key=lambda qubit: len(neighbours[qubit]))}
    while ahead:
        qubit = min(ahead)
        free = [
            letter
            for letter in field_letters.get(qubit, "ZXY")
            if letter not in bond_letters[qubit]
        ]
        if not free:
            return None
        sites[qubit] = free[0]
        ahead = neighbours[qubit] - sites.keys()
    return list(sites.items()) if len(sites) == len(operator.qubits) else None


def _on(qubit: int, letter: str) -> String:
    return strings.moved(strings.from_label(letter), [qubit])


def _times(first: String, second: String) -> String:
    """Return the product, without its phase."""
    return first[0] ^ second[0], first[1] ^ second[1]
