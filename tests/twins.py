"""Random inputs, and the slow, obvious computations that the package is tested against."""

import json
from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector, library
from qiskit.primitives import BaseEstimatorV2, StatevectorEstimator
from qiskit.quantum_info import SparsePauliOp, Statevector, random_hermitian, random_unitary

import qiskit_liegen as lg

STANDARD_GATES = [
    gate
    for gate in library.get_standard_gate_name_mapping().values()
    if gate.name not in ("measure", "reset", "delay") and gate.num_qubits <= 3
]


def random_label(rng, width):
    while set(label := "".join(rng.choice(list("IXYZ"), width))) == {"I"}:
        pass
    return label


def random_sum(rng, width, terms=3):
    return SparsePauliOp([random_label(rng, width) for _ in range(terms)], rng.normal(size=terms))


def chain(letters, width, *, ring=False):
    """Return the terms of a chain as indexed text, such as ["Z0 Z1", "Z1 Z2"] for "ZZ"."""
    starts = range(width if ring else width - len(letters) + 1)
    return [" ".join(f"{p}{(q + k) % width}" for k, p in enumerate(letters)) for q in starts]


def qaoa_generators(edges, width):
    return [" + ".join(f"Z{a} Z{b}" for a, b in edges), " + ".join(chain("X", width))]


def ring_cost(width):
    return SparsePauliOp.from_sparse_list(
        [("ZZ", [q, (q + 1) % width], 1) for q in range(width)], width
    )


def paper_model(seed=0, top=10.0):
    from qiskit_liegen.studies.experiments.paper_model import random_generators

    return lg.model_circuit(random_generators(3, 5, top, np.random.default_rng(seed)))


def random_circuit(rng, width=3, gates=10, *, count=4, linear=False):
    """Mix every kind of gate, with shared, scaled, bound and nonlinear angles."""
    names = ParameterVector("p", count)

    def angle():
        a, b = (names[k] for k in rng.choice(count, 2))
        forms = [a, a, -2 * a, 0.5 * a + 0.3, a + b, float(rng.normal())]
        forms += [] if linear else [a * b, (a + 0.2).sin(), a**2 - b]
        return forms[rng.integers(len(forms))]

    def standard(most):
        options = [
            g for g in STANDARD_GATES if g.num_qubits <= most and (g.params or rng.random() < 0.3)
        ]
        gate = options[rng.integers(len(options))]
        return gate.base_class(*(angle() for _ in gate.params))

    def nested():
        inner = QuantumCircuit(2, global_phase=0.4)
        for _ in range(3):
            gate = standard(2)
            inner.append(gate, rng.permutation(2)[: gate.num_qubits].tolist())
        return inner.to_gate()

    def built():
        circuit = lg.evolution_circuit([random_hermitian(4, seed=rng)])
        return circuit.assign_parameters([angle()]).to_gate()

    kinds = [lambda: standard(width)] * 6 + [
        nested,
        built,
        lambda: library.PauliEvolutionGate(random_sum(rng, 2), angle()),
        lambda: library.PauliEvolutionGate(SparsePauliOp(random_label(rng, width)), angle()),
        lambda: library.UnitaryGate(random_unitary(4, seed=rng)),
        lambda: library.CRYGate(angle(), ctrl_state=0),
    ]
    circuit = QuantumCircuit(width)
    for qubit in range(width):
        circuit.u(*rng.normal(size=3), qubit)
    for _ in range(gates):
        gate = kinds[rng.integers(len(kinds))]()
        circuit.append(gate, rng.permutation(width)[: gate.num_qubits].tolist())
        if rng.random() < 0.1:
            circuit.barrier()
    for name in names:
        if name not in circuit.parameters:
            circuit.ry(name, int(rng.integers(width)))
    return circuit


def true_value(circuit, observable, values):
    observable = SparsePauliOp(observable) if isinstance(observable, str) else observable
    return Statevector(circuit.assign_parameters(values)).expectation_value(observable).real


def true_gradient(circuit, observable, values, step=1e-6):
    def at(move):
        return true_value(circuit, observable, np.asarray(values) + move)

    return np.array([(at(move) - at(-move)) / (2 * step) for move in step * np.eye(len(values))])


def precise_gradient(circuit, observable, values, step=1e-3):
    """Return central differences of sixth order, which are good to about 1e-11."""

    def at(move):
        return true_value(circuit, observable, np.asarray(values) + move)

    def slope(move):
        near, middle, far = (at(k * move) - at(-k * move) for k in (1, 2, 3))
        return (45 * near - 9 * middle + far) / (60 * step)

    return np.array([slope(move) for move in step * np.eye(len(values))])


class RecordingEstimator(BaseEstimatorV2):
    """An Estimator that the package knows nothing about."""

    def __init__(self):
        self.pubs = []

    @property
    def rows(self):
        return sum(pub.size for pub in self.pubs)

    def run(self, pubs, *, precision=None):
        self.pubs += pubs
        return StatevectorEstimator().run(pubs, precision=precision)


def reference_rows(name):
    return json.loads((Path(__file__).parent / "reference" / f"{name}.json").read_text())


def dense_closure(matrices):
    """Return orthonormal rows that span the Lie algebra of some Hermitian matrices."""
    matrices = [matrix / np.linalg.norm(matrix) for matrix in matrices]
    side, spanning, rank = len(matrices[0]), np.array(matrices), -1
    while True:
        flat = (spanning.real + spanning.imag).reshape(-1, side**2)
        _, values, rows = np.linalg.svd(flat, full_matrices=False)
        squares = rows[values > 1e-6 * values[0]].reshape(-1, side, side)
        basis = (squares * (1 + 1j) + squares.swapaxes(1, 2) * (1 - 1j)) / 2
        if len(basis) == rank:
            return basis.reshape(rank, -1)
        rank = len(basis)
        spanning = np.vstack([basis, *(1j * (g @ basis - basis @ g) for g in matrices)])
