"""The tensor network of ⟨0|U† P U|0⟩ on one string's light cone, in a form that equal cones share.

Indices are numbered from the observable outwards, with ties broken by colour refinement. Networks
that come out equal are equal. A tie that is broken unluckily only loses the saving.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import TypeAlias

import numpy as np

from qiskit_liegen.engines.contraction.tensors import OUT, SELECTOR, Tensor, TensorTable
from qiskit_liegen.operators.pauli.letters import to_letters
from qiskit_liegen.operators.pauli.strings import String, bits, support
from qiskit_liegen.support.arguments import Array

Node: TypeAlias = tuple[Tensor, tuple[int, ...]]
"""A tensor, and the index on each of its legs."""

_COLOURS = np.random.default_rng(0).permutation(1 << 16)
"""A fixed shuffle, as a hash that is the same in every process."""

_REFINEMENTS = 10
"""The rounds of refinement, each of which lets a colour see one tensor further."""


@dataclass(frozen=True)
class Network:
    """The ket's side of a network. The bra is its mirror image.

    Attributes:
        letters: The string's letters, each on the last index of its qubit.
        gates: The initial state and the gates.
        ends: The last index of every qubit.
    """

    letters: tuple[Node, ...]
    gates: tuple[Node, ...]
    ends: frozenset[int]

    def closed(self, bra_offset: int) -> list[tuple[int, tuple[int, ...]]]:
        """Return the offset and the indices of each tensor of ket, bra and observable.

        The bra gets indices of its own, except where it meets the ket: at the end of each qubit
        whose letter is diagonal. An X or a Y has one leg on either side.
        """
        shift = 1 + max(index for _, indices in self.gates for index in indices)
        flipped = {index for tensor, (index,) in self.letters if len(tensor.legs) == 2}
        shared = self.ends - flipped
        nodes = [(tensor.offset, indices) for tensor, indices in self.gates]
        for tensor, indices in self.gates:
            mirrored = tuple([index if index in shared else index + shift for index in indices])
            nodes.append((tensor.offset + bra_offset, mirrored))
        for tensor, (index,) in self.letters:
            nodes.append((tensor.offset, (index, index + shift) if index in flipped else (index,)))
        return nodes


def network_of(
    string: String,
    cone: Iterable[tuple[Sequence[int], Sequence[Tensor]]],
    table: TensorTable,
    projected: Sequence[int] = (),
) -> Network:
    """Wire up a light cone, given as the qubits and the tensors of each gate.

    Args:
        projected: Qubits on which the observable is |0⟩⟨0|, beside the string's letters on others.
    """
    gates: list[Node] = []
    last: dict[int, int] = {}
    fresh = count()

    def current(qubit: int) -> int:
        if qubit not in last:
            last[qubit] = next(fresh)
            gates.append((table.zero, (last[qubit],)))
        return last[qubit]

    for qubits, tensors in cone:
        selector = next(fresh) if len(tensors) > 1 else -1
        for tensor in tensors:
            indices = []
            for role, place in tensor.legs:
                if role == OUT:
                    last[qubits[place]] = next(fresh)
                indices.append(selector if role == SELECTOR else current(qubits[place]))
            gates.append((tensor, tuple(indices)))
    codes = to_letters([string], support(string).bit_length())[0]
    letters = [(table.letters[codes[q]], (current(q),)) for q in bits(support(string))]
    letters += [(table.projector, (current(qubit),)) for qubit in projected]
    return _renumbered([*letters, *gates], len(letters), last.values())


def _renumbered(nodes: list[Node], num_letters: int, ends: Iterable[int]) -> Network:
    """Number the indices and order the nodes by a breadth-first search from the letters."""
    node_colours, index_colours = _colours(nodes, num_letters)
    holders = defaultdict(list)
    for node in sorted(range(num_letters, len(nodes)), key=node_colours.__getitem__):
        for index in nodes[node][1]:
            holders[index].append(node)
    numbers: dict[int, int] = {}

    def rank(indices: Sequence[int]) -> list[int]:
        """Known indices come first, and then the others by colour."""
        return [numbers.get(index, len(holders) + index_colours[index]) for index in indices]

    queue = sorted(range(num_letters), key=node_colours.__getitem__)
    seen = set(queue)
    ordered = []
    for node in queue:
        tensor, indices = nodes[node]
        if tensor.mirror is not None:
            indices = min(indices, tuple([indices[leg] for leg in tensor.mirror]), key=rank)
        for index in indices:
            if index not in numbers:
                numbers[index] = len(numbers)
                queue += [other for other in holders[index] if other not in seen]
                seen.update(holders[index])
        ordered.append((tensor, tuple([numbers[index] for index in indices])))
    # What the search does not reach is closed by its own mirror image, which gives 1.
    reached_ends = frozenset(numbers[index] for index in ends if index in numbers)
    return Network(tuple(ordered[:num_letters]), tuple(ordered[num_letters:]), reached_ends)


def _colours(nodes: list[Node], num_letters: int) -> tuple[list[int], list[int]]:
    """Hash the surroundings of each node and each index, as in the Weisfeiler–Leman test."""
    indices = np.array([index for _, own in nodes for index in own])
    owners = np.repeat(range(len(nodes)), [len(own) for _, own in nodes])
    # Two legs that a tensor's symmetry swaps have one role, so either wiring gets one colour.
    roles = np.array(
        [
            min(leg, tensor.mirror[leg]) if tensor.mirror else leg
            for tensor, own in nodes
            for leg in range(len(own))
        ]
    )

    def mixed(values: Array) -> Array:
        colours: Array = _COLOURS[values.astype(int) % len(_COLOURS)]
        return colours

    is_letter = np.arange(len(nodes)) < num_letters
    node_colours = mixed(2 * np.array([tensor.offset for tensor, _ in nodes]) + is_letter)
    for _ in range(_REFINEMENTS):
        index_colours = mixed(np.bincount(indices, mixed(node_colours[owners] + roles)))
        node_colours = mixed(
            node_colours + np.bincount(owners, mixed(index_colours[indices] + roles))
        )
    return node_colours.tolist(), index_colours.tolist()
