"""Grown circuits against dense linear algebra, and as Qiskit counts and simulates them."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp, Statevector, random_statevector
from scipy.linalg import expm
from scipy.sparse import csr_array

import qiskit_liegen as lg
from qiskit_liegen.designing.growth.pool import Pool
from qiskit_liegen.engines.statevector.ground import ground_state, sector_matrix
from qiskit_liegen.engines.statevector.sector import Sector
from qiskit_liegen.engines.statevector.sequences import Energy, descend, insertion_derivatives
from qiskit_liegen.operators.convert import as_operator
from tests.twins import chain, random_sum

STRETCHED = json.loads((Path(__file__).parents[1] / "reference" / "stretched.json").read_text())


def spins(width, *, ring=False, **couplings):
    terms = [f"{c:+} {t}" for name, c in couplings.items() for t in chain(name, width, ring=ring)]
    return as_operator(" ".join(terms), num_qubits=width).to_qiskit()


def lowest_among(hamiltonian, is_kept=lambda state: True):
    kept = [state for state in range(2**hamiltonian.num_qubits) if is_kept(state)]
    return np.linalg.eigvalsh(hamiltonian.to_matrix()[np.ix_(kept, kept)])[0]


def checked(hamiltonian, **how):
    """Grow a circuit, and confirm what the result says of it."""
    grown = lg.grow(hamiltonian, **how)
    compiled, size = lg.compile(grown.circuit, grown.weights), abs(hamiltonian.coeffs).sum()
    assert compiled.num_nonlocal_gates() == grown.two_qubit_gates
    for circuit in compiled, grown.circuit.assign_parameters(grown.weights):
        if circuit is compiled or hamiltonian.num_qubits < 8:
            energy = Statevector(circuit).expectation_value(hamiltonian).real
            assert energy == pytest.approx(grown.value.value, abs=1e-8 * size)
    assert (grown.stop == "tolerance") == (grown.error <= grown.tolerance + 1e-12 * size)
    return grown


@pytest.mark.parametrize("seed", range(4))
def test_the_kernels_agree_with_matrix_exponentials(seed):
    rng, sector = np.random.default_rng(seed), Sector(8, np.arange(8))
    sums = [random_sum(rng, 3, terms) for terms in (1, 1, 2, 4)] + [SparsePauliOp("ZIZ")]
    pool = Pool(map(as_operator, sums), sector, is_real=False)
    hamiltonian, initial = random_sum(rng, 3, 8), random_statevector(8, seed=rng).data
    energy = Energy.of(sector_matrix(sector, as_operator(hamiltonian)), initial, complex)
    gates, angles = rng.integers(len(pool.costs), size=5), 2 * rng.normal(size=5)

    def value(gates, angles):
        state = initial
        for gate, angle in zip(gates, angles, strict=True):
            state = expm(-1j * angle / pool.norms[gate] * pool.generators[gate].matrix()) @ state
        return np.vdot(state, hamiltonian.to_matrix() @ state).real

    found = insertion_derivatives(pool.table, energy, gates, angles, np.arange(6))
    for gate, place in np.ndindex(found.shape):
        ends = [
            value(np.insert(gates, place, gate), np.insert(angles, place, t)) for t in (1e-5, -1e-5)
        ]
        assert found[gate, place] == pytest.approx((ends[0] - ends[1]) / 2e-5, abs=1e-6)
    before = value(gates, angles)
    reached, _ = descend(pool.table, energy, gates, angles, np.eye(5), 20, 0.0)
    assert before > reached == pytest.approx(value(gates, angles), abs=1e-10)


@pytest.mark.parametrize(("name", "most"), [("LiH", 17), ("BeH2", 110)])
def test_a_stretched_molecule_takes_few_gates(name, most):
    molecule = STRETCHED[name]
    hamiltonian = SparsePauliOp.from_list(molecule["hamiltonian"])
    grown = checked(hamiltonian, state=molecule["state"], tolerance=1.6e-3)
    assert grown.lowest == pytest.approx(molecule["fci_energy"], abs=1e-8)
    assert grown.error <= 1.6e-3 and grown.two_qubit_gates <= most


def test_lanczos_finds_a_lowest_eigenvalue_of_zero():
    assert ground_state(csr_array(np.diag(np.arange(300.0))))[0] == pytest.approx(0, abs=1e-10)


def test_a_device_counts_its_own_gates():
    hamiltonian = spins(4, XX=1, YY=1, ZZ=1, ring=True)
    grown = lg.grow(hamiltonian, state="0101", backend="fake_manila", max_gates=8)
    compiled = lg.compile(grown.circuit, grown.weights, backend="fake_manila")
    assert compiled.num_nonlocal_gates() == grown.two_qubit_gates <= 8
    energy = Statevector(compiled).expectation_value(hamiltonian.apply_layout(compiled.layout))
    assert energy.real == pytest.approx(grown.value.value, abs=1e-6) and energy.real < -6


@pytest.mark.parametrize("state", ["000001", "010101"])
def test_the_state_fixes_the_particle_number(state):
    hamiltonian = spins(6, XX=1, YY=1, ZZ=0.6, Z=0.9)
    grown = checked(hamiltonian, state=state, tolerance=0.02)
    lowest = lowest_among(hamiltonian, lambda own: own.bit_count() == state.count("1"))
    assert grown.lowest == pytest.approx(lowest) and grown.stop == "tolerance"
    outcomes = lg.sample(grown.circuit, grown.weights, seed=0).get_counts()
    assert {outcome.count("1") for outcome in outcomes} == {state.count("1")}


@pytest.mark.parametrize("state", ["+++++", "-++++", "rrlrr"])
def test_the_state_fixes_a_parity_in_another_basis(state):
    letter = "Y" if "r" in state else "X"
    hamiltonian = spins(5, ZZ=-1, **{letter: -0.8})
    parity = SparsePauliOp(letter * 5) * Statevector.from_label(state).expectation_value(
        SparsePauliOp(letter * 5)
    )
    grown = checked(hamiltonian, state=state)
    assert grown.lowest == pytest.approx(lowest_among(hamiltonian - 100 * parity) + 100)
    assert grown.stop == "tolerance"


@pytest.mark.parametrize("seed", range(6))
def test_any_hamiltonian_from_any_state(seed):
    rng = np.random.default_rng(seed)
    hamiltonian = random_sum(rng, 3, 12)
    bell = QuantumCircuit(3)
    bell.h(0)
    bell.cx(0, 2)
    state = [None, bell, random_statevector(8, seed=rng).data][seed % 3]
    grown = checked(hamiltonian, state=state, tolerance=1e-3)
    assert grown.lowest == pytest.approx(lowest_among(hamiltonian)) and grown.stop == "tolerance"


def test_without_a_state_every_sector_is_searched():
    hamiltonian = spins(5, XX=1, YY=1, ZZ=1, Z=0.3)
    assert checked(hamiltonian).lowest == pytest.approx(lowest_among(hamiltonian))
    cut = checked(spins(5, ZZ=1, ring=True))
    assert (cut.value.value, cut.two_qubit_gates, len(cut.weights)) == (-3, 0, 0)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_and_constants_change_nothing(unit):
    hamiltonian = spins(4, XX=1, YY=0.7, Z=0.4)
    plain = lg.grow(hamiltonian, state="0000")
    scaled = checked(unit * (hamiltonian + SparsePauliOp("IIII", 50)), state="0000")
    assert scaled.lowest / unit - 50 == pytest.approx(plain.lowest)
    assert scaled.tolerance / unit == pytest.approx(plain.tolerance) and scaled.stop == "tolerance"


def test_more_gates_reach_lower_and_the_history_is_true():
    hamiltonian = spins(6, XX=1, YY=1, ZZ=1, ring=True)
    found = [checked(hamiltonian, state="010101", max_gates=most) for most in (0, 5, 16)]
    assert [own.stop for own in found] == ["max_gates"] * 3
    assert (
        found[0].two_qubit_gates == 0
        and found[1].two_qubit_gates <= 5 < found[2].two_qubit_gates <= 16
    )
    assert (
        found[0].value.value == pytest.approx(-6)
        and found[2].error < found[1].error < found[0].error
    )
    history = pickle.loads(pickle.dumps(found[2])).history
    gates, values, _ = np.transpose(history)
    assert len(history) > 3 and (np.diff(gates) > 0).all() and (np.diff(values) < 0).all()
    assert (gates[0], values[0], values[-1]) == pytest.approx((0, -6, float(found[2].value.value)))
    assert found[2].plot().axes[0].lines[0].get_xdata().tolist() == gates.tolist()


def test_a_callers_pool_may_hold_any_sums():
    hamiltonian = spins(4, ZZ=-1, X=-1)
    pool = [spins(4, ZZ=1), 30 * spins(4, X=1), spins(4, ZZ=1, X=0.5)]
    grown = checked(hamiltonian, state="++++", pool=pool)
    assert grown.stop == "tolerance" and grown.lowest == pytest.approx(lowest_among(hamiltonian))


def test_an_excited_eigenstate_is_left():
    singlet_free = np.array([0, 1, 1, 0]) / np.sqrt(2)
    assert checked(spins(2, XX=1, YY=1, ZZ=1), state=singlet_free).error < 0.04


def test_a_pool_that_cannot_get_there_says_so():
    grown = checked(spins(2, XX=1, YY=1, ZZ=1), state="00", pool=["Y0", "X0"])
    assert grown.stop == "stuck" and "stuck" in str(grown)
    assert (grown.value.value, grown.lowest, len(grown.weights)) == pytest.approx(
        (-1, -3, 1), abs=1e-3
    )


def test_a_search_that_runs_out_of_time_says_so():
    grown = checked(spins(8, XX=1, YY=1, ZZ=1), state="01" * 4, tolerance=1e-9, max_seconds=0.02)
    assert grown.stop == "max_seconds" and "max_seconds" in str(grown)


def test_a_seed_gives_one_result():
    first, second = (lg.grow(spins(5, XX=1, Z=0.7), state="00000", seed=3) for _ in range(2))
    assert first.weights.tolist() == second.weights.tolist()


@pytest.mark.parametrize(
    ("width", "how", "error", "cause"),
    [
        (30, {"state": "01" * 15}, lg.LimitError, "65,536"),
        (30, {}, lg.LimitError, "give a state"),
        (70, {"state": "0" * 70}, lg.LimitError, "63 qubits"),
        (2, {"state": [0.6, 0, 0, 0.8], "max_gates": 0}, lg.LimitError, "raise max_gates"),
        (2, {"state": "010"}, lg.InputError, "width"),
        (2, {"tolerance": 0}, lg.InputError, "tolerance"),
        (2, {"max_gates": 1.5}, lg.InputError, "max_gates"),
        (2, {"pool": []}, lg.InputError, "empty"),
    ],
)
def test_refusals_name_their_cause(width, how, error, cause):
    with pytest.raises(error, match=cause):
        lg.grow(spins(width, XX=1, YY=1), **how)


@pytest.mark.parametrize("backend", ["auto", "fake_manila"])
def test_the_command_saves_a_circuit_with_the_energy_that_it_prints(liegen, backend):
    hamiltonian = spins(4, XX=1, YY=1, ZZ=0.5)
    Path("chain.txt").write_text("\n".join(f"{c.real} {p}" for p, c in hamiltonian.to_list()))
    options = "--state", "0101", "--qasm", "out.qasm", "--plot", "out.png", "--backend", backend
    status, output = liegen("grow", "chain.txt", "--json", *options)
    found = json.loads(output)
    assert status == 0 and found["stop"] == "tolerance" and Path("out.png").stat().st_size
    generators = [SparsePauliOp.from_sparse_list(terms, 4) for terms in found["generators"]]
    again = lg.expectation(
        lg.evolution_circuit(generators), hamiltonian, found["weights"], state="0101"
    )
    assert again.value == pytest.approx(found["value"])
    saved = lg.load_circuit("out.qasm")
    assert saved.num_nonlocal_gates() == found["two_qubit_gates"]
    if backend == "auto":
        assert Statevector(saved).expectation_value(hamiltonian) == pytest.approx(found["value"])
    assert "--max-gates" in liegen("grow", "chain.txt", "--state", "0101", "--max-gates", "2")[1]
