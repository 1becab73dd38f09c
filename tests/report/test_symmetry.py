"""Weights that are held at zero have no gradient there, and their gates can go at no loss."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector, library
from qiskit.quantum_info import SparsePauliOp, Statevector

import qiskit_liegen as lg
from qiskit_liegen.circuits.states import read_with_state
from qiskit_liegen.report.symmetry import held_at_zero
from tests import workloads as w


def test_uccsd_loses_just_the_weights_without_a_gradient():
    problem = w.WORKLOADS["UCCSD H4"]()
    circuit, energy = problem.circuit, problem.observable
    report = lg.analyze(circuit, energy)
    names = report.to_dict()["trainability"]["held_at_zero"]
    is_held = np.array([parameter.name in names for parameter in circuit.parameters])
    values = np.random.default_rng(0).normal(size=26) * ~is_held
    assert is_held.sum() == 12
    assert ((np.abs(lg.gradient(circuit, energy, values).value) < 1e-12) == is_held).all()
    (item,) = report.advice
    assert item.circuit.num_parameters == 14 and item.after.value < 0.6 * item.before.value
    whole = lg.minimize(circuit, energy, initial=np.full(26, 0.03), progress=False)
    smaller = lg.minimize(item.circuit, item.observable, initial=np.zeros(14), progress=False)
    assert smaller.value.value == pytest.approx(whole.value.value, abs=1e-6)


def test_a_saddle_is_named_but_its_gates_stay():
    # The ground state is in the other sector of Z0 Z1, and only the single rotations lead there.
    report = lg.analyze(["X0 Y1", "Y0", "Y1"], "3 Z0 Z1 + 0.5 Z0 + X0 X1")
    assert len(report.trainability.get("held_at_zero").value) == 2
    assert not any("symmetry" in item.text for item in report.advice)


def test_random_circuits_have_no_gradient_in_their_held_weights():
    rng, found = np.random.default_rng(0), 0

    def string():
        return "".join(rng.choice(list("IIXYZ"), 4))

    for _ in range(60):
        circuit, weights = QuantumCircuit(4), ParameterVector("t", 5)
        for weight in [*weights, weights[0]]:
            angle = weight + (0.3 if rng.random() < 0.1 else 0)
            for _ in range(rng.integers(1, 3)):
                circuit.append(library.PauliEvolutionGate(SparsePauliOp(string()), angle), range(4))
            gate = (library.HGate(), library.CXGate(), library.TGate())[rng.integers(3)]
            circuit.append(gate, rng.permutation(4)[: gate.num_qubits].tolist())
        state = np.zeros(16)
        state[rng.choice(16, 2, replace=False)] = [0.6, 0.8] if rng.random() < 0.5 else [1, 0]
        observable = SparsePauliOp([string(), string()], [1, 0.7])
        ir = read_with_state(circuit, state)
        held = held_at_zero(ir, ir.observable(observable), range(5))
        values = rng.normal(size=5)
        values[held] = 0
        for step in 1e-5 * np.eye(5)[held]:
            ends = (circuit.assign_parameters(values + sign * step) for sign in (1, -1))
            up, down = (Statevector(state).evolve(e).expectation_value(observable) for e in ends)
            assert abs(up - down) < 1e-12
        found += len(held)
    assert found > 10


def test_a_gate_that_breaks_the_symmetry_frees_the_others():
    def held(generators):
        return lg.analyze(generators, "Z0 + X0 X1").trainability.get("held_at_zero")

    assert len(held(["X0 Y1", "Y0", "Y1"]).value) == 2
    assert held(["X0 Y1 + Y1", "Y0", "Y1"]) is None
