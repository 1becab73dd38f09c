"""Timing side by side. Each benchmark checks its answers and states its goal."""

import sys
import time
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
    hopping = [f"X{q} X{q + 1} + Y{q} Y{q + 1}" for q in range(9)]
    in_a_sector = lg.evolution_circuit(hopping)
    in_a_sector.x(0)
    mixed = lg.model_circuit(["X0 + Z0 Z1", "Z0 Z1", "X0 Y1"])
    for circuit in (in_a_sector.reverse_ops(), mixed):
        for backend in ("statevector", "contraction"):
            lg.gradient(circuit, "Z0 + X0 X1", [0.5] * circuit.num_parameters, backend=backend)
