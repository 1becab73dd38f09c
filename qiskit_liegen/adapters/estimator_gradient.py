"""This package's gradients, for qiskit-machine-learning."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Unpack

from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.providers import Options

from qiskit_liegen.devices.settings import DeviceOptions
from qiskit_liegen.operators.convert import OperatorLike
from qiskit_liegen.running.backends import BackendLike, connect
from qiskit_liegen.running.expectations import gradient
from qiskit_liegen.running.prepared import as_shots
from qiskit_liegen.support.arguments import Array, Seed, random_generator

try:
    from qiskit_machine_learning.gradients import BaseEstimatorGradient, EstimatorGradientResult
except ImportError as error:
    raise ImportError(
        'This needs qiskit-machine-learning: pip install "qiskit-liegen[ml]".'
    ) from error


class EstimatorGradient(BaseEstimatorGradient):
    """Gradients for `EstimatorQNN` and `TorchConnector`, which are exact without shots.

    A `PauliEvolutionGate` is the exact exponential, as it is in the network's default Estimator.
    The rows of one circuit and observable are evaluated together. Give it to the network as
    `gradient=`. It needs the extra `ml`.

    Args:
        backend: Where to run, as for `gradient`.
        shots: The shots for each partial derivative, in the average measurement basis.
        seed: Seeds simulated sampling.
        **device: As for `expectation`. Each gradient of a batch has the budget anew.

    Examples:
        The derivative of cos θ at θ = 1:

        >>> from qiskit.quantum_info import SparsePauliOp
        >>> circuit = lg.evolution_circuit(["Y / 2"])
        >>> job = lg.EstimatorGradient().run([circuit], [SparsePauliOp("Z")], [[1.0]])
        >>> job.result().gradients[0].round(3)
        array([-0.841])
    """

    def __init__(
        self,
        backend: BackendLike = "auto",
        *,
        shots: int | None = None,
        seed: Seed = None,
        **device: Unpack[DeviceOptions],
    ) -> None:
        super().__init__(estimator=None)
        self._backend = connect(backend, device)
        self._shots = as_shots(shots)
        self._rng = random_generator(seed)

    @property
    def options(self) -> Options:
        """The run options that are set, which are none: this takes its own as arguments."""
        return Options()

    def _run(
        self,
        circuits: Sequence[QuantumCircuit],
        observables: Sequence[OperatorLike],
        parameter_values: Sequence[Sequence[float]] | Array,
        parameters: Sequence[Sequence[Parameter]],
        **options: Any,
    ) -> EstimatorGradientResult:
        alike = defaultdict(list)
        for index, (circuit, observable) in enumerate(zip(circuits, observables, strict=True)):
            alike[id(circuit), id(observable), tuple(parameters[index])].append(index)
        derivatives: dict[int, Array] = {}
        for (*_, wrt), indices in alike.items():
            found = gradient(
                circuits[indices[0]],
                observables[indices[0]],
                [parameter_values[index] for index in indices],
                wrt=wrt,
                backend=self._backend,
                shots=self._shots,
                seed=self._rng,
            )
            derivatives |= dict(zip(indices, found.value, strict=True))
        return EstimatorGradientResult(
            gradients=[derivatives[index] for index in range(len(circuits))],
            metadata=[{"parameters": own} for own in parameters],
            options=options,
        )
