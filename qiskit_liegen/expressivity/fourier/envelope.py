"""The frequencies that each input can have, from the gaps of the generators that it drives."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeAlias

from qiskit_liegen.circuits.ir import CircuitIR, Rotation
from qiskit_liegen.circuits.passes.blocks import commuting_blocks
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.operators.spectra.levels import sumset, symmetric
from qiskit_liegen.operators.spectra.spectrum import spectrum_of
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import InputError
from qiskit_liegen.support.limits import MAX_LEVELS

Block: TypeAlias = dict[int, PauliSum]
"""exp(−i Σ x_j G_j) with commuting G_j, as a map from an input's place j to G_j."""


class NonlinearError(InputError):
    """An angle is not linear in the inputs, so they have no finite frequency set."""


def input_blocks(ir: CircuitIR, columns: Sequence[int]) -> list[Block]:
    """Return the commuting blocks through which the inputs enter the circuit."""
    place = {column: j for j, column in enumerate(columns)}
    blocks = []
    for steps in commuting_blocks(
        ir.steps, lambda step: any(k in place for k in step.angle.derivatives) or None
    ):
        parts = defaultdict(list)
        for step in steps:
            if not isinstance(step, Rotation):
                continue
            for column, derivative in step.angle.derivatives.items():
                if column in place and derivative is None:
                    raise NonlinearError(
                        f"The angle {step.angle.expression} is not a fixed multiple of "
                        f"{ir.parameters[column]}, so that input has no finite frequency set. "
                        "Bind any weight that multiplies it, or use frequencies(circuit, "
                        "in_angles=True) for the frequencies in the angles themselves."
                    )
                if column in place and derivative is not None:
                    parts[place[column]].append(step.generator.traceless() * derivative)
        if parts:
            blocks.append({j: PauliSum.total(part, ir.num_qubits) for j, part in parts.items()})
    return blocks


def frequency_axes(blocks: Sequence[Block], count: int, *, limit: int = MAX_LEVELS) -> list[Array]:
    """Return each input's frequencies ≥ 0: the Minkowski sum of its generators' gap sets."""
    gap_sets: list[list[Array]] = [[] for _ in range(count)]
    for block in blocks:
        for j, generator in block.items():
            gap_sets[j] += [symmetric(spectrum_of(part).gaps) for part in generator.blocks()]
    axes = []
    for sets in gap_sets:
        total = sumset(sets, limit=2 * limit)
        axes.append(total[len(total) // 2 :].copy())
        axes[-1][0] = 0.0
    return axes
