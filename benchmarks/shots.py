"""The shots and jobs that an energy takes, against the best split that exists.

Goals: 1.6 mHa within 1.3 times the shots of the best split over qubit-wise commuting bases; UCCSD
in at most two jobs on fake_fez; six commuting observables in one job; and an energy of LiH with
shots in 0.5 s.
"""

import numpy as np
from harness import alone, clear_caches, compile_kernels, timed
from qiskit.circuit.library import efficient_su2
from qiskit.quantum_info import Statevector

import qiskit_liegen as lg
from tests import workloads

PRECISION = 1.6e-3
REPEATS = 200


def deviations(state, groups):
    """Return the standard deviation of one shot of each group of terms, by Qiskit alone."""
    images = [group.to_matrix(sparse=True) @ state.data for group in groups]
    return np.sqrt([abs(np.vdot(own, own) - np.vdot(state.data, own) ** 2) for own in images])


def by_falling_coefficients(hamiltonian):
    """Return qubit-wise commuting groups that are filled with the largest terms first."""
    groups = []
    for index in np.argsort(-np.abs(hamiltonian.coeffs), kind="stable"):
        label = hamiltonian.paulis[index].to_label()
        for letters, members in groups:
            if all("I" in pair or pair[0] == pair[1] for pair in zip(letters, label, strict=True)):
                letters[:] = map(max, letters, label)
                members.append(index)
                break
        else:
            groups.append((list(label), [index]))
    return [hamiltonian[members] for _, members in groups]


def verdict(is_met):
    return "met" if is_met else "MISSED"


compile_kernels()
for name in "H4", "LiH":
    problem = workloads.uccsd(workloads.MOLECULES[name])
    lowest = lg.minimize(problem.circuit, problem.observable, seed=0)
    work = problem.circuit, problem.observable, lowest.weights
    state = Statevector(lg.statevector(problem.circuit, lowest.weights))
    equal = deviations(state, problem.observable.group_commuting(qubit_wise=True))
    qiskit = len(equal) * (equal**2).sum() / PRECISION**2
    best = (deviations(state, by_falling_coefficients(problem.observable)).sum() / PRECISION) ** 2

    found = lg.expectation(*work[:2], [lowest.weights] * REPEATS, precision=PRECISION, seed=0)
    scatter = np.sqrt(np.mean((found.value - lowest.value.value) ** 2))
    assert abs(scatter / PRECISION - 1) < 4 / np.sqrt(2 * REPEATS)
    ours = found.shots / REPEATS
    print(
        f"1.6 mHa for {name}: {ours:.3g} shots, with a scatter of {1e3 * scatter:.2f} mHa; equal "
        f"shots in Qiskit's groups {qiskit:.3g}; best split {best:.3g}; {ours / best:.2f}x; "
        f"goal 1.3x {verdict(ours <= 1.3 * best)}"
    )
    price = lg.cost(*work, backend="fake_fez")
    print(f"an energy of {name} on fake_fez: {price}; goal 2 jobs {verdict(price.jobs <= 2)}")

seconds, _ = timed(lambda work=work: lg.expectation(*work, shots=4000), before=clear_caches)
alone("an energy of LiH with 4,000 shots a basis", seconds, 0.5)

circuit, observables = efficient_su2(6), [f"Z{qubit}" for qubit in range(6)]
price = lg.cost(circuit, observables, np.ones(circuit.num_parameters), backend="fake_fez")
print(f"six commuting observables: {price}; goal 1 job {verdict(price.jobs == 1)}")
