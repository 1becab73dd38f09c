"""What `minimize` reaches with default settings, beside the best known values, in CPU time."""

import json
import time
from pathlib import Path

import numpy as np
from qiskit.circuit.library import qaoa_ansatz
from qiskit.quantum_info import SparsePauliOp

import qiskit_liegen as lg
from tests import workloads

KNOWN = json.loads((Path(workloads.__file__).parent / "reference" / "qaoa.json").read_text())
SEEDS = range(5)


def minimised(circuit, observable, seed=0):
    """Return the value that is reached, and the CPU seconds."""
    start = time.process_time()
    found = lg.minimize(circuit, observable, seed=seed, progress=False)
    return float(found.value.value), time.process_time() - start


def share_of_the_best(problem, seed=0):
    terms = [("Z" * len(qubits), qubits, c) for qubits, c in problem["terms"]]
    cost = SparsePauliOp.from_sparse_list(terms, problem["qubits"])
    value, seconds = minimised(qaoa_ansatz(cost, reps=problem["depth"]), cost, seed)
    return value / problem["best"], seconds


graphs = [problem for problem in KNOWN if problem["name"].startswith("graph")]
shares, seconds = np.transpose([share_of_the_best(problem) for problem in graphs])
print(
    f"{sum(shares > 0.999)} of {len(graphs)} graphs (goal 105), in {np.median(seconds):.2f} s each"
)

for problem in KNOWN[len(graphs) :]:
    shares, seconds = np.transpose([share_of_the_best(problem, seed) for seed in SEEDS])
    print(f"{problem['name']}: at least {shares.min():.3f} (goal 0.98), in {seconds.mean():.1f} s")

for name, molecule in workloads.MOLECULES.items():
    problem = workloads.uccsd(molecule)
    value, seconds = minimised(problem.circuit, problem.observable)
    print(f"UCCSD for {name}: {value - molecule['fci_energy']:.1e} above FCI, in {seconds:.1f} s")

problem = workloads.qaoa(workloads.regular(100), 3)
value, seconds = minimised(problem.circuit, problem.observable)
print(f"QAOA on 100 nodes: {value:.2f} (goal −88.65), in {seconds:.1f} s")
