import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, library
from qiskit.quantum_info import (
    Pauli,
    SparsePauliOp,
    Statevector,
    random_clifford,
    random_hermitian,
    random_unitary,
)

import qiskit_liegen as lg
from qiskit_liegen.circuits.states import read_state
from qiskit_liegen.operators.convert import as_generators, as_operator
from qiskit_liegen.operators.pauli.strings import from_label
from qiskit_liegen.trainability.deep.orbits import orbit_mean
from qiskit_liegen.trainability.deep.states import State
from tests.twins import (
    chain,
    qaoa_generators,
    random_circuit,
    random_label,
    reference_rows,
    ring_cost,
)


@pytest.mark.parametrize("row", reference_rows("variances"), ids=lambda row: row["name"])
def test_reference(row):
    generators = [SparsePauliOp.from_list(terms) for terms in row["generators"]]
    found = lg.deep_variance(
        generators, SparsePauliOp.from_list(row["observable"]), state=row["state"]
    )
    assert (found.mean, found.variance) == pytest.approx((row["mean"], row["variance"]), abs=1e-12)
    assert (found.method == "ideals") == row["formula_applies"]
    assert not row["formula_applies"] or sum(found.shares.values()) == pytest.approx(found.variance)


@pytest.mark.parametrize(
    ("subject", "observable", "expected"),
    [
        (library.efficient_su2(30), "Z15", 1 / (2**30 + 1)),
        (library.real_amplitudes(30), "Z15", 2 / (2**30 + 2)),
        (library.real_amplitudes(100), "3 Z0 + 7", 18 / (2**100 + 2)),
        (chain("Z", 100) + chain("XX", 100), "Z50", 1 / 199),
        (chain("Z", 100) + chain("XX", 100), "Z3 Z70", 3 / (199 * 197)),
        (chain("X", 100) + chain("Y", 100), "Z" * 100, 3.0**-100),
        (library.qaoa_ansatz(ring_cost(4)), ring_cost(4), 8 / 3),
    ],
)
def test_closed_forms(subject, observable, expected):
    assert lg.deep_variance(subject, observable).variance == pytest.approx(
        expected, rel=1e-10, abs=0
    )


def test_the_observable_is_taken_back_through_the_fixed_gates():
    circuit = QuantumCircuit(1)
    circuit.rx(Parameter("a"), 0)
    circuit.h(0)
    assert lg.deep_variance(circuit, "X").variance == 0.5


def dense_orbit(label, generators):
    """Return the matrices, up to phase, that repeated commutators with the generators give."""
    turns = [Pauli(generator).to_matrix() for generator in generators]

    def without_phase(matrix):
        first = matrix.flat[np.flatnonzero(matrix)[0]]
        return (matrix / first + 0.0).astype(np.complex64).tobytes()  # Adding 0.0 clears −0.0.

    orbit = [Pauli(label).to_matrix()]
    known = {without_phase(orbit[0])}
    for member in orbit:
        for turn in turns:
            bracket = (turn @ member - member @ turn) / 2j
            if bracket.any() and (key := without_phase(bracket)) not in known:
                known.add(key)
                orbit.append(bracket)
    return np.array(orbit)


@pytest.mark.parametrize("seed", range(10))
def test_the_mean_over_an_orbit_agrees_with_dense_matrices(seed):
    rng = np.random.default_rng(seed)
    for _ in range(40):
        width = int(rng.integers(2, 6))
        generators = [random_label(rng, width) for _ in range(rng.integers(1, 10))]
        prepared = QuantumCircuit(width)
        if rng.random() < 0.2:  # No stabiliser state, so the orbit is listed and not counted.
            prepared.ry(0.7, range(width))
        if rng.random() < 0.5:
            prepared.compose(random_clifford(width, seed=rng).to_circuit(), inplace=True)
        label = random_label(rng, width)
        vector = Statevector(prepared).data
        values = dense_orbit(label, generators) @ vector @ vector.conj()
        parts = lg.lie_algebra(generators).parts
        found = orbit_mean(from_label(label), parts, State(read_state(prepared, width)))
        assert float(found) == pytest.approx(np.mean(np.abs(values) ** 2))


def haar_moments(generators, observable, vector):
    """Project O⊗O onto the operators that commute with every generator on two copies."""
    side = len(vector)
    matrices, one = [g.matrix() for g in as_generators(generators)], np.eye(side)

    def averaged(operator, actions):
        for _ in range(3000):
            last = operator
            for levels, basis in actions:
                same = np.abs(np.subtract.outer(levels, levels)) < 1e-9
                operator = basis @ (same * (basis.conj().T @ operator @ basis)) @ basis.conj().T
            if np.abs(operator - last).max() < 1e-12:
                return operator
        raise AssertionError("The twirl did not converge.")

    mean = np.vdot(vector, averaged(observable, list(map(np.linalg.eigh, matrices))) @ vector).real
    doubled = [np.linalg.eigh(np.kron(g, one) + np.kron(one, g)) for g in matrices]
    pair = np.kron(vector, vector)
    return mean, np.vdot(
        pair, averaged(np.kron(observable, observable), doubled) @ pair
    ).real - mean**2


TURN = random_unitary(8, seed=0).data
TRIANGLE = qaoa_generators([(0, 1), (1, 2), (0, 2)], 3)
FAMILIES = {
    "copies": ["XII", "ZII", "ZZI", "ZIZ"],
    "two components": ["X0", "Y0", "X1", "Z1", "Z2"],
    "twins": TRIANGLE,
    "line": qaoa_generators([(0, 1), (1, 2)], 3),
    "blocks": [*chain("Z", 3), "Z0 Z1", "X0 X1 + Y0 Y1", "X1 X2 + Y1 Y2"],
    "dense": [TURN @ g.matrix() @ TURN.conj().T for g in as_generators(TRIANGLE)],
}


@pytest.mark.parametrize("kind", ["label", "stabiliser", "product", "general"])
@pytest.mark.parametrize("family", FAMILIES)
def test_agrees_with_twirling_two_copies(family, kind):
    rng, generators = np.random.default_rng(1), FAMILIES[family]
    state = {
        "label": "r+1",
        "stabiliser": random_clifford(3, seed=rng).to_circuit(),
        "product": random_circuit(rng, 3, 0).assign_parameters(rng.normal(size=4)),
        "general": random_circuit(rng, 3, 8).assign_parameters(rng.normal(size=4)),
    }[kind]
    observable = lg.lie_algebra(generators).project(random_hermitian(8, seed=rng)) + SparsePauliOp(
        "III"
    )
    vector = (Statevector.from_label(state) if kind == "label" else Statevector(state)).data
    found = lg.deep_variance(generators, observable, state=state)
    assert (found.mean, found.variance) == pytest.approx(
        haar_moments(generators, observable.to_matrix(), vector), abs=1e-8
    )


def test_a_state_in_the_algebra_serves_any_observable():
    observable = as_operator("X0 X2 + Z0 Z1 + 0.5 Z2 Z1 + Y1").matrix()
    found = lg.deep_variance(FAMILIES["blocks"], observable, state="010")
    assert (found.mean, found.variance) == pytest.approx(
        haar_moments(FAMILIES["blocks"], observable, np.eye(8)[2]), abs=1e-8
    )


def test_refusals():
    shared = QuantumCircuit(1)
    shared.rx(angle := Parameter("a"), 0)
    shared.ry(angle, 0)
    for subject, observable in ((shared, "Z"), (["X0", "X1"], "Z0 + Y1"), (["X0 + X1"], "Z0")):
        with pytest.raises(ValueError, match="sampled_variance"):
            lg.deep_variance(subject, observable)
    for state in ("00", "2", shared):
        with pytest.raises(ValueError, match="state"):
            lg.deep_variance(["X"], "Z", state=state)
    with pytest.raises(lg.LimitError, match="too small"):
        lg.deep_variance(chain("X", 700) + chain("Y", 700), "Z" * 700)


@pytest.mark.parametrize("width", [2, 30])
def test_every_product_state_is_alike_under_the_whole_group(width):
    state = QuantumCircuit(width)
    state.ry(0.3, range(width))
    found = lg.deep_variance(library.efficient_su2(width), "2 Z0 + X1", state=state)
    assert found.variance == pytest.approx(5 / (2**width + 1))


def test_a_complete_ansatz_takes_any_observable():
    """On a circle, cos θ − sin θ has the variance 1."""
    found = lg.deep_variance(["X"], "Z + Y + 3 X + 2")
    assert (found.method, found.mean, found.variance) == ("complete", 2, pytest.approx(1))
