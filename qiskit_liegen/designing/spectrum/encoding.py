"""The circuit and the observables that give a sum of lines exactly.

After RY(θ) on |0⟩, ⟨Z + iX⟩ = e^(iθ). So one qubit with θ = ω·x carries a line, and a product of
Z ± iX over several qubits carries a sum or difference of their frequencies.

If that takes too many qubits, k of them become an address in uniform superposition. Each of the
others then turns by another angle for each address, and so carries 2ᵏ lines, with 2ᵏ rotations and
as many CX gates (Möttönen et al., arXiv:quant-ph/0407010).
"""

import math
from collections import defaultdict
from itertools import product

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterExpression, ParameterVector
from qiskit.quantum_info import SparsePauliOp

from qiskit_liegen.support.arguments import Array

_MOST_IN_A_SUM = 4
"""A line is a sum of at most this many rotations, since each doubles its Pauli strings."""

Terms = dict[tuple[str, tuple[int, ...]], Array]
"""For each Pauli string, as letters and their qubits, its coefficient in each observable."""


def most_lines(qubits: int) -> int:
    """Return the number of unrelated lines that `qubits` qubits can carry."""
    return 1 << min(qubits - 1, 20)


def fits_on(multiples: Array, unrelated: int, qubits: int) -> bool:
    """Return whether `qubits` qubits can carry some lines, and further unrelated ones."""
    if len(multiples) + unrelated <= most_lines(qubits):
        return True
    return len(shared_rotations(multiples)[0]) + unrelated <= qubits


def shared_rotations(multiples: Array) -> tuple[list[int], Array]:
    """Choose few lines as rotations, so that every line is a sum or a difference of some.

    Each choice is the line that brings the most others within reach. For the harmonics 1 to 13
    that gives 1, 3 and 9.

    Args:
        multiples: A row for each line, with its multiples of some independent frequencies.

    Returns:
        The chosen lines, and a row for each line with the sign of each rotation in it.
    """
    count = len(multiples)
    # Whole multiples of random integers are equal only if the combinations are.
    rng = np.random.default_rng(0)
    marks = [int(rng.integers(2**30)) for _ in multiples.T]
    keys = [
        sum(round(6**6 * own) * mark for own, mark in zip(row, marks, strict=True))
        for row in multiples
    ]
    is_related = (np.count_nonzero(multiples, axis=0) > 1) @ (multiples != 0).T
    chosen = [int(line) for line in np.flatnonzero(~is_related)]
    sums: dict[int, dict[int, int]] = {0: {}}
    while missing := [k for k in range(count) if is_related[k] and keys[k] not in sums]:
        short = {key: signs for key, signs in sums.items() if len(signs) < _MOST_IN_A_SUM}
        line = max(
            missing,
            key=lambda new: sum(
                keys[k] - keys[new] in short or keys[k] + keys[new] in short for k in missing
            ),
        )
        for (key, signs), sign in product(short.items(), (1, -1)):
            sums.setdefault(key + sign * keys[line], signs | {len(chosen): sign})
        chosen.append(line)
    table = np.zeros((count, len(chosen)), int)
    for line in range(count):
        signs = sums[keys[line]] if is_related[line] else {chosen.index(line): 1}
        table[line, list(signs)] = list(signs.values())
    return chosen, table


def encode(
    frequencies: Array, multiples: Array, amplitudes: Array, biases: Array, max_qubits: int
) -> tuple[QuantumCircuit, list[SparsePauliOp], Array]:
    """Return a circuit, observables and weights whose values are biases + Re Σ a·e^(iω·x).

    Args:
        frequencies: A row ω for each line.
        multiples: How the lines are related, as for `shared_rotations`.
        amplitudes: A row of complex a for each line, with a column for each output.
        biases: Each output's constant.
        max_qubits: The most qubits, which must be enough by `fits_on`.
    """
    if not len(frequencies):  # A circuit needs a qubit, and a fit a weight.
        frequencies, multiples = np.zeros((1, frequencies.shape[1])), np.eye(1)
        amplitudes = np.zeros((1, len(biases)))
    chosen, signs = shared_rotations(multiples)
    address = 0
    if len(chosen) > max_qubits:
        chosen, signs = list(range(len(frequencies))), np.eye(len(frequencies), dtype=int)
        while (max_qubits - address) << address < len(chosen):
            address += 1
    # With these phases, the first output needs only Z for a line that has a rotation of its own.
    phases = np.angle(amplitudes[chosen, 0])
    amplitudes = amplitudes * np.exp(-1j * signs @ phases)[:, None]
    angles = np.column_stack([frequencies[chosen], phases])
    circuit, weights = _circuit(angles, address)
    terms: Terms = defaultdict(lambda: np.zeros(len(biases)))
    for own_signs, amplitude in zip(signs, amplitudes, strict=True):
        _add_line(terms, own_signs, amplitude, address)
    observables = []
    for output, bias in enumerate(biases):
        least = 1e-14 * np.abs(amplitudes[:, output]).max()
        kept = [(*string, own[output]) for string, own in terms.items() if abs(own[output]) > least]
        observables.append(
            SparsePauliOp.from_sparse_list([("", (), bias), *kept], circuit.num_qubits)
        )
    return circuit, observables, weights


def _circuit(angles: Array, address: int) -> tuple[QuantumCircuit, Array]:
    """Return the circuit and its weights, for rows of a frequency and then a phase."""
    size = 1 << address
    carriers = math.ceil(len(angles) / size)
    angles = np.pad(angles, ((0, carriers * size - len(angles)), (0, 0)))
    gray = [step ^ (step >> 1) for step in range(size)]
    walsh = np.array([[(-1) ** (code & own).bit_count() for own in range(size)] for code in gray])
    gates = (walsh @ angles.reshape(carriers, size, -1) / size).reshape(len(angles), -1)
    inputs, weights = ParameterVector("x", angles.shape[1] - 1), ParameterVector("θ", len(gates))
    unused = ~gates[:, :-1].any(axis=0)
    circuit = QuantumCircuit(address + carriers, name="design")
    for qubit in range(address):
        circuit.h(qubit)
    for step, carrier in product(range(size), range(carriers)):
        gate = carrier * size + step
        angle: ParameterExpression = weights[gate]
        # A feature that no line uses is still an input, with the factor 0 in the first gate.
        for feature in np.flatnonzero((gates[gate, :-1] != 0) | (unused & (gate == 0))):
            angle = angle + float(gates[gate, feature]) * inputs[feature]
        circuit.ry(angle, address + carrier)
        if address:
            circuit.cx((gray[step] ^ gray[(step + 1) % size]).bit_length() - 1, address + carrier)
    return circuit, gates[:, -1]


def _add_line(terms: Terms, signs: Array, amplitude: Array, address: int) -> None:
    """Add the real part of amplitude·Π(Z ± iX), times the projector on the line's address."""
    rotations = np.flatnonzero(signs).tolist()
    carriers = [address + (rotation >> address) for rotation in rotations]
    for letters in product("ZX", repeat=len(rotations)):
        factor = math.prod(
            1j * signs[k] for k, own in zip(rotations, letters, strict=True) if own == "X"
        )
        for subset in range(1 << address):
            controls = [qubit for qubit in range(address) if subset >> qubit & 1]
            sign = (-1) ** (subset & rotations[0]).bit_count()
            string = "Z" * len(controls) + "".join(letters), (*controls, *carriers)
            terms[string] += sign * (factor * amplitude).real
