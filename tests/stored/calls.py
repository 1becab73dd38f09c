"""The named calls that the stored journals hold, as each version made them."""

import numpy as np
from qiskit.circuit.library import qaoa_ansatz, real_amplitudes
from qiskit.quantum_info import SparsePauliOp

import qiskit_liegen as lg

EXPERIMENT = """
study = "gradient-variance"
backend = "ibm_small"
weights = [0.5, 1]
samples = 4
repeats = 1
shots = 128
"""


def named_calls_of_version_1():
    """Return the calls in `journal-1-calls.sql`, by name, as functions."""
    how = {"backend": "ibm_small", "shots": 640, "run": "kept"}
    model = lg.model_circuit(["XY + 0.5 ZI + 0.3 IX", "ZZ"])
    ring = SparsePauliOp(["ZZI", "IZZ", "ZIZ"])
    x, chain = np.linspace(-1, 1, 9), real_amplitudes(3, reps=1)
    return {
        "fit": lambda: lg.fit(model, "Z0", x, np.cos(x) / 2, inputs="x", steps=2, seed=1, **how),
        "model": lambda: lg.gradient(model, "ZI - 0.5 IZ + 0.7 XY + 3", [0.3, 0.8, -0.4], **how),
        "shared": lambda: lg.gradient(qaoa_ansatz(ring), ring, [[0.3, 0.4], [0.5, -0.2]], **how),
        "chosen": lambda: lg.gradient(chain, "Z0", np.arange(6), wrt="θ[1]", **how),
        "series": lambda: lg.fourier_series(model, ["Z0", "X1"], "x", [0.8, -0.4], **how),
    }


def named_calls(version):
    """Return the numbers of each call in the journals of versions 2 and 3, by name."""
    how = {"backend": "ibm_small", "shots": 640, "run": "kept"}
    model = lg.model_circuit(["XY + 0.5 ZI + 0.3 IX", "ZZ"])
    ring = SparsePauliOp(["ZZI", "IZZ", "ZIZ"])
    lowest = lg.minimize(qaoa_ansatz(ring), ring, initial=[0.3, 0.4], steps=2, seed=2, **how)
    estimates = {
        "gradient": lg.gradient(model, "ZI - 0.5 IZ + 0.7 XY + 3", [0.3, 0.8, -0.4], **how),
        "values": lg.expectation(model, ["ZZ", "XI + IY"], [[0.3, 0.8, -0.4], [1, 2, 3]], **how),
        "minimum": lowest.value,
    }
    numbers = {name: estimate.value for name, estimate in estimates.items()}
    numbers |= {f"{name} error": estimate.std_error for name, estimate in estimates.items()}
    numbers |= {"minimum weights": lowest.weights, "minimum history": lowest.history}
    if version > 2:
        trained = named_calls_of_version_1()["fit"]()
        numbers |= {"fit weights": trained.weights, "fit history": trained.history}
        numbers |= {"predicted": trained.predict([0.1, 0.2])}
        bitstrings = lg.sample(model, [0.3, 0.8, -0.4], **how | {"shots": 12})
        precise = lg.expectation(
            model, "ZI + 0.1 XY", [1, 2, 3], **how | {"shots": None}, precision=0.05
        )
        numbers |= {"sample": bitstrings.array, "precise": precise.value}
    return {name: array.tolist() for name, array in numbers.items()}


def reports():
    """Return the reports that `reports-1.json` holds, by name."""
    ring = SparsePauliOp(["ZZI", "IZZ", "ZIZ"])
    model = lg.model_circuit(["XY + 0.5 ZI + 0.3 IX", "ZZ"])
    return {
        "ansatz": lg.analyze(qaoa_ansatz(ring, reps=2), ring),
        "model": lg.analyze(model, "Z0", inputs="x", data=np.linspace(-1, 1, 9)),
        "device": lg.analyze(real_amplitudes(3, reps=1), "Z0", backend="fake_manila"),
    }
