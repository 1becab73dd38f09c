"""From a Hamiltonian to a trained ansatz with few two-qubit gates."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
from qiskit import QuantumCircuit
from qiskit.transpiler import Target

from qiskit_liegen.circuits.angle import Angle
from qiskit_liegen.circuits.ir import Rotation
from qiskit_liegen.circuits.observables import ProjectorSum, as_strings
from qiskit_liegen.circuits.states import StateLike, read_state
from qiskit_liegen.circuits.synthesis.preparation import network_of
from qiskit_liegen.designing.growth.couplings import bonds_circuit, cost_on
from qiskit_liegen.designing.growth.pool import Pool, default_generators
from qiskit_liegen.designing.growth.problem import GroundStateProblem
from qiskit_liegen.designing.growth.restarts import Found, Goal, best_found, trimmed
from qiskit_liegen.designing.growth.result import Growth, Stage
from qiskit_liegen.designing.growth.search import Ansatz, Search
from qiskit_liegen.devices.compiling.target import two_qubit_gates
from qiskit_liegen.operators.convert import Generators, OperatorLike, as_generators, as_operator
from qiskit_liegen.running.backends import BackendLike, device_of
from qiskit_liegen.running.compile import compile
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import (
    Seed,
    flag,
    positive_number,
    random_generator,
    time_budget,
    whole_number,
)
from qiskit_liegen.support.budget import TimeBudget
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.estimate import Estimate
from qiskit_liegen.support.limits import GROWTH_SECONDS, MAX_GROWN_QUBITS, MAX_GROWN_STATES
from qiskit_liegen.support.progress import progress_bar

_DEFAULT_SHARE = 0.01
"""The share of the initial error that may remain: for a molecule, 99% of the correlation energy."""

_LEAST_SHARE = 1e-9
"""The share that is aimed for when only `max_gates` is given."""

_ROUTED_TRIES = 3
"""The best tries of each search that are compiled for the device, which is slow."""

_MOST_STAGES, _MOST_ROUTED_STAGES = 40, 10

_STEPS_TO_COMPILE_A_GATE = 100


def grow(
    observable: OperatorLike | ProjectorSum,
    *,
    state: StateLike = None,
    pool: Generators | None = None,
    tolerance: float | None = None,
    max_gates: int | None = None,
    backend: BackendLike = "auto",
    seed: Seed = 0,
    max_seconds: float = GROWTH_SECONDS,
    progress: bool = True,
) -> Growth:
    """Return a trained circuit that comes near a Hamiltonian's ground state in few two-qubit gates.

    Generators are added one at a time, wherever they lower the energy most for each gate that they
    cost, and are pruned when later ones make them needless. The search is an exact simulation in
    the state's sector: the basis states that the Hamiltonian links to the state's own. Nothing is
    submitted.

    Args:
        observable: The Hamiltonian.
        state: The initial state, as a label such as `"0011"`, a circuit or a vector. It fixes the
            particle number or parity. By default it is the likeliest basis state of the ground
            state among all sectors.
        pool: The generators to choose from. By default they are cheap ones that keep the sector:
            exchanges if a particle number is kept, and otherwise also Pauli strings of low weight.
            A pool that is stuck is extended by its commutators.
        tolerance: The allowed distance above the lowest value, in the Hamiltonian's units. Without
            it and `max_gates`, it is 1% of the initial state's distance.
        max_gates: The most two-qubit gates, as `compile` counts them.
        backend: A device on whose couplings the gates are counted, such as `"fake_fez"`.
        seed: Seeds the search.
        max_seconds: The estimated seconds after which the search ends with what it has.
        progress: Whether a long search shows a progress bar.

    Returns:
        The circuit, its weights, its energy and its gates, and the exact lowest value.

    Raises:
        InputError: If an argument is malformed.
        LimitError: On over 63 qubits, if the sector has over 65,536 basis states, or if the state
            alone takes more than `max_gates`.

    Examples:
        The singlet is the ground state of two spins:

        >>> grown = lg.grow("XX + YY + ZZ", state="01")
        >>> round(float(grown.value.value), 6), grown.two_qubit_gates
        (-3.0, 1)
    """
    start = None if state is None else read_state(state, None)
    width = None if start is None else start.num_qubits
    if isinstance(observable, ProjectorSum):
        observable = as_strings(observable)
    hamiltonian = as_operator(observable, num_qubits=width, name="The observable")
    given = None if pool is None else as_generators(pool, num_qubits=hamiltonian.num_qubits)
    wanted = None if tolerance is None else positive_number("tolerance", tolerance)
    most = math.inf if max_gates is None else whole_number("max_gates", max_gates, least=0)
    budget, rng = TimeBudget(time_budget(max_seconds)), random_generator(seed)
    show, device = flag("progress", progress), getattr(device_of(backend), "target", None)
    if hamiltonian.num_qubits > MAX_GROWN_QUBITS:
        raise LimitError(f"An ansatz is grown on at most {MAX_GROWN_QUBITS} qubits.")
    try:
        problem = GroundStateProblem.of(hamiltonian.traceless(), start, given)
    except LimitError as error:
        raise LimitError(
            f"{error} An ansatz is grown by exact simulation among at most {MAX_GROWN_STATES:,}; "
            "give a state of fixed particle number, or take fewer sites or a smaller active space."
        ) from None
    if wanted is None:
        wanted = problem.gap * (_DEFAULT_SHARE if max_gates is None else _LEAST_SHARE)

    lowest = problem.lowest + hamiltonian.identity_part
    bare = problem.ends.around([])
    gates = two_qubit_gates(compile(bare, backend=device))
    if gates > most:
        raise LimitError(
            f"The initial state alone takes {gates:,} two-qubit gates; raise max_gates."
        )
    value = Estimate.exact(lowest + problem.gap, "statevector")
    initial = Growth(
        bare, np.zeros(0), value, gates, lowest, wanted, "tolerance", (), problem.ends, device
    )
    if problem.gap <= wanted:
        return initial
    offered = default_generators(problem.hamiltonian, problem.sector, problem.is_real)
    chosen = Pool(offered if given is None else given, problem.sector, problem.is_real)
    if not chosen.generators:
        return replace(initial, stop="stuck")
    search = Search(chosen, problem.energy(chosen.dtype), budget, rng)
    with progress_bar("Growing", 1, show=show) as update:
        return _Grower(problem, search, initial, most, update).result(device)


class _Grower:
    """Runs the searches, and turns their sequences of gates into circuits."""

    def __init__(
        self,
        problem: GroundStateProblem,
        search: Search,
        initial: Growth,
        max_gates: float,
        update: Callable[[float, str], None],
    ) -> None:
        self.problem, self.search, self.initial, self.update = problem, search, initial, update
        self.goal = Goal(initial.tolerance / problem.gap, max_gates, self._cx_gates)
        self._preparation = read_state(problem.ends.preparation, None).steps

    def result(self, device: Target | None) -> Growth:
        """Return the best ansatz, as judged by its compiled circuit."""
        tries = self._tries(self.goal)[: 1 if device is None else _ROUTED_TRIES]
        if device is not None:
            examples = (
                self._compiled(tries[0].ansatz, None),
                bonds_circuit(self.problem.hamiltonian),
            )
            for example in examples:
                if example is not None and self.search.budget.seconds > 0:
                    self.search.pool.reprice(cost_on(device, example))
                    tries += self._tries(replace(self.goal, count=self.search.cost))[:_ROUTED_TRIES]
        goal = replace(
            self.goal, count=cache(lambda own: two_qubit_gates(self._compiled(own, device)))
        )
        best = min(
            (self._within(goal, own) for own in tries), key=lambda own: goal.rank(own.ansatz)
        )
        generators, weights, value = self._stage(best.ansatz)
        path = [Ansatz(), *best.path]
        count = min(len(path), _MOST_STAGES if device is None else _MOST_ROUTED_STAGES)
        return replace(
            self.initial,
            circuit=self.problem.ends.around(generators),
            weights=weights,
            value=Estimate.exact(value, "statevector"),
            two_qubit_gates=int(goal.count(best.ansatz)),
            stop=best.stop,
            _stages=self._stages(path, count),
        )

    def _tries(self, goal: Goal) -> list[Found]:
        return best_found(self.search, goal, self._show)

    def _within(self, goal: Goal, found: Found) -> Found:
        """Prune an ansatz whose compiled circuit has more gates than the search estimated."""
        if not goal.is_too_large(found.ansatz):
            return found
        ansatz = trimmed(self.search, goal, found.ansatz)
        return Found(ansatz, found.path, "max_gates" if goal.shortfall(ansatz) else "tolerance")

    def _stages(self, path: list[Ansatz], count: int) -> tuple[Stage, ...]:
        """Return `count` of the ansätze on the way, with falling errors."""
        path = sorted(path, key=lambda own: (len(own.gates) > 0, -own.error))
        return tuple(self._stage(path[k]) for k in np.linspace(0, len(path) - 1, count).astype(int))

    def _stage(self, ansatz: Ansatz) -> Stage:
        pool = self.search.pool
        generators = [pool.generators[gate] for gate in ansatz.gates]
        value = self.initial.lowest + self.problem.gap * max(ansatz.error, 0.0)
        return Stage(generators, ansatz.angles / pool.norms[ansatz.gates], value)

    def _compiled(self, ansatz: Ansatz, device: Target | None) -> QuantumCircuit:
        generators, weights, _ = self._stage(ansatz)
        return compile(self.problem.ends.around(generators), weights, backend=device)

    def _cx_gates(self, ansatz: Ansatz) -> float:
        """Count the gates as `compile` does, without building its circuit."""
        generators, _, _ = self._stage(ansatz)
        steps = [*self._preparation, *(Rotation(own, Angle({0: 1.0})) for own in generators)]
        self.search.budget.seconds -= (
            seconds_per.PYTHON_STEP * _STEPS_TO_COMPILE_A_GATE * len(steps)
        )
        angles = [1.0 for step in steps if isinstance(step, Rotation)]
        return network_of(steps, angles, from_zero=True).links

    def _show(self, ansatz: Ansatz) -> None:
        done = math.log(max(ansatz.error, self.goal.error)) / math.log(self.goal.error)
        done = max(done, self.search.cost(ansatz) / (self.goal.max_gates or 1))
        error = self.problem.gap * ansatz.error
        self.update(min(done, 1), f"{len(ansatz.gates)} generators, error {error:.3g}")
