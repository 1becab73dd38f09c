"""Rotations by commuting strings, each in the form that adds the fewest CX gates to a circuit."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from operator import or_
from typing import Any

from qiskit_liegen.circuits.synthesis.multiplexer import Form, flip_groups, forms
from qiskit_liegen.circuits.synthesis.network import (
    Gate,
    Link,
    Network,
    Turn,
    X,
    Y,
    Z,
    conjugated,
    letter_on,
)
from qiskit_liegen.operators.pauli import strings
from qiskit_liegen.operators.pauli.strings import String, bits


def append_group(
    network: Network,
    group: Sequence[String],
    angle_of: Callable[[String], tuple[float, Any]],
    parities: Sequence[int] = (),
) -> None:
    """Append the rotations by one of `flip_groups`.

    Args:
        network: The circuit so far.
        group: The strings.
        angle_of: Gives a rate and an angle for a string P, to apply exp(−i·rate·angle·P/2).
        parities: As for `forms`.
    """
    qubits = list(bits(reduce(or_, [*map(strings.support, group), *parities])))
    place = {qubit: k for k, qubit in enumerate(qubits)}
    # Numbering the qubits from 0 lets all the groups of one shape share their forms.
    local = tuple(strings.moved(string, place) for string in group)
    choices = forms(local, tuple(strings.moved((0, z), place)[1] for z in parities))

    def placed(link: Link) -> Link:
        (a, first), (b, second) = link
        return Link((qubits[a], first), (qubits[b], second))

    if len(qubits) == 2 and len(group) == 1:
        choices = _every_ladder(local[0])
    form = max(choices, key=lambda form: network.saving(map(placed, form.gathering)))
    for gate in _gates_of(form):
        if isinstance(gate, Link):
            network.append(placed(gate))
        elif isinstance(gate, Turn):
            rate, angle = angle_of(strings.moved(gate.angle, qubits))
            network.append(Turn((qubits[gate.axis[0]], gate.axis[1]), gate.rate * rate, angle))


def _every_ladder(string: String) -> list[Form]:
    """Return the forms of a string on two qubits. One merges with any link on those qubits."""
    links = [
        Link((child, letter_on(string, child)), (1 - child, letter))
        for child in (0, 1)
        for letter in (X, Z, Y)
        if letter != letter_on(string, 1 - child)
    ]
    ladders = [Form((link,), (((), string),), (), 2) for link in links]
    return ladders if strings.support(string) == 3 else forms((string,))


@lru_cache(maxsize=1024)
def _gates_of(form: Form) -> list[Gate]:
    return list(_unfolded(form))


def _unfolded(form: Form) -> Iterator[Gate]:
    """Yield a form's gates. Each rotation has its string in the place of an angle."""
    yield from form.gathering
    active: dict[Link, None] = {}  # The links of the stops commute, so a second undoes the first.
    for links, string in form.stops:
        yield from links
        for link in links:
            if active.pop(link, True):
                active[link] = None
        image, sign = reduce(conjugated, [*form.gathering, *active], (string, 1))
        (qubit,) = bits(strings.support(image))
        yield Turn((qubit, letter_on(image, qubit)), sign, string)
    yield from form.closing
    yield from reversed(form.gathering)


def multiplexed(angles: Mapping[String, Any]) -> list[Gate] | None:
    """Return exp(−i·angle·P/2) for some commuting strings P, with one rotation for each.

    Returns:
        The gates, or None if a ladder for each string takes no more CX gates.
    """
    if (gates := _with_strings_for_angles(tuple(angles))) is None:
        return None
    return [
        gate._replace(angle=angles.get(gate.angle, gate.angle)) if isinstance(gate, Turn) else gate
        for gate in gates
    ]


@lru_cache(maxsize=256)
def _with_strings_for_angles(terms: tuple[String, ...]) -> list[Gate] | None:
    # Strings on two qubits gain only from others on the same two. This spares wide layers.
    pairs = {mask for mask in map(strings.support, terms) if mask.bit_count() == 2}
    if len(terms) == 1 or ladder_cx(terms) == 2 * len(pairs):
        return None
    network = Network()
    for group in flip_groups(terms):
        append_group(network, group, lambda string: (1.0, string))
    return network.gates() if network.links < ladder_cx(terms) else None


def ladder_cx(terms: Iterable[String]) -> int:
    """Return the CX gates that take each string onto one qubit and back."""
    return sum(2 * max(strings.support(string).bit_count() - 1, 0) for string in terms)
