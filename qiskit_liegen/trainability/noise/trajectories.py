"""A device's Pauli noise on any circuit, by drawing its errors at random.

A Pauli error can be pushed to the end of the circuit. A Clifford gate turns it into another Pauli
error, and a Pauli rotation that anticommutes with it has its angle negated. So a trajectory is the
circuit without noise, with some angles negated and some qubits flipped at the end. That is the
caller's own circuit if the compiled one has no other rotations, and then routing adds no work.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from qiskit.circuit import ParameterVector

from qiskit_liegen.circuits.angle import Angle
from qiskit_liegen.circuits.angle_map import AngleMap
from qiskit_liegen.circuits.ir import CircuitIR, Rotation, Step
from qiskit_liegen.circuits.passes.frame import Images, fixed_pieces
from qiskit_liegen.engines.choice import exact_engine
from qiskit_liegen.engines.engine import Outputs, Task
from qiskit_liegen.operators.pauli.strings import String, bits, mask_of, moved, unpack, x_and_z
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.budget import TimeBudget
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.trainability.monte_carlo.sampler import GRADIENT_POINTS, EngineSource
from qiskit_liegen.trainability.noise.channels import NoisyIR

_HALF_TURN = math.pi / 2
_COMMUTATION = np.array([[1, 1, 1, 1], [1, 1, -1, -1], [1, -1, 1, -1], [1, -1, -1, 1]])
"""1 where two letters commute. It turns a channel's factors into the chances of its errors."""


@dataclass(frozen=True, eq=False)
class _Carrier:
    """The circuit that is simulated in the place of the noisy one.

    Attributes:
        turning: Those of `steps` whose angle an error can negate.
        negates: For a rotation of the compiled circuit, the mask of those in `turning` that it is.
        ends: For each of its qubits, the compiled circuit's qubit that holds it at the end.
    """

    steps: list[Step]
    turning: list[Rotation]
    negates: dict[Step, int]
    observable: PauliSum
    ends: Sequence[int]

    @property
    def flips(self) -> list[String]:
        """The errors at the end that the observable can see: X under a Z, and Z under an X."""
        terms = self.observable.terms
        return [
            *dict.fromkeys((1 << qubit, 0) for _, z in terms for qubit in bits(z)),
            *dict.fromkeys((0, 1 << qubit) for x, _ in terms for qubit in bits(x)),
        ]


class Trajectories:
    """A `PointSource` that gives two independent trajectories for each point."""

    method = "trajectories"

    def __init__(
        self, ir: CircuitIR, noisy: NoisyIR, weights: Sequence[int], budget: TimeBudget
    ) -> None:
        carrier = _own_circuit(ir, noisy) or _compiled_circuit(noisy)
        self.angles = AngleMap(carrier.turning, len(ir.parameters), weights)
        self.flip_count = len(carrier.flips)
        self.chances, self.effects = _errors(noisy, carrier)
        self.wanted = np.flatnonzero(self.angles.is_wanted)
        task = Task(_with_free_angles(carrier), [carrier.observable], self.wanted.tolist())
        self.exact = EngineSource(exact_engine("auto", task, GRADIENT_POINTS, budget))

    def seconds(self, outputs: Outputs) -> float:
        """Return the estimated cost of one point."""
        drawing = seconds_per.ARRAY_ENTRY * len(self.chances)
        drawing += seconds_per.ARRAY_ENTRY * len(self.angles.rotations)
        return 2 * (self.exact.seconds(outputs) + drawing)

    def at(self, rows: Array, outputs: Outputs, rng: np.random.Generator) -> Array:
        """Return numbers shaped (rows, 2, outputs)."""
        rows = rows.repeat(2, axis=0)
        is_negated, is_flipped = np.hsplit(self._draw(len(rows), rng), [len(self.angles.rotations)])
        signs = np.where(is_negated, -1.0, 1.0)
        free = np.hstack([signs * self.angles.at(rows), _HALF_TURN * is_flipped])
        found = self.exact.at(free, outputs, rng)[:, 0]
        if Outputs.GRADIENTS in outputs:
            start = int(Outputs.VALUES in outputs)
            by_angle = np.zeros(signs.shape)
            by_angle[:, self.wanted] = found[:, start:]
            found = np.hstack([found[:, :start], self.angles.chain(signs * by_angle, rows)])
        return found.reshape(len(rows) // 2, 2, -1)

    def _draw(self, count: int, rng: np.random.Generator) -> Array:
        """Return, for each of some trajectories, which angles are negated and which flips made."""
        # Most gates do not err in any one trajectory, so draw those that do.
        hits = rng.binomial(count, [1 - chances[0] for chances in self.chances])
        totals = [0] * count
        for channel in np.flatnonzero(hits).tolist():
            chances = self.chances[channel]
            errors = chances.searchsorted(rng.uniform(chances[0], 1, hits[channel]), side="right")
            trajectories = rng.choice(count, hits[channel], replace=False)
            for trajectory, error in zip(trajectories.tolist(), errors.tolist(), strict=True):
                for place in bits(error):
                    totals[trajectory] ^= self.effects[channel][place]
        return unpack(totals, len(self.angles.rotations) + self.flip_count)


def _own_circuit(ir: CircuitIR, noisy: NoisyIR) -> _Carrier | None:
    """Return the caller's circuit, if its Pauli rotations are all that the compiled one has."""
    if noisy.slots is None:
        return None
    uses = Counter(slot for slots in noisy.slots.values() for slot in slots)
    rotations = [step for step in noisy.ir.steps if isinstance(step, Rotation)]
    has_repeated_slot = max(uses.values(), default=0) > 1
    if has_repeated_slot or not all(step.generator.terms_commute for step in ir.rotations):
        return None
    if any(step.is_fixed and _images(step) is None for step in rotations):
        return None
    steps: list[Step] = []
    for step in ir.steps:
        if isinstance(step, Rotation) and not step.is_fixed:  # Each term is one slot.
            terms = step.generator.traceless().terms
            steps += [Rotation(step.generator.subset([term]), step.angle) for term in terms]
        else:
            steps.append(step)
    negates = {step: mask_of(slots) for step, slots in noisy.slots.items()}
    own_qubits = {end: qubit for qubit, end in enumerate(noisy.ends)}
    observable = noisy.observable.placed(own_qubits, ir.num_qubits)
    return _Carrier(steps, ir.with_steps(steps).rotations, negates, observable, noisy.ends)


def _compiled_circuit(noisy: NoisyIR) -> _Carrier:
    steps = list(noisy.ir.steps)
    turning = [step for step in steps if not step.is_fixed or _images(step) is None]
    rotations = [s for s in turning if isinstance(s, Rotation) and len(s.generator.terms) == 1]
    if len(rotations) < len(turning):
        raise LimitError(
            "With noise, each gate must be a Clifford gate or made of Pauli rotations."
        )
    negates: dict[Step, int] = {step: 1 << place for place, step in enumerate(turning)}
    return _Carrier(steps, rotations, negates, noisy.observable, range(noisy.ir.num_qubits))


def _images(step: Step) -> list[Images] | None:
    """Return a constant step as Clifford gates, or None if it is not one."""
    pieces = list(fixed_pieces(step, step.support.bit_length()))
    cliffords = [piece for piece in pieces if not isinstance(piece, Rotation)]
    return cliffords if len(cliffords) == len(pieces) else None


def _with_free_angles(carrier: _Carrier) -> CircuitIR:
    """Give each angle that can be negated a parameter of its own, and then each flip."""
    width = carrier.observable.num_qubits
    columns = {step: column for column, step in enumerate(carrier.turning)}
    steps = [
        replace(step, angle=Angle({columns[step]: 1.0}))
        if isinstance(step, Rotation) and step in columns
        else step
        for step in carrier.steps
    ]
    for column, flip in enumerate(carrier.flips, len(columns)):
        steps.append(Rotation(PauliSum({flip: 1.0}, width), Angle({column: 1.0})))
    parameters = ParameterVector("angle", len(columns) + len(carrier.flips))
    return CircuitIR(width, tuple(parameters), tuple(steps))


def _errors(noisy: NoisyIR, carrier: _Carrier) -> tuple[list[Array], list[list[int]]]:
    """Return each channel's cumulative chances, and what X and Z on each of its qubits do.

    An effect is a mask of the carrier's angles and then its flips. An error sets one if it
    anticommutes with its string. Going backwards, `having[P]` marks the strings with the letter P.
    """
    having: dict[String, int] = defaultdict(int)
    for place, (x, z) in enumerate(carrier.flips, len(carrier.turning)):
        having[moved((z, x), carrier.ends)] |= 1 << place
    chances, effects = [], []
    for step in reversed(noisy.ir.steps):
        if step in noisy.channels:
            qubits, factors = noisy.channels[step]
            chances.append(_cumulative_chances(factors))
            effects.append([having[letter] for q in qubits for letter in reversed(x_and_z(q))])
        if isinstance(step, Rotation) and step in carrier.negates:
            (string,) = step.generator.terms
            for letter in _letters(string):
                having[letter] ^= carrier.negates[step]
            continue
        for images in reversed(_images(step) or []):
            before = {source: having.pop(source, 0) for source in images}
            for source, (image, _) in images.items():
                for letter in _letters(image):
                    having[letter] ^= before[source]
    return chances, effects


def _letters(string: String) -> list[String]:
    """Return the single X and Z whose product is a string."""
    return [(1 << q, 0) for q in bits(string[0])] + [(0, 1 << q) for q in bits(string[1])]


def _cumulative_chances(factors: Array) -> Array:
    """Return the running sum of the chances of a channel's errors.

    Bit 2j of an error says X on the channel's qubit j, and bit 2j + 1 says Z.
    """
    transform = reduce(np.kron, [_COMMUTATION] * factors.ndim)
    chances = (transform @ factors.T.ravel()).clip(0).cumsum()
    normalised: Array = chances / chances[-1]
    return normalised
