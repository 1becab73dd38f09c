"""The measurement bases of an observable."""

from qiskit_liegen.operators.pauli.strings import String, support
from qiskit_liegen.operators.pauli.sums import PauliSum


def measurement_bases(observable: PauliSum) -> list[PauliSum]:
    """Split an observable into parts whose terms agree on every qubit that they share.

    Each term, the widest first, joins the first basis that it fits.
    """
    bases: list[String] = []
    members: list[list[String]] = []
    for x, z in sorted(observable.terms, key=lambda string: -support(string).bit_count()):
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
    return [observable.subset(terms) for terms in members]
