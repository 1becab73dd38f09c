"""An Estimator that simulates in the algebra."""

from collections.abc import Iterable

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import (
    BaseEstimatorV2,
    DataBin,
    EstimatorPubLike,
    PrimitiveJob,
    PrimitiveResult,
    PubResult,
)
from qiskit.primitives.containers.estimator_pub import EstimatorPub

from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.engines.algebra import SubspaceError, algebra_engine
from qiskit_liegen.engines.engine import Engine, Outputs, Task
from qiskit_liegen.operators.convert import as_operator
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.arguments import real_array, whole_number
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.limits import MAX_SUBSPACE_DIMENSION

_ALL_DIGITS = 17
"""So many significant digits tell any two floats apart."""


class LieEstimator(BaseEstimatorV2):
    """Exact expectation values on any number of qubits, when the algebra is small.

    The observable is evolved within the Pauli strings that the generators can take it to, as
    in the Lie-algebraic simulation of Goh et al. (2023, arXiv:2308.01432). The circuit may begin
    with any product or stabiliser state. A `PauliEvolutionGate` is the exact exponential, and
    nothing is sampled. Pass it as `backend`, or call `run(pubs)` as on any Estimator.

    Args:
        max_dimension: The most strings, or orbits of strings under a symmetry, to evolve. By
            default it is 100,000.

    Attributes:
        max_dimension: That limit.

    Raises:
        InputError: If `max_dimension` is not a positive whole number.

    Examples:
        >>> circuit = lg.evolution_circuit(["X0 X39", "Z0"])
        >>> job = lg.LieEstimator().run([(circuit, "I" * 39 + "Z", [np.pi / 6, 0.3])])
        >>> round(float(job.result()[0].data.evs), 6)
        0.5
    """

    def __init__(self, *, max_dimension: int = MAX_SUBSPACE_DIMENSION) -> None:
        self.max_dimension = whole_number("max_dimension", max_dimension)
        self._last: tuple[tuple[str, PauliSum], Engine] | None = None

    def run(
        self, pubs: Iterable[EstimatorPubLike], *, precision: float | None = None
    ) -> PrimitiveJob:
        """Find the exact values of each pub.

        Args:
            pubs: Each is a circuit, its observables and its parameter values, as in Qiskit, which
                drops coefficients below 1e-8 as it reads them. `expectation` keeps those.
            precision: It has no effect, since nothing is sampled.

        Returns:
            A job. Each of its results has the values in `data.evs`, and zeros in `data.stds`.

        Raises:
            ValueError: If Qiskit cannot read a pub. Errors of the simulation itself, such as a
                `LimitError`, are raised by the job's `result()`.
        """
        coerced = [EstimatorPub.coerce(pub, precision) for pub in pubs]
        job = PrimitiveJob(lambda: PrimitiveResult([self._run_pub(pub) for pub in coerced]))
        job._submit()
        return job

    def engine_for(self, task: Task) -> Engine:
        """Return the algebra engine, within this Estimator's limit.

        Args:
            task: The circuit IR, its observables and the parameters of the gradient.

        Returns:
            The engine that `expectation` and `gradient` use, given this Estimator as `backend`.

        Raises:
            LimitError: If an observable spreads over more than `max_dimension` strings.
        """
        try:
            return algebra_engine(task, max_dimension=self.max_dimension)
        except SubspaceError as error:
            raise LimitError(f"{error} LieEstimator(max_dimension=…) sets the limit.") from None

    def _run_pub(self, pub: EstimatorPub) -> PubResult:
        bindings = pub.parameter_values
        observables = pub.observables.sparse_observables_array()
        rows = real_array("The parameter values", bindings.as_array(pub.circuit.parameters))
        rows = rows.reshape(bindings.size, pub.circuit.num_parameters)
        row_of, observable_of = np.broadcast_arrays(
            np.arange(bindings.size).reshape(bindings.shape),
            np.arange(observables.size).reshape(observables.shape),
        )
        values = np.zeros(pub.shape)
        for index, observable in enumerate(observables.ravel()):
            chosen = observable_of == index
            engine = self._engine(pub.circuit, as_operator(observable, name="The observable"))
            values[chosen] = engine.evaluate(rows[row_of[chosen]], Outputs.VALUES).value.ravel()
        return PubResult(
            DataBin(evs=values, stds=np.zeros(pub.shape), shape=pub.shape),
            {"target_precision": 0.0},
        )

    def _engine(self, circuit: QuantumCircuit, observable: PauliSum) -> Engine:
        """Keep the last subspace, since training asks for the same one at every step."""
        ir = read_circuit(circuit)
        key = ir.digest(_ALL_DIGITS), observable
        last = self._last  # It is read once, since jobs run on threads of their own.
        if last is None or last[0] != key:
            engine = self.engine_for(Task(ir, [observable]))
            last = self._last = key, engine
        return last[1]
