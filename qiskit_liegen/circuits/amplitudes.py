"""A state that is given by its amplitudes, and the rotations that prepare it.

The statevector engine loads the amplitudes as they are. Everything else gets the rotations of
Möttönen et al. (2004, arXiv:quant-ph/0407010): each qubit, from the highest down, is rotated by an
angle that depends on the bits above it. Such a multiplexed rotation is one rotation for each string
of Z on those bits, and their angles are the Walsh transform of its own.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qiskit_liegen.circuits.angle import Angle, DomainError
from qiskit_liegen.operators.pauli.strings import bits, mask_of
from qiskit_liegen.operators.pauli.sums import ROUND_OFF, PauliSum
from qiskit_liegen.operators.spectra.commuting import walsh_transform
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import InputError, LimitError
from qiskit_liegen.support.limits import MAX_ENCODED_QUBITS, MAX_SYNTHESISED_STATE_QUBITS

Turn = tuple[PauliSum, Angle]
"""A generator and its angle."""


@dataclass(frozen=True, eq=False)
class Amplitudes:
    """A state on some qubits, of which the first is the lowest bit of an amplitude's index.

    Attributes:
        vector: The amplitudes, if they are constant.
        entries: Otherwise, real functions of the parameters, which are normalised. That is
            amplitude encoding.
    """

    qubits: tuple[int, ...]
    vector: Array | None = None
    entries: tuple[Angle, ...] = ()

    @cached_property
    def entries_digest(self) -> str:
        """A hash of the entries, in their order."""
        return hashlib.sha256(repr([entry.key for entry in self.entries]).encode()).hexdigest()

    def at(self, rows: Array) -> Array:
        """Return the normalised amplitudes for each row of parameter values."""
        if self.vector is not None:
            return np.broadcast_to(self.vector, (len(rows), len(self.vector)))
        entries = self.unnormalised(rows)
        normalised: Array = entries / np.linalg.norm(entries, axis=1, keepdims=True)
        return normalised

    def unnormalised(self, rows: Array) -> Array:
        """Return the entries for each row, scaled so that their squares cannot overflow."""
        return self._scaled(rows)[0]

    def chain(self, by_amplitude: Array, rows: Array, wrt: Sequence[int]) -> Array:
        """Turn a gradient in the normalised amplitudes into one in some parameters."""
        entries, scales = self._scaled(rows)
        norms = np.linalg.norm(entries, axis=1, keepdims=True)
        along = (by_amplitude * entries).sum(axis=1, keepdims=True) * entries / norms**2
        by_entry = (by_amplitude - along) / (norms * scales)
        by_parameter = np.zeros(rows.shape)
        for index, entry in enumerate(self.entries):
            for column in entry.derivatives:
                by_parameter[:, column] += by_entry[:, index] * entry.derivative(column, rows)
        return by_parameter[:, list(wrt)]

    @property
    def columns(self) -> list[int]:
        """The parameters that the state depends on."""
        return sorted({column for entry in self.entries for column in entry.derivatives})

    def turns(self, width: int) -> list[Turn]:
        """Return the rotations that take |0…0⟩ to the state, global phase included."""
        most = MAX_ENCODED_QUBITS if self.vector is None else MAX_SYNTHESISED_STATE_QUBITS
        if len(self.qubits) > most:
            raise LimitError(
                f"Amplitudes on {len(self.qubits)} qubits take about 2^{len(self.qubits)} gates, "
                f"and only the statevector engine takes more than {most} such qubits."
            )
        if self.vector is None:
            return list(self._encoding(width))
        return [*self._magnitudes(self.vector, width), *self._phases(self.vector, width)]

    def _scaled(self, rows: Array) -> tuple[Array, Array]:
        entries = np.transpose([entry.at(rows) for entry in self.entries])
        scales = np.abs(entries).max(axis=1, keepdims=True)
        if not scales.all():
            raise DomainError("A row of amplitude-encoded data is all zero, which is no state.")
        return entries / scales, scales

    def _encoding(self, width: int) -> Iterator[Turn]:
        derivatives = dict.fromkeys(self.columns)
        for level in reversed(range(len(self.qubits))):
            for mask in range(1 << (len(self.qubits) - level - 1)):
                angle = Angle(derivatives, expression=EncodingAngle(self, level, mask))
                yield self._generator(level, mask, width), angle

    def _magnitudes(self, vector: Array, width: int) -> Iterator[Turn]:
        """Yield the rotations about Y. Real amplitudes get their signs from them too."""
        sizes = np.abs(vector) if vector.imag.any() else vector.real
        for level in reversed(range(len(self.qubits))):
            low, high = _branches(sizes[None], level)[:, 0]
            angles, is_reached = np.arctan2(high, low), np.hypot(low, high) > ROUND_OFF
            # Any angle will do where no amplitude is, so a product state needs no controls.
            angles[~is_reached] = angles[is_reached][0]
            for mask, angle in _walsh_terms(angles):
                yield self._generator(level, mask, width), Angle(offset=angle)

    def _phases(self, vector: Array, width: int) -> Iterator[Turn]:
        if not vector.imag.any():
            return
        phases, is_reached = np.angle(vector), np.abs(vector) > ROUND_OFF
        phases[~is_reached] = phases[is_reached][0]
        for mask, angle in _walsh_terms(-phases):
            string = 0, mask_of(self.qubits[bit] for bit in bits(mask))
            yield PauliSum({string: 1.0}, width), Angle(offset=angle)

    def _generator(self, level: int, mask: int, width: int) -> PauliSum:
        """Return Y on the qubit of this level, times Z on those above it that the mask has."""
        target = 1 << self.qubits[level]
        controls = mask_of(self.qubits[level + 1 + bit] for bit in bits(mask))
        return PauliSum({(target, target | controls): 1.0}, width)


def _branches(entries: Array, level: int) -> Array:
    """Return the amplitudes for a bit of 0 and of 1, shaped (2, rows, values of the bits above)."""
    grouped = np.moveaxis(entries.reshape(len(entries), -1, 2, 1 << level), 2, 0)
    return grouped[..., 0] if level == 0 else np.linalg.norm(grouped, axis=-1)


def _walsh_terms(angles: Array) -> Iterator[tuple[int, float]]:
    coefficients = walsh_transform(angles) / len(angles)
    for mask in np.flatnonzero(np.abs(coefficients) > ROUND_OFF).tolist():
        yield mask, float(coefficients[mask])


@dataclass(frozen=True, eq=False)
class EncodingAngle:
    """The angle of one rotation of an amplitude encoding. It is a `Formula`."""

    amplitudes: Amplitudes
    level: int
    mask: int

    @property
    def key(self) -> str:
        """What tells it from the same rotation of another encoding."""
        return self.amplitudes.entries_digest

    def at(self, rows: Array) -> Array:
        """Return the angle for each row of parameter values."""
        low, high = _branches(self.amplitudes.unnormalised(rows), self.level)
        angles: Array = np.arctan2(high, low) @ self._signs
        return angles

    def derivative(self, column: int, rows: Array) -> Array:
        """Return ∂angle/∂θ_column for each row."""
        entries = np.transpose([entry.at(rows) for entry in self.amplitudes.entries])
        tangents = np.transpose(
            [entry.derivative(column, rows) for entry in self.amplitudes.entries]
        )
        low, high = branches = _branches(entries, self.level)
        if self.level == 0:
            change = _branches(tangents, 0)
            is_singular = (low == 0) & (high == 0) & change.any(axis=0)
        else:
            grouped = np.moveaxis(
                (entries * tangents).reshape(len(rows), -1, 2, 1 << self.level), 2, 0
            )
            change = grouped.sum(axis=-1) / np.where(branches > 0, branches, 1)
            is_singular = (branches == 0) & (_branches(tangents, self.level) > 0)
        if is_singular.any():
            raise InputError(
                "The gates of an amplitude encoding have no derivative in an input where it and "
                "its neighbour are 0; use backend='statevector', or leave the inputs out of wrt."
            )
        squares = low**2 + high**2
        by_branch = (low * change[1] - high * change[0]) / np.where(squares > 0, squares, 1)
        derivatives: Array = by_branch @ self._signs
        return derivatives

    @property
    def _signs(self) -> Array:
        """The row of the Walsh transform that gives this angle from those of the branches."""
        count = 1 << (len(self.amplitudes.qubits) - self.level - 1)
        signs: Array = (-1.0) ** np.bitwise_count(np.arange(count) & self.mask) / count
        return signs

    def __str__(self) -> str:
        return f"encoding[{self.level}, {self.mask}]"
