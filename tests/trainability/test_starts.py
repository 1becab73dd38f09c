"""Variances over the caller's own start and data, and with a device's noise."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector, library
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qiskit_liegen as lg
from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.engines.engine import Outputs, Task
from qiskit_liegen.operators.convert import as_operator
from qiskit_liegen.shifts.engine import ShiftEngine
from qiskit_liegen.support.budget import TimeBudget
from qiskit_liegen.trainability.noise.channels import NoisyIR, TwirledNoiseExecutor
from qiskit_liegen.trainability.noise.trajectories import Trajectories
from tests import workloads
from tests.twins import random_sum


def cosines(width):
    """Each qubit gives cos(w + x), so every moment has a closed form."""
    circuit = QuantumCircuit(width)
    for qubit, (x, w) in enumerate(zip(*(ParameterVector(v, width) for v in "xw"), strict=True)):
        circuit.ry(x, qubit)
        circuit.ry(w, qubit)
    return circuit


def product_variance(low, high):
    """The variance of a product of cosines, whose angles are uniform along the last axis."""
    mean = (np.sin(high) - np.sin(low)) / (high - low)
    square = 0.5 + (np.sin(2 * high) - np.sin(2 * low)) / (4 * (high - low))
    return square.prod(axis=-1) - mean.prod(axis=-1) ** 2


def share_covered(runs, truth):
    """An upper bound covers if it is one; an estimate within its 95% interval."""
    return np.mean(
        [
            run.value >= truth
            if run.is_upper_bound
            else abs(run.value - truth) <= 1.96 * run.std_error
            for run in runs
        ]
    )


@pytest.mark.parametrize("max_seconds", [0.003, 0.03])
@pytest.mark.parametrize(("width", "reach"), [(2, 0.05), (3, 1.0), (6, 2.5), (10, 3.0)])
def test_intervals_cover_at_the_counts_that_we_choose(width, reach, max_seconds, monkeypatch):
    monkeypatch.setattr("qiskit_liegen.support.budget.TimeBudget.is_overdue", lambda *_: False)
    circuit = lg.evolution_circuit([f"Y{q} / 2" for q in range(width)])
    low, high = np.full(width, -reach), np.linspace(reach / 2, reach, width)
    options = {"angles": (low, high), "method": "statevector", "max_seconds": width * max_seconds}
    runs = [lg.sampled_variance(circuit, "Z" * width, seed=k, **options).loss for k in range(100)]
    assert share_covered(runs, product_variance(low, high)) >= 0.88


def test_intervals_cover_with_data():
    data = np.random.default_rng(0).normal(size=(30, 3))
    truth = product_variance(data - 0.5, data + 0.5).mean()
    options = {"data": data, "angles": (-0.5, 0.5), "samples": 200}
    runs = [lg.sampled_variance(cosines(3), "ZZZ", seed=k, **options).loss for k in range(100)]
    assert share_covered(runs, truth) >= 0.9
    assert np.mean([run.value for run in runs]) == pytest.approx(truth, rel=0.05)
    assert np.mean([run.std_error for run in runs]) < 2 * np.std([run.value for run in runs])


def test_the_callers_own_rows():
    circuit = lg.evolution_circuit(["Y/2"])
    starts = np.random.default_rng(0).normal(0, 0.3, (1500, 1))
    found = lg.sampled_variance(circuit, "X", starts=starts, seed=0)
    assert found.loss.value == pytest.approx(np.sin(starts).var(ddof=1))
    assert found.loss.value == pytest.approx((1 - np.exp(-0.18)) / 2, abs=3 * found.loss.std_error)
    assert found.gradient_mean.value[0] == pytest.approx(np.cos(starts).mean())


def test_a_scan_takes_the_range_as_a_function_of_the_size():
    sizes = [4, 6, 8, 12, 16]
    scan = lg.variance_scan(
        lambda n: lg.evolution_circuit([f"Y{q} / 2" for q in range(n)]),
        lambda n: "Z" * n,
        sizes,
        angles=lambda n: (-1 / n, 1 / n),
        seed=0,
    )
    truths = [product_variance(np.full(n, -1 / n), np.full(n, 1 / n)) for n in sizes]
    assert np.all(np.abs(scan.variances.value - truths) <= 4 * scan.variances.std_error + 1e-12)
    assert scan.decay == "polynomial"


@pytest.mark.parametrize("seed", range(6))
def test_trajectories_agree_with_a_density_matrix(seed):
    """A triangle needs routing. Odd seeds have fixed rotations, so the compiled circuit is run."""
    rng = np.random.default_rng(seed)
    circuit, (a, b) = QuantumCircuit(3), ParameterVector("t", 2)
    circuit.h(circuit.qubits)
    for _ in range(3):
        circuit.rzz(a, [0, 1, 2], [1, 2, 0])
        circuit.append(library.PauliEvolutionGate(random_sum(rng, 3, 1), a * b), circuit.qubits)
        circuit.cx(*rng.permutation(3)[:2].tolist())
        circuit.ry(0.4 if seed % 2 else b + 0.3, circuit.qubits)
    reading, observable = read_circuit(circuit), as_operator(random_sum(rng, 3, 12))
    target, row = FakeManilaV2().target, rng.normal(size=(1, 2))
    source = Trajectories(reading, NoisyIR.of(reading, observable, target), [0, 1], TimeBudget())
    drawn = source.at(row.repeat(20_000, axis=0), Outputs.BOTH, rng).reshape(-1, 3)
    engine = ShiftEngine(Task(reading, [observable], [0, 1]), TwirledNoiseExecutor(target))
    dense = engine.evaluate(row, Outputs.BOTH).value.ravel()
    errors = drawn.std(axis=0) / np.sqrt(len(drawn))
    assert np.all(np.abs(drawn.mean(axis=0) - dense) < 4 * errors)
    clean = lg.gradient(circuit, observable.to_qiskit(), row[0]).value
    assert np.any(np.abs(clean - dense[1:]) > 20 * errors[1:])


def test_noise_on_shared_angles_past_a_density_matrix():
    problem = workloads.ising(workloads.chain(12), 2)
    noisy, clean = (
        lg.sampled_variance(problem.circuit, problem.observable, backend=backend, seed=0).loss
        for backend in ("fake_fez", "auto")
    )
    assert noisy.std_error < 0.15 * noisy.value and 0.6 < noisy.value / clean.value < 1.05


def test_a_thousand_qubits():
    found = lg.sampled_variance(library.efficient_su2(1000), "Z50", max_seconds=5, seed=0).loss
    assert found.value == pytest.approx(0.0117225, rel=1e-4, abs=4 * found.std_error)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"data": np.zeros((5, 3))}, "2 column"),
        ({"data": np.zeros((5, 2)), "angles": (0, [1, 2, 3])}, "each of the 2 weights"),
        ({"starts": np.zeros((1, 4))}, "at least 4 rows"),
        ({"starts": np.zeros((9, 4)), "angles": (0, 1)}, "not both"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(ValueError, match=cause):
        lg.sampled_variance(cosines(2), "ZZ", **options)


def test_rare_rows_of_data_are_allowed_for():
    data = np.zeros((5000, 4))
    data[:5] = 0.7
    truth = product_variance(data - 0.01, data + 0.01).mean()
    options = {"data": data, "angles": (-0.01, 0.01)}
    runs = [lg.sampled_variance(cosines(4), "ZZZZ", seed=k, **options).loss for k in range(12)]
    assert share_covered(runs, truth) > 0.8
