"""Probabilities, kernels and `TorchLayer`, beside PennyLane and qiskit-machine-learning.

Each side is timed after a first run, in which it prepares or compiles. The goal is 5 times the
quickest mode of either peer. Arguments choose among the keys of `RACES`.
"""

import sys
import time
from functools import partial

import jax
import numpy as np
import pennylane as qml
import torch
from harness import compare, timed
from pennylane import numpy as pnp
from qiskit.circuit.library import efficient_su2, zz_feature_map
from qiskit.quantum_info import SparsePauliOp
from qiskit_machine_learning.connectors import TorchConnector
from qiskit_machine_learning.kernels import FidelityStatevectorKernel
from qiskit_machine_learning.neural_networks import EstimatorQNN, SamplerQNN
from qiskit_machine_learning.primitives import QMLEstimator, QMLSampler
from scipy.sparse import diags

import qiskit_liegen as lg
from tests import workloads

jax.config.update("jax_enable_x64", True)
rng = np.random.default_rng(0)

GOAL = 5
SECONDS_FOR_A_MODE = 1.0


def measured(work):
    """Return the best time, the time of the first run, and the answer."""
    start = time.perf_counter()
    answer = work()
    first = time.perf_counter() - start
    best, _ = timed(work, 1)
    if repeats := min(int(SECONDS_FOR_A_MODE / best), 200):
        best = min(best, timed(work, repeats)[0])
    return best, first, answer


def race(title, ours, peers, slow_peers):
    """Check and time each mode. A slow peer's time is that of one of its circuits, multiplied."""
    seconds, first, expected = measured(ours)
    print(f"{title}\n    here: {seconds:.3g} s, first run {first:.2g} s")
    times = {}
    for name, work in peers.items():
        times[name], first, answer = measured(work)
        np.testing.assert_allclose(answer, expected, atol=1e-6 * np.abs(expected).max())
        print(f"    {name}: {times[name]:.3g} s, first run {first:.2g} s")
    for name, (one, circuits) in slow_peers.items():
        times[name] = circuits * timed(one, 2)[0]
        print(f"    {name}: {times[name]:.2g} s, extrapolated from one of {circuits:,} circuits")
    best = min(times, key=times.get)
    compare(title, seconds, best, times[best], GOAL)


def ry_then_rz(ys, zs):
    """One matrix for each pair of gates, which PennyLane runs and compiles quickest."""
    return qml.RZ.compute_matrix(zs) @ qml.RY.compute_matrix(ys)


def born_machine(width, reps=4):
    """The gradient of KL(target‖p), for `efficient_su2` and a random target."""
    circuit = efficient_su2(width, entanglement="linear", reps=reps)
    weights = rng.uniform(0, 2 * np.pi, circuit.num_parameters)
    target = rng.dirichlet(np.ones(2**width))
    prepared, wires = lg.prepare(circuit), range(width)[::-1]

    def gates(weights):
        ys, zs = (weights.reshape(reps + 1, 2, width)[:, k].reshape(-1) for k in (0, 1))
        matrices = ry_then_rz(ys, zs)
        for layer in range(reps + 1):
            for qubit in range(width - 1 if layer else 0):
                qml.CNOT([qubit, qubit + 1])
            for qubit in range(width):
                qml.QubitUnitary(matrices[layer * width + qubit], qubit)

    def probabilities(weights):
        gates(weights)
        return qml.probs(wires)

    node = qml.QNode(probabilities, qml.device("default.qubit", wires=width))
    lightning = qml.device("lightning.qubit", wires=wires)

    def loss(weights):
        return -qml.math.sum(qml.math.log(node(weights)) * qml.math.convert_like(target, weights))

    def by_torch():
        own = torch.tensor(weights, requires_grad=True)
        return torch.autograd.grad(loss(own), own)[0].numpy()

    def by_adjoint():
        """Its adjoint method takes no probabilities, so the cotangent becomes an observable."""
        cotangent = -target / qml.QNode(probabilities, lightning)(weights)
        observable = qml.SparseHamiltonian(diags(cotangent, format="csr", dtype=complex), wires)

        @qml.qnode(lightning, diff_method="adjoint")
        def weighted(weights):
            for layer, (ys, zs) in enumerate(weights.reshape(reps + 1, 2, width)):
                for qubit in range(width - 1 if layer else 0):
                    qml.CNOT([qubit, qubit + 1])
                for qubit in range(width):
                    qml.RY(ys[qubit], qubit)
                    qml.RZ(zs[qubit], qubit)
            return qml.expval(observable)

        return qml.grad(weighted)(pnp.array(weights))

    network = SamplerQNN(
        circuit=circuit, weight_params=circuit.parameters, sampler=QMLSampler(shots=None)
    )
    one_shift = partial(network.forward, None, weights), 2 * len(weights) + 1
    jitted = jax.jit(jax.grad(loss))
    race(
        f"a Born machine's KL gradient on {width} qubits",
        lambda: prepared.vjp(weights, -target / prepared(weights).value),
        {
            "PennyLane with torch": by_torch,
            "PennyLane with jax.jit": lambda: np.asarray(jitted(weights)),
            "Lightning's adjoint": by_adjoint,
        },
        {"SamplerQNN": one_shift},
    )


def kernel(width=10, points=200):
    """The Gram matrix of `zz_feature_map`. Every side simulates each state once."""
    circuit = zz_feature_map(width, entanglement="linear")
    x = rng.uniform(0, np.pi, (points, width))

    def state(x):
        for _ in range(2):
            for qubit in range(width):
                qml.Hadamard(qubit)
                qml.RZ(2 * x[:, qubit], qubit)
            for a in range(width - 1):
                qml.IsingZZ(2 * (np.pi - x[:, a]) * (np.pi - x[:, a + 1]), [a, a + 1])
        return qml.state()

    def gram(device, x):
        states = qml.QNode(state, qml.device(device, wires=width))(x)
        return abs(states.conj() @ states.T) ** 2

    jitted = jax.jit(partial(gram, "default.qubit"))
    race(
        f"a kernel of {points} points on {width} qubits",
        lambda: lg.fidelity(circuit, x).value,
        {
            "PennyLane": partial(gram, "default.qubit", x),
            "PennyLane with jax.jit": lambda: np.asarray(jitted(x)),
            "Lightning": partial(gram, "lightning.qubit", x),
            "FidelityStatevectorKernel": lambda: FidelityStatevectorKernel(
                feature_map=circuit, enforce_psd=False
            ).evaluate(x),
        },
        {},
    )


def torch_step(width, depth=4, points=32):
    """Forward and backward through a re-uploading layer, to its weights and its inputs."""
    circuit = workloads.reuploading(width, depth, features=width).circuit
    observables = [SparsePauliOp.from_sparse_list([("Z", [q], 1)], width) for q in range(width)]
    layer = lg.TorchLayer(circuit, observables, inputs="x", dtype=torch.float64, seed=0)
    x = torch.tensor(rng.uniform(-1, 1, (points, width)), requires_grad=True)
    y = torch.tensor(rng.uniform(-1, 1, (points, width)))

    def step(module):
        loss = ((module(x) - y) ** 2).mean()
        gradients = torch.autograd.grad(loss, [x, *module.parameters()])
        return torch.cat([gradient.ravel() for gradient in gradients]).numpy()

    def model(inputs, weights, fused=True):
        if fused:
            matrices = ry_then_rz(weights[..., 0].reshape(-1), weights[..., 1].reshape(-1))
            encodings = qml.RX.compute_matrix(inputs.reshape(-1)).reshape(-1, width, 2, 2)
        for own in range(depth):
            for pair in workloads.ring(width).edges if own else ():
                qml.CNOT(pair)
            for qubit in range(width):
                if fused:
                    qml.QubitUnitary(matrices[own * width + qubit] @ encodings[:, qubit], qubit)
                else:
                    qml.RX(inputs[..., qubit], qubit)
                    qml.RY(weights[own, qubit, 0], qubit)
                    qml.RZ(weights[own, qubit, 1], qubit)
        return [qml.expval(qml.Z(qubit)) for qubit in range(width)]

    weights = layer.weights.detach().reshape(depth, width, 2)

    def their_layer(device, fused, **how):
        node = qml.QNode(
            lambda inputs, weights: model(inputs, weights, fused),
            qml.device(device, wires=width),
            **how,
        )
        module = qml.qnn.TorchLayer(node, {"weights": tuple(weights.shape)}).double()
        module.weights.data = weights.clone()
        return module

    node = qml.QNode(model, qml.device("default.qubit", wires=width))
    jitted = jax.jit(
        jax.grad(lambda *own: ((jax.numpy.stack(node(*own), -1) - y.numpy()) ** 2).mean(), (0, 1))
    )
    parameters = circuit.parameters  # The weights w come before the inputs x.
    network = EstimatorQNN(
        circuit=circuit,
        observables=observables,
        input_params=parameters[-width:],
        weight_params=parameters[:-width],
        estimator=QMLEstimator(default_precision=0.0),
        default_precision=0.0,
    )
    connector = TorchConnector(network, weights.ravel().numpy())
    adjoint = their_layer("lightning.qubit", False, diff_method="adjoint", device_vjp=True)
    race(
        f"a TorchLayer step on {width} qubits",
        partial(step, layer),
        {
            "PennyLane with torch": partial(step, their_layer("default.qubit", True)),
            "PennyLane with jax.jit": lambda: np.concatenate(
                jitted(x.detach().numpy(), weights.numpy()), axis=None
            ),
            "Lightning's adjoint": partial(step, adjoint),
        },
        {"TorchConnector": (lambda: connector(x[:1]), points * (2 * 3 * depth * width + 1))},
    )


RACES = {
    "born9": partial(born_machine, 9),
    "born16": partial(born_machine, 16),
    "kernel": kernel,
    "layer8": partial(torch_step, 8),
    "layer12": partial(torch_step, 12),
}
for name in sys.argv[1:] or RACES:
    RACES[name]()
