"""Running an experiment's parts, and saving each as it finishes."""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from textwrap import fill
from threading import Thread
from typing import TypeAlias

import psutil
from joblib import Parallel, cpu_count, delayed
from threadpoolctl import threadpool_limits

from qiskit_liegen.devices.device import DEFAULT_SHOTS
from qiskit_liegen.devices.ibm.connection import IBMConnection, Share
from qiskit_liegen.devices.ibm.executor import Detached, JobEndedError
from qiskit_liegen.devices.ibm.sending import Pub
from qiskit_liegen.engines.cost import Cost
from qiskit_liegen.report.tables import Table, as_text
from qiskit_liegen.running.backends import Backend, RemoteBackend
from qiskit_liegen.studies.folder import ResultFolder
from qiskit_liegen.studies.pricing import price
from qiskit_liegen.studies.study import Study
from qiskit_liegen.support.errors import BackendError, InputError
from qiskit_liegen.support.process_state import HARMLESS_WARNINGS_HIDDEN, ONE_BLAS_THREAD
from qiskit_liegen.support.progress import progress_bar
from qiskit_liegen.support.threads import in_one_thread

_LOST_WORKER = (
    "A worker was killed, perhaps for lack of memory. The finished runs are saved; run the same "
    "command again, with fewer --workers if need be."
)

Confirm: TypeAlias = Callable[[Cost, str | None], None]
Finished: TypeAlias = Iterator[tuple[int, Table]]


def run_study(
    study: Study,
    folder: Path,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    detach: bool = False,
    confirm: Confirm = lambda cost, billed: None,
) -> Table | None:
    """Run what the folder does not hold yet, write the results, and return the table.

    Args:
        study: The specification.
        folder: Where the results go.
        workers: The number of local processes; by default one a core.
        scheduler: The address of a Dask scheduler, to use instead of local processes.
        detach: On IBM, submit what can be submitted, and return None if jobs are still open.
        confirm: On a device, gets the price and, if it is real, the device with the instance that
            is billed. It can raise to stop.
    """
    total = len(study.parts())
    backend = study.connect()
    with ResultFolder.locked(folder, study) as results:
        waiting = [index for index in range(total) if index not in results.finished]
        if waiting and not isinstance(backend, RemoteBackend) and backend.device() is not None:
            confirm(price(study, backend), None)
        if isinstance(backend, RemoteBackend):
            finished = _on_device(study, waiting, backend.connection, detach, confirm)
        elif scheduler is not None:
            finished = _on_cluster(study, waiting, scheduler)
        else:
            finished = _on_processes(study, waiting, workers or cpu_count())
        with progress_bar(folder.name, total) as report:
            for index, rows in finished:
                results.add(index, rows)
                report(len(results.finished), "")
        if len(results.finished) < total:
            return None
        results.complete()
        return results.table


def describe(study: Study, table: Table) -> str:
    """Return the short table and the conclusion."""
    rows, conclusion = study.summary(table)
    return f"{as_text(rows)}\n\n{fill(conclusion, 100)}"


def run_part(study: Study, index: int, backend: Backend | None = None) -> tuple[int, Table]:
    """Run one part, on one thread so that its result is the same on any worker."""
    with ONE_BLAS_THREAD, threadpool_limits(1, "openmp"):
        return index, study.run_part(study.parts()[index], backend or study.connect())


def _on_processes(study: Study, waiting: list[int], workers: int) -> Finished:
    pool = Parallel(min(workers, len(waiting) or 1), return_as="generator_unordered", batch_size=1)
    with HARMLESS_WARNINGS_HIDDEN:
        try:
            yield from pool(delayed(_in_worker)(study, index, os.getpid()) for index in waiting)
        except BrokenExecutor:
            raise BackendError(_LOST_WORKER) from None


def _in_worker(study: Study, index: int, parent: int) -> tuple[int, Table]:
    if os.getpid() != parent:
        _end_with(parent)
    return run_part(study, index)


@cache
def _end_with(parent: int) -> None:
    """End this process when another does, which cannot tidy up if it is killed."""
    watched = psutil.Process(parent)

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            while watched.is_running() and watched.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    Thread(target=watch, daemon=True).start()


def _on_cluster(study: Study, waiting: list[int], address: str) -> Finished:
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise InputError("--scheduler needs Dask; install this package with [cluster].") from None
    try:
        client = Client(address, set_as_default=False, timeout=15)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address!r} ({error}).") from None
    with client:
        futures = [client.submit(_on_one_core, study, index, pure=False) for index in waiting]
        for future in as_completed(futures, loop=client.loop):
            try:
                yield future.result()
            except KilledWorker:
                raise BackendError(_LOST_WORKER) from None


def _on_one_core(study: Study, index: int) -> tuple[int, Table]:
    """Run a part in one thread. Dask runs one on each core, and unlike joblib sets no limit."""
    with in_one_thread():
        return run_part(study, index)


def _on_device(
    study: Study, waiting: list[int], connection: IBMConnection, detach: bool, confirm: Confirm
) -> Finished:
    """Send every part's first circuits in shared jobs before waiting for any, within one budget."""
    if not waiting:
        return

    @cache
    def price_at(shots: int) -> Cost:
        if shots < 2:
            raise InputError("A run needs two shots.")
        return price(study.model_copy(update={"shots": shots}), RemoteBackend(connection))

    shots = study.shots or connection.mitigation.default_shots or DEFAULT_SHOTS
    left = list(waiting)
    errors = []
    with connection.whole_run() as sender:
        price_of_all = price_at(shots)
        if not connection.journal.covered(connection.calls_of_the_run()):
            sender.budget.check(price_at, shots, steps=getattr(study, "steps", 1))
            connection.service.check_quota(sender.instance, price_of_all.qpu_seconds)
        confirm(price_of_all, connection.describe())
        # The first round only submits. The second waits for the results.
        rounds = (False,) if detach else (False, True)
        for wait in rounds:
            pool: list[Pub] = []
            for index in list(left):
                share = Share(sender, f"part {index}", wait, None if wait else pool)
                try:
                    yield run_part(study, index, RemoteBackend(connection, share))
                except Detached:
                    continue
                except JobEndedError as error:  # The other parts are paid for, so collect them.
                    errors.append(error)
                left.remove(index)
            sender.send(pool)
    if errors:
        raise errors[0]
