"""Named columns, sets and missing values, at every function that takes numbers."""

import numpy as np
import pandas as pd
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector

import qiskit_liegen as lg
from qiskit_liegen.support.columns import in_order
from qiskit_liegen.trainability.ensemble import as_ensemble

A, B, W = map(Parameter, "abw")
CIRCUIT = QuantumCircuit(2)
CIRCUIT.ry(A + W, 0)
CIRCUIT.ry(2 * B, 1)
OBSERVABLE = "Z0 + 0.5 X1"
FRAME = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (12, 2)), columns=["b", "a"])
Y = (np.cos(FRAME.a) + 0.5 * np.sin(2 * FRAME.b)).to_numpy()
"""The output at w = 0."""

TABLES = {
    "frame": lambda frame: frame,
    "capitals": lambda frame: frame.rename(columns=str.upper),
    "labelled": lambda frame: frame.assign(note="text"),
    "parameters": lambda frame: frame.rename(columns={"a": A, "b": B, "w": W}),
    "structured": lambda frame: frame.to_records(index=False),
    "records": lambda frame: frame.to_dict("records"),
    "tuples": lambda frame: list(frame.itertuples()),
    "series": lambda frame: [row for _, row in frame.iterrows()],
    "mapping": lambda frame: frame.to_dict("list"),
}


def fitted(x, y=Y, **options):
    options = {"inputs": ["a", "b"], "initial": [0], "steps": 0, **options}
    return lg.fit(CIRCUIT, OBSERVABLE, x, y, **options)


@pytest.mark.parametrize("form", TABLES)
def test_every_entry_matches_names(form):
    data, values = TABLES[form](FRAME), TABLES[form](FRAME.assign(w=0.0))
    plain = FRAME[["a", "b"]].to_numpy()
    np.testing.assert_allclose(lg.expectation(CIRCUIT, OBSERVABLE, values).value, Y)
    np.testing.assert_allclose(lg.fourier_series(CIRCUIT, OBSERVABLE, [A, B], [0])(data), Y)
    trained = fitted(data, validation=(data, Y), steps=1, learning_rate=1e-12)
    assert max(trained.history[0], trained.validation_history[0]) < 1e-20
    for model in (trained, fitted(plain)):
        for x in (data, FRAME, plain):
            np.testing.assert_allclose(model.predict(x), Y)
    assert lg.error_floor(lg.frequencies(CIRCUIT, [A, B]), data, Y, observable=OBSERVABLE) < 1e-6
    assert (as_ensemble([A, B, W], [A, B], data).data == plain).all()
    assert (as_ensemble([A, B], starts=data).starts == plain).all()


@pytest.mark.parametrize("row", [FRAME.iloc[0], FRAME.to_records()[0], FRAME.iloc[0].to_dict()])
def test_one_row_is_matched_by_name(row):
    expected = [FRAME.a[0], FRAME.b[0]]
    bound = CIRCUIT.assign_parameters({W: 0})
    assert lg.minimize(bound, OBSERVABLE, initial=row, steps=0).weights.tolist() == expected
    assert lg.fourier_series(bound, OBSERVABLE, [A, B])(row) == pytest.approx(Y[0])
    assert lg.fourier_series(CIRCUIT, OBSERVABLE, W, row)(0.0) == pytest.approx(Y[0])
    assert as_ensemble([A, B], angles=(row, 2)).low.tolist() == expected


def test_a_vectors_columns_in_a_mapping():
    vector = ParameterVector("t", 2)
    table = FRAME.set_axis(["t[1]", "t[0]"], axis=1)
    circuit = CIRCUIT.assign_parameters({A: vector[0], B: vector[1]})
    np.testing.assert_allclose(lg.expectation(circuit, OBSERVABLE, {"t": table, W: 0}).value, Y)


def test_the_validations_targets_are_matched_to_the_trainings():
    y = pd.DataFrame({"z": np.cos(FRAME.a), "x": np.sin(2 * FRAME.b)})
    how = {"inputs": [A, B], "initial": [0], "steps": 0, "validation": (FRAME, y[["x", "z"]])}
    assert lg.fit(CIRCUIT, ["Z0", "X1"], FRAME, y, **how).validation_history[0] < 1e-20


@pytest.mark.parametrize(
    ("labels", "names", "is_data", "expected"),
    [
        (["x1", "X_0"], ["x[0]", "x[1]"], True, [1, 0]),
        (["x[1]", "x[0]"], ["_x_0_", "_x_1_"], True, [1, 0]),
        (["a", "A"], ["A", "a"], True, [1, 0]),
        (["x1", "x2"], ["x[0]", "x[1]"], True, [0, 1]),
        (["width", "height"], ["a", "b"], True, [0, 1]),
        (["u", "v"], ["θ[0]", "θ[1]"], False, [0, 1]),
        ([0, 1], ["β[0]", "γ[0]"], False, [0, 1]),
        (["gamma", "beta"], ["β[0]", "γ[0]"], False, None),
        (["b (rad)", "a (rad)"], ["a", "b"], True, None),
        (["B", "c"], ["a", "b"], True, None),
        (["a", "c"], ["a", "b"], True, None),
        (["a", "b", "a"], ["a", "b"], True, None),
    ],
)
def test_which_labels_match(labels, names, is_data, expected):
    table = pd.DataFrame([range(len(labels))], columns=labels)
    if expected is None:
        with pytest.raises(lg.InputError, match="column"):
            in_order(table, names, "x", is_data=is_data)
    else:
        assert in_order(table, names, "x", is_data=is_data).tolist() == [expected]


@pytest.mark.parametrize(
    "call",
    [
        lambda: fitted(FRAME, inputs={"a", "b"}),
        lambda: lg.frequencies(CIRCUIT, frozenset([A, B])),
        lambda: lg.gradient(CIRCUIT, "Z0", [0, 0, 0], wrt={A, B}),
        lambda: lg.expectation(CIRCUIT, {"Z0", "Z1"}, [0, 0, 0]),
        lambda: lg.evolution_circuit({"X", "Y"}),
    ],
)
def test_a_set_is_refused(call):
    with pytest.raises(lg.InputError, match="give a list"):
        call()


MASKED = np.ma.masked_greater(Y, 1)
TIMES = np.array([*range(11), "NaT"], "timedelta64[s]")


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (MASKED, "masked"),
        (list(MASKED), "masked"),
        (TIMES, "NaT"),
        (np.array([1.0] * 11 + [TIMES[-1]], object), "NaT"),
        (pd.Series(pd.to_datetime([0] * 11 + [None], utc=True)), "NaT"),
    ],
)
def test_what_is_missing_is_no_number(column, cause):
    for call in (
        lambda: fitted({"a": column, "b": Y}),
        lambda: fitted(FRAME, column),
        lambda: fitted(FRAME, column, loss="cross_entropy"),
        lambda: fitted(FRAME, sample_weight=column),
        lambda: lg.expectation(CIRCUIT, "Z0", {A: column, B: 0, W: 0}),
        lambda: lg.QuantumRegressor().fit(FRAME, column),
    ):
        with pytest.raises(lg.InputError, match=cause):
            call()


def test_masks_in_tables():
    masked = np.ma.masked_greater(np.ascontiguousarray(FRAME), 0.5)
    records = masked.view([("a", float), ("b", float)])[:, 0]
    model = lg.QuantumRegressor(steps=0).fit(FRAME.to_numpy(), Y)
    for call in (fitted, model.predict, lambda x: model.fit(x, Y)):
        for x in (masked, list(masked), records):
            with pytest.raises(lg.InputError, match="masked"):
                call(x)
    assert fitted(np.ma.masked_greater(FRAME.to_numpy(), 5)).columns is None
