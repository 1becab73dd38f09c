"""One noisy evaluation of the paper's model on fake_fez.

Goals: 10 times faster than Aer's `EstimatorV2.from_backend`, and agreement with sampling the same
circuit under the device's full noise model.
"""

import numpy as np
from harness import clear_caches, compare, timed
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import EstimatorV2
from qiskit_ibm_runtime.fake_provider import FakeFez

import qiskit_liegen as lg
from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.synthesis.template import exact_template
from qiskit_liegen.devices.compiling.placement import Placement
from qiskit_liegen.operators.convert import as_operator
from qiskit_liegen.studies.experiments.paper_model import random_generators

SHOTS = 200_000
model = lg.model_circuit(random_generators(3, 5, 10, np.random.default_rng(0)))
values = np.linspace(0.3, 2, 6)

ours, estimate = timed(
    lambda: lg.expectation(model, "IIZ", values, backend="fake_fez", shots=SHOTS, seed=0),
    3,
    before=clear_caches,
)

# Aer gets our compiled circuit for nothing.
device, template = FakeFez(), exact_template(read_circuit(model))
placement = Placement(template.circuit, device.target, keep_layers=False)
(compiled,) = placement.compiled(template.angles(values[None]))
circuit = QuantumCircuit(device.num_qubits)
circuit.compose(
    compiled.circuit.assign_parameters(compiled.angles[0]), placement.qubits, inplace=True
)
qubit = placement.qubits[compiled.ends[0]]
observable = as_operator(f"Z{qubit}", num_qubits=device.num_qubits).to_qiskit()
theirs, _ = timed(lambda: EstimatorV2.from_backend(device).run([(circuit, observable)]).result(), 1)
compare(
    f"a noisy value, {circuit.count_ops()['cz']} CZ", ours, "EstimatorV2.from_backend", theirs, 10
)

measured = QuantumCircuit(device.num_qubits, 1).compose(circuit)
measured.measure(qubit, 0)
counts = (
    AerSimulator.from_backend(device)
    .run(measured, shots=SHOTS, seed_simulator=0)
    .result()
    .get_counts()
)
full = (counts["0"] - counts["1"]) / SHOTS
print(
    f"ours {estimate}; full noise model {full:.4f}; no noise {lg.expectation(model, 'IIZ', values)}"
)
assert abs(estimate.value - full) < 4 * 2**0.5 * estimate.std_error
