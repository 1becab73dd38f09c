"""The contraction engine: from an observable's terms to networks, programs and numbers.

Its cost depends on the largest tensor of a light cone, and not on the qubits in it.

Gates outside a term's light cone cancel against their inverses, so the term's value is that of a
small network. Terms whose networks are equal are contracted once, with their coefficients added.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from qiskit_liegen.circuits.angle_map import AngleMap
from qiskit_liegen.circuits.ir import CircuitIR, Step
from qiskit_liegen.circuits.passes.blocks import merge_shared
from qiskit_liegen.circuits.passes.cone import cones_of_terms, reaching_steps
from qiskit_liegen.engines.contraction.network import Network, network_of
from qiskit_liegen.engines.contraction.order import Path, by_greedy_pairs, by_least_fill
from qiskit_liegen.engines.contraction.program import Program, program_of
from qiskit_liegen.engines.contraction.tensors import TensorTable, local_steps
from qiskit_liegen.engines.engine import ExactEngine, Task
from qiskit_liegen.operators.pauli.strings import String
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


def contraction_engine(task: Task, budget: TimeBudget, passes: float) -> ExactEngine:
    """Plan the contraction of every term. Nothing is contracted yet.

    Args:
        budget: The time for planning.
        passes: The forward passes that will be run, for each core. More repay a better order.

    Raises:
        LimitError: If a light cone needs too much memory, or planning passes the budget.
    """
    table = TensorTable()
    observables = [observable.traceless() for observable in task.observables]
    terms = list(dict.fromkeys(string for observable in observables for string in observable.terms))
    networks = _networks(task.ir, terms, table, budget, passes)
    angles = AngleMap(table.rotations, len(task.ir.parameters), task.wrt)
    wanted = {offset for offset, column in table.varying.items() if angles.is_wanted[column]}
    # The largest come first, since they are the likeliest to be refused.
    distinct = sorted(dict.fromkeys(networks.values()), key=lambda network: -len(network.gates))
    tensors = sum(len(network.gates) for network in distinct)
    budget.spend(seconds_per.ELIMINATED_INDEX * tensors, _TOO_SLOW_TO_PLAN)
    programs = {network: _program(network, table, wanted, budget, passes) for network in distinct}
    parts = []
    for index, observable in enumerate(observables):
        weights: dict[Program, float] = defaultdict(float)
        for string, coefficient in observable.terms.items():
            weights[programs[networks[string]]] += coefficient
        if weights:
            parts.append((Contraction(table, angles, weights), [index]))
    return ExactEngine(task, "contraction", parts)


def _networks(
    ir: CircuitIR, terms: Sequence[String], table: TensorTable, budget: TimeBudget, passes: float
) -> dict[String, Network]:
    """Return the network of each term's light cone, and add their tensors to the table."""
    for_a_term = (
        _OPERATIONS_FOR_A_NETWORK * seconds_per.ARRAY_OPERATION
        + seconds_per.PYTHON_STEP / 5 * len(ir.steps)
    )
    budget.spend(len(terms) * for_a_term, _TOO_SLOW_TO_PLAN)
    steps = local_steps(merge_shared(ir).steps)
    # A typical cone shows early whether all of them are too much work, or too wide.
    middle = len(terms) // 2
    typical = reaching_steps(steps, terms[middle : middle + 1])
    budget.spend(2 * seconds_per.GATE * len(terms) * len(typical), _TOO_SLOW_TO_PLAN)
    cone = [steps[index] for index, _ in typical]
    for trial in _trials(cone, whole=len(terms) > _FEW_TERMS):
        own = TensorTable()
        wired = [(step.qubits, own.of(step)) for step in trial]
        _program(network_of(terms[middle], wired, own), own, set(), budget.share(1), passes)
    cones = cones_of_terms(steps, terms)
    used = sorted(set().union(*cones.values()))
    gates = {index: (steps[index].qubits, table.of(steps[index])) for index in used}
    return {
        string: network_of(string, map(gates.__getitem__, cones[string]), table) for string in terms
    }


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
    """One observable, as a weighted sum of distinct networks. It is a `Simulation`."""

    def __init__(self, table: TensorTable, angles: AngleMap, weights: dict[Program, float]) -> None:
        self.table = table
        self.angles = angles
        products = sum(program.products for program in weights)
        with_table = products + _PRODUCTS_FOR_A_TABLE_ENTRY * table.size
        self.work = seconds_per.TENSOR_PRODUCT * with_table + seconds_per.PYTHON_STEP * len(weights)
        lane_bytes = _bytes(max(program.size for program in weights), any(angles.is_wanted))
        self.batch = min(max(_BYTES_FOR_A_CORE // lane_bytes, 1), _MOST_LANES)
        self.needs_all_cores = lane_bytes > 2 * _BYTES_FOR_A_CORE
        count = min(max(int(products / _PRODUCTS_FOR_A_GROUP), 1), _MOST_GROUPS, len(weights))
        if self.needs_all_cores:  # There is room for one workspace only.
            count = 1
        self._groups = [list(weights.items())[start::count] for start in range(count)]

    def run(
        self, rows: Array, angles: Array, *, with_derivatives: bool
    ) -> tuple[Array, Array | None]:
        """Return values (rows, 1), and their slopes (rows, 1, angles)."""
        entries = self.table.entries(angles)
        values = np.zeros((len(self._groups), len(rows)))
        by_entry = np.zeros(
            (len(self._groups), len(entries) * with_derivatives, len(rows)), complex
        )
        shares = zip(self._groups, values, by_entry, strict=True)
        in_parallel([partial(_contract, entries, *share) for share in shares])
        if not with_derivatives:
            return values.sum(axis=0)[:, None], None
        return values.sum(axis=0)[:, None], self.table.derivatives(angles, by_entry.sum(axis=0))[
            :, None
        ]


def _contract(
    entries: Array, group: Sequence[tuple[Program, float]], values: Array, by_entry: Array
) -> None:
    """Add some networks to `values`, and their derivatives to `by_entry` unless that is empty.

    The workspace holds the ket's table, the bra's and the products, and then all their derivatives.
    """
    count, lanes = entries.shape
    with_derivatives = len(by_entry) > 0
    size = max(program.size for program, _ in group)
    workspace = np.empty((size * (1 + with_derivatives), 2, lanes))
    tensors, derivatives = workspace[:size], workspace[size:]
    tensors[:count, 0], tensors[:count, 1] = entries.real, entries.imag
    tensors[count : 2 * count, 0], tensors[count : 2 * count, 1] = entries.real, -entries.imag
    derivatives[:count] = 0
    for program, weight in group:
        tensors[2 * count : program.size] = 0
        program.forwards(workspace)
        values += weight * tensors[program.result, 0]
        if with_derivatives:
            derivatives[2 * count : program.size] = 0
            derivatives[program.result, 0] = weight
            program.backwards(workspace, size)
    by_entry += derivatives[:count, 0] + 1j * derivatives[:count, 1]
