"""The inputs of scaling.py: spin models, circuits, data and files that no other benchmark uses."""

from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement, count, islice
from pathlib import Path

import numpy as np
import qiskit.qasm2
import qiskit.qasm3
import qiskit.qpy
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import PauliEvolutionGate, n_local
from qiskit.quantum_info import SparsePauliOp

FOLDER = Path()
"""Where files are written."""


@dataclass(frozen=True)
class Model:
    """A Hamiltonian as groups of terms (letters, qubits, coefficient), and the qubits set to 1."""

    width: int
    groups: list
    ones: range = range(0)

    def sum_of(self, terms):
        return SparsePauliOp.from_sparse_list(terms, self.width)

    @property
    def generators(self):
        return [self.sum_of(group) for group in self.groups]

    @property
    def strings(self):
        return [self.sum_of([term]) for group in self.groups for term in group]

    @property
    def hamiltonian(self):
        return SparsePauliOp.sum(self.generators)

    def problem(self, layers):
        """Return the Hamiltonian variational ansatz, and the Hamiltonian."""
        circuit, generators = QuantumCircuit(self.width), self.generators * layers
        for qubit in self.ones:
            circuit.x(qubit)
        for generator, angle in zip(generators, ParameterVector("t", len(generators)), strict=True):
            circuit.append(PauliEvolutionGate(generator, angle), circuit.qubits)
        return circuit, self.hamiltonian


def kitaev(width):
    """Kitaev's ladder. Qubits 2k and 2k + 1 are a rung, and the legs alternate XX and YY."""
    legs = [[(q, q + 2) for q in range(width - 2) if (q // 2 + q) % 2 == k] for k in (0, 1)]
    rungs = [(q, q + 1) for q in range(0, width, 2)]
    bonds = zip(["XX", "YY", "ZZ"], [*legs, rungs], strict=True)
    return Model(width, [[(letters, pair, 1) for pair in pairs] for letters, pairs in bonds])


def annni(width):
    """The Ising chain in a transverse field, frustrated by its next-nearest neighbours."""
    couplings = {1: -1, 2: 0.4}
    bonds = [("ZZ", [q, q + d], c) for d, c in couplings.items() for q in range(width - d)]
    return Model(width, [bonds, [("X", [q], -0.7) for q in range(width)]])


def cluster(width):
    """The cluster chain in a field, which is one of free fermions."""
    stabilisers = [("XZX", [q, q + 1, q + 2], -1) for q in range(width - 2)]
    bonds = [("YY", [q, q + 1], 0.5) for q in range(width - 1)]
    return Model(width, [stabilisers, bonds, [("Z", [q], 0.3) for q in range(width)]])


def schwinger(width):
    """The lattice Schwinger model, whose electric field couples all pairs of sites."""
    hops = [
        [(letters, [q, q + 1], 0.5) for q in range(first, width - 1, 2) for letters in ("XX", "YY")]
        for first in (0, 1)
    ]
    field = [("ZZ", [a, b], (width - 1 - b) / 8) for a, b in combinations(range(width - 1), 2)]
    mass = [("Z", [q], 0.25 * (-1) ** q) for q in range(width)]
    return Model(width, [*hops, field + mass], range(0, width, 2))


def rydberg(width):
    """The PXP chain: an atom flips only if both of its neighbours are in the ground state."""
    flips = [
        [
            (letters, [q - 1, q, q + 1], 0.25)
            for q in range(first, width - 1, 2)
            for letters in ("IXI", "ZXI", "IXZ", "ZXZ")
        ]
        for first in (1, 2)
    ]
    return Model(width, [*flips, [("Z", [q], 0.5) for q in range(width)]])


def rivals(number):
    return {f"{k + 1} layers": kitaev(6).problem(k + 1)[0] for k in range(number)}


def controlled(width, layers):
    """Rotations, and controlled rotations between neighbours in a brick pattern."""
    return n_local(width, ["rx", "rz"], "crx", "pairwise", reps=layers)


def classifier(width, uploads):
    """Two features are the angles of XX and YY rotations, between layers of `controlled`."""
    circuit, x = QuantumCircuit(width), ParameterVector("x", 2)
    layer = controlled(width, 1)
    for upload in range(uploads):
        circuit.rxx(x[0], 0, 1)
        circuit.ryy(x[1], 1, 2)
        own = ParameterVector(f"w{upload}", layer.num_parameters)
        circuit.compose(layer.assign_parameters(own), inplace=True)
    return circuit, SparsePauliOp.from_sparse_list([("Z", [1], 1)], width)


def points(number):
    """Return noisy samples of a ridge that bends."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, (number, 2))
    return x, 0.7 * np.tanh(x[:, 0] - np.sin(2 * x[:, 1])) + rng.normal(0, 0.05, number)


def values(circuit, rows=()):
    return np.random.default_rng(0).uniform(-1, 1, (*rows, circuit.num_parameters))


def weights(circuit):
    return values(circuit)[2:]


def bound(circuit):
    return circuit.assign_parameters(values(circuit))


def random_terms(number, width, rng):
    return [
        ("".join(rng.choice(list("XYZ"), 3)), rng.permutation(width)[:3].tolist(), rng.normal())
        for _ in range(number)
    ]


def pool(number):
    """Return random strings of weight three on five qubits."""
    return Model(5, [random_terms(number, 5, np.random.default_rng(0))]).strings


def written(name, text):
    (FOLDER / name).write_text(text)
    return FOLDER / name


def qasm3(circuit):
    return written("circuit.qasm", qiskit.qasm3.dumps(circuit))


def qasm2(circuit):
    return written("circuit.qasm", qiskit.qasm2.dumps(bound(circuit)))


def qpy(circuit):
    with (FOLDER / "circuit.qpy").open("wb") as file:
        qiskit.qpy.dump(circuit, file)
    return FOLDER / "circuit.qpy"


def operator_file(operators):
    def text(letters, qubits, coefficient):
        factors = " ".join(f"{p}{q}" for p, q in zip(letters, qubits, strict=True))
        return f"{coefficient.real:+} {factors}"

    lines = [" ".join(text(*term) for term in operator.to_sparse_list()) for operator in operators]
    return written("operators.txt", "\n".join(lines))


def sums_file(lines, terms):
    rng = np.random.default_rng(0)
    return operator_file(Model(50, [random_terms(terms, 50, rng) for _ in range(lines)]).generators)


def fcidump(integrals):
    """Write random two-electron integrals, on as few orbitals as hold that many."""

    def places(orbitals):
        pairs = combinations_with_replacement(range(1, orbitals + 1), 2)
        return list(combinations_with_replacement(pairs, 2))

    orbitals = next(n for n in count(2) if len(places(n)) >= integrals)
    rng = np.random.default_rng(0)
    lines = [f"&FCI NORB={orbitals},NELEC=4,MS2=0,", "&END"]
    for (p, q), (r, s) in islice(places(orbitals), integrals):
        lines.append(f"{rng.normal(0, 0.05)} {s} {r} {q} {p}")
    lines += [f"{p - orbitals} {p} {p} 0 0" for p in range(1, orbitals + 1)]
    return written("molecule.fcidump", "\n".join([*lines, "0.0 0 0 0 0\n"]))
