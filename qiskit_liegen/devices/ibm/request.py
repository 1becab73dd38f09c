"""A call as the user made it, by which the journal knows it again."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from qiskit_liegen.circuits.ir import digest
from qiskit_liegen.engines.engine import Task


@dataclass(frozen=True, eq=False)
class Request:
    """`details` are the call's values, shots and other arguments."""

    name: str
    task: Task
    details: Sequence[Any]

    @property
    def summary(self) -> str:
        """One line for people."""
        count = len(self.task.ir.parameters)
        return f"{self.name} of {self.task.observables[0]}, {count} parameters"

    def key(self, *more: Any) -> str:
        """Return a digest that is the same in every process that makes this request."""
        circuit = self.task.ir.digest()
        return digest([self.name, circuit, *self.task.observables, *self.details, *more])
