"""The ways in which callers name parameters and give their values."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from qiskit.circuit import Parameter, ParameterVector

from qiskit_liegen.support.arguments import Array, check_ordered, check_size, real_array
from qiskit_liegen.support.columns import in_order
from qiskit_liegen.support.errors import InputError

ParameterChoice: TypeAlias = Parameter | ParameterVector | str | Iterable[Any]
Values: TypeAlias = ArrayLike | Mapping[Any, ArrayLike]


def columns_of(parameters: Sequence[Parameter], selection: ParameterChoice) -> list[int]:
    """Return the indices of the chosen parameters: one, a vector, their names, or a list."""
    return _Names(parameters).columns(selection)


def split_inputs(
    parameters: Sequence[Parameter], inputs: ParameterChoice
) -> tuple[list[int], list[int]]:
    """Return the indices of the inputs, in the order given, and of the weights."""
    chosen = columns_of(parameters, inputs)
    if not chosen or len(set(chosen)) != len(chosen):
        raise InputError("inputs must name at least one parameter, and none twice.")
    return chosen, sorted(set(range(len(parameters))) - set(chosen))


def as_values(
    parameters: Sequence[Parameter], values: Values | None, name: str = "values"
) -> Array:
    """Return values as an array whose last axis runs over `parameters`."""
    if isinstance(values, Mapping):
        return _from_mapping(parameters, values, name)
    if type(values) is np.ndarray and values.dtype == float:  # It has no names to match.
        array = real_array(name, values)
    else:
        array = in_order([] if values is None else values, [p.name for p in parameters], name)
    if array.ndim == 0 and len(parameters) == 1:
        return array.reshape(1)
    if array.shape[-1:] != (len(parameters),):
        raise InputError(
            f"{name} has shape {array.shape}, but its last axis needs one entry for each of "
            f"{len(parameters)} parameters ({_listed(parameters)})."
        )
    return array


def as_weights(parameters: Sequence[Parameter], values: Values | None, name: str) -> Array:
    """Return one value for each of the weights."""
    weights = as_values(parameters, values, name)
    if weights.ndim != 1:
        raise InputError(f"{name} must be one set of weights, but has shape {weights.shape}.")
    return weights.copy()


def as_some_weights(parameters: Sequence[Parameter], values: Values | None, name: str) -> Array:
    """Return one value for each weight, with NaN for those that a mapping leaves out."""
    weights = np.full(len(parameters), np.nan)
    if isinstance(values, Mapping):
        columns = sorted(set(columns_of(parameters, list(values))))
        weights[columns] = as_weights([parameters[k] for k in columns], values, name)
    elif values is not None:
        weights[:] = as_weights(parameters, values, name)
    return weights


def as_points(
    x: ArrayLike, inputs: Sequence[str], name: str = "x", trained_on: Sequence[str] | None = None
) -> Array:
    """Return data with one row a point, and one column for each of the inputs, in their order.

    With one input, a flat array is one point an entry. Named columns are matched by `in_order`.
    """
    points = in_order(x, inputs, name, is_data=True, trained_on=trained_on)
    features = len(inputs)
    if points.ndim < 2 and (features == 1 or points.shape == (features,)):
        points = points.reshape(-1, features)
    if points.ndim != 2 or points.shape[1] != features or not len(points):
        raise InputError(
            f"{name} has shape {points.shape}; it needs at least one row, and {features} "
            f"column(s), one for each input ({', '.join(inputs):.100})."
        )
    return points


def as_data(x: ArrayLike, y: ArrayLike, inputs: Sequence[str]) -> tuple[Array, Array]:
    """Return the points and their targets."""
    points, targets = as_points(x, inputs), real_array("y", y)
    if targets.shape not in ((len(points),), (len(points), 1)):
        raise InputError(f"y has shape {targets.shape}, but x has {len(points)} points.")
    return points, targets.ravel()


class _Names:
    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self.parameters = parameters
        self.by_name = {parameter.name: k for k, parameter in enumerate(parameters)}

    def columns(self, selection: ParameterChoice) -> list[int]:
        if isinstance(selection, Parameter):
            selection = selection.name
        if isinstance(selection, str):
            if selection in self.by_name:
                return [self.by_name[selection]]
            found = [k for name, k in self.by_name.items() if name.startswith(selection + "[")]
            if found:
                return found
        elif isinstance(selection, Iterable):
            check_ordered("A choice of parameters", selection)
            return [column for item in selection for column in self.columns(item)]
        raise InputError(f"{selection!r} is not among the parameters ({_listed(self.parameters)}).")


def _from_mapping(parameters: Sequence[Parameter], values: Mapping[Any, Any], name: str) -> Array:
    names = _Names(parameters)
    given: dict[int, Array] = {}
    for key, value in values.items():
        columns = names.columns(key)
        is_one = isinstance(key, Parameter) or (isinstance(key, str) and key in names.by_name)
        own, called = [parameters[column].name for column in columns], f"The value of {key}"
        array = real_array(called, value) if is_one else in_order(value, own, called)
        if is_one or (len(columns) == 1 and array.shape[-1:] != (1,)):
            array = array[..., None]
        if array.shape[-1:] != (len(columns),):
            raise InputError(f"{key} has {len(columns)} parameters, but got shape {array.shape}.")
        for place, column in enumerate(columns):
            if column in given:
                raise InputError(f"{name} gives {parameters[column]} twice.")
            given[column] = array[..., place]
    if missing := [p for k, p in enumerate(parameters) if k not in given]:
        raise InputError(f"{name} is missing {_listed(missing)}.")
    try:
        arrays = np.broadcast_arrays(*(given[k] for k in range(len(parameters))))
    except ValueError:
        shapes = sorted({array.shape for array in given.values()})
        raise InputError(f"The shapes in {name} do not broadcast: {shapes}.") from None
    if not arrays:
        return np.zeros(0)
    check_size(name, (*arrays[0].shape, len(arrays)))
    return np.stack(arrays, axis=-1)


def _listed(parameters: Sequence[Parameter]) -> str:
    names = [parameter.name for parameter in parameters]
    return ", ".join(names if len(names) <= 6 else [*names[:4], "…", names[-1]]) or "none"
