"""Free-fermion generators: their Cartan form against dense linear algebra, and its uses."""

import io
from itertools import combinations

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm3, qpy, transpile
from qiskit.circuit import Parameter
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.quantum_info import (
    Operator,
    SparsePauliOp,
    Statevector,
    random_clifford,
    random_statevector,
)
from scipy.sparse.linalg import expm_multiply

import qiskit_liegen as lg
from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.synthesis.cartan import CartanForm, cartan_form
from qiskit_liegen.circuits.synthesis.gate_lists import write
from qiskit_liegen.operators.convert import as_operator
from qiskit_liegen.operators.fermions.levels import fermion_extremes, fermion_levels
from qiskit_liegen.operators.fermions.majorana import as_chain, as_line_graphs
from qiskit_liegen.operators.spectra.spectrum import extremes

MODELS = {
    "ising": ["ZZ", "X"],
    "xy": ["XX", "YY", "Z"],
    "mixer": ["XX", "YY"],
    "kitaev": ["XX", "YY", "XY", "YX", "Z"],
    "cluster": ["XZX", "Z"],
    "long range": ["XX", "YY", "XZX", "YZZY", "Z"],
}
COUPLINGS = {
    "random": lambda rng: rng.normal(),
    "equal": lambda rng: 1.0,
    "with zeros": lambda rng: rng.choice([0.0, 1.0, 1.0, -1.0, 0.5]),
    "graded": lambda rng: rng.normal() * 10.0 ** rng.integers(-18, 1),
    "tiny": lambda rng: 1e-30 * rng.normal(),
    "huge": lambda rng: 1e30 * rng.normal(),
}


def chain(model, n, couplings="random", *, ring=False, order=None, seed=0):
    rng = np.random.default_rng(seed)
    order = range(n) if order is None else order
    terms = [
        (letters, [order[(site + k) % n] for k in range(len(letters))], COUPLINGS[couplings](rng))
        for letters in MODELS[model]
        for site in range(n if ring else n + 1 - len(letters))
    ]
    return SparsePauliOp.from_sparse_list([term for term in terms if term[2]], n)


def evolved(operator, time, state):
    return expm_multiply(-1j * time * operator.to_matrix(sparse=True), np.asarray(state))


def through_qpy(circuit):
    buffer = io.BytesIO()
    qpy.dump(circuit, buffer)
    buffer.seek(0)
    return qpy.load(buffer)[0]


def cx_pairs(circuit):
    flat = transpile(circuit, basis_gates=["u", "cx"], optimization_level=0)
    return [
        [flat.find_bit(q).index for q in item.qubits] for item in flat.data if item.name == "cx"
    ]


def check_against_matrix(operator):
    """Check every form of a sum, and its levels, and return how many forms it has."""
    generator = as_operator(operator).traceless().restricted()
    matrix, n = generator.matrix(), generator.num_qubits
    tolerance = 1e-12 * generator.one_norm
    forms = []
    if (sites := as_chain(generator)) is not None:
        forms.append(CartanForm([sites], generator.subset([])))
    if (found := as_line_graphs(generator)) is not None:
        forms.append(CartanForm(*found))
        values = np.linalg.eigvalsh(matrix)
        assert np.abs(fermion_extremes(generator) - values[[0, -1]]).max() < tolerance
        distances = np.abs(fermion_levels(generator, 2**n)[:, None] - values)
        assert max(distances.min(axis=0).max(), distances.min(axis=1).max()) < 100 * tolerance
    for form in forms:
        gates, diagonal = form.compiled
        circuit = QuantumCircuit(n)
        write(circuit, gates, range(n))
        change = Operator(circuit).data
        assert diagonal.terms_commute
        assert len(diagonal.terms) <= form.most_strings
        assert np.abs(change.conj().T @ diagonal.matrix() @ change - matrix).max() < tolerance
    return len(forms)


@pytest.mark.parametrize("couplings", COUPLINGS)
@pytest.mark.parametrize("model", MODELS)
def test_chains_and_rings_in_any_order(model, couplings):
    for n, ring in [(4, False), (5, False), (5, True), (6, True)]:
        order = np.random.default_rng(n).permutation(n).tolist()
        assert check_against_matrix(chain(model, n, couplings, ring=ring, order=order, seed=n))


def test_random_graphs_of_majoranas_in_random_frames():
    rng, n = np.random.default_rng(0), 4
    majoranas = [SparsePauliOp("I" * (n - 1 - q) + p + "Z" * q) for q in range(n) for p in "XY"]
    pairs = [1j * a @ b for a, b in combinations(majoranas, 2)]
    for seed in range(40):
        chosen = [pairs[k] for k in rng.choice(len(pairs), rng.integers(3, 14), replace=False)]
        terms = [pair @ SparsePauliOp("Z" * n) if rng.random() < 0.2 else pair for pair in chosen]
        paulis = SparsePauliOp.sum(terms).paulis.evolve(random_clifford(n, seed=seed))
        assert check_against_matrix(SparsePauliOp(paulis, rng.normal(size=len(paulis))))


def test_random_strings_are_solved_or_declined():
    rng, solved = np.random.default_rng(1), 0
    for _ in range(150):
        n = rng.integers(2, 5)
        labels = {"".join(rng.choice(list("IIXYZ"), n)) for _ in range(rng.integers(3, 9))}
        operator = SparsePauliOp(sorted(labels), rng.normal(size=len(labels)))
        if not as_operator(operator).terms_commute:
            solved += bool(check_against_matrix(operator))
    assert 50 < solved < 150


@pytest.mark.parametrize(("model", "ring"), [("ising", False), ("xy", False), ("mixer", True)])
def test_fourteen_qubits_transpiled(model, ring):
    operator = chain(model, 14, ring=ring)
    circuit = transpile(lg.evolution_circuit([operator]), basis_gates=["rz", "sx", "cx"])
    start = random_statevector(2**14, seed=0)
    # Qiskit 2.3's evolve puts a circuit's global phase on the state that it is given, too.
    found = start.copy().evolve(circuit.assign_parameters([1.7])).data
    assert np.linalg.norm(found - evolved(operator, 1.7, start)) < 1e-8


@pytest.mark.parametrize("couplings", COUPLINGS)
def test_statevector_gives_the_exponential_with_its_phase(couplings):
    operator = chain("xy", 9, couplings, ring=True)
    scale = float(np.abs(operator.coeffs).max())
    operator += SparsePauliOp("I" * 9, 0.3 * scale)
    start = random_statevector(2**9, seed=0)
    circuit = lg.evolution_circuit([operator]).assign_parameters([0.9 / scale])
    assert (
        np.linalg.norm(start.evolve(circuit).data - evolved(operator, 0.9 / scale, start)) < 1e-11
    )


@pytest.mark.parametrize("couplings", ["random", "equal", "with zeros"])
@pytest.mark.parametrize("model", ["ising", "xy", "mixer", "kitaev"])
def test_chain_takes_at_most_2n2_cx_between_neighbours(model, couplings):
    order = np.random.default_rng(0).permutation(30).tolist()
    pairs = cx_pairs(lg.evolution_circuit([chain(model, 30, couplings, order=order)]))
    assert len(pairs) <= 2 * 30**2
    assert all(abs(order.index(a) - order.index(b)) == 1 for a, b in pairs)


@pytest.mark.parametrize("model", ["ising", "xy", "mixer"])
def test_ring_takes_quadratically_many_cx(model):
    assert len(cx_pairs(lg.evolution_circuit([chain(model, 30, ring=True)]))) <= 11 * 30**2


def test_few_qubits_take_the_shorter_form():
    assert len(cx_pairs(lg.evolution_circuit([chain("ising", 4)]))) <= 24
    every_string = SparsePauliOp([a + b for a in "IXYZ" for b in "IXYZ"], np.arange(16.0) ** 0.5)
    assert cartan_form(as_operator(every_string).traceless()) is not None
    assert len(cx_pairs(lg.evolution_circuit([every_string]))) <= 8


@pytest.mark.parametrize("couplings", ["graded", "tiny"])
def test_reads_back_as_one_rotation(couplings):
    beside = as_operator("X12 X13 + Y12 Y13 + Z12 Z13 + X13 + Z13 X14 + Y14 + Y13 + Z15 + 2")
    scale = 1e-30 if couplings == "tiny" else 1
    operator = SparsePauliOp("IIII").tensor(chain("xy", 12, couplings, ring=True))
    for generator in (as_operator(operator), as_operator(operator + scale * beside.to_qiskit())):
        circuit = lg.evolution_circuit([generator.to_qiskit()])
        wrapped = QuantumCircuit(16)
        wrapped.append(circuit.to_gate(), wrapped.qubits)
        for same in (circuit, through_qpy(circuit), QuantumCircuit(16).compose(circuit), wrapped):
            (step,) = read_circuit(same).steps
            assert (step.generator, step.angle.linear) == (generator, {0: 1.0})
            (step,) = read_circuit(through_qpy(same.assign_parameters([0.25]))).steps
            assert (step.generator, step.angle.offset) == (generator, 0.25)


def test_changed_gates_are_read_as_what_they_do():
    operator = chain("kitaev", 8)
    circuit = lg.evolution_circuit([operator])
    (step,) = read_circuit(circuit.inverse()).steps
    assert (step.generator, step.angle.linear) == (as_operator(operator), {0: -1.0})
    edited = circuit.copy()
    del edited.data[0].operation.definition.data[20]
    start = QuantumCircuit(8)
    start.ry(0.7, start.qubits)
    observable = SparsePauliOp.from_sparse_list([("XY", [2, 3], 1), ("Z", [0], 1)], 8)
    for changed in (circuit.inverse(), circuit.reverse_ops(), circuit.reverse_bits(), edited):
        bound = start.compose(changed).assign_parameters([0.6])
        expected = Statevector(bound).expectation_value(observable).real
        assert lg.expectation(bound, observable, []).value == pytest.approx(expected, abs=1e-10)


def test_stays_exact_in_openqasm():
    operator = chain("ising", 8)
    circuit = qasm3.loads(qasm3.dumps(lg.evolution_circuit([operator]))).assign_parameters([0.6])
    assert Statevector(circuit).equiv(evolved(operator, 0.6, Statevector.from_int(0, 2**8)))


def with_own_gate(operator):
    circuit = QuantumCircuit(operator.num_qubits)
    circuit.ry(0.7, circuit.qubits)
    circuit.append(PauliEvolutionGate(operator, Parameter("t")), circuit.qubits)
    return circuit


def value_and_slope(operator, observable, time):
    start = QuantumCircuit(operator.num_qubits)
    start.ry(0.7, start.qubits)
    state = evolved(operator, time, Statevector(start))
    measured = as_operator(observable, num_qubits=operator.num_qubits).to_qiskit()
    costate = measured.to_matrix(sparse=True) @ state
    slope = 2 * np.vdot(costate, operator.to_matrix(sparse=True) @ state).imag
    return np.vdot(state, costate).real, slope


@pytest.mark.parametrize(
    ("model", "couplings", "ring"),
    [("ising", "random", False), ("mixer", "equal", True), ("xy", "with zeros", False)],
)
def test_gradients(model, couplings, ring):
    operator, observable = chain(model, 11, couplings, ring=ring), "Z3 + X0 Y1"
    circuit = with_own_gate(operator)
    value, slope = value_and_slope(operator, observable, 0.8)
    for backend in ("auto", "aer"):
        assert lg.expectation(circuit, observable, [0.8], backend=backend).value == pytest.approx(
            value, abs=1e-9
        )
        assert lg.gradient(circuit, observable, [0.8], backend=backend).value == pytest.approx(
            [slope], abs=1e-8
        )
    sampled = lg.gradient(circuit, observable, [0.8], backend="aer", shots=100_000, seed=0)
    assert abs(sampled.value[0] - slope) < 4 * sampled.std_error[0] < 1


def test_price_and_value_on_a_fake_device():
    operator = chain("ising", 8)
    circuit = with_own_gate(operator)
    assert lg.cost(circuit, "Z3", [0.8], backend="fake_fez").two_qubit_gates <= 2 * 8**2
    found = lg.expectation(circuit, "Z3", [0.8], backend="fake_fez", shots=4000, seed=0)
    assert found.value == pytest.approx(value_and_slope(operator, "Z3", 0.8)[0], abs=0.25)


def test_extremes_of_the_critical_ising_ring():
    ground = 2 / np.sin(np.pi / 200)
    assert extremes(as_operator(chain("ising", 100, "equal", ring=True))) == pytest.approx(
        (-ground, ground), rel=1e-12
    )


def test_refusals():
    heisenberg = chain("mixer", 12) + chain("ising", 12)
    with pytest.raises(lg.LimitError, match="free fermions"):
        lg.evolution_circuit([heisenberg])
    with pytest.raises(lg.LimitError, match="gates"):
        lg.evolution_circuit([chain("ising", 700)])
    with pytest.raises(lg.LimitError, match="too many to list"):
        lg.spectrum(chain("ising", 40))
