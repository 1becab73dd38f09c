"""The price of a whole experiment, from a dry run of its parts."""

from dataclasses import dataclass, field

import numpy as np

from qiskit_liegen.devices.device import DeviceExecutor
from qiskit_liegen.devices.prices.packing import Packer
from qiskit_liegen.engines.cost import Cost
from qiskit_liegen.engines.engine import Engine, Outputs, Task
from qiskit_liegen.running.backends import Backend
from qiskit_liegen.shifts.executor import Executor
from qiskit_liegen.studies.study import Study
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.estimate import Estimate


def price(study: Study, backend: Backend | None = None) -> Cost:
    """Return the price of the whole experiment. Nothing is submitted."""
    backend = backend or study.connect()
    firsts: list[Cost] = []
    later: list[Cost] = []
    for part in study.parts():
        dry_run = _DryRun(backend)
        study.run_part(part, dry_run)
        firsts += dry_run.prices[:1]
        later += dry_run.prices[1:]
    first = sum(firsts, Cost())
    if first.jobs and isinstance(executor := backend.executor(), DeviceExecutor):
        # The parts' first steps share jobs.
        rest = Cost(first.circuits, two_qubit_gates=first.two_qubit_gates)
        first = rest + Packer(executor.mitigation).price(first.loads)
    return sum(later, first)


@dataclass(frozen=True)
class _DryRun(Backend):
    """A study is any code, so only running it shows which calls it makes."""

    priced: Backend
    prices: list[Cost] = field(default_factory=list)

    def engine(self, task: Task, rows: int, shots: int | None, rng: np.random.Generator) -> Engine:
        return _PricingEngine(self.priced.engine(task, rows, shots, rng), self.prices)

    def executor(self) -> Executor | None:
        return self.priced.executor()


class _PricingEngine(Engine):
    """Notes the price of each evaluation, and returns zeros."""

    method = "dry run"

    def __init__(self, priced: Engine, prices: list[Cost]) -> None:
        super().__init__(priced.task)
        self.priced, self.prices, self.shots = priced, prices, priced.shots

    def work(self, outputs: Outputs) -> float:
        return 0.0

    def evaluate(self, rows: Array, outputs: Outputs) -> Estimate:
        self.prices.append(self.priced.price(rows, outputs))
        zeros = np.zeros(self.task.shape(len(rows), outputs))
        return Estimate(zeros, zeros, method=self.method)
