from itertools import product

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector, library
from qiskit.quantum_info import SparsePauliOp

import qiskit_liegen as lg
from tests.twins import chain, random_circuit, random_sum, true_value

X = Parameter("x")


def encoding(factors):
    circuit = QuantumCircuit(len(factors))
    for qubit, factor in enumerate(factors):
        circuit.ry(factor * X, qubit)
    return circuit


def diagonal(levels):
    return np.diag(np.resize(levels, 1 << (len(levels) - 1).bit_length()))


@pytest.mark.parametrize(
    ("levels", "radius", "coverage"), [([0, 1, 4], 4, 2), ([0, 1, 4, 9, 15, 22, 32, 34], 34, 16)]
)
@pytest.mark.parametrize("scale", [1e-9, 0.1, 1e9])
def test_radii(levels, radius, coverage, scale):
    found = lg.frequencies(scale * diagonal(levels))
    assert (found.radius, found.coverage_radius, found.is_envelope) == (radius, coverage, False)
    assert found.scales[0] == pytest.approx(scale, rel=1e-12, abs=0)


@pytest.mark.parametrize(("base", "size"), [(1, 9), (2, 31), (3, 81)])
def test_four_rotations_of_one_input(base, size):
    assert lg.frequencies(encoding([base**j for j in range(4)])).size == size


def test_failures_of_other_tools():
    circuit = QuantumCircuit(2)
    circuit.ry(0.7, [0, 1])
    circuit.crx(X, 0, 1)
    assert list(lg.frequencies(circuit).axes[0]) == [0, 0.5, 1]
    assert 0.5 in lg.fourier_series(circuit, "X0", [X]).frequencies
    np.testing.assert_allclose(lg.frequencies(encoding([0.1, 0.2, 0.3])).axes[0], np.arange(7) / 10)
    hop = SparsePauliOp(["YX", "XY"], [0.25, -0.25])
    gates, split = QuantumCircuit(2), QuantumCircuit(2)
    gates.append(library.XXPlusYYGate(X, np.pi / 2), [0, 1])
    for term in hop:
        split.append(library.PauliEvolutionGate(term, X), [0, 1])
    for written in (
        "(X0 Y1 − Y0 X1)/4",
        hop,
        hop.to_matrix(),
        gates,
        split,
        lg.evolution_circuit(hop),
    ):
        np.testing.assert_allclose(lg.frequencies(written).axes[0], [0, 0.5, 1])


def test_incommensurate_sets_have_no_radii():
    found = lg.frequencies("Z0 + sqrt(2) Z1")
    assert (found.radius, found.coverage_radius, found.scales) == (None, None, (None,))


def test_commuting_generators_have_a_joint_set():
    found = lg.frequencies(["Z0", "Z1", "Z0 Z1"])
    levels = [np.array([a, b, a * b]) for a, b in product([1, -1], repeat=2)]
    assert set(map(tuple, found.vectors())) == {tuple(a - b) for a in levels for b in levels}
    assert (found.size, found.coverage_radius, found.is_envelope) == (13, 1, False)
    assert (lg.frequencies(["Z", "X", "Y"]).size, lg.frequencies(["Z", "X", "Y"]).is_envelope) == (
        27,
        True,
    )
    generic = QuantumCircuit(1)
    generic.u(0.3, 0.5, 0.7, 0)
    attained = lg.fourier_series(
        generic.compose(lg.evolution_circuit(["Z", "X", "Y"])), "X + 0.3 Y + 2 Z + 1", "θ"
    )
    assert len(attained.frequencies) == 23


def test_the_attained_support_can_be_smaller():
    circuit = encoding([1] * 4)
    circuit.cx([0, 1, 2], [1, 2, 3])
    assert list(lg.frequencies(circuit).axes[0]) == [0, 1, 2, 3, 4]
    assert list(lg.frequencies(circuit, observable="Z1").axes[0]) == [0, 1, 2]
    assert list(lg.attained_frequencies(circuit, "Z1", "x")[:, 0]) == [-2, 0, 2]


def test_a_nonlinear_encoding_offers_its_angles():
    with pytest.raises(ValueError, match="in_angles=True"):
        lg.frequencies(library.zz_feature_map(2))
    found = lg.frequencies(library.zz_feature_map(2), in_angles=True)
    assert [list(axis) for axis in found.axes] == [[0, 1, 2]] * 3


@pytest.mark.parametrize("seed", range(25))
def test_the_fft_never_leaves_the_envelope(seed):
    rng = np.random.default_rng(seed)
    x, circuit = ParameterVector("x", 2), QuantumCircuit(3)
    kinds = [library.RXGate, library.RZGate, library.RZZGate, library.CRYGate, library.CPhaseGate]
    for _ in range(5):
        if rng.random() < 0.5:
            circuit.compose(
                random_circuit(rng, 3, 1).assign_parameters(rng.normal(size=4)), inplace=True
            )
        gate = kinds[rng.integers(5)]([x[0], x[1], x[0] - x[1] + 0.3][rng.integers(3)])
        circuit.append(gate, rng.permutation(3)[: gate.num_qubits].tolist())
    observable, side, count = random_sum(rng, 3, 2), 24, circuit.num_parameters
    grid = np.stack(
        np.meshgrid(*[4 * np.pi * np.arange(side) / side] * count, indexing="ij"), axis=-1
    )
    spectrum = np.fft.fftn(lg.expectation(circuit, observable, grid).value, norm="forward")
    present = (np.argwhere(np.abs(spectrum) > 1e-10) + side // 2) % side - side // 2
    envelope = np.rint(2 * lg.frequencies(circuit, observable=observable).vectors()).astype(int)
    assert set(map(tuple, present)) <= set(map(tuple, envelope))


@pytest.mark.parametrize("seed", range(25))
def test_the_series_reproduces_the_circuit(seed):
    rng = np.random.default_rng(seed)
    circuit, observables = (
        random_circuit(rng, 3, 5, linear=True),
        [random_sum(rng, 3), random_sum(rng, 3)],
    )
    weights, points = rng.normal(size=2), rng.uniform(-9, 9, (4, 2))
    series = lg.fourier_series(circuit, observables, ["p[3]", "p[0]"], weights)
    expected = [[true_value(circuit, o, [b, *weights, a]) for o in observables] for a, b in points]
    np.testing.assert_allclose(series(points), expected, atol=1e-8)


def test_a_weight_that_multiplies_an_input_and_the_sign_convention():
    circuit = QuantumCircuit(1)
    circuit.ry(Parameter("w") * X, 0)
    series = lg.fourier_series(circuit, "X", "x", [2**0.5])
    np.testing.assert_allclose(
        [series.frequencies[:, 0], series.coefficients],
        [[-(2**0.5), 2**0.5], [0.5j, -0.5j]],
        atol=1e-12,
    )
    assert series(0.3) == pytest.approx(np.sin(0.3 * 2**0.5))


@pytest.mark.parametrize("factors", [[1, 2], [1, 2**0.5]])
def test_sampled_coefficients_have_true_errors(factors):
    exact = lg.fourier_series(encoding(factors), "ZZ", "x")
    runs = [
        lg.fourier_series(encoding(factors), "ZZ", "x", shots=400, seed=seed) for seed in range(60)
    ]
    found = np.array([run.coefficients for run in runs])
    np.testing.assert_allclose(found.std(axis=0), runs[0].std_error, rtol=0.3)
    assert np.abs(np.mean([run(0.4) for run in runs]) - exact(0.4)) < 0.03


def test_large_sets_are_held_but_not_listed():
    found = lg.frequencies(chain("X", 100))
    assert (found.size, found.radius, found.coverage_radius) == (3**100, 10, 2)
    for work in (found.vectors, lambda: lg.frequencies(encoding([3**j for j in range(30)]))):
        with pytest.raises(lg.LimitError):
            work()
    with pytest.raises(lg.LimitError):
        lg.fourier_series(lg.evolution_circuit(chain("X", 20)), "Z" * 20, "θ")


def test_a_large_offset_adds_no_modes():
    circuit = QuantumCircuit(1)
    for _ in range(4):
        circuit.ry(X, 0)
        circuit.z(0)
    circuit.ry(X, 0)
    series = lg.fourier_series(circuit, "1e6 I + Z", [X])
    assert series.frequencies.ravel().tolist() == [-1, 0, 1]
    assert series.coefficients == pytest.approx([0.5, 1e6, 0.5], abs=1e-13)
