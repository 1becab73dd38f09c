"""The best subset of a pool: by trying all when they are few, and greedily beyond."""

import math
from collections.abc import Callable
from itertools import combinations
from typing import TypeAlias

Subset: TypeAlias = tuple[int, ...]
Score: TypeAlias = Callable[[Subset], float | None]
"""How good a subset is, or None if it is not allowed. Every part of an allowed one is allowed."""


def best_subset(
    size: int, count: int | None, score: Score, *, budget: int, ceiling: int | None
) -> tuple[Subset, str]:
    """Return the best subset, of `count` members or else the smallest, and the method used.

    Args:
        size: The size of the pool.
        count: The size of the subset, if it is fixed.
        score: What to maximise.
        budget: The most subsets to try exhaustively.
        ceiling: A score that no subset exceeds, if one is known.
    """
    best: Subset = ()
    top: float = -1
    for length in [count] if count else range(1, size + 1):
        budget -= math.comb(size, length)
        if budget < 0:
            greedy = _greedy(size, count, score, ceiling)
            return (best if best and top >= (score(greedy) or 0) else greedy), "greedy"
        any_allowed = False
        for subset in combinations(range(size), length):
            value = score(subset)
            any_allowed |= value is not None
            if value is not None and value > top:
                best, top = subset, value
            if top == ceiling:
                return best, "exhaustive"
        if not any_allowed:
            break
    return best, "exhaustive"


def _greedy(size: int, count: int | None, score: Score, ceiling: int | None) -> Subset:
    """Add the best member until done, and then drop those that later ones made needless."""
    chosen: Subset = ()
    top: float = -1
    allowed = list(range(size))
    while len(chosen) != count and (count or top != ceiling):
        values = {
            k: value for k in allowed if (value := score(tuple(sorted((*chosen, k))))) is not None
        }
        if not values:
            break
        added = max(values, key=values.__getitem__)
        chosen, top = tuple(sorted((*chosen, added))), values.pop(added)
        allowed = list(values)
    if count:
        return chosen if len(chosen) == count else ()
    for member in chosen:
        rest = tuple(k for k in chosen if k != member)
        if not rest:
            continue
        without = score(rest) or 0
        if without >= top:
            chosen, top = rest, without
    return chosen
