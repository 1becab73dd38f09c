"""Timing side by side. Each benchmark checks its answers and states its goal."""

import sys
import time
from itertools import combinations
from pathlib import Path

import qiskit_liegen as lg

sys.path.append(str(Path(__file__).parents[1]))  # The workloads are among the tests.


def timed(work, repeats=5, *, before=None):
    """Return the best time of `work`, and its answer. Slow work is run once."""
    best = float("inf")
    for _ in range(repeats):
        if before:
            before()
        start = time.perf_counter()
        answer = work()
        best = min(best, time.perf_counter() - start)
        if best > 3:
            break
    return best, answer


def clear_caches():
    """Forget what earlier repeats computed, so that each is timed from nothing."""
    for name, module in list(sys.modules.items()):
        if name.startswith("qiskit_liegen") and not name.endswith("threads"):
            for value in vars(module).values():
                if hasattr(value, "cache_clear"):
                    value.cache_clear()


def compare(work, ours, peer_name, theirs, goal):
    """Print how many times faster we are than a peer."""
    ratio = theirs / ours
    verdict = "met" if ratio >= goal else "MISSED"
    times = f"{ours:.3g} s; {peer_name} {theirs:.3g} s"
    print(f"{work}: {times}; {ratio:,.1f}x; goal {goal:,.4g}x {verdict}")


def alone(work, seconds, goal):
    """Print a time for work that no peer does."""
    print(f"{work}: {seconds:.3g} s; goal {goal:.2g} s {'met' if seconds <= goal else 'MISSED'}")


def compile_kernels():
    """Have numba compile each kernel, or load it, so that no timed run includes that."""
    ring = [(q, (q + 1) % 12) for q in range(12)]
    dense = " + ".join(f"Z{a} Z{b}" for a, b in combinations(range(12), 2))
    everywhere = " + ".join(f"X{a} X{b}" for a, b in combinations(range(12), 2))
    circuits = [
        (lg.model_circuit(["X0 + Z0 Z1", "Z0 Z1", "X0 Y1"]), "Z0 + X0 X1", None),
        (lg.model_circuit(["X0 + Z0 Z1", dense, "X0 Y11"]), dense + " + X0 X1", None),
    ]
    for hop in ("X{0} X{1} + Y{0} Y{1}", "X{0} Y{1} - Y{0} X{1}"):  # Complex sectors, and real.
        hopping = lg.evolution_circuit([hop.format(*pair) for pair in ring] * 3)
        circuits.append((hopping, everywhere, "000100010001"))
    for circuit, observable, state in circuits:
        values = [0.5] * circuit.num_parameters
        lg.gradient(circuit, observable, values, state=state, backend="statevector")
    lg.gradient(*circuits[0][:2], [0.5] * circuits[0][0].num_parameters, backend="contraction")
