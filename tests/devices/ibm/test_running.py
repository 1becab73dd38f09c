"""The real client against the stand-in: values, prices and budgets."""

import io
import re
from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp
from qiskit_ibm_runtime import Estimator, QiskitRuntimeService

import qiskit_liegen as lg
from qiskit_liegen.devices.ibm.journal import Journal
from qiskit_liegen.devices.prices import packing
from qiskit_liegen.studies.pricing import price
from qiskit_liegen.studies.specification import load_specification
from tests.stand_in import executions
from tests.twins import chain, paper_model, true_gradient, true_value

CIRCUIT = lg.model_circuit(["XY + 0.5 ZI + 0.3 IX"])
VALUES = [0.3, 0.8]
EXPERIMENTS = Path(__file__).parents[3] / "experiments"
SMALL = 'study = "gradient-variance"\nbackend = "least_busy"\nweights = [0.5, 1]\n'
SMALL += "samples = 4\nrepeats = 1\nshots = 128\n"


def assert_within_errors(estimate, truth):
    assert np.all(np.abs(estimate.value - truth) < 4.5 * estimate.std_error)


def test_the_papers_model_on_a_large_device(ibm):
    circuit, values = paper_model(), np.linspace(0.3, 2, 6)
    estimate = lg.expectation(circuit, "IIZ", values, backend="ibm_large", shots=256)
    assert_within_errors(estimate, true_value(circuit, "IIZ", values))
    assert len(Journal().calls()[0].layouts[0]) == 3


@pytest.mark.parametrize("options", [{"resilience_level": level} for level in range(3)], ids=str)
def test_gradients_of_a_sum_cost_what_was_quoted(ibm, options):
    observable = SparsePauliOp(["ZI", "IZ", "XY", "II"], [1, -0.5, 0.7, 3])
    options = options | {"resilience": {"zne": {"extrapolator": "linear"}}}
    how = {"backend": "ibm_small", "shots": 640, "options": options, "wrt": "θ"}
    quoted = lg.cost(CIRCUIT, observable, VALUES, gradient=True, **how)
    assert not ibm.jobs
    estimate = lg.gradient(CIRCUIT, observable, VALUES, **how)
    assert_within_errors(estimate, true_gradient(CIRCUIT, observable, VALUES)[1])
    (job,) = ibm.jobs.values()
    assert (executions(job), job["cost"]) == (quoted.shots, quoted.reserved_seconds)
    assert quoted.qpu_seconds == pytest.approx(2 + 0.35e-3 * quoted.shots)
    assert estimate.circuits == quoted.circuits


@pytest.mark.parametrize(("observable", "deviation"), [("Z0 + Z1 + Z2", 3), ("Z0 - 0.9 Z1", 0.1)])
def test_terms_that_share_shots_get_true_errors(ibm, observable, deviation):
    ghz = QuantumCircuit(3)
    ghz.h(0)
    ghz.cx([0, 1], [1, 2])
    estimate = lg.expectation(
        ghz, observable, backend="ibm_small", shots=512, options={"resilience_level": 0}
    )
    assert estimate.std_error == pytest.approx(deviation / 512**0.5, rel=0.05)


def test_a_callers_estimator_is_unwrapped(ibm):
    backend = QiskitRuntimeService().backend("ibm_other")
    estimator = Estimator(
        backend,
        {"resilience_level": 0, "default_shots": 100, "environment": {"job_tags": ["mine"]}},
    )
    assert lg.expectation(CIRCUIT, "ZI", VALUES, backend=estimator).shots == 100
    (job,) = ibm.jobs.values()
    assert job["backend"] == "ibm_other" and "mine" in job["tags"] and executions(job) == 100
    assert estimator.options.environment.job_tags == ["mine"]


def test_large_work_is_split_within_one_batch(ibm, monkeypatch):
    monkeypatch.setattr(packing, "MAX_JOB_SHOTS", 400)
    rows = np.random.default_rng(0).normal(size=(5, 2))
    estimate = lg.expectation(CIRCUIT, "ZI", rows, backend="least_busy", shots=100, mode="batch")
    assert_within_errors(estimate, [true_value(CIRCUIT, "ZI", row) for row in rows])
    assert estimate.shots == 5 * 128
    assert [(job["backend"], job["session_id"]) for job in ibm.jobs.values()] == [
        ("ibm_small", "batch0")
    ] * 3
    assert all(executions(job) <= 400 for job in ibm.jobs.values())
    assert ibm.closed == {"batch0"}


def test_work_over_budget_posts_nothing_and_names_what_fits(ibm):
    with pytest.raises(lg.BudgetError, match="max_qpu_seconds=60") as refusal:
        lg.gradient(CIRCUIT, "ZI", VALUES, backend="ibm_small", shots=10**6)
    shots = int(re.search(r"shots=(\d+)", str(refusal.value))[1])
    assert (
        45
        < lg.cost(
            CIRCUIT, "ZI", VALUES, gradient=True, backend="ibm_small", shots=shots
        ).reserved_seconds
        <= 60
    )
    with pytest.raises(lg.BudgetError, match="no number of shots"):
        lg.expectation(CIRCUIT, "ZI", VALUES, backend="ibm_small", max_qpu_seconds=1)
    assert "POST /jobs" not in ibm.requests


def test_a_fits_budget_covers_all_its_steps(ibm):
    how = {"inputs": "x", "backend": "ibm_small", "shots": 128, "max_qpu_seconds": 12}
    with pytest.raises(lg.BudgetError, match="steps=2 would fit"):
        lg.fit(CIRCUIT, "ZI", [0.1], [0.5], steps=3, **how)
    assert not ibm.jobs
    lg.fit(CIRCUIT, "ZI", [0.1], [0.5], steps=2, **how)
    assert len(ibm.jobs) == 2 and sum(job["cost"] for job in ibm.jobs.values()) <= 12


def test_the_command_prices_asks_detaches_and_collects(ibm, liegen, monkeypatch):
    Path("small.toml").write_text(SMALL)
    assert "QPU seconds" in liegen("run", "small.toml", "--dry-run")[1]
    code, output = liegen("run", "small.toml", "--yes", "--max-qpu-seconds", 4)
    assert code == 1 and "Nothing was submitted" in output
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    code, output = liegen("run", "small.toml")
    assert (
        code == 1
        and "ibm_small, billed to the instance 'free' (open plan)" in output
        and not ibm.jobs
    )

    ibm.state = {"status": "Queued"}
    assert liegen("run", "small.toml", "--yes", "--detach")[0] == 0
    assert len(ibm.jobs) == 1 == liegen("jobs")[1].count("submitted")
    assert "cancelled" in liegen("jobs", "cancel", "job0")[1]
    ibm.queues["ibm_other"] = 0
    assert liegen("run", "small.toml", "--yes", "--detach")[0] == 0
    ibm.finish()
    assert "done" in liegen("jobs", "fetch")[1]
    assert '"values"' in liegen("jobs", "show", "job1")[1]
    assert liegen("jobs", "show", "job9")[0] == liegen("jobs", "cancel", "job1")[0] == 1

    assert liegen("run", "small.toml", "--yes")[0] == 0
    assert [job["backend"] for job in ibm.jobs.values()] == ["ibm_small"] * 2
    assert ibm.requests.count("GET /jobs/job1/results") == 1
    assert Path("results/small/figure.png").exists()


def test_the_hardware_experiments_fit_the_free_plan():
    studies = [load_specification(file) for file in EXPERIMENTS.glob("hardware-*.toml")]
    assert len(studies) == 2 and sum(study.max_qpu_seconds for study in studies) <= 600
    assert all(price(study).reserved_seconds <= study.max_qpu_seconds for study in studies)


def test_a_callers_time_limit_splits_the_work_and_tiny_terms_survive(ibm):
    options = {"resilience_level": 0, "max_execution_time": 4}
    estimate = lg.expectation(
        CIRCUIT, "ZI + 1e-10 XX", VALUES, backend="ibm_small", shots=2000, options=options
    )
    assert_within_errors(estimate, true_value(CIRCUIT, "ZI", VALUES))
    assert [job["cost"] for job in ibm.jobs.values()] == [4, 4]


def scatter_over_error(ibm, observable, options, rows, repeats):
    """Return the real scatter of some values, over the errors that are stated for them."""
    scores = []
    for _ in range(repeats):
        found = lg.expectation(
            CIRCUIT, observable, [VALUES] * rows, backend="ibm_small", shots=512, options=options
        )
        scores += list((found.value - true_value(CIRCUIT, observable, VALUES)) / found.std_error)
    return np.sqrt(np.mean(np.square(scores)))


def test_the_error_of_an_extrapolation_is_neither_too_small_nor_inflated(ibm):
    options = {"resilience_level": 2, "resilience": {"zne": {"extrapolator": "linear"}}}
    options["resilience"]["measure_mitigation"] = False
    assert 0.7 < scatter_over_error(ibm, "ZI", options, rows=60, repeats=1) < 1.2


def test_the_error_of_the_readout_calibration_has_its_closed_form(ibm):
    """Z0 + Z1 = 0 on |01⟩, but each qubit is divided by its own 1 − 2p, found from N shots."""
    ibm.readout_error, shots = 0.1, 8192
    found = lg.expectation(
        QuantumCircuit(2), "Z0 + Z1", state="01", backend="ibm_small", shots=shots
    )
    (job,) = ibm.jobs.values()
    assert executions(job) == 2 * shots
    for_one_qubit = 4 * 0.1 * 0.9 / shots / 0.8**2  # The same from its shots and its calibration.
    assert found.std_error == pytest.approx(np.sqrt(4 * for_one_qubit), rel=0.08)


def test_free_fermions_take_their_short_circuit(ibm):
    circuit = lg.evolution_circuit(" + ".join(chain("ZZ", 5) + chain("X", 5)))
    assert lg.cost(circuit, "Z2", [0.4], backend="ibm_small").two_qubit_gates <= 2 * 5**2
    estimate = lg.expectation(circuit, "Z2", [0.4], backend="ibm_small", shots=512)
    assert_within_errors(estimate, true_value(circuit, "IIZII", [0.4]))
