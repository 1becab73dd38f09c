"""Two whole trainings, beside PennyLane's quickest way to the same result. The goal is 10 times."""

import jax
import numpy as np
import pennylane as qml
from harness import clear_caches, compare, compile_kernels, timed
from pennylane import numpy as pnp
from scipy.optimize import minimize
from sklearn.datasets import load_breast_cancer
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

import qiskit_liegen as lg
from qiskit_liegen.adapters.scikit_learn import reuploading_circuit
from tests import workloads

jax.config.update("jax_enable_x64", True)


def lithium_hydride():
    """PennyLane gets its own excitation gates, which need no strings of Z, and a sparse matrix."""
    molecule = workloads.MOLECULES["LiH"]
    problem, start = workloads.uccsd(molecule), np.zeros(92)
    ours, found = timed(
        lambda: lg.minimize(problem.circuit, problem.observable, initial=start), before=clear_caches
    )
    occupied, flipped = (
        [11 - qubit for qubit in molecule["occupied"]],
        [],
    )  # Its wire 0 is our last.
    for terms in molecule["excitations"]:
        wires = [q for q, letter in enumerate(terms[0][0]) if letter in "XY"]
        flipped.append(sorted(wires, key=lambda wire: wire not in occupied))

    def train():
        matrix = problem.observable.to_matrix(sparse=True)
        hamiltonian = qml.SparseHamiltonian(matrix, wires=range(12))

        @qml.qnode(qml.device("lightning.qubit", wires=12), diff_method="adjoint")
        def energy(weights):
            qml.BasisState(np.isin(range(12), occupied).astype(int), range(12))
            for angle, wires in zip(weights, flipped, strict=True):
                (qml.SingleExcitation if len(wires) == 2 else qml.DoubleExcitation)(angle, wires)
            return qml.expval(hamiltonian)

        gradient = qml.grad(energy)

        def both(weights):
            slopes = gradient(pnp.array(weights))
            return float(gradient.forward), slopes

        def stop_at_the_goal(intermediate_result):
            if intermediate_result.fun - molecule["fci_energy"] < 1e-4:
                raise StopIteration

        return minimize(both, start, jac=True, method="L-BFGS-B", callback=stop_at_the_goal).fun

    theirs, energy = timed(train, 3)
    assert max(found.value.value, energy) - molecule["fci_energy"] < 1e-4
    compare("UCCSD for LiH to 0.1 mHa", ours, "Lightning", theirs, 10)


def classifier():
    """The same circuit, loss, start and 60 iterations of L-BFGS-B, on 569 points."""
    features, labels = load_breast_cancer(return_X_y=True)
    x = 0.25 * scale(PCA(4).fit_transform(scale(features)))
    circuit, start = reuploading_circuit(4, 4, 3), np.random.default_rng(0).normal(0, 0.1, 36)
    how = {"loss": "cross_entropy", "scale": True, "optimizer": "L-BFGS-B", "steps": 60}
    ours, trained = timed(
        lambda: lg.fit(circuit, "Z0 + Z1 + Z2 + Z3", x, labels, inputs="x", initial=start, **how),
        before=clear_caches,
    )

    def model(weights):
        angles = (weights[k] for k in range(36))
        for wire in range(4):
            qml.Hadamard(wire)
        for _ in range(3):
            for wire in range(4):
                qml.RY(x[:, wire], wire)
            for wire in range(4):
                qml.IsingZZ(next(angles), [wire, (wire + 1) % 4])
            for wire in range(4):
                qml.RX(next(angles), wire)
                qml.RY(next(angles), wire)
        return qml.expval(qml.sum(*map(qml.Z, range(4))))

    def train(with_jax):
        node, math = qml.QNode(model, qml.device("default.qubit")), jax.numpy if with_jax else pnp

        def loss(values):
            logits = 2 * values[36] * node(values) + 2 * values[37]
            return math.mean(math.logaddexp(0.0, logits) - labels * logits)

        gradient = qml.grad(loss)

        def by_autograd(values):
            slopes = gradient(pnp.array(values))
            return float(gradient.forward), slopes

        both = jax.jit(jax.value_and_grad(loss)) if with_jax else by_autograd
        values = np.append(start, [1.0, 0.0])
        np.testing.assert_allclose(both(values)[0], trained.history[0])
        return minimize(both, values, jac=True, method="L-BFGS-B", options={"maxiter": 60}).fun

    modes = {"PennyLane with autograd": False, "PennyLane with jax.jit": True}
    runs = {name: timed(lambda mode=mode: train(mode), 2) for name, mode in modes.items()}
    assert all(trained.history[-1] < 1.2 * loss for _, loss in runs.values())
    best = min(runs, key=runs.get)
    compare("a classifier for breast cancer", ours, best, runs[best][0], 10)


compile_kernels()
lithium_hydride()
classifier()
