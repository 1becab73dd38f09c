"""How much of the state space a circuit covers at its own depth."""

from dataclasses import dataclass

from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.parameters import ParameterChoice
from qiskit_liegen.circuits.states import StateLike, state_before
from qiskit_liegen.expressivity.fisher import fisher_rank
from qiskit_liegen.expressivity.reach.reachable import Reach, Repeated
from qiskit_liegen.support.arguments import Seed, random_generator, time_budget
from qiskit_liegen.support.attempts import Attempt, attempt
from qiskit_liegen.support.estimate import Estimate
from qiskit_liegen.support.formatting import approximately
from qiskit_liegen.trainability.descriptors import entangling_capability, expressibility
from qiskit_liegen.trainability.ensemble import as_ensemble


@dataclass(frozen=True, eq=False)
class Capacity:
    """A circuit's capacity at its own depth. A figure that is None has its reason in `notes`.

    Attributes:
        weights: The number of weights.
        fisher_rank: The rank of their quantum Fisher matrix, at generic values.
        orbit_dimension: The highest rank that any depth gives, for a circuit without inputs.
        redundant: Weights that can all be held fixed without lowering the rank.
        expressibility: The divergence from Haar-random states; lower is more expressive.
        entanglement: The entangling capability, from 0 to 1.
        notes: Why a figure is missing, or what it assumes.

    Examples:
        >>> from qiskit import QuantumCircuit
        >>> from qiskit.circuit import Parameter
        >>> circuit = QuantumCircuit(1)
        >>> _ = circuit.ry(Parameter("w"), 0)
        >>> _ = circuit.ry(Parameter("z"), 0)
        >>> found = lg.capacity(circuit, seed=0)
        >>> found.weights, found.fisher_rank, found.redundant
        (2, 1, ['z'])
    """

    weights: int
    fisher_rank: int | None
    orbit_dimension: int | None
    redundant: list[str] | None
    expressibility: Estimate | None
    entanglement: Estimate | None
    notes: list[str]

    def __repr__(self) -> str:
        figures = {
            "Fisher rank": self.fisher_rank,
            "orbit dimension": self.orbit_dimension and approximately(self.orbit_dimension),
            "redundant weights": None if self.redundant is None else len(self.redundant),
            "expressibility": self.expressibility,
            "entangling capability": self.entanglement,
        }
        lines = [f"{name}: {value}" for name, value in figures.items() if value is not None]
        return "\n  ".join([f"Capacity of {self.weights:,} weights:", *lines, *self.notes])


def capacity(
    circuit: QuantumCircuit,
    *,
    inputs: ParameterChoice | None = None,
    data: ArrayLike | None = None,
    state: StateLike = None,
    seed: Seed = None,
    max_seconds: float = 20.0,
) -> Capacity:
    """Return the Fisher rank beside the orbit's dimension, expressibility and entanglement.

    A circuit is overparameterised once its rank is the orbit's dimension (Larocca et al.,
    2021, arXiv:2109.11676). The last two figures follow Sim et al. (2019, arXiv:1905.10876), over
    weights that are uniform on [0, 2π).

    Args:
        circuit: The circuit.
        inputs: The parameters that carry data; with `data`, by default a vector named `x`.
        data: One row for each point. The Fisher matrix is summed over them, and the other figures
            are averaged. Without it, inputs are uniform on [0, 2π).
        state: The initial state, as a label such as `"++0"`, a circuit or a vector.
        seed: Seeds the draws.
        max_seconds: The time budget of each figure, against which its estimated cost is held.

    Returns:
        The figures. One that is past its limit, or has no clear numerical gap, is None.

    Raises:
        InputError: If an argument is malformed, or the data does not match the inputs.

    Examples:
        >>> from qiskit.circuit.library import real_amplitudes
        >>> found = lg.capacity(real_amplitudes(2, reps=1), seed=0)
        >>> found.weights, found.fisher_rank, found.orbit_dimension
        (4, 3, 3)
    """
    ir = read_circuit(circuit)
    rng = random_generator(seed)
    preparation = state_before(ir, state)
    seconds = time_budget(max_seconds)
    whole = ir.with_steps(preparation.steps + ir.steps)
    ensemble = as_ensemble(ir.parameters, inputs, data)
    weights = ensemble.weights
    sampling = seconds / 10  # More samples would only narrow an error bar.
    ranked = attempt(
        lambda: fisher_rank(whole, weights, ensemble.inputs, ensemble.data, rng, seconds)
    )
    reach = Attempt[Reach]()
    if not ensemble.inputs:
        reach = attempt(lambda: Repeated(ir, preparation, seconds).reach())
    spread = attempt(lambda: expressibility(whole, ensemble, rng, sampling))
    entangled = attempt(lambda: entangling_capability(whole, ensemble, rng, sampling))
    notes = [str(part.error) for part in (ranked, reach, spread, entangled) if part.error]
    if reach.value is not None and reach.value.assumption is not None:
        notes.append(f"The orbit has that dimension if {reach.value.assumption}.")
    rank, redundant = ranked.value, None
    if rank is not None and rank.is_lower_bound:
        notes.append(f"The Fisher rank is at least {rank.rank}; raise max_seconds for more data.")
        rank = None
    if rank is not None:
        redundant = [ir.parameters[weights[place]].name for place in rank.redundant]
    return Capacity(
        weights=len(weights),
        fisher_rank=None if rank is None else rank.rank,
        orbit_dimension=None if reach.value is None else reach.value.space.orbit_dimension,
        redundant=redundant,
        expressibility=spread.value,
        entanglement=entangled.value,
        notes=notes,
    )
