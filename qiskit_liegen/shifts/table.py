"""Which shifted circuits to run for a value and its derivatives, and how to combine them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from qiskit_liegen.circuits.synthesis.template import Template
from qiskit_liegen.shifts.allocation import choose_rows, repeats_for
from qiskit_liegen.shifts.directions import Direction, Expansion, Expansions
from qiskit_liegen.shifts.readout import Readout, SharedError
from qiskit_liegen.support.arguments import Array

VALUE = -1
"""In a list of wanted numbers, the value itself. Others stand for partial derivatives."""


@dataclass(frozen=True, eq=False)
class ShiftTable:
    """Entry e adds `weights[row, e]` times f(row + `shifts[shift[e]]`) to number `output[e]`.

    Attributes:
        repeats: How often each shift is run, for each row.
        shots: The shots of one run, or None for exact values.
    """

    shifts: csr_array
    shift: Array
    output: Array
    weights: Array
    repeats: Array
    shots: int | None

    def runs(self) -> tuple[Array, Array]:
        """Return the row and the shift of each run, repeats included."""
        cells = np.repeat(np.arange(self.repeats.size), self.repeats.ravel())
        return np.divmod(cells, max(self.repeats.shape[1], 1))

    def combine(self, readout: Readout, count: int) -> tuple[Array, Array]:
        """Return numbers shaped (rows, outputs, count), and their errors, from that of `runs`.

        Runs are independent, so their variances add, each times the square of its weight. A shared
        error moves all the runs at once, so it is combined as the values are, and then squared.
        """
        weights, scales = self._weights_of_runs(count)
        values = readout.values @ weights
        variances = readout.variances @ weights.power(2)
        least_errors = np.zeros(values.shape)
        if self.shots:
            entries = weights.tocoo()
            changes = readout.least_errors[:, entries.row] * np.abs(entries.data)
            np.maximum.at(least_errors.T, entries.col, changes.T)
        variances = np.maximum(variances, least_errors**2)
        if readout.shared:
            outputs, shifts = _by_source(readout.shared, weights.shape[0])
            squares = (shifts @ weights).power(2).tocoo()
            np.add.at(variances, (np.array(outputs)[squares.row], squares.col), squares.data)
        shape = len(values), len(self.repeats), count
        values, errors = (scales * own for own in (values, np.sqrt(variances)))
        return values.reshape(shape).swapaxes(0, 1), errors.reshape(shape).swapaxes(0, 1)

    def _weights_of_runs(self, count: int) -> tuple[csr_array, Array]:
        """Return weights shaped (runs, rows × count), and the unit of each of their columns.

        Each number has its own unit, so that the squares of its weights fit a float.
        """
        num_rows, num_shifts = self.repeats.shape
        row = np.arange(num_rows)[:, None]
        cells, numbers = row * num_shifts + self.shift, row * count + self.output
        scales = np.full(num_rows * count, np.finfo(float).tiny)
        np.maximum.at(scales, numbers, np.abs(self.weights))
        shares = self.weights / scales[numbers] / self.repeats[:, self.shift].clip(1)
        entries = shares.ravel(), (cells.ravel(), numbers.ravel())
        by_cell = csr_array(entries, shape=(self.repeats.size, len(scales)))
        return by_cell[np.repeat(np.arange(self.repeats.size), self.repeats.ravel())], scales


def _by_source(errors: Sequence[SharedError], num_runs: int) -> tuple[list[int], csr_array]:
    """Return how each source moves each output in each run, and the output of each such row."""
    rows: dict[tuple[Hashable, int], int] = {}
    places = [rows.setdefault((own.source, own.output), len(rows)) for own in errors]
    row = np.repeat(places, [len(own.runs) for own in errors])
    runs, shifts = (np.concatenate(part) for part in zip(*(own[2:] for own in errors), strict=True))
    return [output for _, output in rows], csr_array((shifts, (row, runs)), (len(rows), num_runs))


def shift_table(
    template: Template,
    expansions: Expansions,
    rows: Array,
    wanted: Sequence[int],
    shots: int | None,
    shot_multiple: int,
) -> ShiftTable:
    """Use the fewest circuits without shots, and the least variance with them."""
    options: dict[int, list[Expansion]] = {}
    for output, column in enumerate(wanted):
        if column != VALUE:
            found = expansions.of(column)
            if found[0]:  # Otherwise no slot depends on the parameter, and the derivative is 0.
                options[output] = found
    runs_for_a_number = 1
    shots_for_a_run = None
    picks = dict.fromkeys(options, 0)
    if shots is not None:
        choices = [
            [_typical(expansion, wanted[output], rows) for expansion in found]
            for output, found in options.items()
        ]
        choices.append([np.ones(1)])  # A value has one weight, and nothing to pick.
        runs_for_a_number, shots_for_a_run, chosen = choose_rows(choices, shots, shot_multiple)
        picks = dict(zip(options, chosen[:-1], strict=True))
    builder = _Builder(len(rows), share=shots is None)
    for output, column in enumerate(wanted):
        if column == VALUE:
            builder.add(output, [_UNSHIFTED], np.ones((1, 1)), runs_for_a_number)
        elif output in options:
            expansion = options[output][picks[output]]
            directions = [term.direction for term in expansion]
            builder.add(output, directions, _weights(expansion, column, rows), runs_for_a_number)
    return builder.table(template.num_slots, shots_for_a_run)


_UNSHIFTED = Direction(np.zeros(0, int), np.zeros(0), np.zeros(0), 0.0)


def _weights(expansion: Expansion, column: int, rows: Array) -> Array:
    """Return the weight of each shift: one row of them if the angles are linear in the column."""
    if all(term.angle.derivatives[column] is not None for term in expansion):
        rows = rows[:1]
    return np.hstack(
        [
            np.outer(
                term.scale * term.angle.derivative(column, rows), term.direction.rule.coefficients
            )
            for term in expansion
        ]
    )


def _typical(expansion: Expansion, column: int, rows: Array) -> Array:
    """Return each weight's mean size over the rows, since all rows use the same expansion."""
    sizes = np.abs(_weights(expansion, column, rows)).mean(axis=0)
    return sizes if sizes.any() else np.ones(len(sizes))


class _Entries(NamedTuple):
    """One number's part of a `ShiftTable`."""

    shift: Array
    output: Array
    weights: Array
    repeats: Array


class _Builder:
    """Collects entries. Exact runs share a direction's circuits among its parameters."""

    def __init__(self, num_rows: int, *, share: bool) -> None:
        self.num_rows = num_rows
        self.share = share
        self.places: dict[Direction, Array] = {}
        self.moves: list[tuple[Array, Array]] = []  # The slots that a shift moves, and how far.
        self.entries: list[_Entries] = []

    def add(self, output: int, directions: list[Direction], weights: Array, count: int) -> None:
        shift = np.concatenate([self._place(direction) for direction in directions])
        if self.share:
            repeats = np.ones((1, len(shift)), int)
        else:
            repeats = np.array([repeats_for(row, count) for row in weights])
        self.entries.append(_Entries(shift, np.full(len(shift), output), weights, repeats))

    def _place(self, direction: Direction) -> Array:
        """Return the places of a direction's shifts in `moves`, adding them unless shared."""
        if not self.share or direction not in self.places:
            sizes = [0.0] if direction is _UNSHIFTED else direction.rule.shifts
            self.places[direction] = len(self.moves) + np.arange(len(sizes))
            self.moves += [(direction.columns, size * direction.rates) for size in sizes]
        return self.places[direction]

    def table(self, num_slots: int, shots: int | None) -> ShiftTable:
        def joined(arrays: list[Array], dtype: type) -> Array:
            return np.concatenate([np.zeros(0, dtype), *arrays])

        shift = joined([part.shift for part in self.entries], int)
        output = joined([part.output for part in self.entries], int)
        weights = np.zeros((self.num_rows, len(shift)))
        repeats = np.zeros((self.num_rows, len(self.moves)), int)
        start = 0
        for part in self.entries:
            stop = start + len(part.shift)
            weights[:, start:stop] = part.weights
            repeats[:, part.shift] = part.repeats
            start = stop
        ends = np.cumsum([0, *(len(columns) for columns, _ in self.moves)])
        columns = joined([columns for columns, _ in self.moves], int)
        amounts = joined([amounts for _, amounts in self.moves], float)
        shifts = csr_array((amounts, columns, ends), shape=(len(self.moves), num_slots))
        return ShiftTable(shifts, shift, output, weights, repeats, shots)
