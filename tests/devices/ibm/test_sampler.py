"""Bitstrings through IBM's Sampler, and several bases and observables in one job."""

import tracemalloc

import numpy as np
import pytest
from ibm_quantum_schemas.common import CompressedTensorModel
from ibm_quantum_schemas.executor.version_2_0 import QuantumProgramResultModel
from qiskit import QuantumCircuit
from qiskit_ibm_runtime import QiskitRuntimeService, Sampler

import qiskit_liegen as lg
from qiskit_liegen.devices.ibm.results import read_result
from qiskit_liegen.devices.prices import packing
from tests.stand_in import decode_program, executions

CIRCUIT = lg.evolution_circuit(["X0 / 2", "X1 X2 / 2"])
DEVICE = {"backend": "ibm_small"}


@pytest.mark.parametrize("options", [None, {"twirling": {"enable_measure": True}}], ids=str)
def test_samples_cost_what_was_quoted_and_replay(ibm, options):
    rows, how = [[np.pi, 0], [0, np.pi], [1, 1]], DEVICE | {"shots": 100, "options": options}
    found = lg.sample(CIRCUIT, rows, qubits=[2, 0, 1], run="kept", **how)
    assert found[0].get_counts() == {"010": 100} and found[1].get_counts() == {"101": 100}
    (job,), quote = ibm.jobs.values(), lg.cost(CIRCUIT, None, rows, **how)
    assert (executions(job), job["cost"]) == (quote.shots, quote.reserved_seconds)
    assert job["params"]["quantum_program"]["semantic_role"].startswith("sampler")
    assert lg.sample(CIRCUIT, rows, qubits=[2, 0, 1], run="kept", **how) == found
    assert len(ibm.jobs) == 1


def test_samples_keep_to_the_budget(ibm):
    with pytest.raises(lg.BudgetError, match=r"shots=\d+ would fit"):
        lg.sample(CIRCUIT, [1, 1], shots=10**6, **DEVICE)
    assert not ibm.jobs


def test_probabilities_whose_shots_take_several_jobs(ibm, monkeypatch):
    monkeypatch.setattr(packing, "MAX_JOB_SHOTS", 1500)
    found = lg.probabilities(CIRCUIT, [1.0, 2.0], shots=2000, **DEVICE)
    truth = lg.probabilities(CIRCUIT, [1.0, 2.0]).value
    assert np.all(np.abs(found.value - truth) < 4 * found.std_error)
    assert found.shots == 2000 and len(ibm.jobs) == 2


def test_a_callers_sampler_runs_each_row_of_a_circuit_without_angles(ibm):
    sampler = Sampler(QiskitRuntimeService().backend("ibm_small"))
    found = lg.sample(QuantumCircuit(2), np.zeros((2, 0)), state="10", shots=1, backend=sampler)
    assert found.shape == (2,) and found.get_counts() == {"10": 2}


def test_cvar_trains(ibm):
    how = {"shots": 256, "steps": 2, "initial": [2.0], "seed": 0, "learning_rate": 0.4}
    found = lg.minimize(lg.evolution_circuit("X / 2"), "Z", cvar=0.95, **DEVICE, **how)
    assert found.weights[0] > 2.4 and found.value.value < -0.7


def test_bases_and_observables_share_one_circuit_of_one_job(ibm):
    observables = ["Z0 + 0.01 Y0 + 0.01 X1", "Z0 Z1", "3 Z2 - X1 Y2"]
    found = lg.expectation(CIRCUIT, observables, [1.0, 2.0], shots=1024, **DEVICE)
    truth = lg.expectation(CIRCUIT, observables, [1.0, 2.0]).value
    assert np.all(np.abs(found.value - truth) < 4 * found.std_error)
    (job,), quote = ibm.jobs.values(), lg.cost(CIRCUIT, observables, [1, 2], shots=1024, **DEVICE)
    assert executions(job) == quote.shots == found.shots + 1024 == 1024 * (quote.circuits + 1)
    assert len(decode_program(job).items) == 2  # With the calibration.


def test_a_precision_is_met_and_its_shots_are_remembered(ibm, monkeypatch):
    ibm.readout_error, how = 0.02, DEVICE | {"precision": 0.03, "run": "kept"}
    found = lg.expectation(CIRCUIT, "Z0 + Z1 + 0.2 Y0", [1.0, 2.0], **how)
    assert 0.02 < found.std_error < 0.033
    monkeypatch.delattr("qiskit_liegen.shifts.engine.shots_for_precision")
    assert lg.expectation(CIRCUIT, "Z0 + Z1 + 0.2 Y0", [1.0, 2.0], **how).value == found.value
    assert len(ibm.jobs) == 1


def test_a_training_outlives_its_batches(ibm, monkeypatch):
    ibm.batch_life = 1
    monkeypatch.setattr(packing, "MAX_JOB_SHOTS", 200)  # A step then takes several jobs.
    how = DEVICE | {"mode": "batch", "max_qpu_seconds": 200, "shots": 128}
    lg.fit(lg.model_circuit("X"), "Z", [0.1, 0.5], [0.5, 0.2], inputs="x", steps=1, **how)
    assert len(ibm.sessions) > 2 and len(ibm.closed) == len(ibm.sessions)
    assert {job["state"]["status"] for job in ibm.jobs.values()} == {"Completed"}


def test_only_the_measured_qubits_are_unpacked():
    shots = 300_000
    bits = np.zeros((1, 1, shots, 156), bool)
    bits[..., : shots // 4, 77] = True
    item = {"results": {"_meas": CompressedTensorModel.from_numpy(bits)}, "metadata": {}}
    reply = QuantumProgramResultModel(data=[item], metadata={"chunk_timing": []}).model_dump_json()
    record = {"runs": [0], "terms": [([3, 77], 1.0), ([150], 2.0)], "extrapolation": [1]}
    tracemalloc.start()
    (found,) = read_result(reply, [record])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found["values"] == pytest.approx([2.5]) and peak < bits.nbytes / 2
