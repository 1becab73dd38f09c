"""The price of some work."""

from dataclasses import dataclass, field
from typing import Any

from qiskit_liegen.support.formatting import counted


@dataclass(frozen=True)
class Cost:
    """The price of some work, as `cost` returns it. Prices add up, and `price * n` is n times it.

    Attributes:
        circuits: The circuits that are run: each row of angles and, with shots, each measurement
            basis of it.
        shots: All the shots, those of error mitigation included.
        two_qubit_gates: The two-qubit gates of the largest circuit.
        qpu_seconds: An estimate from IBM's rule of thumb: 2 s a job, and for a shot the device's
            pause and 0.1 ms.
        jobs: The jobs that a device is sent.
        reserved_seconds: The sum of the jobs' time limits, which a budget must cover.
        loads: On a device, the work in a form that can be packed into jobs with other work.
        two_qubit_depth: On a device, the layers of two-qubit gates in the deepest circuit.

    Examples:
        >>> price = lg.Cost(circuits=2, shots=1000, two_qubit_gates=5)
        >>> price * 3 + lg.Cost(circuits=1, shots=100, two_qubit_gates=8)
        7 circuits, 3,100 shots, at most 8 two-qubit gates each
    """

    circuits: int = 0
    shots: int = 0
    two_qubit_gates: int = 0
    qpu_seconds: float = 0.0
    jobs: int = 0
    reserved_seconds: int = 0
    loads: tuple[Any, ...] = field(default=(), compare=False)
    two_qubit_depth: int = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.circuits + other.circuits,
            self.shots + other.shots,
            max(self.two_qubit_gates, other.two_qubit_gates),
            self.qpu_seconds + other.qpu_seconds,
            self.jobs + other.jobs,
            self.reserved_seconds + other.reserved_seconds,
            self.loads + other.loads,
            max(self.two_qubit_depth, other.two_qubit_depth),
        )

    def __mul__(self, times: int) -> "Cost":
        return Cost(
            times * self.circuits,
            times * self.shots,
            self.two_qubit_gates,
            times * self.qpu_seconds,
            times * self.jobs,
            times * self.reserved_seconds,
            two_qubit_depth=self.two_qubit_depth,
        )

    def __repr__(self) -> str:
        text = f"{counted(self.circuits, 'circuit')}, {self.shots:,} shots, "
        text += f"at most {self.two_qubit_gates:,} two-qubit gates each"
        if self.jobs:
            text += f", about {self.qpu_seconds:,.1f} QPU seconds in {counted(self.jobs, 'job')}"
            text += f", reserving {self.reserved_seconds:,} s"
        return text
