"""The search for a low minimum: descents in rounds, for as long as they are cheap and improve.

Their number follows from estimated costs, so a seed gives one result on any machine.
"""

from collections.abc import Callable, Sequence

import numpy as np

from qiskit_liegen.learning.starts.descents import Descent, Landscape, descend
from qiskit_liegen.support.arguments import Array

_ROUND_SECONDS = 0.15
_MOST_IN_A_ROUND = 96
_MOST_HESSIAN_ENTRIES = 4_000_000

_LEAST_DESCENTS, _LEAST_DESCENTS_SECONDS = 4, 3.0
"""A round has at least this many descents, unless they would take longer than this."""

_MOST_IDLE_SECONDS, _MOST_IDLE_ROUNDS = 1.0, 8
"""The search ends after this estimated cost, or this many rounds, without a better minimum."""

_MOST_SECONDS = 4.0

_SECONDS_AT_FULL_EFFORT = 6.0
"""Once the shallower circuits have cost this much, the effort falls as the square of their cost.
So the whole search grows as the cube root of the depth, down to one descent for each layer."""

_REDISCOVERIES = 16
"""It ends sooner once this many descents from random points have found the best minimum."""

_SAME_LOSS = 1e-5
"""Losses this close, in units of their size, are taken for the same minimum."""

_HALF_PERIOD = np.pi / np.sqrt(2)
"""Half the period of RY, or of a mixer ΣX, in a scaled parameter."""

_SMALL_ANGLE, _PERTURBATION = 0.3, 0.03
_HOPS = (0.15, 0.8)
"""The range of the spreads by which a known minimum is perturbed."""

_SCREENED = 4
"""This many random points are drawn for each one that is kept, and the lowest win."""

_ELITE = 6
"""The best distinct minima, from which later rounds and deeper circuits start."""


def lowest_first(descents: Sequence[Descent]) -> list[Descent]:
    """Sort descents by their loss. Among equals, small angles win: they interpolate well."""
    least = min((own.value for own in descents), default=0.0)

    def key(own: Descent) -> tuple[float, float]:
        return max(own.value, least + _SAME_LOSS / 10), round(float(np.linalg.norm(own.end)), 2)

    return sorted(descents, key=key)


def _most_steps(size: int) -> int:
    return min(60 + 8 * size, 1000)


def expected_seconds(landscape: Landscape) -> float:
    """Return the estimated cost of one more descent. Most take a third of the steps allowed."""
    one_row = landscape.step_seconds(1) - landscape.step_seconds(0)
    return one_row * _most_steps(len(landscape.low)) / 3


def search(
    landscape: Landscape,
    rng: np.random.Generator,
    effort: float = 1.0,
    guesses: Sequence[Array] = (),
) -> tuple[list[Descent], float]:
    """Descend from some guesses, from zero and from random points.

    Args:
        effort: A factor on the time budget.

    Returns:
        The descents, the lowest first, and their estimated cost.
    """
    size, one = len(landscape.low), expected_seconds(landscape)
    least = np.clip(effort * _LEAST_DESCENTS_SECONDS / one, 1, _LEAST_DESCENTS)
    count = int(np.clip(effort * _ROUND_SECONDS / one, least, _MOST_IN_A_ROUND))
    count = min(count, _MOST_HESSIAN_ENTRIES // size**2)
    if not guesses or not count:
        guesses = random_points(landscape, rng, max(count // 2, 1), with_zero=True)
    if not count:  # There are too many parameters for BFGS.
        return [Descent(np.array(guesses[:1]), landscape.values(np.array(guesses[:1])))], 0.0
    found: list[Descent] = []
    from_random: list[float] = []
    seconds, idle_seconds, idle_rounds = 0.0, 0.0, 0
    while True:
        known = list(guesses[: (count + 1) // 2]) if not found else _hops(found, rng, count // 2)
        starts = [*known, *random_points(landscape, rng, count - len(known))]
        new, spent = descend(landscape, np.array(starts), _most_steps(size))
        from_random += [own.value for own in new[len(known) :]]
        before, found = found[0].value if found else np.inf, lowest_first([*found, *new])
        if not found:
            return [], spent
        has_improved = found[0].value < before - _SAME_LOSS
        seconds += spent
        idle_seconds, idle_rounds = (
            (0, 0) if has_improved else (idle_seconds + spent, idle_rounds + 1)
        )
        rediscoveries = sum(value < found[0].value + _SAME_LOSS for value in from_random)
        if (
            rediscoveries >= _REDISCOVERIES
            or idle_rounds >= _MOST_IDLE_ROUNDS
            or idle_seconds >= effort * _MOST_IDLE_SECONDS
            or seconds + spent > effort * _MOST_SECONDS
        ):
            return found, seconds


def search_by_layers(
    landscape_of: Callable[[int], Landscape],
    shape: tuple[int, int],
    rng: np.random.Generator,
    effort: float,
) -> list[Descent]:
    """Search one layer, and then each depth from the minima of the last.

    The best minimum, with a further layer at zero, stays among the results. So more layers never
    end higher.

    Args:
        landscape_of: Gives the loss of the first k layers, with their parameters in order.
        shape: The layers, and the parameters in each.
    """
    depth, width = shape
    seed, found = int(rng.integers(2**63)), list[Descent]()
    seconds = 0.0
    for layers in range(1, depth + 1):
        own_rng = np.random.default_rng([seed, layers])
        minima = [own.end.reshape(-1, width) for own in _distinct(found)]
        guesses = [guess.ravel() for own in minima for guess in _one_layer_deeper(own, own_rng)]
        shallower = [
            Descent(np.pad(own.points, [(0, 0), (0, width)]), own.values) for own in found[:1]
        ]
        share = 1 / max(seconds / (effort * _SECONDS_AT_FULL_EFFORT), 1) ** 2
        found, spent = search(landscape_of(layers), own_rng, share * effort, guesses)
        seconds += spent
        if shallower and (not found or shallower[0].value < found[0].value):
            found = shallower + found
    return found


def _one_layer_deeper(angles: Array, rng: np.random.Generator) -> list[Array]:
    """Return guesses for one more layer: by interpolation, and by inserting one near zero.

    The first is the rule of Zhou et al. (2020, arXiv:1812.01041), and the others are near the
    transition states of Sack et al. (2023, arXiv:2209.01159).
    """
    depth, width = angles.shape
    padded, shares = np.pad(angles, [(1, 1), (0, 0)]), np.arange(depth + 1)[:, None] / depth
    interpolated = shares * padded[:-1] + (1 - shares) * padded[1:]
    places = reversed(range(depth + 1))
    return [
        interpolated,
        *(np.insert(angles, k, rng.normal(0, _PERTURBATION, width), 0) for k in places),
    ]


def _distinct(found: Sequence[Descent]) -> list[Descent]:
    """Return the best few of some sorted descents, one for each loss."""
    kept: list[Descent] = []
    for own in found:
        if len(kept) < _ELITE and (not kept or own.value > kept[-1].value + _SAME_LOSS):
            kept.append(own)
    return kept


def _hops(found: Sequence[Descent], rng: np.random.Generator, count: int) -> list[Array]:
    """Return points around the best minima, as basin hopping takes them."""
    minima = [own.end for own in _distinct(found)]
    points = []
    for place in np.minimum(rng.geometric(0.4, count), len(minima)) - 1:
        point = minima[place] + rng.normal(0, rng.uniform(*_HOPS), len(minima[place]))
        points.append(point)
    return points


def random_points(
    landscape: Landscape, rng: np.random.Generator, count: int, *, with_zero: bool = False
) -> list[Array]:
    """Return the lowest of some random points. Their spreads run from small to a whole period."""
    if not count:
        return []
    shape = (count * _SCREENED, len(landscape.low))
    spreads = _HALF_PERIOD * rng.choice([_SMALL_ANGLE / _HALF_PERIOD, 0.5, 1, 1], (shape[0], 1))
    low = np.maximum(landscape.low, np.minimum(landscape.high - 2 * spreads, -spreads))
    points = rng.uniform(low, np.minimum(landscape.high, low + 2 * spreads))
    if with_zero:  # Hartree–Fock, for UCC. Exactly there, a symmetry could hold the gradient at 0.
        points[0] = rng.normal(0, _PERTURBATION / np.sqrt(shape[1]), shape[1])
        points[0] = points[0].clip(landscape.low, landscape.high)
    if landscape.drawn is not None:
        points[:, landscape.drawn :] = 0
    order = np.argsort(landscape.values(points), kind="stable")
    if with_zero and count > 1:
        order = np.append(0, order[order != 0])
    return list(points[order[:count]])
