"""The lines' amplitudes under the caller's loss, with a penalty that is chosen by validation.

The penalty is alpha·Σ|a_l/â_l|², with â_l a line's amplitude in the search. So it shrinks strong
and weak lines alike, and a trend no more than a fast line.
"""

import numpy as np

from qiskit_liegen.designing.spectrum.sample import Sample
from qiskit_liegen.learning.losses import CrossEntropy
from qiskit_liegen.support.arguments import Array

VALIDATION_ROWS = 3000
_FOLDS = 4

_SQUARED_ALPHAS = np.geomspace(1e-7, 10, 17)
ALPHAS = np.geomspace(1, 1e-7, 8)
_STRONG_ALPHAS = np.geomspace(3, 0.01, 6)
"""The penalties that are tried, times the number of rows. Lines that have seen all the labels make
validation too hopeful, so it gets only strong penalties for them."""

_LEAST_ALPHA = 1e-13
"""Keeps the equations regular."""


def fitted_amplitudes(
    columns: Array,
    targets: Array,
    sample: Sample,
    alpha: float | None,
    rng: np.random.Generator,
    *,
    has_lines: bool = True,
) -> tuple[Array, Array, float]:
    """Return the columns' coefficients, the outputs' biases, and the penalty's strength.

    Args:
        columns: Each line's cosine and sine at each point, times its amplitude in the search.
        targets: Standardised targets, or for labels what `CrossEntropy.targets` gives.
        sample: Says what each row counts for, and whether the loss is the cross-entropy.
        alpha: The penalty's strength, or None to choose it.
        rng: Draws the folds.
        has_lines: False if the columns are just the features of a trend.
    """
    shares = sample.shares
    if not sample.is_labels:
        ridge = Ridge(columns, targets, shares)
        alpha = ridge.validated(_SQUARED_ALPHAS) if alpha is None else alpha
        return *ridge.fitted(alpha), alpha
    if alpha is None:
        rows = rng.permutation(len(shares))[:VALIDATION_ROWS]
        part = Logistic(columns[rows], targets[rows], shares[rows] / shares[rows].sum())
        alpha = part.validated(_STRONG_ALPHAS if has_lines else ALPHAS)[0] * len(rows) / len(shares)
    return *Logistic(columns, targets, shares).fitted(alpha), alpha


class _Regression:
    """A linear model with a penalty on its squared coefficients, on uncorrelated columns."""

    def __init__(self, columns: Array, targets: Array, shares: Array) -> None:
        self.targets, self.shares, self.means = targets, shares, shares @ columns
        centred = columns - self.means
        variances, self.axes = np.linalg.eigh((shares * centred.T) @ centred)
        self.variances, self.columns = variances.clip(0), centred @ self.axes

    def _for_given_columns(self, coefficients: Array, biases: Array) -> tuple[Array, Array]:
        return self.axes @ coefficients, biases - self.means @ self.axes @ coefficients


class Ridge(_Regression):
    """The least squared error."""

    def fitted(self, alpha: float) -> tuple[Array, Array]:
        """Return the coefficients and the biases."""
        return self._for_given_columns(self._solved(alpha), self.shares @ self.targets)

    def validated(self, alphas: Array) -> float:
        """Return the penalty, among these over the rows, with the least leave-one-out error."""
        shares, squares = self.shares, self.columns**2

        def error(alpha: float) -> float:
            residuals = self.targets - self.columns @ self._solved(alpha)
            leverages = shares * (1 + squares @ (1 / (self.variances + alpha)))
            return float(
                shares @ ((residuals**2).sum(axis=1) / np.maximum(1 - leverages, 1e-9) ** 2)
            )

        return float(min(alphas / len(shares), key=error))

    def _solved(self, alpha: float) -> Array:
        overlaps = self.columns.T @ (self.shares[:, None] * self.targets)
        found: Array = overlaps / (self.variances + max(alpha, _LEAST_ALPHA))[:, None]
        return found


class Logistic(_Regression):
    """The least cross-entropy."""

    def fitted(self, alpha: float) -> tuple[Array, Array]:
        """Return the coefficients and the biases."""
        model = self._solved(np.arange(len(self.shares)), alpha, None, 1e-8)
        return self._for_given_columns(model[:-1], model[-1])

    def validated(self, alphas: Array) -> tuple[float, float]:
        """Return the best of falling penalties, over the rows, and its loss on held-out rows.

        The rows must be in a random order. Each class is dealt to the folds in turn.
        """
        rows = np.argsort(self.targets @ np.arange(1, self.targets.shape[1] + 1), kind="stable")
        models: list[Array | None] = [None] * min(_FOLDS, len(rows))
        least, best = np.inf, 0.0
        for alpha in alphas / len(rows):
            loss = 0.0
            for k, start in enumerate(models):
                held, kept = rows[k::_FOLDS], np.delete(rows, np.s_[k::_FOLDS])
                models[k] = model = self._solved(kept, alpha, start, 1e-3)
                logits = self.columns[held] @ model[:-1] + model[-1]
                loss += self.shares[held] @ CrossEntropy()(logits, self.targets[held])[0]
            least, best = min((least, best), (loss, alpha))
            if loss > 1.05 * least or loss < 0.01:
                break
        return float(best), float(least)

    def _solved(self, rows: Array, alpha: float, start: Array | None, tolerance: float) -> Array:
        """Return the coefficients for some rows, and in a last row the biases."""
        from scipy.optimize import minimize

        columns, targets = self.columns[rows], self.targets[rows]
        shares = self.shares[rows] / self.shares[rows].sum()
        # In these units the curvature is about the same in every direction.
        curvatures = np.append(0.05 * self.variances + 2 * max(alpha, _LEAST_ALPHA), 0.05)
        units = curvatures[:, None] ** -0.5
        shape, loss = (len(units), targets.shape[1]), CrossEntropy()

        def objective(values: Array) -> tuple[float, Array]:
            model = values.reshape(shape) * units
            losses, by_output = loss(columns @ model[:-1] + model[-1], targets)
            by_output = shares[:, None] * by_output
            by_model = np.vstack(
                [columns.T @ by_output + 2 * alpha * model[:-1], by_output.sum(axis=0)]
            )
            value = shares @ losses + alpha * (model[:-1] ** 2).sum()
            return float(value), (by_model * units).ravel()

        first = np.zeros(shape) if start is None else start / units
        options = {"maxiter": 200, "gtol": tolerance, "ftol": tolerance**1.5}
        best = minimize(objective, first.ravel(), jac=True, method="L-BFGS-B", options=options)
        found: Array = best.x.reshape(shape) * units
        return found
