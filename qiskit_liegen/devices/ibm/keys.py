"""The key by which the journal knows a call again, in any process."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qiskit_liegen.circuits.ir import CircuitIR, Rotation, digest
from qiskit_liegen.circuits.observables import pauli_part, projectors_of
from qiskit_liegen.devices.ibm.journal import FORMAT_VERSION, UNSENT, Call, Journal
from qiskit_liegen.engines.engine import Request
from qiskit_liegen.shifts.engine import wanted_numbers
from qiskit_liegen.support.errors import BackendError


def summary_of(request: Request) -> str:
    """Return one line about a call, for people."""
    task = request.task
    what = task.observables[0] if task.qubits is None else f"{len(task.qubits)} qubits' outcomes"
    return f"{request.name} of {what}, {len(task.ir.parameters)} parameters"


def key_of(request: Request, settings: Sequence[Any]) -> str:
    """Return a digest of the request and of the connection's settings."""
    # An argument that is None is left out, so that a version which adds one keeps the keys.
    given = [item for item in sorted(request.arguments.items()) if item[1] is not None]
    arguments = [part for item in given for part in item]
    return _digest(request, [list(request.task.wrt), request.shots, *arguments], settings)


def _digest(request: Request, details: Sequence[Any], settings: Sequence[Any]) -> str:
    task = request.task
    measured: list[Any] = [] if task.qubits is None else [task.qubits]
    for observable in task.observables:
        measured.append(pauli_part(observable))
        for term in projectors_of(observable):
            measured += [term.coefficient, term.qubits, term.string, term.state.digest()]
    return digest([request.name, task.ir.digest(), *measured, *details, *settings])


# Journals of versions 1 and 2 hold only the digests of their calls, so those cannot be rewritten
# when a journal is migrated. They are worked out here instead.


def earlier_keys(request: Request, settings: Sequence[Any]) -> list[str]:
    """Return the keys that the request can have in a journal of version 1 or 2."""
    given, shots = request.arguments, request.shots

    def named(*names: str) -> list[Any]:
        return [given[name] for name in names]

    is_newer = any(given.get(name) is not None for name in ("bounds", "scaling", "precision"))
    if is_newer or request.task.qubits is not None:
        return []  # Those versions took none of these.
    if request.name == "minimize":
        names = "initial", "seed", "optimizer", "steps", "learning_rate", "restarts"
        choices = [[*named(*names), shots]] if given["loss"] is None else []
    elif request.name == "fit":
        initial = given["seed"] if np.isnan(given["initial"]).any() else given["initial"]
        short = [
            *named("inputs", "x", "y"),
            initial,
            given["learning_rate"],
            shots,
            given["penalty"],
        ]
        more = named("optimizer", "loss", "scale", "batch_size", "initial", "seed", "sample_weight")
        if given["validation"] is not None:
            more += named("validation", "patience")
        choices = [short + more, short]  # A fit with default choices left them out.
    else:
        choices = [[given["rows"], wanted_numbers(request.task, given["outputs"]), shots]]
    return [_digest(request, details, settings) for details in choices]


def check_not_paid_for(journal: Journal, new: Call, ir: CircuitIR) -> None:
    """Refuse a call that an earlier version may have made under a key that is not known.

    Those versions read the evolution of non-commuting terms in another way, and so gave the circuit
    another digest.
    """
    if not any(
        not step.generator.terms_commute if isinstance(step, Rotation) else step.kind is None
        for step in ir.steps
    ):
        return
    for call in journal.calls(summary=new.summary, backend=new.backend):
        is_open = call.run is not None or not call.returned
        if call.version < FORMAT_VERSION and call.run == new.run and is_open:
            for job in journal.jobs(call=call.id):
                if job.state != UNSENT:
                    raise BackendError(
                        f"An earlier version sent job {job.job_id or job.tag} for a call like this "
                        "one, which this version cannot replay. See its values with `liegen jobs "
                        "show`, or measure anew under another run=. Nothing was submitted."
                    )
