"""The reachable subspace and its orbit, from the states and tangents of random deep circuits.

The subspace is the span of the states gψ, and the orbit's tangent space that of the vectors
g†(∂g)ψ, where g is many layers with random weights. Each sample has its own round-off only, where a
Krylov basis would pass it on and grow it. Deep circuits also spread evenly, so the singular values
of the samples show a wide gap, which every rank here requires.
"""

from collections import Counter

import numpy as np

from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.circuits.observables import Observable, ProjectorTerm, pauli_part, projectors_of
from qiskit_liegen.circuits.passes.blocks import merge_shared
from qiskit_liegen.circuits.passes.layers import has_fixed_gates
from qiskit_liegen.engines.statevector.sector import Sector
from qiskit_liegen.expressivity.reach.random_layers import RandomLayers
from qiskit_liegen.expressivity.reach.subspace import ReachedSpace
from qiskit_liegen.operators.pauli.flips import flips_of
from qiskit_liegen.operators.pauli.strings import mask_of
from qiskit_liegen.operators.pauli.sums import ROUND_OFF, PauliSum
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import AccuracyError, LimitError
from qiskit_liegen.support.limits import MAX_REACHED_DIMENSION, MAX_SECTOR_STATES
from qiskit_liegen.support.ranks import GAP, clear_rank

_FIRST_SAMPLES = 16
_SPARE_SAMPLES = 4
"""A rank is believed only if there are so many more samples than it."""

_OVERSAMPLING = 1.3
"""A random matrix is well conditioned only if it is clearly taller than its rank."""

_NOISE = 1e-10
_WELL_SPREAD = 1e-3
"""Singular values, relative to the largest: of round-off, and of samples that are deep enough."""

_LEAK = 1e-8
"""What round-off may take of a state out of a subspace, or off the real axis."""

_FIRST_LAYERS = 4
_LEAST_LAYERS_IF_LARGE = 8
_MIXING_LAYERS = 24
_MOST_LAYERS = 1024
"""Empirical depths: to begin at, once the first samples were too few, for the samples that estimate
the dimension, and at which to give up."""

_MOST_REPEATS = 4
"""A generator is kept so often in a layer. The deepest samples then still have weights enough."""

_PASSES_TO_DEEPEN_STATES = 6
_PASSES_TO_DEEPEN_TANGENTS = 12
"""The time budget that a round at twice the depth needs, in passes at the present depth."""

_TANGENT_GROWTH = 4
"""The factor by which the number of tangents grows while they are too few to show the rank."""

_COMPARED_SAMPLES = 128
"""The samples whose fidelities, pair by pair, estimate the dimension."""

_DOUBT_IN_THE_DIMENSION = 3
_SAMPLES_FOR_A_DIMENSION = 1.5
"""That estimate is rough. So it refuses only by this factor past the limit, and is oversampled."""


class SampledSubspace(ReachedSpace):
    """A subspace among listed basis states.

    Args:
        seconds: The time budget.

    Raises:
        LimitError: If it needs more, or its dimension is past the limit.
        AccuracyError: If a rank has no clear gap.
    """

    def __init__(self, preparation: CircuitIR, layer: CircuitIR, seconds: float) -> None:
        self._layers = RandomLayers(preparation, _shortened(merge_shared(layer)), seconds)
        samples, self._basis, depth = self._span()
        self.dimension = len(self._basis)
        self.is_real = False
        if (turn := _real_basis(samples @ self._basis.conj().T)) is not None:
            # The samples are of a few depths. Only a layer that keeps it real speaks for all.
            real_basis = turn @ self._basis
            if self._layers.leak_from_real_span(real_basis) < _LEAK:
                self.is_real, self._basis = True, real_basis
        # A fixed gate can bring a generator to the state only after as many layers as qubits.
        if has_fixed_gates(layer):
            depth = max(depth, layer.num_qubits)
        self.orbit_dimension = self._orbit_dimension(depth)

    def moments(self, observable: Observable) -> tuple[float, float]:
        """Return the mean and the variance of the observable's eigenvalues on the subspace."""
        matrix = self._matrix(observable.traceless())
        mean = np.trace(matrix).real / self.dimension
        spread = np.linalg.norm(matrix - mean * np.eye(self.dimension)) / self.dimension**0.5
        round_off = _NOISE * observable.traceless().norm
        mean, spread = (x if abs(x) > round_off else 0.0 for x in (mean, spread))
        return float(observable.identity_part + mean), float(spread**2)

    def lowest(self, observable: Observable) -> tuple[float, bool]:
        """Return its least eigenvalue there, and True."""
        least = np.linalg.eigvalsh(self._matrix(observable.traceless()))[0]
        is_round_off = abs(least) < ROUND_OFF * observable.traceless().norm
        return float(observable.identity_part + (0.0 if is_round_off else least)), True

    def _matrix(self, observable: Observable) -> Array:
        among_states = Sector(MAX_SECTOR_STATES, self._layers.states).matrix(
            flips_of(pauli_part(observable))
        )
        matrix: Array = self._basis.conj() @ (among_states @ self._basis.T)
        matrix = matrix + sum(
            self._projector(term, observable.num_qubits) for term in projectors_of(observable)
        )
        return matrix.real if self.is_real else matrix

    def _projector(self, term: ProjectorTerm, width: int) -> Array:
        """Return a term's matrix, from what each basis vector leaves on the other qubits."""
        from qiskit_liegen.engines.statevector.engine import final_states

        simulation = final_states(term.state)
        (amplitudes,), listed = simulation.states(np.zeros((1, 0))), simulation.evolution.basis
        states = self._layers.states
        own = sum((states >> qubit & 1) << place for place, qubit in enumerate(term.qubits))
        if listed is None:
            factors = amplitudes[np.asarray(own, int)]
        else:
            by_state = dict(zip(listed.tolist(), amplitudes, strict=True))
            factors = np.array([by_state.get(state, 0) for state in np.asarray(own).tolist()])
        others, places = np.unique(states ^ states & mask_of(term.qubits), return_inverse=True)
        left = np.zeros((len(others), self.dimension), complex)
        np.add.at(left, places, (self._basis * factors.conj()).T)
        string = flips_of(PauliSum({term.string: term.coefficient}, width))
        matrix: Array = left.conj().T @ (Sector(MAX_SECTOR_STATES, others).matrix(string) @ left)
        return matrix

    def _span(self) -> tuple[Array, Array, int]:
        """Return sampled states, an orthonormal basis of their span, and the depth that it took."""
        layers = self._layers
        count = _FIRST_SAMPLES
        depth = _FIRST_LAYERS
        while True:
            samples = layers.sample(count, depth)
            values, rows = layers.decomposed(samples)
            values /= values[0]
            rank = int(np.count_nonzero(values > _NOISE))
            if rank > count - _SPARE_SAMPLES:
                if count == _FIRST_SAMPLES:  # A few deep samples show how many are needed.
                    samples = layers.sample(count, _MIXING_LAYERS)
                count = _more_samples(samples)
                depth = max(depth, _LEAST_LAYERS_IF_LARGE)
                continue
            _check_dimension(int(np.count_nonzero(values > 1 / GAP)))
            is_last = self._cannot_deepen(count, depth, _PASSES_TO_DEEPEN_STATES)
            if values[rank - 1] > _WELL_SPREAD or is_last:
                clear_rank(values, "The reachable subspace", _NOISE)
                if layers.leak_from(rows[:rank]) < _LEAK:
                    return samples, rows[:rank], depth
            if depth >= _MOST_LAYERS:
                raise AccuracyError(f"The reachable subspace still grows after {depth:,} layers.")
            count = max(count, int(_OVERSAMPLING * rank) + _SPARE_SAMPLES)
            depth *= 2

    def _orbit_dimension(self, depth: int) -> int:
        """Return the rank of the tangents, once it is full or twice the depth adds nothing."""
        layers = self._layers
        most = (self.dimension - 1) * (1 if self.is_real else 2)
        enough = int(_OVERSAMPLING * most) + 2 * _SPARE_SAMPLES
        count, last_rank = min(_FIRST_SAMPLES, enough), -1
        initial = layers.initial_state @ self._basis.conj().T
        while most:
            tangents = layers.tangents(count, depth) @ self._basis.conj().T
            size = np.linalg.norm(tangents) / most**0.5 or 1.0
            tangents -= (tangents @ initial.conj().T) @ initial  # Drop the global phase.
            values = layers.singular_values(np.hstack([tangents.real, tangents.imag]))
            values /= max(values[0], _WELL_SPREAD * size)
            if np.count_nonzero(values > 1 / GAP) >= most:
                return most
            rank = int(np.count_nonzero(values > _NOISE))
            if rank > count - _SPARE_SAMPLES:
                count *= _TANGENT_GROWTH
                if 2 * count > enough:
                    count = enough
                continue
            is_last = self._cannot_deepen(count, depth, _PASSES_TO_DEEPEN_TANGENTS)
            is_well_spread = not rank or values[rank - 1] > _WELL_SPREAD
            if rank == last_rank and (is_well_spread or is_last):
                return clear_rank(values, "The orbit", _NOISE)
            if depth >= _MOST_LAYERS:
                raise AccuracyError(f"The orbit still grows after {depth:,} layers.")
            count = min(int(_OVERSAMPLING * rank) + 2 * _SPARE_SAMPLES, enough)
            last_rank, depth = rank, 2 * depth
        return 0

    def _cannot_deepen(self, count: int, depth: int, passes: int) -> bool:
        return depth >= _MOST_LAYERS or not self._layers.can_afford(count, passes * depth)


def _shortened(layer: CircuitIR) -> CircuitIR:
    """Drop a generator's later repeats if each gate has its own weight. The group is the same."""
    columns = [column for step in layer.rotations for column in step.angle.derivatives]
    if has_fixed_gates(layer) or not len(set(columns)) == len(columns) == len(layer.steps):
        return layer
    seen: Counter[PauliSum] = Counter()
    kept = []
    for step in layer.rotations:
        seen[step.generator] += 1
        if seen[step.generator] <= _MOST_REPEATS:
            kept.append(step)
    return layer.with_steps(kept)


def _more_samples(samples: Array) -> int:
    """Return how many samples to take next. In d dimensions, the mean fidelity is 1/d or more."""
    count, size = samples.shape
    few = samples[:_COMPARED_SAMPLES]
    fidelities = np.abs(few @ few.conj().T)[np.triu_indices(len(few), 1)] ** 2
    least_dimension = 1 / max(fidelities.mean(), 1 / size)
    _check_dimension(max(int(least_dimension / _DOUBT_IN_THE_DIMENSION), count - _SPARE_SAMPLES))
    wanted = max(2 * count, _SAMPLES_FOR_A_DIMENSION * least_dimension)
    return int(min(wanted, _OVERSAMPLING * min(size, MAX_REACHED_DIMENSION))) + 2 * _SPARE_SAMPLES


def _check_dimension(at_least: int) -> None:
    if at_least > MAX_REACHED_DIMENSION:
        raise LimitError(f"The subspace has a dimension above {MAX_REACHED_DIMENSION:,}.")


def _real_basis(samples: Array) -> Array | None:
    """Return the one basis in which these states may all be real up to a phase, if any."""
    dimension = samples.shape[1]
    overlaps = samples @ samples[0].conj()
    is_linked = np.abs(overlaps) > _WELL_SPREAD / dimension
    aligned = samples[is_linked] * np.exp(-1j * np.angle(overlaps[is_linked]))[:, None]
    if np.abs((aligned[:_FIRST_SAMPLES] @ aligned.conj().T).imag).max() > _LEAK:
        return None
    _, values, rows = np.linalg.svd(np.hstack([aligned.real, aligned.imag]), full_matrices=False)
    if np.count_nonzero(values > _LEAK * values[0]) != dimension:
        return None
    basis: Array = rows[:dimension, :dimension] + 1j * rows[:dimension, dimension:]
    return basis
