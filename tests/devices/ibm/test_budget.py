"""The promise, held against the stand-in's own bill.

What IBM bills for a call never passes its budget, no paid instance is used unasked, and a paid
result is never lost.
"""

import io
import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest
from qiskit.circuit import library
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_ibm_runtime import Batch, Estimator, QiskitRuntimeService, Session

import qiskit_liegen as lg
from qiskit_liegen.devices.ibm import client, jobs, results
from qiskit_liegen.devices.ibm.journal import Journal
from qiskit_liegen.devices.prices import packing
from tests.devices.ibm.test_recovery import assert_fails, first, measure
from tests.stand_in import CRN, HANG_UP, PAID_CRN, TIMED_OUT, executions
from tests.twins import RecordingEstimator

EXPERIMENTS = Path(__file__).parents[3] / "experiments"
EXPERIMENT = 'study = "gradient-variance"\nbackend = "least_busy"\nweights = [0.3, 0.6, 1]\n'
EXPERIMENT += "samples = 4\nrepeats = 1\nshots = 128\n"


@pytest.fixture
def two_instances(ibm, monkeypatch):
    """An account that is saved without an instance, whose paid one has the shortest queue."""
    monkeypatch.delenv("QISKIT_IBM_INSTANCE")
    ibm.instances, ibm.paid_only = [PAID_CRN, CRN], {"ibm_dear"}
    ibm.queues["ibm_dear"] = 0
    return ibm


@pytest.mark.parametrize("sub_jobs", [1, 2])
def test_a_device_with_a_long_delay_is_priced_by_it(ibm, sub_jobs):
    ibm.sub_jobs = sub_jobs
    measure(backend="ibm_slow", shots=1024)
    (job,) = ibm.jobs.values()
    quote = lg.cost(lg.evolution_circuit("X + Z"), "Z", [0.5], backend="ibm_slow", shots=1024)
    assert quote.qpu_seconds == pytest.approx(2 + 4.1e-3 * executions(job))
    assert quote.reserved_seconds == job["cost"] >= job["used"] > 10


def test_a_fake_device_has_its_own_delay():
    quote = lg.cost(lg.evolution_circuit("X"), "Z", [0.5], backend="fake_miami")
    assert quote.qpu_seconds == pytest.approx(2 + 4.1e-3 * quote.shots)


def test_time_outs_are_billed_and_counted(ibm, liegen):
    ibm.state = TIMED_OUT
    for _ in range(3):
        assert_fails("timed out")
    assert [job["cost"] for job in ibm.jobs.values()] == [5, 8, 14]
    assert_fails("come to at most 27 QPU seconds", lg.BudgetError, max_qpu_seconds=45)
    assert ibm.bill() == 27 == sum(job.used for job in Journal().jobs())
    assert "used_seconds" in liegen("jobs")[1]


def test_a_callers_time_limit_is_never_raised(ibm):
    ibm.slowdown, how = (
        3,
        {"shots": 8000, "options": {"resilience_level": 0, "max_execution_time": 7}},
    )
    assert_fails("timed out", **how)
    assert measure(**how).shots == 8000
    assert len(ibm.jobs) > 2 and max(job["cost"] for job in ibm.jobs.values()) <= 7


def test_only_a_free_instance_is_used_unasked(two_instances):
    ibm = two_instances
    measure()
    assert_fails("name it as instance=: the instance 'company'", ValueError, backend="ibm_dear")
    assert_fails("not free; give max_qpu_seconds", lg.BudgetError, instance="company")
    measure(instance="company", max_qpu_seconds=10)
    placed = [(job["crn"], job["backend"]) for job in ibm.jobs.values()]
    assert placed == [(CRN, "ibm_small"), (PAID_CRN, "ibm_dear")]
    ibm.instances = [PAID_CRN]
    assert_fails("name it as instance=", ValueError)


def test_a_saved_or_given_paid_instance_needs_a_budget(two_instances, liegen, monkeypatch):
    own = QiskitRuntimeService().backend("ibm_dear")
    assert_fails("not free", lg.BudgetError, backend=own)
    monkeypatch.setenv("QISKIT_IBM_INSTANCE", PAID_CRN)
    assert_fails("not free", lg.BudgetError)
    Path("e.toml").write_text(EXPERIMENT)
    assert "not free" in liegen("run", "e.toml", "--yes")[1]
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    question = liegen("run", "e.toml", "--max-qpu-seconds", 30)[1]
    assert "ibm_dear, billed to the instance 'company' (pay-as-you-go plan)" in question
    assert not two_instances.jobs


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("instance", ["free", "company"])
@pytest.mark.parametrize("way_on", ["fetch", "cancel", "call"])
def test_an_interrupted_submission_is_found_in_its_own_instance(
    two_instances, liegen, monkeypatch, version, instance, way_on
):
    ibm, how = two_instances, {"instance": instance, "max_qpu_seconds": 5}
    ibm.state, run = {"status": "Queued"}, Estimator.run

    def interrupted(*arguments):
        run(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Estimator, "run", interrupted)
        measure(**how)
    if version == 1:  # As it is after the migration.
        with closing(sqlite3.connect(Journal().path)) as database, database:
            database.execute("UPDATE jobs SET instance = NULL")
    if way_on == "cancel":
        assert "cancelled" in liegen("jobs", "cancel", Journal().jobs()[0].tag)[1]
        assert not ibm.live_jobs()
        return
    ibm.finish()
    if way_on == "fetch":
        assert "done" in liegen("jobs", "fetch")[1]
    measure(**how)
    assert len(ibm.jobs) == 1


def test_a_502_reply_does_not_repeat_a_job_that_arrived(ibm):
    ibm.hooks["submit"] = first(2, lambda usual: usual() and 502)
    measure(max_qpu_seconds=5)
    assert len(ibm.jobs) == 1


def hidden_and_502(ibm):
    def reply(usual):
        ibm.unlisted.add(usual()["id"])
        return 502

    return first(1, reply)


def test_a_job_that_may_have_arrived_is_not_repeated_past_the_budget(ibm):
    ibm.hooks["submit"] = hidden_and_502(ibm)
    for _ in range(2):
        assert_fails("at most 5 QPU seconds", lg.BudgetError, max_qpu_seconds=9)
    ibm.unlisted.clear()
    measure(max_qpu_seconds=9)
    assert len(ibm.jobs) == 1


def test_a_submission_that_never_arrives_stops_counting(ibm, monkeypatch):
    ibm.hooks["submit"] = first(1, lambda usual: 502)
    assert_fails("at most 5 QPU seconds", lg.BudgetError, max_qpu_seconds=5)
    monkeypatch.setattr(jobs, "LISTED_WITHIN_SECONDS", 0)
    measure(max_qpu_seconds=5)


def test_a_duplicate_that_has_finished_is_journalled_counted_and_announced(ibm, caplog, liegen):
    ibm.hooks["submit"] = hidden_and_502(ibm)
    ibm.hooks["results"] = lambda usual: ibm.unlisted.clear() or usual()
    measure()
    assert "Job job0 is a duplicate, and has already ended" in caplog.text
    assert "done (a duplicate)" in liegen("jobs")[1]
    assert Journal().spent(Journal().calls()) == ibm.bill() == 6


def test_submissions_keep_to_five_in_a_window(ibm, monkeypatch):
    ibm.window = 3.0
    monkeypatch.setattr(jobs, "WINDOW_SECONDS", 4.0)
    lg.minimize(lg.evolution_circuit("X"), "Z", steps=7, backend="ibm_small", shots=128)
    assert ibm.requests.count("POST /jobs") == len(ibm.jobs) == 8


def test_an_experiments_parts_share_one_job_and_one_batch(ibm, liegen, monkeypatch):
    text = (EXPERIMENTS / "hardware-gradient-variance.toml").read_text(encoding="utf-8")
    Path("all.toml").write_text(text.replace("samples = 50", "samples = 8"), encoding="utf-8")
    code, output = liegen("run", "all.toml", "--backend", "ibm_small", "--yes")
    (job,) = ibm.jobs.values()
    assert code == 0 and f"in 1 job, reserving {job['cost']} s" in output
    assert int(re.search(r"(\d+) of 11 weights", " ".join(output.split()))[1]) >= 9
    monkeypatch.setattr(packing, "MAX_JOB_SHOTS", 600)
    Path("batch.toml").write_text(EXPERIMENT + 'mode = "batch"')
    assert liegen("run", "batch.toml", "--yes")[0] == 0
    assert len(ibm.jobs) == 1 + 3 and ibm.sessions == ["batch"]


@pytest.mark.parametrize("is_private", [False, True])
def test_a_result_that_is_gone_does_not_block_its_request(ibm, is_private):
    options = {"environment": {"private": is_private}}
    ibm.hooks["results"] = (
        first(1, lambda usual: usual() and HANG_UP) if is_private else lambda _: 204
    )
    assert_fails("no longer has its result", options=options)
    ibm.hooks.clear()
    measure(options=options)
    assert [(job.state, job.used) for job in Journal().jobs()] == [("lost", 3), ("done", 3)]


@pytest.mark.parametrize("gives_up", [False, True])
def test_a_reply_is_kept_before_it_is_decoded(ibm, liegen, monkeypatch, gives_up):
    options = {"environment": {"private": True}}
    with monkeypatch.context() as patch:
        patch.setattr(results, "internals", lambda: None)
        assert_fails("cannot be read.*It is kept as", options=options)
        if gives_up:
            assert "lost" in liegen("jobs", "cancel", "job0")[1]
    measure(options=options)
    assert len(ibm.jobs) == 1 + gives_up
    assert "done" in liegen("jobs", "fetch", "job0")[1]


def test_a_session_is_refused_and_a_batch_is_not(ibm):
    backend = QiskitRuntimeService().backend("ibm_small")
    assert_fails("billed by the clock", ValueError, backend=Estimator(Session(backend)))
    with Session(backend):
        assert_fails("billed by the clock", ValueError, backend=backend)
    assert not ibm.jobs
    measure(backend=Estimator(Batch(backend)))


def test_a_budget_that_another_provider_would_ignore_is_refused():
    class Elsewhere(GenericBackendV2):
        pass

    circuit = lg.evolution_circuit("X")
    for backend in (Elsewhere(2, seed=0), RecordingEstimator()):
        with pytest.raises(ValueError, match="only on IBM's service"):
            lg.expectation(circuit, "Z", [0], backend=backend, max_qpu_seconds=5)
    lg.expectation(circuit, "Z", [0], backend="fake_manila", max_qpu_seconds=0.1)


@pytest.mark.parametrize(
    "usage",
    [
        {"usage_limit_seconds": 600, "usage_consumed_seconds": 599},
        {"usage_limit_ru": 10, "usage_consumed_ru": 599 / 60, "usage_limit_seconds": 600},
    ],
)
def test_the_quota_is_read_in_either_unit(ibm, usage):
    ibm.usage = usage
    assert_fails("quota has 1 QPU seconds left", lg.BudgetError)


def test_an_allocation_is_no_limit_and_units_are_not_taken_for_time(ibm):
    circuit = lg.evolution_circuit("X")
    for usage in {"usage_allocation_ru": 1}, {"usage_limit_ru": 1.001}:
        ibm.usage = usage | {"usage_consumed_ru": 1}
        assert lg.expectation(circuit, "Z", [0], backend="least_busy", shots=64).value == 1
    ibm.usage = {"usage_limit_ru": 1, "usage_consumed_ru": 1}
    with pytest.raises(lg.BudgetError, match="quota has 0"):
        lg.expectation(circuit, "Z", [0], backend="least_busy", shots=64)


def test_a_client_whose_names_have_moved_fails_before_submitting(ibm, monkeypatch):
    monkeypatch.delattr("qiskit_ibm_runtime.decoders.executor.decoder.AVAILABLE_DECODERS")
    client.internals.cache_clear()
    assert_fails("is not a version that this package works with")
    assert not ibm.requests


def test_the_journal_needs_no_recent_sqlite(ibm, monkeypatch):
    statements, connect = [], sqlite3.connect

    def watched(*arguments, **options):
        database = connect(*arguments, **options)
        database.set_trace_callback(statements.append)
        return database

    monkeypatch.setattr(sqlite3, "connect", watched)
    measure()
    assert any("ON CONFLICT (" in statement for statement in statements)
    assert not any("ON CONFLICT DO" in statement for statement in statements)


@pytest.mark.parametrize("name", ["aer_simulator", "ibm", "statevectr", "fez"])
def test_a_name_that_cannot_be_ibms_does_not_log_in(ibm, name):
    assert_fails("Unknown backend", ValueError, backend=name)
    assert not ibm.requests


def test_dead_couplers_are_named():
    circuit = library.real_amplitudes(156, reps=1, entanglement="linear")
    with pytest.raises(lg.LimitError, match=r"dead couplers leave only 1\d\d of the device's 156"):
        lg.cost(circuit, "X" * 156, np.ones(312), backend="fake_fez")


def test_one_rows_shots_are_split_over_jobs(ibm, monkeypatch):
    assert_fails("shots=.* would fit", lg.BudgetError, shots=5_000_000)
    monkeypatch.setattr(packing, "MAX_JOB_SHOTS", 1000)
    found = measure(shots=3000, options={"resilience_level": 0})
    assert len(ibm.jobs) == 3 and found.shots == 3000
    assert found.std_error == pytest.approx(np.sqrt((1 - found.value**2) / 3000), rel=0.02)


class Killed(BaseException):
    """Ends a call at once, as a killed process would."""


def with_random_faults(ibm, rng, monkeypatch):
    def submit(usual):
        ibm.state = [{"status": "Completed"}, {"status": "Failed"}, TIMED_OUT][
            rng.choice(3, p=[0.7, 0.15, 0.15])
        ]
        ibm.unlisted.clear()
        if ibm.sessions and rng.random() < 0.2:
            ibm.expire(f"batch{len(ibm.sessions) - 1}")
        fault = rng.choice(
            ["none", "refused", "dropped", "arrives", "hidden"], p=[0.5, 0.1, 0.1, 0.15, 0.15]
        )
        if fault in ("refused", "dropped"):
            return 429 if fault == "refused" else HANG_UP
        reply = usual()
        if fault == "hidden" and reply != 400:
            ibm.unlisted.add(reply["id"])
        return reply if fault == "none" else [502, HANG_UP][rng.integers(2)]

    def flaky(usual):
        return usual() if rng.random() < 0.8 else [429, HANG_UP][rng.integers(2)]

    save = Journal.save

    def mortal_save(*arguments):
        if rng.random() < 0.04:
            raise Killed
        save(*arguments)

    ibm.hooks = {"submit": submit} | dict.fromkeys(
        ("job", "results", "list_jobs", "metrics"), flaky
    )
    monkeypatch.setattr(Journal, "save", mortal_save)


@pytest.mark.parametrize("seed", range(12))
def test_the_promise_under_random_faults(two_instances, liegen, monkeypatch, seed):
    ibm, rng = two_instances, np.random.default_rng(seed)
    Path("e.toml").write_text(EXPERIMENT)
    model = lg.model_circuit("X")

    def work(budget):
        how = {"backend": "least_busy", "shots": 128, "max_qpu_seconds": budget, "run": "mine"}
        how["mode"] = "job" if seed < 4 else "batch"
        if seed % 4 == 0:
            lg.gradient(model, "Z + 0.3 Y", [0.1, 0.2], **how)
        elif seed % 4 == 3:
            lg.sample(model, [[0.1, 0.2], [0.3, 0.4]], **how)
        elif seed % 4 == 1:
            lg.fit(model, "Z", [0.1], [0.5], inputs="x", steps=3, **how)
        else:
            code, output = liegen("run", "e.toml", "--yes", "--max-qpu-seconds", budget)
            if code:
                raise lg.LiegenError(output)

    budget = int(rng.integers(5, 12)) + 10 * (seed % 4 == 1)
    with monkeypatch.context() as patch:
        with_random_faults(ibm, rng, patch)
        for _ in range(5):
            with suppress(lg.LiegenError, Killed):
                work(budget)
            assert ibm.bill() <= budget
    ibm.hooks, ibm.state = {}, {"status": "Completed"}
    ibm.unlisted.clear()
    with suppress(lg.LiegenError):  # A failed job that turns up only now is reported once.
        work(200)
    work(200)
    assert liegen("jobs", "fetch")[0] == 0
    assert {job["crn"] for job in ibm.jobs.values()} == {CRN}
    stored = {job.job_id: job for job in Journal().jobs() if job.job_id}
    assert stored.keys() == ibm.jobs.keys()
    for name, job in ibm.jobs.items():
        assert stored[name].used == job["used"]
        assert (stored[name].result is not None) == (job["state"]["status"] == "Completed")


FAILURE = {"status": "Failed", "reason": "x"}


@pytest.mark.parametrize("mode", ["job", "batch"])
@pytest.mark.parametrize(
    ("saved", "asked", "billed"),
    [(CRN, "company", PAID_CRN), (PAID_CRN, "free", CRN), (None, "company", PAID_CRN)],
    ids=["free is saved", "paid is saved", "none is saved"],
)
def test_a_device_in_two_instances_is_billed_to_the_named_one(
    ibm, monkeypatch, saved, asked, billed, mode
):
    ibm.instances = [PAID_CRN, CRN]
    monkeypatch.delenv("QISKIT_IBM_INSTANCE")
    if saved:
        monkeypatch.setenv("QISKIT_IBM_INSTANCE", saved)
    ibm.hooks["submit"] = lambda usual: (usual(), 502)[1]
    measure(instance=asked, mode=mode, max_qpu_seconds=6)
    assert [job["crn"] for job in ibm.jobs.values()] == [billed]


def test_a_callers_device_is_billed_to_its_own_instance(ibm, monkeypatch):
    ibm.instances = [PAID_CRN, CRN]
    monkeypatch.setenv("QISKIT_IBM_INSTANCE", PAID_CRN)
    measure(backend=QiskitRuntimeService().backend("ibm_small", instance=CRN))
    assert [job["crn"] for job in ibm.jobs.values()] == [CRN]


def test_a_paid_instance_is_not_inherited(two_instances):
    measure(instance="company", max_qpu_seconds=10, run="a")
    measure(max_qpu_seconds=10, run="a", shots=512)
    two_instances.state = FAILURE
    assert_fails("failed", instance="company", max_qpu_seconds=20, backend="ibm_small")
    two_instances.finish()
    measure(max_qpu_seconds=20, backend="ibm_small")
    assert [job["crn"] for job in two_instances.jobs.values()] == [PAID_CRN, CRN, PAID_CRN, CRN]


def test_a_shared_job_that_fails_is_not_sent_again_unasked(ibm, liegen, tmp_path):
    (tmp_path / "e.toml").write_text(EXPERIMENT)
    ibm.state = FAILURE
    code, output = liegen("run", "e.toml", "--yes")
    assert code == 1 and "job0 failed" in output and len(ibm.jobs) == 1
    ibm.finish()
    assert liegen("run", "e.toml", "--yes")[0] == 0 and len(ibm.jobs) == 2


def test_a_training_remembers_a_time_out_at_its_later_steps(ibm):
    ibm.slowdown = 3
    how = {"backend": "ibm_small", "max_qpu_seconds": 500, "options": {"resilience_level": 0}}

    def train():
        lg.minimize(lg.evolution_circuit("X"), "Z", initial=[0.4], steps=3, shots=10000, **how)

    with pytest.raises(lg.BackendError, match="timed out"):
        train()
    train()


def test_a_job_that_was_listed_late_can_be_cancelled(ibm, liegen):
    ibm.state, ibm.unlisted = {"status": "Queued"}, {"job0"}
    ibm.hooks["submit"] = first(1, lambda usual: (usual(), 502)[1])
    assert_fails("max_qpu_seconds=6", max_qpu_seconds=6)
    ibm.unlisted = set()
    assert liegen("jobs", "cancel", Journal().jobs()[0].tag)[0] == 0
    assert ibm.jobs["job0"]["state"]["status"] == "Cancelled"


def test_a_finished_duplicate_stands_in_for_a_job_that_failed(ibm):
    def finish_unseen(usual):
        usual()
        ibm.state = FAILURE
        return 502

    def list_all(usual):
        ibm.unlisted = set()
        return usual()

    ibm.unlisted = {"job0"}
    ibm.hooks |= {"submit": first(1, finish_unseen), "job": list_all}
    measure()
    assert len(ibm.jobs) == 2


def test_a_device_that_has_gone_leaves_a_way_on(ibm):
    ibm.state = FAILURE
    assert_fails("failed")
    ibm.finish()
    del ibm.queues["ibm_small"]
    assert_fails("began on ibm_small.*run=")
    measure(run="anew")
