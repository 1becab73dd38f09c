"""The order in which a network's tensors are multiplied, which fixes the cost beforehand."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

from qiskit_liegen.operators.pauli.strings import bits, mask_of

Path: TypeAlias = list[tuple[int, ...]]
"""Pairs of tensors to multiply. The k-th product is numbered after the inputs and k − 1 others."""


def least_fill_order(
    scopes: Iterable[Iterable[int]], most_linked: int
) -> Iterator[tuple[int, int]]:
    """Yield indices to sum out: always the one that links the fewest unlinked pairs of others.

    This is the min-fill rule for treewidth.

    Args:
        scopes: The indices of each tensor.
        most_linked: An index with more neighbours than this comes last, with no count of its pairs.

    Yields:
        An index, and the number of others that are left on the product of its tensors.
    """
    # Sets of indices are bit masks. Two indices are neighbours if some tensor holds both.
    neighbours: dict[int, int] = defaultdict(int)
    for scope in scopes:
        mask = mask_of(scope)
        for index in scope:
            neighbours[index] |= mask

    def score(index: int) -> tuple[float, int, int]:
        own = neighbours[index]
        if (count := own.bit_count()) > most_linked + 1:
            return math.inf, count, index
        return sum([(own & ~neighbours[other]).bit_count() for other in bits(own)]), count, index

    scores = {index: score(index) for index in neighbours}
    queue = sorted(scores.values())
    while queue:
        entry = heapq.heappop(queue)
        index = entry[-1]
        if scores.get(index) != entry:  # It has been scored again since.
            continue
        del scores[index]
        without_index = ~(1 << index)
        left = neighbours[index] & without_index
        linked = list(bits(left))
        yield index, len(linked)
        for other in linked:
            neighbours[other] = (neighbours[other] | left) & without_index
        for other in linked:
            scores[other] = score(other)
            heapq.heappush(queue, scores[other])


def by_least_fill(inputs: Sequence[Sequence[int]], most_indices: int) -> Path | None:
    """Multiply the tensors of one index at a time, smallest first, in `least_fill_order`.

    Diagonal gates put one index on many tensors, and there this needs several times fewer products
    than choosing pairs greedily does.

    Returns:
        The path, or None once a tensor would have more than `most_indices`.
    """
    tensors = [mask_of(indices) for indices in inputs]
    holders: dict[int, set[int]] = defaultdict(set)
    for tensor, indices in enumerate(inputs):
        for index in indices:
            holders[index].add(tensor)
    path: Path = []
    for index, linked in least_fill_order(inputs, most_indices):
        if linked > most_indices:
            return None
        joined = holders.pop(index)
        product, *others = sorted(joined, key=lambda tensor: (tensors[tensor].bit_count(), tensor))
        for other in others:
            path.append((product, other))
            tensors.append(tensors[product] | tensors[other])
            product = len(tensors) - 1
        tensors[product] &= ~(1 << index)
        for other in bits(tensors[product]):
            holders[other] = (holders[other] - joined) | {product}
    return _with_scalars_multiplied(path, len(inputs))


def by_greedy_pairs(inputs: Sequence[Sequence[int]]) -> Path:
    """Return opt_einsum's greedy path, which does better on layers of dense two-qubit gates."""
    from opt_einsum.paths import greedy

    sizes = {index: 2 for indices in inputs for index in indices}
    live = list(range(len(inputs)))  # opt_einsum names a tensor by its place among those left.
    path = []
    for places in greedy([frozenset(indices) for indices in inputs], frozenset(), sizes):
        path.append(tuple(live.pop(place) for place in sorted(places, reverse=True)))
        live.append(len(inputs) + len(path) - 1)
    return path


def _with_scalars_multiplied(path: Path, count: int) -> Path:
    """Finish the path of a network that falls into parts."""
    consumed = {tensor for pair in path for tensor in pair}
    first, *others = sorted(set(range(count + len(path))) - consumed)
    for other in others:
        path.append((first, other))
        first = count + len(path) - 1
    return path
