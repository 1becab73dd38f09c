"""A circuit's state: its amplitudes, the probabilities of its outcomes, shots, and overlaps."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Unpack

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QiskitError, QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.primitives import BitArray
from scipy.linalg.blas import zgemm, zherk

from qiskit_liegen.circuits.ir import CircuitIR, Rotation
from qiskit_liegen.circuits.observables import projector, read_observable
from qiskit_liegen.circuits.parameters import Values, as_values
from qiskit_liegen.circuits.states import StateLike, read_with_state
from qiskit_liegen.devices.settings import DeviceOptions
from qiskit_liegen.engines.engine import Evaluations, Outputs, Request, Task
from qiskit_liegen.running.backends import BackendLike, connect
from qiskit_liegen.running.expectations import prepared_for
from qiskit_liegen.running.prepared import Prepared, task_of
from qiskit_liegen.shifts.allocation import LEAST_SHOTS
from qiskit_liegen.support.arguments import Array, Seed, check_size, random_generator, whole_number
from qiskit_liegen.support.attempts import attempt
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.estimate import Estimate
from qiskit_liegen.support.limits import MAX_SIMULATED_QUBITS

if TYPE_CHECKING:
    from qiskit_liegen.engines.statevector.simulation import StateSimulation

DEFAULT_SAMPLES = 1024

_AMPLITUDES_AT_ONCE = 1 << 25
"""The states whose overlaps are taken together, which fill 512 MiB on each side."""


def statevector(
    circuit: QuantumCircuit, values: Values | None = None, *, state: StateLike = None
) -> Array:
    """Return U(θ)|0⟩, global phase included.

    A `PauliEvolutionGate` means the exact exponential, where Qiskit's simulators take one Trotter
    step. The amplitudes are those of the circuit's own qubits, also if it has a layout.

    Args:
        circuit: Any unitary circuit.
        values: The parameter values, as for `expectation`.
        state: The initial state, as a label such as `"++0"`, a circuit or a vector.

    Returns:
        A complex array with the leading axes of `values`, and a last one of length 2ⁿ. Qubit 0 is
            the lowest bit of an index.

    Raises:
        InputError: If an argument is malformed.
        LimitError: If the states do not fit in memory.

    Examples:
        >>> lg.statevector(lg.evolution_circuit("Y"), [np.pi / 6]).real.round(3)
        array([0.866, 0.5  ])
    """
    from qiskit_liegen.engines.statevector.engine import final_states  # It loads numba.

    ir = read_with_state(circuit, state, phases=True)
    array = as_values(ir.parameters, values)
    shape = (*array.shape[:-1], 2**ir.num_qubits)
    _check_outcomes(ir.num_qubits, "probabilities(…, qubits=) or sample")
    check_size("The result", shape)
    simulation = final_states(ir)
    amplitudes, basis = simulation.states(_as_rows(array)), simulation.evolution.basis
    if basis is None:
        return amplitudes.reshape(shape)
    whole = np.zeros((len(amplitudes), shape[-1]), complex)
    whole[:, basis] = amplitudes
    return whole.reshape(shape)


def probabilities(
    circuit: QuantumCircuit,
    values: Values | None = None,
    *,
    qubits: ArrayLike | None = None,
    state: StateLike = None,
    backend: BackendLike = "auto",
    shots: int | None = None,
    seed: Seed = None,
    **device: Unpack[DeviceOptions],
) -> Estimate:
    """Return the probability of each outcome of measuring some qubits.

    A few qubits of a circuit of any width are answered if their light cone can be contracted.

    Args:
        circuit: Any unitary circuit.
        values: The parameter values, as for `expectation`.
        qubits: The qubits to measure, of which the first is an outcome's lowest bit. By default
            they are those that the circuit measures, in the order of their bits, or else all. For a
            transpiled circuit they count as in the original.
        state: The initial state, as a label such as `"++0"`, a circuit or a vector.
        backend: Where to run, as for `expectation`. An IBM device is asked through its Sampler.
        shots: The shots for each row of values. None is exact on a simulator.
        seed: Seeds simulated sampling.
        **device: As for `expectation`.

    Returns:
        An `Estimate` with the leading axes of `values`, and a last one of length 2^k for k qubits.

    Raises:
        InputError: If an argument is malformed, or the backend gives no probabilities.
        LimitError: If the circuit or the result is too large.

    Examples:
        >>> circuit = lg.evolution_circuit(["Y0 / 2", "X0 X1 / 2"])
        >>> lg.probabilities(circuit, [0.0, np.pi / 2]).value.round(3).tolist()
        [0.5, 0.0, 0.0, 0.5]
    """
    task = task_of(circuit, None, qubits, None, state)
    _check_outcomes(len(task.qubits or ()), "fewer as qubits=, or sample")
    prepared, array = prepared_for(task, values, connect(backend, device), shots, seed)
    return prepared(array)


def sample(
    circuit: QuantumCircuit,
    values: Values | None = None,
    *,
    shots: int = DEFAULT_SAMPLES,
    qubits: ArrayLike | None = None,
    state: StateLike = None,
    backend: BackendLike = "auto",
    seed: Seed = None,
    **device: Unpack[DeviceOptions],
) -> BitArray:
    """Return bitstrings that are drawn from the circuit's exact state, or from a noisy backend.

    Unlike Qiskit's samplers, it takes no Trotter step for a `PauliEvolutionGate`. A circuit that
    keeps its state among few basis states, as an XY mixer does, can be sampled on any width.

    Args:
        circuit: Any unitary circuit.
        values: The parameter values, as for `expectation`.
        shots: The bitstrings for each row of values; by default 1,024.
        qubits: The qubits to measure, as for `probabilities`.
        state: The initial state, as a label such as `"++0"`, a circuit or a vector.
        backend: An exact engine, `"aer"`, a fake or IBM device, or a `BackendV2` of your own.
        seed: Seeds the draws.
        **device: As for `expectation`.

    Returns:
        Qiskit's `BitArray`, shaped as the leading axes of `values`. Its `get_counts()` writes the
            first of `qubits` last.

    Raises:
        InputError: If an argument is malformed, or the backend gives no bitstrings.
        LimitError: If the circuit or the result is too large.
        BudgetError: If an IBM device would need more QPU time than the budget allows.

    Examples:
        >>> circuit = lg.evolution_circuit(["X0 / 2", "Z1"])
        >>> lg.sample(circuit, [np.pi, 0.3], shots=100).get_counts()
        {'01': 100}
    """
    task = task_of(circuit, None, qubits, None, state)
    array = as_values(task.ir.parameters, values)
    shape = (*array.shape[:-1], whole_number("shots", shots), len(task.qubits or ()))
    check_size("The result", shape)
    rows, rng = _as_rows(array), random_generator(seed)
    place, planned = connect(backend, device), max(shape[-2], LEAST_SHOTS)
    request = Request("sample", task, planned, {"rows": rows})
    prepared = partial(place.sampler, task, len(rows), planned, rng)
    with place.open(request, prepared, rng) as (engine, own_rng):
        engine.authorise([Evaluations(rows, Outputs.VALUES)])
        bits = engine.sample(rows, shape[-2], own_rng)
    return BitArray.from_bool_array(bits.reshape(shape), "little")


def fidelity(
    circuit: QuantumCircuit,
    values: Values,
    other_values: Values | None = None,
    *,
    state: StateLike = None,
    backend: BackendLike = "auto",
    shots: int | None = None,
    seed: Seed = None,
    **device: Unpack[DeviceOptions],
) -> Estimate:
    """Return |⟨ψ(a)|ψ(b)⟩|² for each row a of `values` and each row b of `other_values`.

    For a feature map that is its quantum kernel (Havlíček et al., 2019, arXiv:1804.11326). The
    statevector engine simulates each row once. Anywhere else, each pair is the chance of 0…0 after
    U(b)†U(a).

    Args:
        circuit: Any unitary circuit.
        values: The parameter values, as for `expectation`.
        other_values: More of them. By default they are `values`, and the matrix is symmetric.
        state: The initial state, as a label such as `"++0"`, a circuit or a vector.
        backend: Where to run, as for `expectation`.
        shots: The shots for each pair. None is exact on a simulator.
        seed: Seeds simulated sampling.
        **device: As for `expectation`.

    Returns:
        An `Estimate` with the leading axes of `values`, and then those of `other_values`.

    Raises:
        InputError: If an argument is malformed.
        LimitError: If the circuit or the result is too large.

    Examples:
        >>> lg.fidelity(lg.evolution_circuit("Y / 2"), [[0.0], [np.pi / 2]]).value.round(3)
        array([[1. , 0.5],
               [0.5, 1. ]])
    """
    from qiskit_liegen.engines.statevector.engine import final_states  # It loads numba.

    ir, place = read_with_state(circuit, state), connect(backend, device)
    first = as_values(ir.parameters, values)
    second = (
        first if other_values is None else as_values(ir.parameters, other_values, "other_values")
    )
    shape = first.shape[:-1] + second.shape[:-1]
    check_size("The result", shape)
    left, right = _as_rows(first), None if other_values is None else _as_rows(second)
    if isinstance(backend, str) and backend in ("auto", "statevector") and shots is None:
        simulation = attempt(lambda: final_states(ir), LimitError)
        if simulation.value is not None or backend == "statevector":
            squares = _squared_overlaps(simulation.result(), left, right)
            circuits = len(left) + (0 if right is None else len(right))
            return Estimate.exact(squares.reshape(shape), "statevector", circuits)
    there_and_back = _there_and_back(ir)
    task = Task(there_and_back, [read_observable(there_and_back, projector("0" * ir.num_qubits))])
    pairs: tuple[Array, ...]
    if right is None:  # One of two mirrored pairs is enough, and a state's own fidelity is 1.
        pairs = np.triu_indices(len(left), 1)
    else:
        pairs = tuple(np.indices((len(left), len(right))).reshape(2, -1))
    check_size("The pairs of values", (len(pairs[0]), 2 * left.shape[1]))
    rows = np.hstack([left[pairs[0]], (left if right is None else right)[pairs[1]]])
    found = Prepared(task, place, shots, seed, rows=len(rows), is_one_output=True)(rows)
    if right is not None:
        return found.reshaped(shape)
    places = np.zeros((len(left), len(left)), int)
    places[pairs] = 1 + np.arange(len(rows))
    matrix = Estimate.joined([Estimate.exact(1.0, found.method), found])[places + places.T]
    return matrix.reshaped(shape)


def _check_outcomes(num_qubits: int, alternative: str) -> None:
    if num_qubits > MAX_SIMULATED_QUBITS:
        raise LimitError(
            f"{num_qubits:,} qubits have 2^{num_qubits} basis states, and at most "
            f"2^{MAX_SIMULATED_QUBITS} can be returned; use {alternative}."
        )


def _as_rows(array: Array) -> Array:
    return array.reshape(math.prod(array.shape[:-1]), array.shape[-1])


def _squared_overlaps(simulation: "StateSimulation", left: Array, right: Array | None) -> Array:
    """Multiply the states as matrices, in blocks that fit in memory."""
    others = left if right is None else right
    found = np.empty((len(left), len(others)))
    step = max(_AMPLITUDES_AT_ONCE // simulation.evolution.size, 1)
    for start in range(0, len(left), step):
        bras = simulation.states(left[start : start + step])
        for other in range(0, len(others), step):
            if right is None and other == start:  # Half of a Hermitian matrix is enough.
                overlaps = zherk(1, bras.T, trans=2)
                overlaps += np.triu(overlaps, 1).T.conj()
            else:
                kets = simulation.states(others[other : other + step])
                overlaps = zgemm(1, bras.T, kets.T, trans_a=2)
            found[start : start + step, other : other + step] = overlaps.real**2 + overlaps.imag**2
    if right is None:  # Round-off must not make a kernel asymmetric.
        found = (found + found.T) / 2
        np.fill_diagonal(found, 1)
    return found.clip(max=1)


def _there_and_back(ir: CircuitIR) -> CircuitIR:
    """Return U(b)†U(a), whose parameters are all of a and then all of b."""
    count = len(ir.parameters)
    there, back = ParameterVector("a", count), ParameterVector("b", count)
    undoing = [
        Rotation(step.generator * -1.0, step.angle.shifted(count))
        if isinstance(step, Rotation)
        else step.inverse()
        for step in reversed(ir.steps)
    ]
    both = CircuitIR(ir.num_qubits, (*there, *back), (*ir.steps, *undoing))
    with suppress(QiskitError):  # A backend with noise of its own runs the gates as written.
        if ir.source is not None:
            gates = ir.source.remove_final_measurements(inplace=False)
            inverse = gates.assign_parameters(back).inverse()
            return replace(both, source=gates.assign_parameters(there).compose(inverse))
    return both
