"""An observable cut into parts that each see a narrow light cone."""

from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.circuits.passes.cone import active_qubits, light_cone, narrowed
from qiskit_liegen.operators.pauli.strings import support
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.limits import MAX_SIMULATED_QUBITS

COMFORTABLE_WIDTH = 16
"""A cone on so few qubits takes 1 MiB, and is not worth splitting."""


def split_by_cones(
    ir: CircuitIR, observable: PauliSum, comfortable_width: int | None
) -> list[tuple[CircuitIR, PauliSum]]:
    """Return parts of a traceless observable, each with its cone and on just that cone's qubits.

    A cone that is wider than `comfortable_width` is halved along the qubits, as long as that makes
    the statevectors smaller in all. None never splits.

    Raises:
        LimitError: If splitting is wanted, and one term's cone is too wide for a statevector.
    """
    if ir.num_qubits > MAX_SIMULATED_QUBITS:  # A typical term shows a refusal early.
        _halved(ir, observable.middle_term(), comfortable_width)
    return [narrowed(*part) for part in _halved(ir, observable, comfortable_width)]


def _halved(
    ir: CircuitIR, observable: PauliSum, comfortable_width: int | None
) -> list[tuple[CircuitIR, PauliSum]]:
    if not observable.terms:
        return []
    cone = light_cone(ir, observable)
    width = len(active_qubits(cone.steps, observable))
    if comfortable_width is None or width <= comfortable_width:
        return [(cone, observable)]
    if len(observable.terms) == 1:
        check_statevector_width(width)
        return [(cone, observable)]
    terms = sorted(observable.terms, key=support)
    halves = (terms[: len(terms) // 2], terms[len(terms) // 2 :])
    parts = [
        part
        for half in halves
        for part in _halved(cone, observable.subset(half), comfortable_width)
    ]
    amplitudes = sum(2 ** len(active_qubits(own.steps, measured)) for own, measured in parts)
    if amplitudes < 2**width or width > MAX_SIMULATED_QUBITS:
        return parts
    return [(cone, observable)]


def check_statevector_width(width: int) -> None:
    """Refuse a statevector on too many qubits."""
    if width > MAX_SIMULATED_QUBITS:
        raise LimitError(
            f"{width} qubits can reach the observable, and a statevector holds at most "
            f"{MAX_SIMULATED_QUBITS}."
        )
