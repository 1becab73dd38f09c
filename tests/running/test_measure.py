import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter, library
from qiskit.primitives import StatevectorEstimator
from qiskit.quantum_info import SparsePauliOp
from qiskit.transpiler import CouplingMap
from qiskit_aer.primitives import EstimatorV2
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qiskit_liegen as lg
from tests.twins import (
    RecordingEstimator,
    chain,
    paper_model,
    precise_gradient,
    random_circuit,
    random_sum,
    ring_cost,
    true_value,
)


def assert_exact(circuit, observable, values, **options):
    value = lg.expectation(circuit, observable, values, **options)
    slopes = lg.gradient(circuit, observable, values, **options)
    assert value.value == pytest.approx(true_value(circuit, observable, values), abs=1e-9)
    np.testing.assert_allclose(
        slopes.value, precise_gradient(circuit, observable, values), atol=1e-9
    )
    assert not value.std_error.any() and not slopes.std_error.any()


@pytest.mark.parametrize("seed", range(30))
def test_random_circuits_agree_with_statevector(seed):
    rng = np.random.default_rng(seed)
    width = int(rng.integers(2, 6))
    observable = random_sum(rng, width) if seed % 2 else SparsePauliOp("I" * (width - 1) + "Z")
    assert_exact(random_circuit(rng, width), observable, rng.uniform(-2, 2, 4), backend="aer")


@pytest.mark.parametrize("backend", [StatevectorEstimator, EstimatorV2, RecordingEstimator])
@pytest.mark.parametrize("seed", range(3))
def test_other_estimators(backend, seed):
    rng = np.random.default_rng(seed)
    assert_exact(random_circuit(rng), random_sum(rng, 3), rng.uniform(-2, 2, 4), backend=backend())
    fixed = QuantumCircuit(1)
    fixed.x(0)
    assert list(lg.expectation(fixed, "Z", np.zeros((2, 0)), backend=backend()).value) == [-1, -1]


def test_the_papers_generators_and_the_identity():
    assert_exact(paper_model(), "IIZ", np.linspace(0.3, 2, 6))
    assert_exact(lg.evolution_circuit(["II", "0.5*IY + II", "0*XX"]), "IZ", [0.3, 0.8, 0.1])


def test_an_unknown_estimator_gets_standard_gates_and_few_rows():
    estimator = RecordingEstimator()
    lg.gradient(paper_model(), "IIZ", np.ones(6), wrt="θ", backend=estimator)
    assert estimator.rows == 5 * 14
    assert all(item.is_standard_gate() for item in estimator.pubs[0].circuit.data)
    assert (
        lg.gradient(lg.evolution_circuit("X0 + X1 + X2"), "ZZZ", [1], backend="aer").circuits == 6
    )
    assert (
        lg.gradient(
            library.qaoa_ansatz(ring_cost(6)), ring_cost(6), [1, 1], wrt="γ", backend="aer"
        ).circuits
        == 6
    )


def test_what_cannot_reach_the_observable_is_skipped():
    circuit = lg.evolution_circuit(chain("X", 200))
    slopes = lg.gradient(circuit, "Z150", np.full(200, 0.3), backend="aer")
    assert slopes.circuits == 2
    np.testing.assert_allclose(slopes.value, -2 * np.sin(0.6) * (np.arange(200) == 150))


@pytest.mark.parametrize("backend", ["aer", "statevector", "auto"])
def test_a_wide_sum_is_split_by_light_cones(backend):
    beta, gamma = 0.3, 0.4
    value = lg.expectation(
        library.qaoa_ansatz(ring_cost(60)), ring_cost(60), [beta, gamma], backend=backend
    ).value
    assert value == pytest.approx(30 * np.sin(4 * beta) * np.sin(4 * gamma))


def test_transpiled_circuits_with_a_layout():
    circuit, observable, values = (
        library.efficient_su2(3, reps=1),
        SparsePauliOp("XIZ"),
        np.arange(12.0),
    )
    isa = transpile(
        circuit,
        basis_gates=["rz", "sx", "cz"],
        coupling_map=CouplingMap.from_line(60),
        initial_layout=[40, 44, 42],
        seed_transpiler=1,
    )
    expected = precise_gradient(circuit, observable, values)
    for measured in (observable, observable.apply_layout(isa.layout)):
        np.testing.assert_allclose(lg.gradient(isa, measured, values).value, expected, atol=1e-9)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
@pytest.mark.parametrize("backend", ["aer", "statevector", "contraction", "algebra"])
def test_scales(scale, backend):
    circuit = lg.evolution_circuit([scale * SparsePauliOp(["X", "Z"], [0.6, 0.8])])
    slope = lg.gradient(circuit, "Z", [0.4 / scale], backend=backend).value
    np.testing.assert_allclose(slope, [-0.72 * scale * np.sin(0.8)], rtol=1e-9)
    slopes = lg.gradient(
        lg.evolution_circuit(["X0", "X1"]), f"Z0 + {scale} Z1", [0.4, 0.4], backend=backend
    ).value
    np.testing.assert_allclose(slopes, -2 * np.sin(0.8) * np.array([1, scale]), rtol=1e-5)


def test_huge_coefficients_do_not_overflow_an_error():
    slope = lg.gradient(lg.evolution_circuit("X"), "1e200 Z", [0.4], backend="aer")
    assert (slope.value, slope.std_error) == (pytest.approx([-2e200 * np.sin(0.8)]), [0])


def test_shapes_and_mappings():
    circuit = lg.model_circuit(["XY", "ZX"])
    values = np.random.default_rng(0).normal(size=(2, 4, 3))
    slopes = lg.gradient(circuit, "Z0", values)
    assert lg.expectation(circuit, "Z0", values).value.shape == (2, 4)
    assert slopes.value.shape == slopes.std_error.shape == (2, 4, 3)
    assert lg.gradient(circuit, "Z0", np.zeros((0, 3))).value.shape == (0, 3)
    x, first, second = circuit.parameters
    for mapping in (
        {"x": values[..., 0], "θ": values[..., 1:]},
        {x: values[..., 0], (second, first): values[..., :0:-1]},
    ):
        found = lg.gradient(circuit, "Z0", mapping, wrt=[second, x]).value
        np.testing.assert_allclose(found, slopes.value[..., [2, 0]], atol=1e-12)
    assert lg.expectation(circuit, "0*ZZ + 2", values[0, 0], shots=10).value == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"values": [1]}, "2 parameters"),
        ({"values": [1, np.nan]}, "NaN"),
        ({"values": [1, 1j]}, "complex"),
        ({"values": {"x": 1}}, r"missing θ\[0\]"),
        ({"values": {"x": 1, "θ": 1, "y": 2}}, "'y'"),
        ({"observable": "ZZZ"}, "width"),
        ({"wrt": [Parameter("q")]}, "'q'"),
        ({"shots": 0}, "shots"),
        ({"shots": 2.5}, "shots"),
        ({"shots": 3}, "too few"),
        ({"seed": -1}, "seed"),
        ({"backend": 3}, "backend"),
        ({"backend": StatevectorEstimator(), "shots": 100}, "does not sample"),
        ({"backend": EstimatorV2(), "shots": 100}, "does not sample"),
    ],
)
def test_bad_input(options, cause):
    with pytest.raises(ValueError, match=cause):
        lg.gradient(lg.model_circuit("XY"), **{"observable": "ZZ", "values": [1, 1]} | options)


def test_an_undefined_angle_is_refused():
    circuit, a = QuantumCircuit(1), Parameter("a")
    circuit.rx(a.log() + 1 / (a - 1), 0)
    for value in (-1, 0, 1):
        with pytest.raises(ValueError, match="angle"):
            lg.expectation(circuit, "Z", [value])


def test_too_wide_is_a_limit():
    circuit = QuantumCircuit(20)
    fields = ["I" * k + letter + "I" * (19 - k) for k in range(20) for letter in "XZ"]
    generator = SparsePauliOp(["X" * 20, *fields])
    circuit.append(library.PauliEvolutionGate(generator, Parameter("t")), range(20))
    with pytest.raises(lg.LimitError, match=r"decompose\(\)"):
        lg.expectation(circuit, "Z0", [1], backend="aer")
    with pytest.raises(lg.LimitError, match="40 qubits"):
        lg.expectation(lg.evolution_circuit("X" * 40), "Z0", [1], backend="aer")


@pytest.mark.parametrize("layout", [[2, 1, 0], [4, 3, 0], [1, 0, 2, 3, 4]])
def test_indexed_text_on_a_transpiled_circuit_says_which_qubits(layout):
    circuit = QuantumCircuit(len(layout))
    circuit.x(0)
    isa = transpile(circuit, FakeManilaV2(), initial_layout=layout)
    with pytest.raises(ValueError, match=r"'virtual: Z0'.*'physical: Z0'"):
        lg.expectation(isa, "Z0")
    label = "I" * (len(layout) - 1) + "Z"
    said = ["virtual: Z0", "physical: Z0", f"Virtual:{label}", f"physical: Z{layout[0]}", "IIIIZ"]
    assert list(lg.expectation(isa, said).value) == pytest.approx([-1, 1, -1, -1, 1])
    assert lg.expectation(circuit, "virtual: Z0").value == pytest.approx(-1)


def test_indexed_text_with_one_reading_needs_no_prefix():
    circuit = QuantumCircuit(3)
    circuit.x([0, 1])
    isa = transpile(circuit, FakeManilaV2(), initial_layout=[4, 1, 0])
    assert list(lg.expectation(isa, ["Z1", "Z4"]).value) == pytest.approx([-1, -1])
    with pytest.raises(ValueError, match="ancilla"):
        lg.expectation(isa, "Z3")


@pytest.mark.parametrize("backend", ["statevector", "contraction", "algebra", "aer"])
def test_a_gate_is_not_known_by_its_name(backend):
    circuit, impostor = QuantumCircuit(2), QuantumCircuit(1, name="h")
    circuit.ry(0.4, [0, 1])
    circuit.append(library.HGate().copy("rot"), [0])
    circuit.append(library.SGate().copy("rot"), [1])
    expected = np.sin(0.4) + np.cos(0.4)
    assert lg.expectation(circuit, "Z0 + Z1", backend=backend).value == pytest.approx(expected)
    impostor.z(0)
    circuit.append(impostor.to_gate(), [0])
    circuit.append(library.ZGate().copy("x"), [1])
    circuit.append(library.UnitaryGate(np.diag([1, 1j])).copy("y"), [1])
    assert lg.expectation(circuit, "Z0 + Z1", backend=backend).value == pytest.approx(expected)


def test_a_price_is_for_a_gradient_only_if_one_is_asked_for():
    with pytest.raises(ValueError, match="gradient=True"):
        lg.cost(lg.evolution_circuit("X"), "Z", [1], wrt="θ")


def test_the_axis_of_observables_follows_those_of_the_values():
    circuit, angles = lg.evolution_circuit("X"), np.array([[0.1], [0.5], [0.9]])
    cosine, sine = np.cos(2 * angles), np.sin(2 * angles)
    values = lg.expectation(circuit, ["Z", "Y"], angles).value
    slopes = lg.gradient(circuit, ["Z", "Y"], angles).value
    np.testing.assert_allclose(values, np.hstack([cosine, -sine]))
    np.testing.assert_allclose(slopes, np.stack([-2 * sine, -2 * cosine], axis=1))
