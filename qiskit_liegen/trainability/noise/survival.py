"""Whether any signal survives a device's noise, from its error rates and without a simulation.

The observable is taken backwards through the compiled circuit as random Pauli paths, and each
channel shrinks a path by the factor for its letters there. A longer string meets more errors, so
paths that start as one letter stand for the best that any observable can do.
"""

import math
from collections.abc import Hashable

import numpy as np

from qiskit_liegen.circuits.ir import Rotation, Step
from qiskit_liegen.circuits.passes.frame import fixed_pieces
from qiskit_liegen.operators.pauli.strings import interleaved_bits
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.trainability.ensemble import Ensemble
from qiskit_liegen.trainability.noise.channels import NoisyIR
from qiskit_liegen.trainability.pauli_paths.walk import Mix, mix_of
from qiskit_liegen.trainability.results import MOST_SHOTS

LOST_SIGNAL = MOST_SHOTS**-0.5
"""The shots that resolve a derivative are at least one over the square of the surviving share."""

_PATHS_FOR_A_LETTER = 32
_MOST_PATHS = 4000
"""A wider circuit has so many paths that it is left to the simulation of its light cones."""


def is_lost_in_noise(noisy: NoisyIR, ensemble: Ensemble) -> bool:
    """Return whether the noise leaves less than `LOST_SIGNAL` of every Pauli letter."""
    if math.exp(-noisy.errors_in_a_shot) > LOST_SIGNAL:  # So many shots have no error at all.
        return False
    qubits = sorted({qubit for own, _ in noisy.channels.values() for qubit in own})
    if 3 * len(qubits) * _PATHS_FOR_A_LETTER > _MOST_PATHS:
        return False
    rng = np.random.default_rng(0)
    factors = _path_factors(noisy, qubits, ensemble.draw(_PATHS_FOR_A_LETTER, rng), rng)
    return bool((factors**2).mean(axis=1).max() < LOST_SIGNAL**2)


def _path_factors(
    noisy: NoisyIR, qubits: list[int], rows: Array, rng: np.random.Generator
) -> Array:
    """Return what the noise multiplies each path by, shaped (starting letters, rows)."""
    width = noisy.ir.num_qubits
    factors = np.ones((3 * len(qubits), len(rows)))
    planes = np.zeros((2 * width, *factors.shape), np.int8)  # The X and Z bits of each qubit.
    for place, qubit in enumerate(qubits):
        planes[2 * qubit, [3 * place, 3 * place + 2]] = 1
        planes[2 * qubit + 1, [3 * place + 1, 3 * place + 2]] = 1
    known: dict[Hashable, list[Mix | Rotation]] = {}
    for step in reversed(noisy.ir.steps):
        if step in noisy.channels:
            own, table = noisy.channels[step]
            factors *= table[tuple(planes[2 * q] + 2 * planes[2 * q + 1] for q in own)]
        for piece in reversed(_pieces(step, width, known)):
            if isinstance(piece, Rotation):
                _branch(planes, piece, rows, rng)
            elif piece.sources:
                mixed = [np.bitwise_xor.reduce(planes[bits]) for bits in piece.sources.values()]
                planes[list(piece.sources)] = mixed
    return factors


def _pieces(
    step: Step, width: int, known: dict[Hashable, list[Mix | Rotation]]
) -> list[Mix | Rotation]:
    """Return a step as Clifford gates and rotations. Equal fixed steps are worked out once."""
    if isinstance(step, Rotation) and not step.is_fixed:
        return [step]
    key: Hashable
    if isinstance(step, Rotation):
        key = step.generator, step.angle.offset
    else:
        key = step.kind or step, step.qubits
    if key not in known:
        pieces = fixed_pieces(step, width)
        known[key] = [own if isinstance(own, Rotation) else mix_of(own) for own in pieces]
    return known[key]


def _branch(planes: Array, step: Rotation, rows: Array, rng: np.random.Generator) -> None:
    """Multiply an anticommuting path by the generator, with the chance sin² of the turn."""
    for (x, z), coefficient in step.generator.traceless().terms.items():
        anticommutes = np.bitwise_xor.reduce(planes[interleaved_bits((z, x))])
        chance = np.sin(2 * coefficient * step.angle.at(rows)) ** 2
        planes[interleaved_bits((x, z))] ^= anticommutes & (rng.random(planes.shape[1:]) < chance)
