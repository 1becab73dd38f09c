"""Ctrl-C during a simulation on Aer, which holds Python's lock until it is done.

Quick simulations are therefore made a few at a time, and a slow one in a process that can be
killed.
"""

import multiprocessing
import threading
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from qiskit import QuantumCircuit
from qiskit.providers import BackendV2

from qiskit_liegen.shifts.executor import simulation_seconds
from qiskit_liegen.support import seconds_per

T = TypeVar("T")

_UNINTERRUPTED_SECONDS = 0.4
"""The estimated time for which Ctrl-C may go unheard. The true time can be a few times that."""

_IDLE_SECONDS = 20
"""How long the helper process stays, so that the calls of a fit start it only once."""


_LEAST_SECONDS = 1e-6
"""Work without an estimated cost has 0 seconds, which cannot be divided by."""

_COMPACT_SHOT_QUBITS = 10
"""One shot of a stabiliser or matrix product state counts as a statevector this wide."""


def calls_between_interrupts(seconds_each: float) -> int:
    """Return how many simulations of this length may be made in one go."""
    return max(1, int(_UNINTERRUPTED_SECONDS / max(seconds_each, _LEAST_SECONDS)))


def interruptibly(work: Callable[[], T], seconds: float) -> T:
    """Do work of about this length so that Ctrl-C ends it at once."""
    is_main = threading.current_thread() is threading.main_thread()
    hears_ctrl_c = is_main and multiprocessing.parent_process() is None
    if seconds <= _UNINTERRUPTED_SECONDS or not hears_ctrl_c:
        return work()
    try:
        result: T = _helper().submit(work).result()
    except BaseException:
        _helper().shutdown(wait=False, kill_workers=True)
        _helper.cache_clear()
        raise
    return result


def sampling_seconds(backend: BackendV2, circuit: QuantumCircuit, shots: int) -> float:
    """Return the estimated cost of sampling on Aer, or 0 for any other backend."""
    from qiskit_aer import AerSimulator

    if not isinstance(backend, AerSimulator):
        return 0.0
    width = used_width(circuit)
    if backend.options.method in ("stabilizer", "matrix_product_state"):
        return shots * simulation_seconds(min(width, _COMPACT_SHOT_QUBITS), circuit.size())
    once = simulation_seconds(width, circuit.size())
    drawing = seconds_per.AER_SHOT * shots
    if backend.options.noise_model is None:
        return once + drawing
    # Left to choose, Aer takes a density matrix if that is less work than a trajectory a shot.
    method = backend.options.method
    if method == "density_matrix" or (method == "automatic" and shots > 2**width):
        return simulation_seconds(2 * width, 2 * circuit.size()) + drawing
    return shots * once


def used_width(circuit: QuantumCircuit) -> int:
    """Return the number of qubits that are not idle, which is all that Aer simulates."""
    return len({qubit for item in circuit.data for qubit in item.qubits})


@cache
def _helper() -> Any:
    from joblib.externals.loky import ProcessPoolExecutor

    return ProcessPoolExecutor(1, timeout=_IDLE_SECONDS)
