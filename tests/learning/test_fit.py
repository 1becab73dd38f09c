import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

import qiskit_liegen as lg
from tests.twins import RecordingEstimator, paper_model, true_gradient, true_value

MODEL = lg.model_circuit(["XY", "ZX + 0.5 YI", "IY"])
TRUTH = np.array([0.4, -0.3, 0.8])
X = np.linspace(-1, 1, 30)
Y = np.array([true_value(MODEL, "IZ", [x, *TRUTH]) for x in X])


def test_adam_follows_a_plain_implementation():
    weights, mean, square, losses = np.ones(3), 0, 0, []
    for step in (1, 2, 3):
        errors = np.array([true_value(MODEL, "IZ", [x, *weights]) for x in X]) - Y
        slopes = np.array([true_gradient(MODEL, "IZ", [x, *weights])[1:] for x in X])
        gradient = 2 * errors @ slopes / len(X)
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        weights = weights - 0.05 * mean / (1 - 0.9**step) / (
            np.sqrt(square / (1 - 0.999**step)) + 1e-8
        )
        losses.append(np.mean(errors**2))
    result = lg.fit(MODEL, "IZ", X, Y, inputs="x", initial=np.ones(3), steps=3)
    np.testing.assert_allclose(result.weights, weights, atol=1e-6)
    np.testing.assert_allclose(result.history, losses, rtol=1e-6)


@pytest.mark.parametrize("optimizer", ["least_squares", "BFGS", "L-BFGS-B", "CG"])
@pytest.mark.parametrize("unit", [1, 1e-9])
def test_scipy_converges_in_any_unit(optimizer, unit):
    result = lg.fit(
        MODEL, f"{unit} IZ", X, unit * Y, inputs="x", initial=TRUTH + 0.1, optimizer=optimizer
    )
    assert result.converged
    np.testing.assert_allclose(result.predict(X) / unit, Y, atol=1e-4)


def test_a_step_of_the_papers_model_sends_at_most_500_rows():
    estimator, x = RecordingEstimator(), np.linspace(-1, 1, 1000)
    lg.fit(paper_model(), "IIZ", x, np.cos(x), inputs="x", steps=1, backend=estimator, seed=0)
    assert estimator.rows <= 500


@pytest.mark.parametrize("span", [1e-6, 1, 300])
@pytest.mark.parametrize("factors", [1, [1, 2**0.5, np.pi]])
@pytest.mark.parametrize("features", [1, 2])
def test_interpolation_is_exact(features, factors, span):
    circuit = lg.model_circuit(["XYZ + ZZI + IXI"], features=features, factors=factors)
    x = np.random.default_rng(0).uniform(-span, span, (200, features))
    result = lg.fit(circuit, "XIZ", x, np.zeros(200), inputs="x", initial=[0.7], steps=0)
    expected = lg.expectation(circuit, "XIZ", {"x": x, "θ": 0.7}).value
    np.testing.assert_allclose(result.predict(x), expected, atol=1e-10)


def test_a_trainable_frequency_is_fitted_point_by_point():
    circuit, (w, x) = QuantumCircuit(1), ParameterVector("p", 2)
    circuit.ry(w * x, 0)
    result = lg.fit(circuit, "Z", X, np.cos(1.7 * X), inputs=[x], initial=[1.2], optimizer="BFGS")
    assert result.weights == pytest.approx([1.7], abs=1e-4)


def test_shots_train_and_repeat():
    first, second = (
        lg.fit(MODEL, "IZ", X, Y, inputs="x", initial=TRUTH + 0.3, steps=30, shots=2000, seed=3)
        for _ in range(2)
    )
    assert np.array_equal(first.weights, second.weights)
    assert first.history[-1] < first.history[0] / 10


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"y": Y[:5]}, "30 points"),
        ({"x": [], "y": []}, "at least one row"),
        ({"y": Y * np.nan}, "NaN"),
        ({"inputs": "data"}, "'data'"),
        ({"inputs": ["x", "θ"], "x": np.zeros((30, 4))}, "no weight"),
        ({"initial": [1]}, "initial"),
        ({"optimizer": "sgd"}, "sgd"),
        ({"optimizer": "BFGS", "shots": 100}, "exact values"),
        ({"learning_rate": 0}, "learning_rate"),
    ],
)
def test_bad_input(options, cause):
    with pytest.raises(ValueError, match=cause):
        lg.fit(MODEL, "IZ", **{"x": X, "y": Y, "inputs": "x"} | options)
