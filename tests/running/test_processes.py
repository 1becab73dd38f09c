"""The package in forked workers, without a usable kernel cache, and with a progress bar."""

import _thread
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from qiskit.circuit.library import efficient_su2
from rich import progress as rich_progress

import qiskit_liegen as lg
from qiskit_liegen.devices.simulators import aer
from qiskit_liegen.support import progress

FORKING = """
import multiprocessing, numpy as np, qiskit_liegen as lg
from qiskit.circuit.library import efficient_su2

def circuit():
    return lg.evolution_circuit(["XYI + 0.5 ZII + 0.3 IXZ + 0.2 YYY + IIX + ZZZ", "IYI"])

def call(name):
    if name == "spectrum":
        return lg.spectrum("X0 + Z0 + X0 X1 + Y0 Z1 + Z1 + Y1").eigenvalues
    if name == "lie_algebra":
        return lg.lie_algebra(circuit()).dimension
    if name == "analyze":
        return len(lg.analyze(circuit(), "Z0 Z2").verdict)
    if name == "fit":
        model = lg.model_circuit(["XY + 0.5 XI + ZZ", "IY"])
        return lg.fit(model, "Z0", [0, 1, 2], [0, 1, 0], inputs="x", steps=2, seed=0).weights
    if name == "threads":
        return lg.expectation(efficient_su2(18, reps=0), "X" * 18, np.ones(36)).value
    return lg.gradient(circuit(), "Z0 Z2", [0.1, 0.2], backend=name, seed=0).value

names = "spectrum lie_algebra analyze fit threads statevector contraction algebra aer fake_manila"
expected = {name: call(name) for name in names.split()}
with multiprocessing.get_context("fork").Pool(1) as pool:
    for name, value in expected.items():
        np.testing.assert_allclose(pool.apply_async(call, [name]).get(60), value, err_msg=name)
"""


def printed(*arguments, **environment):
    done = subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, env=os.environ | environment
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.skipif(not hasattr(os, "fork"), reason="This system does not fork.")
def test_a_forked_pool_repeats_what_its_parent_has_done():
    printed("-c", FORKING, QISKIT_IN_PARALLEL="FALSE", RAYON_NUM_THREADS="2")


KERNEL = """
from qiskit_liegen.engines.compiled import compiled

@compiled
def scaled(x):
    return 1234.5 * x

print(scaled(2.0), len(scaled.stats.cache_hits))
"""


def test_a_damaged_cache_is_compiled_again_and_repaired(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL)

    def run():
        return printed(tmp_path / "kernel.py", NUMBA_CACHE_DIR=str(tmp_path)).split()

    assert run() == ["2469.0", "0"]
    (index,), (code,) = tmp_path.rglob("*.nbi"), tmp_path.rglob("*.nbc")
    index.write_bytes(index.read_bytes()[:40])
    assert run() == ["2469.0", "0"]
    constant, other = np.float64(1234.5).tobytes(), np.float64(1.0).tobytes()
    assert constant in code.read_bytes()
    code.write_bytes(code.read_bytes().replace(constant, other))
    assert run() == ["2469.0", "0"]
    assert run() == ["2469.0", "1"]


def test_kernels_run_with_nowhere_to_keep_them(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL)
    in_the_way = tmp_path / "__pycache__"
    in_the_way.touch()
    places = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], str(in_the_way))
    assert printed(tmp_path / "kernel.py", **places).split() == ["2469.0", "0"]


@pytest.mark.parametrize("backend", ["statevector", "contraction", "algebra"])
@pytest.mark.parametrize("call", [lg.expectation, lg.gradient])
def test_one_row_moves_its_bar_step_by_step_to_the_end(call, backend, monkeypatch):
    shares = []

    class Watched(progress.Work):
        def __setattr__(self, name, value):
            super().__setattr__(name, value)
            if name == "done" and value:
                shares.append(value / self.total)

    monkeypatch.setattr(progress, "Work", Watched)
    monkeypatch.setattr("qiskit_liegen.running.prepared._WORTH_A_BAR", 0)
    monkeypatch.setattr("qiskit_liegen.engines.statevector.small.joined._MOST_QUBITS", 0)
    circuit = efficient_su2(5, reps=4)
    call(circuit, "Z0 + X1 + Y2 + Z3 Z4", np.ones(circuit.num_parameters), backend=backend)
    assert len(shares) >= 4 and shares[0] < 0.5
    assert 0.6 < shares[-1] < 1.01


def test_a_bar_appears_during_one_long_step_but_not_inside_another(monkeypatch):
    drawn, simulate, titles = threading.Event(), aer._simulate, []
    patience = 60

    def update(bar, task, description, **_):
        titles.append(description.strip())
        drawn.set()

    def slow(*arguments):
        drawn.wait(patience)
        return simulate(*arguments)

    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_REDRAW_SECONDS", 0.01)
    monkeypatch.setattr(rich_progress.Progress, "update", update)
    monkeypatch.setattr(aer, "_simulate", slow)
    lg.expectation(lg.evolution_circuit("X"), "Z", [0.3], backend="aer")
    assert set(titles) == {"Expectation"}
    drawn.clear()
    patience = 0.1
    with progress.progress_bar("Outer", None, show=False):
        lg.expectation(lg.evolution_circuit("X"), "Z", [0.3], backend="aer")
    assert not drawn.is_set()


def test_ctrl_c_does_not_wait_for_a_large_diagonalisation(monkeypatch):
    released, threads = threading.Event(), []

    def endless(matrix):
        threads.append(threading.current_thread())
        _thread.interrupt_main()
        released.wait(60)

    monkeypatch.setattr(np.linalg, "eigvalsh", endless)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    terms = [f"X{q} + Z{q} + Z{q} Z{q + 1} + Y{q} X{q + 1}" for q in range(9)]
    with pytest.raises(KeyboardInterrupt):
        lg.spectrum(" + ".join(terms))
    signal.signal(signal.SIGINT, handler)
    assert threads[0].is_alive() and threads[0] is not threading.current_thread()
    released.set()
