"""Low minima of a circuit's loss, from which `minimize` goes on."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from qiskit_liegen.engines.choice import exact_engine
from qiskit_liegen.engines.engine import Engine, Outputs
from qiskit_liegen.learning.output_losses import Criterion
from qiskit_liegen.learning.starts.descents import Descent, Landscape
from qiskit_liegen.learning.starts.landscapes import SEARCHED_ROWS, Units
from qiskit_liegen.learning.starts.search import random_points, search, search_by_layers
from qiskit_liegen.learning.starts.structure import repeated_layers, with_zeros
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array

_BRIEF_EFFORT = 0.2
_MOST_BRIEF_ROW_SECONDS = 0.005
"""A caller's own optimiser gets a brief search, and on a dearer circuit only screened points."""


def low_minima(
    engine: Engine,
    criterion: Criterion,
    units: Units,
    rng: np.random.Generator,
    report: Callable[[int, str], None],
    effort: float = 1,
) -> list[Descent]:
    """Return descents on an exact engine, the lowest first. Layers are added one at a time."""
    ir, layers = engine.task.ir, repeated_layers(engine.task.ir)
    allows_zero = (units.limits[0] <= 0).all() and (units.limits[1] >= 0).all()
    if layers is None or not allows_zero:
        found = search(_landscape(engine, criterion, units, report), rng, effort)
        return list(map(units.unscaled, found))

    def landscape_of(depth: int) -> Landscape:
        columns = layers[:depth].ravel()
        if depth == len(layers):
            return _landscape(engine, criterion, replace(units, columns=columns), report)
        shallow = replace(engine.task, ir=with_zeros(ir, set(layers[depth:].ravel().tolist())))
        own = exact_engine("auto", shallow, SEARCHED_ROWS)
        return _landscape(own, criterion, replace(units, columns=columns), report)

    found = search_by_layers(landscape_of, layers.shape, rng, effort)
    return list(map(replace(units, columns=layers.ravel()).unscaled, found))


def promising_points(
    engine: Engine, criterion: Criterion, units: Units, rng: np.random.Generator, count: int
) -> list[Array]:
    """Return so many initial points: those that led lowest in a brief search, and random ones."""
    points = []
    if engine.work(Outputs.BOTH) <= _MOST_BRIEF_ROW_SECONDS:
        found = low_minima(engine, criterion, units, rng, _unreported, _BRIEF_EFFORT)
        points = [own.points[0] for own in found]
    if (missing := count - len(points)) > 0:
        drawn = random_points(
            _landscape(engine, criterion, units, _unreported), rng, missing, with_zero=True
        )
        points += list(units.rows(np.array(drawn)))
    return points[:count]


def _unreported(done: int, note: str) -> None:
    """Show no progress."""


def _landscape(
    engine: Engine, criterion: Criterion, units: Units, report: Callable[[int, str], None]
) -> Landscape:
    def with_gradients(rows: Array) -> tuple[Array, Array]:
        values, gradients = criterion.with_gradients(engine, rows)
        report(0, f"{len(units.columns)} parameters, loss {values.min():.4g}")
        return values, gradients[:, units.columns]

    seconds = engine.work(Outputs.BOTH) + seconds_per.ARRAY_OPERATION * bool(criterion.function)
    return units.landscape(partial(criterion.values, engine), with_gradients, seconds)
