"""Random paths of a walk, 64 to a word. Each path counts as 0 or 1, so the errors are binomial."""

import math
from dataclasses import replace
from functools import reduce
from itertools import product

import numpy as np
from scipy.special import betaincinv

from qiskit_liegen.operators.pauli.strings import interleaved_bits
from qiskit_liegen.operators.pauli.sums import ROUND_OFF
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.estimate import Estimate
from qiskit_liegen.trainability.pauli_paths.walk import Branch, Mix, Survive, Walk
from qiskit_liegen.trainability.results import CONFIDENCE, Moments, bounded_where

_LEAST_HITS = 25
"""With fewer, a binomial count is too skewed for a standard error."""

_LEAST_HITS_FOR_SHOTS = 4
"""So few hits still give a number of shots to within a factor of 2 or so."""

_MOVES_FOR_A_DRAW = 30
"""The cost of drawing one random number for a path, in units of one move."""

_CHUNK_WORDS = 1 << 12
_LEAST_CHUNK_WORDS = 16
_MAX_STORED_WORDS = 1 << 25
"""The most and the fewest words of paths that walk together. Between these, what is kept for all
their rotations stays within 256 MiB."""

_RARE_LOSS = 0.1
"""Below this chance, choosing the paths that may end takes fewer draws than asking each."""


def sampled_paths(walk: Walk, count: int, paths: int, rng: np.random.Generator) -> Moments:
    """Return the moments of the loss and then of its `count` derivatives."""
    branches = [move for move in walk.moves if isinstance(move, Branch)]
    words = math.ceil(paths / 64)
    step = max(_LEAST_CHUNK_WORDS, min(_CHUNK_WORDS, _MAX_STORED_WORDS // max(len(branches), 1)))
    scales, hits = np.zeros(1 + count), np.zeros(1 + count)
    places = [0, *(1 + move.column for move in branches)]
    total_weight = sum(weight for _, weight in walk.terms)
    scales[places] = total_weight * np.array([1, *(move.rate**2 for move in branches)])
    for start in range(0, words if walk.terms else 0, step):
        hits[places] += _count_hits(walk, min(step, words - start), rng)
    paths = 64 * words
    share = (hits + 1) / (paths + 2)  # Never 0 or 1, so the error never vanishes.
    bounds = betaincinv(hits + 1, np.maximum(paths - hits, 1), CONFIDENCE)  # Clopper and Pearson's.
    found = Estimate(scales * hits / paths, scales * np.sqrt(share * (1 - share) / paths))
    variances, squares = (
        bounded_where(hits < least, found, scales * bounds).zeroed(scales == 0)
        for least in (_LEAST_HITS, _LEAST_HITS_FOR_SHOTS)
    )
    return replace(Moments.centred(variances), squares=squares, samples=paths)


def seconds_for_a_path(walk: Walk) -> float:
    """Return the estimated cost of one path."""
    draws = sum(_needs_a_draw(move) for move in walk.moves if isinstance(move, Survive))
    draws += len(walk.free_letters)
    return seconds_per.PATH_MOVE * (len(walk.moves) + _MOVES_FOR_A_DRAW * draws)


def _needs_a_draw(move: Survive) -> bool:
    """Return False just for one qubit in a stabiliser state, whose four chances are 0 or 1."""
    return move.chances.size > 4 or bool((move.chances % 1).any())


def _count_hits(walk: Walk, words: int, rng: np.random.Generator) -> Array:
    """Return how many paths survive, and how many of those anticommuted at each rotation.

    A plane holds one bit of the string for all the paths, so one XOR moves 64 paths a word.
    """
    planes = list(_starting_planes(walk, words, rng))
    for qubit, chances in walk.free_letters.items():
        planes[2 * qubit : 2 * qubit + 2] = _random_letters(chances, words, rng)
    alive = reduce(np.bitwise_or, planes)  # The identity is a constant, with no variance.
    odd = []
    row_of = rng.integers(walk.data_rows, size=64 * words if walk.data_rows > 1 else 0)
    for move in walk.moves:
        if isinstance(move, Mix):
            mixed = [
                (bit, reduce(np.bitwise_xor, [planes[s] for s in own]))
                for bit, own in move.sources.items()
            ]
            for bit, plane in mixed:
                planes[bit] = plane
        elif isinstance(move, Survive):
            alive &= ~_losses(move, planes, row_of, rng)
        else:
            odd.append(reduce(np.bitwise_xor, [planes[bit] for bit in move.tested]))
            coins = odd[-1] & rng.integers(0, 2**64, words, np.uint64)
            for bit in move.flipped:
                planes[bit] = planes[bit] ^ coins
    return np.array([np.bitwise_count(plane & alive).sum() for plane in (alive, *odd)])


def _starting_planes(walk: Walk, words: int, rng: np.random.Generator) -> Array:
    """Give each path one of the observable's terms, with the chance of its squared coefficient."""
    weights = np.array([weight for _, weight in walk.terms])
    ends = np.cumsum(rng.multinomial(64 * words, weights / weights.sum())).tolist()
    masks = [0] * (2 * walk.num_qubits)
    for (string, _), start, end in zip(walk.terms, [0, *ends], ends, strict=False):
        for bit in interleaved_bits(string):
            masks[bit] |= (1 << end) - (1 << start)
    return np.frombuffer(
        b"".join(m.to_bytes(8 * words, "little") for m in masks), np.uint64
    ).reshape(-1, words)


def _random_letters(chances: Array, words: int, rng: np.random.Generator) -> list[Array]:
    """Return the planes of X and of Z, for letters that have these chances."""
    draws = rng.random(64 * words, np.float32)
    past_i, past_x, past_z = (
        np.packbits(draws >= end, bitorder="little").view(np.uint64) for end in chances.cumsum()[:3]
    )
    return [past_i & ~past_x | past_z, past_x]


def _losses(move: Survive, planes: list[Array], row_of: Array, rng: np.random.Generator) -> Array:
    """Return the paths that end here. Each path has a row of the data, if there is any."""
    lost = np.zeros_like(planes[0])
    chances = 1 - move.chances
    if chances.shape[-1] == 1 and 0 < (most := chances.max()) < _RARE_LOSS:
        # Noise is rare, so look only at the paths that it may hit.
        paths = 64 * len(lost)
        candidates = rng.choice(paths, rng.binomial(paths, most), replace=False)
        word, place = np.divmod(candidates.astype(np.uint64), 64)
        letters = tuple(
            (planes[2 * q][word] >> place & 1) + 2 * (planes[2 * q + 1][word] >> place & 1)
            for q in move.qubits
        )
        hit = rng.random(len(word)) * most < chances[letters][:, 0]
        np.bitwise_or.at(lost, word[hit], np.uint64(1) << place[hit])
        return lost
    for letters in product(range(4), repeat=len(move.qubits)):
        chance = chances[letters]
        if chance.max() > ROUND_OFF:
            own = [
                (2 * q + side, letter >> side & 1)
                for q, letter in zip(move.qubits, letters, strict=True)
                for side in (0, 1)
            ]
            matching = reduce(
                np.bitwise_and, [planes[bit] if is_set else ~planes[bit] for bit, is_set in own]
            )
            if chance.min() < 1:
                own_chance = chance[row_of] if len(chance) > 1 else chance
                ends = rng.random(64 * len(lost), np.float32) < own_chance
                matching &= np.packbits(ends, bitorder="little").view(np.uint64)
            lost |= matching
    return lost
