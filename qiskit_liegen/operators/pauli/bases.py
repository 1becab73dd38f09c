"""The measurement bases of an observable."""

from collections.abc import Iterable

from qiskit_liegen.operators.pauli.strings import String, support
from qiskit_liegen.operators.pauli.sums import PauliSum

_DECIDING_DIGITS = 6


def measurement_bases(observable: PauliSum) -> list[PauliSum]:
    """Split an observable into parts whose terms agree on every qubit that they share.

    Each term joins the first basis that it fits. Taking the largest first keeps the large terms
    together (Crawford et al., 2021, arXiv:1908.06942), and taking the widest first gives few bases.
    The shots for an error grow as (Σσ)², so the order with the lesser sum of norms is kept.
    """
    terms = observable.terms
    widest_first = sorted(terms, key=_widest_first)
    largest_first = sorted(widest_first, key=lambda string: -_rounded(abs(terms[string])))
    orders = [widest_first] if largest_first == widest_first else [widest_first, largest_first]
    choices = [[observable.subset(own) for own in _first_fit(order)] for order in orders]
    return min(choices, key=lambda bases: _rounded(sum(basis.norm for basis in bases)))


def _widest_first(string: String) -> tuple[int, ...]:
    """Put strings with the same letters together, in an order that is not the caller's own."""
    x, z = string
    return -support(string).bit_count(), (x & z).bit_count(), x.bit_count(), x, z


def _rounded(size: float) -> float:
    """Equal sizes often differ by round-off, which must not decide between them."""
    return float(f"{size:.{_DECIDING_DIGITS}g}")


def _first_fit(strings: Iterable[String]) -> list[list[String]]:
    bases: list[String] = []
    members: list[list[String]] = []
    for x, z in strings:
        for index, (basis_x, basis_z) in enumerate(bases):
            shared_qubits = (x | z) & (basis_x | basis_z)
            other_letter = (x ^ basis_x) | (z ^ basis_z)
            if not shared_qubits & other_letter:
                bases[index] = basis_x | x, basis_z | z
                members[index].append((x, z))
                break
        else:
            bases.append((x, z))
            members.append([(x, z)])
    return members
