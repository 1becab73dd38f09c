"""`lowest` is never passed, and what is called attained is reached by training."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter, ParameterVector, library

import qiskit_liegen as lg
from qiskit_liegen.expressivity.reach import reachable
from tests.twins import random_sum


@pytest.fixture(params=["any", "sampled"])
def way(request, monkeypatch):
    def refuse(*_, **__):
        raise lg.LimitError("Not this way.")

    if request.param == "sampled":
        monkeypatch.setattr(reachable, "StringSubspace", refuse)


def test_fixed_gates_can_make_real_states_complex(way):
    circuit = QuantumCircuit(3)
    circuit.h(range(3))
    for qubit, weight in enumerate(ParameterVector("t", 3)):
        circuit.rz(weight, qubit)
    circuit.cz([0, 1], [1, 2])
    cluster = "-IZX - ZXZ - XZI"
    found = lg.reachable(circuit, cluster)
    assert found.lowest == pytest.approx(lg.expectation(circuit, cluster, np.zeros(3)).value)
    assert found.lowest == pytest.approx(-3) and not found.is_real
    assert lg.analyze(circuit, cluster).reach.get("lowest").text == "≥ -3"


def test_a_guessed_layer_attains_nothing():
    circuit, t = QuantumCircuit(2), ParameterVector("t", 2)
    circuit.sx(0)
    circuit.rz(t[0], 0)
    circuit.cz(0, 1)
    circuit.ry(t[1], 1)
    for given in (circuit, transpile(circuit, basis_gates=["sx", "rz", "cz"])):
        found = lg.reachable(given, "Z0")
        assert not found.is_attained and "if the" in repr(found)
        verdict = lg.analyze(given, "Z0").verdict
        assert verdict[0].startswith("If the") and "attains" not in verdict[0]


@pytest.mark.parametrize("gates", [["u", "cx"], ["sx", "x", "rz", "cz"], ["rx", "ry", "rz", "cx"]])
@pytest.mark.parametrize("level", range(4))
def test_a_transpiled_hop_attains_only_what_it_conserves(gates, level):
    circuit = QuantumCircuit(2)
    circuit.x(0)
    circuit.append(library.XXPlusYYGate(Parameter("t")), [0, 1])
    compiled = transpile(circuit, basis_gates=gates, optimization_level=level, seed_transpiler=0)
    found = lg.reachable(compiled, "Z0 + Z1")
    assert found.lowest < 1e-9
    assert found.lowest == 0 or not found.is_attained
    assert found.is_attained or "ry" in gates or level > 1


def test_a_preparation_that_is_given_leaves_no_doubt():
    layer = library.real_amplitudes(3, reps=1, skip_final_rotation_layer=True)
    start = QuantumCircuit(3)
    start.x(0)
    assert not lg.reachable(start.compose(layer), "X0 X1 + Z2").is_attained
    assert lg.reachable(layer, "X0 X1 + Z2", state=start).is_attained
    # With enough rotations of its own, it does not matter which fixed gates are repeated.
    assert lg.reachable(start.compose(library.efficient_su2(3)), "X0 X1 + Z2").is_attained


@pytest.mark.parametrize("fold", [abs, lambda t: (t * t) ** 0.5, lambda t: t.cos().arccos()])
def test_an_angle_that_folds_is_not_probed_on_one_side(fold):
    circuit, t = QuantumCircuit(2), Parameter("t")
    circuit.ry(t, 0)
    circuit.ry(fold(t), 1)
    found = lg.reachable(circuit, "X0 - X1")
    assert found.lowest == pytest.approx(lg.expectation(circuit, "X0 - X1", [-np.pi / 2]).value)
    assert found.lowest == pytest.approx(-2) and not found.is_attained


def test_a_nonlinear_angle_attains_only_if_it_is_free():
    free, stuck, t = QuantumCircuit(1), QuantumCircuit(1), Parameter("t")
    free.ry(t**3, 0)
    stuck.ry(np.pi * t.sign(), 0)  # ⟨X⟩ is always 0.
    assert lg.reachable(free, "X").is_attained and not lg.reachable(stuck, "X").is_attained


def add_fixed_gate(circuit, rng):
    first, second = rng.permutation(circuit.num_qubits)[:2].tolist()
    name = rng.choice(["h", "x", "s", "sx", "t", "cz", "cx"])
    getattr(circuit, name)(*([first, second] if name in ("cz", "cx") else [first]))


def random_problem(rng):
    """Return a preparation, and a layer that opens with a rotation of every qubit."""
    width = int(rng.integers(2, 4))
    start, layer = QuantumCircuit(width), QuantumCircuit(width)
    for _ in range(rng.integers(0, 4)):
        add_fixed_gate(start, rng)
    weights = ParameterVector("t", width + 1)
    for qubit in range(width):
        getattr(layer, rng.choice(["rz", "ry", "rx"], p=[0.5, 0.3, 0.2]))(weights[qubit], qubit)
    for _ in range(rng.integers(0, 4)):
        add_fixed_gate(layer, rng)
    if rng.random() < 0.5:
        layer.rzz(weights[rng.integers(width + 1)] + rng.choice([0, np.pi / 2]), 0, 1)
    return start, layer, random_sum(rng, width, 8)


def repeated(start, layer, depth):
    circuit = start.copy()
    for k in range(depth):
        own = ParameterVector(f"layer{k}", layer.num_parameters)
        circuit.compose(layer.assign_parameters(own), inplace=True)
    return circuit


def trained(circuit, observable):
    return float(lg.minimize(circuit, observable, seed=0, restarts=2, steps=100).value.value)


@pytest.mark.parametrize("seed", range(40))
def test_no_depth_passes_the_floor_and_a_deep_one_attains_it(seed):
    rng = np.random.default_rng(seed)
    start, layer, observable = random_problem(rng)
    circuit = start.compose(layer)
    reached = {d: trained(repeated(start, layer, d), observable) for d in (1, 2, 3, 12, 13)}
    slack = 1e-7 * np.abs(observable.coeffs).sum()
    for found in (lg.reachable(circuit, observable), lg.reachable(layer, observable, state=start)):
        assert min(reached.values()) > found.lowest - slack
        assert not found.is_attained or min(reached.values()) < found.lowest + 1e4 * slack
    for gates in (["u", "cx"], ["sx", "x", "rz", "cz"], ["rx", "ry", "cx"]):
        compiled = transpile(circuit, basis_gates=gates, optimization_level=1, seed_transpiler=0)
        found = lg.reachable(compiled, observable)
        assert reached[1] > found.lowest - slack
        assert not found.is_attained or min(reached.values()) < found.lowest + 1e4 * slack
