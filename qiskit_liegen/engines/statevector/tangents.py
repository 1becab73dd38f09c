"""A circuit that acts on many states at once, and gives the states' own derivatives.

A rotation exp(−iaG) adds −i·(∂a)·Gψ to the derivative of the state ψ just after it. Later gates act
on that derivative as on any state, so derivatives are just further rows of the same sweep.
"""

from collections.abc import Sequence

import numpy as np

from qiskit_liegen.circuits.angle_map import AngleMap
from qiskit_liegen.circuits.ir import CircuitIR, FixedGate, Rotation
from qiskit_liegen.circuits.passes.generic import parameter_units
from qiskit_liegen.engines.statevector.listed import SparseOperator
from qiskit_liegen.engines.statevector.sector import MAX_SECTOR_QUBITS, Sector
from qiskit_liegen.engines.statevector.sweep import Sweep
from qiskit_liegen.operators.pauli.flips import flips_of
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import LimitError


class TangentSimulator:
    """A circuit IR on the basis states that it reaches from some initial ones. States are rows.

    Attributes:
        states: The basis state that each column stands for, after the last step. Before the first
            step, the leading columns stand for `first`.
    """

    def __init__(self, ir: CircuitIR, most_states: int, first: Array | None = None) -> None:
        if ir.num_qubits > MAX_SECTOR_QUBITS:
            raise LimitError(f"Basis states are listed on at most {MAX_SECTOR_QUBITS} qubits.")
        self.ir = ir
        self.sector = Sector(most_states, first)
        self.rotations = [step for step in ir.steps if isinstance(step, Rotation)]
        self.angles = AngleMap(self.rotations, len(ir.parameters))
        self._generators: dict[int, tuple[int, SparseOperator]] = {}
        """After so many operations: the rotation that has just ended, and its generator."""
        column = 0
        for step in ir.steps:
            if isinstance(step, FixedGate):
                self.sector.fixed(step)
                continue
            generator = step.generator.traceless()
            before = len(self.sector.operations)
            self.sector.rotation(generator, column)
            if not step.is_fixed and len(self.sector.operations) > before:
                matrix = SparseOperator(self.sector.matrix(flips_of(generator)))
                self._generators[len(self.sector.operations)] = column, matrix
            column += 1
        self.states = self.sector.states
        self.operations = self.sector.operations

    def seconds(self, rows: int) -> float:
        """Return the estimated cost of taking so many states through the circuit."""
        updates = sum(operation.updates for operation in self.operations) + len(self.states)
        overhead = seconds_per.ARRAY_OPERATION * len(self.operations)
        return seconds_per.AMPLITUDE * updates * rows + overhead

    def rates(self, rows: Array) -> Array:
        """Return how fast each parameter turns the state near these rows, or 1 if it does not."""
        return parameter_units(self.ir, rows)

    def zero_state(self) -> Array:
        """Return one row, which is the first basis state."""
        return np.eye(1, len(self.states), dtype=complex)

    def forwards(self, states: Array, rows: Array) -> Array:
        """Return each state after the circuit with its own row of parameters."""
        sweep = self._sweep(states, rows)
        for operation in self.operations:
            operation.apply(sweep, undo=False)
        return sweep.state

    def backwards(
        self, states: Array, tangents: Array, rows: Array, moves: Array
    ) -> tuple[Array, Array]:
        """Undo the circuit: ψ → U†ψ and δ → U†δ + U†(∂U)U†ψ, with ∂ along each row of `moves`."""
        sweep = self._sweep(states, rows)
        sweep.costate = tangents.copy()
        sweep.derivatives = np.zeros(sweep.angles.shape)
        for done in range(len(self.operations), 0, -1):
            if done in self._generators:
                column, generator = self._generators[done]
                angle = self.rotations[column].angle
                rates = sum(angle.derivative(k, rows) * moves[:, k] for k in angle.derivatives)
                sweep.costate -= 1j * np.reshape(rates, (-1, 1)) * generator.times(sweep.state)
            self.operations[done - 1].apply(sweep, undo=True)
        return sweep.state, sweep.costate

    def derivatives(self, row: Array, wrt: Sequence[int]) -> tuple[Array, Array]:
        """Return the final state from the first basis state, and a row ∂ψ for each of `wrt`."""
        wanted = set(wrt)
        used = (k for step in self.rotations for k in step.angle.derivatives if k in wanted)
        # Rows come in order of first use, so that those which are still zero can be left out.
        places = {column: 1 + k for k, column in enumerate(dict.fromkeys([*used, *wrt]))}
        whole = np.zeros((1 + len(places), len(self.states)), complex)
        whole[0, 0] = 1
        count = 1
        sweep = self._sweep(whole[:1], row[None])
        angles = sweep.angles.repeat(len(whole), axis=0)
        for done, operation in enumerate(self.operations, 1):
            sweep.angles, sweep.state = angles[:count], whole[:count]
            operation.apply(sweep, undo=False)
            if sweep.state.base is not whole:  # The operation did not work in place.
                whole[:count] = sweep.state
            if done in self._generators:
                column, generator = self._generators[done]
                angle = self.rotations[column].angle
                turned = -1j * generator.times(whole[:1])[0]
                for k in wanted.intersection(angle.derivatives):
                    whole[places[k]] += angle.derivative(k, row[None])[0] * turned
                    count = max(count, places[k] + 1)
        return whole[0], whole[[places[column] for column in wrt]]

    def _sweep(self, states: Array, rows: Array) -> Sweep:
        return Sweep.forwards(self.angles.at(rows), np.array(states, complex, order="C"))
