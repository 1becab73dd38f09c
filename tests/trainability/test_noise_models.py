"""Variances under a caller's own Pauli noise, against Aer's density matrices."""

from itertools import product

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, amplitude_damping_error, depolarizing_error, pauli_error

import qiskit_liegen as lg

OBSERVABLE = SparsePauliOp(["IZZ", "XII"], [1, 0.6])


def model_of(strength):
    model = NoiseModel()
    model.add_all_qubit_quantum_error(depolarizing_error(strength, 2), ["cx", "cz", "cp"])
    model.add_all_qubit_quantum_error(pauli_error([("X", strength), ("I", 1 - strength)]), "id")
    model.add_quantum_error(pauli_error([("ZX", strength), ("II", 1 - strength)]), "rzz", [2, 0])
    model.add_quantum_error(depolarizing_error(strength, 1), "ry", [1])
    return model


def circuit_of(*, is_clifford):
    circuit, angles = QuantumCircuit(3), ParameterVector("w", 3)
    circuit.h(2)
    circuit.ry(angles[0], 0)
    circuit.ry(angles[1], 1)
    circuit.id([0, 1])
    circuit.cx(0, 1)
    if not is_clifford:
        circuit.t(1)
        circuit.cp(0.7, 1, 0)
    circuit.rzz(angles[2], 2, 0)
    circuit.cz(0, 1)  # It commutes with the observable, and its noise still counts.
    return circuit


def true_variance(circuit, model):
    """Each angle has the frequencies 0 and ±1, so three points of each give exact moments."""
    saving = circuit.copy()
    saving.save_expectation_value(OBSERVABLE, range(3))
    points = product(2 * np.pi * np.arange(3) / 3, repeat=3)
    bound = [saving.assign_parameters(point) for point in points]
    result = AerSimulator(method="density_matrix", noise_model=model).run(bound).result()
    return np.var([result.data(k)["expectation_value"] for k in range(len(bound))])


@pytest.mark.parametrize("strength", [0, 0.02, 0.2])
def test_a_sweep_of_the_strength_is_exact(strength):
    circuit, model = circuit_of(is_clifford=True), model_of(strength)
    found = lg.sampled_variance(circuit, OBSERVABLE, backend=AerSimulator(noise_model=model))
    assert found.loss.is_exact
    assert found.loss.value == pytest.approx(true_variance(circuit, model), rel=1e-9)


def test_trajectories_take_gates_that_are_not_clifford():
    circuit, model = circuit_of(is_clifford=False), model_of(0.1)
    backend = AerSimulator(noise_model=model)
    found = lg.sampled_variance(circuit, OBSERVABLE, backend=backend, samples=20_000, seed=0).loss
    truth = true_variance(circuit, model)
    assert abs(found.value - truth) < 4 * found.std_error < 0.2 * truth


def test_readout_errors_shrink_each_term():
    circuit, model = QuantumCircuit(1), NoiseModel()
    circuit.ry(ParameterVector("w", 1)[0], 0)
    model.add_all_qubit_readout_error([[0.9, 0.1], [0.1, 0.9]])
    model.add_all_qubit_quantum_error(depolarizing_error(0.3, 1), "measure")
    found = lg.sampled_variance(circuit, "Z", backend=AerSimulator(noise_model=model))
    assert found.loss.value == pytest.approx((0.8 * 0.7) ** 2 / 2)


def test_other_noise_is_refused():
    damping, lopsided = NoiseModel(), NoiseModel()
    damping.add_all_qubit_quantum_error(amplitude_damping_error(0.1), "ry")
    lopsided.add_all_qubit_readout_error([[1, 0], [0.1, 0.9]])
    for model in damping, lopsided:
        with pytest.raises(lg.InputError, match="Pauli error"):
            backend = AerSimulator(noise_model=model)
            lg.sampled_variance(circuit_of(is_clifford=True), OBSERVABLE, backend=backend)
