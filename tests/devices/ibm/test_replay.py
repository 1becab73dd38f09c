"""A journal replays what each evaluation returned, whatever a later version would plan."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

import qiskit_liegen as lg
from qiskit_liegen.devices.ibm.journal import Journal
from qiskit_liegen.shifts.engine import ShiftEngine
from tests.test_stored import restore_journal

DEVICE = {"backend": "least_busy", "shots": 256, "run": "kept"}


def test_a_replay_needs_no_planner(ibm, monkeypatch):
    def calls():
        circuit = lg.evolution_circuit(["X0 + Z0 Z1", "Y1"])
        gradient = lg.gradient(circuit, ["Z0", "X1"], [0.5, 0.2], **DEVICE)
        lowest = lg.minimize(circuit, "Z0", steps=2, optimizer="spsa", **DEVICE)
        return [*gradient.value.flat, *gradient.std_error.flat, gradient.shots, *lowest.weights]

    first, sent = calls(), len(ibm.jobs)
    monkeypatch.delattr(ShiftEngine, "evaluate")
    monkeypatch.setattr("qiskit_liegen.learning.starts.minima.search", None)
    assert calls() == first
    assert len(ibm.jobs) == sent > 0


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE holds SET checksum = checksum + 1",
        "UPDATE calls SET key = 'of a circuit that was read in another way'",
    ],
)
def test_an_old_call_with_another_plan_is_not_paid_for_again(ibm, change):
    restore_journal("journal-2-calls.sql")
    with closing(sqlite3.connect(Journal().path)) as database, database:
        database.execute(change)
    model = lg.model_circuit(["XY + 0.5 ZI + 0.3 IX", "ZZ"])
    how = {"backend": "ibm_small", "shots": 640, "run": "kept"}
    with pytest.raises(lg.BackendError, match="liegen jobs show"):
        lg.gradient(model, "ZI - 0.5 IZ + 0.7 XY + 3", [0.3, 0.8, -0.4], **how)
    assert not ibm.jobs


def test_a_prepared_circuit_runs_on_a_device(ibm):
    circuit = lg.evolution_circuit(["Y0 / 2", "Y1 / 2"])
    prepared = lg.prepare(circuit, ["Z0", "Z1"], state="01", backend="least_busy", shots=4000)
    assert not ibm.jobs and prepared.cost([1.0, 2.0], gradient=True).jobs > 0
    np.testing.assert_allclose(prepared([1.0, 2.0]).value, np.cos([1, 2]) * [-1, 1], atol=0.1)
    np.testing.assert_allclose(prepared.vjp([1, 2], [1, 2]), np.sin([1, 2]) * [1, -2], atol=0.2)


def test_a_projector_is_measured_on_a_device(ibm):
    circuit, angles = QuantumCircuit(5), ParameterVector("t", 5)
    for qubit, angle in enumerate(angles):
        circuit.ry(angle, qubit)
    found = lg.expectation(circuit, lg.projector("00000"), np.full(5, 0.6), **DEVICE)
    assert abs(found.value - np.cos(0.3) ** 10) < 5 * found.std_error < 0.25
    for label, chance in ("+++++", ((1 + np.sin(0.6)) / 2) ** 5), ("++++-", 0.082):
        found = lg.expectation(circuit, lg.projector(label), np.full(5, 0.6), **DEVICE)
        assert found.value == pytest.approx(chance, abs=0.1)
