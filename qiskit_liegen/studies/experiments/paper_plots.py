"""The figures of the paper's two experiments."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from qiskit_liegen.report.tables import Table, column, levels_of, spread
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.style import BLUE, COLOURS, GREY, MARKERS, RED, label, new_figure, plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def spectrum_matching(table: Table, arms: dict[str, str]) -> "Figure":
    """Plot the test error against the model's largest eigenvalue, for each arm."""
    figure, (panel,) = new_figure(width=5.2, height=3.6)
    maxima = levels_of(table, "max_eigenvalue")
    for k, (arm, name) in enumerate(arms.items()):
        errors = [column(table, "test_rmse", arm=arm, max_eigenvalue=top) for top in maxima]
        places = np.arange(len(maxima)) + 0.24 * (k - (len(arms) - 1) / 2)
        for place, values in zip(places, errors, strict=True):
            panel.plot(
                np.full(len(values), place + 0.07), values, ".", color=COLOURS[k], alpha=0.35
            )
        means, spreads = [values.mean() for values in errors], list(map(spread, errors))
        panel.errorbar(
            places, means, spreads, fmt=MARKERS[k], color=COLOURS[k], capsize=3, label=name
        )
    panel.set_xticks(range(len(maxima)), [f"{top:g}" for top in maxima])
    panel.grid(axis="x", visible=False)
    seeds = len(levels_of(table, "seed"))
    title = f"Mean ± standard deviation of {seeds} seeds; dots are single runs"
    label(panel, "Largest eigenvalue of the model's generators", "Test RMSE", title)
    return figure


def gradient_variance(table: Table, exact: Callable[[Array], Array], measured: str) -> "Figure":
    """Plot the measured and exact variance, and η, against the weight."""
    figure, (left, right) = new_figure(2, width=3.9)
    weights = column(table, "weight")
    fine = np.linspace(weights.min(), weights.max(), 400)
    left.plot(fine, exact(fine), color=GREY, linewidth=1.2, label="Exact")
    variance, error = column(table, "variance"), column(table, "variance_sd")
    left.errorbar(
        weights,
        variance,
        error,
        fmt="o",
        color=BLUE,
        capsize=3,
        markersize=4,
        label=plain(measured),
    )
    label(left, "Weight $w$", r"Var $\partial_\theta C$", "(a) Gradient variance")
    right.plot(fine, 2 / np.sqrt(1 + fine**2), color=GREY, linewidth=1.2, label=r"$2/\sqrt{1+w^2}$")
    right.plot(weights, column(table, "eta"), "s", color=RED, markersize=4, label="Computed")
    label(right, "Weight $w$", r"$\eta$", r"(b) $\eta$ of $H = w\,I{\otimes}Y + I{\otimes}I$")
    return figure


def model_on_device(table: Table, backend: str) -> "Figure":
    """Plot a trained model's measured and exact outputs, and their difference."""
    figure, (left, right) = new_figure(2, width=3.9)
    x, measured, exact, errors = (column(table, k) for k in ("x", "measured", "exact", "std_error"))
    left.plot(x, column(table, "target"), "--", color=RED, linewidth=1.2, label="Target")
    left.plot(x, exact, color=GREY, linewidth=1.2, label="Trained model, exact")
    style = {"fmt": "o", "color": BLUE, "capsize": 2, "markersize": 3}
    left.errorbar(x, measured, errors, label=f"Measured ({plain(backend)})", **style)
    label(left, "Input $x$", "Output", "(a) The trained model")
    right.axhline(0, color=GREY, linewidth=1.2)
    right.errorbar(x, measured - exact, errors, **style)
    label(right, "Input $x$", "Measured − exact", "(b) The device's error, ± standard error")
    return figure
