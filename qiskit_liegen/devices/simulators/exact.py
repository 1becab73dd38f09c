"""`backend="auto"` with shots: real sampling from the statevector engine's exact probabilities."""

from functools import partial

import numpy as np

from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.circuits.synthesis.template import Template
from qiskit_liegen.devices.simulators.sampling import (
    Distributions,
    Draws,
    SamplingExecutor,
    draws_from_probabilities,
)
from qiskit_liegen.engines.cones import COMFORTABLE_WIDTH, check_statevector_width
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.shifts.batch import Batch
from qiskit_liegen.shifts.executor import cone_templates
from qiskit_liegen.shifts.states import probabilities_in, states_of
from qiskit_liegen.support.arguments import Array


class StatevectorExecutor(SamplingExecutor):
    """Simulates each run once, and measures its state in every basis.

    Args:
        comfortable_width: A wider circuit is split by the observable's terms where that helps.
    """

    def __init__(
        self, rng: np.random.Generator, comfortable_width: int = COMFORTABLE_WIDTH
    ) -> None:
        self.rng, self.comfortable_width = rng, comfortable_width

    def compile(self, ir: CircuitIR, observable: PauliSum) -> list[tuple[Template, PauliSum]]:
        """Return the light cones of the observable's parts."""
        return cone_templates(ir, observable, self.comfortable_width)

    def draws(self, batch: Batch) -> Draws:
        """Take a batch's shots."""
        check_statevector_width(width := batch.template.num_qubits)
        for runs in batch.chunks():
            simulate = partial(self.simulate, batch)
            rows = batch.angles(runs)
            yield from draws_from_probabilities(batch, runs, rows, simulate, 2**width, self.rng)

    def simulate(self, batch: Batch, rows: Array) -> Distributions:
        """Return the distributions of some rows of slots."""
        return partial(probabilities_in, states=states_of(batch.template, rows))
