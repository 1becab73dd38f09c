"""A template as checked circuits in a device's own gates, on the few qubits that it needs."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector
from qiskit.transpiler import PassManager, Target, TranspilerError
from qiskit.transpiler.passes import Optimize1qGatesDecomposition

from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.circuits.passes.blocks import merge_shared
from qiskit_liegen.circuits.synthesis.parities import without_idle_terms
from qiskit_liegen.circuits.synthesis.pieces import Piece, pieces_of
from qiskit_liegen.circuits.synthesis.preparation import own_angles
from qiskit_liegen.circuits.synthesis.template import Template, exact_template
from qiskit_liegen.devices.compiling.forms import (
    Form,
    Laid,
    columns_of,
    layered_form,
    routed_forms,
    state_distance,
    state_form,
)
from qiskit_liegen.devices.compiling.lifting import Layered, lifted
from qiskit_liegen.devices.compiling.routing import Router
from qiskit_liegen.devices.compiling.target import restricted, two_qubit_gates, why_not
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import AccuracyError, LimitError
from qiskit_liegen.support.limits import MAX_CHECKED_AMPLITUDES, MAX_DEVICE_MATRIX_QUBITS

MAX_MERGED_QUBITS = 5
"""Up to this width a row is also tried as one state, whose gates double with each qubit."""

TOLERANCE = 3e-4
"""The largest error of a compiled state. Its infidelity, 1e-7, is far below one gate's."""

_PROBE_ANGLES = (0.3, 2.8)
"""The range of the angles at which forms are compared: clear of 0 and π, where gates simplify."""

_LEAST_SAVING = 0.02
"""The share of the two-qubit gates that compiling each row by itself must save."""

_HOPELESS_RATIO = 3
"""A circuit is not routed if it already has this many times the gates of its state's form."""

_KEPT_UNITARIES = 1 << 20
"""Compiled rows are kept for the next measurement basis, in up to 64 MiB."""


@dataclass(frozen=True, eq=False)
class Compiled:
    """One circuit for some of a batch's runs. The template's qubit q is last on `ends[q]`."""

    circuit: QuantumCircuit
    ends: list[int]
    angles: Array
    runs: Array


def state_template(ir: CircuitIR) -> Template:
    """Return a template that need only act as a circuit does on |0…0⟩."""
    return exact_template(without_idle_terms(merge_shared(ir)))


def own_qubits(template: Template, device: Target) -> Sequence[int] | None:
    """Return the qubits of a circuit that the caller has transpiled for this device."""
    origin, circuit = template.origin, template.circuit
    if origin is None or not origin.is_transpiled or origin.num_qubits != device.num_qubits:
        return None
    coupled = restricted(device, origin.qubits).build_coupling_map()
    pairs = (
        {circuit.find_bit(q).index for q in item.qubits}
        for item in circuit.data
        if len(item.qubits) > 1
    )
    return origin.qubits if all(pair in map(set, coupled or ()) for pair in pairs) else None


class Placement:
    """Where a template runs from |0…0⟩, and in the form that needs the fewest two-qubit gates.

    The forms are the best routes with their parameters, those routes bound for each row so that
    gates can merge, and each row as one state.

    Args:
        template: The circuit.
        device: All the device's gates.
        keep_layers: Whether to take the template's own gates, and no other form.
        qubits: The device's qubits that may be used; by default all.
        pieces: What the template was written from. Without them it is read gate by gate.
        binds: Whether rows may be compiled one by one.

    Attributes:
        qubits: The device's qubits that are used. Circuits are on just these, numbered from 0.
        target: The gates on them.
        example: The circuit with its parameters, or that of a typical row.
        ends: Where each of the template's qubits ends in the example.
    """

    def __init__(
        self,
        template: QuantumCircuit,
        device: Target,
        *,
        keep_layers: bool,
        qubits: Sequence[int] | None = None,
        pieces: Sequence[Piece] | None = None,
        binds: bool = True,
    ) -> None:
        _check_size(template, device)
        self.template = template
        self._probe = np.random.default_rng(0).uniform(*_PROBE_ANGLES, template.num_parameters)
        can_lift = binds and {"rz", "sx"} <= set(device.operation_names)
        allowed = list(
            range(device.num_qubits or template.num_qubits) if qubits is None else qubits
        )
        available = restricted(device, allowed)
        try:
            if keep_layers:
                form = layered_form(template, available)
            else:
                form = _best(list(self._forms(pieces, available, can_lift)))
        except TranspilerError as error:
            raise LimitError(why_not(template, available, error)) from None
        self._form = form
        self.qubits, self.target = [allowed[k] for k in form.qubits], form.target
        self.example, self.ends = form.example.circuit, form.example.ends
        self._columns = columns_of(self.example, template)
        # Aer takes several rows only for a circuit with parameters, which lifting gives it.
        self._lifts = can_lift and not self._columns
        self._rows: dict[bytes, tuple[Hashable, Array]] = {}
        self._skeletons: dict[Hashable, tuple[Layered, list[int]]] = {}
        self._checked: set[Hashable] = set()
        bound = self.example.assign_parameters(self._probe[self._columns])
        self._check(Laid(bound, self.ends), self._probe)

    def _forms(self, pieces: Sequence[Piece] | None, device: Target, binds: bool) -> Iterator[Form]:
        width = self.template.num_qubits
        if pieces is None:
            ir = read_circuit(self.template)
            pieces = pieces_of(ir.steps, own_angles(ir))
        router = Router(pieces, width, device)
        is_narrow = 1 < width <= MAX_MERGED_QUBITS and router.couplers.joins(width)
        most = np.inf
        if binds and is_narrow and router.unrouted.links > 2**width - width - 1:
            yield (form := state_form(self.template, device, self._probe))
            most = _HOPELESS_RATIO * two_qubit_gates(form.example.circuit)
        if router.unrouted.links <= most:
            for routed in router.best():
                may_merge = binds and routed.circuit.num_parameters
                probe = self._probe if may_merge else None
                yield from routed_forms(routed, self.template, device, probe)

    def bound(self, row: Array) -> Laid:
        """Return the circuit of one row of slots."""
        if self._form.for_row is not None:
            return self._form.for_row(row)
        circuit = self.example.assign_parameters(row[self._columns])
        merger = PassManager(Optimize1qGatesDecomposition(target=self.target))
        return Laid(merger.run(circuit), self.ends)

    def compiled(self, rows: Array) -> list[Compiled]:
        """Return circuits that together run these rows of slots."""
        if not self._lifts:
            return [Compiled(self.example, self.ends, rows[:, self._columns], np.arange(len(rows)))]
        if sum(len(unitaries) for _, unitaries in self._rows.values()) > _KEPT_UNITARIES:
            self._rows.clear()
        distinct, source = np.unique(rows, axis=0, return_inverse=True)
        groups: dict[Hashable, dict[int, Array]] = defaultdict(dict)
        for index, row in enumerate(distinct):
            key, unitaries = self._unitaries(row)
            groups[key][index] = unitaries
        found = []
        for key, members in groups.items():
            indices, (skeleton, ends) = list(members), self._skeletons[key]
            circuit, angles = lifted([replace(skeleton, unitaries=u) for u in members.values()])
            if (key, circuit.num_parameters) not in self._checked:
                self._check(Laid(circuit.assign_parameters(angles[0]), ends), distinct[indices[0]])
                self._checked.add((key, circuit.num_parameters))
            runs = np.flatnonzero(np.isin(source.ravel(), indices))
            angles = angles[np.searchsorted(indices, source.ravel()[runs])]
            found.append(Compiled(circuit, ends, angles, runs))
        return found

    def _unitaries(self, row: Array) -> tuple[Hashable, Array]:
        """Return a key to a row's two-qubit gates, and its one-qubit unitaries between them."""
        if (name := row.tobytes()) not in self._rows:
            laid = self.bound(row)
            layered = Layered.of(laid.circuit)
            key = layered.skeleton, tuple(laid.ends)
            self._skeletons.setdefault(key, (layered, laid.ends))
            self._rows[name] = key, layered.unitaries
        return self._rows[name]

    def _check(self, laid: Laid, row: Array) -> None:
        """Compare a compiled circuit's state with the template's, if that is quick enough."""
        width = laid.circuit.num_qubits
        is_costly = (laid.circuit.size() + self.template.size()) << width > MAX_CHECKED_AMPLITUDES
        if is_costly and width > MAX_DEVICE_MATRIX_QUBITS:
            return
        intended = QuantumCircuit(width).compose(self.template.assign_parameters(row), laid.ends)
        error = state_distance(Statevector(laid.circuit).data, Statevector(intended).data)
        if error > TOLERANCE:
            raise AccuracyError(f"Compiling changed the state by {error:.1e}; nothing was sent.")


def _best(forms: list[Form]) -> Form:
    """Return the best form, and one that is compiled only once unless another saves enough."""
    best = min(forms, key=lambda form: form.rank)
    gates = two_qubit_gates(best.example.circuit)
    once = [
        form
        for form in forms
        if form.for_row is None
        and (1 - _LEAST_SAVING) * two_qubit_gates(form.example.circuit) <= gates
    ]
    return min(once, key=lambda form: form.rank, default=best)


def _check_size(template: QuantumCircuit, device: Target) -> None:
    if device.num_qubits and template.num_qubits > device.num_qubits:
        raise LimitError(
            f"{template.num_qubits} qubits can reach the observable, but the device has "
            f"{device.num_qubits}."
        )
    dense = max((len(item.qubits) for item in template.data), default=0)
    if dense > MAX_DEVICE_MATRIX_QUBITS:
        raise LimitError(
            f"A dense gate on {dense} qubits is past the limit of {MAX_DEVICE_MATRIX_QUBITS} for a "
            "device; to ask for a Trotter circuit, call decompose() on its PauliEvolutionGate."
        )
