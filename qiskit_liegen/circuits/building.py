"""Circuits from generators, with no Trotter error under `transpile`, QPY and OpenQASM 3."""

from collections.abc import Callable, Iterable
from itertools import combinations, islice, pairwise

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector

from qiskit_liegen.circuits.synthesis.evolution import evolution_gate
from qiskit_liegen.operators.convert import Generators, as_generators
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.arguments import Array, real_array, whole_number
from qiskit_liegen.support.errors import InputError, LimitError
from qiskit_liegen.support.formatting import approximately
from qiskit_liegen.support.limits import MAX_GATES

_ENTANGLERS: dict[str, Callable[[int], list[tuple[int, int]]]] = {
    "ring": lambda n: [(q, (q + 1) % n) for q in range(n) if n > 1],
    "line": lambda n: list(pairwise(range(n))),
    "full": lambda n: list(islice(combinations(range(n), 2), MAX_GATES)),
    "none": lambda n: [],
}


def evolution_circuit(generators: Generators, *, num_qubits: int | None = None) -> QuantumCircuit:
    """Return exp(−iθ_m H_m) ⋯ exp(−iθ_0 H_0), one gate a generator, with parameters `θ`.

    A generator whose terms commute is a `PauliEvolutionGate`. Any other is a gate defined as V†,
    rotations by commuting strings, V, since Qiskit would compile it to one Trotter step. V is a
    dense matrix on up to 10 connected qubits, or for free fermions a circuit of O(n²) gates: 2n² CX
    gates between neighbours for an Ising, XY or Kitaev chain, or up to twice as many where angles
    must be kept from being rounded.

    Args:
        generators: The Hermitian operators H_0, …, H_m, in the order in which they act. A lone
            operator is one generator.
        num_qubits: The width, for generators given as indexed text such as `"X0 X1"`.

    Returns:
        The circuit, with one parameter for each generator. It has no Trotter error. `transpile`
        keeps it to about 1e-10 at levels 0 and 1, and from level 2 may round it by about 3e-5.

    Raises:
        InputError: If there is no generator, one cannot be read or is not Hermitian, or their
            widths differ.
        LimitError: If a generator is too wide for either form.
        AccuracyError: If Qiskit cannot synthesise a dense V accurately.

    Examples:
        X + Z has the eigenvalues ±√2, so ⟨Z⟩ is cos²(√2·θ):

        >>> circuit = lg.evolution_circuit(["X + Z"])
        >>> [parameter.name for parameter in circuit.parameters]
        ['θ[0]']
        >>> from qiskit.quantum_info import Pauli, Statevector
        >>> state = Statevector(circuit.assign_parameters([0.5]))
        >>> round(float(state.expectation_value(Pauli("Z"))), 6)
        0.577972
        >>> round(float(np.cos(np.sqrt(2) * 0.5) ** 2), 6)
        0.577972
    """
    operators = as_generators(generators, num_qubits=num_qubits)
    circuit = QuantumCircuit(operators[0].num_qubits, name="evolution")
    for index, angle in enumerate(ParameterVector("θ", len(operators))):
        evolve(circuit, operators[index], angle, index)
    return circuit


def model_circuit(
    generators: Generators,
    *,
    features: int = 1,
    factors: ArrayLike = 1.0,
    uploads: int = 1,
    entanglement: str | Iterable[tuple[int, int]] = "ring",
    num_qubits: int | None = None,
) -> QuantumCircuit:
    """Return the paper's model U(θ)·U_CNOT·RY(x)^⊗n, with parameter vectors `x` and `θ`.

    RY gates encode the data x, a block of CNOT gates entangles the qubits, and the trained part is
    U(θ) = exp(−iθ_m H_m) ⋯ exp(−iθ_0 H_0).

    Args:
        generators: The generators of U(θ), as for `evolution_circuit`.
        features: The length of `x`. Qubit q is given feature q mod `features`.
        factors: What multiplies the feature in each RY: one number, one for each qubit, or an
            array that broadcasts to (uploads, qubits).
        uploads: How often encoding, CNOT block and evolution are repeated. Each repetition has
            weights of its own.
        entanglement: `"ring"`, `"line"`, `"full"`, `"none"`, or (control, target) pairs.
        num_qubits: The width, for generators given as indexed text.

    Returns:
        The circuit. `θ` has one weight for each generator in each upload.

    Raises:
        InputError: If the generators cannot be read, there are more features than qubits, or
            `features`, `factors`, `uploads` or `entanglement` is not valid.
        LimitError: If the model has too many gates, or a generator is too wide to compile exactly.
        AccuracyError: If Qiskit cannot synthesise a generator's dense gates accurately.

    Examples:
        >>> model = lg.model_circuit(["XX", "ZI"], uploads=2, entanglement="line")
        >>> [parameter.name for parameter in model.parameters]
        ['x[0]', 'θ[0]', 'θ[1]', 'θ[2]', 'θ[3]']
        >>> model.count_ops()["ry"], model.count_ops()["cx"]
        (4, 2)
    """
    operators = as_generators(generators, num_qubits=num_qubits)
    width = operators[0].num_qubits
    uploads = whole_number("uploads", uploads)
    features = whole_number("features", features)
    if features > width:
        raise InputError(f"{features} features need as many qubits, but the model has {width}.")
    pairs = _pairs(entanglement, width)
    if uploads * (width + len(pairs) + len(operators)) > MAX_GATES:
        raise LimitError(
            f"With uploads={approximately(uploads)} and this entanglement on {width:,} qubits, the "
            f"model is past the limit of {MAX_GATES:,} gates."
        )
    scales = _factors(factors, uploads, width)
    inputs = ParameterVector("x", features)
    weights = ParameterVector("θ", uploads * len(operators))
    circuit = QuantumCircuit(width, name="model")
    for upload in range(uploads):
        for qubit, scale in enumerate(scales[upload].tolist()):
            feature = inputs[qubit % features]
            circuit.ry(feature if scale == 1 else scale * feature, qubit)
        for control, target in pairs:
            circuit.cx(control, target)
        for index, operator in enumerate(operators, upload * len(operators)):
            evolve(circuit, operator, weights[index], index)
    return circuit


def evolve(circuit: QuantumCircuit, generator: PauliSum, angle: Parameter, index: int) -> None:
    """Append exp(−i·angle·generator) on its own qubits, named by its index."""
    qubits = generator.qubits or (0,)
    circuit.append(evolution_gate(generator.restricted(qubits), angle, index), qubits, copy=False)


def _factors(factors: ArrayLike, uploads: int, width: int) -> Array:
    array = real_array("factors", factors)
    try:
        return np.broadcast_to(array, (uploads, width))
    except ValueError:
        raise InputError(
            f"factors has shape {array.shape}; give one number, one for each of the {width} "
            f"qubits, or an array of shape ({uploads}, {width})."
        ) from None


def _pairs(entanglement: str | Iterable[tuple[int, int]], width: int) -> list[tuple[int, int]]:
    if isinstance(entanglement, str):
        if entanglement not in _ENTANGLERS:
            raise InputError(
                f"Unknown entanglement {entanglement!r}; choose from {', '.join(_ENTANGLERS)}, "
                "or give (control, target) pairs."
            )
        return _ENTANGLERS[entanglement](width)
    pairs = list(entanglement) if isinstance(entanglement, Iterable) else [entanglement]
    for pair in pairs:
        if np.shape(pair) != (2,) or len(set(pair) & set(range(width))) != 2:
            raise InputError(f"entanglement has {pair}, which is not two qubits below {width}.")
    return [(int(control), int(target)) for control, target in pairs]
