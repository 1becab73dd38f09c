"""Large angles, long circuits and large sizes: right, or refused at once. And Ctrl-C."""

import math
import signal
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, library
from qiskit.quantum_info import Pauli, Statevector
from scipy.sparse.linalg import expm_multiply

import qiskit_liegen as lg
from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.observables import read_observables
from qiskit_liegen.circuits.passes import blocks, cone
from qiskit_liegen.engines import algebra
from qiskit_liegen.engines.choice import exact_engine
from qiskit_liegen.engines.contraction import engine as contraction
from qiskit_liegen.engines.engine import Task
from qiskit_liegen.engines.statevector.sweep import Series
from qiskit_liegen.support.progress import progress_bar
from tests import workloads as w
from tests.twins import chain

BACKENDS = ["statevector", "contraction", "algebra", "aer"]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("angle", [1e9, -3e12, 1e17])
def test_a_large_angle_is_reduced_exactly(angle, backend):
    free, bound = QuantumCircuit(2), QuantumCircuit(2)
    for circuit, value in ((free, Parameter("a")), (bound, angle)):
        circuit.ry(value, 0)
        circuit.cx(0, 1)
        circuit.ry(value, 0)
    assert lg.gradient(free, "Z1", [angle], backend=backend).value == pytest.approx(
        [-math.sin(angle)], abs=1e-12
    )
    assert lg.expectation(bound, "Z0", backend=backend).value == pytest.approx(
        math.cos(angle) ** 2, abs=1e-12
    )


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("generator", ["0.3 X0", "X0 + Z0"])
def test_an_angle_that_rounding_would_change_is_refused(generator, backend):
    with pytest.raises(lg.AccuracyError, match="double precision"):
        lg.gradient(lg.evolution_circuit(generator), "Z", [1e17], backend=backend)


@pytest.mark.parametrize("angle", [1e5, 1e9])
def test_the_algebras_work_does_not_grow_with_a_periodic_angle(angle):
    circuit = lg.evolution_circuit([" + ".join(chain(p, 30)) for p in ("XX", "Z", "XX")])
    within_a_turn = math.atan2(math.sin(angle), math.cos(angle))
    found, expected = (
        lg.expectation(circuit, "Z7", [a, 0.4, a], backend=lg.LieEstimator()).value
        for a in (angle, within_a_turn)
    )
    assert found == pytest.approx(expected, abs=1e-9)


def test_rotations_that_share_a_parameter_are_merged_in_linear_work():
    circuit, shared, compared = QuantumCircuit(1), Parameter("a"), []
    circuit.h(0)
    for _ in range(5000):
        circuit.rz(shared, 0)
    blocks.merge_shared(read_circuit(circuit), lambda a, b: compared.append(a) or True)
    assert len(compared) <= 5000
    for backend in ("auto", "aer"):
        assert lg.gradient(circuit, "X", [0.001], backend=backend).value == pytest.approx(
            [-5000 * math.sin(5)]
        )


@pytest.mark.parametrize(
    "call",
    [
        lambda n: lg.sampled_variance(library.real_amplitudes(2), "ZZ", samples=n),
        lambda n: lg.sampled_variance(
            library.real_amplitudes(2), "ZZ", samples=n // 10, method="algebra"
        ),
        lambda n: lg.attained_frequencies(lg.model_circuit("XY"), "ZZ", "x", samples=n),
        lambda n: lg.variance_scan(library.real_amplitudes, "Z0", range(2, n)),
        lambda n: lg.model_circuit("XY", uploads=n),
        lambda n: lg.model_circuit("X0", num_qubits=n),
        lambda n: lg.evolution_circuit("X0", num_qubits=n),
        lambda n: lg.lie_algebra("X0", num_qubits=n),
        lambda n: lg.analyze("X0", num_qubits=n),
        lambda n: lg.spectrum("X0", num_qubits=n),
        lambda n: lg.fit(lg.model_circuit("XY"), "ZZ", [0], [0], inputs="x", steps=n),
        lambda n: lg.expectation(lg.model_circuit("XY"), "ZZ", np.broadcast_to(1.0, (n, 2))),
        lambda n: lg.expectation(
            lg.model_circuit("XY"), "ZZ", {"x": np.ones((10**5, 1, 1)), "θ": np.ones((10**5, 1))}
        ),
    ],
)
def test_sizes_have_limits(call):
    tracemalloc.start()
    with pytest.raises(lg.LimitError, match=r"limit|at most"):
        call(10**9)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300e6


def test_a_hopeless_circuit_is_refused_from_a_small_part_of_it(monkeypatch):
    ordered, closed = [], []
    order, close = contraction.by_least_fill, algebra.AlgebraSimulation._close
    monkeypatch.setattr(
        contraction, "by_least_fill", lambda x, most: ordered.append(len(x)) or order(x, most)
    )
    monkeypatch.setattr(
        algebra.AlgebraSimulation,
        "_close",
        lambda self, rotations, *rest: (
            closed.append(len(rotations)) or close(self, rotations, *rest)
        ),
    )
    circuit = library.efficient_su2(200, reps=30)
    with pytest.raises(lg.LimitError, match="No exact engine"):
        lg.gradient(circuit, w.ring(200).bonds("ZZ"), np.ones(circuit.num_parameters))
    assert 0 < sum(ordered) < circuit.size() / 4
    assert 0 < sum(closed) < circuit.size() / 4


@pytest.mark.parametrize("backend", ["contraction", "algebra"])
def test_a_long_circuit_that_fits_passes_those_trials(backend, monkeypatch):
    monkeypatch.setattr(contraction, "_FIRST_TRIAL_STEPS", 7)
    monkeypatch.setattr(algebra, "_TRIAL_STEPS", 7)
    circuit = library.efficient_su2(4, reps=6)
    values = np.random.default_rng(0).normal(size=circuit.num_parameters)
    expected = Statevector(circuit.assign_parameters(values)).expectation_value(Pauli("XIZY"))
    found = lg.expectation(circuit, "XIZY", values, backend=backend)
    assert found.value == pytest.approx(expected.real)


def test_the_cones_of_all_terms_are_found_without_a_whole_scan_for_each(monkeypatch):
    reading = read_circuit(library.efficient_su2(144, reps=2, entanglement="pairwise"))
    terms = list(reading.observable(w.ring(144).bonds("ZZ", "XY")).terms)
    reaching, scanned = cone.reaching_steps, []
    expected = {term: [k for k, _ in reaching(reading.steps, [term])] for term in terms}
    monkeypatch.setattr(
        cone,
        "reaching_steps",
        lambda steps, own: scanned.append(len(steps)) or reaching(steps, own),
    )
    assert cone.cones_of_terms(reading.steps, terms) == expected
    assert sum(scanned) < len(terms) * len(reading.steps) / 4


def test_sums_of_two_excitations_need_no_series():
    problem = w.spin_adapted_uccsd(w.MOLECULES["H4"])
    reading = read_circuit(problem.circuit)
    engine = exact_engine(
        "statevector", Task(reading, read_observables(reading, problem.observable)), 1
    )
    assert not all(step.generator.terms_commute for step in reading.rotations)
    assert not any(isinstance(step, Series) for step in engine.parts[0][0].evolution.operations)

    def energy(values):
        state = Statevector.from_label("00110011").data
        for step, angle in zip(reading.rotations, values, strict=True):
            state = expm_multiply(-1j * angle * step.generator.to_qiskit().to_matrix(True), state)
        return Statevector(state).expectation_value(problem.observable).real

    values, way = np.random.default_rng(0).normal(size=(2, problem.circuit.num_parameters))
    slope = (energy(values + 1e-5 * way) - energy(values - 1e-5 * way)) / 2e-5
    arguments = problem.circuit, problem.observable, values
    assert lg.expectation(*arguments).value == pytest.approx(energy(values), rel=1e-12)
    assert lg.gradient(*arguments).value @ way == pytest.approx(slope, rel=1e-6)


SLOW_CALLS = {  # The backend, the width, the layers and the rows.
    "one large state": ("statevector", 22, 3, 9999),
    "many rows": ("statevector", 17, 6, 30_000),
    "contraction": ("contraction", 12, 7, 10**4),
    "aer": ("aer", 25, 40, 1),
}


INTERRUPTED = """
import os, psutil, signal, sys, threading, time, numpy as np, qiskit_liegen as lg
from qiskit.circuit.library import efficient_su2
from qiskit_liegen.support import progress

def work_is_under_way():
    if backend != "aer":
        return calls and calls[-1].done > 0
    # Only the state itself, of 16 bytes an amplitude, makes the simulating process this large.
    sizes = [child.memory_info().rss for child in psutil.Process().children()]
    return max(sizes, default=0) > 16 * 2**width

def interrupt():
    while not work_is_under_way():
        time.sleep(0.01)
    print("under way", flush=True)
    while True:  # The compiler can take one for an error of its own, and a user would press again.
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(20)

class Watched(progress.Work):
    def __init__(self):
        calls.append(self)

backend, (width, layers, rows) = sys.argv[1], map(int, sys.argv[2:])
calls, progress.Work = [], Watched
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Thread(target=interrupt, daemon=True).start()
circuit = efficient_su2(width, reps=layers)
lg.gradient(circuit, "X" * width, np.ones((rows, circuit.num_parameters)), backend=backend)
"""


@pytest.mark.parametrize("name", SLOW_CALLS)
def test_ctrl_c_stops_work_of_many_minutes(name):
    command = [sys.executable, "-c", INTERRUPTED, *map(str, SLOW_CALLS[name])]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=90)
    assert ended.stdout == "under way\n"
    assert "\nKeyboardInterrupt" in ended.stderr


def test_ctrl_c_within_a_finaliser_still_stops_the_work():
    class Interrupted:
        def __del__(self):
            raise KeyboardInterrupt

    # A test runner's worker may have been started with the signal ignored.
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), progress_bar("Work", None):
            Interrupted()
            for _ in range(3000):
                time.sleep(0.01)
    finally:
        signal.signal(signal.SIGINT, usual)
