"""Each rate of `support/seconds_per.py`, measured on one core beside the table's value.

A rate is the CPU time of some typical work over the units in it. The goal is a factor of 3.
"""

import os

os.environ.update(NUMBA_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

import time
from unittest.mock import patch

import harness  # noqa: F401 (it puts the tests on the path)
import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import efficient_su2
from qiskit_aer import AerSimulator

import qiskit_liegen as lg
from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.passes.cone import light_cone
from qiskit_liegen.engines.contraction.engine import contraction_engine
from qiskit_liegen.engines.statevector.engine import final_states
from qiskit_liegen.engines.statevector.layers import layered
from qiskit_liegen.engines.statevector.small import joined
from qiskit_liegen.operators.pauli.strings import product
from qiskit_liegen.running.prepared import task_of
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.budget import TimeBudget
from qiskit_liegen.trainability.pauli_paths import random_paths
from qiskit_liegen.trainability.pauli_paths.walk import walk_of
from tests import workloads

GOAL = 3
rng = np.random.default_rng(0)


def cpu_seconds(work):
    """Return the least of four runs, of which the first may compile."""
    times = []
    for _ in range(4):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def by_engine(problem, backend, rate, rows):
    """Divide an engine's time by the units that it counts itself."""
    prepared = lg.prepare(problem.circuit, problem.observable, backend=backend)
    values = rng.uniform(0, 1, (rows, problem.circuit.num_parameters))
    units = rows * sum(part.work for part, _ in prepared.engine.parts) / rate
    return cpu_seconds(lambda: prepared(values)) / units


def amplitude():
    problem = workloads.qaoa(workloads.regular(14), 4)
    return by_engine(problem, "statevector", seconds_per.AMPLITUDE, 16)


def matrix_product():
    matrix = rng.normal(size=(256, 256)) + 1j * rng.normal(size=(256, 256))
    return cpu_seconds(lambda: matrix @ matrix) / len(matrix) ** 3


def tensor_product():
    problem = workloads.qaoa(workloads.regular(40), 3)
    return by_engine(problem, "contraction", seconds_per.TENSOR_PRODUCT, 8)


def path_move():
    task = task_of(efficient_su2(30), "Z15", None, None, None)
    walk = walk_of(task.ir, task.observables[0], (), np.zeros((1, len(task.ir.parameters))), {})
    words = 1 << 12
    units = 64 * words * random_paths.seconds_for_a_path(walk) / seconds_per.PATH_MOVE
    return cpu_seconds(lambda: random_paths._count_hits(walk, words, rng)) / units


def array_entry():
    def draw_sort_and_gather():
        entries = rng.random(100_000)
        return entries[entries.argsort()]

    return cpu_seconds(draw_sort_and_gather) / 100_000


def python_step():
    strings = [tuple(pair) for pair in rng.integers(1 << 40, size=(20_000, 2)).tolist()]
    known = set(strings)
    return cpu_seconds(lambda: [product(s, strings[0])[0] in known for s in strings]) / len(strings)


def gate():
    """The mean of three passes, which differ widely: reading, a light cone, and layering."""
    circuit = efficient_su2(20, reps=10)
    (observable,) = task_of(circuit, "Z0 + Z19", None, None, None).observables

    def passes():
        layered(light_cone(read_circuit(circuit), observable).steps, 20)

    return cpu_seconds(passes) / (3 * circuit.size())


def array_operation():
    with patch.object(joined, "_MOST_QUBITS", 0):  # Each layer stays an operation of its own.
        prepared = lg.prepare(efficient_su2(3, reps=100), "Z0", backend="statevector")
    ((simulation, _),) = prepared.engine.parts
    values = rng.uniform(0, 1, len(prepared.parameters))
    return cpu_seconds(lambda: prepared.gradient(values)) / len(simulation.evolution.operations)


def listed_state():
    """The geometric mean of a spin chain and a molecule, which has far more gates for a state."""
    chain = QuantumCircuit(14)
    chain.x(range(0, 14, 2))
    hopping = [f"X{q} X{q + 1} + Y{q} Y{q + 1}" for q in range(13)]
    chain.compose(lg.evolution_circuit(10 * hopping), inplace=True)

    def rate(circuit):
        ir = read_circuit(circuit)
        return cpu_seconds(lambda: final_states(ir)) / final_states(ir).evolution.size

    return (rate(chain) * rate(workloads.uccsd(workloads.MOLECULES["LiH"]).circuit)) ** 0.5


def eliminated_index():
    """One light cone, which is the whole circuit, so that each gate is a tensor."""
    task = task_of(efficient_su2(40, reps=3), "Z" * 40, None, None, None)
    return cpu_seconds(lambda: contraction_engine(task, TimeBudget(), 1)) / len(task.ir.steps)


def on_aer(width=2, gates=2, shots=1, runs=1):
    """Time one circuit at so many rows of values, as the package submits them."""
    circuit, angle = QuantumCircuit(width), Parameter("angle")
    circuit.ry(angle, range(width))
    for k in range(gates // 2):
        circuit.rx(0.3, k % width)
        circuit.cx(k % width, (k + 1) % width)
    circuit.measure_all()
    simulator = AerSimulator(method="statevector", max_parallel_threads=1, fusion_enable=False)
    binds = [{angle: rng.uniform(0, 1, runs)}]
    return cpu_seconds(lambda: simulator.run(circuit, shots=shots, parameter_binds=binds).result())


def aer_run():
    return (on_aer(runs=501) - on_aer()) / 500


def aer_gate():
    many = on_aer(gates=1000, runs=101) - on_aer(gates=1000)
    return (many - 100 * aer_run()) / (100 * 1000)


def aer_amplitude():
    return (on_aer(width=18, gates=200) - on_aer(width=18)) / (198 * 2**18)


def aer_shot():
    return (on_aer(width=8, shots=50_001) - on_aer(width=8)) / 50_000


for name, listed in vars(seconds_per).items():
    if name.isupper():
        found = globals()[name.lower()]()
        verdict = "met" if 1 / GOAL <= found / listed <= GOAL else "MISSED"
        print(f"{name:17} {found:8.2g} s; table {listed:8.2g} s; {found / listed:5.2f}x {verdict}")
