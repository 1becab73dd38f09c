"""IBM's service, with a time limit on each request, safe retries, and errors without the token."""

import logging
import math
import re
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property, partial
from threading import Thread
from typing import Any, TypeVar

from qiskit_liegen.devices.ibm.client import api_of, instance_of, saved_preferences
from qiskit_liegen.support.errors import BackendError, BudgetError, InputError, LiegenError

T = TypeVar("T")

RETRY_WAITS = (1.0, 2.0, 4.0, 8.0)
"""The seconds before each new try. They double, to give a busy service time."""

REQUEST_SECONDS = 120.0
DOWNLOAD_SECONDS = 1800.0
"""When a request, or the download of a result, is given up. The client's reads never time out."""

_LONGEST_MESSAGE = 600
"""The characters of IBM's text that an error quotes."""

_tokens: set[str] = set()


@dataclass(frozen=True)
class Instance:
    """One of the account's instances, which is what a job is billed to."""

    crn: str
    name: str
    plan: str
    is_free: bool
    tags: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"the instance {scrubbed(self.name)!r} ({scrubbed(self.plan)} plan)"


class RequestError(BackendError):
    """A request failed. `status` is the HTTP status, or None if no clear reply came."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_unclear(self) -> bool:
        """Whether IBM may have acted on the request all the same."""
        return self.status is None or self.status >= 500

    @property
    def may_pass(self) -> bool:
        """Whether the same request could succeed later."""
        return self.is_unclear or self.status == 429


class Service:
    """A logged-in `QiskitRuntimeService`."""

    def __init__(self, client: Any) -> None:
        self.client = client
        # The client logs the replies to failed requests.
        token = (client.active_account() or {}).get("token")
        if token not in _tokens and token:
            _tokens.add(token)
            logging.getLogger(type(client).__module__).addFilter(_hide_tokens)

    @classmethod
    def from_saved_account(cls) -> "Service":
        """Log in. The client's own messages are not repeated, since some quote the token."""
        from qiskit_ibm_runtime import QiskitRuntimeService
        from qiskit_ibm_runtime.accounts import AccountNotFoundError

        for wait in (*RETRY_WAITS, 0):
            try:
                return cls(_within(REQUEST_SECONDS, QiskitRuntimeService))
            except AccountNotFoundError:
                problem = "No IBM Quantum account is saved; save one"
                break
            except Exception as error:
                status = _status(error)
                problem = (
                    f"Could not log in to IBM Quantum ({status or type(error).__name__}); check "
                    "the connection, or save a valid API key and instance"
                )
            if not status or not RequestError("", status).may_pass:
                break
            time.sleep(wait)
        raise BackendError(f"{problem} with QiskitRuntimeService.save_account(token=...).")

    @cached_property
    def instances(self) -> list[Instance]:
        """All of the account's instances."""
        return [
            Instance(
                own["crn"],
                own["name"],
                own["plan"],
                own["pricing_type"] in ("free", "trial"),
                tuple(own.get("tags") or ()),
            )
            for own in self.ask("list the instances", self.client.instances)
        ]

    def instance(self, name: str) -> Instance:
        """Return the instance with this name or CRN."""
        found = [instance for instance in self.instances if name in (instance.crn, instance.name)]
        if len(found) != 1:
            problem = "several instances" if found else "no instance"
            known = "; ".join(map(str, self.instances))
            raise InputError(
                f"The account has {problem} {name!r}; give a name or CRN from: {known}."
            )
        return found[0]

    def api(self, crn: str) -> Any:
        """Return the client's REST layer for an instance."""
        if crn not in {instance.crn for instance in self.instances}:
            raise RequestError("The job's instance is not in this account.", 404)
        return api_of(self.client, crn)

    def allowed(self, instance: str | None) -> list[Instance]:
        """Return the instance that the caller or the saved account names, or else the free ones.

        Those are limited to the account's saved region, plans and tags, as the client's are.
        """
        named = instance or (self.client.active_account() or {}).get("instance")
        if named:
            return [self.instance(named)]
        region, plans, tags = saved_preferences(self.client)
        return [
            own
            for own in self.instances
            if own.is_free and (region or "") in own.crn and set(tags) <= set(own.tags)
            if not plans or own.plan in plans
        ]

    def backend(self, name: str, instance: str | None) -> Any:
        """Return a device by name, or the least busy one. A paid instance must have been named."""
        allowed = self.allowed(instance)
        offered = [(device, own) for own in allowed for device in self._devices(own)]
        if name == "least_busy":
            chosen = [pair for pair in offered if pair[0]["status"]["name"] == "online"]
        else:
            chosen = [pair for pair in offered if pair[0]["name"] == name]
        for device, own in sorted(chosen, key=lambda pair: pair[0]["queue_length"]):
            load = partial(self.client.backends, device["name"], instance=own.crn)
            # The client leaves out a device whose description fails to load, so look again.
            for wait in (0, *RETRY_WAITS):
                time.sleep(wait)
                for found in self.ask("load the device", load):
                    if instance_of(found) == own.crn:
                        return found
        if chosen:
            raise BackendError(f"IBM did not send the description of {name}; try again later.")
        problem = "No device is online" if name == "least_busy" else f"Unknown backend {name!r}"
        names = ", ".join(dict.fromkeys(device["name"] for device, _ in offered)) or "none"
        tried = (
            allowed[0]
            if len(allowed) == 1
            else "the free instances that the account's settings allow"
        )
        others = "; ".join(str(own) for own in self.instances if own not in allowed)
        raise InputError(
            f"{problem}; {tried} can reach: {names}."
            + (f" To use another, name it as instance=: {others}." if others else "")
        )

    def _devices(self, instance: Instance) -> list[dict[str, Any]]:
        listed = self.ask("list the devices", self.api(instance.crn).list_backends)
        return [device for device in listed if device.get("class") != "mock"]

    def check_quota(self, crn: str, seconds: float) -> None:
        """Refuse work that the plan has no time left for, since IBM would queue it for weeks."""
        left = _seconds_left(self.ask("read the account's usage", self.api(crn).cloud_usage))
        if left < seconds:
            raise BudgetError(
                f"The account's quota has {left:.3g} QPU seconds left, and this needs about "
                f"{seconds:.1f}; use fewer shots, or run again when the quota renews."
            )

    def ask(self, what: str, request: Callable[[], T], seconds: float | None = None) -> T:
        """Make a request that is safe to repeat."""
        for wait in RETRY_WAITS:
            try:
                return self.once(what, request, seconds)
            except RequestError as error:
                if not error.may_pass:
                    raise
            time.sleep(wait)
        return self.once(what, request, seconds)

    def once(self, what: str, request: Callable[[], T], seconds: float | None = None) -> T:
        """Make a request once."""
        try:
            return _within(seconds or REQUEST_SECONDS, request)
        except LiegenError:
            raise
        except Exception as error:
            status, text = _status(error), scrubbed(f"{type(error).__name__}: {error}")
        cause = {
            None: "the connection was lost",
            401: "IBM did not accept the account's API key",
            429: "IBM is limiting requests (429)",
        }.get(status, f"IBM replied {status}" if status else "the client refused")
        raise RequestError(f"Could not {what}: {cause} ({text}).", status)


def _seconds_left(usage: dict[str, Any]) -> float:
    """Return what the instance's limit leaves. Its allocation only sets its place in the queue.

    Resource units have no fixed rate to seconds. So where a reply does not give the limit in both,
    all that is known is whether it is used up.
    """
    units, seconds = usage.get("usage_limit_ru"), usage.get("usage_limit_seconds")
    if usage.get("usage_limit_reached"):
        return 0.0
    if units:
        share_left = max(1 - (usage.get("usage_consumed_ru") or 0) / units, 0)
        return float(share_left and share_left * (seconds or math.inf))
    if seconds:
        return float(max(seconds - (usage.get("usage_consumed_seconds") or 0), 0))
    return math.inf


def scrubbed(text: str) -> str:
    """Return text from IBM on one short line, without credentials."""
    for token in _tokens:
        text = text.replace(token, "[hidden]")
    text = re.sub(r"(?i)\b(bearer|apikey) \S+|\beyJ[\w.-]+", "[hidden]", text)
    return " ".join(text.split())[:_LONGEST_MESSAGE]


def _hide_tokens(record: logging.LogRecord) -> bool:
    if any(token in record.getMessage() for token in _tokens):
        record.msg, record.args = scrubbed(record.getMessage()), ()
    return True


def _within(seconds: float, request: Callable[[], T]) -> T:
    """Run a request on a thread that can be abandoned, since the client's reads never time out."""
    if seconds == math.inf:
        return request()
    future: Future[T] = Future()

    def work() -> None:
        try:
            future.set_result(request())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=work, daemon=True).start()
    return future.result(seconds)


def _status(error: BaseException | None) -> int | None:
    """Return the HTTP status behind an error, None for a lost connection, and 0 for neither."""
    while error is not None:
        for name in ("response", "http_response"):
            if (response := getattr(error, name, None)) is not None:
                return int(response.status_code)
        if isinstance(error, OSError):  # Timeouts, and the errors of `requests`.
            return None
        error = error.__cause__ or error.__context__
    return 0
