"""The `liegen` command."""

import io
import json
import sys
from pathlib import Path
from typing import Annotated

import typer
from qiskit import QuantumCircuit

from qiskit_liegen.designing.growth.grow import grow
from qiskit_liegen.devices.ibm.manage import cancel_job, fetch_jobs, list_jobs, show_job
from qiskit_liegen.engines.cost import Cost
from qiskit_liegen.files.data import load_numbers
from qiskit_liegen.files.operators import (
    circuit_or_generators_from,
    load_generators,
    observable_and_state,
)
from qiskit_liegen.files.text import read_bytes
from qiskit_liegen.report.analyze import MAX_SECONDS, SMOOTHNESS, analyze
from qiskit_liegen.report.report import reworded, with_words
from qiskit_liegen.report.tables import Table, as_text
from qiskit_liegen.running.backends import RemoteBackend
from qiskit_liegen.running.reference import reference_state
from qiskit_liegen.studies.pricing import price
from qiskit_liegen.studies.running import describe, run_study
from qiskit_liegen.studies.specification import PAPER_STUDIES, load_specification
from qiskit_liegen.studies.study import Study
from qiskit_liegen.support.errors import LiegenError
from qiskit_liegen.support.limits import GROWTH_SECONDS
from qiskit_liegen.support.saving import write_whole
from qiskit_liegen.support.style import png

app = typer.Typer(
    help="Analyse and run parameterised Qiskit circuits.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
jobs = typer.Typer(help="List, show, fetch and cancel the IBM jobs in the journal.")
app.add_typer(jobs, name="jobs")

Out = Annotated[Path, typer.Option(help="The folder that gets one folder for each experiment.")]
Workers = Annotated[int | None, typer.Option(min=1, help="Local processes; by default one a core.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")]
State = Annotated[
    str | None,
    typer.Option(help="The initial state, such as '0011'; for an FCIDUMP, Hartree–Fock's."),
]
JobName = Annotated[str, typer.Argument(metavar="JOB", help="The job's ID, from `liegen jobs`.")]

_OPTIONS = {
    "free_angles=True": "--free-angles",
    'lines="sum"': "--lines sum",
    'lines="generators"': "--lines generators",
    "max_seconds": "--max-seconds",
    "max_gates": "--max-gates",
    "parameters in inputs": "parameters with --inputs",
    "but no data": "but no --data",
    "but no targets": "but no --targets",
    "as angles": "as --angles",
    "as starts": "as --starts",
}
"""The command's own names for the keywords that messages name."""


@app.command("analyze")
def analyze_file(
    file: Annotated[Path, typer.Argument(help="QPY, OpenQASM 2 or 3, or one Pauli sum a line.")],
    observable: Annotated[
        str | None,
        typer.Option(metavar="SUM|FILE", help="A sum such as 'Z0 Z1', its file, or an FCIDUMP."),
    ] = None,
    lines: Annotated[
        str | None,
        typer.Option(metavar="sum|generators", help="Add up the file's lines, or keep them apart."),
    ] = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A parameter or vector that carries data."),
    ] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="FILE", help="CSV or .npy, with a column for each input.")
    ] = None,
    targets: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="CSV or .npy, with a row for each row of the data."),
    ] = None,
    loss: Annotated[
        str | None, typer.Option(help="cross_entropy, if the targets are the numbers of classes.")
    ] = None,
    angles: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LOW HIGH", help="The range of the initial weights."),
    ] = None,
    starts: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Or your own initial weights, one column for each."),
    ] = None,
    backend: Annotated[str | None, typer.Option(help="A device, for its noise and price.")] = None,
    state: State = None,
    free_angles: Annotated[
        bool, typer.Option("--free-angles", help="Take each gate's angle as a parameter.")
    ] = False,
    smoothness: Annotated[
        float, typer.Option(help="The Sobolev exponent of the error bounds.")
    ] = SMOOTHNESS,
    max_seconds: Annotated[
        float, typer.Option(help="Roughly the time for each part of the report.")
    ] = MAX_SECONDS,
    seed: Annotated[int, typer.Option(help="Seeds the estimates.")] = 0,
    as_json: AsJson = False,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also save the report as HTML.")
    ] = None,
) -> None:
    """Say what a circuit can fit, whether it will train, and what it costs."""
    loaded = circuit_or_generators_from(read_bytes(file), str(file), lines)
    if isinstance(loaded, QuantumCircuit):
        loaded.name = file.name
    measured, reference = (None, None) if observable is None else observable_and_state(observable)
    if state is None and reference is not None:
        state = reference_state(loaded, reference)
    report = analyze(
        loaded,
        measured,
        inputs=inputs or None,
        data=None if data is None else load_numbers(data),
        targets=None if targets is None else load_numbers(targets),
        loss=loss,
        angles=angles,
        starts=None if starts is None else load_numbers(starts),
        backend=backend,
        state=state,
        free_angles=free_angles,
        smoothness=smoothness,
        max_seconds=max_seconds,
        seed=seed,
    )
    report = reworded(report, _OPTIONS)
    typer.echo(json.dumps(report.to_dict(), indent=1, allow_nan=False) if as_json else report)
    if html is not None:
        report.save(html)


@app.command("grow")
def grow_for_file(
    observable: Annotated[
        str, typer.Argument(metavar="SUM|FILE", help="A Pauli sum, its file, or an FCIDUMP.")
    ],
    state: State = None,
    pool: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your own generators, one a line.")
    ] = None,
    tolerance: Annotated[
        float | None, typer.Option(help="The allowed distance above the lowest value.")
    ] = None,
    max_gates: Annotated[int | None, typer.Option(help="The most two-qubit gates.")] = None,
    backend: Annotated[str, typer.Option(help="A device, for its couplings.")] = "auto",
    max_seconds: Annotated[
        float, typer.Option(help="Roughly the longest search.")
    ] = GROWTH_SECONDS,
    seed: Annotated[int, typer.Option(help="Seeds the search.")] = 0,
    as_json: AsJson = False,
    qasm: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the trained circuit as OpenQASM 3.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the error against the gates as PNG.")
    ] = None,
) -> None:
    """Grow a circuit with few two-qubit gates for a Hamiltonian's ground state."""
    measured, reference = observable_and_state(observable)
    grown = grow(
        measured,
        state=reference if state is None else state,
        pool=None if pool is None else load_generators(pool),
        tolerance=tolerance,
        max_gates=max_gates,
        backend=backend,
        max_seconds=max_seconds,
        seed=seed,
    )
    text = with_words(str(grown), _OPTIONS)
    typer.echo(json.dumps(grown.to_dict(), indent=1) if as_json else text)
    if qasm is not None:
        write_whole(qasm, grown.to_qasm().encode())
    if plot is not None:
        write_whole(plot, png(grown.plot()))


@app.command()
def reproduce(
    out: Out = Path("results"), workers: Workers = None, scheduler: Scheduler = None
) -> None:
    """Run the paper's two experiments at full size on Aer."""
    for study in (kind() for kind in PAPER_STUDIES):
        folder = out / study.study
        _print_outcome(
            study, folder, run_study(study, folder, workers=workers, scheduler=scheduler)
        )


@app.command()
def run(
    file: Annotated[Path, typer.Argument(help="The experiment's TOML file.")],
    backend: Annotated[str | None, typer.Option(help="Replaces the file's backend.")] = None,
    shots: Annotated[int | None, typer.Option(help="Replaces the file's shots.")] = None,
    max_qpu_seconds: Annotated[
        float | None, typer.Option(help="Replaces the file's budget.")
    ] = None,
    instance: Annotated[
        str | None, typer.Option(help="The IBM instance to bill; by default a free one.")
    ] = None,
    out: Out = Path("results"),
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the price and stop.")] = False,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Spend QPU time without asking.")
    ] = False,
    detach: Annotated[
        bool, typer.Option("--detach", help="Submit to IBM and do not wait.")
    ] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Run an experiment, or resume it."""
    study = load_specification(
        file, backend=backend, shots=shots, max_qpu_seconds=max_qpu_seconds, instance=instance
    )

    def confirm(cost: Cost, billed: str | None) -> None:
        typer.echo(f"Price on {billed or study.backend}: {cost}.")
        if billed and not yes:
            typer.confirm("Go on? Jobs that were sent before are not paid for again.", abort=True)

    if dry_run:
        place = study.connect()
        where = place.connection.describe() if isinstance(place, RemoteBackend) else study.backend
        typer.echo(f"Price on {where}: {price(study, place)}.")
        return
    folder = out / file.stem
    table = run_study(
        study, folder, workers=workers, scheduler=scheduler, detach=detach, confirm=confirm
    )
    _print_outcome(study, folder, table)


@jobs.callback(invoke_without_command=True)
def list_by_default(context: typer.Context) -> None:
    """List the jobs, unless told to do something else."""
    if context.invoked_subcommand is None:
        list_command()


@jobs.command("list")
def list_command() -> None:
    """List the jobs, without contacting IBM."""
    _print_table([dict(row) for row in list_jobs()], "The journal has no jobs.")


@jobs.command()
def show(job: JobName) -> None:
    """Print what the journal holds on a job, as JSON."""
    typer.echo(json.dumps(show_job(job), indent=1))


@jobs.command()
def fetch(
    job: Annotated[str | None, typer.Argument(help="By default, every open job.")] = None,
) -> None:
    """Store the results of jobs that have finished."""
    _print_table([dict(row) for row in fetch_jobs(job)], "No job is open.")


@jobs.command()
def cancel(job: JobName) -> None:
    """Cancel a job."""
    typer.echo(as_text([dict(cancel_job(job))]))


def _print_table(table: Table, when_empty: str) -> None:
    typer.echo(as_text(table) if table else when_empty)


def _print_outcome(study: Study, folder: Path, table: Table | None) -> None:
    if table is None:
        typer.echo("The jobs are submitted. Run the same command again to collect them and go on.")
    else:
        typer.echo(f"{folder.name}\n\n{describe(study, table)}\n\nResults are in {folder}\n")


def main() -> None:
    """Run the command, and turn an expected failure into one sentence."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A redirected stream may not be able to encode η.
            stream.reconfigure(encoding="utf-8")
    try:
        app()
    except (LiegenError, OSError) as error:
        has_options = sys.argv[1:2] in (["analyze"], ["grow"])
        sys.exit(f"Error: {with_words(str(error), _OPTIONS if has_options else {})}")
