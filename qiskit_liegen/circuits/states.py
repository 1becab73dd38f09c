"""Initial states, and the one-qubit gates at a circuit's start that make a product state."""

from collections import defaultdict
from collections.abc import Container, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qiskit_liegen.circuits.from_qiskit.loading import StateGate
from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.ir import CircuitIR, FixedGate, Rotation, Step
from qiskit_liegen.circuits.synthesis.writing import written_circuit
from qiskit_liegen.operators.pauli.letters import LETTER_MATRICES
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import InputError

StateLike: TypeAlias = str | QuantumCircuit | ArrayLike | None

_GATES_FOR = {"0": "", "1": "x", "+": "h", "-": "xh", "r": "hs", "l": "xhs"}

_NORM_TOLERANCE = 1e-8
_SINGLE_NORM_TOLERANCE = 1e-5
"""How far a vector's norm may lie from 1, in double and in single precision."""

_BLOCH_ROUND_OFF = 1e-15
"""A smaller entry of a Bloch vector is round-off, as cos(π/2) is, and is made exactly 0."""


def state_circuit(label: str) -> QuantumCircuit:
    """Return the gates that prepare a label such as "++0", in which qubit 0 comes last."""
    if not label or not set(label) <= _GATES_FOR.keys():
        raise InputError(f"The state {label!r} is not a label of the letters 0 1 + - r l.")
    circuit = QuantumCircuit(len(label))
    for qubit, letter in enumerate(reversed(label)):
        for name in _GATES_FOR[letter]:
            getattr(circuit, name)(qubit)
    return circuit


def read_state(state: StateLike, num_qubits: int | None, *, phases: bool = False) -> CircuitIR:
    """Return the circuit IR that prepares a label, circuit or vector. A width of None is any."""
    if state is None and num_qubits is not None:
        return CircuitIR(num_qubits, (), ())
    if isinstance(state, str):
        state = state_circuit(state)
    elif not isinstance(state, QuantumCircuit):
        gate = StateGate(_as_vector(state))
        loading = QuantumCircuit(gate.num_qubits)
        loading.append(gate, loading.qubits, copy=False)
        state = loading
    ir = read_circuit(state, phases=phases)
    if ir.parameters:
        raise InputError("The state's circuit has unbound parameters; bind them.")
    if num_qubits not in (None, ir.num_qubits):
        raise InputError(f"The state has width {ir.num_qubits}, but {num_qubits} is expected.")
    return ir


def _as_vector(state: Any) -> Array:
    try:
        given = np.asarray(state)
        vector = given.astype(complex)
    except (TypeError, ValueError):
        vector = given = np.zeros(0)
    if vector.ndim != 1 or len(vector) < 2 or len(vector).bit_count() != 1:
        raise InputError(
            "A state is a label such as '++0', a circuit, or a vector of 2ⁿ amplitudes, and not "
            f"{state!r:.60}."
        )
    norm = np.linalg.norm(vector)
    is_single = given.dtype in (np.float32, np.complex64)
    if not abs(norm - 1) <= (_SINGLE_NORM_TOLERANCE if is_single else _NORM_TOLERANCE):
        raise InputError(f"The state's vector has the norm {norm:.9g}; divide it by that.")
    normalised: Array = vector / norm
    return normalised


def state_before(ir: CircuitIR, state: StateLike, *, phases: bool = False) -> CircuitIR:
    """Read the initial state of a circuit, unless the circuit would erase it."""
    initial = read_state(state, ir.num_qubits, phases=phases)
    used = {qubit for step in initial.gates for qubit in step.qubits}
    used.update(initial.amplitudes.qubits if initial.amplitudes else ())
    if erased := ir.reset_qubits & used:
        raise InputError(
            f"The circuit resets or initialises qubit {min(erased)}, which would erase the state "
            "that is given; leave out one of the two."
        )
    return initial


def with_state(ir: CircuitIR, state: CircuitIR) -> CircuitIR:
    """Return the circuit that prepares an initial state from |0…0⟩, and then acts as `ir` does."""
    if not state.gates and state.amplitudes is None:
        return ir
    source = None
    if ir.source is not None and state.source is not None:
        preparation = state.source.remove_final_measurements(inplace=False)
        source = ir.source.compose(preparation, ir.source.qubits, front=True)
    if ir.amplitudes and ir.amplitudes.entries:  # An encoding has qubits of its own.
        return replace(ir, gates=state.steps + ir.gates, source=source)
    return replace(ir, gates=state.gates + ir.steps, amplitudes=state.amplitudes, source=source)


def read_with_state(
    circuit: QuantumCircuit, state: StateLike, *, phases: bool = False
) -> CircuitIR:
    """Read a circuit together with its initial state."""
    ir = read_circuit(circuit, phases=phases)
    return with_state(ir, state_before(ir, state, phases=phases))


def followed_by(ir: CircuitIR, steps: Sequence[Step]) -> CircuitIR:
    """Return a circuit with some fixed steps after it."""
    source = ir.source
    if source is not None:
        ending = written_circuit(ir.with_steps(steps))
        source = source.remove_final_measurements(inplace=False).compose(ending)
    return replace(ir, gates=(*ir.gates, *steps), source=source)


@dataclass(frozen=True, eq=False)
class ProductState:
    """For each qubit, the one-qubit steps that act on it before anything else does."""

    num_qubits: int
    steps: dict[int, list[Step]]

    @classmethod
    def split(
        cls, ir: CircuitIR, columns: Container[int] = ()
    ) -> tuple["ProductState", list[Step]]:
        """Return the initial product state, which may depend on these parameters, and the rest."""
        own: dict[int, list[Step]] = defaultdict(list)
        rest = []
        entangled: set[int] = set()
        for step in ir.steps:
            pieces: Sequence[Step] = [step]
            is_unentangled = not entangled.intersection(step.qubits)
            if is_unentangled and isinstance(step, Rotation):
                is_one_piece = len(step.qubits) == 1 and not step.generator.identity_part
                if not is_one_piece:
                    pieces = [Rotation(block, step.angle) for block in step.generator.blocks()]
            is_local = is_unentangled and all(len(piece.qubits) == 1 for piece in pieces)
            own_columns = step.angle.derivatives if isinstance(step, Rotation) else ()
            if is_local and all(column in columns for column in own_columns):
                for piece in pieces:
                    own[piece.qubits[0]].append(piece)
            else:
                rest.append(step)
                entangled.update(step.qubits)
        return cls(ir.num_qubits, dict(own)), rest

    @property
    def columns(self) -> list[int]:
        """The parameters that the state depends on."""
        return sorted({column for step in self.rotations for column in step.angle.derivatives})

    def mark(self, qubit: int) -> Hashable:
        """Return a key that qubits share only if they are always in the same state."""
        return tuple(
            step.matrix.tobytes()
            if isinstance(step, FixedGate)
            else (step.generator.restricted(), repr(step.angle))
            for step in self.steps.get(qubit, [])
        )

    @property
    def rotations(self) -> list[Rotation]:
        """The rotations, qubit by qubit and in the order in which they act."""
        return [s for steps in self.steps.values() for s in steps if isinstance(s, Rotation)]

    def states(self, rows: Array) -> Array:
        """Return each qubit's two amplitudes, shaped (qubits, rows, 2)."""
        states = np.zeros((self.num_qubits, len(rows), 2), complex)
        states[..., 0] = 1
        for qubit, steps in self.steps.items():
            for step in steps:
                states[qubit] = applied(step, rows, states[qubit])
        return states

    def bloch(self, rows: Array) -> Array:
        """Return ⟨I⟩, ⟨X⟩, ⟨Z⟩ and ⟨Y⟩, shaped (rows, qubits, 4)."""
        up, down = self.states(rows).T
        cross = 2 * up.conj() * down
        vectors = np.stack(
            [np.ones(up.shape), cross.real, abs(up) ** 2 - abs(down) ** 2, cross.imag], axis=-1
        )
        return np.where(np.abs(vectors) < _BLOCH_ROUND_OFF, 0.0, vectors)

    def derivatives(self, rows: Array, by_bloch: Array) -> Array:
        """Turn a gradient in the entries of `bloch` into one in the angles of `rotations`.

        On each qubit they are the coefficients of an observable, so this is the adjoint method.
        """
        found = []
        states = self.states(rows)
        for qubit, steps in self.steps.items():
            state, own = states[qubit], []
            costate = np.einsum("rk,kij,rj->ri", by_bloch[:, qubit], LETTER_MATRICES, state)
            for step in reversed(steps):
                if isinstance(step, Rotation):
                    turned = state @ step.generator.restricted().matrix().T
                    own.append(2 * (costate.conj() * turned).sum(axis=1).imag)
                state, costate = applied(step.inverse(), rows, np.stack([state, costate]))
            found += reversed(own)
        return np.reshape(found, (len(found), len(rows))).T


def applied(step: Step, rows: Array, states: Array) -> Array:
    """Apply a traceless one-qubit step to states shaped (…, rows, 2)."""
    if isinstance(step, FixedGate):
        return states @ step.matrix.T
    # G/‖G‖ squares to 1, so exp(−iaG) = cos(a‖G‖) − i·sin(a‖G‖)·G/‖G‖.
    size = step.generator.norm
    phases = size * step.angle.at(rows)[:, None]
    turned = states @ step.generator.restricted().matrix().T / size
    rotated: Array = np.cos(phases) * states - 1j * np.sin(phases) * turned
    return rotated


def product_expectations(bloch: Array, letters: Array) -> Array:
    """Return ⟨P⟩ for rows of letters in each product state, shaped (strings, states)."""
    values = np.ones((len(letters), len(bloch)))
    for qubit in np.flatnonzero(letters.any(axis=0)):
        values *= bloch[:, qubit].T[letters[:, qubit]]
    return values


def product_derivatives(bloch: Array, letters: Array, coefficients: Array) -> Array:
    """Return the gradient of Σ c⟨P⟩ in the entries of `bloch`, for c shaped (strings, states)."""
    factors = [bloch[:, qubit].T[column] for qubit, column in enumerate(letters.T)]
    # One factor's partial derivative is the product of those before it and those beyond it.
    up_to = list(accumulate(factors[:-1], np.multiply, initial=coefficients))
    derivatives, beyond = np.zeros(bloch.shape), np.ones(coefficients.shape)
    for qubit in reversed(range(len(factors))):
        has_letter = letters[:, qubit] == np.arange(4)[:, None]
        derivatives[:, qubit] = (has_letter @ (up_to[qubit] * beyond)).T
        beyond *= factors[qubit]
    return derivatives
