"""QAOA beside QOKit, UCCSD beside TenCirChem, and a small circuit beside MindQuantum.

Each peer needs an environment of its own. Name its Python in `QOKIT_PYTHON`, `TENCIRCHEM_PYTHON` or
`MINDQUANTUM_PYTHON`; a row whose peer is not named prints only our times. QOKit runs its C
simulator if that has been built, and else its numba one, and the row says which. Arguments choose
among the keys of `ROWS`.

Our time for preparing, or for a first gradient, starts from the Qiskit circuit and observable.
"""

import json
import os
import resource
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from harness import alone, clear_caches, compare, compile_kernels, timed
from qiskit.circuit.library import qaoa_ansatz
from specialist_problems import cost_of, graph_terms, hydrogen_chain, labs_terms

import qiskit_liegen as lg
from tests import workloads

DEPTH = 6


def peer(name, **problem):
    """Return a peer's times and its answer, or None if it is not installed."""
    if not (python := os.environ.get(f"{name.upper()}_PYTHON")):
        return None
    command = [python, Path(__file__).with_name("specialist_peers.py"), name.lower()]
    printed = subprocess.check_output(command, input=json.dumps(problem), text=True)
    found = json.loads(printed.splitlines()[-1])
    return found | {"name": f"{name} ({found['mode']})"}


def report(title, ours, found, key, goal):
    if found is None:
        print(f"{title}: {ours:.3g} s")
    else:
        compare(title, ours, found["name"], found[key], goal)


def some_values(circuit):
    return np.random.default_rng(0).uniform(0, 0.3, circuit.num_parameters)


def qaoa(name, terms, width, preparing_goal):
    cost = cost_of(terms, width)
    circuit = qaoa_ansatz(cost, reps=DEPTH)
    values = some_values(circuit)
    preparing, prepared = timed(lambda: lg.prepare(circuit, cost), 3, before=clear_caches)
    later, value = timed(lambda: prepared(values).value, 10)
    found = peer("QOKit", terms=terms, width=width, values=values.tolist())
    if found:
        np.testing.assert_allclose(value, found["answer"], rtol=1e-9)
    report(f"QAOA on {name}, preparing", preparing, found, "preparing", preparing_goal)
    report(f"QAOA on {name}, a value", later, found, "later", 5)


def first_and_later_gradient(workload, values):
    def first_gradient():
        prepared = lg.prepare(workload.circuit, workload.observable)
        return prepared, prepared.gradient(values).value

    first, (prepared, gradient) = timed(first_gradient, 3, before=clear_caches)
    later, _ = timed(lambda: prepared.gradient(values), 20)
    # One derivative along a random direction checks them all against the values.
    direction = 1e-6 * np.random.default_rng(1).normal(size=len(values))
    above, below = prepared([values + direction, values - direction]).value
    np.testing.assert_allclose(gradient @ direction, (above - below) / 2, rtol=1e-5, atol=1e-12)
    return first, later, gradient


def check_memory(title, goal):
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    verdict = "met" if gigabytes <= goal else "MISSED"
    print(f"{title}, the whole process: {gigabytes:.2g} GB; goal {goal} GB {verdict}")


def uccsd(atoms):
    workload, fermions = hydrogen_chain(atoms)
    values = some_values(workload.circuit)
    first, later, gradient = first_and_later_gradient(workload, values)
    if found := peer("TenCirChem", **fermions, values=values.tolist()):
        np.testing.assert_allclose(gradient, found["answer"], atol=1e-9)
    report(f"UCCSD for H{atoms}, the first gradient", first, found, "first", 2)
    report(f"UCCSD for H{atoms}, a later gradient", later, found, "later", 10)
    check_memory(f"UCCSD for H{atoms}", 1)


def large_uccsd():
    workload, _ = hydrogen_chain(12)
    first, later, _ = first_and_later_gradient(workload, some_values(workload.circuit))
    alone("UCCSD for H12, the first gradient", first, 20)
    print(f"UCCSD for H12, a later gradient: {later:.3g} s")
    check_memory("UCCSD for H12", 4)


def preparing_in_gradients(name, workload):
    first, later, _ = first_and_later_gradient(workload, some_values(workload.circuit))
    count = first / later - 1
    print(f"{name}: preparing takes {first - later:.3g} s, or {count:.1f} gradients")


def small_circuit():
    workload = workloads.hardware_efficient(4, 3)
    circuit, values = workload.circuit, some_values(workload.circuit)
    prepared = lg.prepare(circuit, workload.observable)
    later, gradient = timed(lambda: prepared.gradient(values), 10_000)
    gates = [
        (
            item.name,
            [circuit.find_bit(qubit).index for qubit in item.qubits],
            item.params[0].index if item.params else None,
        )
        for item in circuit.data
    ]
    terms = [
        (" ".join(map("{}{}".format, letters, qubits)), coefficient.real)
        for letters, qubits, coefficient in workload.observable.to_sparse_list()
    ]
    if found := peer("MindQuantum", gates=gates, terms=terms, width=4, values=values.tolist()):
        np.testing.assert_allclose(gradient.value, found["answer"], atol=1e-9)
    report("a prepared gradient of efficient_su2(4)", later, found, "later", 3)


def labs_on_16_qubits():
    cost = cost_of(labs_terms(16), 16)
    preparing_in_gradients("LABS-16", workloads.Workload(qaoa_ansatz(cost, reps=DEPTH), cost))


ROWS = {
    "labs": partial(qaoa, "LABS-20", labs_terms(20), 20, 5),
    "k20": partial(qaoa, "a weighted K20", graph_terms(workloads.complete(20).weighted()), 20, 5),
    "regular": partial(qaoa, "a 3-regular graph of 24", graph_terms(workloads.regular(24)), 24, 1),
    "h8": partial(uccsd, 8),
    "h10": partial(uccsd, 10),
    "h12": large_uccsd,
    "labs16": labs_on_16_qubits,
    "xxz": lambda: preparing_in_gradients("XXZ-20, p = 8", workloads.xxz(workloads.ring(20), 8)),
    "small": small_circuit,
}


def run(name):
    compile_kernels()
    ROWS[name]()
    sys.stdout.flush()


if __name__ == "__main__":
    # Each row has a process of its own, so that the peak memory is that row's.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        list(pool.map(run, sys.argv[1:] or ROWS))
