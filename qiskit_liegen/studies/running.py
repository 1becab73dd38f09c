"""Running an experiment's parts in parallel, and saving each as it finishes."""

from collections.abc import Iterator
from pathlib import Path
from textwrap import fill

from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from qiskit_liegen.common import progress_bar
from qiskit_liegen.report.tables import Table, as_text
from qiskit_liegen.studies.folder import ResultFolder
from qiskit_liegen.studies.study import Study


def run_study(study: Study, folder: Path, *, workers: int | None = None) -> Table:
    """Run what the folder does not hold yet, write the results, and return the table."""
    total = len(study.parts())
    with ResultFolder.locked(folder, study) as results, progress_bar(folder.name, total) as report:
        waiting = [index for index in range(total) if index not in results.finished]
        for index, rows in _on_processes(study, waiting, workers):
            results.add(index, rows)
            report(len(results.finished), "")
        results.complete()
        return results.table


def describe(study: Study, table: Table) -> str:
    """Return the short table and the conclusion."""
    rows, conclusion = study.summary(table)
    return f"{as_text(rows)}\n\n{fill(conclusion, 100)}"


def run_part(study: Study, index: int) -> tuple[int, Table]:
    """Run one part, on one thread so that its result is the same on any worker."""
    with threadpool_limits(1):
        return index, study.run_part(study.parts()[index], study.backend)


def _on_processes(
    study: Study, waiting: list[int], workers: int | None
) -> Iterator[tuple[int, Table]]:
    pool = Parallel(workers or -1, return_as="generator_unordered", batch_size=1)
    return pool(delayed(run_part)(study, index) for index in waiting)
