"""The journal's records have the keys that their types state, and add up to the bill."""

import sqlite3
from contextlib import closing
from pathlib import Path

import qiskit_liegen as lg
from qiskit_liegen.devices.ibm.journal import DONE, UNSENT, Call, Job, Journal, PubRecord, PubValues
from qiskit_liegen.devices.ibm.manage import JobDetails, ListedJob, list_jobs, show_job

STORED = Path(__file__).parents[2] / "stored"


def test_a_new_job_has_every_key(ibm):
    lg.expectation(lg.evolution_circuit(["X"]), "Z", [0.3], backend="ibm_small", shots=64)
    (job,) = Journal().jobs()
    assert job.pubs[0].keys() == PubRecord.__annotations__.keys() - {"scale_error"}
    assert job.result[0].keys() == PubValues.__annotations__.keys() - {"counts"}
    assert list_jobs()[0].keys() == ListedJob.__required_keys__
    assert show_job(job.tag).keys() == JobDetails.__required_keys__


def test_a_job_of_version_1_has_the_required_keys():
    journal = Journal()
    journal.folder.mkdir()
    with closing(sqlite3.connect(journal.path)) as database:
        database.executescript((STORED / "journal-1-calls.sql").read_text(encoding="utf-8"))
    (keys,) = {frozenset(pub) for job in journal.jobs() for pub in job.pubs}
    assert keys >= PubRecord.__required_keys__ | {"scale_error"}


def test_the_most_that_can_be_billed_counts_unanswered_submissions():
    journal, call = Journal(), Call("key", None, "summary", "device", seed=0)
    journal.save(call)
    for facts in (
        {"reserved": 1000},
        {"reserved": 500, "state": DONE, "used": 100.0},
        {"reserved": 10, "state": UNSENT, "unanswered": 2},
        {"reserved": 3, "state": UNSENT},
    ):
        journal.save(Job(call.id, 0, 0.0, "device", shots=1, estimated=1.0, pubs=[], **facts))
    assert journal.spent([call]) == 1000 + 100 + 2 * 10
