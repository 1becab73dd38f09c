"""Real sampling with true errors, from a simulator's probabilities or a backend's counts.

Aer's Estimator only adds Gaussian noise, and `BackendEstimatorV2` overstates the error of a sum.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import or_
from typing import Any

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.providers import BackendV2

from qiskit_liegen.circuits.synthesis.gate_lists import into_z, write
from qiskit_liegen.devices.simulators.aer_options import aer_options, check_not_truncated
from qiskit_liegen.devices.simulators.interrupts import (
    calls_between_interrupts,
    interruptibly,
    sampling_seconds,
)
from qiskit_liegen.operators.pauli.bases import measurement_bases
from qiskit_liegen.operators.pauli.strings import support
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.operators.spectra.commuting import walsh_transform
from qiskit_liegen.shifts.executor import Readout, Tally
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import BackendError, LimitError
from qiskit_liegen.support.limits import MAX_RUN_SHOTS

_MANY_SHOTS = 100
"""From here on, counting one outcome twice changes an ordinary error by only a few per cent."""

_PROBABILITIES_AT_ONCE = 1 << 22
_CIRCUITS_AT_ONCE = 300
"""These bound the memory of one simulation's probabilities, and of one job's bound circuits."""

_SEED_SPACING = 2113
"""Aer seeds the circuits of one job this far apart, and each shot of a circuit one further."""


@dataclass(frozen=True, eq=False)
class Measurement:
    """Some qubits, measured in one basis, and the result of a shot.

    Attributes:
        basis: Strings that commute qubit by qubit.
        order: If given, the result is the outcome itself, with the first of these qubits as its
            lowest bit. Otherwise it is the value of `basis`.
    """

    basis: PauliSum
    order: tuple[int, ...] | None = None

    @property
    def qubits(self) -> tuple[int, ...]:
        """The qubits in the order of an outcome's bits."""
        return self.order or self.basis.qubits

    def results(self, outcomes: list[int]) -> Array:
        """Return the result of each outcome."""
        if self.order is not None:
            return np.array(outcomes, object)  # There may be more than 63 bits.
        terms = [(support(string), c) for string, c in self.basis.restricted().terms.items()]
        return np.array([_value_of(outcome, terms) for outcome in outcomes])

    def all_results(self) -> tuple[Array, Array]:
        """Return the distinct results, and which of them each possible outcome has."""
        if self.order is not None:
            return np.arange(2 ** len(self.order)), np.arange(2 ** len(self.order))
        coefficients = np.zeros(2 ** len(self.qubits))
        for string, coefficient in self.basis.restricted().terms.items():
            coefficients[support(string)] = coefficient
        # The Walsh transform of the coefficients is the value of every outcome.
        return np.unique(walsh_transform(coefficients), return_inverse=True)


def sampled(
    observable: PauliSum, count: int, shots: int, draw: Callable[[Measurement], Iterable[Tally]]
) -> Readout:
    """Return the readout of `count` rows, for which `draw` takes the shots in each basis."""
    parts = []
    for basis in measurement_bases(observable):
        for rows, values, counts in draw(Measurement(basis)):
            means = counts @ values / shots
            squares = (values - means[:, None]) ** 2
            total = (counts * squares).sum(axis=1)
            if shots >= _MANY_SHOTS:
                # An outcome that came up once or twice may be commoner than that. Counting the
                # farthest one once more is the Poisson variance k + 1 for a count of k.
                total += np.where(counts > 0, squares, 0).max(axis=1)
            errors = np.sqrt(total / shots / (shots - 1))
            reach = basis.one_norm + np.abs(means)
            parts.append((rows, Readout(means, errors, reach, shots * len(rows))))
    return Readout.gathered(count, parts)


def tallies_from_probabilities(
    probabilities: Callable[[Array], Array],
    measurement: Measurement,
    rows: Array,
    shots: int | None,
    rng: np.random.Generator,
) -> Iterator[Tally]:
    """Simulate each distinct row once, and draw every row's shots independently from that.

    Args:
        probabilities: Gives the distribution of outcomes on the measured qubits for some rows.
        shots: With None, the tallies hold the chances themselves.
    """
    values, value_of = measurement.all_results()
    distinct, source = np.unique(rows, axis=0, return_inverse=True)
    order = np.argsort(source.ravel(), kind="stable")
    step = max(1, _PROBABILITIES_AT_ONCE // len(value_of))
    for start in range(0, len(rows), step):
        chosen = order[start : start + step]
        needed, places = np.unique(source.ravel()[chosen], return_inverse=True)
        outcomes = probabilities(distinct[needed]).clip(0)
        chances = np.array([np.bincount(value_of, row / row.sum()) for row in outcomes])
        chances = chances.clip(max=1)[places]
        yield chosen, values, chances if shots is None else rng.multinomial(shots, chances)


def tallies_from_counts(
    backend: BackendV2,
    circuit: QuantumCircuit,
    measurement: Measurement,
    rows: Array,
    shots: int,
    rng: np.random.Generator,
) -> Iterator[Tally]:
    """Run a circuit that ends with the measurement by `backend.run`."""
    if shots > MAX_RUN_SHOTS:
        raise LimitError(
            f"A backend takes at most {MAX_RUN_SHOTS:,} shots of one circuit, not {shots:,}."
        )
    step = min(backend.max_circuits or _CIRCUITS_AT_ONCE, _CIRCUITS_AT_ONCE)
    is_seeded = "seed_simulator" in backend.options
    if is_seeded and shots > _SEED_SPACING:  # In one job, rows would share random numbers.
        step = 1
    check_not_truncated(aer_options(backend), circuit)
    seconds = sampling_seconds(backend, circuit, shots)
    step = min(step, calls_between_interrupts(seconds))
    for start in range(0, len(rows), step):
        bound = [circuit.assign_parameters(row) for row in rows[start : start + step]]
        options = {"seed_simulator": int(rng.integers(2**31))} if is_seeded else {}
        found = interruptibly(partial(_counts, backend, bound, shots, options), seconds)
        for index, counts in enumerate(found, start):
            yield (
                np.array([index]),
                measurement.results(list(counts)),
                np.array([list(counts.values())]),
            )


def _value_of(outcome: int, terms: list[tuple[int, float]]) -> float:
    """Return Σ ±c, where a term is negative if an odd number of its qubits gave 1."""
    return sum(-c if (mask & outcome).bit_count() % 2 else c for mask, c in terms)


def _counts(
    backend: BackendV2, circuits: list[QuantumCircuit], shots: int, options: dict[str, Any]
) -> list[dict[int, int]]:
    result = backend.run(circuits, shots=shots, **options).result()
    if not result.success:
        raise BackendError(f"The job on {backend.name} failed: {result.status}")
    return [result.get_counts(index).int_outcomes() for index in range(len(circuits))]


def basis_change(basis: PauliSum, num_qubits: int) -> QuantumCircuit:
    """Return the gates that turn each of a basis's letters into Z."""
    circuit = QuantumCircuit(num_qubits)
    letters = reduce(or_, (x for x, _ in basis.terms)), reduce(or_, (z for _, z in basis.terms))
    write(circuit, into_z(letters), range(num_qubits))
    return circuit


def with_measurements(circuit: QuantumCircuit, qubits: Sequence[int]) -> QuantumCircuit:
    """Return a copy that measures these qubits, in this order."""
    circuit = circuit.copy()
    circuit.add_register(ClassicalRegister(len(qubits)))
    circuit.measure(qubits, circuit.clbits)
    return circuit
