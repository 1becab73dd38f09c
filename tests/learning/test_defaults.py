"""Default training finds the answer, and its result says what is true of it."""

import json
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from qiskit import transpile
from qiskit.circuit.library import qaoa_ansatz, real_amplitudes
from qiskit.quantum_info import SparsePauliOp, Statevector
from qiskit_machine_learning.optimizers import SPSA
from scipy import optimize

import qiskit_liegen as lg
from tests import workloads
from tests.twins import chain, true_value

KNOWN = json.loads((Path(__file__).parents[1] / "reference" / "qaoa.json").read_text())
COSINE = lg.evolution_circuit("Y / 2")
X = np.linspace(0, 2 * np.pi, 12)


def cost_of(problem):
    terms = [("Z" * len(qubits), qubits, c) for qubits, c in problem["terms"]]
    return SparsePauliOp.from_sparse_list(terms, problem["qubits"])


def weighted_graph(seed):
    rng = np.random.default_rng(seed)
    pairs = [(a, b) for a in range(5) for b in range(a) if rng.random() < 0.7]
    return SparsePauliOp.from_sparse_list([("ZZ", p, rng.uniform(0.2, 1)) for p in pairs], 5)


def layers(cost, depth, factors=(1, 1)):
    mixer = " + ".join(chain("X", cost.num_qubits))
    generators = [
        factors[0] * cost,
        factors[1] * lg.evolution_circuit(mixer).data[0].operation.operator,
    ]
    return lg.evolution_circuit(generators * depth)


@pytest.mark.parametrize(
    "problem", [*KNOWN[:112:28], KNOWN[113], KNOWN[115]], ids=lambda p: p["name"]
)
def test_qaoa_reaches_the_best_known_value(problem):
    cost = cost_of(problem)
    circuit = qaoa_ansatz(cost, reps=problem["depth"])
    found = lg.minimize(circuit, cost, seed=0)
    assert found.value.value / problem["best"] > (0.999 if problem["qubits"] == 6 else 0.98)
    assert found.converged and found.value.value == pytest.approx(found.run_values.min(), rel=1e-5)
    assert true_value(circuit, cost, found.weights) == pytest.approx(found.value.value)


def test_layers_are_found_in_standard_gates():
    cost = cost_of(KNOWN[113])
    circuit = transpile(qaoa_ansatz(cost, reps=3), basis_gates=["cx", "rz", "rx", "h"])
    assert lg.minimize(circuit, cost, seed=0).value.value / KNOWN[113]["best"] > 0.98


@pytest.mark.parametrize("seed", range(2))
def test_rescaling_a_generator_or_the_observable_gives_the_same_state(seed):
    cost, states = weighted_graph(seed), []
    for factors, unit in [((1, 1), 1), ((300, -0.01), 1e-6)]:
        circuit = layers(cost, 2, factors)
        found = lg.minimize(circuit, unit * cost, state="+++++", seed=seed)
        states.append(lg.statevector(circuit, found.weights, state="+++++"))
    assert abs(np.vdot(*states)) == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("seed", range(2))
def test_one_more_layer_never_ends_higher(seed):
    cost = weighted_graph(seed + 2)
    values = [
        lg.minimize(layers(cost, p), cost, state="+++++", seed=seed).value.value for p in (1, 2, 3)
    ]
    assert (np.diff(values) <= 1e-9).all()


@pytest.mark.parametrize("name", ["H2", "H4", "LiH"])
def test_uccsd_needs_no_initial_parameters(name):
    molecule = workloads.MOLECULES[name]
    problem = workloads.uccsd(molecule)
    found = lg.minimize(problem.circuit, problem.observable, seed=1)
    assert found.value.value == pytest.approx(molecule["fci_energy"], abs=2e-4)


@pytest.mark.parametrize("optimizer", [None, "BFGS", "natural", optimize.minimize])
def test_a_saddle_is_not_called_converged(optimizer):
    hamiltonian = " + ".join([*chain("ZZ", 4), "0.5 X0"])
    circuit = real_amplitudes(4, reps=1)
    found = lg.minimize(circuit, hamiltonian, initial=np.zeros(8), optimizer=optimizer, seed=0)
    prepared = lg.prepare(circuit, hamiltonian)
    slopes = [prepared.gradient(found.weights + way * 1e-4 * np.eye(8)).value for way in (1, -1)]
    assert found.converged and np.linalg.eigvalsh((slopes[0] - slopes[1]) / 2e-4)[0] > -1e-3
    assert found.value.value < -1


def test_a_fit_leaves_a_maximum_of_its_loss():
    model = lg.model_circuit(["Y / 2"])
    found = lg.fit(model, "Z", X[:-1], -np.cos(X[:-1]), inputs="x", initial=[0], optimizer="BFGS")
    assert found.converged and found.loss < 1e-10


def test_the_lowest_levels_come_out_by_penalties():
    terms = [
        (p, range(q, q + len(p)), c)
        for p, c in [("ZZ", -1), ("X", -1.3)]
        for q in range(7 - len(p))
    ]
    hamiltonian, circuit = (
        SparsePauliOp.from_sparse_list(terms, 6),
        real_amplitudes(6, "linear", reps=12),
    )
    penalised, levels = hamiltonian, []
    for _ in range(3):
        found = lg.minimize(circuit, penalised, seed=0)
        levels.append(true_value(circuit, hamiltonian, found.weights))
        penalised = 10 * lg.projector(lg.statevector(circuit, found.weights)) + penalised
    np.testing.assert_allclose(levels, np.linalg.eigvalsh(hamiltonian.to_matrix())[:3], atol=1e-4)


@pytest.mark.parametrize("shots", [None, 2000])
def test_a_born_machine_learns_a_distribution(shots):
    target, circuit = np.random.default_rng(0).dirichlet(5 * np.ones(8)), real_amplitudes(3, reps=2)

    def divergence(p):
        return target @ np.log(target / (p + 1e-12)), -target / (p + 1e-12)

    found = lg.minimize(circuit, loss=divergence, shots=shots, steps=shots and 4, seed=0)
    true = divergence(Statevector(circuit.assign_parameters(found.weights)).probabilities())[0]
    assert true < (5e-3 if shots else 1e-8) and found.is_warm_started == bool(shots)
    assert found.value.value == pytest.approx(true, abs=5e-4 if shots else 1e-12)


def test_a_loss_of_observables_has_an_error_that_covers():
    def product(outputs):
        return outputs.prod(), outputs[::-1]

    assert lg.minimize(COSINE, ["X", "Z"], loss=product, seed=0).value.value == pytest.approx(-0.5)
    how = {"loss": product, "initial": [0.5], "steps": 0, "shots": 50}
    found = [lg.minimize(COSINE, ["X", "Z"], seed=seed, **how).value for seed in range(40)]
    scores = [(own.value - np.sin(1) / 2) / own.std_error for own in found]
    assert 0.65 < np.sqrt(np.mean(np.square(scores))) < 1.4


def test_cvar_is_the_mean_of_the_lowest_outcomes():
    cost = weighted_graph(0) + SparsePauliOp("IIIII", 2)
    circuit, costs = qaoa_ansatz(weighted_graph(0), reps=1), cost.to_matrix().diagonal().real

    def risk(weights):
        chances = Statevector(circuit.assign_parameters(weights)).probabilities()[np.argsort(costs)]
        return np.diff(np.minimum(np.cumsum(chances), 0.6), prepend=0) @ np.sort(costs) / 0.6

    found = lg.minimize(circuit, cost, cvar=0.6, seed=0)
    assert found.value.value == pytest.approx(risk(found.weights))
    assert found.value.value < risk(lg.minimize(circuit, cost, seed=0).weights) - 1e-4


def test_a_fit_takes_any_loss_of_observables_or_probabilities():
    def quartic(outputs, targets):
        return np.mean((outputs - targets) ** 4), 4 * (outputs - targets) ** 3 / outputs.size

    model, y = lg.model_circuit(["Y / 2"]), np.cos(X + 0.5)
    how = {"inputs": "x", "loss": quartic, "optimizer": "L-BFGS-B", "seed": 0}
    np.testing.assert_allclose(lg.fit(model, "Z", X, y, **how).predict(X), y, atol=0.02)
    chances = np.transpose([1 + y, 1 - y]) / 2
    np.testing.assert_allclose(
        lg.fit(model, None, X, chances, **how).predict(X), chances, atol=0.02
    )


def test_the_natural_gradient_takes_the_step_of_its_formula():
    circuit, start = real_amplitudes(3, reps=1), np.random.default_rng(0).normal(size=6)
    hamiltonian = "Z0 Z1 + Z1 Z2 + X0 + 0.5 X2"
    how = {"initial": start, "optimizer": "natural", "learning_rate": 0.01}
    step = lg.minimize(circuit, hamiltonian, steps=1, **how).weights - start
    metric = lg.fisher_information(circuit, start) / 4 + 1e-4 / 4 * np.eye(6)
    expected = -np.linalg.solve(metric, lg.gradient(circuit, hamiltonian, start).value)
    np.testing.assert_allclose(step / np.linalg.norm(step), expected / np.linalg.norm(expected))
    assert lg.minimize(circuit, hamiltonian, **how).converged


@pytest.mark.parametrize(
    "optimizer",
    [None, "adam", "spsa", "natural", "SLSQP", "TNC", "COBYLA", "Powell", optimize.minimize],
)
def test_bounds_hold(optimizer):
    found = lg.minimize(COSINE, "Z", bounds=(0.1, 1), optimizer=optimizer, seed=0)
    assert 0.99 < found.weights[0] <= 1 and found.converged is not False


def test_a_callers_own_bounds_and_a_fits_hold():
    own = partial(optimize.minimize, bounds=[(0, 1)])
    found = lg.minimize(COSINE, "Z", initial=[0.5], optimizer=own)
    assert (found.weights.tolist(), found.converged) == ([1], True)
    for optimizer in "adam", "least_squares":
        how = {"inputs": "x", "bounds": [(None, 0.2)], "initial": [0], "optimizer": optimizer}
        trained = lg.fit(lg.model_circuit(["Y / 2"]), "Z", X, np.cos(X + 0.5), **how)
        assert trained.weights == pytest.approx([0.2])


def test_qiskits_spsa_may_group_its_evaluations():
    optimizer = SPSA(maxiter=60, learning_rate=0.3, perturbation=0.1)
    optimizer.set_max_evals_grouped(2)
    found = lg.minimize(COSINE, "Z", initial=[2.0], optimizer=optimizer)
    assert found.value.value == pytest.approx(-1, abs=1e-3)


@pytest.mark.parametrize(
    "optimizer", ["Powell", "COBYLA", "Nelder-Mead", "TNC", "L-BFGS-B", "spsa"]
)
def test_the_history_has_the_value_before_each_step(optimizer):
    circuit, hamiltonian, seen = real_amplitudes(4, reps=2), "Z0 Z1 + Z1 Z2 + X0 + X1 X3 + Z3", []
    start = np.linspace(0.3, 2, 12)
    with warnings.catch_warnings(action="error"):
        found = lg.minimize(
            circuit,
            hamiltonian,
            initial=start,
            optimizer=optimizer,
            steps=3,
            seed=0,
            callback=lambda step, weights, value: seen.append(weights),
        )
    assert "3 steps" in str(found) and not found.converged and (seen[0] == pytest.approx(start))
    np.testing.assert_allclose(found.history, lg.expectation(circuit, hamiltonian, seen).value)


def test_a_fit_goes_on_from_another_and_prints_its_own_loss():
    model, y = lg.model_circuit(["Y / 2"]), 7 * np.cos(X + 0.5) + 3
    first = lg.fit(model, "Z", X, y, inputs="x", scale=True, seed=0)
    second = lg.fit(model, "Z", X, y, inputs="x", initial=first, optimizer="BFGS")
    assert second.history[0] == pytest.approx(first.loss) and second.loss < 1e-9
    how = {"inputs": "x", "initial": [2.0], "validation": (X, np.cos(X + 1.5))}
    stopped = lg.fit(model, "Z", X, np.cos(X), **how)
    true = np.mean((stopped.predict(X) - np.cos(X)) ** 2)
    assert stopped.loss == pytest.approx(true) and f"→ {true:.4g}" in str(stopped)


def test_with_shots_training_starts_at_an_exact_optimum_and_says_so():
    cost = 100 * weighted_graph(0)
    circuit = qaoa_ansatz(cost, reps=2)
    found = lg.minimize(circuit, cost, shots=500, steps=6, seed=0)
    assert "exact simulation" in str(found) and found.converged is None
    assert (
        true_value(circuit, cost, found.weights)
        < 0.98 * lg.minimize(circuit, cost, seed=0).value.value
    )
    model = lg.model_circuit(["Y / 2"])
    trained = lg.fit(model, "Z", X, np.cos(X + 2), inputs="x", shots=500, steps=2, seed=0)
    assert "exact simulation" in str(trained) and np.cos(trained.weights[0] - 2) > 0.999


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ({"bounds": (1, 0)}, "low below"),
        ({"bounds": [(0, 1), (0, 1)]}, "each of 1"),
        ({"bounds": (0, 1), "initial": [2]}, "outside its bounds"),
        ({"bounds": (0, 1), "optimizer": "BFGS"}, "takes no bounds"),
        ({"cvar": 2}, "share"),
        ({"cvar": 0.5, "observable": "X"}, "diagonal"),
        ({"observable": None}, "or a loss"),
        ({"loss": lambda outputs: outputs}, "a number and its gradient"),
        ({"loss": lambda outputs: (np.nan, 1.0)}, "The loss is nan"),
    ],
)
def test_bad_input_names_its_cause(how, cause):
    with pytest.raises(lg.InputError, match=cause):
        lg.minimize(COSINE, **{"observable": "Z", **how})


def test_the_gradient_adapter_has_options():
    assert dict(lg.EstimatorGradient().options) == {}


def test_an_estimator_takes_the_state_of_a_callers_circuit():
    how = {"state": "1", "initial": [0.0], "steps": 0}
    regressor = lg.QuantumRegressor(lg.model_circuit(["Y / 2"]), "Z", **how)
    predicted = regressor.fit(X[:, None], np.cos(X)).predict(X[:, None])
    assert np.corrcoef(predicted, np.cos(X))[0, 1] == pytest.approx(-1)
