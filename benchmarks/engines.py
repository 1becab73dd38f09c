"""Exact gradients and training steps, beside the strongest peer in its best mode.

Both sides prepare or compile once, and that time is printed apart. Each line checks our answer
against the peer's. Arguments choose among the keys of `ROWS`.
"""

import sys
from functools import partial

import catalyst
import jax
import monoprop
import numpy as np
import pennylane as qml
from harness import alone, clear_caches, compare, compile_kernels, timed
from pennylane import numpy as pnp

import qiskit_liegen as lg
from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.engines.choice import exact_engine
from qiskit_liegen.engines.engine import Outputs, Task
from qiskit_liegen.studies.experiments.paper_model import random_generators
from tests import workloads

jax.config.update("jax_enable_x64", True)

STEPS = 100
REPEATS = 20
rng = np.random.default_rng(0)


def word(label):
    """Return a Qiskit label as PennyLane's letters and wires."""
    pairs = [(letter, wire) for wire, letter in enumerate(reversed(label)) if letter != "I"]
    return "".join(letter for letter, _ in pairs), [wire for _, wire in pairs]


def observables(operator):
    """Return an observable in each of the two forms that Lightning takes."""
    sentence = qml.pauli.PauliSentence()
    for label, coefficient in operator.to_list():
        letters, wires = word(label)
        sentence[qml.pauli.PauliWord(dict(zip(wires, letters, strict=True)))] = coefficient.real
    wires = range(operator.num_qubits)
    forms = [qml.Hamiltonian(list(sentence.values()), [w.operation(wires) for w in sentence])]
    if operator.num_qubits <= 16:
        forms.append(qml.SparseHamiltonian(sentence.to_mat(wires, format="csr"), wires))
    return forms


def our_gradient(name, workload, values):
    """Time a whole call, and then one on the prepared engine, as each step of training is."""
    whole, found = timed(
        lambda: lg.gradient(workload.circuit, workload.observable, values), before=clear_caches
    )
    reading = read_circuit(workload.circuit)
    task = Task(reading, [reading.observable(workload.observable)], range(len(values)))
    engine = exact_engine("auto", task, STEPS)
    prepared, again = timed(lambda: engine.evaluate(values[None], Outputs.GRADIENTS), REPEATS)
    np.testing.assert_allclose(again.value.ravel(), found.value, atol=1e-9)
    return (
        f"gradient of {name}, by {engine.method} (whole call {whole:.2g} s)",
        whole,
        prepared,
        found,
    )


def peer_gradient(function, values, method):
    """Return a call of the peer's gradient, and its mode. Compiling comes before the timing."""
    if method not in ("jax.jit", "Catalyst"):
        return lambda: qml.grad(function)(pnp.array(values)), method
    compiled = (
        jax.jit(jax.grad(function)) if method == "jax.jit" else qml.qjit(catalyst.grad(function))
    )
    seconds, _ = timed(lambda: np.asarray(compiled(values)), 1)
    return lambda: np.asarray(compiled(values)), f"{method} (compiled in {seconds:.2g} s)"


def against_lightning(name, workload, ansatz, goal):
    values = rng.uniform(0, 1, workload.circuit.num_parameters)
    title, _, ours, found = our_gradient(name, workload, values)
    device, times = qml.device("lightning.qubit", wires=workload.circuit.num_qubits), {}
    for observable in observables(workload.observable):

        @qml.qnode(device, diff_method="adjoint")
        def energy(weights, observable=observable):
            ansatz(weights)
            return qml.expval(observable)

        # Catalyst has no sparse observables.
        is_sparse = isinstance(observable, qml.SparseHamiltonian)
        for method in ["adjoint"] if is_sparse else ["adjoint", "Catalyst"]:
            work, mode = peer_gradient(energy, values, method)
            times[f"{mode}{', sparse' * is_sparse}"], slopes = timed(work, REPEATS)
            np.testing.assert_allclose(found.value, slopes, atol=1e-9)
    best = min(times, key=times.get)
    compare(title, ours, f"Lightning's {best}", times[best], goal)


def hardware_efficient(width):
    def ansatz(weights):
        angles = iter(weights)
        for layer in range(4):
            for qubit in reversed(range(width - 1) if layer else []):
                qml.CNOT([qubit, qubit + 1])
            for gate in (qml.RY, qml.RZ):
                for qubit in range(width):
                    gate(next(angles), qubit)

    workload = workloads.hardware_efficient(width, 3)
    against_lightning(f"hardware_efficient({width}, 3)", workload, ansatz, 1.5)


def qaoa():
    graph = workloads.regular(16)

    def ansatz(weights):
        doubled = 2 * weights
        for qubit in range(16):
            qml.Hadamard(qubit)
        for mixer, cost in zip(doubled[:4], doubled[4:], strict=True):
            for edge in graph.edges:
                qml.IsingZZ(cost, edge)
            for qubit in range(16):
                qml.RX(mixer, qubit)

    against_lightning("qaoa(regular(16), 4)", workloads.qaoa(graph, 4), ansatz, 1.5)


def uccsd():
    molecule = workloads.MOLECULES["LiH"]
    excitations = [
        [(2 * c, *word(label)) for label, c in terms] for terms in molecule["excitations"]
    ]

    def ansatz(weights):
        for qubit in molecule["occupied"]:
            qml.X(qubit)
        for angle, terms in zip(weights, excitations, strict=True):
            for factor, letters, wires in terms:
                qml.PauliRot(factor * angle, letters, wires)

    against_lightning("UCCSD for LiH", workloads.uccsd(molecule), ansatz, 10)


def training_step(name, circuit, model, x, goal, methods):
    """Time a step of our fit, and the peer's gradient of the same loss."""
    y, count = np.cos(x[:, 0]), circuit.num_parameters - x.shape[1]
    weights = rng.uniform(0, 2 * np.pi, count)

    def train(steps):
        return lg.fit(circuit, "Z0", x, y, inputs="x", initial=weights, steps=steps)

    set_up, _ = timed(lambda: train(1), before=clear_caches)
    whole, trained = timed(lambda: train(1 + STEPS), before=clear_caches)
    first_step = weights - train(1).weights
    times = {}
    for method in methods:
        device = "lightning.qubit" if method == "adjoint" else "default.qubit"
        node = qml.QNode(
            partial(model, method=method),
            qml.device(device, wires=circuit.num_qubits),
            diff_method="adjoint" if method == "adjoint" else "backprop",
        )

        def loss(weights, node=node):
            return qml.math.mean((node(weights) - y) ** 2)

        work, mode = peer_gradient(loss, weights, method)
        times[mode], slopes = timed(work, REPEATS)
        np.testing.assert_allclose(trained.history[0], loss(weights), rtol=1e-9)
        moved = np.abs(slopes) > 1e-5  # Adam's first step is against the gradient's sign.
        np.testing.assert_allclose(first_step[moved], 0.05 * np.sign(slopes[moved]), rtol=1e-3)
    best = min(times, key=times.get)
    title = f"a fit step of {name} (set-up {set_up:.2g} s)"
    compare(title, (whole - set_up) / STEPS, f"PennyLane's {best}", times[best], goal)


def reuploading(width, depth):
    workload = workloads.reuploading(width, depth)
    x = workload.options["data"]
    encodings = [qml.RX.compute_matrix(feature) for feature in x.T]

    def model(weights, method):
        angles = iter(weights)
        for layer in range(depth):
            for pair in workloads.ring(width).edges if layer else ():
                qml.CNOT(pair)
            for qubit in range(width):
                if method == "adjoint":
                    qml.RX(x[:, qubit % 4], qubit)
                    qml.RY(next(angles), qubit)
                    qml.RZ(next(angles), qubit)
                else:  # Backpropagation is quickest with the fewest gates.
                    qml.QubitUnitary(encodings[qubit % 4], qubit)
                    qml.Rot(0.0, next(angles), next(angles), qubit)
        return qml.expval(qml.Z(0))

    name = f"reuploading({width}, {depth})"
    training_step(name, workload.circuit, model, x, 8, ["backprop", "jax.jit", "adjoint"])


def paper_model():
    generators, x = random_generators(3, 5, 10, rng), rng.uniform(-1, 1, (1000, 1))
    spectra = [np.linalg.eigh(generator) for generator in generators]

    def model(weights, method):
        for qubit in range(3):
            qml.RY(x[:, 0], qubit)
        for qubit in range(3):
            qml.CNOT([qubit, (qubit + 1) % 3])
        unitary = np.eye(8)  # One matrix for all five layers is PennyLane's quickest form.
        for angle, (values, vectors) in zip(weights, spectra, strict=True):
            unitary = (vectors * qml.math.exp(-1j * angle * values)) @ vectors.conj().T @ unitary
        qml.QubitUnitary(unitary, [2, 1, 0])
        return qml.expval(qml.Z(0))

    circuit = lg.model_circuit(generators)
    training_step(
        "the paper's model on 1,000 points", circuit, model, x, 2, ["backprop", "jax.jit"]
    )


def wide_qaoa(depth, goal):
    """Monoprop keeps strings up to a weight, so it is exact only while that covers a light cone."""
    graph = workloads.regular(100)
    values = rng.uniform(0, 1, 2 * depth)
    workload = workloads.qaoa(graph, depth)
    title, whole, ours, found = our_gradient(f"QAOA on 100 nodes, p = {depth}", workload, values)
    alone(title, whole, goal)
    moved = values + 1e-5 * np.array([1, -1])[:, None, None] * np.eye(len(values))
    above, below = lg.expectation(workload.circuit, workload.observable, moved).value
    np.testing.assert_allclose(found.value, (above - below) / 2e-5, atol=1e-5)
    if depth > 2:
        return

    def prepared():
        # With X and Z exchanged, the start is |0…0⟩.
        cost = monoprop.PauliOperator({monoprop.Pauli("XX", e): 1.0 for e in graph.edges}, 100)
        mixer = monoprop.PauliOperator({monoprop.Pauli("Z", q): 1.0 for q in range(100)}, 100)
        gates = [monoprop.ExpGate(operator) for operator in [cost, mixer] * depth]
        propagator = monoprop.PauliPropagator(cost, [], cutoff=14)
        propagator.build_graph(monoprop.Circuit(gates, 100))
        return propagator

    set_up, propagator = timed(prepared, 3)
    angles = -values.reshape(2, -1)[::-1].T.ravel()
    theirs, (_, slopes) = timed(lambda: propagator.expectation_value_and_gradient(angles), REPEATS)
    np.testing.assert_allclose(found.value, -np.reshape(slopes, (-1, 2)).T[::-1].ravel(), atol=1e-8)
    compare(title, ours, f"monoprop (set-up {set_up:.2g} s)", theirs, 1)


ROWS = {
    "su2-16": partial(hardware_efficient, 16),
    "su2-20": partial(hardware_efficient, 20),
    "qaoa": qaoa,
    "uccsd": uccsd,
    "reuploading-8": partial(reuploading, 8, 4),
    "reuploading-12": partial(reuploading, 12, 6),
    "paper": paper_model,
    "wide-2": partial(wide_qaoa, 2, 0.5),
    "wide-3": partial(wide_qaoa, 3, 5),
}

compile_kernels()
for row in sys.argv[1:] or ROWS:
    ROWS[row]()
