"""The joint frequencies of inputs whose generators commute and depend on each other.

Z₀, Z₁ and Z₀Z₁ have four joint eigenvalues, so 13 frequency vectors where the product has 27.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qiskit_liegen.expressivity.fourier.envelope import Block
from qiskit_liegen.operators.pauli.gf2 import dependent_groups
from qiskit_liegen.operators.pauli.strings import as_vector, linked_groups
from qiskit_liegen.operators.pauli.sums import PauliSum, every_string
from qiskit_liegen.operators.spectra.commuting import compressed
from qiskit_liegen.operators.spectra.levels import distinct_rows, symmetric
from qiskit_liegen.operators.spectra.spectrum import spectrum_of
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import LimitError

_MAX_QUBITS = 8
_MAX_TERMS = 1000
_MAX_PAIRS = 300_000
"""Past these sizes a joint set is not listed, and the product of the axes envelops it."""


@dataclass(frozen=True, eq=False)
class Factor:
    """Some inputs, and all their frequency vectors, negative ones included."""

    inputs: tuple[int, ...]
    vectors: Array


def factors_of(blocks: Sequence[Block], axes: Sequence[Array]) -> tuple[list[Factor], bool]:
    """Return factors whose product is the set, and whether every joint set could be listed."""
    pieces = [piece for block in blocks for piece in _independent_pieces(block)]
    factors, is_complete = [], True
    groups = linked_groups(len(axes), pieces)
    group_of = {j: number for number, group in enumerate(groups) for j in group}
    by_group: list[list[Block]] = [[] for _ in groups]
    for piece in pieces:
        by_group[group_of[min(piece)]].append(piece)
    for group, own in zip(groups, by_group, strict=True):
        inputs = tuple(group)
        if len(inputs) > 1:
            try:
                factors.append(Factor(inputs, _joint_set(own, inputs, axes)))
                continue
            except LimitError:
                is_complete = False
        factors += [Factor((j,), symmetric(axes[j][1:])[:, None]) for j in inputs]
    return factors, is_complete


def _independent_pieces(block: Block) -> list[Block]:
    """Keep together the inputs whose strings multiply to the identity. Others are independent."""
    inputs = sorted(block)
    vectors = [[as_vector(s, block[j].num_qubits) for s in block[j].terms] for j in inputs]
    groups = dependent_groups(vectors)
    return [{inputs[place]: block[inputs[place]] for place in group} for group in groups]


def _joint_set(pieces: Sequence[Block], inputs: tuple[int, ...], axes: Sequence[Array]) -> Array:
    total = np.zeros((1, len(inputs)))
    for piece in pieces:
        own = _differences(piece)
        if len(total) * len(own) > _MAX_PAIRS:
            raise LimitError("The joint set is too large to list.")
        step = np.zeros((len(own), len(inputs)))
        step[:, [inputs.index(j) for j in piece]] = own
        total = distinct_rows((total[:, None] + step).reshape(-1, len(inputs)))
    for column, j in zip(total.T, inputs, strict=True):  # The axes' own numbers, to the last bit.
        values = symmetric(axes[j][1:])
        column[:] = values[np.searchsorted((values[1:] + values[:-1]) / 2, column)]
    return total


def _differences(piece: Block) -> Array:
    """Return the differences of the generators' joint eigenvalues."""
    generators = list(piece.values())
    if len(generators) == 1:
        return symmetric(spectrum_of(generators[0]).gaps)[:, None]
    terms = every_string(generators, generators[0].num_qubits)
    if len(terms.terms) > _MAX_TERMS or (small := compressed(terms)).num_qubits > _MAX_QUBITS:
        raise LimitError("The joint spectrum is too large to list.")
    image = dict(zip(terms.terms, small.terms.items(), strict=True))
    matrices = [
        PauliSum(
            {image[s][0]: c * image[s][1] for s, c in g.terms.items()}, small.num_qubits
        ).matrix()
        for g in generators
    ]
    # The eigenvectors of a generic sum of commuting matrices are those of them all.
    weights = np.random.default_rng(0).uniform(1, 2, len(matrices)) / [g.norm for g in generators]
    vectors = np.linalg.eigh(np.tensordot(weights, matrices, 1))[1]
    eigenvalues = [(vectors.conj() * (matrix @ vectors)).sum(axis=0).real for matrix in matrices]
    levels = distinct_rows(np.array(eigenvalues).T)
    return distinct_rows((levels[:, None] - levels).reshape(-1, len(generators)))
