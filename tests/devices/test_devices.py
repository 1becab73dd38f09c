"""Compiling for a device, and the rehearsal under its noise."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import library
from qiskit.primitives import BackendEstimatorV2
from qiskit.providers.basic_provider import BasicSimulator
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime import Estimator
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qiskit_liegen as lg
from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.synthesis.template import exact_template
from qiskit_liegen.devices.compiling import forms
from qiskit_liegen.devices.compiling import placement as isa
from qiskit_liegen.devices.compiling.target import widened
from qiskit_liegen.devices.simulators import fake as simulated
from qiskit_liegen.operators.convert import as_operator
from qiskit_liegen.running.backends import connect
from qiskit_liegen.support.errors import AccuracyError, BackendError
from tests.twins import paper_model, random_circuit, random_sum, true_gradient, true_value

VALUES = np.linspace(0.3, 2, 6)


@pytest.mark.parametrize("seed", range(3))
def test_the_papers_model_needs_at_most_7_cz(seed):
    for gradient in (False, True):
        cost = lg.cost(paper_model(seed), "IIZ", VALUES, backend="fake_fez", gradient=gradient)
        assert 0 < cost.two_qubit_gates <= 7


def test_layers_can_be_kept():
    assert (
        lg.cost(paper_model(), "IIZ", VALUES, backend="fake_fez", keep_layers=True).two_qubit_gates
        > 150
    )


@pytest.mark.parametrize("keep_layers", [False, True])
@pytest.mark.parametrize(
    ("device", "width"),
    [("fake_fez", 3), ("fake_sherbrooke", 2), ("fake_manila", 4), ("fake_fez", 6)],
)
def test_every_compiled_row_has_the_intended_value(device, width, keep_layers):
    rng, target = np.random.default_rng(width), connect(device).device().target
    template, observable = (
        exact_template(read_circuit(random_circuit(rng, width))),
        random_sum(rng, width),
    )
    placement = isa.Placement(template.circuit, target, keep_layers=keep_layers)
    rows = template.angles(np.vstack([rng.normal(size=(3, 4)), np.zeros(4)]))[[0, 1, 3, 2, 0]]
    found = {}
    for compiled in placement.compiled(rows):
        widened(compiled.circuit, placement.qubits, target)
        measured = as_operator(observable).placed(compiled.ends, len(placement.qubits)).to_qiskit()
        found |= {
            run: true_value(compiled.circuit, measured, angles)
            for run, angles in zip(compiled.runs, compiled.angles, strict=True)
        }
    expected = [true_value(template.circuit, observable, row) for row in rows]
    np.testing.assert_allclose([found[run] for run in range(5)], expected, atol=1e-4)


def test_both_checks_can_fail(monkeypatch):
    off_the_map = QuantumCircuit(2)
    off_the_map.cx(0, 1)
    with pytest.raises(BackendError, match="no cx"):
        widened(off_the_map, [0, 4], FakeManilaV2().target)
    monkeypatch.setattr(forms, "with_standard_gates", lambda circuit: circuit.inverse())
    with pytest.raises(AccuracyError, match="changed the state"):
        lg.cost(paper_model(), "IIZ", VALUES, backend="fake_manila", keep_layers=True)


@pytest.mark.parametrize("density_qubits", [9, 0])
def test_the_rehearsal_agrees_with_the_full_noise_model(monkeypatch, density_qubits):
    monkeypatch.setattr(simulated, "MAX_DENSITY_MATRIX_QUBITS", density_qubits)
    device, circuit, shots = FakeManilaV2(), paper_model(), 100_000
    estimate = lg.expectation(circuit, "IIZ", VALUES, backend=device, shots=shots, seed=0)
    template = exact_template(read_circuit(circuit))
    placement = isa.Placement(template.circuit, device.target, keep_layers=False)
    (compiled,) = placement.compiled(template.angles(VALUES[None]))
    full = QuantumCircuit(5, 1).compose(
        compiled.circuit.assign_parameters(compiled.angles[0]), placement.qubits
    )
    full.measure(placement.qubits[compiled.ends[0]], 0)
    counts = (
        AerSimulator.from_backend(device)
        .run(full, shots=shots, seed_simulator=1)
        .result()
        .get_counts()
    )
    assert estimate.value == pytest.approx(
        (counts["0"] - counts["1"]) / shots, abs=6 * estimate.std_error
    )
    assert true_value(circuit, "IIZ", VALUES) - estimate.value > 20 * estimate.std_error


@pytest.mark.parametrize(
    "backend",
    [
        AerSimulator(),
        BasicSimulator(),
        GenericBackendV2(
            4, ["rz", "sx", "ecr"], coupling_map=[[0, 1], [2, 1], [2, 3]], noise_info=False, seed=0
        ),
        BackendEstimatorV2(backend=AerSimulator()),
    ],
    ids=lambda backend: type(backend).__name__,
)
def test_any_backend_samples(backend):
    circuit, observable = (
        lg.model_circuit(["XYI + 0.5 ZIX + 0.3 IXZ"]),
        SparsePauliOp(["IIZ", "XYI", "ZIZ"]),
    )
    estimate = lg.gradient(circuit, observable, [0.3, 0.8], backend=backend, shots=4096, seed=0)
    assert np.all(
        np.abs(estimate.value - true_gradient(circuit, observable, [0.3, 0.8]))
        < 4.5 * estimate.std_error
    )


def test_a_fake_device_is_priced_seeded_and_never_refused():
    how = {"backend": Estimator(FakeManilaV2()), "shots": 10**6, "max_qpu_seconds": 1}
    circuit = lg.evolution_circuit("X")
    assert lg.cost(circuit, "Z", [0.3], **how).qpu_seconds > 350
    first, second = (lg.expectation(circuit, "Z", [0.3], seed=1, **how) for _ in range(2))
    assert first.value == second.value
    assert lg.expectation(circuit, "Z", [0.3], backend="fake_manila").shots == 1024
    assert lg.cost(circuit, "Z", [0.3], gradient=True, shots=100) == lg.Cost(2, 100)


def test_a_circuit_transpiled_for_the_device():
    circuit = library.real_amplitudes(3, reps=1)
    compiled = transpile(circuit, connect("fake_fez").device(), seed_transpiler=0)
    estimate = lg.expectation(compiled, "ZIZ", VALUES, backend="fake_fez", shots=10**5, seed=0)
    assert estimate.value == pytest.approx(true_value(circuit, "ZIZ", VALUES), abs=0.05)


def test_bad_devices():
    with pytest.raises(ValueError, match="closest are fake_fez"):
        lg.cost(paper_model(), "IIZ", VALUES, backend="fake_fezz")
    with pytest.raises(lg.LimitError, match="device has 5"):
        lg.cost(lg.evolution_circuit("X" * 6), "Z0", [1], backend="fake_manila")


def test_a_transpiled_circuit_keeps_its_qubits():
    device = FakeManilaV2()
    for qubit in (2, 3):  # Their readout errors are 10% and 1%.
        circuit = transpile(lg.evolution_circuit("X"), device, initial_layout=[qubit])
        estimate = lg.expectation(circuit, "Z", [0], backend=device, shots=10**6, seed=0)
        assert estimate.value == pytest.approx(
            1 - 2 * device.target["measure"][qubit,].error, abs=0.003
        )


def test_a_device_with_two_kinds_of_directed_gate():
    assert (
        lg.cost(
            library.efficient_su2(3, reps=1), "ZZZ", np.ones(12), backend="fake_cairo"
        ).two_qubit_gates
        == 2
    )
