"""The paper's experiment 4.1 in plain NumPy. Only the random draws are shared with the study."""

import numpy as np
from scipy.linalg import expm

from qiskit_liegen.studies.experiments.paper_model import random_generators

SIGNS_OF_Z0 = np.array([1, -1] * 4)


def stream(*key):
    return np.random.default_rng(np.random.SeedSequence(0, spawn_key=key))


def encoded(x):
    """Return RY(x) on three qubits and then a ring of CNOTs, with a column for each x."""
    one = np.array([np.cos(x / 2), np.sin(x / 2)])
    states, indices = np.einsum("ax,bx,cx->abcx", one, one, one).reshape(8, -1), np.arange(8)
    for control, target in ((0, 1), (1, 2), (2, 0)):
        states = states[indices ^ ((indices >> control & 1) << target)]
    return states


def outputs(generators, weights, states):
    unitary = np.eye(8)
    for generator, weight in zip(generators, weights, strict=True):
        unitary = expm(-1j * weight * generator) @ unitary
    return SIGNS_OF_Z0 @ np.abs(unitary @ states) ** 2


def error_after_adam(seed, max_eigenvalue):
    """Return the test RMSE after 50 steps, with central differences as the gradient."""
    states = encoded(stream(seed, 1).uniform(-1, 1, 2000))
    y = outputs(random_generators(3, 5, 10.0, stream(seed, 0)), np.ones(5), states)
    generators = random_generators(3, 5, max_eigenvalue, stream(seed, 2))
    weights, mean, square = stream(seed, 3).uniform(0, 2 * np.pi, 5), 0, 0

    def loss(weights, rows=slice(1000)):
        return np.mean((outputs(generators, weights, states[:, rows]) - y[rows]) ** 2)

    for step in range(1, 51):
        slope = np.array([loss(weights + h) - loss(weights - h) for h in 1e-6 * np.eye(5)]) / 2e-6
        mean, square = 0.9 * mean + 0.1 * slope, 0.999 * square + 0.001 * slope**2
        weights = weights - 0.01 * mean / (1 - 0.9**step) / np.sqrt(square / (1 - 0.999**step))
    return np.sqrt(loss(weights, slice(1000, None)))
