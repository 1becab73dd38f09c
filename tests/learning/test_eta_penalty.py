import numpy as np
import pytest

import qiskit_liegen as lg

GENERATORS = ["0.5 XX + ZZ + 2 II", "YI - 0.3 II"]


def test_the_penalty_and_its_gradient():
    penalty = lg.eta_penalty(GENERATORS, 0.7)
    etas = np.array([lg.eta(generator) for generator in GENERATORS])
    np.testing.assert_allclose(penalty.eta(penalty.initial), etas)
    value, gradient = penalty(penalty.initial)
    assert value == pytest.approx(0.7 * np.mean(etas**2) / 4)
    slopes = [
        (penalty(penalty.initial + h)[0] - penalty(penalty.initial - h)[0]) / 2e-6
        for h in 1e-6 * np.eye(5)
    ]
    np.testing.assert_allclose(gradient, slopes, atol=1e-8)


def test_training_drives_eta_down():
    penalty, x = lg.eta_penalty(GENERATORS), np.linspace(-1, 1, 9)
    model = lg.model_circuit(penalty.terms)
    y = lg.expectation(lg.model_circuit(GENERATORS), "Z0", {"x": x, "θ": [1, 1]}).value
    trained = lg.fit(
        model, "Z0", x, y, inputs="x", initial=penalty.initial, penalty=penalty, optimizer="BFGS"
    )
    assert trained.history[0] < 1e-20 and penalty.eta(trained.weights).max() < 1e-3


def test_terms_must_commute():
    with pytest.raises(ValueError, match="commuting"):
        lg.eta_penalty("X + Z")
