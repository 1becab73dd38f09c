"""The life of one job: sent, found again by its tag, awaited, stored, and billed."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from qiskit_liegen.devices.ibm import service as timing
from qiskit_liegen.devices.ibm.journal import (
    CANCELLED,
    DONE,
    FAILED,
    LOST,
    RECORDED,
    SUBMITTED,
    UNSENT,
    CallStep,
    Job,
    Journal,
)
from qiskit_liegen.devices.ibm.results import read_result
from qiskit_liegen.devices.ibm.service import RequestError, Service, scrubbed
from qiskit_liegen.devices.prices.budget import Budget
from qiskit_liegen.support.errors import BackendError
from qiskit_liegen.support.saving import write_whole

logger = logging.getLogger("qiskit_liegen")

SUBMISSIONS_IN_A_WINDOW = 5
WINDOW_SECONDS = 63.0
"""IBM takes five submissions a minute. The rest allows for the time that one is under way."""

LISTED_WITHIN_SECONDS = 900.0
"""A submission whose job is not listed after so long is taken never to have arrived."""

_BEST_FIRST = ("COMPLETED", "RUNNING", "QUEUED")
_ENDED = ("COMPLETED", "FAILED", "CANCELLED")
_RAN_TOO_LONG = 1305
"""IBM's reason code for a job that reached its time limit."""

_UNKNOWN_POLLS = 5
"""An unknown state may be a passing one. After so many in a row, waiting could be endless."""

_SHORTEST_POLL = 0.2
_LONGEST_POLL = 30.0
"""Between these seconds, the pause grows by a tenth of the wait so far, so long queues cost few
requests."""

TIMED_OUT = "timed out"
KEPT = "The journal keeps the jobs so far, and the same call goes on from there."
_UNKNOWN_JOB = "Use the account that sent it, or give it up with `liegen jobs cancel`."

T = TypeVar("T")
Remote: TypeAlias = dict[str, Any]
"""IBM's description of a job."""


class Jobs:
    """Keeps the journal in step with IBM's service."""

    def __init__(self, service: Service, journal: Journal) -> None:
        self.service, self.journal = service, journal

    def submit(
        self, job: Job, holds: Sequence[CallStep], send: Callable[[], Any], budget: Budget
    ) -> None:
        """Record a job and send it.

        After an unclear reply it is looked for by its tag. It is sent again only if it is not
        found, and if the budget would cover both should the first turn up after all.
        """
        for tried, wait in enumerate((*timing.RETRY_WAITS, None)):
            self._wait_for_a_turn()
            job.state, job.sent = RECORDED, time.time()
            self.journal.save(job, () if tried else holds)
            try:  # With no time limit, since an abandoned submission could still arrive.
                job.job_id = self.service.once("submit a job", send, math.inf).job_id()
            except RequestError as error:
                failure = error
            else:
                self._set(job, SUBMITTED)
                return
            if failure.status != 429 and self._turns_up(job, patiently=failure.is_unclear):
                return
            job.unanswered += failure.is_unclear
            self._set(job, UNSENT, str(failure))
            if wait is None or not failure.may_pass:
                break
            budget.require(job.reserved)
            time.sleep(WINDOW_SECONDS / 2 if failure.status == 429 else wait)
        raise RequestError(f"{failure} {KEPT}", failure.status)

    def attach(self, job: Job) -> bool:
        """Find the job on IBM's side, and return whether it is there. Duplicates are dealt with."""
        found = self._tagged(job)
        if job.job_id and job.job_id not in found:  # A new job may not be listed yet.
            found[job.job_id] = self._describe(job)
        if not found or (job.state == UNSENT and self.journal.was_made_up_for(job)):
            self._note_duplicates(job, found)
            return False
        if job.job_id is None:
            job.job_id = min(found, key=lambda name: _rank(found[name]))
            job.unanswered -= job.state == UNSENT and job.unanswered > 0
        self._set(job, SUBMITTED)
        self._note_duplicates(job, found)
        return True

    def settle(self, job: Job, *, wait: bool) -> None:
        """Store the outcome of an open job, if it has one or once it has."""
        if job.job_id is None and not self.attach(job):
            job.unanswered += 1  # Its submission was interrupted, and may be under way.
            self._set(job, UNSENT)
            return
        start, unknown = time.monotonic(), 0
        while (state := _state(remote := self._describe(job))) not in _ENDED:
            unknown = 0 if state in _BEST_FIRST else unknown + 1
            if unknown >= _UNKNOWN_POLLS:
                shown = scrubbed(state)
                raise BackendError(f"Job {job.job_id} is in the unknown state {shown!r}. {KEPT}")
            if not wait:
                return
            waited = 0 if unknown else time.monotonic() - start
            time.sleep(min(_LONGEST_POLL, _SHORTEST_POLL + waited / 10))
        if state == "COMPLETED":
            self.store_result(job)
        else:
            self._set(job, *_ending(job, remote))
        self.update(job)

    def update(self, job: Job) -> None:
        """Ask what an ended job was billed, and look for duplicates, unless a fault stops it."""
        with suppress(RequestError):
            if job.job_id and job.used is None and not job.is_open:
                job.used = self._used(job)
                self.journal.save(job)
            if job.duplicate_of is None:
                is_overdue = time.time() - job.sent > LISTED_WITHIN_SECONDS
                if job.state == UNSENT:
                    self.attach(job)
                else:
                    self._note_duplicates(job, self._tagged(job))
                if job.unanswered and is_overdue:
                    job.unanswered = 0
                    self.journal.save(job)

    def store_result(self, job: Job) -> None:
        """Keep IBM's reply, which may be given only once, on disk, and then journal its numbers."""
        file = self.journal.reply_file(job)
        with self.journal.lock(job.tag):
            (stored,) = self.journal.jobs(tag=job.tag)
            if stored.state == DONE:  # By another process.
                job.state, job.result, job.used = DONE, stored.result, stored.used
                return
            if not file.exists() and not self._download(job, file):
                self._set(job, LOST, "finished, but IBM no longer has its result")
                return
            try:
                job.result = read_result(file.read_text(encoding="utf-8"), job.pubs)
            except Exception as error:  # The decoders have many kinds.
                raise BackendError(
                    f"The result of job {job.job_id} cannot be read ({scrubbed(repr(error))}). It "
                    f"is kept as {file}; `liegen jobs cancel {job.job_id}` gives it up."
                ) from None
            self._set(job, DONE)
            file.unlink()

    def cancel(self, job: Job) -> None:
        """Cancel an open job. One that has finished meanwhile is stored instead, or given up."""
        try:
            if job.job_id or self.attach(job):
                self._cancel(job)
            self.settle(job, wait=False)
        except RequestError as error:
            if error.status != 404:
                raise
            self._set(job, CANCELLED, "was given up, since IBM does not know it")
        except BackendError:
            if not self.journal.reply_file(job).exists():
                raise
            self._set(job, LOST, "was given up, since its result cannot be read")

    def _wait_for_a_turn(self) -> None:
        wait = self.journal.next_submission(SUBMISSIONS_IN_A_WINDOW, WINDOW_SECONDS) - time.time()
        if wait > 1:
            logger.info("Waiting %.0f s, since IBM takes five jobs a minute.", wait)
        time.sleep(max(wait, 0))

    def _turns_up(self, job: Job, *, patiently: bool) -> bool:
        for wait in timing.RETRY_WAITS if patiently else (0,):
            time.sleep(wait)
            if self.attach(job):
                return True
        return False

    def _note_duplicates(self, job: Job, found: dict[str, Remote]) -> None:
        """Give each other job with this tag a row of its own, so that it counts, and cancel it."""
        for name, remote in found.items():
            if name == job.job_id or self.journal.jobs(job_id=name):
                continue
            fresh: dict[str, Any] = {
                "state": SUBMITTED,
                "result": None,
                "error": None,
                "used": None,
            }
            twin = replace(job, tag=f"{job.tag}-{name}", job_id=name, unanswered=0, **fresh)
            twin.duplicate_of = job.tag
            job.unanswered = max(job.unanswered - 1, 0)
            self.journal.save(twin)
            self.journal.save(job)
            is_live = _state(remote) not in _ENDED
            fate = "is being cancelled" if is_live else "has already ended"
            logger.warning(
                "Job %s is a duplicate, and %s. It counts against the budget.", name, fate
            )
            with suppress(BackendError):  # It stays open, and `liegen jobs` shows it.
                self.cancel(twin)

    def _tagged(self, job: Job) -> dict[str, Remote]:
        """Return the jobs with this tag. A record of version 1 does not name its instance."""
        known = [job.instance] if job.instance else [own.crn for own in self.service.instances]
        for crn in known:
            request = partial(self._list, crn, job.tag)
            if listed := self._ask("look for", job, request):
                job.instance = crn
                return {remote["id"]: remote for remote in listed}
        return {}

    def _list(self, crn: str, tag: str) -> list[Remote]:
        return list(self.service.api(crn).jobs_get(limit=50, job_tags=[tag])["jobs"])

    def _api(self, job: Job) -> Any:
        if job.instance is None:
            self._tagged(job)
        return self.service.api(job.instance or self.service.client.active_instance())

    def _describe(self, job: Job) -> Remote:
        remote: Remote = self._ask("follow", job, lambda: self._api(job).job_get(job.job_id))
        return remote

    def _cancel(self, job: Job) -> None:
        if _state(self._describe(job)) in _ENDED:
            return
        try:
            self._ask("cancel", job, lambda: self._api(job).job_cancel(job.job_id))
        except RequestError as error:
            if error.status != 409:  # It has just ended.
                raise

    def _download(self, job: Job, file: Path) -> bool:
        """Return whether IBM still had the result."""

        def keep() -> None:  # It also runs to its end if the wait for it is given up.
            if reply := self._api(job).job_results(job.job_id):
                write_whole(file, reply.encode())

        file.parent.mkdir(exist_ok=True)
        for wait in (0, *timing.RETRY_WAITS):
            time.sleep(wait)
            try:
                self._ask("download", job, keep, timing.DOWNLOAD_SECONDS)
            except RequestError as error:
                if error.status not in (404, 410):
                    raise
            if file.exists():
                return True
        return False

    def _used(self, job: Job) -> float | None:
        api = self._api(job)
        usage = self.service.once("read a bill", partial(api.job_metadata, job.job_id)).get("usage")
        if not usage or usage.get("status", "pending") == "pending":
            return None
        # A job's metrics are seconds of QPU time. Its resource units have no fixed rate to those.
        seconds: list[Any] = [
            (own.get("metric") or {}).get("value") for own in usage.get("details") or ()
        ]
        if seconds and None not in seconds:
            return float(sum(seconds))
        charged = usage.get("qpu_charge_time_seconds")
        return None if charged is None else float(charged)

    def _ask(
        self, verb: str, job: Job, request: Callable[[], T], seconds: float | None = None
    ) -> T:
        try:
            return self.service.ask(f"{verb} job {job.job_id or job.tag}", request, seconds)
        except RequestError as error:
            advice = _UNKNOWN_JOB if error.status == 404 else KEPT
            raise RequestError(
                f"{str(error).removesuffix(' ' + advice)} {advice}", error.status
            ) from None

    def _set(self, job: Job, state: str, error: str | None = None) -> None:
        job.state, job.error = state, error
        self.journal.save(job)


def _state(remote: Remote) -> str:
    """Return the state's first word: IBM also writes "Cancelled - Ran too long"."""
    return str(remote["state"]["status"]).upper().partition(" - ")[0]


def _rank(remote: Remote) -> int:
    """Return the place of a job's state in `_BEST_FIRST`. Any other state comes last."""
    return (*_BEST_FIRST, _state(remote)).index(_state(remote))


def _ending(job: Job, remote: Remote) -> tuple[str, str]:
    """Return the journal's state and the reason, for a job that gave no result."""
    state = remote["state"]
    code = state.get("reasonCode") or state.get("reason_code")
    if code == _RAN_TOO_LONG or "too long" in state["status"]:
        return (
            FAILED,
            f"{TIMED_OUT} after its {job.reserved} s, so the next try allows for twice that",
        )
    if _state(remote) == "CANCELLED":
        return CANCELLED, "was cancelled"
    return FAILED, f"failed ({scrubbed(str(state.get('reason')))})"
