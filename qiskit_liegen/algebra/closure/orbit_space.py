"""The space of a few wide Pauli sums: one coordinate for each orbit of strings that they reach."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain

import numpy as np
from scipy.sparse import block_diag, csr_array

from qiskit_liegen.algebra.closure.exponential import apply_exponential, norm_bound, series_length
from qiskit_liegen.algebra.closure.space import MIXING_TIME, NEGLIGIBLE, Space, Vectors, within
from qiskit_liegen.algebra.closure.symmetry import Symmetry
from qiskit_liegen.algebra.limits import Limits
from qiskit_liegen.operators.pauli.gf2 import Span
from qiskit_liegen.operators.pauli.letters import PRODUCT_POWERS, to_letters
from qiskit_liegen.operators.pauli.strings import as_vector, pack
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import LimitError

_CHUNK_BYTES = 1 << 24
"""The letters of the products that are formed at once."""

_BYTES_FOR_A_PAIR = 8
"""Looking up the product of two letters takes an index."""

_EAGER_PAIRS = 60_000
"""Below this many pairs of an orbit and a term, all orbits are expanded. It is empirical."""

_BYTES_FOR_AN_ENTRY = 60
_BYTES_FOR_AN_ORBIT = 200
"""The memory of a map's entry, and of an orbit's records apart from its letters."""

_STEPS_FOR_AN_ORBIT = 4
_UPDATES_FOR_A_PRODUCT = 2
_UPDATES_FOR_A_LETTER = 4
"""The costs of recording a new orbit, of multiplying two letters and of filing one letter of a
commutator, in the units of `seconds_per`."""


class _Terms:
    """Strings, stored by the few qubits that each acts on."""

    def __init__(self, letters: Array) -> None:
        weight = max(1, (letters > 0).sum(axis=1).max())
        self.letters = letters
        self.qubits = np.argsort(letters == 0, axis=1, kind="stable")[:, :weight]
        self.acting = np.take_along_axis(letters, self.qubits, axis=1)

    def brackets(self, rows: Array) -> Iterator[tuple[Array, Array, Array, Array]]:
        """Yield (row, term, letters, value) with −i[term, row] = value·letters, in chunks."""
        step = max(1, _CHUNK_BYTES // (_BYTES_FOR_A_PAIR * self.acting.size))
        most = max(1, _CHUNK_BYTES // self.letters.shape[1])
        for start in range(0, len(rows), step):
            chunk = rows[start : start + step]
            letter_pairs = 4 * self.acting + chunk[:, self.qubits]
            powers = PRODUCT_POWERS.ravel()[letter_pairs].sum(axis=2, dtype=np.uint8)
            # The product carries i^power. An odd power anticommutes, and 1 and 3 give +2 and −2.
            pairs = np.array(np.nonzero(powers & 1))
            for row, term in np.split(pairs, range(most, pairs.shape[1], most), axis=1):
                values = 4.0 - 2.0 * (powers[row, term] & 3)
                yield row + start, term, chunk[row] ^ self.letters[term], values


class OrbitSpace(Space):
    """Coordinate o stands for the sum of an orbit's strings over the root of their number.

    Strings are in one sector if they differ by products of two terms of one generator. Orbits are
    found as they are needed, since terms can cancel long before the strings run out.
    """

    def __init__(
        self,
        generators: Sequence[PauliSum],
        qubits: Sequence[int],
        symmetry: Symmetry,
        limits: Limits,
        max_orbits: float = math.inf,
    ) -> None:
        self.qubits = list(qubits)
        self.width = generators[0].num_qubits
        self.symmetry, self.limits, self.max_orbits = symmetry, limits, max_orbits
        local = [generator.restricted(qubits) for generator in generators]
        self._terms = _Terms(to_letters([s for g in local for s in g.terms], len(qubits)))
        self._owner = np.repeat(np.arange(len(local)), [len(g.terms) for g in local])
        self._coefficients = np.array([c for g in local for c in g.terms.values()])
        self.scales = np.array([_local_strength(generator) for generator in local])
        vectors = [[as_vector(s, len(qubits)) for s in generator.terms] for generator in local]
        self._differences = Span(v ^ group[0] for group in vectors for v in group)
        self._shifts = [self._differences.reduce(group[0]) for group in vectors]
        self._index: dict[bytes, int] = {}
        self.members: dict[int, list[int]] = defaultdict(list)
        self.letters = np.zeros((0, len(qubits)), np.uint8)
        self.sizes = np.zeros(0)  # The strings in each orbit.
        self._place = np.zeros(0, int)  # Each orbit's index within its sector.
        self._sector: list[int] = []
        self._is_expanded = np.zeros(0, bool)
        self._entries: dict[int, list[Array]] = defaultdict(list)
        self._maps: dict[int, tuple[csr_array, list[tuple[int, int, slice]]]] = {}
        self._entry_count = 0

    def size(self, sector: int) -> int:
        return len(self.members[sector])

    def encode(self, operator: PauliSum, *, grow: bool = False) -> Vectors:
        local = within(operator, self.qubits)
        letters = self.symmetry.canonical(to_letters(list(local.terms), len(self.qubits)))
        orbits = self._find(letters, grow=grow)
        known = orbits >= 0
        sums = np.bincount(
            orbits[known], np.array(list(local.terms.values()))[known], len(self.sizes)
        )
        vector = sums / np.sqrt(self.sizes)
        return {
            s: vector[self.members[s]]
            for s in dict.fromkeys(self._sector[o] for o in orbits[known])
        }

    def decode(self, sector: int, vector: Array) -> PauliSum:
        terms: dict[tuple[int, int], float] = {}
        for place in np.flatnonzero(np.abs(vector) > NEGLIGIBLE * np.linalg.norm(vector)):
            orbit = self.members[sector][place]
            coefficient = float(vector[place] / np.sqrt(self.sizes[orbit]))
            terms |= dict.fromkeys(self.orbit_strings(orbit), coefficient)
        return PauliSum(terms, self.width)

    def count_terms(self, sector: int, rows: Array) -> int:
        listed = np.abs(rows) > NEGLIGIBLE * np.linalg.norm(rows, axis=-1, keepdims=True)
        return int((listed @ self.sizes[self.members[sector][: rows.shape[-1]]]).sum())

    def prepare(self, vectors: Vectors) -> None:
        needed = np.zeros(len(self.sizes), bool)
        for sector, rows in vectors.items():
            needed[self.members[sector][: rows.shape[-1]]] = (
                np.abs(rows).max(axis=0) > NEGLIGIBLE / 10
            )
        self._expand(np.flatnonzero(needed & ~self._is_expanded))
        # While the space is small, one pass over all of it is quicker than many small ones.
        while len(self.sizes) * len(self._owner) < _EAGER_PAIRS and not self._is_expanded.all():
            self._expand(np.flatnonzero(~self._is_expanded))

    def act(self, sector: int, rows: Array) -> Iterator[tuple[int, int, Array]]:
        if not self._entries[sector]:
            return
        if sector not in self._maps:
            self._maps[sector] = self._build_map(sector)
        matrix, pieces = self._maps[sector]
        flat = self.padded(sector, rows).reshape(-1, self.size(sector))[:, : matrix.shape[1]]
        images = (matrix @ flat.T).T.reshape(*rows.shape[:-1], -1)
        for generator, target, columns in pieces:
            yield generator, target, images[..., columns]

    def adjoints(self, basis: Vectors) -> Iterator[Array]:
        used = np.array([orbit for sector in basis for orbit in self.members[sector]])
        rows = block_diag([csr_array(self.padded(s, r)) for s, r in basis.items()], format="csr")
        total = int(self.sizes[used].sum())
        self.limits.check_terms("The table of brackets", total * len(used) // 10, 0)
        members = [self.symmetry.orbit(self.letters[orbit]) for orbit in used]
        owner = np.repeat(np.arange(len(used)), list(map(len, members)))
        terms = _Terms(to_letters([s for orbit in members for s in orbit], len(self.qubits)))
        place = np.full(len(self.sizes) + 1, -1)
        place[used] = np.arange(len(used))
        roots = np.sqrt(self.sizes[used])
        # Row a holds the brackets of orbit a with each orbit b, along each orbit c.
        table = csr_array((len(used), len(used) ** 2))
        for b, term, letters, values in terms.brackets(self.letters[used]):
            c = place[self._find(self.symmetry.canonical(letters), grow=False)]
            a, b, c, values = (array[c >= 0] for array in (owner[term], b, c, values))
            values *= roots[b] / roots[a] / roots[c]
            table += csr_array((values, (a, b * len(used) + c)), table.shape)
        for element in range(rows.shape[0]):
            on_orbits = (rows[[element]] @ table).reshape((len(used),) * 2).tocsr()
            yield (rows @ on_orbits @ rows.T).toarray()

    @cached_property
    def maps(self) -> list[csr_array]:
        """Each generator's map on columns over all the orbits. It grows the space to full size."""
        while not self._is_expanded.all():
            self._expand(np.flatnonzero(~self._is_expanded))
        count = len(self.sizes)
        source, owner, target, values = np.hstack(
            [np.zeros((4, 0)), *chain(*self._entries.values())]
        )
        places = ((owner * count + target).astype(int), source.astype(int))
        stacked = csr_array((values, places), (len(self.scales) * count, count))
        return [stacked[k * count : (k + 1) * count] for k in range(len(self.scales))]

    def joined(self, operators: Sequence[PauliSum]) -> Array:
        encoded = [self.encode(operator, grow=True) for operator in operators]
        rows = np.zeros((len(operators), self.maps[0].shape[0]))
        for row, vectors in zip(rows, encoded, strict=True):
            for sector, vector in vectors.items():
                row[self.members[sector][: len(vector)]] = vector
        return rows

    def split(self, rows: Array) -> Vectors:
        return {sector: rows[..., orbits] for sector, orbits in self.members.items() if orbits}

    def shuffled(self, rows: Array, rng: np.random.Generator) -> Array:
        matrix = sum(rng.normal() / (norm_bound(m) or 1) * m for m in self.maps)
        bound = norm_bound(matrix)
        return apply_exponential(
            matrix, bound, MIXING_TIME / (bound or 1), np.ascontiguousarray(rows.T)
        ).T

    def acting_cost(self, entries: int) -> float:
        return seconds_per.ARRAY_ENTRY / 3 * entries

    def shuffling_cost(self, rows: int) -> float:
        products = sum(matrix.nnz for matrix in self.maps) + 4 * len(self.sizes)
        return seconds_per.MATRIX_PRODUCT * rows * products * series_length(MIXING_TIME)

    def orbit_strings(self, orbit: int) -> list[tuple[int, int]]:
        """Return the strings of an orbit, on the generators' own qubits."""
        found = PauliSum(dict.fromkeys(self.symmetry.orbit(self.letters[orbit]), 1.0), self.width)
        return list(found.placed(self.qubits, self.width).terms)

    def _find(self, letters: Array, *, grow: bool) -> Array:
        """Return the orbit of each representative, or −1 for one that is unknown."""
        keys = np.ascontiguousarray(letters).view(f"V{letters.shape[1]}").ravel().tolist()
        index, count = self._index, len(self._index)
        if not grow:
            return np.array([index.get(key, -1) for key in keys], int)
        orbits = np.array([index.setdefault(key, len(index)) for key in keys], int)
        if len(index) > count:
            new = np.empty((len(index) - count, letters.shape[1]), np.uint8)
            new[orbits[orbits >= count] - count] = letters[orbits >= count]
            self._register(new)
        return orbits

    def _register(self, letters: Array) -> None:
        self.limits.spend(
            self._extent, _STEPS_FOR_AN_ORBIT * seconds_per.PYTHON_STEP * len(letters)
        )
        places = []
        for orbit, sector in enumerate(self._sectors_of(letters), len(self.sizes)):
            self._sector.append(sector)
            places.append(len(self.members[sector]))
            self.members[sector].append(orbit)
        self.letters = np.vstack([self.letters, letters])
        self.sizes = np.append(self.sizes, self.symmetry.orbit_sizes(letters))
        self._place = np.append(self._place, places)
        self._is_expanded = np.append(self._is_expanded, np.zeros(len(letters), bool))

    def _sectors_of(self, letters: Array) -> list[int]:
        return list(map(self._differences.reduce, pack(np.hstack([letters & 1, letters >> 1]))))

    def _sector_after(self, sector: int, generator: int) -> int:
        return sector ^ self._shifts[generator]

    def _brackets(self, rows: Array) -> Iterator[tuple[Array, Array, Array, Array]]:
        for_a_product = _UPDATES_FOR_A_PRODUCT * seconds_per.AMPLITUDE
        self.limits.spend(self._extent, for_a_product * len(rows) * self._terms.acting.size)
        return self._terms.brackets(rows)

    @property
    def _extent(self) -> str:
        return f"it spreads over {len(self.sizes):,} Pauli strings or more"

    def _expand(self, orbits: Array) -> None:
        """Record what each generator does to these orbits."""
        hashing = seconds_per.AMPLITUDE / 2 * len(self.symmetry.permutations)
        for_a_letter = _UPDATES_FOR_A_LETTER * seconds_per.AMPLITUDE + hashing
        for row, term, letters, values in self._brackets(self.letters[orbits]):
            filing = seconds_per.PYTHON_STEP / 2 * len(letters) + for_a_letter * letters.size
            self.limits.spend(self._extent, filing)
            source, target = orbits[row], self._find(self.symmetry.canonical(letters), grow=True)
            owner = self._owner[term]
            values *= self._coefficients[term] / self.scales[owner]
            values *= np.sqrt(self.sizes[source] / self.sizes[target])
            self._file_by_sector(np.stack([source, owner, target, values]), orbits, row)
            self._entry_count += len(row)
            if len(self.sizes) > self.max_orbits:
                raise LimitError(f"it spreads over more than {self.max_orbits:,} Pauli strings.")
            for_an_orbit = _BYTES_FOR_AN_ORBIT + 2 * len(self.qubits)
            memory = _BYTES_FOR_AN_ENTRY * self._entry_count + for_an_orbit * len(self.sizes)
            self.limits.check(self._extent, memory=memory)
        self._is_expanded[orbits] = True

    def _file_by_sector(self, entries: Array, orbits: Array, row: Array) -> None:
        """Store each column of entries under the sector of its source, `orbits[row]`."""
        numbers: dict[int, int] = {}
        of_orbits = [numbers.setdefault(self._sector[o], len(numbers)) for o in orbits.tolist()]
        group = np.array(of_orbits)[row]
        in_order = entries[:, np.argsort(group, kind="stable")]
        pieces = np.split(in_order, np.cumsum(np.bincount(group)), axis=1)
        for sector, piece in zip(numbers, pieces, strict=False):
            if piece.size:
                self._entries[sector].append(piece)
                self._maps.pop(sector, None)

    def _build_map(self, sector: int) -> tuple[csr_array, list[tuple[int, int, slice]]]:
        """Stack all the generators' maps from one sector into one matrix."""
        self._entries[sector] = [np.hstack(self._entries[sector])]
        *places, values = self._entries[sector][0]
        source, owner, target = np.array(places, int)
        source, target = self._place[source], self._place[target]
        starts = np.zeros(len(self._shifts), int)
        pieces = []
        end = 0
        for generator in np.unique(owner).tolist():
            reached = self._sector_after(sector, generator)
            starts[generator] = end
            end += self.size(reached)
            pieces.append((generator, reached, slice(starts[generator], end)))
        matrix = csr_array((values, (starts[owner] + target, source)), (end, self.size(sector)))
        return matrix, pieces


def _local_strength(generator: PauliSum) -> float:
    """Return the typical norm of a commutator: twice the most that acts on one qubit."""
    squares = np.array(list(generator.terms.values())) ** 2
    acts_on = to_letters(list(generator.terms), generator.num_qubits) > 0
    return 2 * float(np.sqrt((squares @ acts_on).max()))
