import numpy as np
import pytest
from qiskit.circuit import library
from qiskit_machine_learning.optimizers import COBYLA, L_BFGS_B
from scipy import optimize

import qiskit_liegen as lg
from tests import workloads as w
from tests.twins import true_value

H2 = w.uccsd(w.MOLECULES["H2"])
GROUND = w.MOLECULES["H2"]["fci_energy"]


def test_lithium_hydride_from_zero_angles():
    problem = w.uccsd(w.MOLECULES["LiH"])
    found = lg.minimize(problem.circuit, problem.observable, initial=np.zeros(92))
    assert found.converged and found.value.is_exact and found.history[0] > found.value.value
    assert 0 < found.value.value - w.MOLECULES["LiH"]["fci_energy"] < 1e-4


def test_a_cut_on_a_hundred_nodes():
    problem = w.qaoa(w.regular(100), 2)
    found = lg.minimize(problem.circuit, problem.observable, seed=0)
    assert (1 - found.value.value / 150) / 2 >= 0.75
    assert found.value.value == pytest.approx(min(found.run_values), rel=1e-5)
    assert len(found.run_values) >= 3


def test_a_stopped_run_leaves_the_values_of_the_other_runs_as_they_are():
    found = lg.minimize(lg.evolution_circuit("Y / 2"), "Z", callback=lambda *_: True, seed=0)
    assert found.run_values[0] == found.value.value > -1 + 1e-6
    assert found.run_values.min() == pytest.approx(-1, abs=1e-8)


@pytest.mark.parametrize("optimizer", [None, "spsa"])
def test_hydrogen_with_shots(optimizer):
    how = {"shots": 4000, "optimizer": optimizer}
    found = lg.minimize(H2.circuit, H2.observable, seed=0, **how)
    energy = true_value(H2.circuit, H2.observable, found.weights)
    assert energy - GROUND < 5e-3 and abs(found.value.value - GROUND) < 5e-3
    assert abs(found.value.value - energy) < 4 * found.value.std_error
    assert found.shots == lg.minimize(H2.circuit, H2.observable, dry_run=True, **how).shots


def test_the_best_of_noisy_runs_is_not_biased_low():
    """Nothing changes ⟨X⟩ = 0, so the least of eight runs is far below it."""
    how = {"shots": 10, "steps": 0, "restarts": 8}
    runs = [lg.minimize(lg.evolution_circuit("Z"), "X", seed=k, **how) for k in range(25)]
    assert np.mean([run.run_values.min() for run in runs]) < -0.1
    assert abs(np.mean([run.value.value for run in runs])) < 0.06


def plain_descent(fun, x0, jac):
    for _ in range(200):
        x0 = x0 - 0.3 * jac(x0)
    return optimize.OptimizeResult(x=x0)


def scipy_style(fun, x0, args, **options):
    return optimize.minimize(fun, x0, args, method="Powell")


@pytest.mark.parametrize(
    "optimizer",
    [
        *("adam", "bfgs", "CG", "SLSQP", "TNC", "COBYLA", "COBYQA", "Nelder-Mead", "Powell"),
        *(COBYLA(), L_BFGS_B(), optimize.minimize, plain_descent, scipy_style),
    ],
)
def test_optimisers(optimizer):
    found = lg.minimize(H2.circuit, H2.observable, initial=[0.1] * 3, optimizer=optimizer)
    assert found.value.value == pytest.approx(GROUND, abs=1e-4) and len(found.history) > 2


@pytest.mark.parametrize("unit", [1e-12, 1e9])
def test_the_unit_does_not_matter(unit):
    found = lg.minimize(H2.circuit, unit * H2.observable, initial={"t[0]": 0}, seed=0)
    assert found.value.value == pytest.approx(unit * GROUND, rel=1e-8, abs=0)


def test_a_start_on_a_saddle_is_left_and_one_at_the_minimum_is_kept():
    problem = w.qaoa(w.ring(6), 1)
    found = lg.minimize(problem.circuit, problem.observable, initial=[0, 0], seed=0)
    assert found.value.value == pytest.approx(-3)
    assert lg.minimize(lg.evolution_circuit("X"), "-Z", initial=[0]).weights.tolist() == [0]


def test_a_callback_sees_each_step_and_can_stop():
    seen = []

    def callback(step, weights, value):
        seen.append((weights, value))
        return step == 4

    found = lg.minimize(H2.circuit, H2.observable, initial=[1, 1, 1], callback=callback)
    assert found.history.tolist() == [value for _, value in seen] and len(seen) == 5
    assert found.weights.tolist() == seen[-1][0].tolist() and found.converged is None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"circuit": library.real_amplitudes(4).assign_parameters([0] * 16)}, "no parameters"),
        ({"optimizer": "BFGS", "backend": "fake_manila"}, "exact values"),
        ({"optimizer": "least_squares"}, "squared error"),
        ({"optimizer": COBYLA}, "an instance"),
        ({"optimizer": lambda fun, x0: None}, "result.x"),
        ({"optimizer": "COBYLA", "dry_run": True}, "A price needs"),
        ({"learning_rate": np.inf}, "learning_rate"),
        ({"restarts": 0}, "restarts"),
        ({"initial": {"u": 1}}, "'u'"),
    ],
)
def test_bad_input(options, cause):
    with pytest.raises(ValueError, match=cause):
        lg.minimize(**{"circuit": H2.circuit, "observable": H2.observable} | options)
