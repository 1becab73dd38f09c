"""Expressibility and entangling capability, after Sim et al. (2019, arXiv:1905.10876)."""

import math
from contextlib import suppress

import numpy as np

from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.engines.choice import exact_engine
from qiskit_liegen.engines.engine import Outputs, Task
from qiskit_liegen.engines.statevector.engine import final_states
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.budget import ASSUMED_CORES, TimeBudget
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.estimate import Estimate
from qiskit_liegen.trainability.ensemble import Ensemble
from qiskit_liegen.trainability.monte_carlo.sampler import LEAST_POINTS, OVERRUN
from qiskit_liegen.trainability.pauli_paths.exact_sum import summed_letters
from qiskit_liegen.trainability.pauli_paths.walk import check_angles, data_rows, walk_of
from qiskit_liegen.trainability.results import ROUND_OFF_SHARE, DoesNotApply

BINS = 75
"""The number that Sim et al. use, so that the figures compare with theirs."""

MOST_EXPRESSIBILITY_QUBITS = 9
"""On more, over 99.999% of Haar pairs fall into the first bin, so the bins resolve nothing."""

# Time sets the sample sizes, between these ends. The last number bounds the memory.
_LEAST_PAIRS = 1000
_MOST_PAIRS = 50_000
_MOST_POINTS = 4000
_AMPLITUDES_AT_ONCE = 1 << 20


def expressibility(
    ir: CircuitIR, ensemble: Ensemble, rng: np.random.Generator, seconds: float
) -> Estimate:
    """Return the Kullback–Leibler divergence of random pairs' fidelities from the Haar law.

    The two states of a pair have independent weights, and the same inputs.
    """
    width = ir.num_qubits
    if width > MOST_EXPRESSIBILITY_QUBITS:
        raise LimitError(
            f"Expressibility's {BINS} bins resolve nothing on more than "
            f"{MOST_EXPRESSIBILITY_QUBITS} qubits."
        )
    if not ensemble.weights:  # Every pair has the fidelity 1.
        return Estimate.exact(-_log_haar_probabilities(2**width)[-1])
    simulation = final_states(ir, most_states=0)
    pairs = int(np.clip(seconds / (2 * simulation.work + 1e-9), _LEAST_PAIRS, _MOST_PAIRS))
    at_once = _AMPLITUDES_AT_ONCE // max(2**width, len(ir.gates)) + 1
    fidelities = []
    for done in range(0, pairs, at_once):
        first, second = (_independent(ensemble, min(at_once, pairs - done), rng) for _ in range(2))
        second[:, ensemble.inputs] = first[:, ensemble.inputs]
        bra, ket = (simulation.states(rows) for rows in (first, second))
        fidelities.append(np.abs((bra.conj() * ket).sum(axis=1)) ** 2)
    counts, _ = np.histogram(np.concatenate(fidelities).clip(0, 1), BINS, (0, 1))
    return _divergence(counts, _log_haar_probabilities(2**width))


def _log_haar_probabilities(size: int) -> Array:
    """Haar pairs have a fidelity above F with the probability (1 − F)^(N − 1)."""
    with np.errstate(divide="ignore"):
        above = (size - 1) * np.log(np.linspace(1, 0, BINS + 1))
    log_probabilities: Array = above[:-1] + np.log(-np.expm1(np.diff(above)))
    return log_probabilities


def _divergence(counts: Array, log_probabilities: Array) -> Estimate:
    """Return Σ p ln(p/q) from counts, without the bias of about bins/(2·pairs) that ln(count) has.

    For a Poisson count n with the mean m, n·G(n) has the mean m·ln m up to a term in e^(−2m), where
    G(n) = ψ(n) + (−1)ⁿ(ψ((n + 1)/2) − ψ(n/2))/2 and ψ is the digamma function.
    """
    from scipy.special import digamma

    pairs, seen = counts.sum(), np.flatnonzero(counts)
    own = counts[seen]
    logs = digamma(own) + (-1.0) ** own * (digamma((own + 1) / 2) - digamma(own / 2)) / 2
    ratios = logs - math.log(pairs) - log_probabilities[seen]
    value = own @ ratios / pairs
    # The second term is the scatter of χ², which is all that is left near the Haar law.
    variance = own @ (ratios - value) ** 2 / pairs**2 + len(seen) / (2 * pairs**2)
    unseen = abs(math.log(pairs) + log_probabilities[min(seen[-1] + 1, BINS - 1)]) / pairs
    return Estimate(np.array(value), np.array(max(math.sqrt(variance), unseen)), method="pairs")


def entangling_capability(
    ir: CircuitIR, ensemble: Ensemble, rng: np.random.Generator, seconds: float
) -> Estimate:
    """Return the mean of the Meyer–Wallach measure, 1 − Σ_q Σ_P ⟨P_q⟩²/n."""
    width = ir.num_qubits
    with suppress(DoesNotApply):
        low, high = ensemble.ends
        data_columns, rows = data_rows(ensemble)
        check_angles(ir, high - low, data_columns)
        walk = walk_of(ir, PauliSum({}, width), data_columns, rows, {})
        if (total := summed_letters(walk, seconds)) is not None:
            return Estimate.exact(_without_round_off(1 - total / width), "path-sum")
    letters = [(x << q, z << q) for q in range(width) for x, z in ((1, 0), (0, 1), (1, 1))]
    task = Task(ir, [PauliSum({letter: 1.0}, width) for letter in letters])
    engine = exact_engine("auto", task, LEAST_POINTS, TimeBudget(OVERRUN * seconds))
    affordable = seconds * ASSUMED_CORES / engine.work(Outputs.VALUES)
    if 4 * affordable < LEAST_POINTS:
        raise LimitError("Entangling capability needs more random states than there is time for.")
    count = int(np.clip(affordable, LEAST_POINTS, _MOST_POINTS))
    means = engine.evaluate(_independent(ensemble, count, rng), Outputs.VALUES).value[..., 0]
    values = _without_round_off(1 - (means**2).sum(axis=1) / width)
    if not ir.rotations:
        return Estimate.exact(values[0], engine.method)
    # One more state, at the far end of the range, is the least that the mean is in doubt by.
    one_more = max(values.mean(), 1 - values.mean()) / count
    error = max(values.std(ddof=1) / math.sqrt(count), one_more)
    return Estimate(np.array(values.mean()), np.array(error), method=engine.method)


def _without_round_off(values: Array | float) -> Array:
    return np.where(np.abs(values) < ROUND_OFF_SHARE, 0.0, values)


def _independent(ensemble: Ensemble, count: int, rng: np.random.Generator) -> Array:
    """Return rows that share nothing, where `Ensemble.draw` repeats each row of data."""
    rows = rng.uniform(*ensemble.ends, (count, len(ensemble.weights + ensemble.inputs)))
    if ensemble.data is not None:
        rows[:, ensemble.inputs] = rng.choice(ensemble.data, count)
    return rows
