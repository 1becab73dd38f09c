"""Molecules, against PySCF's Hartree–Fock and full configuration interaction energies."""

import pickle
import sys
from pathlib import Path

import ffsim
import numpy as np
import pytest
from pyscf import fci, gto, mcscf, scf
from pyscf.tools import fcidump
from qiskit import QuantumCircuit, qasm3

import qiskit_liegen as lg

HYDROGEN = """\
 &FCI NORB=2,NELEC=2,MS2=0,
  ORBSYM=1,1,
  ISYM=1,
 &END
 0.6747559268 1 1 1 1
 0.6637114014 2 2 1 1
 0.1812104620 2 1 2 1
 0.6976515045 2 2 2 2
 -1.2533097866 1 1 0 0
 -0.4750688488 2 2 0 0
 0.7151043391 0 0 0 0
"""


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def mean_field(atoms, spin=0):
    chain = "; ".join(f"{atom} 0 0 {1.1 * k + 0.1 * k * k}" for k, atom in enumerate(atoms.split()))
    return scf.RHF(gto.M(atom=chain, basis="sto-3g", spin=spin, verbose=0)).run()


def energies(molecule):
    """Return the state's energy, and the lowest with as many electrons of each spin."""
    matrix, size = molecule.hamiltonian.to_matrix(sparse=True), len(molecule.state) // 2
    states, own = np.arange(4**size), int(molecule.state, 2)
    counts = np.bitwise_count([states % 2**size, states >> size])
    sector = states[(counts == counts[:, [own]]).all(axis=0)]
    return matrix[own, own].real, np.linalg.eigvalsh(matrix[sector][:, sector].toarray())[0]


def loaded(text):
    Path("FCIDUMP").write_text(text)
    return lg.load_molecule("FCIDUMP")


@pytest.mark.parametrize(
    ("atoms", "spin", "state"),
    [("H H H H", 0, "00110011"), ("H H H", 1, "001011"), ("H H H H", 2, "00010111")],
)
def test_every_source_gives_pyscfs_energies(atoms, spin, state):
    calculation = mean_field(atoms, spin)
    fcidump.from_scf(calculation, "FCIDUMP")
    expected = calculation.e_tot, fci.FCI(calculation).kernel()[0]
    for source in (calculation, "FCIDUMP", ffsim.MolecularData.from_scf(calculation)):
        molecule = lg.load_molecule(source)
        assert molecule.state == state
        assert energies(molecule) == pytest.approx(expected, rel=1e-10)
    assert pickle.loads(pickle.dumps(molecule)) == molecule
    assert lg.load_observable("FCIDUMP").equiv(molecule.hamiltonian)


def test_an_active_space_keeps_the_frozen_cores_energy():
    calculation = mean_field("Li H")
    active = mcscf.CASCI(calculation, 3, 2).run()
    for source in (active, ffsim.MolecularData.from_scf(calculation, [1, 2, 3])):
        found = energies(lg.load_molecule(source))
        assert found == pytest.approx((calculation.e_tot, active.e_tot), rel=1e-10)


def test_the_occupied_orbitals_need_not_come_first():
    calculation, order = mean_field("H H H H", 2), [3, 1, 0, 2]
    calculation.mo_coeff = calculation.mo_coeff[:, order]
    calculation.mo_occ = calculation.mo_occ[order]
    fcidump.from_scf(calculation, "FCIDUMP")
    for source in (calculation, "FCIDUMP"):
        assert energies(lg.load_molecule(source))[0] == pytest.approx(calculation.e_tot, rel=1e-10)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n\r\n"),
        ("0.6747559268", "0.6747559268D+00"),
        ("&END", "/"),
        ("MS2=0,", "UHF=.FALSE.,"),
        ("0 0 0 0\n", "0 0 0 0\n -0.578 1 0 0 0\n"),
        ("2 1 2 1", "1 2 2 1\n 0.1812104620 2 1 2 1"),
    ],
)
def test_other_programs_spellings_give_the_same_molecule(old, new):
    assert energies(loaded(HYDROGEN.replace(old, new))) == pytest.approx((-1.1167593, -1.1372838))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (" 0.7151043391 0 0 0 0\n", "", "cut short"),
        ("MS2=0,", "IUHF=1,", "differ between the spins"),
        ("MS2=0", "MS2=1", "do not fit"),
        ("NELEC=2,", "", "lacks NELEC"),
        ("NORB=2", "NORB=200", "active space"),
        ("2 2 2 2", "3 2 2 2", "Line 8"),
        ("0.1812104620", "(0.18,0.01)", "Line 7"),
        ("2 1 2 1", "2 1 2 1\n 0.3 1 2 2 1", "two values"),
    ],
)
def test_a_faulty_fcidump_is_refused(old, new, message):
    with pytest.raises(lg.LiegenError, match=f"FCIDUMP: .*{message}"):
        loaded(HYDROGEN.replace(old, new))


def test_an_fcidump_is_no_list_of_generators():
    loaded(HYDROGEN)
    with pytest.raises(lg.InputError, match="Give it as the observable"):
        lg.load_generators("FCIDUMP")


def test_other_sources_are_told_what_to_give(monkeypatch):
    atoms = mean_field("H H").mol
    for source, message in [(scf.UHF(atoms), "ROHF"), (atoms, "RHF"), (scf.RHF(atoms), "run")]:
        with pytest.raises(lg.InputError, match=message):
            lg.load_molecule(source)
    monkeypatch.setitem(sys.modules, "ffsim", None)
    with pytest.raises(lg.InputError, match=r"\[chem\]"):
        loaded(HYDROGEN)


def test_the_command_starts_from_hartree_fock_unless_told_otherwise(liegen):
    loaded(HYDROGEN)
    ansatz = lg.evolution_circuit("X0 X1 X2 Y3").decompose()
    Path("bare.qasm").write_text(qasm3.dumps(ansatz))
    filling = QuantumCircuit(4)
    filling.x([0, 2])
    Path("filled.qasm").write_text(qasm3.dumps(filling.compose(ansatz)))

    def report(*arguments):
        status, output = liegen("analyze", *arguments, "--observable", "FCIDUMP")
        assert status == 0, output
        return output

    assert "-1.137" in report("bare.qasm").replace("−", "-")
    assert "-1.137" in report("filled.qasm").replace("−", "-")
    assert "-1.137" not in report("bare.qasm", "--state", "0000").replace("−", "-")


@pytest.mark.parametrize(
    ("module", "name", "base"),
    [
        ("openfermion.ops.operators.fermion_operator", "FermionOperator", object),
        ("pennylane.fermi.fermionic", "FermiSentence", dict),
        ("qiskit_nature.second_q.operators.fermionic_op", "FermionicOp", dict),
        ("qiskit_fermions.operators.fermion_operator", "FermionOperator", object),
    ],
)
def test_a_fermionic_operator_is_told_how_to_become_one_on_qubits(module, name, base):
    operator = type(name, (base,), {"__module__": module})()
    circuit = lg.evolution_circuit("XY")
    for call in (lg.evolution_circuit, lambda given: lg.expectation(circuit, given, [0.0])):
        for given in (operator, [operator]):
            with pytest.raises(lg.InputError, match=r"(?i)acts on fermions.*jordan_?wigner"):
                call(given)


def test_ffsims_operators_are_told_too():
    data = ffsim.MolecularData.from_scf(mean_field("H H"))
    for given in (data.hamiltonian, ffsim.fermion_operator(data.hamiltonian), data):
        with pytest.raises(lg.InputError, match=r"jordan_wigner|load_molecule"):
            lg.spectrum(given)
