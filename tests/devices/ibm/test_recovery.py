"""Crashes, retries and failures: each job is paid for once, and no result is lost."""

import sqlite3
import subprocess
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import qiskit_liegen as lg
from qiskit_liegen.devices.ibm import service
from qiskit_liegen.devices.ibm.journal import Journal
from qiskit_liegen.devices.prices import packing
from tests import loopback
from tests.stand_in import HANG_UP, TOKEN

ROOT = Path(__file__).parents[3]
CALL = "lg.expectation(lg.evolution_circuit('X + Z'), 'Z', [0.5], backend='least_busy', shots=256)"
TRUTH = np.cos(0.5 * 2**0.5) ** 2


def measure(**options):
    how = {"backend": "least_busy", "shots": 256} | options
    estimate = lg.expectation(lg.evolution_circuit("X + Z"), "Z", [0.5], **how)
    assert abs(estimate.value - TRUTH) < 4.5 * estimate.std_error
    return estimate


def first(times, replace):
    """Return a hook that replaces the first few replies."""
    left = iter(range(times))
    return lambda usual: usual() if next(left, None) is None else replace(usual)


def assert_fails(cause, kind=lg.LiegenError, **options):
    with pytest.raises(kind, match=cause) as caught:
        measure(**options)
    assert TOKEN not in "".join(traceback.format_exception(caught.value))
    assert "\n" not in str(caught.value)


def test_the_guard_refuses_other_addresses():
    with pytest.raises(PermissionError):
        sys.audit("socket.connect", None, ("elsewhere.invalid", 443))  # The event, with no socket.
    assert loopback.refused.pop() == "elsewhere.invalid"


@pytest.mark.parametrize(
    ("route", "arrives"),
    [("submit", False), ("submit", True), ("job", True), ("results", True)],
    ids=["before submission", "during submission", "while waiting", "while downloading"],
)
def test_a_killed_process_pays_once(ibm, caplog, route, arrives):
    script = f"import tests.loopback, qiskit_liegen as lg; {CALL}"
    process = subprocess.Popen([sys.executable, "-c", script], cwd=ROOT)

    def kill(usual):
        if arrives:
            usual()
        process.kill()
        return HANG_UP

    ibm.hooks[route] = first(1, kill)
    assert process.wait(120) != 0
    ibm.queues["ibm_other"] = 0
    measure()
    assert [job["backend"] for job in ibm.jobs.values()] == ["ibm_small"]
    assert Journal().find("job0").state == "done"
    assert (Journal().find("job0").created in caplog.text) == arrives


def test_a_returned_call_is_measured_anew_unless_it_is_named(ibm):
    measure()
    measure()
    assert len(ibm.jobs) == 2
    assert measure(run="mine").value == measure(run="mine").value
    assert len(ibm.jobs) == 3
    measure(run="mine", shots=512)
    assert len(ibm.jobs) == 4


@pytest.mark.parametrize(("run", "jobs"), [(None, 2), ("shared", 1)])
def test_a_live_call_keeps_its_job(ibm, run, jobs):
    ibm.state = {"status": "Queued"}
    with ThreadPoolExecutor(2) as pool:
        calls = [pool.submit(measure, run=run) for _ in range(2)]
        while len(ibm.jobs) < jobs and not any(call.done() for call in calls):
            time.sleep(0.05)
        ibm.finish()
        assert all(call.result() for call in calls)
    assert len(ibm.jobs) == jobs


def test_an_unfinished_fit_replays_its_steps_and_its_start(ibm):
    def train(steps=3):
        circuit = lg.model_circuit("X")
        return lg.fit(
            circuit, "Z", [0.1], [0.5], inputs="x", steps=steps, backend="ibm_small", shots=128
        )

    ibm.hooks["submit"] = lambda usual: 400 if len(ibm.jobs) == 2 else usual()
    with pytest.raises(lg.LiegenError, match="IBM replied 400"):
        train()
    ibm.hooks.clear()
    train(steps=1)
    assert len(train().history) == len(ibm.jobs) == 3


@pytest.mark.parametrize(
    ("route", "replace"),
    [
        ("submit", lambda usual: 429),
        ("submit", lambda usual: HANG_UP),
        ("submit", lambda usual: usual() and HANG_UP),
        ("job", lambda usual: 429),
        ("results", lambda usual: 429),
        ("list_jobs", lambda usual: 429),
    ],
)
def test_passing_faults_are_retried_without_a_second_job(ibm, route, replace):
    ibm.hooks[route] = first(2, replace)
    measure()
    assert len(ibm.jobs) == 1


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (lambda: 429, "limiting requests"),
        (lambda: threading.Event().wait(3) or HANG_UP, "connection was lost"),
    ],
)
def test_lasting_faults_keep_the_job(ibm, monkeypatch, reply, cause):
    def stall(usual):
        return reply()

    def slow_from_now(usual):
        monkeypatch.setattr(service, "REQUEST_SECONDS", 1.0)
        return usual()

    ibm.hooks |= {"submit": slow_from_now, "job": stall}
    assert_fails(f"{cause}.*journal keeps")
    ibm.hooks.clear()
    monkeypatch.setattr(service, "REQUEST_SECONDS", 60)
    measure()
    assert len(ibm.jobs) == 1


@pytest.mark.parametrize(
    ("state", "cause", "jobs"),
    [
        ({"status": "Failed", "reason": f"Fridge warm {TOKEN}"}, "job0 failed.*Fridge warm", 2),
        ({"status": "Cancelled"}, "job0 was cancelled", 2),
        ({"status": "Cancelled", "reason": "Ran too long", "reason_code": 1305}, "timed out", 2),
        ({"status": "Pondering"}, "unknown state 'PONDERING'", 1),
    ],
)
def test_a_job_that_ends_badly_is_one_error_and_is_then_made_up_for(ibm, state, cause, jobs):
    ibm.state = state
    assert_fails(cause)
    assert len(ibm.jobs) == 1
    ibm.finish()
    measure()
    assert len(ibm.jobs) == jobs


def test_refusals_before_any_job(ibm, monkeypatch):
    assert_fails("Unknown backend 'ibm_smal'.*ibm_small", ValueError, backend="ibm_smal")
    assert_fails("resilience_level", ValueError, options={"resilience_level": 7})
    assert_fails("PEC", ValueError, options={"resilience": {"pec_mitigation": True}})
    ibm.usage["usage_consumed_ru"] = 599 / 60
    assert_fails("quota has 1 QPU seconds left", lg.BudgetError)
    ibm.hooks["login"] = lambda usual: 400
    assert_fails("Could not log in")
    monkeypatch.delenv("QISKIT_IBM_TOKEN")
    assert_fails("No IBM Quantum account")
    assert not ibm.jobs


def test_a_journal_that_cannot_be_used_stops_the_call(ibm):
    journal = Journal()
    journal.jobs()
    with closing(sqlite3.connect(journal.path)) as database:
        database.execute("PRAGMA user_version = 99")
    assert_fails("newer")
    journal.path.write_text("not a database, but long enough to be taken for one" * 9)
    assert_fails("cannot be used")
    assert not ibm.jobs


def test_a_job_that_ibm_does_not_know_holds_up_no_other(ibm, liegen):
    ibm.state = {"status": "Pondering"}
    assert_fails("unknown state")
    assert_fails("unknown state", shots=128)
    ibm.finish()
    ibm.jobs["job0"]["tags"] = []
    ibm.hooks["job"] = lambda usual: 404 if (reply := usual())["id"] == "job0" else reply
    assert "liegen jobs cancel" in liegen("jobs", "fetch")[1]
    assert "cancelled" in liegen("jobs", "cancel", "job0")[1]
    assert [job.state for job in Journal().jobs()] == ["cancelled", "done"]


@pytest.mark.parametrize("route", ["login", "backends", "describe"])
def test_a_passing_429_before_any_job(ibm, route):
    ibm.hooks[route] = first(2, lambda usual: 429)
    measure(backend="ibm_small")


def test_requests_that_differ_do_not_share_jobs(ibm):
    for shots in (128, 192):
        measure(run="mine", shots=None, options={"default_shots": shots})
    how = {
        "inputs": "x",
        "initial": [1],
        "steps": 2,
        "backend": "ibm_small",
        "shots": 128,
        "run": "mine",
    }
    for strength in (9, -9):
        lg.fit(
            lg.model_circuit("X"),
            "Z",
            [0.1],
            [0.5],
            penalty=lambda w, s=strength: (s * w[0], [s]),
            **how,
        )
    assert len(ibm.jobs) == 6


def test_an_experiment_collects_what_is_paid_for_and_redoes_only_what_failed(
    ibm, liegen, monkeypatch
):
    Path("e.toml").write_text(
        'study = "gradient-variance"\nbackend = "ibm_small"\nweights = [0.3, 0.6, 1]\n'
        "samples = 4\nrepeats = 1\nshots = 128\nmax_qpu_seconds = 13"
    )
    ibm.state = {"status": "Queued"}
    monkeypatch.setattr(packing, "MAX_JOB_SHOTS", 4 * 128 + 64)  # A job for each part.
    assert liegen("run", "e.toml", "-y", "--detach", "--max-qpu-seconds", 15)[0] == 0
    for name in ("job0", "job1"):
        ibm.jobs[name]["state"] = {"status": "Failed", "reason": "Fridge warm"}
    ibm.finish()
    assert "Fridge warm" in liegen("run", "e.toml", "-y")[1]
    assert [job.state for job in Journal().jobs()] == ["failed", "failed", "done"]
    assert liegen("run", "e.toml", "-y")[0] == 0 and len(ibm.jobs) == 5


def test_a_killed_minimize_resumes_and_pays_once(ibm):
    call = "lg.minimize(lg.evolution_circuit('X'), 'Z', steps=3, backend='ibm_small', shots=128)"
    process = subprocess.Popen(
        [sys.executable, "-c", f"import tests.loopback, qiskit_liegen as lg; {call}"], cwd=ROOT
    )

    def kill_at_the_second_job(usual):
        reply = usual()
        if len(ibm.jobs) == 2:
            process.kill()
        return reply

    ibm.hooks["submit"] = kill_at_the_second_job
    assert process.wait(120) != 0
    found = eval(call)
    assert len(found.history) == 3 and len(ibm.jobs) == 3 + 1
    assert abs(found.value.value - np.cos(2 * found.weights[0])) < 4.5 * found.value.std_error
