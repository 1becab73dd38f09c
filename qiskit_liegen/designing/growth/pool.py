"""The generators from which an ansatz is grown, and their gates on the problem's sector.

The default pool is not told of any symmetry. It offers cheap generators, and keeps those that map
the sector into itself. Where a particle number is kept, these are exchanges, as in Ramôa et al.
(2025, arXiv:2407.08696); elsewhere they include Pauli strings of low weight.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache
from itertools import combinations, product

import numpy as np

from qiskit_liegen.circuits.synthesis.counting import cx_count
from qiskit_liegen.engines.statevector.readouts import bits_on
from qiskit_liegen.engines.statevector.sector import Sector
from qiskit_liegen.engines.statevector.sequences import Gate, GateTable
from qiskit_liegen.operators.pauli.flips import flips_of
from qiskit_liegen.operators.pauli.strings import bits, mask_of, support, unpack
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.arguments import Array

_MOST_EXCHANGED_QUBITS = 4
"""A transition on more qubits takes over 20 CX gates, so such flips are offered as strings."""


_MOST_GENERATORS, _MOST_ENTRIES = 10_000, 20_000_000
"""Candidates are taken while the pool is smaller. Each extension may add a quarter as much."""

_LEAST_COST = 0.5
"""What a generator without two-qubit gates counts for, so that gains for each gate stay finite."""

_PASSES_IN_A_SERIES = 30
_COMMUTATORS = 2_000


class Pool:
    """Generators that act within a sector, with their tabulated gates and their costs.

    Attributes:
        norms: What each generator was divided by in the table.
        passes: How often a gate's entries are gone through to apply it.
        dtype: `float` if the states stay real, and otherwise `complex`.
    """

    def __init__(self, candidates: Iterable[PauliSum], sector: Sector, is_real: bool) -> None:
        self.generators: list[PauliSum] = []
        self.norms, self.costs = np.zeros(0), np.zeros(0)
        self._sector, self._known = sector, set[Hashable]()
        self._price: Callable[[PauliSum], float] = cx_count
        gates = self._take(candidates, share=1)
        stays_real = is_real and not any(gate.elements.imag.any() for gate in gates)
        self.dtype = float if stays_real else complex
        if gates:
            self._tabulate(GateTable.of(gates, self.dtype))

    def extend(self, used: Array, rng: np.random.Generator) -> bool:
        """Add commutators, of the gates in use where there are many. Return whether any is new."""
        size = len(self.generators)
        firsts = np.unique(used) if size**2 > _COMMUTATORS and len(used) else np.arange(size)
        pairs = rng.choice(len(firsts) * size, min(len(firsts) * size, _COMMUTATORS), replace=False)
        own = self.generators
        brackets = (own[firsts[pair // size]].bracket(own[pair % size]) for pair in pairs)
        gates = self._take((new * (1 / new.one_norm) for new in brackets if new.terms), 1 / 4)
        if gates:
            self._tabulate(self.table.joined(GateTable.of(gates, self.dtype)))
        return bool(gates)

    def reprice(self, price: Callable[[PauliSum], float]) -> None:
        """Take the costs from another function of a generator."""
        self._price = price
        self.costs = np.maximum([price(own) for own in self.generators], _LEAST_COST)

    def _take(self, candidates: Iterable[PauliSum], share: float) -> list[Gate]:
        """Add the candidates that are new and keep the sector, and return their gates."""
        gates: list[Gate] = []
        entries = 0
        for generator in (own.traceless() for own in candidates):
            if len(gates) >= share * _MOST_GENERATORS or entries >= share * _MOST_ENTRIES:
                break
            if not generator.terms or (direction := _direction(generator)) in self._known:
                continue
            self._known.add(direction)
            if (gate := gate_of(generator, self._sector)) is not None:
                self.generators.append(generator)
                gates.append(gate)
                entries += len(gate.elements)
        self.norms = np.append(self.norms, [gate.norm for gate in gates])
        return gates

    def _tabulate(self, table: GateTable) -> None:
        self.table = table
        self.passes = np.where(table.is_plain, 1, _PASSES_IN_A_SERIES)
        self.reprice(self._price)


def _direction(generator: PauliSum) -> Hashable:
    """Return a key that a generator shares with its multiples."""
    first = generator.terms[min(generator.terms)]
    return frozenset((string, round(c / first, 9)) for string, c in generator.terms.items())


def gate_of(generator: PauliSum, sector: Sector) -> Gate | None:
    """Return a generator's gate, or None if it does nothing in the sector or leads out of it."""
    parts = []
    for flip in flips_of(generator.traceless()):
        elements = flip.elements(sector.states)
        first = np.flatnonzero(elements)
        second = sector.find(sector.states[first] ^ flip.x)
        if (second < 0).any():
            return None
        kept = first <= second  # The conjugate gives the others, and half of the diagonal.
        places = first[kept].astype(np.uint32), second[kept].astype(np.uint32)
        parts.append((*places, elements[first[kept]] * (-1j if flip.x else -0.5j)))
    if not any(len(first) for first, _, _ in parts):
        return None
    return Gate(*map(np.concatenate, zip(*parts, strict=True)))


def default_generators(hamiltonian: PauliSum, sector: Sector, is_real: bool) -> Iterator[PauliSum]:
    """Yield candidates for the pool, the most useful first.

    Args:
        is_real: Whether the Hamiltonian and the state are real. A generator with an even number
            of Y then has no gradient, and is left out.
    """
    width, qubits = hamiltonian.num_qubits, hamiltonian.qubits
    few = [*combinations(qubits, 1), *combinations(qubits, 2)]
    cheapest = [own for flipped in few for own in _transitions(flipped, sector, width, is_real)]
    yield from cheapest
    if not is_real:
        yield from (PauliSum({(0, mask_of(own)): 1.0}, width) for own in few)

    for flip in flips_of(hamiltonian):
        flipped = tuple(bits(flip.x))
        if 2 < len(flipped) <= _MOST_EXCHANGED_QUBITS:
            yield from _transitions(flipped, sector, width, is_real)
        if len(flipped) > 2 and (sector.find(sector.states ^ flip.x) >= 0).all():
            # A term's commutator with Z on a flipped qubit, without the term's other letters Z.
            masks = {(z & flip.x) ^ (1 << qubit) for z in flip.masks for qubit in flipped}
            yield from (PauliSum({(flip.x, z): 1.0}, width) for z in sorted(masks))

    # Times Z on one more qubit. Those near the flipped ones come first, in case room runs out.
    distances = _distances(hamiltonian)
    nearest = [
        np.argsort(distances[list(own.qubits)].min(axis=0), kind="stable") for own in cheapest
    ]
    for qubits_at_one_rank in np.transpose(nearest).tolist():
        for generator, qubit in zip(cheapest, qubits_at_one_rank, strict=True):
            if qubit not in generator.qubits:
                terms = {(x, z | 1 << qubit): c for (x, z), c in generator.terms.items()}
                yield PauliSum(terms, width)


def _distances(hamiltonian: PauliSum) -> Array:
    """Return how many terms it takes to lead from one qubit to another."""
    from scipy.sparse.csgraph import shortest_path

    acts_on = unpack([support(string) for string in hamiltonian.terms], hamiltonian.num_qubits)
    found: Array = shortest_path(acts_on.T.astype(float) @ acts_on > 0, unweighted=True)
    return found


def _transitions(
    flipped: Sequence[int], sector: Sector, width: int, is_real: bool
) -> Iterator[PauliSum]:
    """Yield the rotations between a pattern of bits and its complement, alone and in pairs.

    A sum or a difference of two has half as many strings as one, and so takes fewer gates.
    """
    size, everything = len(flipped), (1 << len(flipped)) - 1
    own = bits_on(sector.states, flipped)
    patterns = np.minimum(own, own ^ everything)
    leaves = sector.find(sector.states ^ mask_of(flipped)) < 0
    allowed = sorted(set(patterns[~leaves].tolist()) - set(patterns[leaves].tolist()))
    choices: list[tuple[tuple[int, int], ...]] = [((pattern, 1),) for pattern in allowed]
    choices += [((p, 1), (q, sign)) for p, q in combinations(allowed, 2) for sign in (1, -1)]
    for choice, phase in product(choices, [1j] if is_real else [1j, 1]):
        yield _transition(size, choice, phase).placed(flipped, width)


@cache
def _transition(size: int, patterns: tuple[tuple[int, int], ...], phase: complex) -> PauliSum:
    """Return Σ sign·phase·|complement⟩⟨pattern| + h.c."""
    matrix = np.zeros((1 << size, 1 << size), complex)
    for pattern, sign in patterns:
        matrix[~pattern, pattern] = sign * phase
    return PauliSum.from_matrix(matrix + matrix.conj().T)
