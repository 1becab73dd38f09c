"""The CX gates that a generator takes."""

from functools import lru_cache

from qiskit_liegen.circuits.angle import Angle
from qiskit_liegen.circuits.ir import Rotation
from qiskit_liegen.circuits.synthesis.preparation import network_of
from qiskit_liegen.operators.pauli.sums import PauliSum


def cx_count(generator: PauliSum) -> int:
    """Return the CX gates into which exp(−iθG) compiles, alone and on an unknown state.

    Raises:
        LimitError: If its terms do not commute, and it is too wide to compile exactly.
    """
    return _count(generator.restricted())


@lru_cache(maxsize=4096)
def _count(generator: PauliSum) -> int:
    return network_of([Rotation(generator, Angle(offset=1.0))], [1.0], from_zero=False).links
