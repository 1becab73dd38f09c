"""Each generator's spectrum, η and ζ."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from functools import partial
from typing import TYPE_CHECKING

from qiskit_liegen.circuits.ir import Rotation
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.operators.spectra.spectrum import eta_of, spectrum_of
from qiskit_liegen.report import plots
from qiskit_liegen.report.facts import Fact, Section, shown
from qiskit_liegen.report.problem import SLOW_SPECTRUM, Problem, is_quick
from qiskit_liegen.support.attempts import attempt
from qiskit_liegen.support.estimate import EXACT

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLUMNS = {"levels": "Eigenvalues", "width": "Width", "scale": "Gap unit", "eta": "η", "zeta": "ζ"}
_MOST_ROWS = 8
"""With more generators, the table has a row for each kind. JSON always has them all."""

_MOST_LISTED_LEVELS = 1024
"""Keeps the JSON small. A generator with more eigenvalues still has their number and width."""

_MEANINGS = (
    "A gate is exp(−i·angle·G), with G its generator. The table has the number of G's distinct "
    "eigenvalues, their range, and the largest number that divides all their gaps. η = |Tr G|/‖G‖ "
    "measures the part of G that is only a phase, and ζ is the share of G in the algebra's centre."
)


def section(problem: Problem) -> Section:
    """Return an entry for each generator, and a table with a row for each kind."""
    generators = [own_generator(step) for step in problem.rotations]
    names = [", ".join(problem.names(list(step.angle.derivatives))) for step in problem.rotations]
    rows = list(map(_entry, names, generators, _center_shares(problem)))
    part = Section("generators", "Generators (exact)", rows=rows)
    if not rows:
        return part
    kinds: dict[Hashable, list[Section]] = defaultdict(list)
    for row, generator in zip(rows, generators, strict=True):
        # Many generators share a row if they are the same but for their qubits.
        kind = generator if len(rows) <= _MOST_ROWS else generator.restricted()
        kinds[kind, shown(row.to_dict()["zeta"])].append(row)
    part.table = [_table_row(alike) for alike in list(kinds.values())[:_MOST_ROWS]]
    if len(kinds) > _MOST_ROWS:
        part.notes.append(f"{len(kinds) - _MOST_ROWS:,} more kinds are in the report's JSON.")
    part.notes += list(dict.fromkeys(note for row in rows for note in row.notes))[:2]
    part.notes.append(_MEANINGS)
    name, richest = max(zip(names, generators, strict=True), key=lambda pair: len(pair[1].terms))
    if len(richest.traceless().terms) > 1 and is_quick(richest):
        part.plots["spectrum"] = partial(_spectrum_plot, richest, name)
    return part


def own_generator(step: Rotation) -> PauliSum:
    """Return the generator of a rotation's one parameter, or else that of its angle."""
    derivatives = list((step.angle.linear or {}).values())
    return step.generator * derivatives[0] if len(derivatives) == 1 else step.generator


def _entry(name: str, generator: PauliSum, center_share: float | None) -> Section:
    facts = [Fact("parameter", "Parameter", name), Fact("generator", "Generator", str(generator))]
    entry = Section("generator", name, facts, main_keys=tuple(_COLUMNS))
    if is_quick(generator):
        _add_spectrum(entry, generator)
    else:
        entry.notes.append(SLOW_SPECTRUM)
    entry.facts.append(Fact("eta", "η", attempt(partial(eta_of, generator)).value, EXACT))
    entry.facts.append(Fact("zeta", "ζ", center_share, EXACT))
    return entry


def _add_spectrum(entry: Section, generator: PauliSum) -> None:
    attempted = attempt(partial(spectrum_of, generator))
    found = attempted.value
    if found is None:
        entry.notes.append(str(attempted.error))
        return
    listed = found.eigenvalues.tolist() if len(found.levels) <= _MOST_LISTED_LEVELS else None
    entry.facts += [
        Fact("levels", "Levels", len(found.levels), EXACT),
        Fact("eigenvalues", "Eigenvalues", listed, EXACT),
        Fact("width", "Width", found.width, EXACT),
        Fact("scale", "γ", found.scale, EXACT),
    ]


def _table_row(alike: list[Section]) -> dict[str, str]:
    values = alike[0].to_dict()
    others = f" and {len(alike) - 1:,} like it" if len(alike) > 1 else ""
    figures = {label: shown(values[key]) for key, label in _COLUMNS.items()}
    return {"Parameter": values["parameter"] + others, "Generator": values["generator"], **figures}


def _center_shares(problem: Problem) -> list[float | None]:
    """Match the algebra's generators to the rotations by parameter; it may have joined more."""
    algebra = problem.algebra.value
    shares = None
    if algebra is not None and not algebra.is_upper_bound:
        shares = attempt(lambda: algebra.center_shares).value
    if algebra is None or shares is None:
        return [None] * len(problem.rotations)
    by_columns = defaultdict(list)
    for angle, share in zip(algebra.source.angles, shares, strict=True):
        by_columns[tuple(angle.derivatives)].append(share)
    keys = [tuple(step.angle.derivatives) for step in problem.rotations]
    counts = Counter(keys)
    matched = {key: iter(own) for key, own in by_columns.items() if len(own) == counts[key]}
    return [next(matched[key]) if key in matched else None for key in keys]


def _spectrum_plot(generator: PauliSum, name: str) -> "Figure":
    return plots.spectrum(spectrum_of(generator), f"The generator of {name}")
