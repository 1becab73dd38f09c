"""Graphs as adjacency masks: components, and the graph of which one is the line graph."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from qiskit_liegen.operators.pauli.strings import bits


def components(adjacency: Sequence[int]) -> Iterator[list[int]]:
    """Yield each component's vertices, every one after a neighbour."""
    unseen = (1 << len(adjacency)) - 1
    while unseen:
        found = [next(bits(unseen))]
        unseen ^= 1 << found[0]
        for vertex in found:
            new = adjacency[vertex] & unseen
            found += bits(new)
            unseen ^= new
        yield found


@dataclass
class _Root:
    """A simple graph under construction. `incident[a]` is the mask of the edges at vertex a."""

    edges: dict[int, tuple[int, int]]
    incident: list[int]

    def places_for(self, neighbours: int) -> list[tuple[int, int]]:
        """Return the new edges that would meet exactly these edges."""
        places = set()
        for a in self.edges[neighbours.bit_length() - 1]:
            rest = neighbours ^ self.incident[a]
            if not rest:
                places.add((a, len(self.incident)))
            elif not rest & self.incident[a]:
                places |= {
                    (a, b) for b in self.edges[rest.bit_length() - 1] if self.incident[b] == rest
                }
        return sorted(places)

    def add(self, edge: int, ends: tuple[int, int]) -> "_Root":
        self.edges[edge] = ends
        self.incident += [0] * (max(ends) + 1 - len(self.incident))
        for end in ends:
            self.incident[end] |= 1 << edge
        return self

    def copy(self) -> "_Root":
        return _Root(dict(self.edges), list(self.incident))


def root_graph(component: Sequence[int], adjacency: Sequence[int]) -> list[tuple[int, int]] | None:
    """Return each vertex as an edge of a multigraph whose line graph this is, or None.

    Vertices with equal neighbourhoods become parallel edges. The others are placed one by one. By
    Whitney's theorem the place is forced beyond four vertices, so few candidates stay alive.
    """
    first_with: dict[int, int] = {}
    for vertex in component:
        first_with.setdefault(adjacency[vertex], vertex)
    start, *others = first_with.values()
    roots = [_Root({}, []).add(start, (0, 1))]
    placed = 1 << start
    for vertex in others:
        options = [(root, root.places_for(adjacency[vertex] & placed)) for root in roots]
        # The last place of each root reuses it, so a forced place needs no copy.
        roots = [
            (root if ends is places[-1] else root.copy()).add(vertex, ends)
            for root, places in options
            for ends in places
        ]
        if not roots:
            return None
        placed |= 1 << vertex
    # Only the triangle has two roots, and the smaller is right also for X, Y, Z.
    edges = min(roots, key=lambda root: len(root.incident)).edges
    return [edges[first_with[adjacency[vertex]]] for vertex in component]
