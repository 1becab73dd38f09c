"""The angles of many rotations at many rows of parameters, and the chain rule back."""

from collections.abc import Sequence
from functools import cached_property
from typing import cast

import numpy as np
from scipy.sparse import csr_array

from qiskit_liegen.circuits.ir import Rotation
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import InputError
from qiskit_liegen.support.limits import MAX_PHASE

_FEW_PRODUCTS = 1 << 16
"""Up to this many multiplications, a dense product beats a sparse one and BLAS uses one thread."""


class AngleMap:
    """From rows of parameter values to the angle of each rotation.

    Args:
        rotations: The rotations, constant ones included.
        num_parameters: The length of a row.
        wrt: The parameters with respect to which `chain` differentiates.
    """

    def __init__(
        self, rotations: Sequence[Rotation], num_parameters: int, wrt: Sequence[int] = ()
    ) -> None:
        self.rotations, self.num_parameters, self.wrt = rotations, num_parameters, list(wrt)
        self._offsets = np.array([step.angle.offset for step in rotations])
        self._rates = np.array([step.generator.traceless().one_norm for step in rotations])
        self._nonlinear = [k for k, step in enumerate(rotations) if step.angle.linear is None]
        linear = [step.angle.linear or {} for step in rotations]
        derivatives = np.array([derivative for own in linear for derivative in own.values()], float)
        columns = np.array([column for own in linear for column in own], int)
        starts = np.cumsum([0, *map(len, linear)])
        self._derivatives = csr_array(
            (derivatives, columns, starts), (len(rotations), num_parameters)
        )
        self._largest_rate = float(self._rates.max(initial=0))

    def at(self, rows: Array) -> Array:
        """Return the angles, shaped (rows, rotations)."""
        angles = self._to_angles.of(rows)
        angles += self._offsets
        for index in self._nonlinear:
            angles[:, index] = self.rotations[index].angle.at(rows)
        if float(np.abs(angles).max(initial=0)) * self._largest_rate <= MAX_PHASE:
            return angles
        if not np.isfinite(angles).all():
            raise InputError("An angle overflows at these values.")
        with np.errstate(over="ignore"):
            largest_phases = np.abs(angles).max(axis=0, initial=0) * self._rates
        for index in np.flatnonzero(largest_phases > MAX_PHASE).tolist():
            angles[:, index] = self.rotations[index].without_whole_turns(angles[:, index])
        return angles

    def chain(self, by_angle: Array, rows: Array) -> Array:
        """Turn a gradient in the angles, shaped (rows, rotations), into one in `wrt`."""
        by_parameter = self._to_gradient.of(by_angle)
        for index in self._nonlinear:
            angle = self.rotations[index].angle
            for column in angle.derivatives.keys() & self._places.keys():
                share = by_angle[:, index] * angle.derivative(column, rows)
                by_parameter[:, self._places[column]] += share[:, None]
        return by_parameter

    @cached_property
    def is_wanted(self) -> list[bool]:
        """For each rotation, whether its angle depends on one of `wrt`."""
        return [not self._places.keys().isdisjoint(s.angle.derivatives) for s in self.rotations]

    @cached_property
    def _to_angles(self) -> "_LinearMap":
        return _LinearMap(self._derivatives)

    @cached_property
    def _to_gradient(self) -> "_LinearMap":
        return _LinearMap(self._derivatives.T.tocsr()[np.array(self.wrt, int)])

    @cached_property
    def _places(self) -> dict[int, list[int]]:
        """Where each parameter stands in `wrt`, which may name it twice."""
        places: dict[int, list[int]] = {}
        for place, column in enumerate(self.wrt):
            places.setdefault(column, []).append(place)
        return places


class _LinearMap:
    """A sparse matrix that acts on rows."""

    def __init__(self, matrix: csr_array) -> None:
        self._matrix, self._size = matrix, matrix.shape[0] * matrix.shape[1]
        self._dense = matrix.T.toarray() if self._size <= _FEW_PRODUCTS else None

    def of(self, rows: Array) -> Array:
        if self._dense is not None and len(rows) * self._size <= _FEW_PRODUCTS:
            return cast(Array, rows.dot(self._dense))
        return np.ascontiguousarray((self._matrix @ rows.T).T)
