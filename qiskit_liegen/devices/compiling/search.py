"""What the searches for a route have in common."""

from typing import Any, TypeAlias

History: TypeAlias = "tuple[Any, History] | None"
"""A linked list of steps, the latest first, so that the members of a beam share their past."""


def unrolled(history: History) -> list[Any]:
    """Return the steps of a history, first to last."""
    steps = []
    while history is not None:
        step, history = history
        steps.append(step)
    return steps[::-1]


def affordable(steps: int, steps_of_one: int, limits: tuple[int, int]) -> int:
    """Return how many tries fit into so many steps, within the least and the most."""
    return min(max(steps // max(steps_of_one, 1), limits[0]), limits[1])
