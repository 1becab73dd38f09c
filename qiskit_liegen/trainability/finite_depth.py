"""The variance of the loss and of every partial derivative, for the circuit as it is."""

from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.observables import ObservableLike, read_observable
from qiskit_liegen.circuits.parameters import ParameterChoice, Values
from qiskit_liegen.circuits.states import StateLike, state_before, with_state
from qiskit_liegen.running.backends import BackendLike
from qiskit_liegen.support.arguments import Seed, random_generator, time_budget, whole_number
from qiskit_liegen.support.errors import InputError
from qiskit_liegen.support.limits import MAX_PATHS
from qiskit_liegen.trainability.ensemble import Angles, as_ensemble
from qiskit_liegen.trainability.landscape import Landscape
from qiskit_liegen.trainability.methods import METHODS, variance_of
from qiskit_liegen.trainability.monte_carlo.sampler import DEADLINE_FACTOR
from qiskit_liegen.trainability.noise.models import noise_source
from qiskit_liegen.trainability.results import SampledVariance


def sampled_variance(
    circuit: QuantumCircuit,
    observable: ObservableLike,
    *,
    inputs: ParameterChoice | None = None,
    data: ArrayLike | None = None,
    angles: Angles | None = None,
    starts: Values | None = None,
    samples: int | None = None,
    seed: Seed = None,
    state: StateLike = None,
    backend: BackendLike = "auto",
    method: str | None = None,
    max_seconds: float = 60.0,
) -> SampledVariance:
    """Return Var f and Var ∂f/∂w_k over random weights, averaged over the rows of `data`.

    The first method that applies is used: the exact sum over Pauli paths, random Pauli paths, the
    exact Fourier series, or random points on the cheapest exact engine.

    Args:
        circuit: The circuit.
        observable: What is measured. It may hold projectors of any width.
        inputs: The parameters that carry data; with `data`, by default a vector named `x`. The
            others are the weights. Without `data`, inputs are uniform on [0, 2π) and vary too.
        data: One row for each point, and one column for each input.
        angles: The range (low, high) of the initial weights; by default (0, 2π). Each end is a
            number, or one for each weight.
        starts: Instead of `angles`, your own rows of initial weights, taken as a sample of
            their distribution.
        samples: The paths or points to draw, if the method is not exact. By default, as many as
            settle the loss variance within the time.
        seed: Seeds the draws.
        state: The initial state, as a label such as `"++0"`, a circuit or a vector.
        backend: A device, whose Pauli noise is then included; nothing is submitted to it. Or an
            `AerSimulator` with a noise model of Pauli errors, which act on the gates as written.
        method: `"path-sum"`, `"paths"`, `"fourier"`, an exact engine's name, `"trajectories"` for a
            device's noise, or `"estimator"` for parameter shifts on Aer.
        max_seconds: Without `samples`, the time that it may take. It aims at a sixth of that.

    Returns:
        The variances with their errors, the dead weights, and the shots that a derivative needs.

    Raises:
        InputError: If an argument is malformed, or the named method does not apply.
        LimitError: If no method answers in time.

    Examples:
        Here f = cos w, which has the variance ½:

        >>> from qiskit import QuantumCircuit
        >>> from qiskit.circuit import Parameter
        >>> circuit = QuantumCircuit(1)
        >>> _ = circuit.ry(Parameter("w"), 0)
        >>> found = lg.sampled_variance(circuit, "Z", seed=0)
        >>> found.method, round(float(found.loss.value), 6)
        ('path-sum', 0.5)
    """
    ir = read_circuit(circuit)
    measured = read_observable(ir, observable)
    ir = with_state(ir, state_before(ir, state))
    ensemble = as_ensemble(ir.parameters, inputs, data, angles, starts)
    if method not in (None, *METHODS):
        raise InputError(f"Unknown method {method!r}; choose from {', '.join(METHODS)}.")
    if samples is not None:
        samples = whole_number("samples", samples, least=10, most=MAX_PATHS)
    seconds = time_budget(max_seconds) / DEADLINE_FACTOR
    landscape = Landscape(ir, measured, ensemble.weights, seconds, noise_source(backend))
    return variance_of(landscape, ensemble, random_generator(seed), samples=samples, method=method)
