"""Exact values and real sampling on our own Aer simulator."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import UnitaryGate

from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.circuits.synthesis.template import Template
from qiskit_liegen.devices.simulators.interrupts import calls_between_interrupts, interruptibly
from qiskit_liegen.devices.simulators.sampling import (
    Measurement,
    basis_change,
    sampled,
    tallies_from_probabilities,
)
from qiskit_liegen.engines.cones import COMFORTABLE_WIDTH, check_statevector_width
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.shifts.executor import (
    Batch,
    Executor,
    Readout,
    Tally,
    cone_templates,
    simulation_seconds,
)
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import BackendError


class AerExecutor(Executor):
    """`backend="aer"`: noiseless statevectors.

    Args:
        comfortable_width: A wider circuit is split by the observable's terms where that helps.
    """

    gives_outcomes = True

    def __init__(
        self, rng: np.random.Generator, comfortable_width: int = COMFORTABLE_WIDTH
    ) -> None:
        self.rng, self.comfortable_width = rng, comfortable_width

    def compile(self, ir: CircuitIR, observable: PauliSum) -> list[tuple[Template, PauliSum]]:
        """Return the light cones of the observable's parts."""
        return cone_templates(ir, observable, self.comfortable_width)

    def run(self, batches: Sequence[Batch]) -> list[Readout]:
        """Run the batches."""
        readouts = []
        for batch in batches:
            parts = [(runs, self._read(batch, batch.angles(runs))) for runs in batch.chunks()]
            readouts.append(Readout.gathered(len(batch), parts))
        return readouts

    def outcomes(self, batch: Batch) -> Iterator[Tally]:
        """Measure the qubits of a batch's one string of Z."""
        return self._draw(
            batch, batch.angles(), Measurement(batch.observable, batch.observable.qubits)
        )

    def _read(self, batch: Batch, rows: Array) -> Readout:
        if batch.shots is None:
            found = expectations(_simulator(), batch.template.circuit, batch.observable, rows)
            return Readout.exact(found)
        return sampled(batch.observable, len(rows), batch.shots, partial(self._draw, batch, rows))

    def _draw(self, batch: Batch, rows: Array, measurement: Measurement) -> Iterator[Tally]:
        circuit = batch.template.circuit
        check_statevector_width(circuit.num_qubits)
        rotated = circuit.compose(basis_change(measurement.basis, circuit.num_qubits))
        simulate = partial(probabilities, _simulator(), rotated, measurement.qubits)
        return tallies_from_probabilities(simulate, measurement, rows, batch.shots, self.rng)


def expectations(
    simulator: Any, circuit: QuantumCircuit, observable: PauliSum, rows: Array
) -> Array:
    """Return the expectation value at each row."""
    from qiskit_aer.library import SaveExpectationValue

    circuit = _in_native_gates(circuit)
    # Aer keeps the coefficients of a SparsePauliOp, however small.
    save = SaveExpectationValue(observable.restricted().to_qiskit(), label="saved")
    circuit.append(save, observable.qubits)
    return _saved(simulator, circuit, rows, passes=len(observable.terms))


def probabilities(
    simulator: Any, circuit: QuantumCircuit, qubits: tuple[int, ...], rows: Array
) -> Array:
    """Return each row's distribution of outcomes on these qubits."""
    from qiskit_aer.library import SaveProbabilities

    circuit = _in_native_gates(circuit)
    circuit.append(SaveProbabilities(len(qubits), label="saved"), qubits)
    return _saved(simulator, circuit, rows, passes=1)


def _saved(simulator: Any, circuit: QuantumCircuit, rows: Array, *, passes: int) -> Array:
    """Return what the circuit saves, in so many passes over the state, for each row."""
    copies = 2 if simulator.options.method == "density_matrix" else 1
    seconds = simulation_seconds(copies * circuit.num_qubits, copies * circuit.size() + passes)
    if not circuit.num_parameters:  # Aer fails on several rows with no parameters.
        once = interruptibly(partial(_simulate, simulator, circuit, rows[:1]), seconds)
        return once.repeat(len(rows), axis=0)
    step = calls_between_interrupts(seconds)
    chunks = (rows[start : start + step] for start in range(0, len(rows), step))
    return np.concatenate(
        [interruptibly(partial(_simulate, simulator, circuit, chunk), seconds) for chunk in chunks]
    )


def _simulate(simulator: Any, circuit: QuantumCircuit, rows: Array) -> Array:
    columns = np.ascontiguousarray(rows.T)
    binds = [dict(zip(circuit.parameters, columns, strict=True))] if len(columns) else None
    result = simulator.run(
        circuit, parameter_binds=binds, shots=1, runtime_parameter_bind_enable=True
    ).result()
    if not result.success:
        raise BackendError(f"Aer failed: {result.status}")
    return np.array([experiment.data.saved for experiment in result.results])


@cache
def _simulator() -> Any:
    from qiskit_aer import AerSimulator

    return AerSimulator(method="statevector")


def _in_native_gates(circuit: QuantumCircuit) -> QuantumCircuit:
    """Return a copy in which the fixed gates that Aer lacks are dense."""
    check_statevector_width(circuit.num_qubits)
    circuit = circuit.copy()
    if foreign := circuit.count_ops().keys() - set(_simulator().configuration().basis_gates):
        for position, item in enumerate(circuit.data):
            if item.name in foreign:
                circuit.data[position] = item.replace(operation=UnitaryGate(item.matrix))
    return circuit
