"""Where the subspace is too large to follow, the floor is that of the gates' basis states."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, library
from qiskit.quantum_info import SparsePauliOp

import qiskit_liegen as lg
from qiskit_liegen.circuits.amplitudes import Amplitudes
from qiskit_liegen.expressivity.reach import reachable
from tests import workloads as w


@pytest.fixture
def only_floors(monkeypatch):
    def refuse(*_, **__):
        raise lg.LimitError("Not this way.")

    monkeypatch.setattr(reachable, "StringSubspace", refuse)
    monkeypatch.setattr(reachable, "SampledSubspace", refuse)


def exchanges(width):
    circuit = QuantumCircuit(width)
    for parity, angle in enumerate(map(Parameter, "ab")):
        for qubit in range(parity, width, 2):
            for gate in (circuit.rxx, circuit.ryy, circuit.rzz):
                gate(angle, qubit, (qubit + 1) % width)
    return circuit


def test_a_heisenberg_ring_of_16_has_its_known_ground_energy():
    energy = w.ring(16).bonds("XX", "YY", "ZZ")
    found = lg.reachable(exchanges(16), energy, state="01" * 8)
    assert found.lowest == pytest.approx(4 * -7.1422963606, abs=1e-8)
    assert (found.basis_states, found.dimension, found.is_attained) == (12870, None, False)
    report = lg.analyze(exchanges(16), energy, state="01" * 8, max_seconds=1)
    assert report.reach.get("lowest").text == "≥ -28.569186"
    assert report.to_dict()["reach"]["marks"]["lowest"] == "lower bound"


@pytest.mark.parametrize(
    ("change", "ones"),
    [
        (lambda circuit: None, [1]),
        (lambda circuit: circuit.swap(0, 3), [1]),
        (lambda circuit: circuit.x(0), range(7)),
        (lambda circuit: circuit.h(0), range(7)),
        (lambda circuit: circuit.rxx(1e-9 * Parameter("c"), 0, 1), [1, 3, 5]),
    ],
)
def test_the_sector_is_closed_under_every_gate(only_floors, change, ones):
    circuit = exchanges(6)
    change(circuit)
    energy = w.ring(6).bonds("XX", "YY", "ZZ") + 0.3 * w.ring(6).sites("Z")
    kept = [state for state in range(64) if state.bit_count() in ones]
    found = lg.reachable(circuit, energy, state="000001")
    assert found.basis_states == len(kept)
    assert found.lowest == pytest.approx(np.linalg.eigvalsh(energy.to_matrix()[kept][:, kept])[0])


def test_a_lowest_eigenvalue_of_zero_is_not_missed(only_floors):
    # On seven ones among twelve, this is 2 + Z0 + Z1, though it has no identity part.
    counting = SparsePauliOp.from_sparse_list([("Z", [q], -1) for q in range(2, 12)], 12)
    assert lg.reachable(exchanges(12), counting, state="0" * 5 + "1" * 7).lowest == 0


def test_a_report_does_not_turn_a_long_vector_into_gates(monkeypatch):
    vector = np.random.default_rng(0).normal(size=2**11)
    arguments = library.efficient_su2(11, reps=1), "Z0 Z1 + X0"
    options = {"state": vector / np.linalg.norm(vector), "max_seconds": 0.5}
    circuits = lg.cost(*arguments, np.ones(44), gradient=True, shots=1024).circuits
    monkeypatch.setattr(Amplitudes, "turns", None)
    found = lg.analyze(*arguments, **options).to_dict()
    assert found["reach"]["lowest"] == pytest.approx(-(2**0.5))
    assert found["trainability"]["loss_variance"] > 0
    assert found["cost"]["circuits"] == circuits
    assert found["cost"]["marks"]["two_qubit_gates"] == "lower bound"
