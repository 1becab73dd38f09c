"""From outcomes to values and errors, against sums that are written out."""

import numpy as np
import pytest
from qiskit.transpiler import Target
from qiskit_aer.noise import ReadoutError
from scipy.stats import sem

from qiskit_liegen.devices.simulators.noise import Noise
from qiskit_liegen.devices.simulators.sampling import sampled
from qiskit_liegen.operators.convert import as_operator


def test_the_error_of_few_shots_is_the_standard_error_of_their_mean():
    values, counts = np.array([-2.0, 0.0, 2.0]), np.array([1, 3, 6])
    tally = np.array([0]), values, counts[None]
    readout = sampled(as_operator("ZI + IZ"), 1, 10, lambda basis: [tally])
    outcomes = np.repeat(values, counts)
    assert readout.values == pytest.approx([outcomes.mean()])
    assert readout.errors == pytest.approx([sem(outcomes)])


def test_unequal_readout_errors_act_on_their_own_bit():
    noise = Noise(Target(num_qubits=4))
    noise.readout = {3: ReadoutError([[0.9, 0.1], [0.3, 0.7]])}
    both_zero, both_one = noise.read_out(np.eye(4)[[0, 3]], qubits=(1, 3))
    assert both_zero == pytest.approx([0.9, 0, 0.1, 0])
    assert both_one == pytest.approx([0, 0.3, 0, 0.7])
