"""The `liegen` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from qiskit_liegen.errors import LiegenError
from qiskit_liegen.studies.running import describe, run_study
from qiskit_liegen.studies.specification import PAPER_STUDIES, load_specification
from qiskit_liegen.studies.study import Study

app = typer.Typer(
    help="Analyse and run parameterised Qiskit circuits.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)

Out = Annotated[Path, typer.Option(help="The folder that gets one folder for each experiment.")]
Workers = Annotated[int | None, typer.Option(min=1, help="Local processes; by default one a core.")]


@app.command()
def reproduce(out: Out = Path("results"), workers: Workers = None) -> None:
    """Run the paper's two experiments at full size on Aer."""
    for kind in PAPER_STUDIES:
        study = kind()
        _run(study, out / study.study, workers)


@app.command()
def run(
    file: Annotated[Path, typer.Argument(help="The experiment's TOML file.")],
    backend: Annotated[str | None, typer.Option(help="Replaces the file's backend.")] = None,
    shots: Annotated[int | None, typer.Option(help="Replaces the file's shots.")] = None,
    out: Out = Path("results"),
    workers: Workers = None,
) -> None:
    """Run an experiment, or resume it."""
    _run(load_specification(file, backend=backend, shots=shots), out / file.stem, workers)


def _run(study: Study, folder: Path, workers: int | None) -> None:
    typer.echo(f"{folder.name}\n")
    typer.echo(describe(study, run_study(study, folder, workers=workers)))
    typer.echo(f"\nResults are in {folder}\n")


def main() -> None:
    """Run the command, and turn an expected failure into one sentence."""
    try:
        app()
    except (LiegenError, OSError) as error:
        sys.exit(f"Error: {error}")
