import pickle

import numpy as np
import pandas as pd
import pytest
from qiskit.quantum_info import Statevector

import qiskit_liegen as lg
from qiskit_liegen.designing.spectrum.encoding import encode, shared_rotations
from qiskit_liegen.designing.spectrum.sample import Examples
from qiskit_liegen.designing.spectrum.surrogate import fit_surrogate
from tests.data_sets import CLASSIFICATION, REGRESSION

RNG = np.random.default_rng(0)
T = RNG.uniform(0, 10, 200)
NOISE = 0.02 * RNG.normal(size=200)
STRENGTHS = np.sin(2.3 * T).std(), 0.5 * np.cos(7.1 * T + 1).std()
FRESH = np.linspace(0.5, 9.5, 50)


def tones(t):
    return np.sin(2.3 * t) + 0.5 * np.cos(7.1 * t + 1)


@pytest.fixture(scope="module")
def found():
    return lg.design(T, tones(T) + NOISE, seed=0)


def by_qiskit(circuit, observables, row, weights):
    state = Statevector(circuit.assign_parameters([*row, *weights]))
    return [state.expectation_value(observable).real for observable in observables]


def test_two_tones_take_two_rotations(found):
    np.testing.assert_allclose(found.frequencies, [[2.3], [7.1]], atol=0.005)
    np.testing.assert_allclose(found.strengths.ravel(), STRENGTHS, rtol=0.02)
    assert found.circuit.count_ops() == {"ry": 2}
    np.testing.assert_allclose(found.fit.predict(FRESH), tones(FRESH), atol=0.03)
    assert found.fit.history[0] == pytest.approx(NOISE.var(), rel=0.1)
    assert "2 lines on 2 qubits" in repr(found) and "7.1" in repr(found)


def test_it_pickles_saves_and_runs_elsewhere(found, tmp_path):
    expected = found.fit.predict(FRESH[:4])
    copy = pickle.loads(pickle.dumps(found))
    assert repr(copy) == repr(found) and copy.circuit == found.circuit
    found.fit.save(tmp_path / "model")
    np.testing.assert_allclose(lg.Fit.load(tmp_path / "model").predict(FRESH[:4]), expected)
    for backend, error in (("aer", 0.08), ("fake_manila", 0.25)):
        sampled = found.fit.predict(FRESH[:4], backend=backend, shots=4000, seed=0)
        np.testing.assert_allclose(sampled, expected, atol=error)


def test_the_plots_peaks_are_the_circuits_lines(found):
    left, right = found.plot().axes
    frequencies, heights = left.lines[0].get_data()
    assert frequencies[heights.argmax()] == pytest.approx(2.3, abs=0.1)
    tops = [segment[1] for segment in right.collections[0].get_segments()]
    np.testing.assert_allclose(tops, np.column_stack([[2.3, 7.1], STRENGTHS]), atol=0.01)
    assert heights.max() == pytest.approx(STRENGTHS[0], rel=0.15)


@pytest.mark.parametrize(
    ("offset", "unit", "size"),
    [
        (0, 1e-6, 1e-20),
        (1, 1e-6, 1),
        (5e9, 1e9, 1e12),
        (739000, 30, 1),
        (1.7e12, 3e10, 1),
        (1e9, 1, 1),
    ],
)
def test_units_do_not_matter(offset, unit, size, tmp_path):
    found = lg.design(offset + unit * T, size * (100 + tones(T) + NOISE), seed=0)
    np.testing.assert_allclose(found.frequencies * unit, [[2.3], [7.1]], atol=0.005)
    row, weights = [offset + unit * 3], found.fit.weights
    found.fit.save(tmp_path / "model")
    values = [
        *lg.Fit.load(tmp_path / "model").predict(row),
        *by_qiskit(found.circuit, [found.observable], row, weights),
        lg.expectation(found.circuit, found.observable, {"x": row, "θ": weights}).value,
    ]
    np.testing.assert_allclose(np.array(values) / size - 100, tones(3), atol=0.03)


@pytest.mark.parametrize("unit", [1e-17, 1e16])
def test_a_unit_that_qiskit_would_round_away_refuses_only_the_circuit(unit):
    found = lg.design(unit * T, tones(T), seed=0)
    np.testing.assert_allclose(found.fit.predict(unit * FRESH), tones(FRESH), atol=0.01)
    assert "2 lines" in repr(found)
    with pytest.raises(lg.AccuracyError, match="other units"):
        _ = found.circuit


@pytest.mark.parametrize("qubits", [4, 5, 6, 8])
def test_the_encoding_is_exact_at_every_width(qubits):
    rng = np.random.default_rng(qubits)
    multiples = np.vstack([np.eye(6), [[1, -1, 0, 0, 0, 0], [0, 0, 2, 0, 0, 0]]])
    frequencies = multiples @ (rng.normal(size=(6, 3)) * [1, 0, 1])
    amplitudes, row = rng.normal(size=(8, 2)) + 1j * rng.normal(size=(8, 2)), rng.normal(size=3)
    circuit, observables, weights = encode(
        frequencies, multiples, amplitudes, np.array([3, 0]), qubits
    )
    expected = (np.exp(1j * frequencies @ row) @ amplitudes).real + np.array([3, 0])
    np.testing.assert_allclose(by_qiskit(circuit, observables, row, weights), expected)
    assert circuit.num_qubits <= qubits and ("cx" in circuit.count_ops()) == (qubits < 7)


def test_thirteen_harmonics_take_three_rotations():
    multiples = np.arange(1.0, 14)[:, None]
    chosen, signs = shared_rotations(multiples)
    assert multiples[chosen].ravel().tolist() == [1, 3, 9]
    np.testing.assert_array_equal(signs @ multiples[chosen], multiples)


@pytest.mark.parametrize("lines", [[1.7, 3.4, 5.1, 6.8], [2.0, 5.3, 7.3, 3.3]])
def test_harmonics_and_sums_share_gates(lines):
    y = np.cos(np.outer(T, lines) + np.arange(4)) @ [1, 0.7, 0.5, 0.3]
    found = lg.design(T, y + NOISE, seed=0)
    np.testing.assert_allclose(found.frequencies.ravel(), lines, atol=0.01)
    assert found.circuit.count_ops() == {"ry": 2}
    np.testing.assert_allclose(found.fit.predict(T), y, atol=0.03)


@pytest.mark.parametrize(("qubits", "lines"), [(1, 1), (2, 2), (3, 4), (4, 5)])
def test_max_qubits_keeps_the_strongest_lines(qubits, lines):
    frequencies = np.array([2.3, 7.1, 12.7, 17.9, 23.9])
    y = np.cos(np.outer(T, frequencies)) @ 0.6 ** np.arange(5)
    found = lg.design(T, y + NOISE, max_qubits=qubits, seed=0)
    assert found.circuit.num_qubits <= qubits
    np.testing.assert_allclose(found.frequencies.ravel(), frequencies[:lines], atol=0.1)


def test_a_table_with_several_targets_and_useless_columns():
    rng = np.random.default_rng(1)
    table = pd.DataFrame(
        {"t": T, "same": 7.0, "u": rng.uniform(0, 3, 200), "junk": rng.random(200)}
    )
    y = np.column_stack([np.sin(2 * T - 3 * table.u), 1e4 * (np.cos(5 * T) + 2), np.ones(200)])
    found = lg.design(table, y * (1 + np.outer(NOISE, [0, 0.5, 0])), seed=0)
    by_speed = found.frequencies[np.argsort(found.frequencies[:, 0])]
    np.testing.assert_allclose(by_speed, [[2, 0, -3, 0], [5, 0, 0, 0]], rtol=0.002)
    predicted = found.fit.predict(table[["junk", "u", "t", "same"]])
    np.testing.assert_allclose(predicted / [1, 1e4, 1], y / [1, 1e4, 1], atol=0.02)
    own = by_qiskit(found.circuit, found.observable, table.iloc[0], found.fit.weights)
    np.testing.assert_allclose(own, predicted[0])
    assert "·t − " in repr(found) and len(found.plot().axes[0].lines) == 2


@pytest.mark.parametrize("classes", [2, 3])
def test_text_is_taken_for_labels(classes):
    labels = np.array(["a", "b", "c"])[(T * classes / 2).astype(int) % classes]
    found = lg.design(T, pd.Series(labels), seed=0)
    assert found.frequencies[0, 0] == pytest.approx(np.pi, rel=0.02)
    assert np.mean(found.fit.classify(T) == labels) > 0.95
    assert len(found.plot().axes[0].lines) == 1


@pytest.mark.parametrize(
    ("rows", "features", "is_labels"),
    [(100, 1, False), (25, 2, False), (80, 8, False), (80, 3, True)],
)
def test_noise_rarely_gets_a_line(rows, features, is_labels):
    alarms = 0
    for seed in range(25):
        rng = np.random.default_rng(seed)
        x, y = rng.normal(size=(rows, features)), rng.normal(size=rows)
        y, classes = (1 * (y > 0.5), np.arange(2)) if is_labels else (y, None)
        examples = Examples.of(x, y, None, classes, None)
        alarms += len(fit_surrogate(examples, 8, None, rng).frequencies) > 0
    assert alarms <= 1


@pytest.mark.parametrize(
    ("x", "y"),
    [(T, 5 + NOISE), (np.tile(T, 5), np.tile(NOISE, 5)), (np.ones(200), T), (T, 0 * T), ([1], [4])],
    ids=["noise", "copied noise", "constant x", "constant y", "one row"],
)
def test_without_lines_it_predicts_the_mean(x, y, tmp_path):
    found = lg.design(x, y, seed=0)
    assert found.frequencies.shape == (0, 1) and "no lines" in repr(found)
    found.fit.save(tmp_path / "model")
    np.testing.assert_allclose(lg.Fit.load(tmp_path / "model").predict([0, 50]), np.mean(y))
    assert by_qiskit(found.circuit, [found.observable], [2], [0]) == pytest.approx([np.mean(y)])
    found.plot()


def test_labels_without_lines_get_their_shares():
    found = lg.design(T, NOISE > 0.01, loss="cross_entropy", seed=0)
    assert found.fit.probabilities([1])[0, 1] == pytest.approx(np.mean(NOISE > 0.01), rel=1e-4)


def test_repeats_of_few_values_are_evidence():
    x = np.random.default_rng(0).integers(2, size=(200, 3))
    y = x[:, 0] ^ x[:, 2]
    assert (lg.design(x, y, loss="cross_entropy", seed=0).fit.classify(x) == y).all()


def test_a_far_point_hides_no_line():
    found = lg.design([*T, 1e6], [*(tones(T) + NOISE), 0], seed=0)
    np.testing.assert_allclose(found.fit.predict(FRESH), tones(FRESH), atol=0.05)


@pytest.mark.parametrize("is_labels", [False, True])
def test_a_small_difference_between_two_features(is_labels):
    x, y = np.column_stack([T, T + NOISE]), NOISE > 0 if is_labels else NOISE
    model = (lg.QuantumClassifier if is_labels else lg.QuantumRegressor)(random_state=0)
    assert model.fit(x[:150], y[:150]).score(x[150:], y[150:]) > 0.93


def test_an_exact_trend_keeps_a_small_amplitude():
    t = T[:60]
    found = lg.design(t, np.sin(2.3 * t) + 0.1 * t, seed=0)
    assert np.abs(found.observable.coeffs[1:]).sum() < 3.5
    np.testing.assert_allclose(found.fit.predict(t), np.sin(2.3 * t) + 0.1 * t, atol=0.01)


def test_few_rows():
    found = lg.design([1, 2, 3, 4], [12, 14, 16, 18], seed=0)
    np.testing.assert_allclose(found.fit.predict([1.5, 3.5]), [13, 17], atol=0.1)


def test_a_weak_fast_line_in_many_rows():
    day = np.arange(30_000.0)
    y = np.sin(day / 900) + 0.08 * np.sin(2 * np.pi * day / 7)
    found = lg.design(day, y + np.random.default_rng(0).normal(size=len(day)), seed=0)
    np.testing.assert_allclose(found.frequencies.ravel(), [1 / 900, 2 * np.pi / 7], rtol=0.005)


@pytest.mark.parametrize(
    ("x", "y", "options", "cause"),
    [
        ([], [], {}, "at least one row"),
        (np.zeros((3, 0)), [1, 2, 3], {}, "x has shape"),
        ([1, np.nan], [1, 2], {}, "finite"),
        ([1, 2], [1, np.inf], {}, "finite"),
        ([1, 2], [1, 2, 3], {}, "3 rows"),
        ([1, 2], ["a", "a"], {}, "one class"),
        ([1, 2], ["a", None], {}, "missing label"),
        ([1, 2], ["a", "b"], {"loss": "squared_error"}, "holds text"),
        ([1, 2], [[1, 1], [0, 1]], {"loss": "cross_entropy"}, "one-hot"),
        (T, T, {"loss": "cross_entropy"}, "fractions"),
        ([1, 2], [1, 2], {"loss": "hinge"}, "Unknown loss"),
        ([1, 2], [1, 2], {"max_qubits": 0}, "max_qubits"),
        (np.array(["2024-01-01"], "datetime64"), [1], {}, "dates"),
    ],
)
def test_bad_input_is_refused(x, y, options, cause):
    with pytest.raises(lg.InputError, match=cause):
        lg.design(x, y, **options)


@pytest.mark.parametrize(
    ("name", "least"),
    [
        # The least scores are a classical model's, less 0.02 in R² or 0.05 in accuracy.
        ("three high tones", 0.977),
        ("weeks and months", 0.972),
        ("Friedman", 0.97),
        ("diabetes", 0.378),
        ("chirp", 0.976),
        ("linear in 30", 0.809),
        ("hidden manifold", 0.85),
        ("two close curves", 0.892),
        ("shells", 0.867),
    ],
)
def test_the_default_estimators_match_classical_models(name, least):
    x, x_test, y, y_test = (REGRESSION | CLASSIFICATION)[name]()
    model = (lg.QuantumRegressor if name in REGRESSION else lg.QuantumClassifier)(random_state=0)
    assert model.fit(x, y).score(x_test, y_test) > least


def test_an_estimator_uses_what_it_is_given():
    x, y = T[:60, None], tones(T[:60]) + NOISE[:60]

    def fitted(weights=None, **options):
        return lg.QuantumRegressor(random_state=0, **options).fit(x, y, weights)

    assert fitted(alpha=1e4).predict(x).std() < 0.01
    assert fitted(max_qubits=1).fit_.circuit.num_qubits == 1
    assert len(fitted(optimizer="spsa", steps=7).fit_.history) == 7
    assert fitted(layers=1, steps=1).design_ is None
    assert fitted(initial=np.zeros(15), steps=0).fit_.weights.tolist() == [0] * 15
    sampled = fitted(shots=2000)
    assert sampled.fit_.shots and sampled.score(x, y) > 0.99
    assert len(sampled.fit_.history) < 60 and len(sampled.fit_.validation_history)
    y[:20] += 50
    assert fitted(np.arange(60) >= 20).score(x[20:], y[20:]) > 0.99
    with pytest.raises(lg.InputError, match="max_qubits"):
        fitted(layers=2, max_qubits=2)


@pytest.mark.parametrize("options", [{}, {"layers": 2, "steps": 30}], ids=["design", "layers"])
def test_several_targets_and_one_hot_labels(options):
    x, y = T[:60, None], np.column_stack([T[:60], 3 - T[:60] ** 2 / 10])
    assert lg.QuantumRegressor(random_state=0, **options).fit(x, y).score(x, y) > 0.98
    one_hot = np.eye(3, dtype=int)[(T[:60] * 0.3).astype(int)]
    model = lg.QuantumClassifier(random_state=0, **options).fit(x, one_hot)
    assert model.score(x, one_hot) > 0.9 and model.predict_proba(x).shape == (60, 3)
