"""Real sampling, from a simulator's probabilities or a backend's counts."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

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
from qiskit_liegen.operators.pauli.strings import String
from qiskit_liegen.shifts.batch import Basis, Batch
from qiskit_liegen.shifts.executor import Executor
from qiskit_liegen.shifts.readout import Readout, Tally, bits_of, least_error
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import BackendError, LimitError
from qiskit_liegen.support.limits import MAX_RUN_SHOTS

_ENTRIES_AT_ONCE = 1 << 22
_CIRCUITS_AT_ONCE = 300
"""These bound the memory of one simulation's states, and of one job's bound circuits."""

_OUTCOMES_FOR_A_SHOT = 8
"""With more outcomes than this for each shot, drawing shots is quicker than counting outcomes."""

_SEED_SPACING = 2113
"""Aer seeds the circuits of one job this far apart, and each shot of a circuit one further."""

Draws: TypeAlias = Iterator[tuple[Basis, Tally]]
"""A batch's tallies. Each run is in one of them for each basis."""

Distributions: TypeAlias = Callable[[Basis], Array]
"""Gives some simulated rows' probabilities in a basis, shaped (rows, outcomes)."""


class SamplingExecutor(Executor):
    """An executor that draws bitstrings at once. Subclasses say how."""

    gives_outcomes = True

    @abstractmethod
    def draws(self, batch: Batch) -> Draws:
        """Take a batch's shots."""

    def run(self, batches: Sequence[Batch]) -> list[Readout]:
        """Run the batches."""
        return list(map(self.read, batches))

    def read(self, batch: Batch) -> Readout:
        """Run one batch."""
        readout = Readout.zeros(len(batch.measured.outputs), len(batch))
        readout.shots = batch.total_shots
        for basis, tally in self.draws(batch):
            for output, parities in basis.parities.items():
                means, variances = tally.estimate(parities.values(tally))
                least = least_error(basis.terms[output].one_norm, means, tally.shots)
                readout.add(output, tally.runs, means, variances, least)
        return readout

    def outcomes(self, batches: Sequence[Batch]) -> list[Iterable[Tally]]:
        """Return the bitstrings of batches without outputs."""
        return [(tally for _, tally in self.draws(batch)) for batch in batches]


def draws_from_probabilities(
    batch: Batch,
    runs: Array,
    rows: Array,
    simulate: Callable[[Array], Distributions],
    entries: int,
    rng: np.random.Generator,
) -> Draws:
    """Simulate each distinct row once, and draw every run's shots independently from that.

    Args:
        rows: What `simulate` takes, for each of the runs.
        entries: The numbers that a simulation holds for one row.
    """
    distinct, source = np.unique(rows, axis=0, return_inverse=True)
    order = np.argsort(source.ravel(), kind="stable")
    step = max(1, _ENTRIES_AT_ONCE // entries)
    for start in range(0, len(rows), step):
        chosen = order[start : start + step]
        needed, places = np.unique(source.ravel()[chosen], return_inverse=True)
        distributions = simulate(distinct[needed])
        for index, basis in enumerate(batch.measured.bases):
            chances = distributions(basis).clip(0)
            chances /= chances.sum(axis=1, keepdims=True)
            shots = None if batch.shots is None else int(batch.split.shots[index])
            yield basis, _drawn(runs[chosen], chances, places, shots, rng)


def _drawn(
    runs: Array, chances: Array, places: Array, shots: int | None, rng: np.random.Generator
) -> Tally:
    """Draw the shots of each run from the row of chances at its place."""
    if shots is None:
        return Tally.of_all_outcomes(runs, chances[places])
    if shots * _OUTCOMES_FOR_A_SHOT >= chances.shape[1]:
        return Tally.of_all_outcomes(runs, rng.multinomial(shots, chances[places]))
    below = chances.cumsum(axis=1)
    outcomes = [below[k].searchsorted(below[k, -1] * rng.random(shots), "right") for k in places]
    bits = bits_of(np.array(outcomes), chances.shape[1].bit_length() - 1)
    return Tally.of_shots(runs, bits, np.arange(len(runs)))


def draws_from_counts(
    batch: Batch,
    runs: Array,
    rows: Array,
    backend: BackendV2,
    measuring: Callable[[Basis], QuantumCircuit],
    rng: np.random.Generator,
) -> Draws:
    """Run circuits by `backend.run`.

    Args:
        rows: The circuits' parameter values, for each of the runs.
        measuring: Gives the circuit that ends with the measurement of a basis.
    """
    if (most := int(batch.split.shots.max())) > MAX_RUN_SHOTS:
        raise LimitError(
            f"A backend takes at most {MAX_RUN_SHOTS:,} shots of one circuit, not {most:,}."
        )
    is_seeded = "seed_simulator" in backend.options
    for basis, shots in zip(batch.measured.bases, batch.split.shots.tolist(), strict=True):
        circuit = measuring(basis)
        check_not_truncated(aer_options(backend), circuit)
        seconds = sampling_seconds(backend, circuit, shots)
        step = min(backend.max_circuits or _CIRCUITS_AT_ONCE, _CIRCUITS_AT_ONCE)
        step = min(step, calls_between_interrupts(seconds))
        if is_seeded and shots > _SEED_SPACING:  # In one job, rows would share random numbers.
            step = 1
        for start in range(0, len(rows), step):
            bound = [circuit.assign_parameters(row) for row in rows[start : start + step]]
            options = {"seed_simulator": int(rng.integers(2**31))} if is_seeded else {}
            found = interruptibly(partial(_counts, backend, bound, shots, options), seconds)
            yield basis, Tally.of_counts(runs[start : start + step], found, len(basis.qubits))


def _counts(
    backend: BackendV2, circuits: list[QuantumCircuit], shots: int, options: dict[str, Any]
) -> list[dict[int, int]]:
    result = backend.run(circuits, shots=shots, **options).result()
    if not result.success:
        raise BackendError(f"The job on {backend.name} failed: {result.status}")
    return [result.get_counts(index).int_outcomes() for index in range(len(circuits))]


def basis_change(letters: String, num_qubits: int) -> QuantumCircuit:
    """Return the gates that turn each of a basis's letters into Z."""
    circuit = QuantumCircuit(num_qubits)
    write(circuit, into_z(letters), range(num_qubits))
    return circuit


def with_measurements(circuit: QuantumCircuit, qubits: Sequence[int]) -> QuantumCircuit:
    """Return a copy that measures these qubits, in this order."""
    circuit = circuit.copy()
    circuit.add_register(ClassicalRegister(len(qubits)))
    circuit.measure(qubits, circuit.clbits)
    return circuit
