"""The rule by which a numerical rank is decided: there must be a clear gap."""

from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import AccuracyError

GAP = 1e6
"""What is kept must be this many times larger than what is dropped."""

_SURELY_REAL = 1e-4
"""A singular value above the noise and this size is kept, whatever was dropped."""


def clear_rank(values: Array, what: str, noise: float) -> int:
    """Return how many singular values, scaled to be at most about 1, are not noise."""
    kept = values[values > noise]
    largest_dropped = values[values <= noise].max(initial=0)
    least_trusted = min(_SURELY_REAL, max(1 / GAP, GAP * largest_dropped))
    if len(kept) and kept.min() < least_trusted:
        raise AccuracyError(
            f"{what} has no clear numerical gap: a singular value of relative size "
            f"{kept.min():.1e} is neither real nor round-off."
        )
    return len(kept)
