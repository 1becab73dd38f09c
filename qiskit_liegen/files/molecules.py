"""A molecule's qubit Hamiltonian and Hartree–Fock state, by ffsim's Jordan–Wigner map."""

import os
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from qiskit.quantum_info import SparsePauliOp

from qiskit_liegen.files.fcidump import Integrals, check_orbitals, read_fcidump
from qiskit_liegen.files.text import decoded, naming, read_bytes
from qiskit_liegen.operators.convert import as_operator
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import InputError

_NEGLIGIBLE = 1e-12
"""A term or a gain below this share of the largest integral is round-off."""

_STARTS = 8
"""The orders of the orbitals from which the lowest filling is sought, the given one first."""


@dataclass(frozen=True)
class Molecule:
    """A molecule on qubits, as `load_molecule` returns it.

    With n orbitals, qubit p is orbital p with spin up, and qubit n + p is that with spin down.

    Attributes:
        hamiltonian: The energy under the Jordan–Wigner map, with the constant core energy. Its
            unit is that of the integrals, usually the hartree.
        state: The Hartree–Fock state as a label, with qubit 0 last and 1 for an electron.

    Examples:
        >>> from qiskit.quantum_info import SparsePauliOp
        >>> lg.Molecule(SparsePauliOp(["IZ", "ZZ"]), "01")
        Molecule(2 qubits, 2 terms, state='01')
    """

    hamiltonian: SparsePauliOp
    state: str

    def __repr__(self) -> str:
        terms = len(self.hamiltonian)
        return f"Molecule({len(self.state)} qubits, {terms:,} terms, state={self.state!r})"


def load_molecule(source: str | Path | Any) -> Molecule:
    """Return a molecule's qubit Hamiltonian and its Hartree–Fock state. It needs the extra `chem`.

    Args:
        source: The path of an FCIDUMP file, ffsim's `MolecularData`, or a PySCF calculation: RHF,
            ROHF, or for an active space CASCI or CASSCF. Where it does not say which orbitals are
            occupied, as an FCIDUMP does not, the filling of lowest energy is searched for.

    Returns:
        The `Molecule`.

    Raises:
        InputError: If ffsim is missing, the source is malformed, or the spins' orbitals differ.
        LimitError: If there are too many orbitals.

    Examples:
        >>> from pyscf import gto, scf
        >>> hydrogen = gto.M(atom="H 0 0 0; H 0 0 0.74", basis="sto-3g", verbose=0)
        >>> lg.load_molecule(scf.RHF(hydrogen).run())
        Molecule(4 qubits, 15 terms, state='0101')
    """
    if isinstance(source, str | os.PathLike):
        return molecule_from(read_bytes(source), str(source))
    ffsim = _ffsim()
    data = source if isinstance(source, ffsim.MolecularData) else _of_calculation(source)
    check_orbitals(data.norb)
    tensors = data.hamiltonian.one_body_tensor, data.hamiltonian.two_body_tensor
    occupations = data.mo_occ
    if occupations is not None and data.active_space is not None:
        occupations = np.asarray(occupations)[data.active_space]
    return _mapped(Integrals(data.core_energy, tensors[0], tensors[1], data.nelec), occupations)


def molecule_from(data: bytes, name: str) -> Molecule:
    """Do what `load_molecule` does, for the content `data` of the file called `name`."""
    text = decoded(data, name)
    with naming(name):
        return _mapped(read_fcidump(text))


def _ffsim() -> ModuleType:
    try:
        import ffsim
    except ImportError:
        raise InputError('A molecule needs ffsim: pip install "qiskit-liegen[chem]".') from None
    module: ModuleType = ffsim
    return module


def _of_calculation(calculation: Any) -> Any:
    """Return a PySCF calculation as `MolecularData`."""
    from pyscf import mcscf, scf

    is_active_space = isinstance(calculation, mcscf.casci.CASBase)
    mean_field = calculation._scf if is_active_space else calculation
    if not isinstance(mean_field, scf.hf.RHF) or hasattr(mean_field, "cell"):
        raise InputError(
            "A molecule is an FCIDUMP's path, ffsim's MolecularData, or a PySCF calculation in "
            "which both spins have the same orbitals (RHF, ROHF, CASCI or CASSCF), and not a "
            f"{type(calculation).__name__}."
        )
    if calculation.mo_coeff is None:
        raise InputError("The PySCF calculation has no orbitals yet; call its run() first.")
    size = calculation.ncas if is_active_space else calculation.mo_coeff.shape[1]
    check_orbitals(size)
    if not is_active_space:
        return _ffsim().MolecularData.from_scf(calculation, range(size))
    one_body, core_energy = calculation.get_h1eff()
    return _ffsim().MolecularData(
        core_energy=core_energy,
        one_body_integrals=one_body,
        two_body_integrals=calculation.get_h2eff(),
        norb=size,
        nelec=calculation.nelecas,
    )


def _mapped(integrals: Integrals, occupations: Array | None = None) -> Molecule:
    ffsim, size = _ffsim(), len(integrals.one_body)
    least = _NEGLIGIBLE * max(np.abs(integrals.one_body).max(), np.abs(integrals.two_body).max())
    fermionic = ffsim.MolecularHamiltonian(
        integrals.one_body, integrals.two_body, integrals.core_energy
    )
    mapped = ffsim.qiskit.jordan_wigner(ffsim.fermion_operator(fermionic), size, tol=least)
    # Each orbital's electrons with spin up and down, with the first orbitals filled.
    filled = (np.arange(size)[:, None] < integrals.electrons).astype(int)
    if occupations is not None and np.array_equal(np.sort(occupations)[::-1], filled.sum(axis=1)):
        filled[np.argsort(-occupations, kind="stable")] = filled.copy()
    else:
        filled = _lowest_filling(integrals, filled, least)
    label = "".join(map(str, filled.T.ravel()[::-1]))
    ordered = mapped.sort()  # ffsim's order of the terms differs from process to process.
    return Molecule(as_operator(ordered, name="The molecule's Hamiltonian").to_qiskit(), label)


def _lowest_filling(integrals: Integrals, filled: Array, least_gain: float) -> Array:
    """Swap two orbitals' electrons while that lowers the energy.

    Programs that sort orbitals by symmetry, and not by energy, do not put the occupied ones first.
    """
    coulomb = np.einsum("ppqq->pq", integrals.two_body).real
    exchange = np.einsum("pqqp->pq", integrals.two_body).real
    levels = np.diag(integrals.one_body).real

    def energy(filled: Array) -> float:
        total = filled.sum(axis=1)
        repulsion = total @ coulomb @ total - np.trace(filled.T @ exchange @ filled)
        return float(levels @ total + repulsion / 2)

    def swapped(filled: Array, p: int, q: int) -> Array:
        other = filled.copy()
        other[[p, q]] = filled[[q, p]]
        return other

    def descended(filled: Array) -> Array:
        while True:
            trials = (swapped(filled, p, q) for p, q in combinations(range(len(filled)), 2))
            best = min(trials, key=energy, default=filled)
            if not energy(best) < energy(filled) - least_gain:
                return filled
            filled = best

    rng = np.random.default_rng(0)
    found = [descended(rng.permutation(filled) if k else filled) for k in range(_STARTS)]
    lowest = min(map(energy, found))
    return next(own for own in found if energy(own) <= lowest + least_gain)
