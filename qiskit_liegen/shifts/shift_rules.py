"""Parameter-shift rules of nearly the least variance, for any set of gaps.

Along one parameter, an expectation value f is a sum of Fourier modes exp(±iwθ), whose frequencies
w are 0 and the gaps between the generator's eigenvalues. So f′(θ) = Σ c·f(θ + s) holds for every
such f when Σ c·exp(iws) = iw for each of them. Every rule here pairs (s, c) with (−s, −c), which
leaves one real equation a gap: 2·Σ c·sin(ws) = w, over the positive shifts.

A rule's shots grow as (Σ|c|)². The equation of the largest gap Ω gives Σ|c| ≥ Ω, which is
Bernstein's inequality. Equality needs c·sin(Ωs) = |c| in every term, so shifts at the odd multiples
of π/2Ω, with alternating signs. Every rule here lives on such a grid, for an Ω that is stretched by
at most 4%, and only the sizes |c| are left to find:

- Equally spaced gaps have a closed form (Wierichs et al., 2022, arXiv:2107.12390).
- For other gaps the sizes are a non-negative solution of the equations. Banchi et al. (2025,
  arXiv:2510.05289) minimise Σ|c| over a grid of shifts; here the grid's signs fix it beforehand.
- Very many gaps get a rule that is exact for every frequency up to Ω.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from qiskit_liegen.operators.spectra.levels import distinct
from qiskit_liegen.support.arguments import Array, real_array
from qiskit_liegen.support.errors import InputError
from qiskit_liegen.support.limits import MIN_COEFFICIENT

MAX_SHIFTS = 420
"""A bound on the shifts of any rule. The longest is `band_limited_rule`, which has 406."""

MAX_FITTED_GAPS = 200
"""At two shifts a gap, a fit to more gaps would be about as long as `band_limited_rule`."""

_STRETCHES = (1.0, 1.002, 1.01, 1.04)
"""The values of Σ|c|/Ω that a fit tries. Gaps close to Ω may have no short rule at 1."""

_TOLERANCE = 1e-11
"""What a fit may miss an equation by, in units of Ω. It is a tenth of the promised accuracy."""

_NEGLIGIBLE_SIZE = 1e-14
"""A smaller coefficient, in units of Ω, is round-off and not worth a circuit."""

_KAISER_SHARPNESS = 25.0
"""The window's β. Its side lobes, and so the rule's error, are of order exp(−β), about 1e-11."""

_ITERATIONS_FOR_A_SHIFT = 30
"""Ten times SciPy's default for `nnls`, since the equations of close gaps are nearly dependent."""


@dataclass(frozen=True, eq=False)
class ShiftRule:
    """A derivative from shifted values: f′(θ) = Σ coefficients · f(θ + shifts).

    Attributes:
        shifts: What to add to the parameter, in ascending order and symmetric about 0.
        coefficients: The weight of the value at each shift.

    Examples:
        >>> rule = lg.shift_rule([2])
        >>> rule.shifts / np.pi, rule.coefficients.round(6)
        (array([-0.25,  0.25]), array([-1.,  1.]))
    """

    shifts: Array
    coefficients: Array

    @property
    def norm(self) -> float:
        """Σ|c|. With shots spread in proportion to |c|, the error is at most norm·‖O‖/√shots."""
        return float(np.abs(self.coefficients).sum())

    def scaled(self, factor: float) -> "ShiftRule":
        """Return the rule for gaps that are `factor` times as large.

        Args:
            factor: A positive number.

        Returns:
            The rule with its shifts divided by `factor`, and its coefficients multiplied by it.
        """
        return ShiftRule(self.shifts / factor, self.coefficients * factor)

    def __repr__(self) -> str:
        return f"ShiftRule({len(self.shifts)} shifts, Σ|c| = {self.norm:.6g})"


def shift_rule(gaps: ArrayLike) -> ShiftRule:
    """Return shifts s and coefficients c with f′(θ) = Σ c·f(θ + s), for f of these frequencies.

    The rule is exact to 1e-10 of the largest gap Ω. Its shots grow as (Σ|c|)², and Σ|c| is at most
    1.04·Ω, where Ω is the least possible by Bernstein's inequality. For equally spaced gaps it is
    the rule of Wierichs et al. (2022, arXiv:2107.12390).

    Up to 200 distinct gaps get at most two shifts each. More gaps get one rule of 406 shifts, which
    serves every frequency up to Ω. So does any set to which no rule can be fitted that accurately.

    Args:
        gaps: The frequencies of f, such as `spectrum(generator).gaps`, in any order. Zeros and
            repeats are ignored.

    Returns:
        The rule. It has no shifts if no gap is positive.

    Raises:
        InputError: If a gap is negative, or is not a finite real number.

    Examples:
        >>> rule = lg.shift_rule([1, 2.5])
        >>> rule
        ShiftRule(4 shifts, Σ|c| = 2.5)
        >>> values = np.sin(rule.shifts) + np.sin(2.5 * rule.shifts)
        >>> round(float(rule.coefficients @ values), 9)  # The derivative at 0.
        3.5
    """
    values = real_array("gaps", gaps).ravel()
    if (values < 0).any():
        raise InputError("gaps must not be negative; pass spectrum(generator).gaps.")
    if not values.any():
        return ShiftRule(np.zeros(0), np.zeros(0))
    largest = float(values.max())
    if largest < MIN_COEFFICIENT:
        raise InputError(f"The shifts for a gap of {largest:.3g} overflow; give it in other units.")
    # With 0 among them, the first level is always the one that needs no equation.
    ratios = distinct(np.append(values / largest, 0.0))[1:]
    if len(ratios) > MAX_FITTED_GAPS:
        return band_limited_rule(largest)
    return _fitted_rule(tuple(ratios.tolist())).scaled(largest)


def band_limited_rule(width: float) -> ShiftRule:
    """Return a rule for every frequency up to `width`.

    Boas's series has the sizes 4Ω/(πk)² at the shifts kπ/2Ω, for all odd k. As a function of w,
    2·Σ c·sin(ws) is then a triangle wave, which equals w up to its corner at Ω. A Kaiser window
    cuts the series off. That averages the wave over the window's main lobe, which rounds the
    corner and leaves the straight part alone. So the corner is put one half-lobe beyond `width`.
    """
    stretch = _STRETCHES[-1]
    half_lobe = stretch - 1
    longest_shift = _KAISER_SHARPNESS / half_lobe
    odd = np.arange(1, 2 * stretch * longest_shift / np.pi, 2)
    shifts = odd * np.pi / (2 * stretch)
    semicircle = np.sqrt(1 - (shifts / longest_shift) ** 2)
    window = np.i0(_KAISER_SHARPNESS * semicircle) / np.i0(_KAISER_SHARPNESS)
    boas_sizes = 4 * stretch / (np.pi * odd) ** 2
    return _on_grid(stretch, boas_sizes * window).scaled(width)


@lru_cache(maxsize=256)
def _fitted_rule(ratios: tuple[float, ...]) -> ShiftRule:
    """Return a rule for distinct, ascending gaps, of which the largest is 1."""
    gaps = np.array(ratios)
    count = len(gaps)
    equally_spaced = np.arange(1, count + 1) / count
    if np.abs(gaps - equally_spaced).max() < _TOLERANCE:
        angles = np.arange(1, 2 * count, 2) * np.pi / (4 * count)
        return _on_grid(1.0, 1 / (2 * count * np.sin(angles)) ** 2)
    # The lengths are empirical. A short grid is quick, and a long one tells close gaps apart.
    grid_lengths = (2 * count + 8, 4 * count + 256)
    for stretch in _STRETCHES:
        for length in grid_lengths:
            sizes = _fitted_sizes(gaps, stretch, length)
            if sizes is not None:
                return _on_grid(stretch, sizes)
    return band_limited_rule(1.0)


def _fitted_sizes(gaps: Array, stretch: float, length: int) -> Array | None:
    """Return |c| at a grid's first positive shifts, with Σ|c| ≤ `stretch`, or None if none fit."""
    from scipy.optimize import nnls

    shifts, signs = _grid(stretch, np.arange(length))
    modes = 2 * np.sin(np.outer(gaps, shifts)) * signs
    # The last equation fixes Σ|c|, in which each size counts twice: at s and at −s.
    system = np.vstack([modes, np.full(length, 2.0)])
    wanted = np.append(gaps, stretch)
    try:
        # It uses independent columns only, so at most one shift for each equation.
        sizes, _ = nnls(system, wanted, maxiter=_ITERATIONS_FOR_A_SHIFT * length)
    except RuntimeError:  # It ran out of iterations.
        return None
    if np.abs(system @ sizes - wanted).max() < _TOLERANCE:
        return _thinned(modes, sizes)
    return None


def _thinned(modes: Array, sizes: Array) -> Array:
    """Drop a shift if there is one more than there are gaps, without raising Σ|c|.

    The gaps' equations then leave one direction free. Moving along it keeps the rule exact, so
    move the way in which Σ|c| does not grow, until the first size reaches 0.
    """
    used = np.flatnonzero(sizes)
    if len(used) <= len(modes):
        return sizes
    _, _, right_vectors = np.linalg.svd(modes[:, used])
    free = right_vectors[-1]
    if free.sum() < 0:
        free = -free
    distance_to_zero = np.divide(sizes[used], free, out=np.full(len(used), np.inf), where=free > 0)
    sizes[used] -= distance_to_zero.min() * free
    sizes[used[distance_to_zero.argmin()]] = 0
    return sizes


def _grid(stretch: float, steps: Array) -> tuple[Array, Array]:
    """Return the shifts at which sin(stretch·s) is ±1, by their numbers from 0, and those signs."""
    return (steps + 0.5) * np.pi / stretch, (-1.0) ** steps


def _on_grid(stretch: float, sizes: Array) -> ShiftRule:
    """Return the rule with these |c| at a grid's positive shifts, and their mirror images."""
    steps = np.flatnonzero(sizes > _NEGLIGIBLE_SIZE)
    shifts, signs = _grid(stretch, steps)
    coefficients = sizes[steps] * signs
    return ShiftRule(np.r_[-shifts[::-1], shifts], np.r_[-coefficients[::-1], coefficients])
