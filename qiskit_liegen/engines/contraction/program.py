"""A contraction as a list of instructions "out += left·right" on one flat workspace.

The reverse pass is made of the same instructions: the gradient of `left` gets that of `out`
times `right`. Each row of parameters is one lane of the workspace, so rows are vectorised.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import uint64
from numba.cpython.unsafe.numbers import trailing_zeros

from qiskit_liegen.engines.compiled import compiled
from qiskit_liegen.engines.contraction.order import Path
from qiskit_liegen.engines.engine import GRADIENT_COST
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.progress import advance
from qiskit_liegen.support.threads import check_interrupt

_MOST_LOOP_BITS = 22
"""A longer product is cut into several instructions, between which Ctrl-C can interrupt."""

_PRODUCTS_AT_ONCE = 1 << 24
"""After so many multiplications the kernel returns, so that Ctrl-C can interrupt."""

_ADDRESS_BITS = 48
"""The indices of one product. No memory holds more, and it keeps offsets within 64 bits."""


@dataclass(frozen=True, eq=False)
class Program:
    """The products of one network.

    Attributes:
        offsets: For each product, where out, left and right begin in the workspace.
        strides: For each index of each product, in turn, its stride in out, left and right.
        loop_bits: For each product, its number of indices.
        varies: For each product, whether left and right depend on a wanted angle.
        size: The entries of the workspace that it uses, those of the table included.
    """

    offsets: Array
    strides: Array
    loop_bits: Array
    varies: Array
    size: int

    @cached_property
    def products(self) -> float:
        """The complex multiplications of one forward pass."""
        return float((2.0**self.loop_bits).sum())

    @property
    def result(self) -> int:
        """Where the network's value ends up."""
        return int(self.offsets[-1, 0])

    def forwards(self, workspace: Array) -> None:
        """Multiply everything out. The workspace is shaped (entries, real and imaginary, lanes)."""
        _execute(workspace, self._forwards, self.strides, seconds_per.TENSOR_PRODUCT)

    def backwards(self, workspace: Array, shift: int) -> None:
        """Carry derivatives, which lie `shift` entries after their tensors, back to the table."""
        instructions = self._backwards.copy()
        instructions[:, :2] += shift
        _execute(workspace, instructions, self.strides, self._seconds_for_a_product_back)

    @cached_property
    def _seconds_for_a_product_back(self) -> float:
        """The reverse pass's estimated cost, shared among the products that it really makes."""
        made = float(2.0**self.loop_bits @ self.varies.sum(axis=1))
        return (GRADIENT_COST - 1) * seconds_per.TENSOR_PRODUCT * self.products / max(made, 1)

    @cached_property
    def _forwards(self) -> Array:
        return self._instructions(np.arange(len(self.offsets)), np.array([0, 1, 2]))

    @cached_property
    def _backwards(self) -> Array:
        # Last product first. The gradient of a varying factor takes the role of `out`.
        product, side = (places[::-1] for places in np.nonzero(self.varies))
        return self._instructions(product, np.array([[1, 0, 2], [2, 0, 1]])[side])

    def _instructions(self, products: Array, roles: Array) -> Array:
        """Return rows of three offsets, their columns in `strides`, its first row, and the bits."""
        roles = np.broadcast_to(roles, (len(products), 3))
        starts = np.cumsum(self.loop_bits) - self.loop_bits
        loop_bits = self.loop_bits[products]
        offsets = np.take_along_axis(self.offsets[products], roles, axis=1)
        rows = np.column_stack([offsets, roles, starts[products], loop_bits])
        if loop_bits.max(initial=0) <= _MOST_LOOP_BITS:
            return rows
        return np.vstack([self._cut(row) for row in rows])

    def _cut(self, instruction: Array) -> Array:
        """Return one instruction for each value of the indices that do not fit one loop."""
        start, loop_bits = instruction[-2:]
        pieces = instruction[None].copy()
        pieces[0, -1] = min(loop_bits, _MOST_LOOP_BITS)
        for strides in self.strides[start + _MOST_LOOP_BITS : start + loop_bits]:
            moved = pieces.copy()
            moved[:, :3] += strides[instruction[3:6]]
            pieces = np.vstack([pieces, moved])
        return pieces


def program_of(
    nodes: Sequence[tuple[int, tuple[int, ...]]], path: Path, wanted: set[int], table_size: int
) -> Program | None:
    """Lay out the products of a path, or return None if a tensor is too large to address.

    Args:
        nodes: The offset in the table and the indices of each tensor.
        path: The order of the products.
        wanted: The offsets of the tensors to differentiate with respect to.
        table_size: Where the products may begin.
    """
    tensors = [(offset, indices, offset in wanted) for offset, indices in nodes]
    uses = Counter(index for _, indices in nodes for index in indices)
    offsets, strides, loop_bits, varies = [], [], [], []
    size = table_size
    for pair in path:
        # The innermost loops follow the larger tensor's own layout.
        first, second = tensors[pair[0]], tensors[pair[1]]
        if len(first[1]) < len(second[1]):
            first, second = second, first
        left_offset, left, left_varies = first
        right_offset, right, right_varies = second
        out: list[int] = []
        loop = [*left, *(index for index in right if index not in left)]
        if len(loop) > _ADDRESS_BITS:
            return None
        for place, index in enumerate(loop):
            in_left = 1 << place if place < len(left) else 0
            in_right = 1 << right.index(index) if index in right else 0
            # An index is summed out unless some tensor other than these two holds it.
            is_kept = uses[index] > (in_left > 0) + (in_right > 0)
            in_out = 1 << len(out) if is_kept else 0
            strides.append((in_out, in_left, in_right))
            if is_kept:
                out.append(index)
                uses[index] -= bool(in_left and in_right)
        offsets.append((size, left_offset, right_offset))
        loop_bits.append(len(loop))
        varies.append((left_varies, right_varies))
        tensors.append((size, tuple(out), left_varies or right_varies))
        size += 1 << len(out)
    return Program(
        np.array(offsets), np.array(strides), np.array(loop_bits), np.array(varies), size
    )


def _execute(workspace: Array, instructions: Array, strides: Array, seconds_each: float) -> None:
    lanes = workspace.shape[2]
    start = 0
    while start < len(instructions):
        check_interrupt()
        start, done = _multiply_add(workspace.ravel(), lanes, instructions, strides, start)
        advance(seconds_each * done)


@compiled
def _multiply_add(
    flat: Array, lanes: int, instructions: Array, strides: Array, start: int
) -> tuple[int, int]:
    """Run instructions from `start` for a while. Return the first left, and the products made.

    The values of the indices are visited in Gray-code order, so each step flips one index: step k
    flips the one numbered by k's trailing zeros. Its stride in a tensor is one bit, or 0 if the
    tensor lacks it, so one XOR updates each place. An index that `out` lacks is thereby summed.
    An entry takes 2·lanes floats of `flat`: all its real parts, and then all its imaginary ones.
    """
    width, done = uint64(lanes), 0
    while start < len(instructions) and done < _PRODUCTS_AT_ONCE:
        offsets, roles = instructions[start, :3], instructions[start, 3:6]
        first, count = instructions[start, 6], 1 << instructions[start, 7]
        in_out = in_left = in_right = 0
        for step in range(count):
            if step:
                flipped = first + trailing_zeros(step)  # type: ignore[call-arg]
                in_out ^= strides[flipped, roles[0]]
                in_left ^= strides[flipped, roles[1]]
                in_right ^= strides[flipped, roles[2]]
            out = uint64(2 * lanes * (offsets[0] + in_out))
            left = uint64(2 * lanes * (offsets[1] + in_left))
            right = uint64(2 * lanes * (offsets[2] + in_right))
            for lane in range(width):
                a = complex(flat[left + lane], flat[left + width + lane])
                product = a * complex(flat[right + lane], flat[right + width + lane])
                flat[out + lane] += product.real
                flat[out + width + lane] += product.imag
        start, done = start + 1, done + count * lanes
    return start, done
