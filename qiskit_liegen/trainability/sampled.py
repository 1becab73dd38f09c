"""The variance of the loss and of every partial derivative, for the circuit as it is."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2
from qiskit.transpiler import Target

from qiskit_liegen.algebra.evolution import Evolution
from qiskit_liegen.circuits.blocks import merge_shared
from qiskit_liegen.circuits.cone import light_cone, narrowed
from qiskit_liegen.circuits.frame import initial_frame
from qiskit_liegen.circuits.preparation import StateLike, read_state
from qiskit_liegen.circuits.reading import read_circuit
from qiskit_liegen.circuits.steps import Reading
from qiskit_liegen.circuits.template import exact_template
from qiskit_liegen.common import (
    Array,
    Seed,
    positive_number,
    progress_bar,
    random_generator,
    real_array,
)
from qiskit_liegen.errors import InputError, LimitError, whole_number
from qiskit_liegen.execution.aer import AerEstimator, seconds_for_a_row
from qiskit_liegen.execution.backends import BackendLike, device_of
from qiskit_liegen.execution.local import EstimatorRunner
from qiskit_liegen.execution.program import Program
from qiskit_liegen.execution.stencil import VALUE
from qiskit_liegen.operators.convert import OperatorLike
from qiskit_liegen.operators.pauli_sum import PauliSum
from qiskit_liegen.operators.spectrum import extremes
from qiskit_liegen.trainability.fourier import fourier_variances
from qiskit_liegen.trainability.noise import NoisyCircuit, NoisyRunner
from qiskit_liegen.trainability.path_sampling import sampled_paths
from qiskit_liegen.trainability.path_sum import summed_paths
from qiskit_liegen.trainability.points import ROUND_OFF_SHARE, point_variances
from qiskit_liegen.trainability.results import SampledVariance, Variances
from qiskit_liegen.trainability.walk import NotAWalk, Walk, check_angles, walk_of

METHODS = ("path-sum", "paths", "fourier", "algebra", "estimator")
PATHS, POINTS, LEAST_POINTS = 1 << 20, 2000, 100
_SMALL_SUBSPACE = 20_000


class _DoesNotApply(Exception):
    """A method cannot answer. The message says why."""


def sampled_variance(
    circuit: QuantumCircuit,
    observable: OperatorLike,
    *,
    angles: tuple[float, float] = (0, 2 * math.pi),
    samples: int | None = None,
    seed: Seed = None,
    state: StateLike = None,
    backend: BackendLike = "aer",
    method: str | None = None,
    max_seconds: float = 60.0,
) -> SampledVariance:
    """Return Var f and Var ∂f/∂θ_k, with each unbound parameter uniform on `angles`.

    The first method that applies is used: the exact sum over Pauli paths, random Pauli paths, the
    exact Fourier series, simulation in the algebra, or Estimator gradients on Aer.

    Args:
        circuit: The circuit, with any data bound.
        observable: What is measured.
        angles: The range of the initial parameters.
        samples: The paths (2²⁰) or points (up to 2,000) to draw, if the method is not exact.
        seed: Seeds the draws.
        state: A label such as `"++0"`, or a circuit, that comes before `circuit`.
        backend: A device, whose Pauli noise is then included. Nothing is submitted to it.
        method: One of `"path-sum"`, `"paths"`, `"fourier"`, `"algebra"` and `"estimator"`.
        max_seconds: Without `samples`, the estimated time that the points may take.
    """
    reading = read_circuit(circuit)
    measured = reading.observable(observable)
    reading = reading.with_steps(read_state(state, reading.num_qubits).steps + reading.steps)
    span = real_array("angles", angles)
    if span.shape != (2,) or span[0] >= span[1]:
        raise InputError(f"angles must be (low, high) with low < high, not {angles!r}.")
    if method not in (None, *METHODS):
        raise InputError(f"Unknown method {method!r}; choose from {', '.join(METHODS)}.")
    return variance_of(
        reading,
        measured,
        random_generator(seed),
        angles=(float(span[0]), float(span[1])),
        samples=None if samples is None else whole_number("samples", samples, least=10),
        device=device_of(backend),
        method=method,
        max_seconds=positive_number("max_seconds", max_seconds),
    )


def variance_of(
    reading: Reading,
    observable: PauliSum,
    rng: np.random.Generator,
    *,
    max_seconds: float,
    angles: tuple[float, float] = (0, 2 * math.pi),
    samples: int | None = None,
    device: BackendV2 | None = None,
    method: str | None = None,
) -> SampledVariance:
    """Return the variances of a reading, by the first method that applies."""
    cone = narrowed(light_cone(reading, observable), observable.traceless())
    problem = _Problem(*cone, angles, samples, rng, device and device.target, max_seconds)
    for name in [method] if method else METHODS:
        try:
            found, drawn = getattr(problem, name.replace("-", "_"))()
        except (_DoesNotApply, NotAWalk) as error:
            reason = str(error)
            continue
        found = found.only(problem.is_live)
        is_dead = (found.value == 0) | found.is_upper_bound & (
            found.value <= (ROUND_OFF_SHARE * problem.limits) ** 2
        )
        noise = (problem.rates * problem.observable.norm) ** 2
        names = tuple(parameter.name for parameter in reading.parameters)
        return SampledVariance(
            found[0],
            found[1:],
            names,
            angles,
            name,
            drawn,
            noise,
            is_dead[1:],
            device and device.name,
        )
    raise InputError(f"The method {method!r} does not apply here: {reason}.")


def _moves_zeros(generator: PauliSum) -> bool:
    """Return whether |0…0⟩ is not an eigenvector. Terms such as XX and YY can cancel on it."""
    flips = [
        ((x, (x & z).bit_count() & 1), c * (1 - ((x & z).bit_count() & 2)))
        for (x, z), c in generator.terms.items()
        if x
    ]
    return bool(PauliSum.collect(flips, generator.num_qubits).terms)


@dataclass
class _Problem:
    """Each method returns the variances of the loss and its derivatives, and the samples drawn."""

    reading: Reading
    observable: PauliSum
    angles: tuple[float, float]
    samples: int | None
    rng: np.random.Generator
    target: Target | None
    max_seconds: float

    @property
    def count(self) -> int:
        return len(self.reading.parameters)

    @cached_property
    def rates(self) -> Array:
        """The largest frequency in each parameter."""
        rates, probes = (
            np.zeros(self.count),
            np.random.default_rng(0).uniform(*self.angles, (64, self.count)),
        )
        for step in merge_shared(self.reading).rotations:
            width = np.ptp(extremes(step.generator))
            for column in step.angle.slopes:
                rates[column] += width * np.abs(step.angle.derivative(column, probes)).max()
        return rates

    @cached_property
    def limits(self) -> Array:
        """Bounds on |f − its middle| and, by Bernstein's inequality, on each |∂f|."""
        return np.ptp(extremes(self.observable)) / 2 * np.append(self.rates.any(), self.rates)

    @cached_property
    def is_live(self) -> Array:
        """False for the derivatives, and the loss, that rotations only put a phase on."""
        is_live, moved = np.zeros(1 + self.count, bool), 0
        for step in initial_frame(self.reading).rotations:
            if self.target or step.generator.support & moved or _moves_zeros(step.generator):
                is_live[[0, *(1 + column for column in step.angle.slopes)]] |= not step.is_fixed
                for x, _ in step.generator.terms:
                    moved |= x
        return is_live

    @cached_property
    def walk(self) -> Walk:
        check_angles(self.reading, self.angles[1] - self.angles[0])
        if self.target is None or not self.reading.rotations:
            return walk_of(self.reading, self.observable)
        return NoisyCircuit(exact_template(self.reading), self.target).walk(self.observable)

    def path_sum(self) -> tuple[Variances, int]:
        if not self.is_live.any():
            return Variances.exact(np.zeros(1 + self.count)), 0
        if (found := summed_paths(self.walk, self.count)) is None:
            raise _DoesNotApply("the circuit is too wide and deep to sum its paths")
        return Variances.exact(np.append(*found)), 0

    def paths(self) -> tuple[Variances, int]:
        paths = -(-(self.samples or PATHS) // 64) * 64
        return sampled_paths(self.walk, self.count, paths, self.rng), paths

    def fourier(self) -> tuple[Variances, int]:
        self._check_noiseless()
        if (found := fourier_variances(self.reading, self.observable, self.angles)) is None:
            raise _DoesNotApply("the output has too many frequencies in its parameters")
        return found, 0

    def algebra(self) -> tuple[Variances, int]:
        self._check_noiseless()
        # On few qubits, simulating the state is quicker than a large subspace.
        most = min(_SMALL_SUBSPACE, max(256, 2 ** min(self.reading.num_qubits + 2, 30)))
        try:
            evolution = Evolution(
                self.reading, self.observable, max_dimension=most, for_gradients=True
            )
        except LimitError:
            raise _DoesNotApply("the observable's invariant subspace is too large") from None
        points = self._points(3e-9 * evolution.work)
        return point_variances(
            np.column_stack(evolution.values_and_gradients(points)), self.limits
        ), len(points)

    def estimator(self) -> tuple[Variances, int]:
        exact = EstimatorRunner(AerEstimator(self.rng), comfortable_width=10)
        program = Program(
            self.reading, self.observable, NoisyRunner(self.target) if self.target else exact
        )
        wanted, doubling = [VALUE, *range(self.count)], 2 if self.target else 1
        batches = program.plan(
            self.rng.uniform(*self.angles, (1, self.count)), wanted, None
        ).batches
        circuits = [(len(batch), batch.template.circuit) for batch in batches]
        points = self._points(
            sum(
                n * doubling**3 * seconds_for_a_row(doubling * c.num_qubits, c.size())
                for n, c in circuits
            )
        )
        found = []
        with progress_bar("Sampling gradients", len(points)) as report:
            for start in range(0, len(points), 50):
                found.append(program.measure(points[start : start + 50], wanted, None).value)
                report(start + 50, "")
        return point_variances(np.vstack(found), self.limits), len(points)

    def _points(self, seconds_each: float) -> Array:
        """Draw as many points as a sixth of the time allows, but never too few to judge errors."""
        if self.samples is None and LEAST_POINTS * seconds_each > self.max_seconds:
            raise LimitError(
                f"No quick method applies, and {LEAST_POINTS} points would take about "
                f"{LEAST_POINTS * seconds_each:.2g} s; give samples= or raise max_seconds."
            )
        affordable = np.clip(self.max_seconds / 6 / max(seconds_each, 1e-9), LEAST_POINTS, POINTS)
        return self.rng.uniform(*self.angles, (self.samples or int(affordable), self.count))

    def _check_noiseless(self) -> None:
        if self.target is not None:
            raise _DoesNotApply("it cannot include a device's noise")
