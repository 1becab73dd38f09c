from itertools import product

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from scipy.special import i0, iv, zeta

import qiskit_liegen as lg
from qiskit_liegen.expressivity.fourier import floor
from qiskit_liegen.expressivity.fourier.bounds import next_norm_squared
from qiskit_liegen.support.errors import AccuracyError
from tests.twins import chain, random_circuit, random_label


def test_the_printed_rate_is_no_lower_bound():
    bounds = lg.approximation_bounds(np.arange(1001), 2)
    assert bounds.lower == bounds.exact == pytest.approx(9.98e-7, rel=1e-3)
    assert bounds.upper == pytest.approx(3.16e-5, rel=2e-3)
    assert bounds.sup_norm == pytest.approx(
        np.sqrt(2 * zeta(4, 1001) - 4 * zeta(6, 1001)), rel=1e-8
    )


@pytest.mark.parametrize("dimension", range(1, 6))
def test_the_next_norm_against_a_search(dimension):
    sums = np.array(
        sorted({sum(k * k for k in p) for p in product(range(13 - dimension), repeat=dimension)})
    )
    assert all(next_norm_squared(n, dimension) == sums[sums > n][0] for n in range(60))


@pytest.mark.parametrize("seed", range(25))
def test_bounds_are_ordered_and_match_a_search_of_the_lattice(seed):
    rng = np.random.default_rng(seed)
    generators = [
        " + ".join(
            f"{rng.integers(1, 4)} {label}" for label in ("ZI", "IZ", "ZZ") if rng.random() < 0.6
        )
        or "XX"
        for _ in range(rng.integers(1, 4))
    ]
    found, r = lg.frequencies(generators), rng.uniform(5, 40)
    bounds = lg.approximation_bounds(found, r)
    known = set(map(tuple, np.rint(found.vectors() / found.scales).astype(int).tolist()))
    missing = np.array(
        [
            sum(k * k for k in p)
            for p in product(range(-16, 17), repeat=len(generators))
            if p not in known
        ]
    )
    assert bounds.lower <= bounds.exact <= bounds.upper
    assert bounds.exact == pytest.approx((1 + missing.min()) ** (-r / 2), rel=1e-12, abs=0)
    assert bounds.sup_norm == pytest.approx(np.sqrt(np.sum((1.0 + missing) ** -r)), rel=1e-4, abs=0)


def test_a_slowly_converging_sup_norm():
    assert lg.approximation_bounds([0], 1).sup_norm ** 2 == pytest.approx(
        np.pi / np.tanh(np.pi) - 1, rel=1e-8
    )


def test_encodings_compare_at_one_period():
    assert lg.approximation_bounds([1], 2).exact == lg.approximation_bounds([2], 2).exact == 0.2
    assert lg.approximation_bounds([2], 2).period == pytest.approx(np.pi)
    assert lg.approximation_bounds([2], 2, period=2 * np.pi).exact == 0.5
    for bad, options in (([0.5], {"period": 2 * np.pi}), ([1, 2**0.5], {})):
        with pytest.raises(ValueError, match="error_floor"):
            lg.approximation_bounds(bad, 2, **options)


def test_many_inputs():
    found = lg.frequencies(chain("X", 100))
    assert lg.approximation_bounds(found, 2).upper == np.inf
    bounds = lg.approximation_bounds(found, 60)
    assert bounds.lower < bounds.exact < bounds.sup_norm < np.inf


def test_a_target_function():
    modes = np.arange(-30, 31)
    found = lg.approximation_bounds([1, 2], 2, target=lambda x: np.exp(np.cos(x))).target
    assert found.sobolev_norm == pytest.approx(np.linalg.norm(iv(modes, 1) * (1 + modes**2)))
    assert found.error == pytest.approx(np.linalg.norm(iv(modes[abs(modes) > 2], 1)))
    assert found.series(0.0) == pytest.approx(i0(1) + 2 * iv(1, 1) + 2 * iv(2, 1))
    assert lg.approximation_bounds(
        [1], 1, target=lambda x: np.cos(64 * x)
    ).target.error == pytest.approx(0.5**0.5)
    plane = lg.approximation_bounds(
        lg.frequencies(["X/2", "Y/2"]), 2, target=lambda x: np.sin(x[:, 0] + 2 * x[:, 1])
    )
    assert plane.target.sobolev_norm == pytest.approx(6 * 0.5**0.5)


@pytest.mark.parametrize(("target", "r"), [(lambda x: x, 1), (lambda x: np.abs(np.sin(x)) ** 3, 4)])
def test_a_target_outside_the_space_is_refused(target, r):
    with pytest.raises(AccuracyError, match="does not settle"):
        lg.approximation_bounds([1], r, target=target)


@pytest.mark.parametrize(("scale", "expected"), [(3, 0.1343), (1, 0.5753), (0.3, 0.6490)])
def test_the_floor_for_real_frequencies(scale, expected):
    found = lg.frequencies(scale * np.diag([0, 1, 2**0.5, 0]))
    x = (np.arange(20_000) + 0.5) / 10_000 - 1
    for unit in (1e-9, 1, 1e9):
        assert lg.error_floor(
            found, x, unit * np.cos(5 * x), observable=f"{unit} Z"
        ) / unit == pytest.approx(expected, abs=1e-4)


def test_the_floor_in_closed_form():
    x = 2 * np.pi * np.arange(64) / 64
    assert lg.error_floor([2], x, np.cos(x), observable="Z") == pytest.approx(0.5**0.5)
    assert lg.error_floor([1], x, np.cos(x), observable="Z") < 1e-12
    assert lg.error_floor([1], x, 3 + 0 * x, observable="Z0 + Z1") == pytest.approx(1)
    assert lg.error_floor([1], x, np.cos(x), observable="0*Z") == pytest.approx(0.5**0.5)
    many = lg.frequencies(chain("X", 100))
    assert lg.error_floor(many, np.ones((2, 100)), [0.2, 0.6], observable="Z") == pytest.approx(0.2)


def test_the_kernel_gives_the_same_floor(monkeypatch):
    rng, found = np.random.default_rng(0), lg.frequencies(["X0 + sqrt(2) X1", "Z0 + Z1"])
    x, y = rng.uniform(-0.5, 0.5, (30, 2)), rng.normal(size=30)
    expected = lg.error_floor(found, x, y, observable="Z")
    monkeypatch.setattr(floor, "MAX_UNKNOWNS", 30)
    assert lg.error_floor(found, x, y, observable="Z") == pytest.approx(expected) != 0


@pytest.mark.parametrize("seed", range(10))
def test_no_trained_model_beats_its_floor(seed):
    rng = np.random.default_rng(seed)
    circuit, observable = random_circuit(rng, 2, 5, linear=True), random_label(rng, 2)
    x, y = np.linspace(-2, 2, 40), 0.7 * np.cos(np.linspace(-9, 9, 40))
    trained = lg.fit(
        circuit, observable, x, y, inputs="p[0]", optimizer="BFGS", steps=15, seed=seed
    )
    found = lg.frequencies(circuit, "p[0]", observable=observable)
    assert (
        lg.error_floor(found, x, y, observable=observable)
        <= np.sqrt(np.mean((trained.predict(x) - y) ** 2)) + 1e-12
    )


def test_a_narrow_peak_in_the_target_is_not_missed():
    def target(x):
        return np.cos(x) + np.exp((np.cos(x - 1) - 1) / 0.03**2)

    x = np.linspace(0, 2 * np.pi, 100_000, endpoint=False)
    waves = np.transpose([x**0, np.cos(x), np.sin(x)])
    expected = np.sqrt(np.linalg.lstsq(waves, target(x))[1][0] / len(x))
    assert expected == pytest.approx(0.090, abs=1e-3)
    assert lg.approximation_bounds([1], 2, target=target).target.error == pytest.approx(expected)


def test_a_set_in_angles_takes_the_inputs_as_data():
    circuit, x, weight = QuantumCircuit(1), Parameter("x"), Parameter("w")
    circuit.ry(x * x, 0)
    circuit.ry(weight, 0)
    found, points = lg.frequencies(circuit, "x", in_angles=True), np.linspace(0, 3, 50)
    assert lg.error_floor(found, points, np.cos(points**2), observable="Z") < 1e-6
    assert lg.error_floor(found, points, np.cos(points), observable="Z") > 0.3
    with pytest.raises(ValueError, match="error_floor"):
        lg.approximation_bounds(found, 2, target=np.cos)
    circuit.rx(weight * x, 0)
    with pytest.raises(ValueError, match="depends on a weight"):
        lg.error_floor(lg.frequencies(circuit, "x", in_angles=True), points, points, observable="Z")


def test_the_floor_allows_for_a_trained_scale():
    circuit, x = lg.model_circuit(["Y / 2"]), np.linspace(-3, 3, 40)
    found, fitted = lg.frequencies(circuit, inputs="x"), 40 + 7 * np.cos(x + 0.4)
    assert lg.error_floor(found, x, fitted, observable="Z") > 39
    for y in (fitted, fitted + np.sin(3 * x)):
        floor = lg.error_floor(found, x, y, observable="Z", scale=True)
        trained = lg.fit(circuit, "Z", x, y, inputs="x", scale=True, optimizer="L-BFGS-B", seed=0)
        error = np.sqrt(np.mean((trained.predict(x) - y) ** 2))
        assert floor <= error < 1.01 * floor + 1e-5
