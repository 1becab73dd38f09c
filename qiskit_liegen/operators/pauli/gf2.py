"""Linear algebra over GF(2), with Python integers as vectors."""

from collections.abc import Iterable, Iterator, Sequence

from qiskit_liegen.operators.pauli.strings import bits, linked_groups


class Span:
    """The span of some vectors, in echelon form."""

    def __init__(self, vectors: Iterable[int] = ()) -> None:
        self._rows: dict[int, int] = {}
        self._pivots = 0
        for vector in vectors:
            self.add(vector)

    def add(self, vector: int) -> bool:
        """Add a vector, and return whether the span grew."""
        # A row without the earlier pivots keeps later reductions short, as along a chain of bonds.
        if vector := self.reduce(vector):
            self._rows[vector.bit_length()] = vector
            self._pivots |= 1 << vector.bit_length() - 1
        return bool(vector)

    def reduce(self, vector: int) -> int:
        """Return the one member of the vector's coset that has no pivot bit. This map is linear."""
        while hits := vector & self._pivots:
            vector ^= self._rows[hits.bit_length()]
        return vector

    def __contains__(self, vector: int) -> bool:
        return not self.reduce(vector)

    def __iter__(self) -> Iterator[int]:
        return iter(self._rows.values())

    def __len__(self) -> int:
        return len(self._rows)


def combinations(basis: Iterable[int]) -> list[int]:
    """Return every sum of the vectors; bit j of the position says whether vector j is in it."""
    sums = [0]
    for vector in basis:
        sums += [other ^ vector for other in sums]
    return sums


def kernel(images: Iterable[int], vectors: Iterable[int]) -> list[int]:
    """Return the sums of `vectors` whose `images` sum to zero, one for each dependency."""
    pivots: dict[int, tuple[int, int]] = {}
    found = []
    for image, vector in zip(images, vectors, strict=True):
        while image and (pivot := pivots.get(image.bit_length())):
            image, vector = image ^ pivot[0], vector ^ pivot[1]
        if image:
            pivots[image.bit_length()] = image, vector
        else:
            found.append(vector)
    return found


def relations(vectors: Sequence[int]) -> list[int]:
    """Return a basis of the sets of vectors that sum to zero, each as a mask of their places."""
    return kernel(vectors, (1 << place for place in range(len(vectors))))


def dependent_groups(families: Sequence[Iterable[int]]) -> list[list[int]]:
    """Group the indices of families of vectors, so that no relation spans two groups."""
    owned = [(owner, vector) for owner, family in enumerate(families) for vector in family]
    found = relations([vector for _, vector in owned])
    links = ([owned[place][0] for place in bits(relation)] for relation in found)
    return linked_groups(len(families), links)
