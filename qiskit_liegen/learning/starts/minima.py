"""Low minima of a circuit's loss, from which `minimize` goes on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from qiskit_liegen.engines.choice import exact_engine
from qiskit_liegen.engines.engine import Engine, Outputs
from qiskit_liegen.learning.objective import with_random_weights
from qiskit_liegen.learning.output_losses import Criterion
from qiskit_liegen.learning.starts.descents import Descent, Landscape
from qiskit_liegen.learning.starts.landscapes import SEARCHED_ROWS, Units, simulation_for
from qiskit_liegen.learning.starts.search import random_points, search, search_by_layers
from qiskit_liegen.learning.starts.structure import (
    SCALE_OF_RY,
    angle_scales,
    repeated_layers,
    with_zeros,
)
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array

_BRIEF_EFFORT = 0.2
_MOST_BRIEF_ROW_SECONDS = 0.005
"""A caller's own optimiser gets a brief search, and on a slower circuit only screened points."""


_SIZING_POINTS = 8


@dataclass(frozen=True, eq=False)
class Starts:
    """The initial parameters of each run.

    Attributes:
        is_warm: Whether they are optima of a simulation that stood in for the backend.
        descents: Those of the search that found them, the lowest first.
        loss_size: The typical variation of the loss, to which tolerances are relative.
        step_sizes: The factor on the learning rate for each parameter.
    """

    points: Array
    is_warm: bool
    descents: list[Descent]
    loss_size: float
    step_sizes: Array | float


def choose_starts(
    engine: Engine,
    criterion: Criterion,
    given: Array,
    limits: Array,
    rng: np.random.Generator,
    count: int,
    from_minima: bool,
    report: Callable[[int, str], None],
) -> Starts:
    """Return the initial parameters for `count` runs, or those that a journal holds for the call.

    Args:
        given: The caller's initial parameters, with NaN for those that are to be chosen.
        from_minima: Whether runs may begin where a full search has ended.
    """
    rng = rng.spawn(1)[0]  # A replay skips the search, and must draw the same after it.
    scales, is_unspecified = angle_scales(engine.task.ir), np.isnan(given).all()
    simulation = cache(partial(simulation_for, engine))
    if criterion.function is None:
        size = engine.task.observables[0].traceless().norm
    else:
        size = _loss_range(simulation(), criterion, scales)
    units = Units(scales, size or 1.0, limits, np.arange(len(scales)))
    descents: list[Descent] = []

    def choose() -> list[Any]:
        points = [] if is_unspecified else [with_random_weights(given, scales, rng)]
        if is_unspecified and from_minima and (exact := simulation()):
            descents.extend(_low_minima(exact, criterion, units, rng, report))
            points = [own.end for own in descents[:count]]
        if (missing := count - len(points)) and (exact := simulation()):
            points += _promising(exact, criterion, units, rng, missing)
        else:
            points += [with_random_weights(given * np.nan, scales, rng) for _ in range(missing)]
        return [np.clip(points, *limits).tolist(), bool(descents) and simulation() is not engine]

    points, is_warm = engine.remembered(choose)
    step_sizes = SCALE_OF_RY / np.abs(scales) if is_unspecified else 1.0
    return Starts(np.array(points), is_warm, descents, units.size, step_sizes)


def _loss_range(simulation: Engine | None, criterion: Criterion, scales: Array) -> float:
    """Return the range of the loss over a few random points, or 0 if that is not known."""
    if simulation is None:
        return 0.0
    points = np.random.default_rng(0).normal(size=(_SIZING_POINTS, len(scales)))
    losses = criterion.values(simulation, points / scales)
    return float(np.ptp(losses[np.isfinite(losses)])) if np.isfinite(losses).any() else 0.0


def _low_minima(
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
        found, _ = search(_landscape(engine, criterion, units, report), rng, effort)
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


def _promising(
    engine: Engine, criterion: Criterion, units: Units, rng: np.random.Generator, count: int
) -> list[Array]:
    """Return `count` initial points: the best of a brief search, and then random ones."""
    points = []
    if engine.work(Outputs.BOTH) <= _MOST_BRIEF_ROW_SECONDS:
        found = _low_minima(engine, criterion, units, rng, _unreported, _BRIEF_EFFORT)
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
