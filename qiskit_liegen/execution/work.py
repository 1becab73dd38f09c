"""What is sent to a backend, what comes back, and what every backend must do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from qiskit_liegen.circuits.steps import Reading
from qiskit_liegen.circuits.template import Template, exact_template
from qiskit_liegen.common import Array
from qiskit_liegen.errors import whole_number
from qiskit_liegen.operators.pauli_sum import PauliSum


@dataclass(frozen=True, eq=False)
class Batch:
    """Runs of one template: run k has the slots `base[row[k]] + shifts[shift[k]]`.

    Attributes:
        observable: Traceless, with a largest coefficient of 1.
        shots: The shots of each run in each measurement basis, or None for exact values.
    """

    template: Template
    observable: PauliSum
    base: Array
    shifts: csr_array
    row: Array
    shift: Array
    shots: int | None

    def __len__(self) -> int:
        return len(self.row)

    def angles(self, runs: slice | Array = slice(None)) -> Array:
        """Return the slots of some runs. They are made on demand, since they can be many."""
        return self.base[self.row[runs]] + self.shifts[self.shift[runs]].toarray()

    @cached_property
    def bases(self) -> int:
        """The number of measurement bases."""
        return len(measurement_bases(self.observable))


@dataclass(frozen=True, eq=False)
class Readout:
    """The value and standard error of each run of a batch, and the shots taken in all."""

    values: Array
    errors: Array
    shots: int

    @classmethod
    def joined(cls, parts: Sequence["Readout"]) -> "Readout":
        """Return consecutive readouts as one."""
        values = np.concatenate([np.zeros(0), *(part.values for part in parts)])
        errors = np.concatenate([np.zeros(0), *(part.errors for part in parts)])
        return cls(values, errors, sum(part.shots for part in parts))


class Runner(ABC):
    """A backend, opened for one call.

    Attributes:
        default_shots: What `shots=None` means; None is exact.
        least_shots: The fewest shots of one run. An error estimate needs two.
        comfortable_width: A wider circuit is split by the observable's terms where that helps.
    """

    default_shots: int | None = None
    least_shots: int = 2
    comfortable_width: int | None = None

    def shots_for(self, shots: int | None) -> int | None:
        """Return the shots for one number, given the caller's."""
        return self.default_shots if shots is None else whole_number("shots", shots)

    def template(self, reading: Reading) -> Template:
        """Compile a reading for this backend."""
        return exact_template(reading)

    @abstractmethod
    def run(self, batches: Sequence[Batch]) -> list[Readout]:
        """Run the batches, through an Estimator."""


def measurement_bases(observable: PauliSum) -> list[PauliSum]:
    """Split an observable into parts whose terms agree on every qubit that they share."""
    groups: list[tuple[int, int, list[tuple[int, int]]]] = []
    for x, z in sorted(observable.terms, key=lambda string: -(string[0] | string[1]).bit_count()):
        for k, (all_x, all_z, members) in enumerate(groups):
            if not (x | z) & (all_x | all_z) & (x ^ all_x | z ^ all_z):
                members.append((x, z))
                groups[k] = all_x | x, all_z | z, members
                break
        else:
            groups.append((x, z, [(x, z)]))
    return [observable.subset(members) for _, _, members in groups]
