"""A template as checked circuits in a device's own gates, on the few qubits that it needs."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit.library import UnitaryGate
from qiskit.quantum_info import Operator
from qiskit.transpiler import (
    StagedPassManager,
    Target,
    TranspilerError,
    generate_preset_pass_manager,
)

from qiskit_liegen.circuits.ir import phase_distance
from qiskit_liegen.circuits.synthesis.dense import with_standard_gates
from qiskit_liegen.circuits.synthesis.template import Template
from qiskit_liegen.devices.compiling.lifting import Layered, lifted
from qiskit_liegen.devices.compiling.target import restricted, two_qubit_gates, why_not
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import AccuracyError, LimitError
from qiskit_liegen.support.limits import MAX_DEVICE_MATRIX_QUBITS

MAX_MERGED_QUBITS = 5
"""Up to this width a row is also tried as one unitary, whose gates grow fourfold with a qubit."""

TOLERANCE = 3e-4
"""The largest error of a compiled unitary. Its infidelity, 1e-7, is far below one gate's."""

_ROUTINGS = 4
"""Routing is random, so the best of a few seeds is kept."""

_PROBE_ANGLES = (0.3, 2.8)
"""The range of the angles at which forms are compared: clear of 0 and π, where gates simplify."""


@dataclass(frozen=True, eq=False)
class Compiled:
    """One circuit for some of a batch's runs. The template's qubit q is last on `ends[q]`."""

    circuit: QuantumCircuit
    ends: list[int]
    angles: Array
    runs: Array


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
    """Where a template runs, and in the form that needs the fewest two-qubit gates.

    The forms are the template with its parameters, the template bound for each row so that gates
    can merge, and each row as one unitary.
    """

    def __init__(
        self,
        template: QuantumCircuit,
        device: Target,
        *,
        keep_layers: bool,
        qubits: Sequence[int] | None = None,
    ) -> None:
        _check_size(template, device)
        self.template = template
        self._probe = np.random.default_rng(0).uniform(*_PROBE_ANGLES, template.num_parameters)
        can_lift = {"rz", "sx"} <= set(device.operation_names)
        forms: list[Callable[[Array], QuantumCircuit]] = [lambda _: with_standard_gates(template)]
        if can_lift and not keep_layers:
            forms.append(template.assign_parameters)
            if template.num_qubits <= MAX_MERGED_QUBITS:
                forms.append(self._as_one_unitary)
        self._level = 1 if keep_layers else 2
        if qubits is None:
            qubits = range(device.num_qubits or template.num_qubits)
        allowed = list(qubits)

        # First on all the allowed qubits, to choose the form and the qubits.
        available = self._available = restricted(device, allowed)
        whole = self._compiler(available, 0)
        # Level 1 takes the device's first qubits if they fit, however noisy they are.
        whole.layout = generate_preset_pass_manager(2, target=available, seed_transpiler=0).layout
        placed = [self._measured(whole, form(self._probe)) for form in forms]
        best = int(np.argmin(list(map(two_qubit_gates, placed))))
        used = {placed[best].find_bit(q).index for item in placed[best].data for q in item.qubits}
        self.qubits = [allowed[k] for k in sorted(used)]
        self.target = restricted(device, self.qubits)
        self._form = forms[best]
        self._binds = can_lift and (best > 0 or not template.num_parameters)

        # Then on just those qubits, to choose the routing.
        compilers = [self._compiler(self.target, seed) for seed in range(_ROUTINGS)]
        circuits = [compiler.run(self._form(self._probe)) for compiler in compilers]
        best = int(np.argmin(list(map(two_qubit_gates, circuits))))
        self._compile = compilers[best].run
        self.example = bound = circuits[best]
        if not self._binds:
            bound = self.example.assign_parameters(self._probe[self._columns])
        self._check(bound, self.example, self._probe)

    @property
    def _columns(self) -> list[int]:
        """The template's parameters that compiling kept."""
        place = {parameter: k for k, parameter in enumerate(self.template.parameters)}
        return [place[parameter] for parameter in self.example.parameters]

    def compiled(self, rows: Array) -> list[Compiled]:
        """Return circuits that together run these rows of slots."""
        if not self._binds:
            ends = _ends(self.example, self.template.num_qubits)
            return [Compiled(self.example, ends, rows[:, self._columns], np.arange(len(rows)))]
        distinct, source = np.unique(rows, axis=0, return_inverse=True)
        groups = defaultdict(list)
        models: dict[Any, QuantumCircuit] = {}
        for index, row in enumerate(distinct):
            circuit = self._compile(self._form(row))
            layered = Layered.of(circuit)
            key = layered.skeleton, tuple(_ends(circuit, self.template.num_qubits))
            groups[key].append((index, layered))
            models.setdefault(key, circuit)
        found = []
        for key, members in groups.items():
            indices = [index for index, _ in members]
            circuit, angles = lifted([layered for _, layered in members])
            self._check(circuit.assign_parameters(angles[0]), models[key], distinct[indices[0]])
            runs = np.flatnonzero(np.isin(source.ravel(), indices))
            angles = angles[np.searchsorted(indices, source.ravel()[runs])]
            found.append(Compiled(circuit, list(key[1]), angles, runs))
        return found

    def _as_one_unitary(self, row: Array) -> QuantumCircuit:
        circuit = QuantumCircuit(self.template.num_qubits)
        matrix = Operator(self.template.assign_parameters(row)).data
        circuit.append(UnitaryGate(matrix, check_input=False), circuit.qubits)
        return circuit

    def _compiler(self, target: Target, seed: int) -> StagedPassManager:
        return generate_preset_pass_manager(
            self._level, target=target, seed_transpiler=seed, qubits_initially_zero=False
        )

    def _measured(self, compiler: StagedPassManager, circuit: QuantumCircuit) -> QuantumCircuit:
        """Compile with measurements, so that the choice of qubits weighs their readout."""
        circuit = circuit.copy()
        circuit.add_register(ClassicalRegister(circuit.num_qubits))
        circuit.measure(circuit.qubits, circuit.clbits)
        try:
            return compiler.run(circuit)
        except TranspilerError as error:
            raise LimitError(why_not(circuit, self._available, error)) from None

    def _check(self, bound: QuantumCircuit, with_layout: QuantumCircuit, row: Array) -> None:
        """Compare a compiled circuit's unitary with the template's, if it is narrow enough."""
        if len(self.qubits) > MAX_DEVICE_MATRIX_QUBITS:
            return
        intended = QuantumCircuit(bound.num_qubits).compose(self.template.assign_parameters(row))
        found = Operator(bound).data
        if (layout := with_layout.layout) is not None:
            # Undo the layout: the bit of qubit q stands at `starts[q]`, and later at `ends[q]`.
            bits = (np.arange(len(found))[:, None] >> np.arange(bound.num_qubits)) & 1
            starts = layout.initial_index_layout(filter_ancillas=False)
            ends = layout.final_index_layout(filter_ancillas=False)
            outputs = bits @ 2 ** np.array(ends)
            inputs = bits @ 2 ** np.array(starts)
            found = found[np.ix_(outputs, inputs)]
        if (error := phase_distance(found, Operator(intended).data)) > TOLERANCE:
            raise AccuracyError(f"Compiling changed the unitary by {error:.1e}; nothing was sent.")


def _ends(circuit: QuantumCircuit, width: int) -> list[int]:
    """Return where each of the original qubits is at the end of a compiled circuit."""
    return list(range(width)) if circuit.layout is None else circuit.layout.final_index_layout()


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
