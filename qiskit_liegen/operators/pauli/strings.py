"""Pauli strings as two bit masks: (x, z) is i^|x∧z| X^x Z^z, and bit q belongs to qubit q."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

import numpy as np

from qiskit_liegen.support.arguments import Array

String: TypeAlias = tuple[int, int]

IDENTITY: String = (0, 0)

_MANY_LETTERS = 20_000
"""With more letters than this, tables in NumPy replace the loop over bits. It is empirical."""

_X_DIGITS = str.maketrans("IXYZ", "0110")
_Z_DIGITS = str.maketrans("IXYZ", "0011")


def bits(mask: int) -> Iterator[int]:
    """Yield the positions of the set bits, ascending."""
    while mask:
        low = mask & -mask  # The lowest set bit.
        yield low.bit_length() - 1
        mask ^= low


def mask_of(positions: Iterable[int]) -> int:
    """Return the mask with these bits set."""
    return sum(1 << position for position in set(positions))


def from_label(label: str) -> String:
    """Return the string for a label in Qiskit's order, qubit 0 last."""
    return int(label.translate(_X_DIGITS), 2), int(label.translate(_Z_DIGITS), 2)


def letter(string: String, qubit: int) -> str:
    """Return the string's letter on one qubit."""
    return "IXZY"[(string[0] >> qubit & 1) | (string[1] >> qubit & 1) << 1]


def support(string: String) -> int:
    """Return the mask of the qubits that the string acts on."""
    return string[0] | string[1]


def x_and_z(qubit: int) -> tuple[String, String]:
    """Return X and Z on one qubit. Every string is a product of such letters."""
    return (1 << qubit, 0), (0, 1 << qubit)


def as_vector(string: String, width: int) -> int:
    """Return x + 2ⁿz. Up to a phase, multiplying strings is adding these vectors over GF(2)."""
    return string[0] | string[1] << width


def from_vector(vector: int, width: int) -> String:
    """Return the string of a vector x + 2ⁿz. Any higher bits are ignored."""
    mask = (1 << width) - 1
    return vector & mask, vector >> width & mask


def interleaved_bits(string: String) -> list[int]:
    """Return the string's set bits, numbered 2q for X on qubit q and 2q + 1 for Z."""
    return [2 * qubit + side for side in (0, 1) for qubit in bits(string[side])]


def anticommute(a: String, b: String) -> bool:
    """Return whether ab = −ba."""
    clashes = (a[0] & b[1]) ^ (a[1] & b[0])  # The qubits where both act, with different letters.
    return bool(clashes.bit_count() & 1)


def product(a: String, b: String) -> tuple[String, int]:
    """Return (c, k) with ab = i^k c."""
    x, z = a[0] ^ b[0], a[1] ^ b[1]
    # Each Y is iXZ, and each Z of a that passes an X of b gives −1.
    power = (a[0] & a[1]).bit_count() + (b[0] & b[1]).bit_count() - (x & z).bit_count()
    return (x, z), (power + 2 * (a[1] & b[0]).bit_count()) & 3


def moved(string: String, places: Sequence[int] | dict[int, int]) -> String:
    """Return the string with each qubit q moved to `places[q]`."""
    x, z = string
    return sum(1 << places[q] for q in bits(x)), sum(1 << places[q] for q in bits(z))


def anticommutation_rows(rows: Sequence[String], columns: Sequence[String]) -> list[int]:
    """Return, for each of `rows`, the mask of the `columns` that it anticommutes with."""
    if sum(support(string).bit_count() for string in columns) > _MANY_LETTERS:
        return _anticommutation_by_tables(rows, columns)
    with_x: dict[int, int] = defaultdict(int)
    with_z: dict[int, int] = defaultdict(int)
    for index, (x, z) in enumerate(columns):
        for qubit in bits(x):
            with_x[qubit] |= 1 << index
        for qubit in bits(z):
            with_z[qubit] |= 1 << index
    masks = []
    for x, z in rows:
        mask = 0
        for qubit in bits(x):
            mask ^= with_z[qubit]
        for qubit in bits(z):
            mask ^= with_x[qubit]
        masks.append(mask)
    return masks


def _anticommutation_by_tables(rows: Sequence[String], columns: Sequence[String]) -> list[int]:
    """Multiply the bit matrices eight qubits at a time, by the method of the Four Russians."""
    width = 8 * (max(support(string).bit_length() for string in (*rows, *columns)) // 8 + 1)
    left = np.packbits(unpack([x << width | z for x, z in rows], 2 * width), 1, "little")
    right = np.packbits(unpack([z << width | x for x, z in columns], 2 * width).T, 1, "little")
    result = np.zeros((len(rows), right.shape[1]), np.uint8)
    table = np.zeros((256, right.shape[1]), np.uint8)
    for group, keys in enumerate(left.T):
        for bit in range(8):
            table[1 << bit : 2 << bit] = table[: 1 << bit] ^ right[8 * group + bit]
        result ^= table[keys]
    return [int.from_bytes(row.tobytes(), "little") for row in result]


def overlapping_groups(masks: Sequence[int]) -> list[list[int]]:
    """Group the indices of masks that share a bit, directly or through other masks."""
    groups: dict[int, list[int]] = {}
    seen = 0
    for index, mask in enumerate(masks):
        members = [index]
        if mask & seen or not mask:
            for other in [other for other in groups if other & mask or other == mask]:
                earlier = groups.pop(other)
                earlier.extend(members)
                members, mask = earlier, mask | other
        groups[mask] = members
        seen |= mask
    return [sorted(members) for members in groups.values()]


def linked_groups(count: int, links: Iterable[Iterable[int]]) -> list[list[int]]:
    """Group the numbers below `count`, so that those of each link are in one group."""
    groups = {number: [number] for number in range(count)}
    key_of = list(range(count))
    for link in links:
        if keys := {key_of[number] for number in link}:
            largest = max(keys, key=lambda key: len(groups[key]))
            groups[largest] = groups.pop(largest)  # Groups come in the order of their last links.
            for key in keys - {largest}:
                for number in groups.pop(key):
                    key_of[number] = largest
                    groups[largest].append(number)
    return [sorted(members) for members in groups.values()]


def pack(flags: Array) -> list[int]:
    """Return each row of a Boolean matrix as a mask."""
    rows = np.packbits(flags, axis=1, bitorder="little")
    data, size = rows.tobytes(), rows.shape[1]
    return [int.from_bytes(data[k * size : (k + 1) * size], "little") for k in range(len(rows))]


def unpack(masks: Sequence[int], width: int) -> Array:
    """Return masks as the rows of a Boolean matrix."""
    size = (width + 7) // 8
    data = np.frombuffer(b"".join([mask.to_bytes(size, "little") for mask in masks]), np.uint8)
    flags = np.unpackbits(data.reshape(len(masks), size), axis=1, count=width, bitorder="little")
    return flags.view(bool)
