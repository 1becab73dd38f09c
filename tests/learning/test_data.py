"""What the trained models make of their data, and of bad arguments."""

import numpy as np
import pandas as pd
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

import qiskit_liegen as lg
from tests.twins import true_value

A, B, W = map(Parameter, "abw")
FRAME = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (40, 2)), columns=["b", "a"])
X = FRAME.to_numpy()


def test_an_estimator_matches_columns_to_its_circuit():
    circuit = QuantumCircuit(2)
    circuit.ry(A + W, 0)
    circuit.ry(3 * B, 1)
    y = 5 + 2 * (np.cos(FRAME.a) + np.cos(3 * FRAME.b))
    model = lg.QuantumRegressor(circuit, inputs=["a", "b"], initial=[0.1]).fit(FRAME, y)
    for found in (model.predict(FRAME), *map(model.fit_.predict, (X, FRAME[["a", "b"]]))):
        np.testing.assert_allclose(found, y, rtol=1e-5)
    with pytest.warns(UserWarning, match="feature names"):
        found = model.fit(X[:, ::-1], y).predict(FRAME)
    np.testing.assert_allclose(found, y, rtol=1e-5)
    with pytest.raises(lg.InputError, match="no column b"):
        model.fit(FRAME.rename(columns={"b": "c"}), y)


def test_a_saved_classifier_takes_the_data_as_given(tmp_path):
    data = 500 + 80 * FRAME
    labels = pd.Series(np.where(FRAME.a > 0, "up", "down")).mask(FRAME.index == 0, "rare")
    model = lg.QuantumClassifier(layers=1, steps=15, random_state=0)
    model.fit(data, labels, sample_weight=labels != "rare").fit_.save(tmp_path / "model")
    loaded = lg.Fit.load(tmp_path / "model")
    assert np.mean(loaded.classify(data[["a", "b"]]) == labels) > 0.9
    np.testing.assert_allclose(loaded.probabilities(data), model.predict_proba(data)[:, [0, 2]])


def test_a_saved_regressor_and_its_circuit_take_the_data_as_given(tmp_path):
    x, y = np.column_stack([500 + 80 * X[:, 0], np.full(40, 7)]), 1e4 + 300 * X[:, 0]
    lg.QuantumRegressor(layers=1, steps=15, random_state=0).fit(x, y).fit_.save(tmp_path / "model")
    loaded = lg.Fit.load(tmp_path / "model")
    np.testing.assert_allclose(loaded.predict(x), y, atol=10)
    value = true_value(loaded.circuit, "IZ", [*loaded.weights, *x[0]])
    value += true_value(loaded.circuit, "ZI", [*loaded.weights, *x[0]])
    assert loaded.scale * value + loaded.bias == pytest.approx(loaded.predict(x[:1]))


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_a_feature_that_is_constant_to_round_off_is_ignored(kind):
    x = X.astype(kind)
    x[:, 1] = np.where(X[:, 1] > 0, np.nextafter(kind(0.3), kind(1)), kind(0.3))
    model = lg.QuantumRegressor(layers=1, steps=10, random_state=0).fit(x, X[:, 0])
    assert model.factor_[1] == 0 and model.score(x + np.array([0, 1e-6]), X[:, 0]) > 0.99


@pytest.mark.parametrize(("offset", "unit"), [(0, 1e-200), (0, 1e200), (1e9, 1)])
def test_a_features_unit_does_not_matter(offset, unit):
    model = lg.QuantumRegressor(layers=3, steps=0).fit(offset + unit * X, X[:, 0])
    np.testing.assert_allclose(model.factor_ * unit, 0.25 / X.std(axis=0), rtol=1e-6)


@pytest.mark.parametrize("size", [1e4, 1e7, 1e15])
def test_far_inputs_do_not_depend_on_their_batch(size):
    circuit = QuantumCircuit(1)
    for _ in range(3):  # 3x is rounded, although each gate's x is not.
        circuit.ry(A, 0)
        circuit.rz(W, 0)
    x = size * np.random.default_rng(0).uniform(1, 2, 30)
    y = [true_value(circuit, "Z", [own, 0.4]) for own in x]
    trained = lg.fit(circuit, "Z", x, y, inputs=A, initial=[0.4], steps=1, learning_rate=1e-300)
    assert trained.history[0] < 1e-20
    np.testing.assert_allclose(trained.predict(x), y, atol=1e-10)
    series = lg.fourier_series(circuit, "Z", A, [0.4])
    if size < 1e8:
        np.testing.assert_allclose(series(x), y, atol=1e-7)
    else:
        with pytest.raises(lg.AccuracyError, match="phase"):
            series(x)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"y": [[1], [1, 2]]}, "y must be a regular"),
        ({"y": [[1], [1, 2]], "loss": "cross_entropy"}, "y must be a regular"),
        ({"y": [1j, 2j], "loss": "cross_entropy"}, "y must be real"),
        ({"y": [0, 1e200], "scale": True}, "other units"),
        ({"y": [0, 1e-200], "scale": True}, "other units"),
        ({"x": [0, 10**400]}, "x must be"),
        ({"sample_weight": [[1], [1, 2]]}, "sample_weight"),
        ({"sample_weight": [1e308, 1e308]}, "sample_weight"),
        ({"learning_rate": 10**400}, "learning_rate"),
        ({"optimizer": lambda: None}, "optimizer"),
        ({"dry_run": "no"}, "dry_run"),
    ],
)
def test_bad_arguments_of_a_fit_are_named(options, cause):
    how = {"x": [0, 1], "y": [0, 1], "inputs": "x", **options}
    with pytest.raises(lg.InputError, match=cause):
        lg.fit(lg.model_circuit(["Y"]), "Z", **how)


@pytest.mark.parametrize("kind", [lg.QuantumClassifier, lg.QuantumRegressor])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("alpha", value) for value in (-1, np.nan, np.inf, "1")),
        ("layers", 10**6),
        ("random_state", -1),
        ("device_options", "fast"),
        ("optimizer", ""),
        ("circuit", "ansatz"),
    ],
)
def test_bad_settings_of_an_estimator_are_named(kind, name, value):
    with pytest.raises(lg.LiegenError, match=f"(?i){name}"):
        kind(**{name: value}).fit(X, X[:, 0] > 0)
