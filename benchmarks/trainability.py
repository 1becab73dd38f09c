"""Gradient variances, and simulation in the algebra. Goals are in the calls."""

import catalyst
import numpy as np
import pennylane as qml
from harness import alone, clear_caches, compare, compile_kernels, timed
from qiskit.circuit.library import efficient_su2, qaoa_ansatz
from qiskit.quantum_info import SparsePauliOp

import qiskit_liegen as lg


def variances(circuit, observable, **how):
    return timed(
        lambda: lg.sampled_variance(circuit, observable, seed=0, **how), 3, before=clear_caches
    )


compile_kernels()
for reps in (3, 7, 15, 31):
    circuit = efficient_su2(100, reps=reps)
    field = " + ".join(f"Z{q}" for q in range(100))  # No gate is outside its light cone.
    seconds, drawn = variances(circuit, field, method="paths", samples=10**6)
    work = f"{circuit.num_parameters} variances from a million paths, {circuit.size()} gates"
    alone(
        f"{work} ({1e3 * seconds / circuit.size():.2f} ms a gate)", seconds, circuit.size() / 1097
    )

circuit = efficient_su2(100)
seconds, exact = variances(circuit, "Z50")
_, drawn = variances(circuit, "Z50", method="paths")
assert np.all(np.abs(drawn.gradient.value - exact.gradient.value) <= 5 * drawn.gradient.std_error)
alone(f"all 800 for one Z by {exact.method}, exactly", seconds, 1)

circuit = efficient_su2(12)
ours, drawn = variances(circuit, "Z6", method="paths")
_, points = variances(circuit, "Z6", method="statevector", samples=400)


@qml.qnode(qml.device("lightning.qubit", wires=12), diff_method="adjoint")
def loss(weights):
    for layer, (first, second) in enumerate(weights):
        for qubit in reversed(range(11)) if layer else ():
            qml.CNOT([qubit, qubit + 1])
        for qubit in range(12):
            qml.RY(first[qubit], qubit)
            qml.RZ(second[qubit], qubit)
    return qml.expval(qml.Z(6))


point = np.random.default_rng(0).uniform(0, 6, (4, 2, 12))
compiled = qml.qjit(catalyst.grad(loss))
compiled(point)
seconds, slopes = timed(lambda: np.asarray(compiled(point)), 20)
expected = lg.gradient(circuit, "Z6", np.ravel(point)).value
np.testing.assert_allclose(slopes.ravel(), expected, atol=1e-10)
theirs = 400 * seconds
resolved = ~(drawn.gradient.is_upper_bound | points.gradient.is_upper_bound) & (
    drawn.gradient.value > 0
)
ratio = np.median((points.gradient.std_error[resolved] / drawn.gradient.std_error[resolved]) ** 2)
assert (
    np.mean(
        np.abs(points.gradient.value - drawn.gradient.value)[resolved]
        < 3 * points.gradient.std_error[resolved]
    )
    > 0.9
)
compare(
    "12 qubits, to one error",
    ours,
    f"Lightning's gradients under Catalyst (400 points, times {ratio:.0f})",
    theirs * ratio,
    1,
)

cost = SparsePauliOp.from_sparse_list([("ZZ", [q, (q + 1) % 100], 1) for q in range(100)], 100)
ring, values = qaoa_ansatz(cost, reps=10), np.random.default_rng(0).uniform(0, 1, 20)
seconds, slopes = timed(
    lambda: lg.gradient(ring, cost, values, backend=lg.LieEstimator()), 2, before=clear_caches
)
ends = lg.expectation(
    ring, cost, values + np.outer([1e-6, -1e-6], np.ones(20)), backend=lg.LieEstimator()
).value
np.testing.assert_allclose(slopes.value.sum(), (ends[0] - ends[1]) / 2e-6, rtol=1e-6)
alone("a gradient of the 100-qubit QAOA ring at p = 10", seconds, 10)
