"""The exact engines against `Statevector`, against each other, and against known values."""

import os
import subprocess
import sys

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector, library
from qiskit.quantum_info import Statevector

import qiskit_liegen as lg
from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.engines.contraction import program
from qiskit_liegen.engines.contraction.engine import contraction_engine
from qiskit_liegen.engines.engine import Task
from qiskit_liegen.engines.statevector import engine as statevector
from qiskit_liegen.support import threads
from qiskit_liegen.support.budget import TimeBudget
from tests import workloads
from tests.twins import chain, precise_gradient, random_circuit, random_sum, ring_cost, true_value

ENGINES = ["statevector", "contraction", "algebra"]


@pytest.fixture
def backend(exact_backend):
    return exact_backend


def assert_as_statevector(circuit, observable, values, backend):
    value = lg.expectation(circuit, observable, values, backend=backend)
    slopes = lg.gradient(circuit, observable, values, backend=backend)
    assert value.value == pytest.approx(true_value(circuit, observable, values), abs=1e-9)
    np.testing.assert_allclose(
        slopes.value, precise_gradient(circuit, observable, values), rtol=0, atol=1e-9
    )
    assert value.is_exact and slopes.is_exact.all() and not slopes.std_error.any()
    return value.method


@pytest.mark.parametrize("seed", range(12))
def test_random_circuits_agree_with_statevector(seed, backend):
    rng = np.random.default_rng(seed)
    width = 2 + seed % 3
    circuit = random_circuit(rng, width, 8)
    assert (
        assert_as_statevector(circuit, random_sum(rng, width), rng.normal(size=4), backend)
        == backend
    )


@pytest.mark.parametrize("seed", range(15))
def test_engines_agree_on_rows_and_lists_of_observables(seed, backend):
    rng = np.random.default_rng(100 + seed)
    circuit, rows = random_circuit(rng, 4, 12), rng.normal(size=(2, 3, 4))
    observables = [random_sum(rng, 4, 12), "Z1 + 2", "3 I"]
    for measure, how in ((lg.expectation, {}), (lg.gradient, {"wrt": ["p[3]", "p[1]", "p[3]"]})):
        found = measure(circuit, observables, rows, backend=backend, **how).value
        apart = [measure(circuit, one, rows, backend="aer", **how).value for one in observables]
        np.testing.assert_allclose(found, np.stack(apart, axis=2), rtol=0, atol=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_states_of_several_blocks(seed):
    rng = np.random.default_rng(seed)
    circuit, observable, values = (
        random_circuit(rng, 12, 25),
        random_sum(rng, 12, 30),
        rng.normal(size=4),
    )
    found = lg.gradient(circuit, observable, values, backend="statevector").value
    np.testing.assert_allclose(
        found, lg.gradient(circuit, observable, values, backend="aer").value, rtol=0, atol=1e-9
    )


@pytest.mark.parametrize("seed", range(6))
def test_fixed_gates_on_few_reachable_states(seed, backend):
    rng, circuit = np.random.default_rng(seed), QuantumCircuit(4)
    gates = [
        library.XGate(),
        library.CCXGate(),
        library.CZGate(),
        library.iSwapGate(),
        library.SwapGate(),
    ]
    gates += [
        library.CHGate(),
        library.DCXGate(),
        library.TGate(),
        library.CSwapGate(),
        library.CXGate(),
    ]
    for angle in ParameterVector("t", 4):
        for gate in [
            *(gates[k] for k in rng.choice(len(gates), 4)),
            library.XXPlusYYGate(angle, 0.3),
        ]:
            circuit.append(gate, rng.permutation(4)[: gate.num_qubits].tolist())
    assert_as_statevector(circuit, random_sum(rng, 4, 40), rng.normal(size=4), backend)


@pytest.mark.parametrize("conserves", [False, True])
def test_a_wide_generator_whose_terms_do_not_commute(conserves):
    from scipy.sparse.linalg import expm_multiply

    rng, line = np.random.default_rng(0), workloads.chain(13).weighted()
    generator = line.bonds("XX", "YY") + (line.bonds("ZZ") if conserves else line.sites("X"))
    observable, circuit = line.bonds("ZZ") + line.bonds("XY"), QuantumCircuit(13)
    circuit.x([0, 4, 5])
    circuit.append(library.PauliEvolutionGate(generator, Parameter("t")), range(13))
    matrix, measured = generator.to_matrix(sparse=True), observable.to_matrix(sparse=True)
    times = rng.normal(size=2)
    slopes = lg.gradient(circuit, observable, times[:, None], backend="statevector").value[:, 0]
    for t, slope in zip(times, slopes, strict=True):
        state = expm_multiply(-1j * t * matrix, Statevector.from_int(0b110001, 2**13).data)
        assert slope == pytest.approx(2 * np.vdot(measured @ state, matrix @ state).imag, abs=1e-9)


def test_a_molecule_keeps_to_its_sector():
    workload = workloads.uccsd(workloads.MOLECULES["LiH"])
    reading = read_circuit(workload.circuit)
    ((simulation, _),) = statevector.statevector_engine(
        Task(reading, [reading.observable(workload.observable)])
    ).parts
    assert simulation.evolution.size == 225
    values = np.random.default_rng(0).normal(size=92)
    found, expected = (
        lg.expectation(workload.circuit, workload.observable, values, backend=b)
        for b in ("auto", "aer")
    )
    assert found.value == pytest.approx(expected.value, abs=1e-9)


def test_two_particles_on_sixty_qubits():
    circuit, hop = QuantumCircuit(60), Parameter("t")
    circuit.x([20, 40])
    for qubit in [*range(0, 59, 2), *range(1, 59, 2)] * 12:
        circuit.append(library.XXPlusYYGate(hop), [qubit, qubit + 1])
    found, expected = (
        lg.gradient(circuit, "Z30", [0.9], backend=b) for b in ("statevector", "algebra")
    )
    assert found.value == pytest.approx(expected.value, abs=1e-9) and abs(found.value) > 1e-3


@pytest.mark.parametrize(("steps", "expected"), [(5, 0.76085926), (6, 0.76862736), (7, 0.74739726)])
def test_kicked_ising_on_127_qubits(steps, expected):
    circuit, edges = QuantumCircuit(127), workloads.heavy_hex(127).edges
    for _ in range(steps):
        circuit.rx(0.6, circuit.qubits)
        for edge in edges:
            circuit.rzz(-np.pi / 2, *edge)
    for backend in ("auto", "contraction"):
        assert lg.expectation(circuit, "Z62", backend=backend).value == pytest.approx(
            expected, abs=1e-8
        )


def test_qaoa_on_100_nodes():
    workload = workloads.qaoa(workloads.regular(100), 3)
    values = [-0.609, -0.459, -0.235, 0.211, 0.399, 0.4685]
    assert lg.expectation(workload.circuit, workload.observable, values).value == pytest.approx(
        -88.6526975, abs=1e-7
    )
    deep = workloads.qaoa(workloads.regular(100), 5)
    with pytest.raises(lg.LimitError, match=r"No exact engine.*Contraction.*GiB"):
        lg.gradient(deep.circuit, deep.observable, np.ones(10))


@pytest.mark.parametrize(
    "workload",
    [
        workloads.qaoa(workloads.regular(14), 2),
        workloads.multi_angle_qaoa(workloads.regular(12).weighted(), 2),
        workloads.xxz(workloads.ring(12), 1),
        workloads.hubbard(6, 1),
        workloads.ising(workloads.grid(3, 4), 2),
    ],
    ids=["QAOA", "multi-angle", "XXZ", "Hubbard", "Ising"],
)
def test_cones_that_look_alike_are_not_confused(workload):
    rows = np.random.default_rng(0).normal(size=(40, workload.circuit.num_parameters))
    found, expected = (
        lg.gradient(workload.circuit, workload.observable, rows, backend=b).value
        for b in ("contraction", "statevector")
    )
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


def test_equal_cones_are_contracted_once():
    reading = read_circuit(library.qaoa_ansatz(ring_cost(40), 3))
    task = Task(reading, [reading.observable(ring_cost(40))])
    ((contraction, _),) = contraction_engine(task, TimeBudget(), passes=1).parts
    assert len(contraction.programs) == 1


def test_a_product_that_is_cut_into_several_instructions(monkeypatch):
    monkeypatch.setattr(program, "_MOST_LOOP_BITS", 2)
    rng = np.random.default_rng(0)
    assert_as_statevector(
        random_circuit(rng), random_sum(rng, 3), rng.normal(size=4), "contraction"
    )


@pytest.mark.parametrize("name", ["statevector", "contraction"])
def test_results_do_not_depend_on_the_cores(name, monkeypatch):
    workload = workloads.qaoa(workloads.regular(16), 2)
    rows = np.random.default_rng(0).normal(size=(3, 4))
    found = []
    for count in (2, 1):
        monkeypatch.setattr(threads, "thread_count", lambda count=count: count)
        found.append(lg.gradient(workload.circuit, workload.observable, rows, backend=name).value)
    np.testing.assert_allclose(*found, rtol=1e-13)


def test_auto_takes_the_engine_that_suits():
    def method(workload):
        values = np.ones((50, workload.circuit.num_parameters))
        return lg.gradient(workload.circuit, workload.observable, values).method

    assert method(workloads.hardware_efficient(8, 4)) == "statevector"
    assert method(workloads.qaoa(workloads.regular(24), 1)) == "contraction"
    assert method(workloads.matchgates(30, 15)) == "algebra"
    line, long = workloads.chain(14), QuantumCircuit(14)
    long.append(
        library.PauliEvolutionGate(line.bonds("ZZ") + line.sites("X"), 3000 * Parameter("t")),
        range(14),
    )
    assert method(workloads.Workload(long, "X3")) == "algebra"
    assert lg.expectation(lg.evolution_circuit("X"), "Z", [1], shots=10).method == "parameter-shift"
    with pytest.raises(ValueError, match="does not sample"):
        lg.expectation(lg.evolution_circuit("X"), "Z", [1], shots=10, backend="statevector")


def test_a_list_of_observables_on_many_qubits():
    angles = np.linspace(0.1, 1.5, 18)
    circuit, observables = (
        lg.evolution_circuit(chain("X", 18)),
        [workloads.z(18, q) for q in range(18)],
    )
    for name in ("auto", "aer", *ENGINES):
        slopes = lg.gradient(circuit, observables, angles, backend=name).value
        np.testing.assert_allclose(slopes, np.diag(-2 * np.sin(2 * angles)), atol=1e-12)
    assert lg.expectation(circuit, observables, [angles] * 3, shots=10).value.shape == (3, 18)


def test_states_past_the_memory_cap_are_refused(monkeypatch):
    monkeypatch.setattr(statevector, "_memory_cap", lambda: 2**20)
    with pytest.raises(lg.LimitError, match="GiB"):
        lg.gradient(library.efficient_su2(16), "X" * 16, np.ones(128), backend="statevector")


def test_the_process_that_compiles_gives_the_same_bits_as_later_ones(tmp_path):
    program = (
        "import numpy as np, qiskit_liegen as lg\n"
        "from qiskit.circuit.library import efficient_su2\n"
        "values = np.random.default_rng(0).uniform(0, 1, (3, 48))\n"
        "print(lg.gradient(efficient_su2(8, reps=2), 'Z0 + X3 X4', values).value.tolist())"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    fresh, cached = (
        subprocess.check_output([sys.executable, "-c", program], env=environment) for _ in range(2)
    )
    assert list(tmp_path.rglob("*.nbc"))
    assert fresh == cached
