"""An IBM device, opened for calls that are journalled and held to a budget."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.devices.device import DeviceExecutor
from qiskit_liegen.devices.ibm.client import held_to_its_instance, instance_of
from qiskit_liegen.devices.ibm.executor import IBMExecutor
from qiskit_liegen.devices.ibm.jobs import Jobs
from qiskit_liegen.devices.ibm.journal import Call, Journal
from qiskit_liegen.devices.ibm.keys import check_not_paid_for, earlier_keys, key_of, summary_of
from qiskit_liegen.devices.ibm.options import Mitigation
from qiskit_liegen.devices.ibm.replay import JournalledEngine
from qiskit_liegen.devices.ibm.sending import Pub, Sender, check_not_a_session
from qiskit_liegen.devices.ibm.service import RequestError, Service
from qiskit_liegen.devices.prices.budget import Budget
from qiskit_liegen.devices.settings import FREE_BUDGET, Settings
from qiskit_liegen.engines.engine import Engine, Request
from qiskit_liegen.support.errors import InputError


@dataclass(frozen=True)
class Share:
    """A call's place in a larger piece of work, such as one part of an experiment.

    Attributes:
        sender: Has the one budget of all the calls. Without it, each has its own.
        scope: Text that tells equal requests of one run apart.
        wait: Whether a call waits for its jobs, or raises `Detached` once they are sent.
        pool: If given, a call leaves its pubs here and raises `Detached`, so that many share a job.
    """

    sender: Sender | None = None
    scope: str = ""
    wait: bool = True
    pool: list[Pub] | None = None


class IBMConnection:
    """A device by name, or a caller's own backend object, perhaps within their batch."""

    def __init__(self, backend: Any, settings: Settings, own_mode: Any = None) -> None:
        check_not_a_session(own_mode)
        self.settings, self.own_mode = settings, own_mode
        self.mitigation = Mitigation(settings.options)
        self.journal = Journal()
        self.name: str = backend if isinstance(backend, str) else backend.name
        self._own = None if isinstance(backend, str) else backend
        self._backends: dict[tuple[str, str | None], Any] = {}
        self._known_circuits: set[str] = set()
        if self._own is not None and settings.instance is not None:
            raise InputError("A backend object has its own instance; leave instance= out.")

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle by the device's name, since the client's objects hold the API key."""
        instance = self.settings.instance if self._own is None else instance_of(self._own)
        return IBMConnection, (self.name, replace(self.settings, instance=instance))

    @cached_property
    def service(self) -> Service:
        """The account of the caller's backend, or else the saved one."""
        return Service.from_saved_account() if self._own is None else Service(self._own.service)

    def device(self) -> Any:
        """Return the device, which for a named run is the one that the run began on."""
        return self._backend(None)

    def describe(self) -> str:
        """Return the device with the instance and the plan that it is billed to."""
        backend = self.device()
        return f"{backend.name}, billed to {self.service.instance(instance_of(backend))}"

    def pricing_executor(self) -> DeviceExecutor:
        """Return an executor that can price, and cannot submit."""
        backend = self.device()
        target = self.service.ask("load the device", lambda: backend.target)
        mitigation = self.mitigation.on(backend)
        return DeviceExecutor(target, mitigation, keep_layers=self.settings.keep_layers)

    def calls_of_the_run(self) -> list[Call]:
        """Return the journal's calls that share this connection's name for a run."""
        return self.journal.calls(run=self.settings.run)

    @contextmanager
    def whole_run(self) -> Iterator[Sender]:
        """Yield one sender for all the calls of the named run, and keep other processes out."""
        with self.journal.lock(f"run {self.settings.run}"):
            yield self._sender(self.device(), self.calls_of_the_run)

    @contextmanager
    def call(
        self, request: Request, rng: np.random.Generator, share: Share
    ) -> Iterator[tuple[Engine, np.random.Generator]]:
        """Own the request's call in the journal, and mark it as returned if nothing is raised."""
        settings = self.settings
        place = [self.name, self.mitigation.key, settings.keep_layers, settings.run, share.scope]
        key, seed = key_of(request, place), int(rng.integers(2**63))
        new = Call(key, settings.run, summary_of(request), self.name, seed)
        keys = [key, *earlier_keys(request, place)]
        self._check_can_replay(new, keys, request.task.ir)
        with self.journal.owning(new, keys) as call:
            sender = share.sender or self._sender(self._backend(call), lambda: [call])
            executor = IBMExecutor(
                sender, call, keep_layers=settings.keep_layers, wait=share.wait, pool=share.pool
            )
            yield (
                JournalledEngine(request.task, executor, request.shots),
                np.random.default_rng(call.seed),
            )
            # A shorter fit leaves the later steps of an interrupted one for that to come back to.
            call.returned = not self.journal.holding(call, executor.step)
            self.journal.save(call)

    def _check_can_replay(self, new: Call, keys: list[str], ir: CircuitIR) -> None:
        """Refuse a call that may be in the journal already, unless its circuit was found there."""
        if any(self.journal.calls(key=key) for key in keys):
            self._known_circuits.add(ir.digest())
        elif ir.digest() not in self._known_circuits:
            check_not_paid_for(self.journal, new, ir)

    def _sender(self, backend: Any, calls: Callable[[], list[Call]]) -> Sender:
        jobs = Jobs(self.service, self.journal)
        instance = self.service.instance(instance_of(backend))
        self.service.api(instance.crn)  # From here on, the client does not repeat a submission.

        def spent(asks: bool) -> float:
            for call in calls() if asks else ():
                for job in self.journal.jobs(call=call.id):
                    if job.unanswered or (job.used is None and job.job_id and not job.is_open):
                        jobs.update(job)
            return self.journal.spent(calls())

        seconds = self.settings.max_qpu_seconds
        unasked = None if seconds or instance.is_free else str(instance)
        budget = Budget(seconds or FREE_BUDGET, spent, unasked)
        return Sender(
            backend, self.mitigation.on(backend), jobs, budget, partial(self._mode, backend)
        )

    def _backend(self, call: Call | None) -> Any:
        """Return the device of a call's earlier try, or of its run, on an instance it may use."""
        if self._own is not None:
            return self._own
        allowed = {None, *(own.crn for own in self.service.allowed(self.settings.instance))}
        earlier = [] if call is None else [call]
        if self.settings.run is not None:
            in_run = self.journal.calls(run=self.settings.run, backend=self.name)
            earlier += [other for other in in_run if other.instance in allowed]
        began = next((other for other in earlier if other.device), None)
        name, instance = self.name, self.settings.instance
        if began is not None and began.device is not None:
            name = began.device
            if began.instance is not None and began.instance in allowed:
                instance = began.instance
        place = name, instance
        if place not in self._backends:
            try:
                self._backends[place] = self.service.backend(*place)
            except InputError as error:
                if began is None:
                    raise
                raise InputError(
                    f"This work began on {name}. {error} `liegen jobs show` has its results so "
                    "far, and a new name as run= begins anew."
                ) from None
        return self._backends[place]

    @contextmanager
    def _mode(self, backend: Any) -> Iterator[Any]:
        """Yield what some jobs are submitted to. A batch expires, so each is closed at once."""
        from qiskit_ibm_runtime import Batch

        if self.own_mode is not None or self.settings.mode == "job":
            yield self.own_mode or held_to_its_instance(backend)
            return
        batch = self.service.ask("open a batch", lambda: Batch(backend))
        try:
            yield batch
        finally:  # Its jobs still run. If this fails, it costs nothing and closes by itself.
            with suppress(RequestError):
                self.service.once("close the batch", batch.close)
