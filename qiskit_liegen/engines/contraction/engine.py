"""The contraction engine: from an observable's terms to networks, programs and numbers.

Its cost depends on the largest tensor of a light cone, and not on the qubits in it.

Gates outside a term's light cone cancel against their inverses, so the term's value is that of a
small network. Terms whose networks are equal are contracted once, with their coefficients added.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise

import numpy as np
from scipy.sparse import csr_array

from qiskit_liegen.circuits.angle_map import AngleMap
from qiskit_liegen.circuits.ir import Step
from qiskit_liegen.circuits.observables import (
    ProjectorTerm,
    coefficients,
    pauli_part,
    projectors_of,
)
from qiskit_liegen.circuits.passes.blocks import merge_shared
from qiskit_liegen.circuits.passes.cone import cones_of_terms, reaching_steps
from qiskit_liegen.engines.contraction.network import Network, network_of
from qiskit_liegen.engines.contraction.order import (
    Path,
    by_greedy_pairs,
    by_least_fill,
    least_fill_order,
)
from qiskit_liegen.engines.contraction.program import Program, program_of
from qiskit_liegen.engines.contraction.tensors import TensorTable, local_steps
from qiskit_liegen.engines.engine import ExactEngine, Task
from qiskit_liegen.operators.pauli.strings import String, mask_of
from qiskit_liegen.operators.pauli.sums import every_string
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.budget import TimeBudget
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.limits import MAX_CONTRACTION_BYTES
from qiskit_liegen.support.threads import in_parallel

_BYTES_FOR_AN_ENTRY = 16
_MOST_INDICES = int(math.log2(MAX_CONTRACTION_BYTES / _BYTES_FOR_AN_ENTRY))
"""A tensor with more indices would pass the limit on memory by itself."""

_MOST_LANES = 32
"""The rows that are contracted together, to share the work of addressing. It is empirical."""

_BYTES_FOR_A_CORE = 1 << 27
"""The workspace that each core's lanes may fill."""

_FEW_TERMS = 20
"""With more terms than this, planning one extra cone as a trial adds little."""

_FIRST_TRIAL_STEPS = 1200
_TRIAL_GROWTH = 3
"""A large cone is tried in parts first. So many steps make a square that is too wide already."""

_MOST_GROUPS = 8
_PRODUCTS_FOR_A_GROUP = 1e5
"""Networks go to threads in groups. These ignore the cores, so the order of sums does too."""

_GREEDY_PAYBACK = 3
"""A second order is sought once running the first takes this many times as long as the search."""

_PRODUCTS_FOR_A_TABLE_ENTRY = 10
_OPERATIONS_FOR_A_NETWORK = 24
_GREEDY_COST = 2.5
"""Estimated costs: of a tensor's entry, of renumbering a network, and of the second order's search
against the first's."""

_TOO_SLOW_TO_PLAN = "Planning its light cones would take too long."
_SLOWER_THAN_A_RIVAL = "Contracting its light cones takes longer than another engine does."


def contraction_engine(
    task: Task, budget: TimeBudget, passes: float, rival: float = math.inf
) -> ExactEngine:
    """Plan the contraction of every term. Nothing is contracted yet.

    Args:
        budget: The time for planning.
        passes: The forward passes that will be run, for each core. More repay a better order.
        rival: The estimated seconds of another engine for one forward pass.

    Raises:
        LimitError: If a light cone needs too much memory, planning passes the budget, or the rival
            is quicker.
    """
    table = TensorTable()
    observables = [observable.traceless() for observable in task.observables]
    strings = every_string(map(pauli_part, observables), task.ir.num_qubits)
    for_a_network = _OPERATIONS_FOR_A_NETWORK * seconds_per.ARRAY_OPERATION
    budget.spend(len(strings.terms) * for_a_network, _TOO_SLOW_TO_PLAN)
    steps = local_steps(merge_shared(task.ir).steps)
    networks: dict[Hashable, Network] = {}
    if strings.terms:
        networks.update(_networks(steps, list(strings.terms), table, budget, passes, rival).items())
    for term in (term for observable in observables for term in projectors_of(observable)):
        networks[term] = _projector_network(steps, term, task.ir.num_qubits, table, budget)
    angles = AngleMap(table.rotations, len(task.ir.parameters), task.wrt)
    wanted = {offset for offset, column in table.varying.items() if angles.is_wanted[column]}
    # The largest come first, since they are the likeliest to be refused.
    distinct = sorted(dict.fromkeys(networks.values()), key=lambda network: -len(network.gates))
    tensors = sum(len(network.gates) for network in distinct)
    budget.spend(seconds_per.ELIMINATED_INDEX * tensors, _TOO_SLOW_TO_PLAN)
    programs: dict[Network, Program] = {}
    products = 0.0
    for network in distinct:
        programs[network] = _program(network, table, wanted, budget, passes)
        products += programs[network].products
        if seconds_per.TENSOR_PRODUCT * products > rival:
            raise LimitError(_SLOWER_THAN_A_RIVAL)
    sums: list[dict[Program, float]] = [defaultdict(float) for _ in observables]
    for weights, observable in zip(sums, observables, strict=True):
        terms = [*pauli_part(observable).terms, *projectors_of(observable)]
        for own, coefficient in zip(terms, coefficients(observable), strict=True):
            weights[programs[networks[own]]] += coefficient
    parts = [(Contraction(table, angles, sums), range(len(sums)))] if programs else []
    return ExactEngine(task, "contraction", parts)


def _projector_network(
    steps: Sequence[Step], term: ProjectorTerm, width: int, table: TensorTable, budget: TimeBudget
) -> Network:
    """Return the network in which the projector's state is undone, and 0…0 is projected on."""
    steps = [*steps, *local_steps(term.undoing(width))]
    budget.spend(2 * seconds_per.GATE * len(steps), _TOO_SLOW_TO_PLAN)
    x, z = term.string
    cone = [steps[index] for index, _ in reaching_steps(steps, [(x, z | mask_of(term.qubits))])]
    wired = [(step.qubits, table.of(step)) for step in cone]
    return network_of(term.string, wired, table, term.qubits)


def _networks(
    steps: Sequence[Step],
    terms: Sequence[String],
    table: TensorTable,
    budget: TimeBudget,
    passes: float,
    rival: float,
) -> dict[String, Network]:
    """Return the network of each term's light cone, and add their tensors to the table."""
    budget.spend(len(terms) * seconds_per.PYTHON_STEP / 5 * len(steps), _TOO_SLOW_TO_PLAN)
    # A typical cone shows early whether all of them are too much work, or too wide.
    middle = len(terms) // 2
    typical = reaching_steps(steps, terms[middle : middle + 1])
    budget.spend(2 * seconds_per.GATE * len(terms) * len(typical), _TOO_SLOW_TO_PLAN)
    cone = [steps[index] for index, _ in typical]
    for trial in _trials(cone, whole=len(terms) > _FEW_TERMS or rival < math.inf):
        own = TensorTable()
        wired = [(step.qubits, own.of(step)) for step in trial]
        network = network_of(terms[middle], wired, own)
        if rival < math.inf:
            _check_against_rival(network, own, rival)
        else:
            _program(network, own, set(), budget.share(1), passes)
    cones = cones_of_terms(steps, terms)
    used = sorted(set().union(*cones.values()))
    gates = {index: (steps[index].qubits, table.of(steps[index])) for index in used}
    return {
        string: network_of(string, map(gates.__getitem__, cones[string]), table) for string in terms
    }


def _check_against_rival(network: Network, table: TensorTable, rival: float) -> None:
    """Refuse a network as soon as its products alone would take longer than a rival does."""
    most = max(rival / seconds_per.TENSOR_PRODUCT, 1)
    order = least_fill_order([own for _, own in network.closed(table.size)], int(math.log2(most)))
    if any(total > most for total in accumulate(2 << linked for _, linked in order)):
        raise LimitError(_SLOWER_THAN_A_RIVAL)


def _trials(cone: Sequence[Step], *, whole: bool) -> Iterator[Sequence[Step]]:
    """Yield growing parts of a large cone, around its last step, and then the cone if `whole`.

    A part is no harder to contract than the cone, and far quicker to plan.
    """
    size = _FIRST_TRIAL_STEPS
    if len(cone) > _TRIAL_GROWTH * size:
        neighbours: list[list[int]] = [[] for _ in cone]
        last: dict[int, int] = {}
        for index, step in enumerate(cone):
            for qubit in step.qubits:
                before, last[qubit] = last.get(qubit, index), index
                neighbours[index].append(before)
                neighbours[before].append(index)
        nearest_first, seen = [len(cone) - 1], {len(cone) - 1}
        for index in nearest_first:
            nearest_first += set(neighbours[index]) - seen
            seen.update(neighbours[index])
        while len(cone) > _TRIAL_GROWTH * size:
            yield [cone[index] for index in sorted(nearest_first[:size])]
            size *= _TRIAL_GROWTH
    if whole:
        yield cone


def _program(
    network: Network, table: TensorTable, wanted: set[int], budget: TimeBudget, passes: float
) -> Program:
    """Return the cheaper of two orders. The second is tried only if it could repay its finding."""
    nodes = network.closed(table.size)
    inputs = [indices for _, indices in nodes]

    def fitting(path: Path | None) -> list[Program]:
        """Return the path's program, as a list that is empty if it does not fit in memory."""
        if not path:
            return []
        program = program_of(nodes, path, wanted, 2 * table.size)
        if program is None or _bytes(program.size, bool(wanted)) > MAX_CONTRACTION_BYTES:
            return []
        return [program]

    found = fitting(by_least_fill(inputs, _MOST_INDICES))
    second_try = _GREEDY_COST * seconds_per.ELIMINATED_INDEX * len(network.gates)
    running = passes * seconds_per.TENSOR_PRODUCT * found[0].products if found else math.inf
    if running > _GREEDY_PAYBACK * second_try:
        budget.spend(second_try, _TOO_SLOW_TO_PLAN)
        found += fitting(by_greedy_pairs(inputs))
    if not found:
        raise LimitError(
            f"No order was found that contracts {len(network.gates):,} tensors of a light cone, on "
            f"{len(network.ends)} qubits, within {MAX_CONTRACTION_BYTES / 2**30:g} GiB."
        )
    return min(found, key=lambda program: program.products)


def _bytes(entries: int, with_derivatives: bool) -> int:
    return _BYTES_FOR_AN_ENTRY * entries * (1 + with_derivatives)


class Contraction:
    """Observables as weighted sums of distinct networks. It is a `Simulation`."""

    def __init__(
        self, table: TensorTable, angles: AngleMap, sums: Sequence[dict[Program, float]]
    ) -> None:
        self.table, self.angles = table, angles
        self.programs = list(dict.fromkeys(program for own in sums for program in own))
        place = {program: k for k, program in enumerate(self.programs)}
        entries = [(k, place[p], c) for k, own in enumerate(sums) for p, c in own.items()]
        outputs, programs, values = zip(*entries, strict=True)
        self._weights = csr_array((values, (outputs, programs)), (len(sums), len(place)))
        self._products = np.array([program.products for program in self.programs])
        with_table = self._products.sum() + _PRODUCTS_FOR_A_TABLE_ENTRY * table.size
        self.work = seconds_per.TENSOR_PRODUCT * with_table + seconds_per.PYTHON_STEP * len(place)
        lane_bytes = _bytes(max(program.size for program in place), any(angles.is_wanted))
        self.batch = min(max(_BYTES_FOR_A_CORE // lane_bytes, 1), _MOST_LANES)
        self.needs_all_cores = lane_bytes > 2 * _BYTES_FOR_A_CORE

    def values(self, rows: Array) -> Array:
        """Return the outputs, shaped (rows, outputs)."""
        entries = self.table.entries(self.angles.at(rows))
        values: Array = self._weights @ self._run(entries, np.arange(len(self.programs)))[0]
        return values.T

    def jacobian(self, rows: Array) -> tuple[Array, Array]:
        """Return the outputs, and their derivatives shaped (rows, outputs, wrt)."""
        if not any(self.angles.is_wanted):
            values = self.values(rows)
            return values, np.zeros((*values.shape, len(self.angles.wrt)))
        angles = self.angles.at(rows)
        entries, matrix = self.table.entries(angles), self._weights
        values, derivatives = np.zeros((len(rows), matrix.shape[0])), []
        for output, (start, stop) in enumerate(pairwise(matrix.indptr)):
            weights = matrix.data[start:stop]
            own, by_entry = self._run(entries, matrix.indices[start:stop], weights[:, None])
            values[:, output] = weights @ own
            derivatives.append(self.angles.chain(self.table.derivatives(angles, by_entry), rows))
        return values, np.stack(derivatives, axis=1)

    def vjp(self, rows: Array, weights: Array) -> Array:
        """Return Σ c_k·∂f_k, shaped (rows, wrt), with one reverse pass through each network."""
        if not any(self.angles.is_wanted):
            return np.zeros((len(rows), len(self.angles.wrt)))
        angles, every = self.angles.at(rows), np.arange(len(self.programs))
        _, by_entry = self._run(self.table.entries(angles), every, self._weights.T @ weights.T)
        return self.angles.chain(self.table.derivatives(angles, by_entry), rows)

    def _run(
        self, entries: Array, chosen: Array, weights: Array | None = None
    ) -> tuple[Array, Array]:
        """Return some networks' values, and with weights their sum's gradient in the entries."""
        count = min(int(self._products[chosen].sum() / _PRODUCTS_FOR_A_GROUP), _MOST_GROUPS)
        # A large network leaves room for one workspace only.
        count = min(1 if self.needs_all_cores else max(count, 1), len(chosen))
        values = np.zeros((len(chosen), entries.shape[1]))
        by_entry = np.zeros(
            (count, len(entries) * (weights is not None), entries.shape[1]), complex
        )
        calls = []
        for start in range(count):
            group = slice(start, None, count)
            programs = [self.programs[k] for k in chosen[group]]
            own = None if weights is None else weights[group]
            calls.append(partial(_contract, entries, programs, own, values[group], by_entry[start]))
        in_parallel(calls)
        return values, by_entry.sum(axis=0)


def _contract(
    entries: Array, group: Sequence[Program], weights: Array | None, values: Array, by_entry: Array
) -> None:
    """Put some networks' values in `values`, and with weights add their derivatives to `by_entry`.

    The workspace holds the ket's table, the bra's and the products, and then all their derivatives.
    """
    count, lanes = entries.shape
    with_derivatives = weights is not None
    size = max(program.size for program in group)
    workspace = np.empty((size * (1 + with_derivatives), 2, lanes))
    tensors, derivatives = workspace[:size], workspace[size:]
    tensors[:count, 0], tensors[:count, 1] = entries.real, entries.imag
    tensors[count : 2 * count, 0], tensors[count : 2 * count, 1] = entries.real, -entries.imag
    derivatives[:count] = 0
    for place, program in enumerate(group):
        tensors[2 * count : program.size] = 0
        program.forwards(workspace)
        values[place] = tensors[program.result, 0]
        if weights is not None:
            derivatives[2 * count : program.size] = 0
            derivatives[program.result, 0] = weights[place]
            program.backwards(workspace, size)
    by_entry += derivatives[:count, 0] + 1j * derivatives[:count, 1]
