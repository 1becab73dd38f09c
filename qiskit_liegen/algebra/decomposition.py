"""From traceless generators to the parts of their algebra, each by the quickest exact method.

1. Single strings that provably lie in the algebra are taken out of the sums.
2. The generators fall into groups that commute, and whose algebras therefore add.
3. Sums are split by their frequencies (`splitting.py`), which can yield more strings and groups.
4. A group of strings is classified (`string_algebras.py`). One with sums is tested for being as
   free as its sectors allow (`block_algebra.py`), or else closed (`closed_algebra.py`).
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse, pairwise

import numpy as np

from qiskit_liegen.algebra.classification.splitting import Splitter
from qiskit_liegen.algebra.classification.string_algebras import classify, generators_of, holds
from qiskit_liegen.algebra.closure.bounds import (
    limits_for_bounds,
    lower_bound,
    refusal,
    string_dimension,
    upper_bound,
)
from qiskit_liegen.algebra.limits import Limits
from qiskit_liegen.algebra.structure.block_algebra import BlockAlgebra, free_sectors
from qiskit_liegen.algebra.structure.closed_algebra import ClosedAlgebra, is_dense
from qiskit_liegen.algebra.structure.part import Part
from qiskit_liegen.operators.pauli import strings
from qiskit_liegen.operators.pauli.strings import String
from qiskit_liegen.operators.pauli.sums import PauliSum, joint_qubits
from qiskit_liegen.support.errors import AccuracyError, AtLeastError, LimitError
from qiskit_liegen.support.limits import MAX_MATRIX_QUBITS

_MAX_COMPARED_TERMS = 20_000
"""Comparing terms takes a bit for each pair. With more, groups are formed by qubits alone."""

_MAX_ELIMINATED_TERMS = 256
"""The terms of the sums whose span is searched for single strings, by a dense SVD."""

_WELL_SPANNED = 1e-3
"""A singular vector with a smaller value is left out of that span, as it magnifies noise."""

_SMALL_ALGEBRA = 600
_QUICKLY_DIAGONALISED_QUBITS = 4
"""On more qubits, a closure up to that dimension is tried before diagonalising. It is empirical."""

_NOISE_MARGIN = 100
"""A part of a generator is real if it is this many times the tolerance."""


@dataclass(frozen=True)
class _Summand:
    """A direct summand of the algebra, with the single strings that are known to lie in it."""

    generators: list[PauliSum]
    singles: list[String]


def decompose(
    generators: Sequence[PauliSum],
    width: int,
    limits: Limits,
    as_written: Callable[[list[PauliSum]], list[PauliSum]] = list,
) -> list[Part]:
    """Return commuting, orthogonal parts whose sum is the algebra.

    `as_written` is a conjugation that makes the generators more local. Only the bounds use it.

    Raises:
        AtLeastError: With both bounds on the dimension, if a closure is past the limits.
    """
    singles, sums = _isolate_strings(generators, width, limits)
    if not sums:
        return classify(singles, width, limits)
    splitter = Splitter(limits)
    parts: list[Part] = []
    refused: list[tuple[_Summand, LimitError]] = []
    for group in _commuting_groups(_as_sums(singles, width) + sums):
        for summand in _summands(group, splitter, limits):
            try:
                parts += _parts_of(summand, limits)
            except LimitError as error:
                written = _Summand(as_written(summand.generators), summand.singles)
                refused.append((written, _without_frames(error)))
    if refused:
        first = refused[0][1]
        raise _bounded(parts, refused, limits) from first.__cause__ or first
    return parts


def _without_frames(error: LimitError) -> LimitError:
    """Drop the tracebacks of an error and of those before it, which hold a closure's arrays."""
    link: BaseException | None = error
    while link is not None:
        link = link.with_traceback(None).__context__
    return error


def _as_sums(singles: Iterable[String], width: int) -> list[PauliSum]:
    return [PauliSum({string: 1.0}, width) for string in singles]


def _is_real(size: float, limits: Limits) -> bool:
    return abs(size) > _NOISE_MARGIN * limits.tolerance


def _singles_among(members: list[PauliSum]) -> list[String]:
    return [string for member in members if len(member.terms) == 1 for string in member.terms]


def _summands(generators: list[PauliSum], splitter: Splitter, limits: Limits) -> list[_Summand]:
    """Split sums by their frequencies, and return the summands that the pieces fall into.

    A closure's cost grows with the number of generators, so one that is still needed does not get
    the pieces. It gets each generator's part in its summand. Those generate the summand, because
    projecting onto a summand keeps commutators.
    """
    pieces = generators if is_dense(generators) else _finest_pieces(generators, splitter, limits)
    if pieces is generators:
        return [_Summand(generators, _singles_among(generators))]
    singles = _singles_among(pieces)
    if len(singles) == len(pieces):
        return [_Summand(pieces, singles)]
    summands = []
    for group in _commuting_groups(pieces):
        singles = _singles_among(group)
        if len(singles) == len(group):
            summands.append(_Summand(group, singles))
            continue
        own = {string for piece in group for string in piece.terms}
        shares = (g.subset(s for s in g.terms if s in own) for g in generators)
        summands.append(_Summand([g for g in shares if _is_real(g.norm, limits)], singles))
    return summands


def _finest_pieces(
    generators: list[PauliSum], splitter: Splitter, limits: Limits
) -> list[PauliSum]:
    """Split by frequencies and isolate strings, in turn. Return the same list if nothing splits."""
    width = generators[0].num_qubits
    pieces = generators
    while set(finer := splitter.split(pieces)) != set(pieces):
        try:
            singles, sums = _isolate_strings(finer, width, limits, rescale=False)
        except AccuracyError:  # A closure may still find a gap.
            return generators
        # A term that left its sum is noise, or else the strings generate it.
        in_sums = {string for piece in sums for string in piece.terms}
        real = (s for piece in finer for s, c in piece.terms.items() if _is_real(c, limits))
        singles += [string for string in real if string not in in_sums]
        pieces = _as_sums(dict.fromkeys(singles), width) + sums
    return pieces


def _parts_of(summand: _Summand, limits: Limits) -> list[Part]:
    generators = summand.generators
    width = generators[0].num_qubits
    singles = _singles_among(generators)
    if len(singles) == len(generators):
        return classify(list(dict.fromkeys(singles)), width, limits)
    if len(joint_qubits(generators)) > MAX_MATRIX_QUBITS:  # Only a closure could name it.
        known = string_dimension(summand.singles, width, limits)
        if known > limits.max_dimension:
            raise LimitError(f"that is past max_dimension={limits.max_dimension}.")
    return _of_sums(generators, limits)


def _bounded(
    parts: list[Part], refused: list[tuple[_Summand, LimitError]], limits: Limits
) -> AtLeastError:
    """Add bounds for the summands that were refused to the dimensions of the others."""
    at_least = at_most = sum(part.dimension for part in parts)
    limits = limits_for_bounds(limits)
    for summand, error in refused:
        generators = summand.generators
        known = string_dimension(summand.singles, generators[0].num_qubits, limits)
        closed = error.dimension if isinstance(error, AtLeastError) else 1
        at_least += lower_bound(generators, max(known, closed), limits)
        at_most += upper_bound(generators, limits)
    first = refused[0][1]
    reason = first.reason if isinstance(first, AtLeastError) else str(first)
    return refusal(at_least, at_most, reason)


def _isolate_strings(
    generators: Sequence[PauliSum], width: int, limits: Limits, *, rescale: bool = True
) -> tuple[list[String], list[PauliSum]]:
    """Return strings and shorter sums that generate the same algebra.

    If a string P is in the algebra, then so are the parts of any element that commute and
    anticommute with P, since the second is [P, [P, ·]]/4. Pieces of generators are not
    rescaled, so that their noise keeps its size.
    """
    singles: dict[String, None] = {}
    doubtful: list[PauliSum] = []
    sums = [g * (1 / g.norm) if rescale and len(g.terms) > 1 else g for g in generators if g.terms]
    parts: list[Part] = []
    while True:
        count = len(singles)
        singles |= {
            string: None for piece in sums if len(piece.terms) == 1 for string in piece.terms
        }
        sums = list(dict.fromkeys(piece for piece in sums if len(piece.terms) > 1))
        singles |= dict.fromkeys(_spanned_strings(sums, limits.tolerance))
        if len(singles) == count or not (sums or doubtful):
            break
        parts = classify(list(singles), width, limits)
        pieces = _split(sums, list(singles), parts)
        sums = [piece for piece in pieces if _is_real(piece.norm, limits)]
        doubtful += [p for p in pieces if 1 < p.norm / limits.tolerance <= _NOISE_MARGIN]
    for piece in doubtful:
        if not all(holds(parts, string) for string in piece.terms):
            raise AccuracyError(
                f"The algebra has no clear numerical gap: it depends on the term {piece}, which is "
                "neither real nor round-off. If it is noise, pass a larger tolerance=."
            )
    return list(singles), sums


def _split(sums: list[PauliSum], singles: list[String], parts: list[Part]) -> list[PauliSum]:
    """Drop the terms that `parts` hold, and group the rest by the strings they anticommute with."""
    terms = list({string: None for operator in sums for string in operator.terms})
    signatures = dict(zip(terms, strings.anticommutation_rows(terms, singles), strict=True))
    part_of = {string: part for part in parts for string in generators_of(part)}

    def is_held(string: String) -> bool:
        if not (signature := signatures[string]):
            return string in part_of
        # Parts commute, so it can lie only in that of a string which it anticommutes with.
        return holds([part_of[singles[signature.bit_length() - 1]]], string)

    pieces = []
    for operator in sums:
        groups = defaultdict(list)
        for string in filterfalse(is_held, operator.terms):
            groups[signatures[string]].append(string)
        pieces += [operator.subset(group) for group in groups.values()]
    return pieces


def _spanned_strings(sums: list[PauliSum], tolerance: float) -> list[String]:
    """Return the strings that are linear combinations of the sums, such as X from X ± Z."""
    short = [operator for operator in sums if len(operator.terms) <= _MAX_ELIMINATED_TERMS]
    found = []
    for group in strings.overlapping_groups(_term_masks(short)[1]):
        terms = list(dict.fromkeys(string for k in group for string in short[k].terms))
        if len(group) > 1 and len(terms) <= _MAX_ELIMINATED_TERMS:
            matrix = [[short[k].terms.get(s, 0.0) / short[k].norm for s in terms] for k in group]
            _, values, rows = np.linalg.svd(matrix)
            distances = np.linalg.norm(rows[(values > _WELL_SPANNED).sum() :], axis=0)
            # Only a string that is well within the noise of the span counts.
            found += [terms[k] for k in np.flatnonzero(distances < tolerance / 10)]
    return found


def _term_masks(operators: Sequence[PauliSum]) -> tuple[list[String], list[int]]:
    """Return the distinct strings, and for each operator the mask of its own."""
    index: dict[String, int] = {}
    masks = [strings.mask_of([index.setdefault(s, len(index)) for s in g.terms]) for g in operators]
    return list(index), masks


def _commuting_groups(generators: list[PauliSum]) -> list[list[PauliSum]]:
    """Group generators so that terms of different groups commute and differ."""
    masks = [generator.support for generator in generators]
    if sum(len(generator.terms) for generator in generators) <= _MAX_COMPARED_TERMS:
        terms, masks = _term_masks(generators)
        rows = strings.anticommutation_rows(terms, terms)
        for k, own in enumerate(masks):
            for term in strings.bits(own):
                masks[k] |= rows[term]
    return [[generators[k] for k in group] for group in strings.overlapping_groups(masks)]


def _of_sums(generators: list[PauliSum], limits: Limits) -> list[Part]:
    """Return the algebra of generators that split no further, and are not all single strings."""
    qubits = joint_qubits(generators)
    width = generators[0].num_qubits
    if len(qubits) > MAX_MATRIX_QUBITS or len(generators) == 1:
        return [ClosedAlgebra(generators, limits)]
    if len(qubits) > _QUICKLY_DIAGONALISED_QUBITS and not is_dense(generators):
        try:  # A small closure is quicker than diagonalising.
            closed = ClosedAlgebra(
                generators, replace(limits, max_dimension=min(_SMALL_ALGEBRA, limits.max_dimension))
            )
            closed.limits = limits
            return [closed]
        except (LimitError, AccuracyError):
            pass
    if (sectors := free_sectors(generators, limits.tolerance)) is None:
        return [ClosedAlgebra(generators, limits)]
    if sectors[0].shape[-1] < 1 << len(qubits):
        return [BlockAlgebra(generators, sectors, limits)]
    # One free sector is all of su(2ⁿ), which X and Y on each qubit and a chain of ZZ generate.
    x_and_y = [(1 << q, z << q) for q in qubits for z in (0, 1)]
    chain = [(0, 1 << a | 1 << b) for a, b in pairwise(qubits)]
    return classify(x_and_y + chain, width, limits)
