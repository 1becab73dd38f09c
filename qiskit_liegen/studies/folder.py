"""The folder of an experiment's results, which holds finished runs from the moment they finish."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypedDict

from filelock import FileLock, Timeout

from qiskit_liegen.report.tables import Table, as_csv
from qiskit_liegen.studies.specification import as_specification
from qiskit_liegen.studies.study import Study
from qiskit_liegen.support.errors import InputError
from qiskit_liegen.support.saving import write_whole
from qiskit_liegen.support.style import png

FORMAT_VERSION = 1
_LIBRARIES = ("qiskit-liegen", "qiskit", "qiskit-aer", "qiskit-ibm-runtime", "numpy", "scipy")


class SeedsRecord(TypedDict):
    """The seed from which all randomness derives, and the values of the `seed` column."""

    root: int
    runs: list[int]


class RunRecord(TypedDict):
    """One finished run. `index` is its place in `Study.parts`."""

    index: int
    rows: Table


class OutcomeRecord(TypedDict, total=False):
    """The keys that only a complete experiment has."""

    conclusion: str
    statistics: Table


class ResultsRecord(OutcomeRecord):
    """`results.json` and `progress.json`, which docs/formats.md describes.

    Attributes:
        specification: The fields of the study's own class, which checks them.
    """

    format_version: int
    specification: dict[str, Any]
    seeds: SeedsRecord
    versions: dict[str, str]
    runs: list[RunRecord]


class ResultFolder:
    """Keeps `progress.json` while an experiment runs, and `results.json` once it is complete."""

    def __init__(self, path: Path, study: Study) -> None:
        self.path = path
        self.study = study
        self.results = path / "results.json"
        self.progress = path / "progress.json"
        self.finished: dict[int, Table] = {}
        stored = self.results if self.results.exists() else self.progress
        self.stored = stored if stored.exists() else None
        if stored.exists():
            self.finished = self._read(stored)
        elif any((path / name).exists() for name in ("results.csv", "figure.png")):
            raise InputError(f"{path} holds other results; choose another folder with --out.")

    @classmethod
    @contextmanager
    def locked(cls, path: Path, study: Study) -> Iterator["ResultFolder"]:
        """Open the folder for this process alone."""
        path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(path / ".lock").acquire(timeout=0)
        except Timeout:
            raise InputError(f"Another experiment is running in {path}; wait for it.") from None
        with lock:
            yield cls(path, study)

    def add(self, index: int, rows: Table) -> None:
        """Save a finished run."""
        self.finished[index] = rows
        write_whole(self.progress, self._document({}))

    @property
    def table(self) -> Table:
        """The rows of the finished runs, in the study's order."""
        return [row for index in sorted(self.finished) for row in self.finished[index]]

    def complete(self) -> None:
        """Write the results. A complete `results.json` keeps the versions that made it."""
        table = self.table
        try:
            _, conclusion = self.study.summary(table)
            outcome = OutcomeRecord(conclusion=conclusion, statistics=self.study.statistics(table))
            figure = self.study.figure(table)
        except (KeyError, TypeError, IndexError) as error:
            if self.stored is None:
                raise
            raise _damaged(self.stored, f"its rows do not fit the study, {error!r}") from None
        if not self.results.exists():
            write_whole(self.results, self._document(outcome))
        self.progress.unlink(missing_ok=True)
        write_whole(self.path / "results.csv", as_csv(table).encode())
        write_whole(self.path / "figure.png", png(figure, dpi=300))

    def _document(self, outcome: OutcomeRecord) -> bytes:
        document: ResultsRecord = {
            "format_version": FORMAT_VERSION,
            "specification": self.study.model_dump(mode="json"),
            "seeds": {
                "root": self.study.seed,
                "runs": sorted({p["seed"] for p in self.study.parts() if "seed" in p}),
            },
            "versions": {name: version(name) for name in _LIBRARIES},
            **outcome,
            "runs": [{"index": k, "rows": rows} for k, rows in sorted(self.finished.items())],
        }
        return json.dumps(document, indent=1, allow_nan=False).encode() + b"\n"

    def _read(self, file: Path) -> dict[int, Table]:
        advice = "choose another folder with --out"
        try:
            document: ResultsRecord = json.loads(file.read_bytes())
            is_newer = document["format_version"] > FORMAT_VERSION
            stored = None if is_newer else as_specification(document["specification"]).identity()
            runs = {} if is_newer else {run["index"]: run["rows"] for run in document["runs"]}
        except (ValueError, KeyError, TypeError, AttributeError):
            raise _damaged(file, "it is not a results file that can be resumed") from None
        if stored is None:
            raise InputError(f"{file} was written by a newer qiskit-liegen; upgrade, or {advice}.")
        wanted = self.study.identity()
        if changed := [key for key in wanted if wanted[key] != stored.get(key)]:
            raise InputError(
                f"{self.path} holds the results of another specification ({changed[0]!r} "
                f"differs); {advice}."
            )
        for index, rows in runs.items():
            is_table = isinstance(rows, list) and rows and all(isinstance(r, dict) for r in rows)
            if not is_table or index not in range(len(self.study.parts())):
                raise _damaged(file, f"the run {index!r} is not one of the study's")
        return runs


def _damaged(file: Path, cause: str) -> InputError:
    return InputError(
        f"{file} is damaged ({cause}); remove it, or choose another folder with --out."
    )
