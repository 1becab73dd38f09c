"""Other libraries' fermionic operators, recognised without importing those libraries."""

import re

_FERMIONIC = re.compile(
    r"Fermi|Majorana|Molecular|Electronic|DiagonalCoulomb|DoubleFactorized"
    r"|InteractionOperator|QuadraticHamiltonian|EdgeVertex|TransferVertex"
)
_MAPS = {
    "openfermion": "str(openfermion.jordan_wigner(operator))",
    "pennylane": "str(pennylane.jordan_wigner(operator))",
    "qiskit_nature": "JordanWignerMapper().map(operator), from qiskit_nature.second_q.mappers",
    "qiskit_fermions": "qiskit_fermions.mappers.library.jordan_wigner(operator, num_qubits)",
    "ffsim": "ffsim.qiskit.jordan_wigner(ffsim.fermion_operator(operator))",
}
_CONTAINERS = {
    ("ffsim", "MolecularData"): "lg.load_molecule(data).hamiltonian",
    ("openfermion", "MolecularData"): (
        "str(openfermion.jordan_wigner(data.get_molecular_hamiltonian()))"
    ),
    ("qiskit_nature", "ElectronicEnergy"): "JordanWignerMapper().map(energy.second_q_op())",
    ("qiskit_nature", "ElectronicStructureProblem"): (
        "JordanWignerMapper().map(problem.hamiltonian.second_q_op())"
    ),
}


def how_to_map(value: object) -> str | None:
    """Return the call that maps a fermionic operator to qubits, or None for any other value."""
    for kind in type(value).__mro__:
        library = kind.__module__.partition(".")[0]
        if library in _MAPS and _FERMIONIC.match(kind.__name__):
            return _CONTAINERS.get((library, kind.__name__), _MAPS[library])
    return None
