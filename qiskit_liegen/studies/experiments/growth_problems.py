"""The molecules and lattice models of `generator-growth`, all on 8 qubits."""

import json
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from typing import Literal, NamedTuple, TypeAlias

from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp

from qiskit_liegen.circuits.states import StateLike
from qiskit_liegen.operators.convert import OperatorLike

FixedAnsatz: TypeAlias = Literal["uccsd", "hamiltonian"]

_QUBITS = 8


class Model(NamedTuple):
    """A Hamiltonian, the state from which every method starts, and its customary ansatz."""

    hamiltonian: OperatorLike
    state: StateLike
    fixed_ansatz: FixedAnsatz


def _molecule(name: str) -> Model:
    """Return a molecule with bonds of 1.5 Å. Its file says how it was computed."""
    molecule = json.loads((files(__package__) / "growth_molecules.json").read_bytes())[name]
    return Model(SparsePauliOp.from_list(molecule["hamiltonian"]), molecule["state"], "uccsd")


def _heisenberg() -> Model:
    """Return a ring, from singlets on every other bond."""
    bonds = [f"{p}{q} {p}{(q + 1) % _QUBITS}" for q in range(_QUBITS) for p in "XYZ"]
    singlets = QuantumCircuit(_QUBITS)
    singlets.x(singlets.qubits)
    for qubit in range(0, _QUBITS, 2):
        singlets.h(qubit)
        singlets.cx(qubit, qubit + 1)
    return Model(" + ".join(bonds), singlets, "hamiltonian")


def _ising() -> Model:
    """Return an open chain at its critical field, from the ground state of the field."""
    terms = [f"Z{q} Z{q + 1}" for q in range(_QUBITS - 1)] + [f"X{q}" for q in range(_QUBITS)]
    return Model(" ".join(f"- {term}" for term in terms), "+" * _QUBITS, "hamiltonian")


def _hubbard() -> Model:
    """Return a half-filled open chain with U = 4t, from the Néel state. Spin up comes first."""
    sites = _QUBITS // 2
    repulsion = " + ".join(f"Z{q} Z{q + sites}" for q in range(sites))
    hops = [f"0.5 {p}{q} {p}{q + 1}" for q in range(_QUBITS - 1) if q != sites - 1 for p in "XY"]
    return Model(" - ".join([repulsion, *hops]), "10100101", "hamiltonian")


MODELS: dict[str, Callable[[], Model]] = {
    "H4": partial(_molecule, "H4"),
    "H2O": partial(_molecule, "H2O"),
    "Heisenberg": _heisenberg,
    "Ising": _ising,
    "Hubbard": _hubbard,
}
