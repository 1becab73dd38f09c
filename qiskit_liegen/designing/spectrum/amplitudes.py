"""The lines' amplitudes under the caller's loss, with a penalty that is chosen by validation.

The penalty is alpha·Σ|a_l/â_l|², with â_l a line's amplitude in the search. So it shrinks strong
and weak lines alike, and a trend no more than a fast line.
"""

import numpy as np

from qiskit_liegen.designing.spectrum.sample import Sample
from qiskit_liegen.learning.losses import CrossEntropy
from qiskit_liegen.support.arguments import Array

_FOLDS = 4
_VALIDATION_ROWS = 3000
_LEAST_ALPHA = 1e-13
"""Keeps the equations regular."""


def fitted_amplitudes(
    columns: Array, targets: Array, sample: Sample, alpha: float | None, rng: np.random.Generator
) -> tuple[Array, Array, float]:
    """Return the columns' coefficients, the outputs' biases, and the penalty's strength.

    Args:
        columns: Each line's cosine and sine at each point, times its amplitude in the search.
        targets: Standardised targets, or for labels what `CrossEntropy.targets` gives.
        sample: Says what each row counts for, and whether the loss is the cross-entropy.
        alpha: The penalty's strength, or None to choose it.
        rng: Draws the folds.
    """
    shares = sample.shares
    means = shares @ columns
    centred = columns - means
    variances, axes = np.linalg.eigh((shares * centred.T) @ centred)
    variances, rotated = variances.clip(0), centred @ axes
    if sample.is_labels:
        if alpha is None:
            alpha = _by_folds(rotated, variances, targets, shares, rng)
        found = _logistic(rotated, variances, targets, shares, alpha, None)
        coefficients, biases = found[:-1], found[-1]
    else:
        overlaps = (shares * rotated.T) @ targets
        if alpha is None:
            alpha = _by_leaving_one_out(rotated, variances, overlaps, targets, shares)
        coefficients = overlaps / (variances + max(alpha, _LEAST_ALPHA))[:, None]
        biases = shares @ targets
    return axes @ coefficients, biases - means @ axes @ coefficients, alpha


def _by_leaving_one_out(
    columns: Array, variances: Array, overlaps: Array, targets: Array, shares: Array
) -> float:
    """Return the best penalty for uncorrelated columns, where leaving a row out has a formula."""
    squares = columns**2

    def error(alpha: float) -> float:
        residuals = targets - columns @ (overlaps / (variances + alpha)[:, None])
        leverages = shares * (1 + squares @ (1 / (variances + alpha)))
        return float(shares @ ((residuals**2).sum(axis=1) / np.maximum(1 - leverages, 1e-9) ** 2))

    return float(min(np.geomspace(1e-7, 10, 17) / len(shares), key=error))


def _by_folds(
    columns: Array, variances: Array, targets: Array, shares: Array, rng: np.random.Generator
) -> float:
    """Weaken the penalty for as long as the cross-entropy on held-out rows falls."""
    rows = rng.permutation(len(shares))[:_VALIDATION_ROWS]
    rows = rows[np.argsort(targets[rows] @ np.arange(1, targets.shape[1] + 1), kind="stable")]
    folds = [
        (np.delete(rows, np.s_[k::_FOLDS]), rows[k::_FOLDS]) for k in range(min(_FOLDS, len(rows)))
    ]
    found: list[Array | None] = [None] * len(folds)
    best, least = 0.0, np.inf
    for alpha in np.geomspace(3, 0.03, 5) / len(rows):
        loss = 0.0
        for k, (kept, held) in enumerate(folds):
            own = shares[kept] / shares[kept].sum()
            found[k] = model = _logistic(
                columns[kept], variances, targets[kept], own, alpha, found[k], 1e-4
            )
            loss += (
                shares[held]
                @ CrossEntropy()(columns[held] @ model[:-1] + model[-1], targets[held])[0]
            )
        if loss > 0.98 * least:
            break
        best, least = alpha, loss
    return float(best * len(rows) / len(shares))


def _logistic(
    columns: Array,
    variances: Array,
    targets: Array,
    shares: Array,
    alpha: float,
    start: Array | None,
    tolerance: float = 1e-8,
) -> Array:
    """Return the coefficients, and in a last row the biases, with the least penalised entropy."""
    from scipy.optimize import minimize

    # In these units the curvature is about the same in every direction.
    units = np.append(0.05 * variances + 2 * max(alpha, _LEAST_ALPHA), 0.05)[:, None] ** -0.5
    shape, loss = (len(units), targets.shape[1]), CrossEntropy()

    def objective(values: Array) -> tuple[float, Array]:
        model = values.reshape(shape) * units
        losses, by_output = loss(columns @ model[:-1] + model[-1], targets)
        by_output = shares[:, None] * by_output
        gradient = np.vstack(
            [columns.T @ by_output + 2 * alpha * model[:-1], by_output.sum(axis=0)]
        )
        return float(shares @ losses + alpha * (model[:-1] ** 2).sum()), (gradient * units).ravel()

    first = np.zeros(shape) if start is None else start / units
    options = {"maxiter": 200, "gtol": tolerance, "ftol": tolerance**1.5}
    best = minimize(objective, first.ravel(), jac=True, method="L-BFGS-B", options=options)
    found: Array = best.x.reshape(shape) * units
    return found
