"""What IBM's documents and a saved account say is kept to, where the client alone would not."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit_ibm_runtime import QiskitRuntimeService

import qiskit_liegen as lg
from tests.stand_in import TOKEN

ROTATION = lg.evolution_circuit("X")


@pytest.mark.parametrize("level", [1, 2])
def test_readout_mitigation_has_no_bias(ibm, level):
    ibm.readout_error = 0.12  # The client's own factor would give 0.87 for a true 1.
    ghz = QuantumCircuit(4)
    ghz.h(0)
    ghz.cx(range(3), range(1, 4))
    how = {"backend": "least_busy", "shots": 40_000, "max_qpu_seconds": 200}
    found = lg.expectation(ghz, "ZZZZ", options={"resilience_level": level}, **how)
    assert found.value == pytest.approx(1, abs=0.065) and found.std_error < 0.05


@pytest.mark.parametrize(
    "saved", [{"region": "eu-de"}, {"plans_preference": ["pay-as-you-go"]}, {"tags": ["team"]}]
)
def test_an_instance_that_the_account_excludes_gets_no_work(ibm, monkeypatch, saved):
    from qiskit_liegen.devices.ibm.service import Service

    monkeypatch.delenv("QISKIT_IBM_INSTANCE")
    client = QiskitRuntimeService(token=TOKEN, url=f"{ibm.url}/experimental")
    assert [own.name for own in Service(client).allowed(None)] == ["free"]
    for name, value in saved.items():
        monkeypatch.setattr(client, f"_{name}", value)
    with pytest.raises(lg.InputError, match="settings allow"):
        Service(client).backend("least_busy", None)


def test_a_job_has_at_most_eight_tags(ibm):
    def run(count):
        options = {"environment": {"job_tags": [f"tag {k}" for k in range(count)]}}
        return lg.expectation(ROTATION, "Z", [0], backend="least_busy", shots=64, options=options)

    with pytest.raises(lg.InputError, match="at most 7"):
        run(8)
    run(7)
    assert [len(job["tags"]) for job in ibm.jobs.values()] == [8]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_time_limit_in_the_environment_holds(ibm):
    options = {"resilience_level": 0, "environment": {"max_execution_time": 7}}
    lg.expectation(ROTATION, "Z", np.eye(8, 1), backend="least_busy", shots=2000, options=options)
    assert len(ibm.jobs) > 1 and all(job["cost"] <= 7 for job in ibm.jobs.values())


def test_a_short_pause_lowers_the_price(ibm):
    ibm.queues["ibm_quick"] = 30
    how = {"shots": 100_000, "options": {"resilience_level": 0}}
    quick, usual = (
        lg.cost(ROTATION, "Z", [0.3], backend=name, **how) for name in ("ibm_quick", "ibm_small")
    )
    assert usual.qpu_seconds - quick.qpu_seconds == pytest.approx(100_000 * 249e-6)
