"""With targets, the report bounds the error, and blames the encoding only where that is true."""

import json

import numpy as np
import pandas as pd
import pytest
from qiskit import QuantumCircuit, qpy
from qiskit.circuit import ParameterVector
from typer.testing import CliRunner

import qiskit_liegen as lg
from qiskit_liegen.cli import app

BLAME = "cannot reach the frequencies"
X = np.random.default_rng(0).uniform(0, 2 * np.pi, 160)
NOISE = np.random.default_rng(1).normal(size=len(X))


def model(angle=lambda x, w: x):
    """Two uploads, so the frequencies 0, 1 and 2."""
    circuit, x, w = QuantumCircuit(1), ParameterVector("x", 1), ParameterVector("w", 6)
    for layer in range(3):
        circuit.ry(w[2 * layer], 0)
        circuit.rz(w[2 * layer + 1], 0)
        if layer < 2:
            circuit.rx(angle(x[0], w), 0)
    return circuit


def least_squares_error(x, y):
    modes = np.column_stack([f(k * x) for k in range(3) for f in (np.cos, np.sin)])
    return np.sqrt(np.mean((modes @ np.linalg.lstsq(modes, y)[0] - y) ** 2))


def is_floor(floor, x, y):
    """The floor allows for round-off, so it lies just below the least-squares error."""
    least = least_squares_error(x, y)
    return 0.997 * least - 1e-9 <= floor <= least


def test_a_missing_frequency_is_named_and_the_advice_fits_it():
    y = 40 + 7 * (np.sin(5.3 * X) + 0.5 * np.cos(X) + 0.05 * NOISE)
    report = lg.analyze(model(), "Z", data=X, targets=y)
    found = report.to_dict()["targets"]
    assert is_floor(found["error_floor"], X, y)
    assert found["marks"]["error_floor"] == "lower bound" and found["lacks_frequencies"]
    assert BLAME in report.verdict[0] and "scale and a bias" in report.verdict[0]
    assert "should train" not in str(report)
    item = report.advice[0]
    assert found["error_floor"] <= item.before.value < 1.05 * found["error_floor"]
    rows = {"x": X[:, None], "θ": item.fit.weights}
    outputs = lg.expectation(item.circuit, item.observable, rows).value
    assert item.after.value == pytest.approx(np.sqrt(np.mean((outputs - y) ** 2)))
    changed = lg.analyze(item.circuit, item.observable, **item.options).to_dict()["targets"]
    assert changed["trained_error"] < 0.4 and not changed["lacks_frequencies"]


@pytest.mark.parametrize(
    "y",
    [np.cos(2 * X), np.cos(2 * X) + NOISE, NOISE, np.cos(X) + NOISE**5, np.ones(len(X))],
    ids=["clean", "noisy", "only noise", "outliers", "constant"],
)
def test_noise_is_not_blamed_on_the_encoding(y):
    report = lg.analyze(model(), "Z", data=X, targets=y)
    assert BLAME not in str(report) and not any(item.fit for item in report.advice)
    floor = report.targets.get("error_floor").value
    assert is_floor(floor, X, y)


def test_of_several_targets_only_the_missed_one_is_named():
    y = pd.DataFrame({"slow": 1000 * (np.cos(X) + 0.3 * NOISE), "fast": np.sin(6 * X)})
    report = lg.analyze(model(), "Z", data=pd.DataFrame({"t": X}), targets=y)
    assert f"{BLAME} of fast." in report.verdict[0]
    floors = [least_squares_error(X, y[name].to_numpy()) for name in y]
    assert report.targets.get("error_floors").value == pytest.approx(floors, rel=3e-3)
    (item,) = report.advice[:1]
    assert len(item.observable) == 2
    assert BLAME not in str(lg.analyze(item.circuit, item.observable, **item.options))


def test_labels_need_only_the_right_sign():
    reached = lg.analyze(model(), "Z", data=X, targets=np.where(np.cos(X) > 0.8, "in", "out"))
    assert BLAME not in str(reached) and reached.targets.get("trained_error").value < 0.02
    stripes = (np.sin(5 * X) > 0).astype(int)
    report = lg.analyze(model(), "Z", data=X, targets=stripes, loss="cross_entropy")
    item = report.advice[0]
    assert BLAME in report.verdict[0] and item.before.value > 0.3
    assert item.after.value == np.mean(item.fit.classify(X) != stripes) < 0.06


def test_three_classes():
    labels = np.array(["a", "b", "c"])[(5 * X % (2 * np.pi) // (2 * np.pi / 3)).astype(int)]
    report = lg.analyze(model(), data=X, targets=pd.Series(labels))
    item = report.advice[0]
    assert BLAME in report.verdict[0]
    assert item.after.value == np.mean(item.fit.classify(X) != labels) < 0.15


def test_nonlinear_angles_have_a_floor_unless_weights_move_their_frequencies():
    y = np.sin(5 * X)
    squared = lg.analyze(model(lambda x, w: x * x), "Z", data=X, targets=y).to_dict()["targets"]
    assert is_floor(squared["error_floor"], X * X, y)
    scaled = lg.analyze(model(lambda x, w: x * w[0]), "Z", data=X, targets=y)
    assert scaled.to_dict()["targets"]["error_floor"] is None and BLAME not in str(scaled)


def test_much_data_is_sampled_for_training_but_not_for_the_floor():
    x = np.random.default_rng(2).uniform(0, 2 * np.pi, 5000)
    found = lg.analyze(model(), "Z", data=x, targets=np.sin(4 * x), max_seconds=0.5).to_dict()
    assert is_floor(found["targets"]["error_floor"], x, np.sin(4 * x))
    assert found["targets"]["marks"]["trained_error"] == "estimate"
    assert found["targets"]["lacks_frequencies"]


@pytest.mark.parametrize(
    ("observable", "options", "message"),
    [
        ("Z", {"targets": X}, "no data"),
        ("Z", {"data": X, "targets": X[1:]}, "159 rows, but data has 160"),
        ("Z", {"data": X, "targets": X * np.nan}, "targets"),
        ("Z", {"data": X, "targets": ["a"] * len(X)}, "one class"),
        ("Z", {"data": X, "loss": "cross_entropy"}, "no targets"),
        (["Z", "X"], {"data": X, "targets": X}, "2 observables"),
    ],
)
def test_bad_targets_are_refused(observable, options, message):
    with pytest.raises(lg.InputError, match=message):
        lg.analyze(model(), observable, **options)


def test_the_command_takes_a_file_of_targets(tmp_path):
    with (tmp_path / "model.qpy").open("wb") as file:
        qpy.dump(model(), file)
    np.savetxt(tmp_path / "x.csv", X)
    np.savetxt(tmp_path / "y.csv", np.sin(4 * X), header="height", comments="")
    files = [str(tmp_path / name) for name in ("model.qpy", "x.csv", "y.csv")]
    arguments = ["analyze", files[0], "--data", files[1], "--targets", files[2], "--json"]
    found = json.loads(CliRunner().invoke(app, arguments).output)
    assert is_floor(found["targets"]["error_floor"], X, np.sin(4 * X))
    assert BLAME in found["verdict"][0]
