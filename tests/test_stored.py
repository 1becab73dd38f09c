"""Files in each released format open whole. The files in `stored/` must never change."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import qiskit_liegen as lg
from qiskit_liegen.devices.ibm.journal import Journal
from qiskit_liegen.studies.running import run_study
from qiskit_liegen.studies.specification import as_specification
from tests.stored.calls import EXPERIMENT, named_calls, named_calls_of_version_1, reports

STORED = Path(__file__).parent / "stored"


def restore_journal(name):
    Journal().folder.mkdir()
    with closing(sqlite3.connect(Journal().path)) as database:
        database.executescript((STORED / name).read_text())


@pytest.mark.parametrize("version", [2, 3])
def test_a_journal_replays_gradients_training_and_an_experiment(ibm, liegen, version):
    restore_journal(f"journal-{version}-calls.sql")
    stored = json.loads((STORED / f"journal-{version}-calls.json").read_text())
    if version == 2:  # It did not keep a fit's initial weights, which are now chosen another way.
        with pytest.raises(lg.BackendError, match="liegen jobs show"):
            named_calls_of_version_1()["fit"]()
    for name, numbers in named_calls(version).items():
        np.testing.assert_allclose(numbers, stored[name], rtol=1e-9, atol=1e-12, err_msg=name)
    Path("kept.toml").write_text(EXPERIMENT)
    assert liegen("run", "kept.toml", "--yes")[0] == 0
    runs = json.loads(Path("results/kept/results.json").read_text())["runs"]
    for run, expected in zip(runs, stored["experiment"], strict=True):
        assert run["rows"][0] == pytest.approx(expected["rows"][0])
    assert not ibm.jobs


def test_a_part_of_an_older_call_is_not_mixed_with_new_bases(ibm):
    restore_journal("journal-2-calls.sql")
    (job,) = (
        job for job in Journal().jobs() if len(job.pubs) == 2 and len(job.pubs[0]["runs"]) > 9
    )
    job.pubs, job.result = job.pubs[1:], job.result[1:]
    Journal().save(job)
    with pytest.raises(lg.BackendError, match="in other measurement bases"):
        named_calls(2)
    assert not ibm.jobs


def test_calls_of_version_1_replay_unless_their_plan_has_changed(ibm, liegen):
    restore_journal("journal-1-calls.sql")
    stored = json.loads((STORED / "journal-1-calls.json").read_text())
    calls = named_calls_of_version_1()
    for name in "shared", "chosen":
        found = calls.pop(name)()
        np.testing.assert_allclose(found.value, stored[name], rtol=1e-9, atol=1e-12)
        np.testing.assert_allclose(found.std_error, stored[f"{name} error"], rtol=1e-9)
    for call in calls.values():  # Their generator was compiled to dense gates then.
        with pytest.raises(lg.BackendError, match="liegen jobs show"):
            call()
    Path("kept.toml").write_text(EXPERIMENT)
    assert liegen("run", "kept.toml", "--yes")[0] == 0
    assert not ibm.jobs


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_journal_shows_every_job_and_value(ibm, liegen, version):
    restore_journal(f"journal-{version}-calls.sql")
    with closing(sqlite3.connect(Journal().path)) as database:
        jobs = database.execute("SELECT job_id, result FROM jobs").fetchall()
    assert len(jobs) > 8
    for name, result in jobs:
        shown = json.loads(liegen("jobs", "show", name)[1])["result"]
        assert shown == json.loads(result)


def test_a_journal_of_version_1_replays_its_job(ibm, liegen):
    restore_journal("journal-1.sql")
    assert "job0" in liegen("jobs")[1]
    assert "0.578125" in liegen("jobs", "show", "job0")[1]
    circuit = lg.evolution_circuit("X + Z")
    estimate = lg.expectation(circuit, "Z", [0.5], backend="least_busy", shots=256, run="kept")
    assert estimate.value == 0.578125
    assert not ibm.jobs


def test_results_of_version_1_give_their_table_and_stay_as_they_are(liegen):
    folder, stored = Path("out/kept"), STORED / "results-1.json"
    folder.mkdir(parents=True)
    shutil.copy(stored, folder / "results.json")
    keys = 'study = "gradient-variance"\nweights = [0.2, 0.6]\nshots = 100\nrepeats = 2\n'
    Path("kept.toml").write_text(keys)
    assert liegen("run", "kept.toml", "--out", "out")[0] == 0
    rows = csv.DictReader((folder / "results.csv").read_text().splitlines())
    expected = [row for run in json.loads(stored.read_bytes())["runs"] for row in run["rows"]]
    assert [{key: float(cell) for key, cell in row.items()} for row in rows] == expected
    assert (folder / "results.json").read_bytes() == stored.read_bytes()


BY_STUDY = {
    f"{study} of {release}": files
    for release, name in [("0.1.0", "results-1-studies"), ("0.2.0", "results-1-studies-0.2.0")]
    for study, files in json.loads((STORED / f"{name}.json").read_bytes()).items()
}


@pytest.mark.parametrize("files", BY_STUDY.values(), ids=BY_STUDY)
def test_each_study_of_version_1_gives_its_table_and_conclusion(files, tmp_path):
    stored = files["results.json"]
    (tmp_path / "results.json").write_text(json.dumps(stored))
    study = as_specification(stored["specification"])
    table = run_study(study, tmp_path, workers=1)
    assert (tmp_path / "results.csv").read_text(encoding="utf-8") == files["results.csv"]
    assert study.summary(table)[1] == stored["conclusion"]


@pytest.mark.parametrize("files", BY_STUDY.values(), ids=BY_STUDY)
def test_stored_runs_keep_their_numbers_so_that_they_resume(files):
    stored = files["results.json"]
    parts = as_specification(stored["specification"]).parts()
    for part, run in zip(parts, stored["runs"], strict=True):
        assert part.items() <= run["rows"][0].items()


PREDICTIONS = json.loads((STORED / "model-1-predictions.json").read_bytes())


@pytest.mark.parametrize("name", PREDICTIONS)
def test_models_of_version_1_predict_what_they_did(name):
    predicted = lg.Fit.load(STORED / f"model-1-{name}.json").predict(PREDICTIONS[name]["x"])
    np.testing.assert_allclose(predicted, PREDICTIONS[name]["predicted"], atol=1e-12)


def test_reports_have_every_key_of_version_1():
    stored = json.loads((STORED / "reports-1.json").read_bytes())
    for name, report in reports().items():
        found = report.to_dict()
        assert found.keys() >= stored[name].keys()
        for key, part in stored[name].items():
            if isinstance(part, dict):
                assert part.keys() <= found[key].keys(), (name, key)
