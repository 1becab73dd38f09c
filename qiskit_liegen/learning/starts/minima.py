"""Low minima of a circuit's loss, from which `minimize` goes on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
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
"""A caller's own optimiser gets a brief search, and on a dearer circuit only screened points."""


_SIZING_POINTS = 8


@dataclass(frozen=True, eq=False)
class Starts:
    """The initial parameters of each run.

    Attributes:
        is_warm: Whether they are optima of a simulation that stood in for the backend.
        descents: Those of the search that found them, the lowest first.
    """

    points: Array
    is_warm: bool
    descents: list[Descent]


class Starter:
    """Chooses the initial parameters of `minimize`, where its caller has left them as NaN.

    Attributes:
        units: The scales of the parameters and of the loss, which make tolerances relative.
        step_sizes: The factor on the learning rate for each parameter.
    """

    def __init__(
        self,
        engine: Engine,
        criterion: Criterion,
        given: Array,
        limits: Array,
        rng: np.random.Generator,
    ) -> None:
        self._engine, self._criterion, self._given = engine, criterion, given
        self._rng = rng.spawn(1)[0]  # A replay skips the search, and must draw the same after it.
        self._is_free = bool(np.isnan(given).all())
        scales = angle_scales(engine.task.ir)
        self.units = Units(scales, self._loss_size(scales) or 1.0, limits, np.arange(len(scales)))
        self.step_sizes = SCALE_OF_RY / np.abs(scales) if self._is_free else 1.0

    def starts(self, count: int, from_minima: bool, report: Callable[[int, str], None]) -> Starts:
        """Return the points for so many runs, or those that a journal holds for the call.

        Args:
            from_minima: Whether runs may begin where a full search has ended.
        """
        descents: list[Descent] = []

        def choose() -> list[Any]:
            points = [] if self._is_free else [self._filled(self._given)]
            if self._is_free and from_minima and self._simulation:
                problem = self._simulation, self._criterion, self.units
                descents.extend(_low_minima(*problem, self._rng, report))
                points = [own.end for own in descents[:count]]
            points += self._further_points(count - len(points))
            is_warm = bool(descents) and self._simulation is not self._engine
            return [np.clip(points, *self.units.limits).tolist(), is_warm]

        points, is_warm = self._engine.remembered(choose)
        return Starts(np.array(points), is_warm, descents)

    @cached_property
    def _simulation(self) -> Engine | None:
        return simulation_for(self._engine)

    def _loss_size(self, scales: Array) -> float:
        if self._criterion.function is None:
            return self._engine.task.observables[0].traceless().norm
        if self._simulation is None:
            return 0.0
        points = np.random.default_rng(0).normal(size=(_SIZING_POINTS, len(scales)))
        losses = self._criterion.values(self._simulation, points / scales)
        return float(np.ptp(losses[np.isfinite(losses)])) if np.isfinite(losses).any() else 0.0

    def _further_points(self, count: int) -> list[Array]:
        """Return promising points if they can be tried for free, and otherwise random ones."""
        if count and self._simulation:
            return _promising(self._simulation, self._criterion, self.units, self._rng, count)
        return [self._filled(np.full(len(self._given), np.nan)) for _ in range(count)]

    def _filled(self, weights: Array) -> Array:
        return with_random_weights(weights, self.units.scales, self._rng)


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
    """Return so many initial points: those that led lowest in a brief search, and random ones."""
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
