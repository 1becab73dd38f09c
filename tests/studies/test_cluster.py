import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import LocalCluster

from qiskit_liegen.studies.experiments.spectrum_matching import SpectrumMatching
from qiskit_liegen.studies.running import _on_one_core, run_study
from qiskit_liegen.support import threads

STUDY = SpectrumMatching(qubits=2, layers=2, steps=30, repeats=3, points=40, shots=200)


def test_a_cluster_that_loses_a_worker_gives_the_same_table(tmp_path):
    expected = run_study(STUDY, tmp_path / "local", workers=1)
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        LocalCluster(local_directory=tmp_path, **options) as cluster,
        ThreadPoolExecutor(1) as pool,
    ):
        running = pool.submit(
            run_study, STUDY, tmp_path / "cluster", scheduler=cluster.scheduler_address
        )
        while not (tmp_path / "cluster" / "progress.json").exists() and not running.done():
            time.sleep(0.01)
        os.kill(next(iter(cluster.workers.values())).pid, signal.SIGKILL)
        assert not running.done()
        assert running.result(300) == expected


def test_a_worker_keeps_a_part_on_one_core(monkeypatch):
    def threads_used(*_):
        used = set()

        def note():
            used.add(threading.get_ident())
            time.sleep(0.01)

        threads.in_parallel([note] * 8)
        return len(used)

    monkeypatch.setattr(threads, "thread_count", lambda: 2)
    monkeypatch.setattr(SpectrumMatching, "run_part", threads_used)
    assert _on_one_core(STUDY, 0) == (0, 1)


def test_a_bad_address(tmp_path):
    with pytest.raises(ValueError, match="No Dask scheduler"):
        run_study(STUDY, tmp_path, scheduler="nonsense://127.0.0.1:1")
