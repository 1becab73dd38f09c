"""The study of the verdicts, against closed forms and against a verdict that is made wrong."""

import numpy as np
import pytest

from qiskit_liegen.circuits.building import evolution_circuit
from qiskit_liegen.running.expectations import gradient
from qiskit_liegen.studies.experiments.verdict_check import least_shots, one_shot_errors
from qiskit_liegen.studies.experiments.verdict_problems import PROBLEMS, TrialProblem
from qiskit_liegen.studies.running import run_part, run_study
from qiskit_liegen.studies.specification import as_specification
from qiskit_liegen.trainability.results import SampledVariance


def small(*problems, **keys):
    sizes = {"sampled_points": 200, "exact_points": 500, "starts": 10}
    return as_specification({"study": "verdict-check", "problems": list(problems)} | sizes | keys)


def test_the_stated_shots_resolve_and_train_where_fewer_do_not(tmp_path):
    study = small("classifier, angles", "sharp term", "noisy term")
    table = run_study(study, tmp_path, workers=1)
    assert [row["outlook"] for row in table] == ["trains", "trains", "flat"]
    for row in table:
        assert 1 / 3 < row["typical_ratio"] < 3
        assert 1 / 3 < row["fewest_ratio"] < 3
        assert row["stated_fall"] > 3 * row["stated_fall_error"]
    flat = table[-1]
    # The derivative is sin·cos of two angles, and a shot of 1000 X₁ has the variance 10⁶.
    squares = np.cos(np.random.default_rng(0).uniform(0, np.pi, (2, 10**5))).prod(axis=0) ** 2
    needed = 1e6 / np.median(squares)
    assert flat["typical_ratio"] * flat["typical_shots"] == pytest.approx(needed, rel=0.35)
    assert flat["control_fall"] < flat["stated_fall"] / 2
    conclusion = study.summary(table)[1]
    assert "On 3 of 3 problems" in conclusion
    assert "on 0 of the 1 that are called slow or flat" in conclusion


@pytest.mark.parametrize("factor", [0.01, 10])
def test_a_wrong_verdict_is_caught(monkeypatch, factor):
    true_shots = SampledVariance.shots_for
    monkeypatch.setattr(
        SampledVariance, "shots_for", lambda self, index: round(factor * true_shots(self, index))
    )
    study = small("damped parity", steps=1)
    table = run_part(study, 0)[1]
    assert table[0]["typical_ratio"] == pytest.approx(1 / factor, rel=0.4)
    assert "On 0 of 1 problems" in study.summary(table)[1]


def test_only_the_shots_that_were_used_count():
    # At ±π/2 one of Z and X is sharp and the other has the variance 1. Of 5 shots, 4 are used.
    problem = TrialProblem(evolution_circuit(["Y0 / 2"]), "Z0 + X0")
    points = np.zeros((4000, 1))
    errors = one_shot_errors(problem, "θ[0]", points, 5, "aer", np.random.default_rng(0))
    assert errors.mean() == pytest.approx(1, rel=0.08)


def test_least_shots_is_the_samplers_limit():
    problem = PROBLEMS["QAOA, ring"]()
    least = least_shots(problem, problem.weights)
    gradient(problem.circuit, problem.observable, np.ones(4), shots=least, seed=0)
    with pytest.raises(ValueError, match="too few"):
        gradient(problem.circuit, problem.observable, np.ones(4), shots=least - 1, seed=0)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"shots": 100}, "from each report"),
        ({"backend": "fake_manila"}, "backend 'aer'"),
        ({"problems": ["QAOA"]}, "the problems are"),
    ],
)
def test_bad_keys_are_refused(keys, message):
    with pytest.raises(ValueError, match=message):
        as_specification({"study": "verdict-check"} | keys)
