"""Choosing generators from a pool, by what they measurably reach."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations

import numpy as np
from qiskit.quantum_info import SparsePauliOp

from qiskit_liegen.algebra.algebra import LieAlgebra, algebra_from
from qiskit_liegen.algebra.limits import Limits
from qiskit_liegen.circuits.from_qiskit.reader import read_generators
from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.circuits.states import StateLike, read_state
from qiskit_liegen.designing.subsets import Score, Subset, best_subset
from qiskit_liegen.expressivity.fourier.frequency_set import as_frequency_set
from qiskit_liegen.expressivity.reach.reachable import subspace_of
from qiskit_liegen.expressivity.reach.subspace import ReachedSpace
from qiskit_liegen.operators.convert import Generators, as_generators
from qiskit_liegen.operators.pauli.sums import PauliSum, to_qiskit_list
from qiskit_liegen.operators.spectra.levels import sumset, symmetric
from qiskit_liegen.operators.spectra.spectrum import spectrum_of
from qiskit_liegen.support.arguments import positive_number, real_array, whole_number
from qiskit_liegen.support.errors import AccuracyError, InputError, LimitError
from qiskit_liegen.support.formatting import approximately
from qiskit_liegen.support.limits import MAX_POOL

GOALS = ("algebra", "complete", "frequencies", "noncommuting")
_EXHAUSTIVE_STRINGS = 10_000
_EXHAUSTIVE_SUMS = 600
"""The most subsets that are all tried. Sums get fewer, since each needs a numerical closure."""


@dataclass(frozen=True)
class Reach:
    """What some generators reach. A figure is None where it is undefined or past a limit.

    Attributes:
        dimension: The dimension of their Lie algebra.
        coverage_radius: K_cov when one input drives each of them once, with layers between.
        orbit_dimension: For the goal `"complete"`, that of the states which they reach.
    """

    count: int
    dimension: int | None
    coverage_radius: int | None
    orbit_dimension: int | None = None

    def __repr__(self) -> str:
        dimension = "unknown" if self.dimension is None else approximately(self.dimension)
        last = f"K_cov {self.coverage_radius}"
        if self.orbit_dimension is not None:
            last = f"orbit {approximately(self.orbit_dimension)}"
        return f"{self.count} generators, dimension {dimension}, {last}"


@dataclass(frozen=True, eq=False)
class Selection:
    """The chosen generators, and what the pool (`before`) and the choice (`after`) reach.

    Attributes:
        indices: The chosen generators' places in the pool.
        generators: Those generators.
        goal: The goal that they were chosen for.
        method: `"exhaustive"`, which is optimal, or `"greedy"`.
        before: The pool's `count`, `dimension`, `coverage_radius` and `orbit_dimension`.
        after: The same for the choice. A figure is None where it is undefined or past a limit.

    Examples:
        >>> chosen = lg.select_generators(["X", "Y", "Z"])
        >>> chosen.indices, chosen.method, chosen.before.count, chosen.after.count
        ((0, 1), 'exhaustive', 3, 2)
    """

    indices: tuple[int, ...]
    generators: list[SparsePauliOp]
    goal: str
    method: str
    before: Reach
    after: Reach

    def __repr__(self) -> str:
        title = f"Selection({list(self.indices)}, goal {self.goal!r}, {self.method})"
        return f"{title}\n  before: {self.before}\n  after:  {self.after}"


class SubsetFigures:
    """Works out what each subset of some generators reaches."""

    def __init__(
        self,
        generators: Sequence[PauliSum],
        period: float | None = None,
        preparation: CircuitIR | None = None,
    ) -> None:
        self.generators, self.period, self.preparation = generators, period, preparation
        self._gaps = cache(lambda k: symmetric(spectrum_of(generators[k]).gaps))
        self._commute = cache(lambda a, b: generators[a].commutes(generators[b]))

    def dimension(self, subset: Subset) -> int:
        """Return the dimension of the subset's algebra."""
        return algebra_from([self.generators[k] for k in subset], Limits(progress=False)).dimension

    def space(self, subset: Subset) -> ReachedSpace:
        """Return what the subset reaches from the initial state."""
        layer = read_generators([self.generators[k] for k in subset])
        steps = self.preparation.steps if self.preparation else ()
        return subspace_of(layer.with_steps(steps), layer)

    @cached_property
    def spacing(self) -> float | None:
        """The lattice on which all subsets are compared, if the pool has a common period."""
        gaps = np.concatenate([self._gaps(k) for k in range(len(self.generators))])
        own = as_frequency_set(gaps).scales[0]
        return own if self.period is None else 2 * math.pi / self.period

    def coverage(self, subset: Subset) -> int | None:
        """Return K_cov on the pool's lattice, or else on the subset's own."""
        found = as_frequency_set(sumset(map(self._gaps, subset)))
        try:
            period = self.spacing and 2 * math.pi / self.spacing
            return math.isqrt(found.lattice(period).missing_squared)
        except InputError:
            return None

    def none_commute(self, subset: Subset) -> bool:
        """Return whether no two of the subset commute."""
        return not any(self._commute(a, b) for a, b in combinations(subset, 2))

    def reach(self, subset: Subset) -> Reach:
        """Return all the figures of a subset."""
        if self.preparation is not None:
            # A molecule's algebra is large, and not what was asked for.
            are_strings = all(len(self.generators[k].terms) == 1 for k in subset)
            dimension = self.dimension(subset) if are_strings else None
            return Reach(len(subset), dimension, None, self.space(subset).orbit_dimension)
        return Reach(len(subset), _or_none(self.dimension, subset), _or_none(self.coverage, subset))


def select_generators(
    pool: Generators | LieAlgebra,
    count: int | None = None,
    *,
    goal: str = "algebra",
    max_dimension: int | None = None,
    period: float | None = None,
    state: StateLike = None,
    num_qubits: int | None = None,
) -> Selection:
    """Return the generators that best meet a goal: `count` of them, or else the fewest.

    Args:
        pool: Generators, or an algebra, whose basis is then the pool.
        count: How many to choose.
        goal: `"algebra"`, the largest Lie algebra; `"complete"`, the largest orbit of `state`, for
            a pool that is complete there; `"frequencies"`, the largest K_cov for one shared input;
            or `"noncommuting"`, the paper's rule that no two may commute.
        max_dimension: A cap on the dimension of the chosen generators' algebra.
        period: The period at which K_cov is compared; by default the whole pool's.
        state: For the goal `"complete"`, a label or a circuit; by default |0…0⟩.
        num_qubits: The width, for generators given as indexed text.

    Returns:
        The choice, with what it and the whole pool reach.

    Raises:
        InputError: If an argument is malformed, the search finds no allowed subset, or the goal is
            `"complete"` and the pool is not.
        LimitError: If the pool has over 5,000 generators, or a subset's figure is past a limit.
        AccuracyError: If round-off leaves a subset's figure in doubt.

    Examples:
        Dropping generators that commute can lose most of the algebra:

        >>> pool = ["X0", "Z0", "X1", "Z1", "Z0 Z1"]
        >>> lg.select_generators(pool).after.dimension
        15
        >>> lg.select_generators(pool, goal="noncommuting").after.dimension
        3
    """
    if goal not in GOALS:
        raise InputError(f"Unknown goal {goal!r}; choose from {', '.join(GOALS)}.")
    if isinstance(pool, LieAlgebra):
        _check_size(pool.dimension)
        pool = pool.basis()
    generators = as_generators(pool, num_qubits=num_qubits)
    _check_size(len(generators))
    if count is not None and (count := whole_number("count", count)) > len(generators):
        raise InputError(f"count={count} is more than the pool's {len(generators)} generators.")
    cap = None if max_dimension is None else whole_number("max_dimension", max_dimension)
    if state is not None and goal != "complete":
        raise InputError('state belongs to the goal "complete".')
    preparation = read_state(state, generators[0].num_qubits) if goal == "complete" else None
    figures = SubsetFigures(
        generators, None if period is None else positive_number("period", period), preparation
    )
    everything = tuple(range(len(generators)))
    if goal == "complete" and not (space := figures.space(everything)).is_complete:
        raise InputError(
            f"The pool is not complete: its orbit has the dimension {space.orbit_dimension}, in a "
            f"subspace of dimension {space.dimension}."
        )
    before = figures.reach(everything)
    ceiling = {
        "algebra": before.dimension,
        "complete": before.orbit_dimension,
        "frequencies": before.coverage_radius,
    }.get(goal)
    if ceiling and cap and goal == "algebra":
        ceiling = min(ceiling, cap)
    is_quick = all(len(g.terms) == 1 for g in generators) or (goal == "frequencies" and cap is None)
    indices, method = best_subset(
        len(generators),
        count,
        _score(figures, goal, cap),
        budget=_EXHAUSTIVE_STRINGS if is_quick else _EXHAUSTIVE_SUMS,
        ceiling=ceiling,
    )
    if not indices:
        wanted = "pairwise non-commuting " if goal == "noncommuting" else ""
        within = f" with an algebra of dimension at most {cap}" if cap else ""
        raise InputError(f"The {method} search found no {count or 1} {wanted}generator(s){within}.")
    chosen = to_qiskit_list([generators[k] for k in indices])
    return Selection(indices, chosen, goal, method, before, figures.reach(indices))


def encoding_factors(coverage_radius: float) -> list[int]:
    """Return the fewest factors for Pauli rotations of one input that reach a K_cov.

    L rotations have at most 3^L frequencies, and the factors 1, 3, 9, … make them consecutive.

    Args:
        coverage_radius: The K_cov to reach, so that every whole frequency below it is present.

    Returns:
        The factor a of each rotation, as in RX(a·x).

    Raises:
        InputError: If the radius is not a positive number.

    Examples:
        >>> lg.encoding_factors(14)
        [1, 3, 9]
    """
    wanted = positive_number(
        "coverage_radius", real_array("coverage_radius", coverage_radius).item()
    )
    factors: list[int] = []
    while sum(factors) + 1 < wanted:
        factors.append(3 ** len(factors))
    return factors


def _score(pool: SubsetFigures, goal: str, cap: int | None) -> Score:
    def score(subset: Subset) -> float | None:
        if goal == "noncommuting" and not pool.none_commute(subset):
            return None
        dimension = pool.dimension(subset) if goal in ("algebra", "noncommuting") or cap else 0
        if cap and dimension > cap:
            return None
        if goal == "complete":
            return pool.space(subset).orbit_dimension
        if goal == "frequencies":
            return pool.coverage(subset) or 0
        # Among equally large non-commuting subsets, the larger algebra wins.
        return dimension if goal == "algebra" else len(subset) - 1 / (2 + dimension)

    return score


def _or_none(figure: Callable[[Subset], int | None], subset: Subset) -> int | None:
    try:
        return figure(subset)
    except (LimitError, AccuracyError):
        return None


def _check_size(size: int) -> None:
    if size > MAX_POOL:
        raise LimitError(
            f"The pool has {approximately(size)} generators; the limit is {MAX_POOL:,}."
        )
