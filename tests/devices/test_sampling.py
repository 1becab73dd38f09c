"""From outcomes to values and errors, against sums that are written out."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from scipy.stats import sem

import qiskit_liegen as lg
from qiskit_liegen.devices.simulators import fake
from qiskit_liegen.shifts.readout import Parities, Tally


def test_the_error_of_few_shots_is_the_standard_error_of_their_mean():
    tally = Tally.of_counts(np.array([0]), [{0b11: 1, 0b01: 3, 0b00: 6}], 2)
    means, variances = tally.estimate(Parities(np.eye(2, dtype=bool), np.ones(2)).values(tally))
    outcomes = np.repeat([-2.0, 0.0, 2.0], [1, 3, 6])
    assert means == pytest.approx([outcomes.mean()])
    assert np.sqrt(variances) == pytest.approx([sem(outcomes)])


def test_one_density_matrix_gives_what_aer_samples_in_each_basis(monkeypatch):
    circuit = QuantumCircuit(4)  # Two entangled groups, whose qubits interleave.
    circuit.ry(1.1, [0, 1])
    circuit.cx([0, 1], [2, 3])
    circuit.rx(2.0, [0, 3])
    circuit.x(2)
    observables = ["ZIZI", "IIIY", "YIXI", "IXZX", "IZII", "YZZY"]
    how = {"backend": FakeManilaV2(), "shots": 20_000, "seed": 0}
    listed = lg.expectation(circuit, observables, **how)
    monkeypatch.setattr(fake, "_MOST_LISTED_QUBITS", 0)
    counted = lg.expectation(circuit, observables, **how)
    errors = np.hypot(listed.std_error, counted.std_error)
    assert np.all(np.abs(listed.value - counted.value) < 4 * errors)


def ghz(width):
    circuit = QuantumCircuit(width)
    circuit.h(0)
    circuit.cx(range(width - 1), range(1, width))
    return circuit


def test_each_level_of_mitigation_comes_closer():
    def run(options):
        how = {"backend": "fake_manila", "shots": 10**6, "seed": 1, "options": options}
        return lg.expectation(ghz(4), "XXXX", **how)

    default, plain, first, second = map(run, [None, *({"resilience_level": k} for k in range(3))])
    assert default.value == plain.value < 0.88
    assert 0.93 < first.value < 1 - 5 * first.std_error
    assert abs(1 - second.value) < (1 - first.value) / 2 and second.shots == 3 * 10**6


def test_the_errors_of_readout_mitigation_cover():
    """X gates err 100 times less than the readout, and the calibration is most of the error."""
    observable = SparsePauliOp(["IZ", "ZI", "ZZ"], [1, 1, 0.5])
    how = {"backend": "fake_manila", "shots": 2000, "options": {"resilience_level": 1}}
    prepared = lg.prepare(QuantumCircuit(2), observable, state="01", seed=0, **how)
    scores = [(found.value + 0.5) / found.std_error for found in (prepared() for _ in range(150))]
    assert abs(np.mean(scores)) < 0.3 and 0.8 < np.std(scores) < 1.15


@pytest.mark.parametrize(
    "options",
    [
        {"dynamical_decoupling": {"enable": True}},
        {"resilience_level": 2, "resilience": {"zne": {"noise_factors": [1, 1.5, 2]}}},
    ],
)
def test_what_is_not_simulated_is_priced_and_refused(options):
    assert lg.cost(ghz(2), "ZZ", backend="fake_manila", options=options).jobs == 1
    with pytest.raises(lg.InputError, match="is not simulated"):
        lg.expectation(ghz(2), "ZZ", backend="fake_manila", options=options)


def test_bitstrings_cannot_be_mitigated():
    with pytest.raises(lg.InputError, match="not to bitstrings"):
        lg.sample(ghz(2), backend="fake_manila", options={"resilience_level": 1})
