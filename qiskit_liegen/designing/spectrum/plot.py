"""The data's spectrum beside the circuit's."""

import math
from typing import TYPE_CHECKING

import numpy as np

from qiskit_liegen.designing.spectrum.peaks import periodogram
from qiskit_liegen.designing.spectrum.sample import Examples, nyquist_frequencies, standardisation
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.formatting import counted
from qiskit_liegen.support.style import COLOURS, GREY, label, new_figure, plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_DIRECTIONS = 4
_CELLS = 2**21


def spectra_figure(
    examples: Examples, frequencies: Array, strengths: Array, names: list[str]
) -> "Figure":
    """Plot the data's periodograms along the strongest lines' directions, and all the lines."""
    x, counts, unit = examples.x, examples.counts, ""
    y = examples.y.reshape(len(x), -1)
    if examples.classes is not None:
        y, unit = y == np.arange(len(examples.classes))[-strengths.shape[1] :], "In the logits"
    center, factor = standardisation(x, counts, examples.precision)
    shares, points = counts / counts.sum(), (x - center) * factor
    deviations = shares[:, None] * (y - shares @ y)
    standard = frequencies / np.where(factor > 0, factor, 1)
    lengths = np.linalg.norm(standard, axis=1)
    directions = _distinct(standard / lengths[:, None] if len(lengths) else np.eye(len(names)))
    scale = factor[0] if len(names) == 1 else 1.0
    figure, (left, right) = new_figure(2)
    end = 1.3 * lengths.max() + 3 if len(lengths) else math.inf
    is_marked = np.zeros(len(lengths), bool)
    heights = np.linalg.norm(strengths, axis=1)
    for direction, colour in zip(directions, COLOURS, strict=False):
        along = points @ direction[:, None]
        if not np.ptp(along):
            continue
        highest = (
            nyquist_frequencies(along).clip(max=len(x)) if math.isinf(end) else np.array([end])
        )
        found = [periodogram(along, own, highest, _CELLS, padding=16) for own in deviations.T]
        spectrum = math.sqrt(2) * np.linalg.norm([own for _, own in found], axis=0)
        name = None if len(names) == 1 else "along " + _direction_name(direction, names)
        left.plot(found[0][0][0] * scale, spectrum, color=colour, linewidth=1, label=name)
        is_along = np.abs(standard @ direction) > 0.99 * lengths
        right.vlines(lengths[is_along] * scale, 0, heights[is_along], color=colour, linewidth=2)
        is_marked |= is_along
    right.vlines(lengths[~is_marked] * scale, 0, heights[~is_marked], color=GREY, linewidth=1)
    right.set_xlim(left.get_xlim())
    tops = [panel.get_ylim()[1] for panel in (left, right)]
    left.set_ylim(0, tops[0] if unit else max(tops))
    right.set_ylim(0, tops[1] if unit else max(tops))
    per = f"unit of {plain(names[0])}" if len(names) == 1 else "standard deviation"
    axis = f"Frequency (radians per {per})"
    label(left, axis, "Root mean square", "The data")
    label(right, axis, unit, f"The circuit: {counted(len(lengths), 'line')}")
    return figure


def _distinct(directions: Array) -> list[Array]:
    """Return the first few unit vectors that are not parallel."""
    kept: list[Array] = []
    for direction in directions:
        if all(abs(direction @ other) <= 0.99 for other in kept):
            kept.append(direction)
    return kept[:_MOST_DIRECTIONS]


def _direction_name(direction: Array, names: list[str]) -> str:
    """Return the largest terms of a unit vector."""
    main = [k for k in np.argsort(-np.abs(direction)) if abs(direction[k]) >= 0.05]
    if len(main) == 1:
        return plain(names[main[0]])
    terms = [f"{direction[k]:.1g}·{plain(names[k][:16])}" for k in main[:2]]
    return " + ".join(terms + ["…"] * (len(main) > 2)).replace("+ -", "− ")
