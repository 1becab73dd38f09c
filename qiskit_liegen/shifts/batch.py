"""What is sent to a backend: runs of one template, and the bases in which they are measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_

import numpy as np
from scipy.sparse import csr_array

from qiskit_liegen.circuits.synthesis.template import Template
from qiskit_liegen.operators.pauli.bases import measurement_bases
from qiskit_liegen.operators.pauli.strings import String, bits, support, unpack
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.shifts.readout import Parities
from qiskit_liegen.support.arguments import Array

_RUNS_AT_ONCE = 20_000
_SLOTS_AT_ONCE = 1 << 22
"""Runs are made in chunks, which bounds the memory of their results, and their angles to 32 MiB."""


@dataclass(frozen=True, eq=False)
class Basis:
    """A letter for each measured qubit, and by output the terms that those shots serve."""

    letters: String
    terms: dict[int, PauliSum]

    @cached_property
    def qubits(self) -> tuple[int, ...]:
        """The measured qubits, ascending. That is the order of an outcome's bits."""
        return tuple(bits(support(self.letters)))

    @cached_property
    def parities(self) -> dict[int, Parities]:
        """Each output's terms, as functions of an outcome."""
        return {
            output: Parities(
                unpack(list(map(support, own.terms)), own.num_qubits)[:, self.qubits],
                np.array(list(own.terms.values())),
            )
            for output, own in self.terms.items()
        }


@dataclass(frozen=True, eq=False)
class Measured:
    """What is measured at the end of a template.

    Attributes:
        observable: Traceless, with a largest coefficient of 1. With several outputs it has the
            strings of them all.
        outputs: The observables that share the shots. Without any, the bitstrings themselves are
            wanted, on the qubits of the observable's one string of Z.
    """

    observable: PauliSum
    outputs: Sequence[PauliSum]

    @cached_property
    def bases(self) -> list[Basis]:
        """The measurement bases."""
        parts = measurement_bases(self.observable)
        basis_of = {string: index for index, part in enumerate(parts) for string in part.terms}
        bases = [Basis(_letters(part), {}) for part in parts]
        for output, observable in enumerate(self.outputs):
            strings: dict[int, list[String]] = {}
            for string in observable.terms:
                strings.setdefault(basis_of[string], []).append(string)
            for index, own in strings.items():
                bases[index].terms[output] = observable.subset(own)
        return bases


def _letters(part: PauliSum) -> String:
    return reduce(or_, (x for x, _ in part.terms)), reduce(or_, (z for _, z in part.terms))


@dataclass(frozen=True, eq=False)
class Split:
    """The shots of one run: basis b is repeated `repeats[b]` times, with `unit` shots each.

    Attributes:
        calibration: The shots for a job's readout calibration; by default one unit.
    """

    unit: int
    repeats: Array
    calibration: int | None = None

    @property
    def shots(self) -> Array:
        """The shots in each basis."""
        return self.unit * self.repeats


@dataclass(frozen=True, eq=False)
class Batch:
    """Runs of one template: run k has the slots `base[row[k]] + shifts[shift[k]]`.

    Attributes:
        shots: The shots of a run in the average basis, or None for exact values.
        split: How the bases share those. For exact values it is empty.
    """

    template: Template
    measured: Measured
    base: Array
    shifts: csr_array
    row: Array
    shift: Array
    shots: int | None
    split: Split

    def __len__(self) -> int:
        return len(self.row)

    def angles(self, runs: slice | Array = slice(None)) -> Array:
        """Return the slots of some runs. They are made on demand, since they can be many."""
        slots: Array = self.base[self.row[runs]] + self.shifts[self.shift[runs]].toarray()
        return slots

    def chunks(self, most: int = _RUNS_AT_ONCE) -> list[Array]:
        """Cut the runs into ranges of at most `most`, whose slots fit in memory."""
        size = max(1, min(most, _RUNS_AT_ONCE, _SLOTS_AT_ONCE // max(self.base.shape[1], 1)))
        return np.split(np.arange(len(self)), range(size, len(self), size))

    @property
    def circuits(self) -> int:
        """The circuits that are run. With shots, each run is one in each measurement basis."""
        return len(self) * (1 if self.shots is None else len(self.measured.bases))

    @property
    def total_shots(self) -> int:
        """The shots of all the runs."""
        return len(self) * int(self.split.shots.sum())
