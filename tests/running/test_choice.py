import pytest

import qiskit_liegen as lg
from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.observables import read_observables
from qiskit_liegen.engines.choice import exact_engine
from qiskit_liegen.engines.engine import Task


@pytest.mark.parametrize(("width", "method"), [(3, "statevector"), (22, "contraction")])
def test_an_engine_that_fits_gives_way_to_a_quicker_one(width, method):
    """A chain's cones have 3 qubits or so, whatever the size of its statevector."""
    fields = [f"X{qubit}" for qubit in range(width)]
    bonds = [f"Z{qubit} Z{qubit + 1}" for qubit in range(width - 1)]
    reading = read_circuit(lg.evolution_circuit(fields + bonds))
    task = Task(reading, read_observables(reading, " + ".join(fields)))
    assert exact_engine("statevector", task, rows=10).method == "statevector"
    assert exact_engine("auto", task, rows=10).method == method
