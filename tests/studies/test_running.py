import csv
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from qiskit_liegen.report.tables import as_csv, column
from qiskit_liegen.studies.experiments.gradient_variance import GradientVariance
from qiskit_liegen.studies.running import run_study
from qiskit_liegen.studies.specification import PAPER_STUDIES, load_specification

EXPERIMENTS = Path(__file__).parents[2] / "experiments"
SMALL = 'study = "spectrum-matching"\nqubits = 2\nlayers = 2\nsteps = 3\nrepeats = 2\npoints = 40\n'


@pytest.mark.parametrize("kind", PAPER_STUDIES)
def test_reproduce_runs_what_the_experiment_files_say(kind):
    assert load_specification(EXPERIMENTS / f"{kind().study}.toml") == kind()


def test_a_run_writes_its_three_files(liegen):
    Path("mine.toml").write_text(SMALL)
    code, output = liegen("run", "mine.toml", "--out", "out", "--shots", 500, "--workers", 1)
    assert code == 0 and "Wilcoxon" in output
    rows = list(csv.DictReader(Path("out/mine/results.csv").read_text().splitlines()))
    assert list(rows[0]) == ["arm", "max_eigenvalue", "seed", "train_rmse", "test_rmse"]
    assert len(rows) == 12
    document = json.loads(Path("out/mine/results.json").read_text())
    assert document["format_version"] == 1 and document["specification"]["shots"] == 500
    assert document["seeds"] == {"root": 0, "runs": [0, 1]} and "qiskit" in document["versions"]
    assert Path("out/mine/figure.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("shots", [None, 8])
def test_gradient_variance_matches_its_closed_form(tmp_path, shots):
    table = run_study(GradientVariance(shots=shots, repeats=40), tmp_path, workers=1)
    assert list(table[0]) == ["weight", "variance", "variance_sd", "exact_variance", "eta"]
    w = column(table, "weight")[1:]
    exact = 2 * w**2 * (1 - np.sin(8 * np.pi * w) / (8 * np.pi * w))
    np.testing.assert_allclose(column(table, "exact_variance")[1:], exact)
    np.testing.assert_allclose(column(table, "variance")[1:], exact, rtol=0.08)
    np.testing.assert_allclose(column(table, "eta")[1:], 2 / np.sqrt(1 + w**2))


def test_an_interrupted_run_resumes_to_the_same_table(tmp_path, monkeypatch):
    study = GradientVariance(weights=[0.2, 0.4, 0.6], shots=100)
    expected = run_study(study, tmp_path / "whole", workers=2)
    run_part, started = GradientVariance.run_part, []

    def interrupted_once(self, part, backend):
        started.append(part["weight"])
        if len(started) == 3:
            raise KeyboardInterrupt
        return run_part(self, part, backend)

    monkeypatch.setattr(GradientVariance, "run_part", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        run_study(study, tmp_path / "cut", workers=1)
    assert run_study(study, tmp_path / "cut", workers=1) == expected
    assert started == [0.2, 0.4, 0.6, 0.6]


def test_other_results_are_never_overwritten(tmp_path):
    run_study(GradientVariance(weights=[0.5]), tmp_path, workers=1)
    before = (tmp_path / "results.csv").read_bytes()
    with pytest.raises(ValueError, match="'seed' differs"):
        run_study(GradientVariance(weights=[0.5], seed=1), tmp_path, workers=1)
    (tmp_path / "results.json").unlink()
    with pytest.raises(ValueError, match="other results"):
        run_study(GradientVariance(weights=[0.7]), tmp_path, workers=1)
    assert (tmp_path / "results.csv").read_bytes() == before


def test_a_failed_start_does_not_claim_the_folder(liegen):
    Path("mine.toml").write_text(SMALL + 'observable = "Z7"')
    assert liegen("run", "mine.toml", "--workers", 1)[0] == 1
    Path("mine.toml").write_text(
        SMALL + "max_eigenvalues = [1]", encoding="utf-8-sig", newline="\r\n"
    )
    assert liegen("run", "mine.toml", "--workers", 1)[0] == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SMALL + "stpes = 3", "unknown key 'stpes'; the closest is 'steps'"),
        (SMALL + "learning_rate = nan", "'learning_rate'"),
        (SMALL + "max_eigenvalues = []", "'max_eigenvalues'"),
        (SMALL + "max_eigenvalues = [1, 1]", "twice"),
        (SMALL + "shots = true", "'shots'"),
        (SMALL + "seed = ", "not valid TOML"),
        ('study = "other"', "unknown study 'other'"),
        ("", "no key 'study'"),
        (None, "does not exist"),
    ],
)
def test_a_bad_file_is_one_sentence(liegen, text, cause):
    if text is not None:
        Path("bad.toml").write_text(text)
    code, output = liegen("run", "bad.toml")
    assert code == 1 and cause in output and "\n" not in output


def test_text_in_a_csv_is_not_a_formula():
    assert as_csv([{"name": "=1+1", "value": -1}]) == "name,value\n'=1+1,-1\n"


SLOW = 'study = "plateau-classes"\nqubits = [4, 8, 9, 10]\nsamples = 5000\n'


def started_with_workers(folder):
    (folder / "slow.toml").write_text(SLOW)
    script = "from qiskit_liegen.cli import main; main()"
    command = [sys.executable, "-c", script, "run", "slow.toml", "--workers", "2"]
    parent = psutil.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True)
    while parent.poll() is None:
        # A worker has begun its run once it has loaded the simulator.
        busy = [
            c for c in parent.children() if any("qiskit_aer" in m.path for m in c.memory_maps())
        ]
        if len(busy) == 2:
            return parent, busy
        time.sleep(0.2)
    raise AssertionError(parent.stderr.read())


def test_a_killed_worker_is_one_sentence(tmp_path):
    parent, workers = started_with_workers(tmp_path)
    workers[0].kill()
    message = parent.communicate(timeout=60)[1]
    assert "Error: A worker was killed" in message and "Traceback" not in message


def test_workers_end_with_a_killed_parent(tmp_path):
    parent, workers = started_with_workers(tmp_path)
    parent.kill()
    parent.communicate(timeout=30)  # The workers hold its stderr open.
    _, alive = psutil.wait_procs(workers, timeout=2)
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)


@pytest.mark.parametrize(
    "run", [{"index": 0, "rows": [{}]}, {"index": 7, "rows": [{}]}, {"index": 0}]
)
def test_a_damaged_progress_file_is_named(liegen, run):
    keys = {"study": "gradient-variance", "weights": [0.5, 1.0]}
    Path("e.toml").write_text('study = "gradient-variance"\nweights = [0.5, 1.0]')
    Path("results/e").mkdir(parents=True)
    document = {"format_version": 1, "specification": keys, "runs": [run]}
    Path("results/e/progress.json").write_text(json.dumps(document))
    code, output = liegen("run", "e.toml", "--workers", 1)
    assert code == 1 and "progress.json is damaged" in output
