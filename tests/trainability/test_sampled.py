from itertools import product

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector, library
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import SparsePauliOp
from qiskit.transpiler import CouplingMap, InstructionProperties

import qiskit_liegen as lg
from qiskit_liegen.support.budget import TimeBudget
from qiskit_liegen.support.estimate import Estimate
from qiskit_liegen.trainability.monte_carlo import sampler as sampling
from qiskit_liegen.trainability.scan import fit_decay
from tests.twins import (
    chain,
    random_circuit,
    random_label,
    random_sum,
    ring_cost,
    true_gradient,
    true_value,
)

T = ParameterVector("t", 4)


def together(found, name="value"):
    return np.append(getattr(found.loss, name), getattr(found.gradient, name))


@pytest.mark.parametrize(
    ("width", "observable", "expected"),
    [
        (6, "Z3", 0.0339956),
        (30, "Z15", 0.0117225),
        (12, "Z" * 12, 4.11948e-4),
        (30, "Z" * 30, 5.13707e-9),
    ],
)
def test_the_four_exact_values(width, observable, expected):
    found = lg.sampled_variance(library.efficient_su2(width), observable)
    assert (found.method, found.loss.std_error) == ("path-sum", 0)
    assert found.loss.value == pytest.approx(expected, rel=5e-6, abs=0)
    drawn = lg.sampled_variance(library.efficient_su2(width), observable, method="paths", seed=0)
    assert np.all(np.abs(together(drawn) - together(found)) <= 5 * together(drawn, "std_error"))
    assert drawn.loss.is_upper_bound == (expected < 1e-6) and drawn.loss.value > 0


def test_three_rotations():
    found = lg.sampled_variance(lg.evolution_circuit(["Y/2", "Z/2", "X/2"]), "Z")
    np.testing.assert_allclose(found.gradient.value, [0.375, 0.125, 0.375])
    assert (found.carriers(0.8), found.dead, found.shots_to_resolve) == (["θ[0]", "θ[2]"], [], 4)


def test_where_paths_would_be_wrong():
    circuit = QuantumCircuit(2)
    circuit.h(0)
    circuit.crx(T[0], 0, 1)
    for top, expected in ((2 * np.pi, 0.5 - 4 / np.pi**2), (4 * np.pi, 0.5)):
        assert lg.sampled_variance(circuit, "XY", angles=(0, top)).loss.value == pytest.approx(
            expected
        )
    qaoa = library.qaoa_ansatz(ring_cost(6))
    assert lg.sampled_variance(qaoa, ring_cost(6)).loss.value == pytest.approx(2.25)
    for method in ("algebra", "estimator"):
        found = lg.sampled_variance(qaoa, ring_cost(6), method=method, samples=400, seed=0).loss
        assert found.value == pytest.approx(2.25, abs=4 * found.std_error)
    with pytest.raises(ValueError, match="one Pauli string"):
        lg.sampled_variance(qaoa, ring_cost(6), method="paths")


def clifford_circuit(rng):
    circuit = QuantumCircuit(3)
    if rng.random() < 0.4:
        circuit.ry(0.7, range(3))
    for name in T[:3]:
        gate = [
            library.HGate(),
            library.SGate(),
            library.CXGate(),
            library.iSwapGate(),
            library.RYGate(np.pi / 2),
        ][rng.integers(5)]
        circuit.append(gate, rng.permutation(3)[: gate.num_qubits].tolist())
        string = SparsePauliOp(random_label(rng, 3), rng.choice([0.5, -1]))
        circuit.append(library.PauliEvolutionGate(string, name + 0.3), range(3))
    return circuit


@pytest.mark.parametrize("seed", range(30))
def test_paths_agree_with_exact_quadrature(seed):
    rng = np.random.default_rng(seed)
    circuit, observable = clifford_circuit(rng), random_sum(rng, 3, 1 + seed % 3 * 10)
    grid = 2 * np.pi / 3 * np.array(list(product(range(3), repeat=3)))
    expected = np.var(
        [
            np.append(true_value(circuit, observable, p), lg.gradient(circuit, observable, p).value)
            for p in grid
        ],
        axis=0,
    )
    found = lg.sampled_variance(circuit, observable)
    np.testing.assert_allclose(together(found), expected, atol=1e-10)
    if found.method == "path-sum":
        drawn = lg.sampled_variance(circuit, observable, method="paths", samples=20_000, seed=seed)
        assert np.all(
            np.abs(together(drawn) - expected) <= 5 * together(drawn, "std_error") + 1e-12
        )


@pytest.mark.parametrize("seed", range(6))
def test_random_circuits_agree_with_statevector_sampling(seed):
    rng = np.random.default_rng(seed)
    circuit, observable, angles = (
        random_circuit(rng, 3, 4, count=2, linear=seed < 4),
        random_sum(rng, 3),
        (-0.5, 1.0),
    )
    nodes, weights = np.polynomial.legendre.leggauss(9)
    points, weights = (
        0.25 + 0.75 * np.array(list(product(nodes, repeat=2))),
        np.outer(weights, weights).ravel() / 4,
    )
    samples = np.array(
        [
            np.append(true_value(circuit, observable, p), true_gradient(circuit, observable, p))
            for p in points
        ]
    )
    expected = weights @ samples**2 - (weights @ samples) ** 2
    for method in (None, "algebra", "estimator"):
        found = lg.sampled_variance(
            circuit, observable, angles=angles, method=method, samples=400, seed=seed
        )
        assert np.all(
            np.abs(together(found) - expected)
            <= 4.5 * together(found, "std_error") + 1e-3 * expected + 1e-12
        )


@pytest.mark.parametrize(("method", "samples"), [("paths", 3000), ("algebra", 500)])
def test_intervals_cover_as_often_as_they_claim(method, samples):
    circuit = library.efficient_su2(3, reps=1)
    exact = together(lg.sampled_variance(circuit, "XZY"))
    runs = [
        lg.sampled_variance(circuit, "XZY", method=method, samples=samples, seed=seed)
        for seed in range(100)
    ]
    covered = [np.abs(together(run) - exact) <= 1.96 * together(run, "std_error") for run in runs]
    assert 0.92 < np.mean(np.array(covered)[:, exact > 0]) < 0.98


def test_rare_large_values_give_a_bound_not_a_small_number():
    circuit = lg.evolution_circuit([f"X{q}" for q in range(12)])
    found = lg.sampled_variance(circuit, "Z" * 12, method="algebra", samples=100, seed=0)
    assert found.loss.is_upper_bound and found.loss.value > 2.0**-12 and not found.dead


@pytest.mark.parametrize("method", ["path-sum", "paths", "fourier", "algebra", "estimator"])
def test_dead_parameters(method):
    circuit = lg.evolution_circuit(["Z0", "X0", "X1", "Z0"])
    assert lg.sampled_variance(circuit, "Z0", method=method, samples=200, seed=0).dead == [
        "θ[0]",
        "θ[2]",
        "θ[3]",
    ]


def test_a_devices_noise_by_paths_and_by_density_matrix():
    circuit = QuantumCircuit(3)
    circuit.ry(0.4, 1)
    circuit.ry(T[0], 0)
    for _ in range(9):
        circuit.cx([0, 1], [1, 2])
    circuit.rx(T[1], 1)
    clean, noisy, drawn, simulated = (
        lg.sampled_variance(circuit, "Z1 + 0.5 X0 X1 X2", samples=samples, seed=0, **how)
        for samples, how in [
            (None, {}),
            (None, {"backend": "fake_manila"}),
            (None, {"backend": "fake_manila", "method": "paths"}),
            (1500, {"backend": "fake_manila", "method": "estimator"}),
        ]
    )
    assert (noisy.method, noisy.device) == ("path-sum", "fake_manila")
    assert clean.loss.value - noisy.loss.value > 5 * simulated.loss.std_error
    for found in (drawn, simulated):
        assert np.all(np.abs(together(found) - together(noisy)) <= 4 * together(found, "std_error"))


def test_scans():
    sizes = [4, 6, 8, 12, 16]
    assert lg.variance_scan(library.efficient_su2, lambda n: "Z" * n, sizes).decay == "exponential"
    assert (
        lg.variance_scan(
            lambda n: library.efficient_su2(n, reps=1), "Z0", [4, 8, 16, 32], of="gradient"
        ).decay
        == "none"
    )
    n = np.array(sizes)
    slow = fit_decay(n, Estimate.exact(1 / (2.0 * n - 1)))
    assert slow.decay == "polynomial" and slow.rate == pytest.approx(1.08, abs=0.02)
    assert fit_decay(n, Estimate.exact(0.5**n)).rate == pytest.approx(2)
    assert fit_decay(n + 100, Estimate.exact(1 / (n + 100.0))).decay == "undecided"
    assert fit_decay(n[:3], Estimate.exact(0.5 ** n[:3])).decay == "undecided"


def test_refusals():
    circuit = lg.evolution_circuit(" + ".join(chain("X", 3)))
    for options, cause in [
        ({"angles": (1, 0)}, "angles"),
        ({"samples": 1}, "samples"),
        ({"method": "x"}, "method"),
    ]:
        with pytest.raises(ValueError, match=cause):
            lg.sampled_variance(circuit, "Z0", **options)
    hard = library.efficient_su2(22, reps=20, su2_gates=["ry", "t"])
    with pytest.raises(lg.LimitError, match="max_seconds"):
        lg.sampled_variance(hard, "Z" * 22)


@pytest.mark.parametrize("method", ["fourier", "algebra", "estimator"])
@pytest.mark.parametrize("reach", [1e-2, 1e-8])
def test_a_steady_derivative_is_large_and_not_dead(method, reach):
    circuit = QuantumCircuit(2)
    circuit.ry(T[0], 0)
    circuit.ry(T[1], 1)
    found = lg.sampled_variance(circuit, "X0 + Z1", angles=(-reach, reach), method=method, seed=0)
    assert found.gradient_mean.value[0] == pytest.approx(np.sin(reach) / reach, abs=1e-4)
    assert found.dead == []
    assert found.carriers() == ["t[0]"]
    assert found.shots_for(0) <= 9
    assert found.of_parameters([0]).shots_to_resolve == found.shots_for(0)


def test_noise_is_that_of_the_best_qubits():
    device = GenericBackendV2(6, coupling_map=CouplingMap.from_line(6), seed=1)
    for qubit in range(6):
        error = 0.3 if qubit < 3 else 0.001
        device.target.update_instruction_properties(
            "measure", (qubit,), InstructionProperties(1e-6, error)
        )
    circuit = library.real_amplitudes(2, reps=1)
    noisy, clean = (lg.sampled_variance(circuit, "ZZ", backend=b).loss for b in (device, "aer"))
    assert 0.9 < noisy.value / clean.value < 1


def test_the_clock_only_cuts_work_short_and_says_so(monkeypatch):
    circuit, options = library.real_amplitudes(4), {"angles": (0, 1), "method": "statevector"}
    whole = lg.sampled_variance(circuit, "Z0 Z1 Z2 Z3", seed=0, **options)
    monkeypatch.setattr(TimeBudget, "is_overdue", lambda *_: True)
    monkeypatch.setattr(sampling, "_SECONDS_AT_ONCE", 1e-3)
    short = lg.sampled_variance(circuit, "Z0 Z1 Z2 Z3", seed=0, **options)
    assert short.is_cut_short and "cut the sampling short" in repr(short)
    assert not whole.is_cut_short and short.samples < whole.samples
    monkeypatch.setattr(sampling, "_SECONDS_AT_ONCE", 1e-9)
    with pytest.raises(lg.LimitError, match="raise max_seconds"):
        lg.sampled_variance(circuit, "Z0", **options)


def test_a_scan_names_a_wrong_argument():
    with pytest.raises(ValueError, match="function from a size"):
        lg.variance_scan(library.efficient_su2(3), "Z0", [2, 3])
    with pytest.raises(ValueError, match="list or a range"):
        lg.variance_scan(library.efficient_su2, "Z0", 5)


@pytest.mark.parametrize(("state", "variance"), [("00", 2), ("01", 8)])
def test_terms_that_move_together_merge_with_their_sign(state, variance):
    """⟨XX⟩ is ±sin 2t, and ⟨YY⟩ is its negative from |00⟩ but equal to it from |01⟩."""
    circuit = QuantumCircuit(2)
    circuit.append(library.PauliEvolutionGate(SparsePauliOp("XY"), T[0]), [0, 1])
    found = lg.sampled_variance(circuit, "3 X0 X1 + Y0 Y1", state=state, method="path-sum")
    assert found.loss.value == pytest.approx(variance)
    assert found.gradient.value == pytest.approx([4 * variance])
