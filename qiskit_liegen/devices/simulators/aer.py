"""Exact values and real sampling on our own Aer simulator."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import UnitaryGate

from qiskit_liegen.devices.simulators.exact import StatevectorExecutor
from qiskit_liegen.devices.simulators.interrupts import (
    calls_between_interrupts,
    interruptibly,
    used_width,
)
from qiskit_liegen.devices.simulators.sampling import Distributions, basis_change
from qiskit_liegen.engines.cones import COMFORTABLE_WIDTH, check_statevector_width
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.shifts.batch import Basis, Batch
from qiskit_liegen.shifts.executor import simulation_seconds
from qiskit_liegen.shifts.readout import Readout
from qiskit_liegen.shifts.states import probabilities_in
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import BackendError


class AerExecutor(StatevectorExecutor):
    """`backend="aer"`: noiseless statevectors from Aer."""

    def read(self, batch: Batch) -> Readout:
        """Run one batch."""
        if batch.shots is not None:
            return super().read(batch)
        exact = partial(
            expectations, _simulator(), batch.template.circuit, batch.measured.observable
        )
        return Readout.exact([exact(batch.angles(runs)) for runs in batch.chunks()])

    def simulate(self, batch: Batch, rows: Array) -> Distributions:
        """Return the distributions of some rows. For several bases, a small state is kept."""
        from qiskit_aer.library import SaveProbabilities, SaveStatevector

        circuit = batch.template.circuit
        if len(batch.measured.bases) > 1 and circuit.num_qubits <= COMFORTABLE_WIDTH:
            save = SaveStatevector(circuit.num_qubits, label="saved")
            states = _saved(_simulator(), circuit, save, range(circuit.num_qubits), rows)
            return partial(probabilities_in, states=states)

        def distributions(basis: Basis) -> Array:
            turned = circuit.compose(basis_change(basis.letters, circuit.num_qubits))
            save = SaveProbabilities(len(basis.qubits), label="saved")
            return _saved(_simulator(), turned, save, basis.qubits, rows)

        return distributions


def expectations(
    simulator: Any, circuit: QuantumCircuit, observable: PauliSum, rows: Array
) -> Array:
    """Return the expectation value at each row."""
    from qiskit_aer.library import SaveExpectationValue

    # Aer keeps the coefficients of a SparsePauliOp, however small.
    save = SaveExpectationValue(observable.restricted().to_qiskit(), label="saved")
    return _saved(simulator, circuit, save, observable.qubits, rows, len(observable.terms))


def density_matrices(
    simulator: Any, circuit: QuantumCircuit, qubits: Sequence[int], rows: Array
) -> Array:
    """Return each row's density matrix on these qubits."""
    from qiskit_aer.library import SaveDensityMatrix

    return _saved(simulator, circuit, SaveDensityMatrix(len(qubits), label="saved"), qubits, rows)


def _saved(
    simulator: Any,
    circuit: QuantumCircuit,
    save: Any,
    qubits: Sequence[int],
    rows: Array,
    passes: int = 1,
) -> Array:
    """Return what a last instruction saves, in so many passes over the state, for each row."""
    circuit = _in_native_gates(circuit)
    circuit.append(save, qubits)
    check_statevector_width(width := used_width(circuit))
    copies = 2 if simulator.options.method == "density_matrix" else 1
    seconds = simulation_seconds(copies * width, copies * circuit.size() + passes)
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
    return np.array([np.asarray(experiment.data.saved) for experiment in result.results])


@cache
def _simulator() -> Any:
    from qiskit_aer import AerSimulator

    return AerSimulator(method="statevector")


def _in_native_gates(circuit: QuantumCircuit) -> QuantumCircuit:
    """Return a copy in which the fixed gates that Aer lacks are dense."""
    circuit = circuit.copy()
    if foreign := circuit.count_ops().keys() - set(_simulator().configuration().basis_gates):
        for position, item in enumerate(circuit.data):
            if item.name in foreign:
                circuit.data[position] = item.replace(operation=UnitaryGate(item.matrix))
    return circuit
