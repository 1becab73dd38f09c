"""Commuting strings that flip the same qubits, as one multiplexed rotation.

A tree of controlled Paulis gathers the flips on one qubit, the pivot. Each string is then the same
letter on the pivot, times Z on some other qubits. A Gray code visits those sets of qubits, with one
gate for each Z that comes or goes and one rotation for each string, and then the tree is undone.
Strings of Z alone are treated alike, with their highest qubit as the pivot.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache, reduce
from itertools import pairwise, permutations, product
from operator import and_, or_
from typing import NamedTuple, TypeAlias

from qiskit_liegen.circuits.synthesis.network import Link, X, Y, Z, conjugated, letter_on
from qiskit_liegen.operators.pauli import gf2, strings
from qiskit_liegen.operators.pauli.strings import String, bits

_MAX_SEARCHED_QUBITS = 4
"""All trees are tried up to this many flipped qubits. There are 144 on four, and 2,880 on five."""

_MAX_SEARCHED_STRINGS = 16
_MAX_PARITIES = 3
"""The known parities whose every product is tried, to shorten each string."""

Tree: TypeAlias = tuple[tuple[int, int], ...]
"""Pairs (parent, child), in the order in which each child's flip moves to its parent."""


class Form(NamedTuple):
    """One way to rotate by some strings.

    Attributes:
        gathering: The links before the first rotation. They are undone after the last.
        stops: Each string, after the links that bring it onto one qubit.
        closing: The links that undo those of `stops`.
        cost: The CX gates, once those of `closing` have merged with the tree's.
    """

    gathering: tuple[Link, ...]
    stops: tuple[tuple[tuple[Link, ...], String], ...]
    closing: tuple[Link, ...]
    cost: int


def flip_groups(terms: Collection[String]) -> list[list[String]]:
    """Group commuting strings into multiplexed rotations, leaving out the identity.

    ZZ follows XX + YY on the same qubits, so that their gates merge.
    """
    flipping: dict[int, list[String]] = defaultdict(list)
    diagonal: dict[int, list[String]] = defaultdict(list)
    for x, z in terms:
        if x:
            flipping[x].append((x, z))
    following = {z for x, z in terms if not x and z in flipping and z.bit_count() == 2}
    for x, z in terms:
        if z and not x and z not in following:
            diagonal[z.bit_length()].append((x, z))
    groups = []
    for flips, group in flipping.items():
        groups += [group, [(0, flips)]] if flips in following else [group]
    return groups + list(diagonal.values())


@lru_cache(maxsize=1024)
def forms(group: tuple[String, ...], parities: tuple[int, ...] = ()) -> list[Form]:
    """Return the cheapest forms of one of `flip_groups`.

    Args:
        group: The strings.
        parities: Masks of Z strings that commute with them, and whose values are known. A form may
            rotate by a string times some of these in the string's place.
    """
    flips = group[0][0]
    pivots = list(bits(flips)) or [group[0][1].bit_length() - 1]
    shifts = gf2.combinations(parities[:_MAX_PARITIES] if flips else ())
    is_small = len(pivots) <= _MAX_SEARCHED_QUBITS and len(group) <= _MAX_SEARCHED_STRINGS
    trees = _all_trees(tuple(pivots)) if is_small else _chains_and_stars(pivots)
    found = [form for tree in trees for form in _along(tree, pivots, group, shifts)]
    least = min(form.cost for form in found)
    return list(dict.fromkeys(form for form in found if form.cost == least))


@lru_cache(maxsize=64)
def _all_trees(qubits: tuple[int, ...]) -> list[Tree]:
    """Return the trees, with those between near qubits first, since devices couple those."""
    if len(qubits) == 1:
        return [()]
    trees = [
        ((parent, child), *rest)
        for parent, child in permutations(qubits, 2)
        for rest in _all_trees(tuple(qubit for qubit in qubits if qubit != child))
    ]
    return sorted(trees, key=lambda tree: sum(abs(parent - child) for parent, child in tree))


def _chains_and_stars(qubits: list[int]) -> Iterator[Tree]:
    for order in (qubits, qubits[::-1]):
        yield tuple((parent, child) for child, parent in pairwise(order))
        yield tuple((order[-1], child) for child in order[:-1])


def _along(
    tree: Tree, pivots: list[int], group: Sequence[String], shifts: list[int]
) -> Iterator[Form]:
    """Yield the forms that gather the flips along one tree."""
    flips, reference = group[0]
    pivot = tree[-1][0] if tree else pivots[0]
    inside = strings.mask_of(pivots)
    # The qubits on which every string has a Z, such as a Jordan–Wigner string, join in a chain.
    common = reduce(and_, (z for _, z in group)) & ~inside
    toggled = Z if flips else X
    chain = [Link((a, Z), (b, X)) for a, b in pairwise(bits(common))]
    chain += [Link((common.bit_length() - 1, Z), (pivot, toggled))] if common else []

    def controls(z: int) -> int:
        """Return the qubits on which a string has a Z once the flips are gathered."""
        mask = z ^ (reference & inside) ^ common
        for control, target in (*pairwise(bits(common)), *tree):
            mask ^= (mask >> target & 1) << control
        return mask

    def toggles(mask: int) -> tuple[Link, ...]:
        return tuple(Link((qubit, Z), (pivot, toggled)) for qubit in bits(mask))

    masks = {}
    for _, z in group:
        shortest = min((z ^ shift for shift in shifts), key=lambda z: controls(z).bit_count())
        masks[controls(shortest)] = flips, shortest
    path = sorted(masks, key=_gray_rank)
    steps = [a ^ b for a, b in pairwise([0, *path])]
    links = chain + [Link((a, Z), (b, letter_on(group[0], b))) for a, b in tree]
    merging = strings.mask_of(child for parent, child in tree if parent == pivot)
    cost = 2 * len(links) + sum(map(int.bit_count, steps))
    cost += (path[-1] & ~merging).bit_count() - (path[0] & merging).bit_count()
    stops = tuple((toggles(step), masks[mask]) for step, mask in zip(steps, path, strict=True))
    yield Form(tuple(links), stops, toggles(path[-1]), cost)
    if tree and len(masks) == 2 and reduce(or_, masks) == 1 << tree[-1][1]:
        yield from _apart(links[:-1], tree[-1], list(masks.values()))


def _apart(links: list[Link], qubits: tuple[int, int], pair: list[String]) -> Iterator[Form]:
    """Yield the forms in which a last link sends two strings on two qubits to a qubit each."""
    images = [reduce(conjugated, links, (string, 1)) for string in pair]
    for first, second in product((X, Y), repeat=2):
        last = Link((qubits[0], first), (qubits[1], second))
        if all(strings.support(conjugated(image, last)[0]).bit_count() == 1 for image in images):
            stops = tuple(((), string) for string in pair)
            yield Form((*links, last), stops, (), 2 * len(links) + 2)


def _gray_rank(code: int) -> int:
    """Return a mask's place in the reflected Gray code: bit k is the parity of the bits from k."""
    shift = 1
    while code >> shift:
        code ^= code >> shift
        shift *= 2
    return code
