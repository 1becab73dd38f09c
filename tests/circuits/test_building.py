import io

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm3, qpy, transpile
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.quantum_info import Operator, SparsePauliOp, Statevector, random_hermitian
from scipy.linalg import expm

import qiskit_liegen as lg
from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.ir import phase_distance
from qiskit_liegen.circuits.synthesis import dense as synthesis
from qiskit_liegen.circuits.synthesis.dense import with_standard_gates
from qiskit_liegen.circuits.synthesis.template import exact_template
from qiskit_liegen.operators.convert import as_generators
from tests.twins import chain

FAMILIES = {
    "dense": [random_hermitian(8, seed=seed) for seed in range(3)],
    "degenerate": ["XXI + YYI + ZZI + IXX + IYY + IZZ", "ZZI + IZZ + X0 + X1 + X2"],
    "nearly special": ["ZZ + 1e-5 XI + 2e-5 YY + 0.3 IZ", "XX + YY + 1e-6 ZI"],
    "blocks": ["X0 + Z0 + X1 X2 + Z2 + Z3 + 2", "Z0 Z3"],
    "identity": ["II", "0.5*IY + II"],
}


def through_qpy(circuit):
    buffer = io.BytesIO()
    qpy.dump(circuit, buffer)
    buffer.seek(0)
    return qpy.load(buffer)[0]


ROUTES = {
    "as built": lambda circuit: circuit,
    "qpy": through_qpy,
    "qasm3": lambda circuit: qasm3.loads(qasm3.dumps(circuit)),
    **{
        f"level {level}": lambda circuit, level=level: transpile(
            circuit, basis_gates=["rz", "sx", "cx"], optimization_level=level, seed_transpiler=1
        )
        for level in range(4)
    },
}


def product_of_exponentials(generators, values):
    matrices = [generator.matrix() for generator in as_generators(generators)]
    total = np.eye(len(matrices[0]))
    for matrix, value in zip(matrices, values, strict=True):
        total = expm(-1j * value * matrix) @ total
    return total


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("family", FAMILIES)
def test_stays_exact(family, route):
    generators = FAMILIES[family]
    values = np.random.default_rng(0).uniform(-3, 3, len(generators))
    bound = ROUTES[route](lg.evolution_circuit(generators)).assign_parameters(values)
    expected = product_of_exponentials(generators, values)
    # From level 2, Qiskit merges fixed two-qubit blocks and rounds those near a special gate.
    rounded = family == "nearly special" and route in ("level 2", "level 3")
    assert phase_distance(Operator.from_circuit(bound).data, expected) < (1e-4 if rounded else 1e-8)


def ring(model, coefficients, n):
    strings = [(word, [(q + k) % n for k in range(len(word))]) for word in model for q in range(n)]
    terms = [(*string, c) for string, c in zip(strings, coefficients, strict=True)]
    return SparsePauliOp.from_sparse_list(terms, n)


def nearly_degenerate(seed):
    rng = np.random.default_rng(seed)
    n, tiny = 2 + seed % 3, 10 ** rng.uniform(-8, -4)
    model = [["ZZ", "X"], ["XX", "YY", "Z"], ["XX", "YY", "ZZ"], ["ZZ", "X", "Z"]][seed % 4]
    return ring(model, rng.choice([1, 1, tiny, 1 + tiny, rng.normal()], n * len(model)), n)


@pytest.mark.parametrize(
    "generator",
    [
        ring(["ZZ", "X"], [1, 1, 1, 1, 1e-5, 1e-5, 1, 1], 4),
        ring(["ZZ", "X"], [1, 1, 1, 1, 1e-5, 1e-5, 0.7, 0.3], 4),
        *map(nearly_degenerate, range(24)),
    ],
)
def test_tiny_and_nearly_equal_coefficients_are_not_rounded(generator):
    circuit = lg.evolution_circuit([generator])
    template = exact_template(read_circuit(circuit))  # What simulators and devices are given.
    slots = template.angles(np.array([[1.7]]))[0]
    for compiled in (
        ROUTES["level 0"](circuit).assign_parameters([1.7]),
        transpile(circuit.assign_parameters([1.7]), basis_gates=["u", "cz"], optimization_level=1),
        with_standard_gates(template.circuit).assign_parameters(slots),
    ):
        expected = expm(-1.7j * generator.to_matrix())
        assert phase_distance(Operator(compiled).data, expected) < 1e-9


def test_a_matrix_too_wide_to_check_is_made_generic(monkeypatch):
    monkeypatch.setattr(synthesis, "_MAX_CHECKED_QUBITS", 3)
    generator = ring(["ZZ", "X"], [1, 1, 1, 1, 1e-5, 1e-5, 0.7, 0.4], 4)
    circuit = lg.evolution_circuit([generator]).assign_parameters([1.7])
    found = Statevector(transpile(circuit, basis_gates=["u", "cx"], optimization_level=0)).data
    assert np.linalg.norm(found - expm(-1.7j * generator.to_matrix())[:, 0]) < 1e-9


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_stays_exact_at_any_scale(scale):
    generators = [
        scale * g for g in (SparsePauliOp("IX"), SparsePauliOp("IZ"), random_hermitian(4, seed=0))
    ]
    values = np.array([0.4, 0.9, 1.3]) / scale
    bound = ROUTES["level 2"](lg.evolution_circuit(generators)).assign_parameters(values)
    expected = product_of_exponentials(generators, values)
    assert phase_distance(Operator.from_circuit(bound).data, expected) < 1e-8


@pytest.mark.parametrize("route", ["as built", "qpy"])
@pytest.mark.parametrize("family", FAMILIES)
def test_each_generator_is_one_gate_that_reads_back(family, route):
    circuit = ROUTES[route](lg.evolution_circuit(FAMILIES[family]))
    steps, generators = read_circuit(circuit).steps, as_generators(FAMILIES[family])
    assert len(circuit.data) == len(steps) == len(generators)
    for k, (step, generator) in enumerate(zip(steps, generators, strict=True)):
        np.testing.assert_allclose(
            step.angle.derivatives[k] * step.generator.matrix(), generator.matrix(), atol=1e-12
        )


def test_parameter_order_beyond_ten_and_commuting_gates():
    circuit = lg.evolution_circuit(chain("ZZ", 13))
    assert all(isinstance(item.operation, PauliEvolutionGate) for item in circuit.data)
    assert [item.params[0] for item in circuit.data] == list(circuit.parameters)


def test_model_against_one_built_by_hand():
    model = lg.model_circuit(
        ["XYZ"], features=2, factors=[1, 2, 3], uploads=2, entanglement=[(2, 0)]
    )
    assert [p.name for p in model.parameters] == ["x[0]", "x[1]", "θ[0]", "θ[1]"]
    expected = QuantumCircuit(3)
    for weight in (0.7, 0.9):
        for qubit, angle in enumerate([0.1, 2 * 0.4, 3 * 0.1]):
            expected.ry(angle, qubit)
        expected.cx(2, 0)
        expected.unitary(product_of_exponentials(["XYZ"], [weight]), range(3))
    assert Operator(model.assign_parameters([0.1, 0.4, 0.7, 0.9])).equiv(expected)


@pytest.mark.parametrize(
    ("name", "count"),
    [("ring", 4), ("line", 3), ("full", 6), ("none", 0), (iter([(0, 1), (3, 2)]), 2)],
)
def test_cnot_blocks(name, count):
    assert lg.model_circuit("XXXX", entanglement=name).count_ops().get("cx", 0) == count


@pytest.mark.parametrize(
    "options",
    [{"features": 3}, {"factors": [1, 2, 3]}, {"uploads": 0}, {"entanglement": "star"}],
    ids=lambda options: next(iter(options)),
)
def test_bad_model_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        lg.model_circuit("XX", **options)


def test_too_wide_to_compile_names_decompose():
    with pytest.raises(lg.LimitError, match=r"decompose\(\)"):
        lg.evolution_circuit(" + ".join(chain("X", 20) + chain("Z", 20) + chain("ZZ", 20)))
