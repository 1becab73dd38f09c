"""The job journal: every job is recorded before it is sent, and every result when it arrives.

A call is one request by a user. The process that runs it holds a file lock, which the system frees
when the process dies; so a call that is neither returned nor locked was interrupted.
"""

import hashlib
import json
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, astuple, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NotRequired, TypedDict
from uuid import uuid4

from filelock import FileLock, Timeout
from platformdirs import user_data_path

from qiskit_liegen.devices.prices.budget import reservation
from qiskit_liegen.support.errors import BackendError, InputError

FORMAT_VERSION = 3
RECORDED = "recorded"
SUBMITTED = "submitted"
DONE = "done"
FAILED = "failed"
CANCELLED = "cancelled"
UNSENT = "unsent"
LOST = "lost"

_VERSION_1 = (
    """CREATE TABLE calls (id TEXT PRIMARY KEY, key TEXT NOT NULL, run TEXT, summary TEXT NOT NULL,
       backend TEXT NOT NULL, seed INTEGER NOT NULL, created TEXT NOT NULL, device TEXT,
       layouts TEXT NOT NULL, returned INTEGER NOT NULL)""",
    """CREATE TABLE jobs (tag TEXT PRIMARY KEY, call TEXT NOT NULL REFERENCES calls, step INTEGER
       NOT NULL, checksum REAL NOT NULL, device TEXT NOT NULL, shots INTEGER NOT NULL, estimated
       REAL NOT NULL, reserved INTEGER NOT NULL, pubs TEXT NOT NULL, created TEXT NOT NULL, state
       TEXT NOT NULL, job_id TEXT, result TEXT NOT NULL, error TEXT)""",
    "CREATE INDEX calls_by_key ON calls (key)",
    "CREATE INDEX jobs_by_call ON jobs (call, step)",
)
_VERSION_2 = (
    "ALTER TABLE calls ADD instance TEXT",
    "ALTER TABLE calls ADD version INTEGER NOT NULL DEFAULT 1",
    "ALTER TABLE jobs ADD instance TEXT",
    "ALTER TABLE jobs ADD used REAL",
    "ALTER TABLE jobs ADD unanswered INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE jobs ADD sent REAL NOT NULL DEFAULT 0",
    "ALTER TABLE jobs ADD duplicate_of TEXT",
    """CREATE TABLE holds (tag TEXT NOT NULL REFERENCES jobs, call TEXT NOT NULL REFERENCES calls,
       step INTEGER NOT NULL, checksum REAL NOT NULL, PRIMARY KEY (call, step, tag))""",
    "INSERT INTO holds SELECT tag, call, step, checksum FROM jobs",
    "CREATE TABLE submissions (time REAL NOT NULL)",
)
_VERSION_3 = (
    """CREATE TABLE results (call TEXT NOT NULL REFERENCES calls, number INTEGER NOT NULL, checksum
       REAL NOT NULL, next_step INTEGER NOT NULL, numbers TEXT NOT NULL, shots INTEGER NOT NULL,
       circuits INTEGER NOT NULL, PRIMARY KEY (call, number))""",
)
_MIGRATIONS = (_VERSION_1, _VERSION_2, _VERSION_3)
"""What makes each version of the one before. A new journal goes through them all."""

_JSON_COLUMNS = ("layouts", "pubs", "result", "numbers")

_BUSY_SECONDS = 60
"""How long to wait for another process's transaction before giving up."""


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@dataclass
class Call:
    """A request, with what was resolved for it: the seed, the device, its instance and the qubits.

    Attributes:
        version: The journal's version when the call began, which decides the form of its key.
    """

    key: str
    run: str | None
    summary: str
    backend: str
    seed: int
    id: str = field(default_factory=lambda: uuid4().hex)
    created: str = field(default_factory=_now)
    device: str | None = None
    layouts: list[list[int]] = field(default_factory=list)
    returned: bool = False
    instance: str | None = None
    version: int = FORMAT_VERSION


@dataclass(frozen=True)
class CallStep:
    """One step of a call, with a checksum of its plan."""

    call: str
    step: int
    checksum: float


@dataclass(frozen=True)
class Result:
    """What one evaluation of a call returned.

    Attributes:
        number: Its place among the call's evaluations.
        checksum: Of its rows and shots.
        next_step: The step that follows those whose jobs it took.
        numbers: The values, their standard errors, and whether each is exact.
    """

    call: str
    number: int
    checksum: float
    next_step: int
    numbers: list[list[float]]
    shots: int
    circuits: int


class PubRecord(TypedDict):
    """Some rows of a job, in one basis, and all that reading one output from them takes.

    It is stored as JSON. Records of version 1 lack `call`, `share` and `slowdown`, which then are
    the job's call, 1 and 1. Up to version 2 each record is a whole pub for the only output, with a
    row for each run, and its bases may be grouped in another way than today's.

    Attributes:
        call: The ID of the call that the runs belong to. Several calls can share a job.
        batch: The index of the batch in the call's step.
        basis: The index of the measured basis among those of the batch.
        output: The index of the output among those of the batch.
        pub: The index of the pub in the job.
        start: The first of the pub's rows that it holds.
        runs: The index in the batch of each run.
        repeats: The consecutive rows that each run has.
        share: One row's shots, over those of a run in the average basis.
        terms: Each term's qubits on the device, and its coefficient. JSON makes each pair a list.
            Bitstrings from the Sampler have none.
        shots: The shots of one row, at all the noise factors.
        extrapolation: The weight of each noise factor in the value at zero noise.
        scale_error: Up to version 2, the relative error that the readout calibration gives.
        slowdown: How many times longer than the estimate the job was taken to be.
    """

    call: NotRequired[str]
    batch: int
    basis: int
    output: NotRequired[int]
    pub: NotRequired[int]
    start: NotRequired[int]
    runs: list[int]
    repeats: NotRequired[list[int]]
    share: NotRequired[float]
    terms: list[tuple[list[int], float]]
    shots: int
    extrapolation: list[float]
    scale_error: NotRequired[float]
    slowdown: NotRequired[int]


class PubValues(TypedDict, total=False):
    """The result of a `PubRecord`, for each of its runs.

    Attributes:
        errors: The values' standard errors from their own shots.
        calibration: By qubit, how far one standard deviation of its calibration moves the values.
        counts: From the Sampler, how often each bitstring came up.
    """

    values: list[float]
    errors: list[float]
    calibration: dict[str, list[float]]
    counts: list[dict[str, int]]


@dataclass
class Job:
    """A job. `pubs` says which runs it holds and how to read its result.

    Attributes:
        call: With `step` and `checksum`, the first of the steps that it holds runs of.
        reserved: Its time limit, in seconds.
        used: The seconds that IBM reports as billed, once it has.
        unanswered: Submissions without a clear reply, whose jobs could still turn up.
        sent: When it was last submitted, in seconds since 1970.
        duplicate_of: For a second job with the same runs, the tag that both were sent with.
    """

    call: str
    step: int
    checksum: float
    device: str
    shots: int
    estimated: float
    reserved: int
    pubs: list[PubRecord]
    tag: str = field(default_factory=lambda: f"liegen-{uuid4().hex[:20]}")
    created: str = field(default_factory=_now)
    state: str = RECORDED
    job_id: str | None = None
    result: list[PubValues] | None = None
    error: str | None = None
    instance: str | None = None
    used: float | None = None
    unanswered: int = 0
    sent: float = 0.0
    duplicate_of: str | None = None

    @property
    def is_open(self) -> bool:
        """Whether the job may be waiting or running."""
        return self.state in (RECORDED, SUBMITTED)


class Journal:
    """The SQLite file in `LIEGEN_HOME`, or else in the user's data folder."""

    def __init__(self) -> None:
        self.folder = Path(
            os.environ.get("LIEGEN_HOME") or user_data_path("qiskit-liegen")
        ).expanduser()
        self.path = self.folder / "journal.sqlite"

    @contextmanager
    def owning(self, new: Call, keys: Sequence[str]) -> Iterator[Call]:
        """Yield the interrupted or named call with one of these keys, or else `new`."""
        with self._transaction() as database:
            query = "SELECT id FROM calls WHERE key = ? AND (run IS NOT NULL OR NOT returned)"
            earlier = [row["id"] for key in keys for row in database.execute(query, [key])]
            # A locked call is live in another process, and only a named run may share that one.
            for name in [*earlier, new.id]:
                lock = FileLock(self.folder / "locks" / name)
                if _try_to_lock(lock) or new.run is not None:
                    break
            if name == new.id:
                _save(database, new)
        if not lock.is_locked:  # A named call is shared, so wait for its owner and then replay it.
            lock.acquire()
        try:
            yield self.calls(id=name)[0]
        finally:
            lock.release()

    def lock(self, name: str) -> FileLock:
        """Return a lock that all processes share."""
        self.calls(id="")  # It makes the folder, or says why it cannot.
        return FileLock(self.folder / "locks" / hashlib.sha256(name.encode()).hexdigest()[:32])

    def save(self, record: Call | Job | Result, holds: Sequence[CallStep] = ()) -> None:
        """Write a record to disk, and for a new job the steps that it holds runs of."""
        with self._transaction() as database:
            _save(database, record)
            if isinstance(record, Job):
                rows = [(record.tag, *astuple(step)) for step in holds]
                database.executemany("INSERT INTO holds VALUES (?, ?, ?, ?)", rows)

    def holding(self, call: Call, step: int) -> list[tuple[Job, float]]:
        """Return the jobs with runs of a step, oldest first, each with the step's checksum."""
        with self._transaction() as database:
            query = "SELECT tag, checksum FROM holds WHERE call = ? AND step = ? ORDER BY rowid"
            found = database.execute(query, [call.id, step]).fetchall()
        return [(self.jobs(tag=tag)[0], checksum) for tag, checksum in found]

    def was_made_up_for(self, job: Job) -> bool:
        """Return whether a later try has sent jobs for one of the job's steps."""
        query = f"""SELECT 1 FROM holds AS own JOIN holds AS other USING (call, step)
            JOIN jobs ON jobs.tag = other.tag WHERE own.tag = ? AND other.rowid > own.rowid
            AND state IN ('{RECORDED}', '{SUBMITTED}', '{DONE}') AND sent > ?"""
        with self._transaction() as database:
            return database.execute(query, [job.tag, job.sent]).fetchone() is not None

    def spent(self, calls: Sequence[Call]) -> float:
        """Return the most that IBM can bill for these calls' jobs, whatever has become of them."""
        billed = f"CASE WHEN state = '{UNSENT}' THEN 0 ELSE COALESCE(used, reserved) END"
        may_turn_up = "unanswered * reserved"
        query = f"SELECT TOTAL({billed} + {may_turn_up}) FROM jobs WHERE call = ?"
        with self._transaction() as database:
            return sum(database.execute(query, [call.id]).fetchone()[0] for call in calls)

    def next_submission(self, most: int, window: float) -> float:
        """Book the next time at which at most so many submissions lie within a window."""
        with self._transaction() as database:
            now = time.time()
            database.execute("DELETE FROM submissions WHERE time < ?", [now - window])
            query = "SELECT time FROM submissions ORDER BY time DESC LIMIT 1 OFFSET ?"
            earlier = database.execute(query, [most - 1]).fetchone()
            booked = now if earlier is None else earlier[0] + window
            database.execute("INSERT INTO submissions VALUES (?)", [booked])
        return booked

    def reply_file(self, job: Job) -> Path:
        """Return where IBM's reply is kept until its numbers are in the journal."""
        return self.folder / "replies" / f"{job.tag}.json"

    def calls(self, **where: Any) -> list[Call]:
        """Return the calls with these values, oldest first."""
        return [Call(**row) for row in self._select("calls", where)]

    def jobs(self, **where: Any) -> list[Job]:
        """Return the jobs with these values, oldest first."""
        return [Job(**row) for row in self._select("jobs", where)]

    def results(self, **where: Any) -> list[Result]:
        """Return the results with these values, oldest first."""
        return [Result(**row) for row in self._select("results", where)]

    def covered(self, calls: Sequence[Call]) -> int:
        """Return the part of these calls' price that their open and finished jobs stand for."""
        query = (
            "SELECT tag, estimated FROM holds JOIN jobs USING (tag) WHERE holds.call = ? "
            f"AND state IN ('{RECORDED}', '{SUBMITTED}', '{DONE}')"
        )
        with self._transaction() as database:
            jobs = dict(tuple(row) for call in calls for row in database.execute(query, [call.id]))
        return sum(map(reservation, jobs.values()))

    def find(self, name: str) -> Job:
        """Return the job with this tag or IBM job ID."""
        if found := self.jobs(job_id=name) or self.jobs(tag=name):
            return found[0]
        raise InputError(f"The journal has no job {name!r}; `liegen jobs` lists them.")

    def _select(self, table: str, where: dict[str, Any]) -> list[dict[str, Any]]:
        condition = " AND ".join(["1", *(f"{column} = ?" for column in where)])
        with self._transaction() as database:
            rows = database.execute(
                f"SELECT * FROM {table} WHERE {condition} ORDER BY rowid", list(where.values())
            )
            return [
                {k: json.loads(v) if k in _JSON_COLUMNS else v for k, v in dict(row).items()}
                for row in rows
            ]

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            (self.folder / "locks").mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=_BUSY_SECONDS)) as database, database:
                database.row_factory = sqlite3.Row
                database.execute("BEGIN IMMEDIATE")
                self._check_format(database)
                yield database
        except (sqlite3.Error, OSError) as error:
            raise BackendError(
                f"The job journal {self.path} cannot be used ({error}); set LIEGEN_HOME to a "
                "folder that can be written."
            ) from None

    def _check_format(self, database: sqlite3.Connection) -> None:
        version = database.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT_VERSION:
            raise BackendError(f"{self.path} was written by a newer qiskit-liegen; upgrade it.")
        for reached, statements in enumerate(_MIGRATIONS[version:], version + 1):
            for statement in (*statements, f"PRAGMA user_version = {reached}"):
                database.execute(statement)


def _try_to_lock(lock: Any) -> bool:
    try:
        lock.acquire(timeout=0)
    except Timeout:
        return False
    return True


_TABLES = {Call: ("calls", "id"), Job: ("jobs", "tag"), Result: ("results", "call, number")}
"""For each kind of record, its table and that table's key."""


def _save(database: sqlite3.Connection, record: Call | Job | Result) -> None:
    table, key = _TABLES[type(record)]
    row = {k: json.dumps(v) if k in _JSON_COLUMNS else v for k, v in asdict(record).items()}
    updates = ", ".join(f"{column} = :{column}" for column in row)
    # Another process may have stored a job's result meanwhile, and that is never taken back.
    unless = f" WHERE state != '{DONE}' OR :state = '{DONE}'" if table == "jobs" else ""
    database.execute(
        f"INSERT INTO {table} ({', '.join(row)}) VALUES (:{', :'.join(row)}) "
        f"ON CONFLICT ({key}) DO UPDATE SET {updates}{unless}",
        row,
    )
