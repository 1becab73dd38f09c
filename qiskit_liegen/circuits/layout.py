"""Which qubits an observable means, on a circuit that the transpiler has laid out.

Virtual qubits are those of the circuit before transpiling, and physical ones those after.
"""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from qiskit_liegen.operators.convert import OperatorLike, as_operator, with_own_width
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.operators.text.loaded import LoadedObservable, split_numbering
from qiskit_liegen.support.arguments import check_ordered, whole_number
from qiskit_liegen.support.errors import InputError

_NAME = "The observable"


def placed_observable(
    observable: OperatorLike, num_qubits: int, layout: Sequence[int] | None
) -> PauliSum:
    """Return an observable on a circuit's physical qubits.

    One as wide as the circuit is physical, as for an Estimator, and one of the original width is
    virtual. Text can say which it is, as in "virtual: Z0". Indexed text has no width, so it must
    say so wherever the two differ.

    Args:
        layout: Where each virtual qubit ends up, or None for a circuit that was not laid out.
    """
    said = observable.numbering if isinstance(observable, LoadedObservable) else None
    if isinstance(observable, str):
        said, observable = split_numbering(observable)
    if layout is None or said == "physical":
        return as_operator(observable, num_qubits=num_qubits, name=_NAME)
    own, has_width = with_own_width(observable, _NAME)
    if said == "virtual" or (has_width and own.num_qubits == len(layout) != num_qubits):
        return as_operator(observable, num_qubits=len(layout), name=_NAME).placed(
            layout, num_qubits
        )
    physical = as_operator(observable, num_qubits=num_qubits, name=_NAME)
    if has_width:
        return physical
    if own.num_qubits <= len(layout) and own.placed(layout, num_qubits) != physical:
        moved = next(qubit for qubit in own.qubits if layout[qubit] != qubit)
        raise InputError(
            f"The observable is ambiguous, since transpiling moved qubit {moved} to "
            f"{layout[moved]}. Write {_marked('virtual', observable)} for the qubits of the "
            f"original circuit, or {_marked('physical', observable)} for those of the transpiled "
            "one."
        )
    if ancillas := set(own.qubits) - set(layout):
        raise InputError(
            f"The observable acts on qubit {min(ancillas)}, which the original circuit does not "
            f"have and the layout leaves as an ancilla; write {_marked('physical', observable)} "
            "to measure it."
        )
    return physical


def as_qubits(qubits: Any, width: int) -> list[int]:
    """Return a caller's qubit, or list of distinct qubits, as indices below `width`."""
    check_ordered("qubits", qubits)
    given = list(qubits) if isinstance(qubits, Iterable) else [qubits]
    indices = [whole_number("A qubit", qubit, least=0) for qubit in given]
    if not indices or max(indices) >= width or len(set(indices)) < len(indices):
        raise InputError(
            f"qubits must be distinct indices from 0 to {width - 1}, not {qubits!r:.80}."
        )
    return indices


def _marked(numbering: str, observable: OperatorLike) -> str:
    if not isinstance(observable, str):
        return f"'{numbering}:' at the top of its file"
    return f"'{numbering}: {textwrap.shorten(observable, 30, placeholder=' …')}'"
