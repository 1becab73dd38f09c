"""Every route onto a device's couplers, against `Statevector` and Qiskit's stabiliser states."""

from types import SimpleNamespace

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector, library
from qiskit.circuit.random import random_circuit
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import (
    Clifford,
    SparsePauliOp,
    Statevector,
    random_hermitian,
    random_pauli_list,
)
from qiskit.transpiler import CouplingMap

import qiskit_liegen as lg
from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.ir import FixedGate
from qiskit_liegen.circuits.synthesis.template import exact_template
from qiskit_liegen.devices.compiling import forms, routing, sabre, swap_networks
from qiskit_liegen.devices.compiling.couplers import Couplers
from qiskit_liegen.devices.compiling.placement import Placement, state_template
from qiskit_liegen.devices.compiling.target import restricted, two_qubit_depth, two_qubit_gates
from qiskit_liegen.devices.device import DeviceExecutor
from qiskit_liegen.devices.ibm.options import Mitigation
from qiskit_liegen.running.backends import device_of
from qiskit_liegen.support.errors import AccuracyError
from tests import workloads
from tests.twins import paper_model

TREE = [(0, 1), (1, 2), (2, 3), (3, 4), (2, 5), (5, 6), (6, 7)]


def device(edges):
    couplers = CouplingMap(edges)
    return GenericBackendV2(
        couplers.size(), ["cz", "rz", "sx"], coupling_map=couplers, seed=0
    ).target


@pytest.fixture
def little_search(monkeypatch):
    monkeypatch.setattr(sabre, "_SEEDS", (2, 2))
    monkeypatch.setattr(swap_networks, "_SEARCHES", (1, 1))
    monkeypatch.setattr(routing, "_BEAMS", (3, 3))


def mixed_circuit(rng, width, *, on_pairs):
    """Return Clifford gates, other fixed gates and evolutions, on a partly classical state."""
    circuit = QuantumCircuit(width)
    for qubit in range(width):
        getattr(circuit, rng.choice(["id", "x", "h", "h", "sx"]))(qubit)
    shapes = [["ZZ"], ["XX", "YY"], ["XX", "YY", "ZZ"], ["XZ"], ["ZZ", "IZ"], ["YI"], ["XI", "ZZ"]]
    for angle in ParameterVector("t", 8):
        qubits = rng.permutation(width).tolist()
        if not on_pairs and rng.random() < 0.6:
            terms = random_pauli_list(4, 1, rng, phase=False).to_labels()
            terms = terms if rng.random() < 0.5 else ["XXXY", "XXYX", "YYXY", "XYYY"]
        elif rng.random() < 0.4:
            terms = ["IZZ", "ZZI", "ZIZ"]
        else:
            terms = shapes[rng.integers(len(shapes))]
        generator = SparsePauliOp(terms, rng.normal(size=len(terms)))
        circuit.append(library.PauliEvolutionGate(generator, angle), qubits[: len(terms[0])])
        name = rng.choice(["cx", "cz", "cy", "swap", "h", "s", "sdg", "t", "y", "iswap"])
        qubits = rng.permutation(width)[: 1 + (len(name) > 1 and name != "sdg")]
        getattr(circuit, name)(*qubits.tolist())
    return circuit


def assert_same_state(circuit, ends, intended):
    placed = QuantumCircuit(circuit.num_qubits).compose(intended, ends)
    assert abs(Statevector(circuit).inner(Statevector(placed))) == pytest.approx(1, abs=1e-8)


def placed(circuit, target, **how):
    template = exact_template(read_circuit(circuit))
    how = {"keep_layers": False, "pieces": template.pieces} | how
    return template, Placement(template.circuit, target, **how)


@pytest.mark.parametrize("seed", range(12))
def test_every_route_is_exact_for_free_slots(monkeypatch, little_search, seed):
    rng, width, target = np.random.default_rng(seed), 5 + seed % 3, device(TREE)
    template = exact_template(read_circuit(mixed_circuit(rng, width, on_pairs=seed % 2)))
    # No route is given up or left out for its cost.
    monkeypatch.setattr(routing, "_fewest", lambda routes: 10**4)
    monkeypatch.setattr(routing.Router, "_affordable", lambda self, links: 8)
    monkeypatch.setattr(routing.Router, "_written", lambda self, own: [s.route() for s in own][::3])
    slots = template.circuit.parameters
    values = dict(zip(slots, rng.normal(size=len(slots)), strict=True))
    routes = routing.Router(template.pieces, width, target).best()
    assert len(routes) >= 3
    for routed in routes:
        for item in routed.circuit.get_instructions("cx"):
            pair = sorted(routed.qubits[routed.circuit.find_bit(q).index] for q in item.qubits)
            assert tuple(pair) in TREE
        bound = routed.circuit.assign_parameters(values, strict=False)
        assert_same_state(bound, routed.ends, template.circuit.assign_parameters(values))


@pytest.mark.parametrize("seed", range(6))
def test_any_fixed_gates_keep_the_state_on_a_device(little_search, seed):
    circuit = random_circuit(6, 4, max_operands=3, seed=seed)
    compiled = lg.compile(circuit, backend=device(TREE))
    assert_same_state(compiled, compiled.layout.final_index_layout(), circuit)


@pytest.mark.parametrize(
    ("workload", "gates", "depth"),
    [
        (lambda: workloads.qaoa(workloads.complete(20), 1), 570, 60),
        (lambda: workloads.qaoa(workloads.regular(30), 3), 600, None),
        (lambda: workloads.uccsd(workloads.MOLECULES["H4"]), 450, None),
    ],
    ids=["complete graph", "sparse graph", "UCCSD"],
)
def test_wide_circuits_take_few_gates_and_are_exact_at_quarter_turns(
    little_search, workload, gates, depth
):
    target = device_of("fake_fez").target
    template = exact_template(read_circuit(workload().circuit))
    working = restricted(target, range(target.num_qubits))
    routed = routing.Router(template.pieces, template.circuit.num_qubits, working).best()[0]
    assert two_qubit_gates(routed.circuit) <= gates
    assert depth is None or two_qubit_depth(routed.circuit) <= depth
    slots = template.circuit.parameters
    angles = np.random.default_rng(0).integers(4, size=len(slots)) * np.pi / 2
    values = dict(zip(slots, angles, strict=True))
    intended = QuantumCircuit(len(routed.qubits)).compose(template.circuit, routed.ends)
    identity = Clifford(routed.circuit.assign_parameters(values, strict=False)).compose(
        Clifford(intended.assign_parameters(values)).adjoint()
    )
    assert not identity.stab_x.any()
    assert not identity.stab_phase.any()


@pytest.mark.parametrize("seed", range(4))
def test_compile_returns_the_circuit_that_is_priced(little_search, seed):
    rng = np.random.default_rng(seed)
    circuit = [
        workloads.qaoa(workloads.regular(8), 2).circuit,
        library.efficient_su2(6, entanglement="circular", reps=2),
        paper_model(),
        workloads.hubbard(3, 2).circuit,
    ][seed]
    values, width = rng.normal(size=circuit.num_parameters), circuit.num_qubits
    observable = SparsePauliOp(["X" * width, "Z" * width])
    compiled = lg.compile(circuit, values, backend="fake_guadalupe")
    cost = lg.cost(circuit, observable, values, backend="fake_guadalupe")
    assert cost.two_qubit_gates == two_qubit_gates(compiled) > 0
    assert cost.two_qubit_depth == two_qubit_depth(compiled)
    assert lg.compile(circuit, values, backend="fake_guadalupe") == compiled


@pytest.mark.parametrize("seed", range(20))
def test_dropping_idle_terms_keeps_the_state(seed):
    rng, circuit = np.random.default_rng(seed), QuantumCircuit(5)
    shapes = [SparsePauliOp(["XX", "YY"]), SparsePauliOp(["XY", "YX"], [1, -1])]
    shapes += [SparsePauliOp(["XX", "YY", "ZZ"], [1, -1, 1]), SparsePauliOp(["IX", "ZX"])]
    for angle in ParameterVector("t", 6):
        a, b, c = rng.permutation(5)[:3].tolist()
        gate = rng.choice(["x", "y", "cx", "cy", "cz", "s", "swap", "h"])
        getattr(circuit, gate)(*[c, a][: 1 + (len(gate) > 1)])
        circuit.append(library.PauliEvolutionGate(shapes[rng.integers(4)], angle), [a, b])
    template, row = state_template(read_circuit(circuit)), rng.normal(size=6)
    bound = template.circuit.assign_parameters(template.angles(row[None])[0])
    assert_same_state(bound, range(5), circuit.assign_parameters(row).decompose())


def test_a_generator_that_cannot_change_the_state_takes_no_gate_and_no_circuit():
    circuit = lg.evolution_circuit(["X0 X1 + Y0 Y1", "X1 X2 + Y1 Y2"])
    how = {"state": "011", "backend": "fake_manila"}
    cost = lg.cost(circuit, "Z1", [0.3, 0.4], gradient=True, **how)
    assert cost.two_qubit_gates == two_qubit_gates(lg.compile(circuit, **how)) == 1
    assert lg.compile(circuit, **how).num_parameters == 1
    assert lg.gradient(circuit, "Z1", [0.3, 0.4], seed=0, **how).value[0] == 0


def test_the_eigenbases_of_neighbouring_generators_merge():
    generators = [SparsePauliOp.from_operator(random_hermitian(8, seed=seed)) for seed in (0, 1)]
    circuit = lg.evolution_circuit(generators)
    template = state_template(read_circuit(circuit))
    assert template.circuit.count_ops()["unitary"] == 3
    assert sum(isinstance(piece, FixedGate) for piece in template.pieces) == 3


def test_the_search_for_swaps_beats_sabre_on_random_gates(little_search):
    rng, circuit = np.random.default_rng(0), QuantumCircuit(10)
    for _ in range(60):
        circuit.ry(0.3, range(10))
        circuit.cx(*rng.permutation(10)[:2].tolist())
    line = restricted(device(CouplingMap.from_line(10).get_edges()), range(10))
    router = routing.Router(exact_template(read_circuit(circuit)).pieces, 10, line)
    schedules = sabre.Sabre(router.unrouted.gates(), 10, router.couplers).schedules()
    links = [schedule.route().network.links for schedule in schedules]
    assert min(links[1::2]) < min(links[::2])


def test_zeros_and_quarter_turns_take_fewer_gates():
    circuit = lg.evolution_circuit([f"Z{q} Z{q + 1}" for q in range(5)])
    values = [0.3, 0, np.pi / 4, np.pi / 2, 0.4]
    compiled = lg.compile(circuit, values, state="r" * 6, backend=device(TREE))
    assert two_qubit_gates(compiled) == 2 + 0 + 1 + 0 + 2


def test_a_gate_on_a_plus_state_takes_one_cx_less():
    chain = lg.evolution_circuit([f"Z{q} Z{q + 1}" for q in range(5)])
    assert two_qubit_gates(lg.compile(chain, state="+-+-++")) == 5


def test_a_row_is_compiled_once_for_all_its_bases(monkeypatch):
    template, placement = placed(paper_model(), device(TREE))
    rows = template.angles(np.random.default_rng(0).normal(size=(3, 6)))
    (first,) = placement.compiled(rows)
    monkeypatch.setattr(placement, "bound", None)
    (again,) = placement.compiled(rows[[2, 0, 0]])
    np.testing.assert_array_equal(again.angles, first.angles[[2, 0, 0]])


def test_a_state_that_qiskit_rounds_is_prepared_in_another_basis(monkeypatch):
    circuit = QuantumCircuit(3)
    circuit.ry(Parameter("a"), 0)
    circuit.cx(0, [1, 2])

    def rounding(state, normalize):
        amplitudes = state.data * (np.abs(state.data) > 1e-3)
        return library.StatePreparation(amplitudes, normalize=normalize)

    monkeypatch.setattr(forms, "StatePreparation", rounding)
    prepared = forms._as_one_state(circuit, np.array([1e-3]))
    assert_same_state(prepared, range(3), circuit.assign_parameters([1e-3]))


def test_a_wrong_route_is_caught(monkeypatch, little_search):
    monkeypatch.setattr(routing, "write_network", lambda circuit, gates: None)
    with pytest.raises(AccuracyError, match="changed the state"):
        placed(workloads.qaoa(workloads.ring(10), 1).circuit, device_of("fake_guadalupe").target)


def test_given_qubits_are_kept_even_in_separate_parts(little_search):
    circuit = QuantumCircuit(6)
    circuit.compose(workloads.qaoa(workloads.ring(3), 2).circuit, [0, 1, 2], inplace=True)
    circuit.compose(library.real_amplitudes(3, "circular"), [3, 4, 5], inplace=True)
    line, allowed = device(CouplingMap.from_line(9).get_edges()), [0, 1, 2, 6, 7, 8]
    _, placement = placed(circuit, line, qubits=allowed)
    assert placement.qubits == allowed
    with pytest.raises(lg.LimitError, match="only 3"):
        placed(library.real_amplitudes(6, "circular"), line, qubits=allowed)


@pytest.mark.parametrize(("earlier", "is_kept"), [([5, 6, 7], True), ([0, 4, 7], False)])
def test_an_earlier_try_keeps_its_qubits_if_they_are_still_coupled(earlier, is_kept):
    executor = DeviceExecutor(device(TREE), Mitigation({}), keep_layers=False)
    executor.layouts = [list(earlier)]
    template = state_template(read_circuit(library.real_amplitudes(3, reps=1)))
    placement = executor.placement(SimpleNamespace(template=template))
    assert (placement.qubits == earlier) == is_kept
    assert executor.layouts == [placement.qubits]


def test_a_line_avoids_the_worst_coupler():
    ring = device(CouplingMap.from_ring(6).get_edges())
    for pair in [(2, 3), (3, 2)]:
        ring["cz"][pair].error = 0.2
    line = Couplers(restricted(ring, range(6))).line(6, 1)
    assert line in ([3, 4, 5, 0, 1, 2], [2, 1, 0, 5, 4, 3])
