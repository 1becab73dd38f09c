"""The study generator-growth: its problems, the methods beside `grow`, and its conclusion."""

import json
from importlib.resources import files
from itertools import combinations

import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp, Statevector

import qiskit_liegen as lg
from qiskit_liegen.circuits.states import read_state
from qiskit_liegen.designing.growth.pool import Pool, default_generators
from qiskit_liegen.designing.growth.problem import GroundStateProblem
from qiskit_liegen.operators.convert import as_operator
from qiskit_liegen.report.tables import column
from qiskit_liegen.studies.experiments.growth_problems import MODELS
from qiskit_liegen.studies.experiments.growth_rivals import (
    Trainer,
    excitations,
    hamiltonian_layer,
    noncommuting,
)
from qiskit_liegen.studies.running import run_study
from qiskit_liegen.studies.specification import as_specification, load_specification

CHAIN = " + ".join(f"{p}{q} {p}{q + 1}" for q in range(3) for p in "XYZ")


def study(**keys):
    return as_specification({"study": "generator-growth"} | keys)


def problem_of(name):
    hamiltonian, state, _ = MODELS[name]()
    return GroundStateProblem.of(as_operator(hamiltonian), read_state(state, 8), None)


@pytest.mark.parametrize("name", ["H4", "H2O"])
def test_molecules_have_the_energies_that_pyscf_gave(name):
    data = files("qiskit_liegen.studies.experiments") / "growth_molecules.json"
    molecule, problem = json.loads(data.read_bytes())[name], problem_of(name)
    assert problem.lowest == pytest.approx(molecule["casci_energy"], abs=1e-8)
    assert problem.lowest + problem.gap == pytest.approx(molecule["hartree_fock_energy"], abs=1e-8)


@pytest.mark.parametrize(
    ("name", "initial", "lowest"),
    [
        ("Heisenberg", -12, 4 * -3.651093),  # By the Bethe ansatz.
        ("Ising", -8, 1 - 1 / np.sin(np.pi / 34)),  # By free fermions.
        ("Hubbard", -4, -1.953145 - 4),  # Our form of the repulsion is lower by U.
    ],
)
def test_lattice_models_have_their_known_energies(name, initial, lowest):
    problem = problem_of(name)
    assert (problem.lowest + problem.gap, problem.lowest) == pytest.approx((initial, lowest))


def test_adapt_appends_the_steepest_generator_and_retrains():
    problem = problem_of("H4")
    pool = Pool(default_generators(problem.hamiltonian, problem.sector, True), problem.sector, True)
    trainer, matrix = Trainer(problem, pool), problem.hamiltonian.matrix()
    short, longer = trainer.adapt(20), trainer.adapt(40)
    assert list(longer.gates[: len(short.gates)]) == list(short.gates)
    state = Statevector(lg.compile(*trainer.circuit(short))).data
    derivatives = [
        abs(np.vdot(matrix @ state, generator.matrix() @ state).imag) / norm
        for generator, norm in zip(pool.generators, pool.norms, strict=True)
    ]
    assert derivatives[longer.gates[len(short.gates)]] == pytest.approx(max(derivatives))
    circuit, weights = trainer.circuit(longer)
    assert np.abs(lg.gradient(circuit, problem.hamiltonian.to_qiskit(), weights).value).max() < 1e-4


def test_uccsd_has_every_excitation_that_keeps_the_symmetries():
    problem = problem_of("H4")
    pool = Pool(excitations(problem), problem.sector, True)
    # Of 8 singles and 18 doubles that keep the spin, these also keep the inversion.
    assert sorted(len(own.qubits) for own in pool.generators) == [2] * 4 + [4] * 10


def test_the_hamiltonian_ansatz_is_a_brick_wall_that_fills_its_gates():
    problem = GroundStateProblem.of(as_operator(CHAIN), read_state("0101", 4), None)
    layer = hamiltonian_layer(problem.hamiltonian)
    assert [own.qubits for own in layer[:6:2]] == [(0, 1), (2, 3), (1, 2)]
    assert SparsePauliOp.sum([own.to_qiskit() for own in layer[:6]]).equiv(
        as_operator(CHAIN).to_qiskit()
    )
    trainer = Trainer(problem, Pool(layer, problem.sector, True))
    ansatz = trainer.layered([np.arange(10)], 20, 2, np.random.default_rng(0))
    assert 18 <= lg.compile(*trainer.circuit(ansatz)).count_ops()["cx"] <= 20


def test_a_hamiltonian_file_is_run_and_recorded(tmp_path):
    (tmp_path / "chain.txt").write_text(CHAIN)
    keys = 'observable = "chain.txt"\nstate = "0101"\ngates = [40, 2]\nrestarts = 2'
    (tmp_path / "own.toml").write_text(f'study = "generator-growth"\n{keys}')
    own = load_specification(tmp_path / "own.toml")
    (tmp_path / "chain.txt").unlink()
    table = run_study(own, tmp_path / "out", workers=1)
    assert np.all(column(table, "two_qubit_gates") <= column(table, "max_gates"))
    # The lowest value is −3 − 2√3, the Néel state has −3, and two singlets have −6.
    np.testing.assert_allclose(column(table, "initial_error"), 2 * 3**0.5)
    assert column(table, "error", method="grow", max_gates=2) == pytest.approx(2 * 3**0.5 - 3)
    for method in ("adapt", "fixed", "grow"):
        assert column(table, "error", method=method, max_gates=40) < 1e-6


def test_the_rule_keeps_generators_of_which_no_two_commute():
    problem = GroundStateProblem.of(as_operator(CHAIN), read_state("0101", 4), None)
    pool = Pool(default_generators(problem.hamiltonian, problem.sector, True), problem.sector, True)
    matrices = [own.matrix() for own in pool.generators]
    kept = [matrices[k] for k in noncommuting(pool.generators, range(len(matrices)))]
    assert len(kept) > 2 and not any(np.allclose(a @ b, b @ a) for a, b in combinations(kept, 2))
    assert all(any(np.allclose(a @ b, b @ a) for a in kept) for b in matrices)


def test_the_conclusion_follows_the_table():
    errors = {
        "noncommuting": [0.8, 0.4, 0.1],
        "adapt": [0.1, 0.0402, 1e-10],
        "fixed": [0.2, 0.08, 1e-8],
        "grow": [0.2, 0.04, 0.0],
    }
    table = [
        {"problem": "H4", "method": method, "max_gates": gates, "error": error, "initial_error": 1}
        for method, own in errors.items()
        for gates, error in zip((5, 10, 20), own, strict=True)
    ]
    rows, conclusion = study().summary(table)
    assert [row["adapt"] for row in rows] == errors["adapt"]
    assert "rule, grow has the lower error in 3 of 3 cases, and the higher in 0;" in conclusion
    assert "grow's is 10." in conclusion
    assert "in 0 of 3 cases, and the higher in 1 (H4 in 5 gates)" in conclusion
    assert "ansatz, grow has the lower error in 1 of 3 cases" in conclusion


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"problems": ["N2"]}, "the problems are H4"),
        ({"problems": ["H4"], "observable": "ZZ"}, "either"),
        ({"state": "01"}, "only to an 'observable'"),
        ({"observable": "ZZ", "state": "01"}, "already has the lowest"),
        ({"observable": "XI", "state": "00", "fixed_ansatz": "uccsd"}, "No generator of the fixed"),
        ({"problems": ["Heisenberg"], "gates": [3]}, "takes 4 two-qubit gates"),
    ],
)
def test_bad_specifications_are_refused(keys, message, tmp_path):
    with pytest.raises(lg.InputError, match=message):
        run_study(study(**keys), tmp_path, workers=1)
