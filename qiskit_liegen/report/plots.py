"""Plots of results. Each returns a Matplotlib figure, which a notebook shows by itself."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from qiskit_liegen.expressivity.fourier.bounds import Bounds
from qiskit_liegen.expressivity.fourier.frequency_set import FrequencySet
from qiskit_liegen.expressivity.fourier.series import FourierSeries
from qiskit_liegen.operators.spectra.levels import symmetric
from qiskit_liegen.operators.spectra.spectrum import Spectrum
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import InputError, LimitError
from qiskit_liegen.support.limits import MAX_MARKS
from qiskit_liegen.support.style import BLUE, COLOURS, GREEN, GREY, RED, label, new_figure, plain
from qiskit_liegen.trainability.results import SampledVariance
from qiskit_liegen.trainability.scan import Scan

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_NAMES = 24
_LONGEST_NAME = 14
_LETTERS_IN_A_ROW = 45
_MOST_INPUTS = 12
_MOST_SIZE_TICKS = 12
_MANY_LEVELS = 60
_MANY_WEIGHTS = 100
"""What fits a small figure. Past these, names are cut, turned or left out, and marks shrink."""

_WIDEST_LINEAR_RATIO = 30
"""Variances that differ by more get a logarithmic axis, or the small ones would look like zero."""


def spectrum(found: Spectrum, name: str = "") -> "Figure":
    """Plot a generator's eigenvalues, and their gaps.

    Args:
        found: The result of `lg.spectrum`.
        name: A title for the figure.

    Returns:
        A figure with one panel for the eigenvalues, and one for the gaps.

    Raises:
        InputError: If `found` is something else.
        LimitError: If there are too many marks to read.

    Examples:
        >>> figure = lg.plots.spectrum(lg.spectrum("Z0 + Z1"))
        >>> figure.axes[0].get_title("left")
        '3 eigenvalues, width 4'
    """
    _check_kind(found, Spectrum, "spectrum")
    _check_marks(len(found.levels))
    _check_marks(len(found.gaps))
    figure, (left, right) = new_figure(2, width=3.6, height=2.8)
    for panel, values, colour in ((left, found.eigenvalues, BLUE), (right, found.gaps, RED)):
        thickness = 1.5 if len(values) < _MANY_LEVELS else 0.4
        panel.hlines(values, 0, 1, color=colour, linewidth=thickness)
        panel.set_xticks([])
    right.set_ylim(bottom=0)
    scale = f"γ = {found.scale:.4g}" if found.scale else "no common divisor"
    label(left, "", "Eigenvalue", f"{len(found.levels)} eigenvalues, width {found.width:.4g}")
    label(right, "", "Gap", f"{len(found.gaps)} gaps, {scale}")
    if name:
        figure.suptitle(plain(name), fontsize=9)
    return figure


def frequencies(found: FrequencySet) -> "Figure":
    """Plot a set with K and K_cov: in the plane for two inputs, and otherwise input by input.

    K is the length of the longest frequency in the set, and K_cov that of the shortest one
    missing from it. Both count in multiples of the basic frequency γ of each input.

    Args:
        found: The result of `lg.frequencies`.

    Returns:
        A figure with one panel, which shows at most the first 12 inputs.

    Raises:
        InputError: If `found` is something else.
        LimitError: If there are too many marks to read.

    Examples:
        >>> circuit = lg.model_circuit(["Y0 Y1"])
        >>> figure = lg.plots.frequencies(lg.frequencies(circuit, "x"))
        >>> figure.savefig("frequencies.svg")
    """
    _check_kind(found, FrequencySet, "frequencies")
    scales = np.ones(len(found.scales))
    unit = "Frequency"
    if found.is_commensurate:
        scales = np.array([scale or 1.0 for scale in found.scales])
        unit = "Frequency / γ"
    in_plane = len(found.axes) == 2 and found.size <= MAX_MARKS
    shown = min(len(found.axes), _MOST_INPUTS)
    figure, (panel,) = new_figure(width=5, height=4 if in_plane else 1.7 + 0.2 * shown)
    if in_plane:
        panel.plot(*(found.vectors() / scales).T, ".", color=BLUE)
        panel.set_aspect("equal")
    else:
        _check_marks(sum(map(len, found.axes[:shown])))
        for row, (axis, scale) in enumerate(zip(found.axes[:shown], scales, strict=False)):
            panel.plot(
                symmetric(axis[1:]) / scale, np.full(2 * len(axis) - 1, row), ".", color=BLUE
            )
        panel.set_yticks(range(shown), [plain(name[:24]) for name in found.inputs[:shown]])
        panel.set_ylim(shown - 0.5, -0.5)
    turn = np.exp(1j * np.linspace(0, 2 * np.pi, 200))
    for name, radius, colour in (("K", found.radius, RED), ("K_cov", found.coverage_radius, GREEN)):
        style: dict[str, Any] = {"color": colour, "linestyle": "--", "linewidth": 1}
        if radius is not None and in_plane:
            panel.plot(
                radius * turn.real, radius * turn.imag, label=f"{name} = {radius:.4g}", **style
            )
        elif radius is not None:
            panel.vlines(
                [-radius, radius], -0.5, shown - 0.5, label=f"{name} = {radius:.4g}", **style
            )
    names = [f"{unit} in {plain(name)}" for name in found.inputs[:2]] if in_plane else [unit, ""]
    more = f", first {shown} of {len(found.axes)} inputs" if shown < len(found.axes) else ""
    label(
        panel,
        names[0],
        names[1],
        f"Frequency {'envelope' if found.is_envelope else 'set'}{more}",
        legend=False,
    )
    if found.is_commensurate:
        figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=8)
    return figure


def coefficients(series: FourierSeries) -> "Figure":
    """Plot the size of each coefficient against its frequency, or for several inputs its norm.

    Args:
        series: The result of `lg.fourier_series`.

    Returns:
        A figure with a colour for each observable, and standard errors as bars.

    Raises:
        InputError: If `series` is something else.
        LimitError: If there are too many marks to read.

    Examples:
        >>> series = lg.fourier_series(lg.model_circuit(["Y / 2"]), "Z", "x", [0.5])
        >>> figure = lg.plots.coefficients(series)
        >>> figure.axes[0].get_title("left")
        'Fourier series'
    """
    _check_kind(series, FourierSeries, "fourier_series")
    _check_marks(series.coefficients.size)
    figure, (panel,) = new_figure(width=5)
    is_flat = series.frequencies.shape[1] == 1
    places = series.frequencies[:, 0] if is_flat else np.linalg.norm(series.frequencies, axis=1)
    sizes, errors = (
        np.atleast_2d(np.abs(array).T) for array in (series.coefficients, series.std_error)
    )
    for k, (size, error) in enumerate(zip(sizes, errors, strict=True)):
        colour = COLOURS[k % len(COLOURS)]
        name = f"Observable {k}" if len(sizes) > 1 else None
        panel.vlines(places, 0, size, color=colour, linewidth=0.8, alpha=0.5)
        panel.errorbar(places, size, error, fmt="o", color=colour, markersize=4, label=name)
    panel.set_ylim(bottom=0)
    label(
        panel,
        "Frequency" if is_flat else "Norm of the frequency",
        "|Coefficient|",
        "Fourier series",
    )
    return figure


def error_against_radius(bounds: Sequence[Bounds], measured: Array | None = None) -> "Figure":
    """Plot the bounds of several encodings against K, with a measured error for each if given.

    Args:
        bounds: A result of `lg.approximation_bounds` for each encoding.
        measured: An error for each, in the same order.

    Returns:
        A figure with logarithmic axes, on which a power law is a straight line.

    Raises:
        InputError: If `bounds` is not a list of bounds for one smoothness and one period.

    Examples:
        >>> bounds = [lg.approximation_bounds(range(-k, k + 1), 2) for k in (1, 2, 4)]
        >>> figure = lg.plots.error_against_radius(bounds)
        >>> figure.axes[0].get_title("left")
        'Smoothness r = 2'
    """
    for found in bounds if isinstance(bounds, Sequence) else [None]:
        _check_kind(found, Bounds, "approximation_bounds", "a list of results")
    if len({(found.smoothness, np.round(found.period, 9).tobytes()) for found in bounds}) != 1:
        raise InputError("Give bounds for one smoothness and one period, so that they compare.")
    figure, (panel,) = new_figure(width=5)
    radii = np.array([found.radius for found in bounds])
    order = np.argsort(radii)
    for name, text, style, colour in (
        ("upper", "Upper, for the span", "^--", GREY),
        ("exact", "Exact, for the span", "o-", BLUE),
        ("lower", "Lower, for any set of this K", "v:", GREEN),
    ):
        values = np.array([getattr(found, name) for found in bounds])
        panel.loglog(radii[order], values[order], style, color=colour, markersize=4, label=text)
    if measured is not None:
        panel.loglog(radii, measured, "s", color=RED, markersize=4, label="Measured")
    label(panel, "Radius K", "Worst L² error", f"Smoothness r = {bounds[0].smoothness:g}")
    return figure


def gradient_variances(found: SampledVariance) -> "Figure":
    """Plot each derivative's variance. Weights that never change the loss are left out.

    Args:
        found: The result of `lg.sampled_variance`.

    Returns:
        A figure with standard errors as bars, and upper bounds as triangles.

    Raises:
        InputError: If `found` is something else.
        LimitError: If there are too many marks to read.

    Examples:
        >>> found = lg.sampled_variance(lg.evolution_circuit(["X", "Z"]), "Z", seed=0)
        >>> figure = lg.plots.gradient_variances(found)
        >>> figure.axes[0].get_title("left")
        '1 of 2 weights change the loss'
    """
    _check_kind(found, SampledVariance, "sampled_variance")
    _check_marks(len(found.parameters))
    figure, (panel,) = new_figure(width=5)
    places = np.arange(len(found.parameters))
    gradient = found.gradient
    resolved = ~found.is_dead & ~gradient.is_upper_bound
    bounded = ~found.is_dead & gradient.is_upper_bound
    size = 4 if len(places) < _MANY_WEIGHTS else 2
    panel.errorbar(
        places[resolved],
        gradient.value[resolved],
        gradient.std_error[resolved],
        fmt="o",
        color=BLUE,
        markersize=size,
    )
    if bounded.any():
        panel.plot(
            places[bounded],
            gradient.value[bounded],
            "v",
            color=GREY,
            markersize=size,
            label="Upper bound",
        )
    named = places[:: math.ceil(len(places) / _MOST_NAMES)]
    names = [plain(found.parameters[place][:_LONGEST_NAME]) for place in named]
    is_crowded = sum(map(len, names)) > _LETTERS_IN_A_ROW
    panel.set_xticks(named, names, rotation=90 * is_crowded, fontsize=8)
    live = gradient.value[~found.is_dead]
    if len(live) and live.max() > _WIDEST_LINEAR_RATIO * live.min():
        panel.set_yscale("log")
    else:
        panel.set_ylim(bottom=0, top=1.15 * live.max(initial=0) or 1)
    label(
        panel,
        "Weight",
        "Variance of the derivative",
        f"{len(live):,} of {len(places):,} weights change the loss",
    )
    return figure


def variance_scan(scan: Scan) -> "Figure":
    """Plot a variance against size, on axes that make its law a straight line.

    Args:
        scan: The result of `lg.variance_scan`.

    Returns:
        A figure whose variance axis is logarithmic, as is its size axis for a polynomial decay.

    Raises:
        InputError: If `scan` is something else.

    Examples:
        >>> def product(n):
        ...     return lg.evolution_circuit([f"Y{qubit}" for qubit in range(n)])
        >>> scan = lg.variance_scan(product, lambda n: "Z" * n, [2, 4, 6, 8], seed=0)
        >>> figure = lg.plots.variance_scan(scan)
        >>> figure.axes[0].get_title("left")
        'Decay: exponential'
    """
    _check_kind(scan, Scan, "variance_scan")
    figure, (panel,) = new_figure(width=5)
    found = scan.variances
    panel.errorbar(
        scan.sizes, found.value, found.std_error, fmt="o", color=BLUE, uplims=found.is_upper_bound
    )
    panel.set(yscale="log", xscale="log" if scan.decay == "polynomial" else "linear")
    if len(scan.sizes) <= _MOST_SIZE_TICKS:
        panel.set_xticks(scan.sizes, list(map(str, scan.sizes)))
        panel.set_xticks([], minor=True)
    label(panel, "Size", "Variance", f"Decay: {scan.decay}")
    return figure


def _check_marks(count: int) -> None:
    if count > MAX_MARKS:
        raise LimitError(f"The plot would have {count:,} marks; the limit is {MAX_MARKS:,}.")


def _check_kind(given: object, kind: type, function: str, wanted: str = "the result") -> None:
    if not isinstance(given, kind):
        raise InputError(f"This plot takes {wanted} of lg.{function}.")
