"""The smallest subspace that holds some operators and is invariant under the generators.

With the generators as seeds this is their Lie algebra, which decides what they can control
(Albertini and D'Alessandro, 2001, arXiv:quant-ph/0106128). By the Jacobi identity, every nested
commutator is a sum of ones of the form [G, [G′, [G″, …]]]. So it is enough to apply each generator
to each new basis vector and keep what is orthogonal to the basis so far, as in Gram–Schmidt. The
hard part is to tell a small new vector from round-off, and the thresholds for that are empirical.

Large residuals are accepted first and small ones wait, which keeps errors low. Errors can still
grow from step to step until they look like new dimensions. So each vector has a shadow: random
round-off that goes through the same arithmetic, and shows how wrong the vector may be.
If that grows too large, the search starts again from random points on the seeds' orbits, which
reach far into the subspace with no such growth.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from qiskit_liegen.algebra.closure.space import Space, Vectors
from qiskit_liegen.algebra.limits import Limits
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import AccuracyError, AtLeastError, LimitError
from qiskit_liegen.support.progress import progress_bar
from qiskit_liegen.support.ranks import GAP
from qiskit_liegen.support.threads import decomposed

_ROUND_OFF = 1e-15
"""The error of one step on a unit vector: a few times a float's precision."""

_NOISE_MARGIN = 100
"""A size is told from an error, or from the tolerance, only if they differ by this factor."""

_ALLOWED_GROWTH = 1e5
"""A shadow may grow to this many times its first size before the search turns to samples."""

_MAX_DROPPED = 1e-11
"""A larger residual is never dropped at once, however large the shadows are."""

_PIVOT_SHARE = 0.1
"""A residual below this share of the largest waits, since normalising it magnifies its error."""

_MAX_BATCH = 512
"""The candidates that are made orthogonal at once, at a cost that is cubic in their number."""

_OPERATIONS_FOR_A_BATCH = 5
"""The fixed cost of making a batch orthogonal, in array operations."""

_WALKERS = 64
"""The least number of samples that one random rotation moves together."""

_SAMPLES_FOR_A_DIMENSION = 1.25
_SPARE_SAMPLES = 32
"""Samples must outnumber the dimension of their span, or its last singular values are tiny."""

_SAMPLE_GROWTH = 1.5
"""Each restart draws this many times the samples known to be needed, so that restarts are few."""

_SAMPLE_ROUND_OFF = 10
"""A sample has been through many rotations, so its shadow starts this many times larger."""

_BYTES_FOR_AN_ENTRY = 16
"""One float of a vector and one of its shadow."""

_BYTES_FOR_A_SAMPLE_ENTRY = 3 * _BYTES_FOR_AN_ENTRY
"""With room for the copies that are made of the samples."""

_NOT_CLOSED = "it is not closed yet"


@dataclass(frozen=True, eq=False)
class Subspace:
    """Orthonormal rows for each sector, and the size of their errors."""

    rows: Vectors
    error: float

    @property
    def dimension(self) -> int:
        """The number of rows."""
        return sum(map(len, self.rows.values()))


class _DriftError(AccuracyError):
    """Round-off has grown through the steps, until new basis vectors cannot be trusted."""


def invariant_subspace(
    space: Space, seeds: Sequence[PauliSum], limits: Limits, name: str
) -> Subspace:
    """Return the closure of the seeds under the space's generators.

    Args:
        space: The coordinates, and the generators' maps on them.
        seeds: The non-zero operators that the subspace must hold.
        limits: The caller's limits.
        name: What the subspace is called in an error.

    Raises:
        AtLeastError: If the work is past the limits. It holds the dimension reached.
        AccuracyError: If a rank decision has no clear gap.
    """
    seeds = [seed * (1 / seed.norm) for seed in seeds]
    search = _Search(space, limits)
    before_drift = 0
    try:
        with progress_bar("Closing", None, show=limits.progress) as report:
            search.seed(seeds)
            try:
                search.close(report)
            except _DriftError:
                before_drift = search.dimension
                samples = _Samples(space, seeds, limits)
                while search.samples_needed > len(samples):
                    drawn = samples.at_least(_SAMPLE_GROWTH * search.samples_needed)
                    search = _Search(space, limits, from_samples=True)
                    search.span(space.split(drawn))
                search.close(report)
    except (LimitError, AccuracyError) as error:
        known = max(search.dimension, before_drift, 1)
        message = f"{name} has dimension at least {known:,}: {error}"
        if isinstance(error, LimitError):
            raise AtLeastError(message, known, reason=str(error)) from error
        raise AccuracyError(message) from None
    rows = {sector: space.padded(sector, pair[0]).copy() for sector, pair in search.basis.items()}
    return Subspace(rows, max(search.largest_dropped, search.largest_error, _ROUND_OFF))


def reached_dimension(space: Space, seeds: Sequence[PauliSum], limits: Limits) -> tuple[int, bool]:
    """Return the dimension that seeds of unit norm surely reach, and whether the limits held.

    This never draws samples, so the space's maps need not generate rotations.
    """
    search = _Search(space, limits)
    try:
        search.seed(seeds)
        search.close(lambda *_: None)
    except (LimitError, AccuracyError) as error:
        return search.dimension, not isinstance(error, LimitError)
    return search.dimension, True


class _Samples:
    """The seeds under random elements of the group. Rotations do not amplify round-off."""

    def __init__(self, space: Space, seeds: Sequence[PauliSum], limits: Limits) -> None:
        self.space, self.limits = space, limits
        self.rng = np.random.default_rng(0)
        self.walkers = space.joined(seeds)
        self.blocks = [self.walkers]
        while len(self.walkers) < _WALKERS:
            self.walkers = np.vstack([self.walkers, space.shuffled(self.walkers, self.rng)])

    def __len__(self) -> int:
        return sum(map(len, self.blocks[1:]))

    def at_least(self, count: float) -> Array:
        """Return the seeds and at least `count` samples, as rows in a random order."""
        while len(self) < count:
            memory = _BYTES_FOR_A_SAMPLE_ENTRY * count * self.walkers.shape[1]
            self.limits.check(_NOT_CLOSED, memory=memory)
            self.limits.spend(_NOT_CLOSED, self.space.shuffling_cost(len(self.walkers)))
            self.walkers = self.space.shuffled(self.walkers, self.rng)
            self.blocks.append(self.walkers)
        return self.rng.permutation(np.vstack(self.blocks))


class _Search:
    """One run of the closure. Arrays have the shape (2, rows, length): vectors, and their shadows.

    Attributes:
        basis: For each sector, the orthonormal vectors so far.
        acted: For each sector, how many of those the generators have been applied to.
        waiting: Candidates that have not been compared with the basis yet.
        stalled: Residuals that were below `threshold`, with their norms.
        threshold: The norm from which a residual is accepted now.
        smallest_kept: The least norm of an accepted residual.
        largest_dropped: The greatest norm of a residual that was taken for noise.
        largest_error: The greatest norm of an accepted vector's shadow.
    """

    def __init__(self, space: Space, limits: Limits, *, from_samples: bool = False) -> None:
        self.space, self.limits = space, limits
        self.round_off = max(_ROUND_OFF, limits.tolerance / _NOISE_MARGIN)
        if from_samples:
            self.round_off *= _SAMPLE_ROUND_OFF
            self.allowed_error = 1 / limits.gap
        else:
            self.allowed_error = _ALLOWED_GROWTH * self.round_off
        self.rng = np.random.default_rng(0)
        self.basis: Vectors = {}
        self.acted: dict[int, int] = defaultdict(int)
        self.waiting: dict[int, list[Array]] = defaultdict(list)
        self.stalled: dict[int, tuple[Array, Array]] = {}
        self.dimension = 0
        self.threshold = _PIVOT_SHARE
        self.smallest_kept = 1.0
        self.largest_dropped = 0.0
        self.largest_error = 0.0

    @property
    def samples_needed(self) -> float:
        """The samples that span the largest sector so far, with some to spare."""
        widest: int = max((pair.shape[1] for pair in self.basis.values()), default=0)
        return widest * _SAMPLES_FOR_A_DIMENSION + _SPARE_SAMPLES

    def seed(self, seeds: Sequence[PauliSum]) -> None:
        """Queue the operators that the search starts from."""
        for seed in seeds:
            self.offer({s: row[None] for s, row in self.space.encode(seed, grow=True).items()})

    def offer(self, vectors: Vectors) -> None:
        """Queue rows that are known to lie in the subspace."""
        for sector, rows in vectors.items():
            self.waiting[sector].append(np.stack([rows, 0 * rows]))

    def span(self, vectors: Vectors) -> None:
        """Take in all that these rows span, before any generator acts."""
        self.offer(vectors)
        while self.waiting or self._lower_threshold():
            self._absorb_waiting()
        self.threshold = _PIVOT_SHARE

    def close(self, report: Callable[[int, str], None]) -> None:
        """Apply the generators to each new basis vector, until none is left."""
        self._act()
        while self.waiting or self._lower_threshold():
            self._absorb_waiting()
            self._act()
            report(self.dimension, f"dimension ≥ {self.dimension:,}")
        # What is left must be round-off, or else the input's noise and well below all that is kept.
        left = max([self.largest_dropped, *(sizes.max() for _, sizes in self.stalled.values())])
        from_round_off = _NOISE_MARGIN * self.largest_error
        from_input = self.limits.tolerance / self.smallest_kept
        below_the_gap = self.smallest_kept / self.limits.gap
        if left > max(from_round_off, min(from_input, below_the_gap)):
            raise AccuracyError(_no_gap(left))
        self.largest_dropped = left

    def _absorb_waiting(self) -> None:
        waiting, self.waiting = self.waiting, defaultdict(list)
        for sector, pieces in waiting.items():
            self._absorb(sector, pieces)

    def _act(self) -> None:
        """Queue the images of the basis vectors that the generators have not been applied to."""
        new = {
            s: pair[:, self.acted[s] :]
            for s, pair in self.basis.items()
            if pair.shape[1] > self.acted[s]
        }
        self.space.prepare({sector: pair[0] for sector, pair in new.items()})
        reach = max(map(self.space.size, new), default=0) * len(self.space.scales)
        self._check_memory(
            _BYTES_FOR_AN_ENTRY * reach * sum(pair.shape[1] for pair in new.values())
        )
        for sector, pair in new.items():
            self.acted[sector] += pair.shape[1]
            each = seconds_per.GATE + self.space.acting_cost(pair[0].size)
            self.limits.spend(_NOT_CLOSED, each * len(self.space.scales))
            for _, target, images in self.space.act(sector, pair):
                self.waiting[target].append(images)

    def _lower_threshold(self) -> bool:
        """With nothing large left, go on with the largest of the rest, unless it may be noise."""
        largest = max((sizes.max() for _, sizes in self.stalled.values()), default=0.0)
        if largest < max(1 / GAP, _NOISE_MARGIN * self.limits.tolerance):
            return False
        self.threshold = _PIVOT_SHARE * largest
        self.waiting.update({sector: [] for sector in self.stalled})
        return True

    def _absorb(self, sector: int, pieces: list[Array]) -> None:
        """Add the large new vectors among the candidates to the basis."""
        if sector in self.stalled:
            pieces.append(self.stalled.pop(sector)[0])
        candidates = np.concatenate([self.space.padded(sector, piece) for piece in pieces], axis=1)
        length = candidates.shape[2]
        basis = self.space.padded(sector, self.basis.get(sector, np.zeros((2, 0, length))))
        known = basis.shape[1]
        rests, sizes = [], []
        for start in range(0, candidates.shape[1], _MAX_BATCH):
            if basis.shape[1] == length:
                break
            batch = candidates[:, start : start + _MAX_BATCH]
            self._spend(batch, basis)
            rows, size = self._principal(self._residuals(batch, basis))
            large = size >= self.threshold
            if large.any():
                basis = np.concatenate(
                    [basis, self._accept(rows[:, large], size[large], basis)], axis=1
                )
                self.basis[sector] = basis
            rests.append(rows[:, ~large])
            sizes.append(size[~large])
            self._check_memory(candidates.nbytes)
        if sum(map(len, sizes)):
            self.stalled[sector] = np.concatenate(rests, axis=1), np.concatenate(sizes)
            if len(sizes) > 1 and basis.shape[1] > known:  # Later batches may have covered them.
                self.waiting.setdefault(sector, [])

    def _residuals(self, rows: Array, basis: Array) -> Array:
        """Subtract the parts along the basis. The shadows take the vectors' own coefficients."""
        return self._significant(rows - (rows[0] @ basis[0].T) @ basis)[0]

    def _principal(self, rows: Array) -> tuple[Array, Array]:
        """Rotate rows to be orthogonal to each other, and return them with their norms."""
        if rows.shape[1] > 1:
            rows = decomposed(np.linalg.eigh, rows[0] @ rows[0].T)[1].T @ rows
        return self._significant(rows)

    def _significant(self, rows: Array) -> tuple[Array, Array]:
        """Drop the rows that are plainly round-off, and return the others with their norms."""
        sizes = np.sqrt(np.einsum("ij,ij->i", rows[0], rows[0]))
        kept = sizes > max(_NOISE_MARGIN * _ROUND_OFF, min(self.largest_error, _MAX_DROPPED))
        self.largest_dropped = max(self.largest_dropped, sizes.max(initial=0, where=~kept))
        return rows[:, kept], sizes[kept]

    def _accept(self, rows: Array, sizes: Array, basis: Array) -> Array:
        """Return orthogonal residuals as unit vectors, unless their shadows grow too large."""
        # A uniform number has the variance 1/12, so each shadow gains a norm near `round_off`.
        uniform = self.rng.random(rows.shape[1:]) - 0.5
        rows[1] += self.round_off * uniform * (12 / rows.shape[2]) ** 0.5
        rows /= sizes[:, None]
        # Projecting again restores orthogonality, and an error within the subspace does no harm.
        rows -= (rows @ basis[0].T) @ basis[0]
        # One Newton step towards (RRᵀ)^(−½)R makes the rows orthonormal among themselves.
        rows[0] = 1.5 * rows[0] - 0.5 * (rows[0] @ rows[0].T) @ rows[0]
        error = float(np.linalg.norm(rows[1], axis=1).max())
        rows[1] -= (rows[1] @ rows[0].T) @ rows[0]
        if error > self.allowed_error:
            raise _DriftError(_no_gap(sizes.min()))
        self.largest_error = max(self.largest_error, error)
        self.smallest_kept = min(self.smallest_kept, sizes.min())
        self.dimension += len(sizes)
        if self.dimension > self.limits.max_dimension:
            raise LimitError(f"that is past max_dimension={self.limits.max_dimension}.")
        return rows

    def _spend(self, batch: Array, basis: Array) -> None:
        """Charge the time budget for making a batch orthogonal to the basis and within itself."""
        for_an_entry = seconds_per.ARRAY_ENTRY + seconds_per.MATRIX_PRODUCT * (
            basis.shape[1] + batch.shape[1]
        )
        self.limits.spend(
            _NOT_CLOSED,
            _OPERATIONS_FOR_A_BATCH * seconds_per.ARRAY_OPERATION + for_an_entry * batch[0].size,
        )

    def _check_memory(self, more: int) -> None:
        """Refuse if the basis, `more` bytes and the working copies of both do not fit."""
        held = sum(
            _BYTES_FOR_AN_ENTRY * pair.shape[1] * self.space.size(s)
            for s, pair in self.basis.items()
        )
        self.limits.check(_NOT_CLOSED, memory=3 * held + 2 * more)


def _no_gap(size: float) -> str:
    return (
        f"there is no clear numerical gap, since a direction of relative size {size:.1e} is "
        "neither real nor round-off. If the generators are only that accurate, pass a larger "
        "tolerance=."
    )
