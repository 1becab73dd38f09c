"""Saved models that hold projectors, vectors and amplitude encodings."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import real_amplitudes
from qiskit.quantum_info import SparseObservable, random_statevector

import qiskit_liegen as lg

POINTS = np.linspace(0.1, 1, 4)[:, None]


def model(width):
    circuit = QuantumCircuit(width)
    circuit.ry(Parameter("x"), 0)
    circuit.rx(Parameter("w"), 1)
    return circuit


def check_round_trip(path, circuit, observable, x, **options):
    y = np.linspace(0, 1, len(x))
    fitted = lg.fit(circuit, observable, x, y, inputs="x", steps=2, seed=0, **options)
    expected = fitted.predict(x)
    assert np.ptp(expected) > 1e-6
    for _ in range(2):
        fitted.save(path / "model.json")
        fitted = lg.Fit.load(path / "model.json")
        np.testing.assert_allclose(fitted.predict(x), expected, rtol=1e-12)


@pytest.mark.parametrize(
    "observable",
    [
        0.5 - 2 * lg.projector("0" * 29 + "+") + SparseObservable("Z" + "0" * 28 + "1"),
        lg.projector(random_statevector(16, 0).data),
    ],
)
def test_a_projector(tmp_path, observable):
    check_round_trip(tmp_path, model(observable.num_qubits), observable, POINTS)


@pytest.mark.parametrize("width", [3, 17])
def test_a_vector_as_the_state(tmp_path, width):
    state = random_statevector(2**width, 0).data
    check_round_trip(tmp_path, model(width), "Z0 Z1", POINTS, state=state)


def test_an_amplitude_encoding(tmp_path):
    library = pytest.importorskip("qiskit_machine_learning.circuit.library")
    circuit = library.raw_feature_vector(8).compose(real_amplitudes(3, reps=1))
    check_round_trip(tmp_path, circuit, "Z0", np.random.default_rng(0).normal(size=(4, 8)))
