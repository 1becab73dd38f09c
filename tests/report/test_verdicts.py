"""A sentence is a claim: each of these is held against what the circuit really does."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector, library

import qiskit_liegen as lg
from tests import workloads as w
from tests.twins import chain


def training(*arguments, **options):
    report = lg.analyze(*arguments, **options)
    return report.to_dict()["trainability"], report.trainability.verdict


def matchgate_chain(width, layers=1):
    return lg.evolution_circuit(
        [f"{string} / 2" for string in chain("XX", width) + chain("Z", width)] * layers
    )


def test_data_before_free_fermions_is_the_state():
    problem = w.matchgates(20, 3)
    report = lg.analyze(problem.circuit, problem.observable, **problem.options)
    found, sentence = report.to_dict()["trainability"], report.trainability.verdict
    assert found["deep_outlook"] == "no plateau" and "no barren plateau" in sentence
    assert found["deep_variance"] == pytest.approx(0.025, rel=0.05)
    assert report.to_dict()["algebra"]["name"] == "so(40)" and len(report.generators) == 3 * 39


def test_the_deep_limit_repeats_the_fixed_gates_too():
    circuit = library.real_amplitudes(20, reps=1, skip_final_rotation_layer=True)
    found, _ = training(circuit, "Z10")
    assert found["deep_outlook"] == "plateau"
    assert found["deep_variance"] == pytest.approx(2 / (2**20 + 2))


def with_basis_changes(width):
    circuit, angles = QuantumCircuit(width), iter(ParameterVector("t", 2 * width))
    for qubit in range(width - 1):
        circuit.h([qubit, qubit + 1])
        circuit.cx(qubit, qubit + 1)
        circuit.rz(next(angles), qubit + 1)
        circuit.cx(qubit, qubit + 1)
        circuit.h([qubit, qubit + 1])
    for qubit in range(width):
        circuit.rz(next(angles), qubit)
    return circuit


@pytest.mark.parametrize(
    "layer",
    [
        library.real_amplitudes(4, reps=1, skip_final_rotation_layer=True),
        library.n_local(4, "rx", "cz", "linear", reps=1, skip_final_rotation_layer=True),
        library.efficient_su2(3, reps=1),
        with_basis_changes(5),
    ],
)
def test_the_deep_limit_is_what_many_layers_give(layer):
    repeated = QuantumCircuit(layer.num_qubits)
    for k in range(60):
        own = ParameterVector(f"layer{k}", layer.num_parameters)
        repeated.compose(layer.assign_parameters(own), inplace=True)
    points = np.random.default_rng(0).uniform(0, 2 * np.pi, (4000, repeated.num_parameters))
    measured = lg.expectation(repeated, "Z1", points).value.var()
    assert training(layer, "Z1")[0]["deep_variance"] == pytest.approx(measured, rel=0.1)


def test_polynomial_decay_is_no_plateau():
    found, _ = training(matchgate_chain(88), "Z20 Z21")
    assert found["deep_variance"] == pytest.approx(3 / (175 * 173))
    assert found["deep_variance"] < 1e-4 and found["deep_outlook"] == "no plateau"


def test_noise_flattens_every_deep_circuit():
    found, sentence = training(matchgate_chain(6), "Z3", backend="fake_fez")
    assert found["deep_outlook"] == "plateau" and "noise of fake_fez" in sentence
    assert found["noiseless_deep_variance"] == pytest.approx(1 / 11)
    assert 0.9 < found["surviving_signal"] < 1
    soonest, deep = (
        lg.sampled_variance(matchgate_chain(6, layers), "Z3", backend="fake_fez", seed=0).loss
        for layers in (found["repeats_until_flat"], 400)
    )
    assert soonest.value > 1e-4 > deep.value


def test_the_users_data_decides():
    circuit = lg.model_circuit(["X0", "Z0 X1", "X0 Z1", "X1"], features=24, num_qubits=24)
    problem = w.with_data(circuit, 0)
    found, _ = training(circuit, "Z0", **problem.options)
    rng = np.random.default_rng(0)
    values = {"x": problem.options["data"][:, None], "θ": rng.uniform(0, 2 * np.pi, (100, 50, 4))}
    measured = lg.expectation(circuit, "Z0", values).value.var(axis=1, ddof=1).mean()
    assert found["outlook"] == "trains" and found["loss_variance"] > 0.1
    assert found["loss_variance"] == pytest.approx(measured, rel=0.1)


@pytest.mark.parametrize("data", [None, np.random.default_rng(0).normal(size=(20, 4))])
def test_an_output_that_ignores_its_inputs_cannot_learn(data):
    circuit = QuantumCircuit(4)
    for qubit, feature in enumerate(ParameterVector("x", 4)):
        circuit.rz(feature, qubit)
    found, sentence = training(circuit.compose(library.real_amplitudes(4)), "Z0", data=data)
    assert found["outlook"] == "cannot" and "the same for all inputs" in sentence


def test_one_weight_that_trains_is_a_small_share():
    circuit = QuantumCircuit(31).compose(library.efficient_su2(30), range(30))
    circuit.ry(Parameter("ancilla"), 30)
    found, sentence = training(circuit, " ".join(chain("Z", 30)) + " + Z30", max_seconds=1)
    assert found["outlook"] == "partly" and " 1 of the 211 weights" in sentence
    assert found["resolved_share"] == pytest.approx(1 / 211)


def test_an_isolated_edge_does_not_make_qaoa_train():
    graph = w.Graph.of(42, [*w.erdos_renyi(40, 0.5).edges, (40, 41)])
    problem = w.multi_angle_qaoa(graph, 2)
    found, sentence = training(problem.circuit, problem.observable, max_seconds=1)
    assert found["outlook"] == "partly" and "Only part of it" in sentence
    assert 0 < found["resolved_share"] < 0.02 and found["deep_outlook"] == "plateau"


def test_a_sharp_term_adds_no_shot_noise():
    circuit = QuantumCircuit(2)
    circuit.ry(Parameter("a"), 0)
    found, sentence = training(circuit, "Z0 + 1000 Z1")
    assert (found["outlook"], found["deep_outlook"]) == ("trains", None)
    assert found["typical_shots"] == 4 and "It should train" in sentence


def test_a_bound_is_not_ranked_as_a_value():
    circuit, angles = library.efficient_su2(8, reps=6), (-0.1, 0.1)
    found = lg.sampled_variance(circuit, "Z0", angles=angles, samples=50, seed=0)
    points = np.random.default_rng(1).uniform(*angles, (4000, circuit.num_parameters))
    squares = np.median(lg.gradient(circuit, "Z0", points).value ** 2, axis=0)
    is_live = squares > 1e-25
    # Z0 stays nearly sharp in many of the shifted circuits, so one shot's variance is below 1.
    shifted = points[:40, None] + np.pi / 2 * np.eye(circuit.num_parameters)
    noise = (1 - lg.expectation(circuit, "Z0", shifted).value ** 2).mean(axis=0)
    needed = np.median(noise[is_live] / squares[is_live])
    assert needed > 1e6 and needed / 4 < found.shots_to_resolve < 4 * needed


@pytest.mark.parametrize("name", ["UCCSD H2", "QAOA 3-regular 8, p 5", "XXZ chain 12, p 3"])
def test_the_stated_shots_can_be_run(name):
    problem = w.WORKLOADS[name]()
    found = lg.sampled_variance(
        problem.circuit, problem.observable, angles=(0, 0.2), samples=100, seed=0
    )
    for index, weight in enumerate(found.parameters[:3]):
        point, shots = np.full(len(found.parameters), 0.1), found.shots_for(index)
        lg.cost(problem.circuit, problem.observable, point, gradient=True, wrt=weight, shots=shots)
        assert found.least_shots[index] <= shots


@pytest.mark.parametrize("seed", range(20))
def test_a_sample_allows_for_the_spikes_that_it_missed(seed):
    circuit = lg.evolution_circuit([f"Y{q} / 2" for q in range(11)])
    observable, truth = " ".join(chain("Z", 10)) + " + 0.02 Z10", 2.0**-10 + 0.02**2 / 2
    options = {"samples": 100, "method": "statevector", "seed": seed}
    found = lg.sampled_variance(circuit, observable, **options).loss
    assert found.value + (0 if found.is_upper_bound else 3 * found.std_error) >= truth


def test_a_price_is_that_of_cost():
    problem = w.qaoa(w.regular(20), 2)
    circuit, observable = problem.circuit, problem.observable
    quote = lg.cost(circuit, observable, [0.3] * 4, gradient=True, backend="fake_fez", shots=1024)
    routed, unrouted = (
        lg.analyze(circuit, observable, backend=backend, max_seconds=0.01).to_dict()["cost"]
        for backend in ("fake_fez", None)
    )
    assert routed["qpu_seconds"] == pytest.approx(quote.qpu_seconds)
    assert (routed["two_qubit_gates"], routed["shots"]) == (quote.two_qubit_gates, quote.shots)
    assert routed["two_qubit_gates"] > 3 * unrouted["two_qubit_gates"] == 3 * 2 * 30
    assert unrouted["marks"]["qpu_seconds"] == "lower bound"
    assert 2 + 0.00035 * 4 * 1024 <= unrouted["qpu_seconds"] <= routed["qpu_seconds"]


def test_a_price_counts_bases_and_data():
    circuit = lg.model_circuit(["X/2"])
    cost = lg.analyze(circuit, "X + Z", data=np.linspace(0, 1, 7)).to_dict()["cost"]
    # Three nodes stand for the data. Each takes a value and a derivative, in two bases.
    assert (cost["circuits"], cost["shots"]) == (3 * (2 + 2) * 2, 3 * 2 * 2 * 1024)
    assert cost["qpu_seconds"] == pytest.approx(2 + 0.00035 * cost["shots"])


def test_a_weight_times_an_input_is_linear_in_the_input():
    circuit, x = QuantumCircuit(1), Parameter("x")
    circuit.ry(Parameter("s") * x, 0)
    assert "are linear in the inputs" in lg.analyze(circuit, "Z", inputs="x").verdict[1]
    circuit.rx(x * x, 0)
    assert "not linear in the inputs" in lg.analyze(circuit, "Z", inputs="x").verdict[1]


def test_a_refusal_keeps_its_own_cause():
    text = str(lg.analyze(["X"], "Z", smoothness=600))
    assert "smoothness must be at most" in text and "incommensurate" not in text


@pytest.mark.parametrize(
    ("width", "outlook", "words"),
    [
        (5, "trains", "It should train"),
        (9, "slow", "It will be slow"),
        (24, "flat", "It is on a barren plateau"),
    ],
)
def test_outlooks_and_shots_follow_a_closed_form(width, outlook, words):
    """For a product of cosines, each derivative is one too, and a shot has about the variance 1."""
    circuit = lg.evolution_circuit([f"Y{q} / 2" for q in range(width)])
    found, sentence = training(circuit, "Z" * width)
    assert found["outlook"] == outlook and words in sentence
    squares = np.cos(np.random.default_rng(0).uniform(0, np.pi, (width, 10**5))).prod(axis=0) ** 2
    assert found["typical_shots"] == pytest.approx(1 / np.median(squares), rel=0.5)
    assert found["resolved_share"] == (outlook == "trains")


@pytest.mark.parametrize("width", [60, 120])
def test_a_tiny_derivative_on_a_wide_circuit_is_not_dead(width):
    """At reps=2 every qubit from the measured one on has four weights that can change it."""
    circuit = library.efficient_su2(width, reps=2)
    for angles in (None, (-0.1, 0.1)):
        found = lg.sampled_variance(circuit, "Z3", angles=angles, max_seconds=9, seed=0)
        assert len(found.parameters) - len(found.dead) >= 4 * width - 7
        assert "θ[5]" not in found.dead and found.outlook == "partly"


def test_data_that_matters_only_near_the_start_is_not_ignored():
    circuit = QuantumCircuit(100)
    circuit.ry(ParameterVector("x", 1)[0], 99)
    for qubit, weight in enumerate(ParameterVector("w", 100)):
        circuit.ry(weight, qubit)
    options = {"data": np.linspace(0, 1, 9), "angles": (-0.1, 0.1)}
    assert (
        training(circuit, " ".join(chain("Z", 100)) + " + Z0", **options)[0]["outlook"] == "trains"
    )


def test_one_start_at_a_maximum_is_flat():
    found, _ = training(library.efficient_su2(6), "Z0", starts=np.zeros((100, 48)))
    assert (found["outlook"], found["loss_variance"]) == ("flat", 0)


def test_a_device_that_is_too_small_is_named_as_the_cause():
    _, sentence = training(library.efficient_su2(7), "Z0", backend="fake_manila")
    assert "the device has 5" in sentence and "plateau" not in sentence


@pytest.mark.parametrize("size", [1e200, 1e-200])
def test_a_size_that_floats_cannot_square_is_refused(size):
    with pytest.raises(ValueError, match="other units"):
        lg.deep_variance(["X", "Y"], f"{size} Z")


def test_a_fisher_matrix_that_overflows_is_refused():
    with pytest.raises(lg.AccuracyError, match="other units"):
        lg.fisher_information(lg.evolution_circuit("1e200 X"), [1e-200])


def test_reach_leads_the_report_of_an_ansatz():
    problem = w.WORKLOADS["UCCSD LiH"]()
    report = lg.analyze(problem.circuit, problem.observable)
    assert report.verdict[0] == (
        "Repeated often enough, the circuit reaches every real state of its invariant subspace, "
        "and so attains the lowest value. At its own depth it reaches only a part of those states."
    )
    keys = "dimension", "orbit_dimension", "fisher_rank", "lowest"
    assert [report.reach.get(key).text for key in keys] == ["225", "224", "92", "-8.8745316"]
    assert "classically easy: the statevector engine" in report.verdict[2]
    assert report.to_dict()["trainability"]["deep_variance"] == pytest.approx(0.0342159197)


def test_a_floor_is_not_promised_for_an_incomplete_ansatz():
    problem = w.ising(w.chain(6), 10)
    reach = lg.analyze(problem.circuit, problem.observable).reach
    assert "only some of the states" in reach.verdict and "would not raise" in reach.verdict
    assert (reach.get("dimension").text, reach.get("lowest").text) == ("20", "≥ -7.2962299")
