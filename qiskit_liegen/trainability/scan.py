"""How a variance falls with width or depth: exponentially, polynomially, or in no clear way."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any, cast

import numpy as np
from qiskit import QuantumCircuit

from qiskit_liegen.circuits.observables import ObservableLike
from qiskit_liegen.circuits.states import StateLike
from qiskit_liegen.support.arguments import Array, Seed, random_generator, whole_number
from qiskit_liegen.support.errors import InputError, LimitError
from qiskit_liegen.support.estimate import Estimate
from qiskit_liegen.support.limits import MAX_REPEATS
from qiskit_liegen.trainability.ensemble import Angles
from qiskit_liegen.trainability.finite_depth import sampled_variance

# These thresholds are empirical, and lean towards "undecided".

_LEAST_SIZES = 4
"""Each law has two parameters, so fewer variances hardly test it."""

_MODEL_ERROR = 0.03
"""Even exact variances follow a law only roughly, so each gets this relative error too."""

_DECISIVE = 9.0
_DECISIVE_RATIO = 4
"""The worse law's χ² must be larger by three standard errors squared, and by this factor."""

_FLAT_POWER = 0.25
_FLAT_RANGE = 1.5
"""A variance has stopped falling if it falls more slowly than that power over this size ratio."""

_CONTRADICTION = 0.5
"""A law that passes this far above an upper bound, in the logarithm, is contradicted by it."""


@dataclass(frozen=True, eq=False)
class Scan:
    """Variances against size, and the law that they follow over this range.

    Attributes:
        sizes: The sizes, ascending.
        variances: The variance at each.
        decay: `"exponential"`, `"polynomial"`, `"none"` if the variance has stopped falling, or
            `"undecided"`.
        rate: b in variance ∝ b^(−size), or p in variance ∝ size^(−p); otherwise None.
        reason: The evidence, in words.

    Examples:
        >>> from qiskit.circuit.library import n_local
        >>> def layer(width):
        ...     return n_local(width, "ry", [], reps=0)
        >>> scan = lg.variance_scan(layer, "Z0", [2, 4, 6, 8], seed=0)
        >>> scan.decay, scan.variances.value.round(3).tolist()
        ('none', [0.5, 0.5, 0.5, 0.5])
    """

    sizes: Array
    variances: Estimate
    decay: str
    rate: float | None
    reason: str

    def __repr__(self) -> str:
        rows = [f"  {size}: {self.variances[k]}" for k, size in enumerate(self.sizes)]
        return "\n".join([f"Decay: {self.decay}; {self.reason}.", *rows])


def variance_scan(
    circuit: Callable[[int], QuantumCircuit],
    observable: ObservableLike | Callable[[int], ObservableLike],
    sizes: Iterable[int],
    *,
    of: str = "loss",
    angles: Angles | Callable[[int], Angles] | None = None,
    state: StateLike | Callable[[int], StateLike] = None,
    seed: Seed = None,
    **options: Any,
) -> Scan:
    """Return `sampled_variance` at each size, and how it decays.

    Args:
        circuit: A function from a size, such as the width or the depth, to a circuit.
        observable: What is measured, or a function from the size to that.
        sizes: The sizes to try.
        of: `"loss"`, or `"gradient"` for the largest of the derivatives' variances.
        angles: The range of the initial weights, or a function from the size to that.
        state: The initial state, or a function from the size to that.
        seed: Seeds the draws.
        **options: Passed to `sampled_variance`.

    Returns:
        The variances, and the law that clearly fits them better, if one does. That takes at least
        four resolved variances.

    Raises:
        InputError: If an argument is malformed, or there are no sizes.
        LimitError: If there are over 1,000 sizes, or `sampled_variance` cannot answer in time.

    Examples:
        Measuring every qubit halves the variance with each one:

        >>> from qiskit.circuit.library import n_local
        >>> def layer(width):
        ...     return n_local(width, "ry", [], reps=0)
        >>> scan = lg.variance_scan(layer, lambda width: "Z" * width, [2, 4, 6, 8], seed=0)
        >>> scan.decay, round(scan.rate, 3)
        ('exponential', 2.0)
    """
    if of not in ("loss", "gradient"):
        raise InputError(f"of must be 'loss' or 'gradient', not {of!r}.")
    if not callable(circuit):
        raise InputError("circuit must be a function from a size to a circuit, like efficient_su2.")
    if not isinstance(sizes, Iterable):
        raise InputError(f"sizes must be a list or a range, not {sizes!r}.")
    sizes = list(islice(sizes, MAX_REPEATS + 1))
    if len(sizes) > MAX_REPEATS:
        raise LimitError(f"A scan has at most {MAX_REPEATS:,} sizes.")
    chosen = sorted({whole_number("A size", size) for size in sizes})
    rng = random_generator(seed)
    if not chosen:
        raise InputError("sizes is empty; give at least four.")
    found = []
    for size in chosen:
        # Qiskit's operators can be called too.
        is_function = callable(observable) and not hasattr(observable, "num_qubits")
        measured = cast(Any, observable)(size) if is_function else observable
        initial_range = angles(size) if callable(angles) else angles
        start = state(size) if callable(state) else state
        result = sampled_variance(
            circuit(size), measured, angles=initial_range, state=start, seed=rng, **options
        )
        is_loss = of == "loss" or not result.parameters
        found.append(result.loss if is_loss else result.gradient[result.strongest])
    return fit_decay(np.array(chosen), Estimate.joined(found))


def fit_decay(sizes: Array, variances: Estimate) -> Scan:
    """Fit both laws to the resolved variances, and name one only if it clearly fits better."""
    resolved = ~variances.is_upper_bound & (variances.value > 0)
    if resolved.sum() < _LEAST_SIZES:
        return Scan(sizes, variances, "undecided", None, "fewer than four variances are resolved")
    n = sizes[resolved]
    logs = np.log(variances.value[resolved])
    errors = np.hypot(variances.std_error[resolved] / variances.value[resolved], _MODEL_ERROR)
    middle = len(n) // 2 - 1
    largest_fall = logs[middle] - logs[-1] + 2 * errors[-1]
    is_flat = largest_fall < _FLAT_POWER * np.log(n[-1] / n[middle])
    if resolved[-1] and n[-1] >= _FLAT_RANGE * n[middle] and is_flat:
        reason = f"it hardly falls from size {n[middle]} to {n[-1]}"
        return Scan(sizes, variances, "none", None, reason)
    bounded = variances.is_upper_bound
    fits = {}
    for name, axis in (("exponential", lambda size: size), ("polynomial", np.log)):
        line = np.polyfit(axis(n), logs, 1, w=1 / errors)
        chi_squared = np.sum(((logs - np.polyval(line, axis(n))) / errors) ** 2)
        # An upper bound below the line counts against it.
        excess = np.polyval(line, axis(sizes[bounded])) - np.log(variances.value[bounded])
        misfit = chi_squared + _DECISIVE * np.sum(excess > _CONTRADICTION)
        fits[name] = misfit, -line[0]
    best, other = sorted(fits, key=lambda name: fits[name][0])
    misfit, slope = fits[best]
    evidence = (
        f"χ² is {fits[best][0]:.3g} for the {best} law and {fits[other][0]:.3g} for the {other}"
    )
    if slope <= 0 or fits[other][0] < max(misfit + _DECISIVE, _DECISIVE_RATIO * misfit):
        return Scan(sizes, variances, "undecided", None, f"{evidence}; try a wider range")
    rate = float(np.exp(slope) if best == "exponential" else slope)
    law = f"{rate:.3g}^(−size)" if best == "exponential" else f"size^(−{rate:.3g})"
    return Scan(sizes, variances, best, rate, f"it falls as {law}, and {evidence}")
