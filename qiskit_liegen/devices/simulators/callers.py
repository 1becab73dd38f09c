"""A caller's own Estimator, and a caller's own noisy `AerSimulator`."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.exceptions import QiskitError
from qiskit.primitives import BaseEstimatorV2, StatevectorEstimator

from qiskit_liegen.circuits.from_qiskit.standard import STANDARD_GATES
from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.circuits.synthesis.as_written import GateSet, noiseless, template_as_written
from qiskit_liegen.circuits.synthesis.dense import with_standard_gates
from qiskit_liegen.circuits.synthesis.template import Template
from qiskit_liegen.devices.device import DEFAULT_SHOTS
from qiskit_liegen.devices.pubs import make_pub, precision_for
from qiskit_liegen.devices.simulators.aer_options import (
    aer_options,
    check_coupling,
    check_not_truncated,
    gate_set,
    is_noisy,
)
from qiskit_liegen.devices.simulators.interrupts import (
    calls_between_interrupts,
    interruptibly,
    used_width,
)
from qiskit_liegen.devices.simulators.sampling import (
    Draws,
    SamplingExecutor,
    basis_change,
    draws_from_counts,
    with_measurements,
)
from qiskit_liegen.engines.cones import check_statevector_width
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.shifts.batch import Basis, Batch
from qiskit_liegen.shifts.executor import Executor, cone_templates, simulation_seconds
from qiskit_liegen.shifts.readout import Readout
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import BackendError, InputError, LimitError
from qiskit_liegen.support.limits import MAX_DENSITY_MATRIX_QUBITS, MAX_NOISY_QUBITS

_COMPACT_STATE_QUBITS = 16
"""One exact value on a stabiliser or matrix product state counts as a statevector this wide."""

_ANY_ESTIMATOR = GateSet(frozenset(STANDARD_GATES), tuple(STANDARD_GATES))


class EstimatorExecutor(Executor):
    """Sends broadcast pubs of standard gates to a caller's Estimator.

    One that may have noise gets the caller's own gates on the caller's own qubits. Nothing is known
    of an Estimator other than Qiskit's and Aer's, so its numbers are estimates with its own errors.
    """

    def __init__(self, estimator: BaseEstimatorV2) -> None:
        from qiskit_aer.primitives import EstimatorV2 as AerEstimator

        self.estimator = estimator
        self.options: dict[str, Any] = {}
        self.is_exact = isinstance(estimator, StatevectorEstimator | AerEstimator)
        if isinstance(estimator, AerEstimator):
            self.estimator = _made_exact(estimator)
            self.options = aer_options(estimator._backend, self.estimator.options.run_options)

    @property
    def keeps_gates(self) -> bool:
        """Whether the Estimator may have noise."""
        return not self.is_exact or is_noisy(self.options)

    def shots_for(self, shots: int | None) -> int | None:
        """Refuse shots if the Estimator would only pretend to take them."""
        if shots is not None and self.is_exact:
            raise InputError(
                f"{type(self.estimator).__name__} does not sample, so it cannot take shots; use "
                "backend='aer', or an AerSimulator, for real sampling."
            )
        return shots

    def compile(self, ir: CircuitIR, observable: PauliSum) -> list[tuple[Template, PauliSum]]:
        """Return the light cone where there is surely no noise, or else the circuit as written."""
        if not self.is_exact:
            return _as_written(ir, observable, _ANY_ESTIMATOR)
        if not is_noisy(self.options):
            return [(self._in_own_gates(t), part) for t, part in cone_templates(ir, observable)]
        simulator = self.estimator._backend
        gates = gate_set(simulator, self.options)
        parts = _as_written(ir, observable, gates)
        if any(used_width(template.circuit) > MAX_NOISY_QUBITS for template, _ in parts):
            terms = [observable.subset([string]) for string in observable.terms]
            parts = [part for term in terms for part in _as_written(ir, term, gates)]
        for template, _ in parts:
            check_coupling(simulator, template.circuit)
            if used_width(template.circuit) > MAX_NOISY_QUBITS:
                raise LimitError(
                    f"Exact values with noise are limited to {MAX_NOISY_QUBITS} qubits wired to a "
                    "term; to sample, pass the noisy AerSimulator itself as backend."
                )
        return parts

    def seconds_for_a_run(self, template: Template) -> float:
        """Return the estimated cost of one run on Aer, or 0 for any other Estimator."""
        if not self.options:
            return 0.0
        width = used_width(template.circuit)
        if self.options["method"] == "density_matrix":
            width *= 2
        elif self.options["method"] in ("stabilizer", "matrix_product_state"):
            width = min(width, _COMPACT_STATE_QUBITS)
        return simulation_seconds(width, template.circuit.size())

    def run(self, batches: Sequence[Batch]) -> list[Readout]:
        """Run the batches."""
        readouts = []
        for batch in batches:
            check_not_truncated(self.options, batch.template.circuit)
            seconds = self.seconds_for_a_run(batch.template)
            readout = Readout.zeros(1, len(batch))
            for runs in batch.chunks(calls_between_interrupts(seconds)):
                self._add(readout, batch, runs, seconds)
            readouts.append(readout)
        return readouts

    def _in_own_gates(self, template: Template) -> Template:
        circuit = with_standard_gates(template.circuit)
        if self.options:
            basis = STANDARD_GATES.keys() & self.estimator._backend.configuration().basis_gates
            circuit = transpile(circuit, basis_gates=sorted(basis), optimization_level=0)
        if self.options.get("method") not in ("automatic", "stabilizer", "matrix_product_state"):
            check_statevector_width(circuit.num_qubits)
        return replace(template, source=circuit)

    def _add(self, readout: Readout, batch: Batch, runs: Array, seconds: float) -> None:
        rows, observable = batch.angles(runs), batch.measured.observable
        precision = 0.0 if self.is_exact else batch.shots and precision_for(batch.shots)
        # Aer fails on several rows with no parameters, and exact ones are all the same.
        sent = rows[:1] if self.is_exact and not rows.shape[1] else rows
        circuit = batch.template.circuit
        if any(item.is_controlled_gate() and item.is_parameterized() for item in circuit.data):
            # Aer, which may be behind any Estimator, silently binds such a gate's angle to 0.
            bound = [circuit.assign_parameters(row) for row in sent]
            pubs = [make_pub(own, [observable], np.zeros((1, 0)), precision) for own in bound]
        else:
            pubs = [make_pub(circuit, [observable], sent, precision)]
        found, shots = interruptibly(partial(_estimate, self.estimator, pubs), seconds)
        values, errors = np.broadcast_to(found, (2, len(rows)))
        least = np.zeros(len(rows))
        if batch.shots:  # The mean of each basis is not known, so it may be at the other end.
            least += (
                2 * max(basis.terms[0].one_norm for basis in batch.measured.bases) / batch.shots
            )
        readout.add(0, runs, values, errors**2, least)
        if shots := shots or batch.shots:
            readout.shots += shots * len(batch.measured.bases) * len(rows)


class NoisySimulatorExecutor(SamplingExecutor):
    """Samples the caller's own gates, on their own qubits, on their noisy `AerSimulator`."""

    default_shots = DEFAULT_SHOTS
    keeps_gates = True
    shared_width = MAX_DENSITY_MATRIX_QUBITS

    def __init__(self, simulator: Any, rng: np.random.Generator) -> None:
        self.simulator, self.rng = simulator, rng
        self.gates = gate_set(simulator, aer_options(simulator))

    def compile(self, ir: CircuitIR, observable: PauliSum) -> list[tuple[Template, PauliSum]]:
        """Return the circuit as written."""
        parts = _as_written(ir, observable, self.gates)
        for template, _ in parts:
            check_coupling(self.simulator, template.circuit)
        return parts

    def draws(self, batch: Batch) -> Draws:
        """Take a batch's shots."""
        circuit = batch.template.circuit

        def measuring(basis: Basis) -> QuantumCircuit:
            # The change of basis is not among the caller's gates, so it brings no noise.
            change = noiseless(basis_change(basis.letters, circuit.num_qubits), self.gates)
            return with_measurements(circuit.compose(change), basis.qubits)

        runs = np.arange(len(batch))
        return draws_from_counts(batch, runs, batch.angles(), self.simulator, measuring, self.rng)


def _as_written(
    ir: CircuitIR, observable: PauliSum, gates: GateSet
) -> list[tuple[Template, PauliSum]]:
    if ir.source is None:
        raise InputError("This backend may have noise of its own, so it needs a QuantumCircuit.")
    if not observable.terms:
        return []
    return [(template_as_written(ir.source, observable.qubits, gates), observable)]


def _made_exact(estimator: Any) -> Any:
    """Return a copy of Aer's Estimator that neither rounds nor averages random trajectories."""
    run_options = estimator.options.run_options | {"precision": "double"}
    if is_noisy(aer_options(estimator._backend, run_options)):
        run_options["method"] = "density_matrix"
    exact = copy.copy(estimator)
    exact._options = replace(estimator.options, run_options=run_options)
    return exact


def _estimate(estimator: BaseEstimatorV2, pubs: list[Any]) -> tuple[Array, int | None]:
    """Run pubs. Return their values above their errors, and the shots that they report."""
    try:
        results = estimator.run(pubs).result()
    except QiskitError as error:
        raise BackendError(f"{type(estimator).__name__} failed: {error.message}") from error
    except MemoryError:
        raise LimitError(
            f"{type(estimator).__name__} ran out of memory on the circuit's "
            f"{pubs[0].circuit.num_qubits} qubits; without noise, backend='auto' simulates just "
            "the light cone."
        ) from None
    found = np.hstack([[np.ravel(own.data[key]) for key in ("evs", "stds")] for own in results])
    if not np.isfinite(found).all():
        raise BackendError(f"{type(estimator).__name__} returned NaN or infinity.")
    return found.astype(float), results[0].metadata.get("shots")
