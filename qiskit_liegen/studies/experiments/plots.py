"""The figures of the studies that go past the paper."""

from typing import TYPE_CHECKING, Any

import numpy as np

from qiskit_liegen.report.tables import Table, column, levels_of
from qiskit_liegen.support.style import (
    BLUE,
    COLOURS,
    GREEN,
    GREY,
    MARKERS,
    RED,
    label,
    new_figure,
    plain,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BELOW: dict[str, Any] = {"loc": "outside lower center", "frameon": False, "fontsize": 8}
"""The place and the look of a legend that all the panels share."""


def _series(k: int, name: str | None, line: str = "-") -> dict[str, Any]:
    """Return Matplotlib's keywords for the k-th series of a panel."""
    colour, marker = COLOURS[k % len(COLOURS)], MARKERS[k % len(MARKERS)]
    return {"color": colour, "marker": marker, "markersize": 4, "linestyle": line, "label": name}


def approximation_rate(table: Table, titles: dict[str, str]) -> "Figure":
    """Plot the trained error and its floor against K, beside the corrected and printed rates."""
    figure, panels = new_figure(len(titles), width=4.1, height=3.6)
    radii = sorted(levels_of(table, "radius"))
    for panel, (target, title) in zip(panels, titles.items(), strict=True):
        for name, text, style, colour in (
            ("printed_rate", "Printed rate $K^{1/2-r}$", "--", RED),
            ("worst_case", "Corrected worst case $(1+(K+1)^2)^{-r/2}$", "-", GREY),
            ("floor", "Floor for this target", ":", GREEN),
        ):
            values = [column(table, name, target=target, radius=radius)[0] for radius in radii]
            thickness = 2 if name == "floor" else 1.2
            panel.loglog(radii, values, style, color=colour, linewidth=thickness, label=text)
        points = (column(table, name, target=target) for name in ("radius", "trained_rmse"))
        panel.plot(*points, "o", color=BLUE, markersize=4, alpha=0.7, label="Trained on Aer")
        panel.set_xticks(radii, list(map(str, radii)))
        panel.set_xticks([], minor=True)
        label(panel, "Radius $K$", "RMSE", title, legend=False)
    figure.legend(*panels[0].get_legend_handles_labels(), ncols=2, **_BELOW)
    return figure


def by_group(
    table: Table, group: str, panels: dict[str, str], *, logs: tuple[str, ...] = ()
) -> "Figure":
    """Plot some columns for each group: every run as a dot, and the median as a bar."""
    figure, axes = new_figure(len(panels), width=3.3, height=3.4)
    names = levels_of(table, group)
    for letter, panel, (name, title) in zip("abcdef", axes, panels.items(), strict=False):
        for k, level in enumerate(names):
            values, style = column(table, name, **{group: level}), _series(k, None, "none")
            panel.plot(k + np.linspace(-0.2, 0.2, len(values)), values, alpha=0.6, **style)
            panel.hlines(np.median(values), k - 0.32, k + 0.32, color=style["color"], linewidth=2)
        panel.set_xticks(range(len(names)), list(map(str, names)), rotation=20, ha="right")
        panel.grid(axis="x", visible=False)
        panel.set_yscale("log" if name in logs else "linear")
        label(panel, "", title, f"({letter}) Runs, and their median")
    return figure


def plateau_classes(table: Table) -> "Figure":
    """Plot the predicted and measured variance against width, with a panel for each class."""
    kinds = levels_of(table, "class")
    figure, panels = new_figure(len(kinds), width=3.4, height=3.5)
    for letter, panel, kind in zip("abc", panels, kinds, strict=False):
        for k, family in enumerate(dict.fromkeys(column(table, "family", **{"class": kind}))):
            widths, predicted, measured, errors = (
                column(table, name, family=family)
                for name in ("qubits", "predicted", "measured", "std_error")
            )
            panel.semilogy(widths, predicted, color=COLOURS[k], linewidth=1.2)
            panel.errorbar(widths, measured, errors, capsize=2, **_series(k, family, "none"))
        panel.set_ylim(column(table, "predicted").min() / 8, 1)
        panel.set_xticks(levels_of(table, "qubits"))
        label(panel, "Qubits $n$", "Loss variance", f"({letter}) {kind.capitalize()}")
    figure.supxlabel("Lines: the deep limit. Points: measured, ± standard error.", fontsize=9)
    return figure


def eta_threshold(table: Table, titles: dict[str, str]) -> "Figure":
    """Plot the share of the gradient variance that is kept against η, for each arm and width."""
    figure, panels = new_figure(len(titles), width=4.0, height=3.4)
    for panel, (arm, title) in zip(panels, titles.items(), strict=True):
        for k, width in enumerate(levels_of(table, "qubits")):
            etas, predicted, measured, errors = (
                column(table, name, arm=arm, qubits=width)
                for name in ("eta", "predicted", "measured", "std_error")
            )
            style = _series(k, f"$N$ = {2**width}", "none")
            panel.plot(etas, predicted, color=style["color"], linewidth=1.2)
            panel.errorbar(etas, measured, errors, capsize=2, **style)
        panel.set_ylim(0, 1.25)
        label(panel, r"$\eta$", r"Gradient variance / that at $\eta$ = 0", title)
    figure.supxlabel("Lines: predicted. Points: measured, ± standard error.", fontsize=9)
    return figure


def own_circuit(table: Table, backend: str) -> "Figure":
    """Plot each derivative's predicted and measured variance."""
    figure, (panel,) = new_figure(width=5.6)
    places, bounded = np.arange(len(table)), column(table, "is_upper_bound")
    for chosen, marker, name in (
        (~bounded, "_", "Predicted, without noise"),
        (bounded, "v", "Upper bound"),
    ):
        if chosen.any():
            predicted = column(table, "predicted")[chosen]
            panel.plot(places[chosen], predicted, marker, color=GREY, markersize=12, label=name)
    measured, errors = column(table, "measured"), column(table, "std_error")
    name = f"Measured ({plain(backend)}), ± standard error"
    panel.errorbar(places, measured, errors, capsize=2, **_series(0, name, "none"))
    if len(table) <= 16:
        panel.set_xticks(places, [plain(row["parameter"][:10]) for row in table])
    label(panel, "Parameter", "Gradient variance")
    return figure


def verdict_check(table: Table, factor: float, control_shots: int) -> "Figure":
    """Plot for each problem the shots needed over those stated, and how far a descent gets."""
    figure, (shots, descent) = new_figure(2, width=5.2, height=1.8 + 0.22 * len(table))
    table = sorted(table, key=lambda row: row["typical_shots"])
    places = np.arange(len(table))
    apart = 0.16  # Two marks share a line.

    shots.axvspan(1 / factor, factor, color=GREEN, alpha=0.1, linewidth=0)
    shots.axvline(1, color=GREY, linewidth=0.8)
    for claim, name, offset, style in (
        ("typical", "Typical derivative", -apart, {"fmt": "o", "color": BLUE}),
        ("fewest", "Clearest derivative", apart, {"fmt": "s", "color": GREEN}),
    ):
        ratios = column(table, f"{claim}_ratio")
        errors = column(table, f"{claim}_ratio_error")
        shots.errorbar(ratios, places + offset, xerr=errors, markersize=4, label=name, **style)
    shots.set_xscale("log")
    shots.set_xticks([1 / factor, 1, factor], [f"1/{factor:g}", "1", f"{factor:g}"])
    shots.set_xticks([], minor=True)
    names = [f"{row['problem']} ({row['outlook']}, {row['typical_shots']:,})" for row in table]
    shots.set_yticks(places, names, fontsize=8)
    title = "(a) Resolving a derivative"
    label(shots, "Shots needed / stated", "Problem (outlook, typical shots)", title, legend=False)

    descent.axvline(0, color=GREY, linewidth=0.8)
    for arm, name, offset, style in (
        ("stated", "Descent, stated shots", -apart, {"fmt": "D", "color": GREY}),
        ("control", f"Descent, {control_shots:,} shots", apart, {"fmt": "^", "color": RED}),
    ):
        # An arm that was not run holds None, which becomes NaN and is not drawn.
        falls = column(table, f"{arm}_fall").astype(float) / column(table, "exact_fall")
        errors = column(table, f"{arm}_fall_error").astype(float) / column(table, "exact_fall")
        descent.errorbar(
            falls, places + offset, xerr=np.abs(errors), markersize=4, label=name, **style
        )
    descent.set_yticks(places, [""] * len(table))
    title = "(b) A short descent"
    label(descent, "Fall of the loss / that with exact gradients", "", title, legend=False)

    for panel in (shots, descent):
        panel.set_ylim(len(table) - 0.4, -0.6)
    figure.legend(ncols=4, **_BELOW)
    return figure


def overparameterisation(table: Table) -> "Figure":
    """Plot the Fisher rank and the runs that reach the minimum against depth, for each family."""
    families = levels_of(table, "family")
    figure, panels = new_figure(len(families), width=3.6)
    for panel, family in zip(panels, families, strict=True):
        depths, ranks, orbits, shares = (
            column(table, name, family=family)
            for name in ("depth", "fisher_rank", "orbit_dimension", "share_at_minimum")
        )
        order = np.argsort(depths)
        curves = {f"Fisher rank / {orbits[0]}": ranks / orbits, "Runs at the minimum": shares}
        for k, (name, values) in enumerate(curves.items()):
            panel.plot(depths[order], values[order], **_series(k, name))
        panel.set(ylim=(-0.04, 1.04), xticks=depths)
        label(panel, "Layers", "Share", family)
    return figure


def generator_growth(table: Table, methods: dict[str, str], least: float) -> "Figure":
    """Plot each method's error against the allowed gates, with a panel for each problem."""
    problems = levels_of(table, "problem")
    figure, panels = new_figure(len(problems), width=max(2.6, 6 / len(problems)), height=3.4)
    for panel, problem in zip(panels, problems, strict=True):
        for k, (method, name) in enumerate(methods.items()):
            gates, errors, initial = (
                column(table, key, problem=problem, method=method)
                for key in ("max_gates", "error", "initial_error")
            )
            panel.loglog(gates, np.maximum(errors / initial, least), **_series(k, name))
        panel.set_xticks(gates, list(map(str, gates)))
        panel.set_xticks([], minor=True)
        label(panel, "Two-qubit gates allowed", "", problem, legend=False)
    panels[0].set_ylabel("Error / the initial state's")
    legend = panels[0].get_legend_handles_labels()
    figure.legend(*legend, ncols=4, **_BELOW)
    return figure
