import numpy as np
import pandas as pd
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector
from qiskit_aer.primitives import EstimatorV2
from scipy.optimize import OptimizeResult
from scipy.special import expit, log_softmax

import qiskit_liegen as lg
from qiskit_liegen.expressivity.fourier.nodes import Interpolation
from tests.twins import RecordingEstimator, paper_model, true_gradient, true_value

MODEL = lg.model_circuit(["XY", "ZX + 0.5 YI", "IY"])
TRUTH = np.array([0.4, -0.3, 0.8])
X = np.linspace(-1, 1, 30)
Y = np.array([true_value(MODEL, "IZ", [x, *TRUTH]) for x in X])


def test_adam_follows_a_plain_implementation():
    weights, mean, square, losses = np.ones(3), 0, 0, []
    points, targets = X[::3], Y[::3]
    for step in (1, 2, 3):
        errors = np.array([true_value(MODEL, "IZ", [x, *weights]) for x in points]) - targets
        slopes = np.array([true_gradient(MODEL, "IZ", [x, *weights])[1:] for x in points])
        gradient = 2 * errors @ slopes / len(points)
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        weights = weights - 0.05 * mean / (1 - 0.9**step) / (
            np.sqrt(square / (1 - 0.999**step)) + 1e-8
        )
        losses.append(np.mean(errors**2))
    result = lg.fit(MODEL, "IZ", points, targets, inputs="x", initial=np.ones(3), steps=3)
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


def test_a_step_of_the_papers_model_sends_at_most_500_rows(monkeypatch):
    monkeypatch.setattr("tests.twins.StatevectorEstimator", EstimatorV2)  # Aer is far quicker.
    estimator, x = RecordingEstimator(), np.linspace(-1, 1, 1000)
    how = {"inputs": "x", "initial": np.ones(5), "steps": 1, "backend": estimator}
    lg.fit(paper_model(), "IIZ", x, np.cos(x), **how)
    assert 0 < estimator.rows <= 500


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
        ({"learning_rate": np.inf}, "learning_rate"),
        ({"y": np.arange(30) % 3}, "scale=True"),
        ({"y": ["a"] * 30}, "cross_entropy"),
        ({"y": np.arange(30) % 3, "loss": "cross_entropy"}, "3 class"),
        ({"loss": "hinge"}, "hinge"),
        ({"sample_weight": -np.ones(30)}, "sample_weight"),
        ({"batch_size": 5, "optimizer": "BFGS"}, "batch_size needs"),
        ({"validation": X}, "a pair"),
        ({"penalty": 0.1}, "penalty must be a function"),
        ({"penalty": lambda: 0}, "weights alone"),
        ({"penalty": lambda w: w @ w}, "penalty must return a number"),
        ({"penalty": lambda w: (0, [1])}, r"shape \(3,\)"),
        ({"penalty": lambda w: (np.nan, w)}, "penalty is nan"),
    ],
)
def test_bad_input(options, cause):
    with pytest.raises(ValueError, match=cause):
        lg.fit(MODEL, "IZ", **{"x": X, "y": Y, "inputs": "x"} | options)


def one_gradient(**options):
    """Return the objective and its gradient at one point, beside central differences."""
    found = []

    def probe(fun, x0, jac):
        point = x0 + np.linspace(0.1, 0.5, len(x0))
        moves = 1e-6 * np.eye(len(x0))
        found.extend([jac(point), [(fun(point + m) - fun(point - m)) / 2e-6 for m in moves]])
        return OptimizeResult(x=point)

    return lg.fit(MODEL, inputs="x", optimizer=probe, seed=0, **options), *found


@pytest.mark.parametrize("count", [4, 30])
@pytest.mark.parametrize("loss", ["squared_error", "cross_entropy"])
def test_losses_follow_their_formulas(loss, count):
    x, rng, observables = X[:count], np.random.default_rng(0), ["IZ", "2 ZI + 1", "XX"]
    shares = rng.random(count)
    y = rng.normal(50, 9, (count, 3)) if loss == "squared_error" else np.arange(count) % 3
    options = {"loss": loss, "scale": True, "sample_weight": shares}
    trained, slopes, expected = one_gradient(observable=observables, x=x, y=y, **options)
    np.testing.assert_allclose(slopes, expected, rtol=1e-5, atol=1e-7)
    means = lg.expectation(MODEL, observables, {"x": x, "θ": trained.weights}).value
    outputs = trained.scale * means + trained.bias
    np.testing.assert_allclose(trained.predict(x), outputs)
    losses = (
        ((outputs - y) ** 2).sum(axis=1)
        if y.ndim > 1
        else -log_softmax(outputs, 1)[range(count), y]
    )
    assert trained.history[0] == pytest.approx(np.average(losses, weights=shares))


@pytest.mark.parametrize("optimizer", ["least_squares", "L-BFGS-B"])
def test_a_scale_fits_targets_in_their_own_units(optimizer):
    y = 300 * Y + 5e4
    how = {"inputs": "x", "initial": TRUTH + 0.1, "optimizer": optimizer}
    np.testing.assert_allclose(lg.fit(MODEL, "IZ", X, y, scale=True, **how).predict(X), y, atol=0.1)


def test_two_classes_with_one_observable():
    labels = np.where(np.median(Y) < Y, "high", "low")
    how = {"loss": "cross_entropy", "scale": True, "optimizer": "L-BFGS-B", "initial": TRUTH}
    trained = lg.fit(MODEL, "IZ", X, pd.Series(labels), inputs="x", **how)
    assert trained.classify(X).tolist() == labels.tolist()
    np.testing.assert_allclose(trained.probabilities(X)[:, 1], expit(trained.predict(X)))


@pytest.mark.parametrize("size", [3, 15])
def test_mini_batches_go_through_the_data(size):
    how = {"inputs": "x", "initial": TRUTH + 0.3, "batch_size": size, "seed": 0}
    still = lg.fit(MODEL, "IZ", X, Y, steps=30 // size, learning_rate=1e-12, **how)
    assert still.history.mean() == pytest.approx(np.mean((still.predict(X) - Y) ** 2))
    assert np.ptp(still.history) > 0
    assert np.abs(lg.fit(MODEL, "IZ", X, Y, steps=200, **how).predict(X) - Y).max() < 0.02


def test_early_stopping_keeps_the_best_weights():
    """The validation data belongs to weights that training passes on its way."""
    how, path = {"inputs": "x", "initial": TRUTH + 0.5, "learning_rate": 0.01}, []
    lg.fit(MODEL, "IZ", X, Y, steps=9, callback=lambda _, weights, __: path.append(weights), **how)
    watched = X, lg.expectation(MODEL, "IZ", {"x": X, "θ": path[8]}).value
    trained = lg.fit(MODEL, "IZ", X, Y, validation=watched, patience=3, **how)
    assert len(trained.history) == 12 and trained.validation_history[8] < 1e-20
    np.testing.assert_allclose(trained.weights, path[8])


def test_initial_for_some_weights():
    weights = lg.fit(MODEL, "IZ", X, Y, inputs="x", initial={"θ[1]": -7}, steps=0, seed=0).weights
    assert weights[1] == -7 and 0 < weights[0] != weights[2]


def test_a_data_frames_columns_are_matched_by_name():
    circuit = lg.model_circuit(["XY", "ZX"], features=2)
    frame = pd.DataFrame({"width": X, "height": X**2})
    trained = lg.fit(circuit, "XZ + IZ", frame, Y, inputs="x", steps=1, seed=0)
    expected = trained.predict(frame.to_numpy())
    np.testing.assert_allclose(
        trained.predict(frame[["height", "width"]].assign(note="a")), expected
    )
    for other in (frame.rename(columns={"width": "w"}), frame.set_axis(["a", "b"], axis=1)):
        with pytest.raises(ValueError, match="width"):
            trained.predict(other)


@pytest.mark.parametrize("count", [3, 30])
def test_predictions_with_shots_have_true_errors(count):
    trained = lg.fit(MODEL, "IZ", X, 10 * Y, inputs="x", scale=True, steps=5, seed=0)
    how = {"backend": "aer", "shots": 200, "return_std": True}
    values, errors = np.stack([trained.predict(X[:count], seed=k, **how) for k in range(60)], 1)
    assert np.std((values - trained.predict(X[:count])) / errors) == pytest.approx(1, abs=0.2)


def test_a_training_is_priced_before_it_runs():
    how = {"inputs": "x", "steps": 5, "batch_size": 10, "validation": (X[:3], Y[:3])}
    price = lg.fit(MODEL, "IZ", X, Y, dry_run=True, shots=256, **how)
    assert price.shots == lg.fit(MODEL, "IZ", X, Y, seed=0, shots=256, **how).shots > 0
    assert lg.fit(MODEL, "IZ", X, Y, dry_run=True, backend="fake_manila", **how).jobs == 5 + 3


@pytest.mark.parametrize("optimizer", ["Nelder-Mead", "COBYLA"])
def test_probes_neither_use_up_patience_nor_become_the_result(optimizer):
    how = {"inputs": "x", "optimizer": optimizer, "initial": [1, 1, 1], "progress": False}
    plain = lg.fit(MODEL, "IZ", X, Y, **how)
    watched = lg.fit(MODEL, "IZ", X, Y, validation=(X, Y), patience=2, **how)
    np.testing.assert_allclose(watched.weights, plain.weights, atol=1e-3)
    for last in range(2, 8):
        stopped = lg.fit(MODEL, "IZ", X, Y, callback=lambda k, w, e, last=last: k == last, **how)
        assert np.mean((stopped.predict(X) - Y) ** 2) == pytest.approx(min(stopped.history))


def test_one_row_of_a_table_is_matched_by_name():
    circuit = lg.model_circuit(["XY", "ZX"], features=2)
    table = pd.DataFrame(np.random.default_rng(0).uniform(size=(6, 2)), columns=["a", "b"])
    model = lg.fit(circuit, "Z0", table, table.a / 2, inputs="x", steps=2, seed=0, progress=False)
    assert model.predict(table.iloc[0][["b", "a"]]) == pytest.approx(model.predict(table)[:1])


def test_a_wrong_callback_or_folder_is_named(tmp_path):
    with pytest.raises(lg.InputError, match="callback"):
        lg.fit(MODEL, "IZ", X, Y, inputs="x", callback=lambda step: None)
    with pytest.raises(FileNotFoundError, match=r"model\.json'"):
        lg.fit(MODEL, "IZ", X, Y, inputs="x", steps=0).save(tmp_path / "none" / "model.json")


def test_interpolation_carries_the_nodes_shot_noise():
    """At θ = 0 the state is real, so Y has variance 1 at each node."""
    x = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    trained = lg.fit(lg.model_circuit(["Z / 2"]), "Y", x, 0 * x, inputs="x", initial=[0], steps=0)
    nodes = trained._model.interpolation(x[:, None]).nodes.ravel()
    at_nodes, at_points = (np.array([np.ones_like(t), np.cos(t), np.sin(t)]) for t in (nodes, x))
    mixing = np.linalg.solve(at_nodes, at_points)
    _, errors = trained.predict(x, return_std=True, backend="aer", shots=10_000, seed=0)
    np.testing.assert_allclose(errors, np.linalg.norm(mixing, axis=0) / 100, rtol=0.01)


def test_a_scaled_fit_goes_on_with_a_constant_target():
    circuit, x = lg.model_circuit(["Y / 2"]), np.linspace(0, 6, 9)
    first = lg.fit(circuit, "Z", x, 5 * np.cos(x), inputs="x", scale=True, initial=[0.1], steps=1)
    second = lg.fit(circuit, "Z", x, np.full(9, 3.0), inputs="x", initial=first, steps=1)
    np.testing.assert_allclose(second.predict(x), 3)


def test_a_short_exact_fit_runs_the_points_where_nodes_would_cost_more(monkeypatch):
    circuit, feature = QuantumCircuit(5), Parameter("x")
    for qubit, weight in enumerate(ParameterVector("w", 5)):
        circuit.ry(3**qubit * feature + weight, qubit)
    x, how = np.linspace(0, 6, 400), {"inputs": "x", "initial": np.zeros(5), "steps": 1}
    monkeypatch.setattr(Interpolation, "of", None)  # Its 243 nodes are not worth finding.
    trained = lg.fit(circuit, "ZZZZZ", x, np.cos(x), **how)
    angles = np.outer(x, 3 ** np.arange(5)) + trained.weights
    np.testing.assert_allclose(trained.predict(x), np.cos(angles).prod(axis=1), atol=1e-12)
