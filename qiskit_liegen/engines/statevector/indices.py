"""Maps of a basis state's bits that are linear over GF(2), as two small look-up tables.

With an index cut into its low and high bits, such a map is `low[i % BLOCK] ^ high[i // BLOCK]`.
That serves a run of CX gates, the parities that Z strings read, and the places of a gate's qubits,
without any table as long as the state.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from scipy.linalg import hadamard

from qiskit_liegen.operators.pauli.flips import Flip, flips_of
from qiskit_liegen.operators.pauli.strings import bits
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.arguments import Array

BLOCK_BITS = 10
BLOCK = 1 << BLOCK_BITS
"""The amplitudes in one unit of a kernel's work. They fit the processor's nearest cache."""

MAX_PARITIES = 8
"""The parities that one table of phases or matrix elements is indexed by. They fit a byte."""


@lru_cache(maxsize=4096)
def linear_table(images: tuple[int, ...]) -> Array:
    """Return, for each number, the XOR of `images[k]` over its set bits k."""
    table = np.zeros(1 << len(images), np.uint32)
    for bit, image in enumerate(images):
        np.bitwise_xor(table[: 1 << bit], image, out=table[1 << bit : 2 << bit])
    return table


def linear_tables(images: Sequence[int]) -> tuple[Array, Array]:
    """Return the low and the high table of the map that takes bit k to `images[k]`."""
    return linear_table(tuple(images[:BLOCK_BITS])), linear_table(tuple(images[BLOCK_BITS:]))


def parity_tables(groups: Sequence[Sequence[int]], width: int) -> tuple[Array, Array]:
    """Return a row of tables for each group of masks, in which bit j is the parity under mask j."""
    lows, highs = [], []
    for masks in groups:
        images = [0] * width
        for place, mask in enumerate(masks):
            for qubit in bits(mask):
                images[qubit] |= 1 << place
        low, high = linear_tables(images)
        lows.append(low.astype(np.uint8))
        highs.append(high.astype(np.uint8))
    return np.array(lows), np.array(highs)


@dataclass(frozen=True, eq=False)
class TabulatedFlip:
    """An operator whose ⟨b ⊕ x|F|b⟩ is in `elements`, at the parities of b under `masks`."""

    x: int
    masks: list[int]
    elements: Array


def tabulated_flips(operator: PauliSum) -> list[TabulatedFlip]:
    """Split a sum into parts that each flip the same bits, and read at most `MAX_PARITIES`."""
    return [part for flip in flips_of(operator) for part in tabulated(flip)]


def tabulated(flip: Flip) -> Iterator[TabulatedFlip]:
    """Write each Z mask as an XOR of a few independent ones, and start anew when they run out.

    A term's sign is then a product of those masks' signs, so the Walsh transform of the
    coefficients is the matrix element for each pattern of parities.
    """
    masks: list[int] = []
    span = {0: 0}  # Each XOR of some of the masks, and which of them make it.
    coefficients = np.zeros(1 << MAX_PARITIES, complex)
    for mask, coefficient in zip(flip.masks, flip.coefficients, strict=True):
        if mask not in span and len(masks) == MAX_PARITIES:
            yield TabulatedFlip(flip.x, masks, _hadamard(len(span)) @ coefficients)
            masks = []
            span = {0: 0}
            coefficients = np.zeros_like(coefficients)
        if mask not in span:
            new_bit = 1 << len(masks)
            span |= {known ^ mask: subset | new_bit for known, subset in span.items()}
            masks.append(mask)
        coefficients[span[mask]] += coefficient
    yield TabulatedFlip(flip.x, masks, _hadamard(len(span)) @ coefficients[: len(span)])


@cache
def _hadamard(size: int) -> Array:
    """Return the matrix of the Walsh transform. For so few entries, one product is quickest."""
    matrix: Array = hadamard(size, complex)
    return matrix
