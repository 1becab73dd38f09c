"""The frequencies that a circuit's output can have in its inputs."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from qiskit_liegen.circuits.angle import Angle
from qiskit_liegen.circuits.from_qiskit.reader import read
from qiskit_liegen.circuits.ir import CircuitIR, Rotation
from qiskit_liegen.circuits.observables import ObservableLike, outline, read_observable
from qiskit_liegen.circuits.parameters import ParameterChoice, split_inputs
from qiskit_liegen.circuits.passes.cone import light_cone
from qiskit_liegen.expressivity.fourier.envelope import frequency_axes, input_blocks
from qiskit_liegen.expressivity.fourier.joint import Factor, factors_of
from qiskit_liegen.operators.convert import Generators
from qiskit_liegen.operators.spectra.levels import common_divisor, distinct, symmetric
from qiskit_liegen.support.arguments import Array, real_array
from qiskit_liegen.support.columns import in_order
from qiskit_liegen.support.errors import InputError, LimitError
from qiskit_liegen.support.formatting import approximately
from qiskit_liegen.support.limits import MAX_LISTED_NUMBERS

_WHOLE_TOLERANCE = 1e-9
"""A multiple of the spacing is whole within this relative error, since periods are rounded."""


@dataclass(frozen=True, eq=False)
class Lattice:
    """A commensurate set in normalised angles, where its frequencies are integers.

    Attributes:
        spacings: The frequency that counts as 1 for each input, which is 2π over its period.
        factors: The set's factors, with integer vectors.
        inputs: The inputs' names.
    """

    spacings: Array
    factors: Sequence[Factor]
    inputs: tuple[str, ...]

    @property
    def radius_squared(self) -> int:
        """K², for the box that holds the set."""
        return sum(int(top) ** 2 for factor in self.factors for top in factor.vectors.max(axis=0))

    @cached_property
    def missing_squared(self) -> int:
        """K_cov², the least squared norm of a lattice point outside the set."""
        return min(first_missing(factor.vectors) for factor in self.factors)


def first_missing(points: Array) -> int:
    """Return the least squared norm of an integer point that is not among these."""
    if points.shape[1] == 1:
        present = np.unique(points[points >= 0])
        return int(np.sum(present == np.arange(len(present)))) ** 2
    # That point has a neighbour nearer to the origin, which must be in the set.
    known = set(map(tuple, points.tolist()))
    steps = np.eye(points.shape[1], dtype=int)
    neighbours = (points[:, None] + steps).reshape(-1, len(steps))
    neighbours = neighbours[np.argsort((neighbours**2).sum(axis=1))]
    return next(int(point @ point) for point in neighbours if tuple(point.tolist()) not in known)


@dataclass(frozen=True, eq=False)
class Encoding:
    """The distinct angles that depend on the inputs, for a set whose axes are those angles.

    Attributes:
        columns: The inputs' places among the circuit's `parameters`.
    """

    angles: list[Angle]
    columns: list[int]
    parameters: Sequence[Parameter]

    @property
    def names(self) -> list[str]:
        """Each angle as a formula."""
        return [angle.text(self.parameters) for angle in self.angles]

    def at(self, points: Array) -> Array:
        """Return the angles for rows of inputs. A weight that is added only shifts a phase."""
        for angle in self.angles:
            if angle.linear is None and angle.derivatives.keys() - set(self.columns):
                raise InputError(
                    f"The angle {angle.text(self.parameters)} depends on a weight, so training "
                    "moves its frequencies; bind that weight first."
                )
        rows = np.zeros((len(points), len(self.parameters)))
        rows[:, self.columns] = points
        return np.transpose([angle.at(rows) for angle in self.angles])


@dataclass(frozen=True, eq=False)
class FrequencySet:
    """A product of frequency sets, which is held without listing it.

    Attributes:
        inputs: The inputs' names.
        axes: For each input, its frequencies ≥ 0, ascending, in the input's own units.
        factors: The sets whose product this is, each with its inputs and its vectors.
        is_envelope: Whether the frequencies attained may be fewer. It is False only where some
            state and observable attain them all.
        encoding: For a set that is `in_angles`, how those follow from the inputs.

    Examples:
        >>> found = lg.frequencies(["Z0", "0.5 Z1"])
        >>> found.size, found.scales, found.coverage_radius
        (9, (2.0, 1.0), 2.0)
    """

    inputs: tuple[str, ...]
    axes: tuple[Array, ...]
    factors: Sequence[Factor] = field(repr=False)
    is_envelope: bool = True
    encoding: Encoding | None = field(default=None, repr=False)

    @cached_property
    def scales(self) -> tuple[float | None, ...]:
        """γ for each input, or None where its frequencies have no common divisor or are just 0."""
        return tuple(common_divisor(axis[1:]) for axis in self.axes)

    @property
    def is_commensurate(self) -> bool:
        """Whether the output is periodic in every input."""
        return all(
            scale or len(axis) == 1 for scale, axis in zip(self.scales, self.axes, strict=True)
        )

    @property
    def size(self) -> int:
        """The number of frequency vectors, negative ones included."""
        return math.prod(len(factor.vectors) for factor in self.factors)

    @property
    def radius(self) -> float | None:
        """K = √Σ(ω_j/γ_j)², or None for an incommensurate set."""
        return math.sqrt(self._own_lattice.radius_squared) if self.is_commensurate else None

    @property
    def coverage_radius(self) -> float | None:
        """K_cov, the least norm of a missing lattice point, or None for an incommensurate set."""
        return math.sqrt(self._own_lattice.missing_squared) if self.is_commensurate else None

    @cached_property
    def _own_lattice(self) -> Lattice:
        return self.lattice()

    def lattice(self, period: ArrayLike | None = None) -> Lattice:
        """Return the set as integers for a period, by default each input's own, 2π/γ.

        Args:
            period: One period for all the inputs, or one for each.

        Returns:
            The frequency that counts as 1 for each input, and the factors in those units.

        Raises:
            InputError: If the set is incommensurate, or the output lacks that period.
        """
        if not self.is_commensurate:
            raise InputError(
                "The frequencies are incommensurate, so there is no period and no Sobolev bound; "
                "error_floor bounds the error on your data for any real frequencies."
            )
        spacings = np.array([scale or 1.0 for scale in self.scales])
        if period is not None:
            periods = in_order(period, self.inputs, "period", is_data=True)
            if periods.shape not in ((), spacings.shape) or (periods <= 0).any():
                raise InputError(f"period must be one positive number, or {len(spacings)} of them.")
            spacings = 2 * np.pi / np.broadcast_to(periods, spacings.shape)
        factors = []
        for factor in self.factors:
            multiples = factor.vectors / spacings[list(factor.inputs)]
            if not np.allclose(multiples, np.rint(multiples), rtol=_WHOLE_TOLERANCE, atol=0):
                raise InputError(
                    f"The output is not periodic in {self.inputs[factor.inputs[0]]} with that "
                    "period; give a multiple of 2π/γ, or use error_floor."
                )
            factors.append(Factor(factor.inputs, np.rint(multiples).astype(int)))
        return Lattice(spacings, factors, self.inputs)

    def vectors(self) -> Array:
        """Return every frequency vector, one a row.

        Returns:
            An array with `size` rows, and one column for each input.

        Raises:
            LimitError: If it would have over 10⁷ entries.
        """
        if self.size * len(self.axes) > MAX_LISTED_NUMBERS:
            raise LimitError(
                f"The set has {approximately(self.size)} vectors, too many to list; `axes` "
                "describes it input by input."
            )
        rows, repeats = np.empty((self.size, len(self.axes))), self.size
        for factor in self.factors:
            repeats //= len(factor.vectors)
            column = np.repeat(factor.vectors, repeats, axis=0)
            rows[:, factor.inputs] = np.tile(column, (self.size // len(column), 1))
        return rows

    def __repr__(self) -> str:
        text = f"{len(self.axes)} input(s), {approximately(self.size)} frequency vectors"
        if self.is_commensurate:
            text += f", K = {self.radius:.6g}, K_cov = {self.coverage_radius:.6g}"
        else:
            text += ", incommensurate"
        return f"FrequencySet({text}{', an envelope' if self.is_envelope else ''})"


def frequencies(
    generators: Generators | QuantumCircuit,
    inputs: ParameterChoice | None = None,
    *,
    observable: ObservableLike | None = None,
    in_angles: bool = False,
    num_qubits: int | None = None,
) -> FrequencySet:
    """Return the frequencies ω that f(x) = Σ a_ω exp(iω·x) can have.

    An input has the Minkowski sum of the gaps of the generators that it drives, each times its
    factor. Rotations that commute, with nothing between them, count with their joint spectrum.

    Args:
        generators: A circuit, or generators with one parameter each.
        inputs: The parameters to take as inputs; by default all of them.
        observable: If given, gates that cannot reach it are dropped.
        in_angles: Take each distinct angle that depends on the inputs as an input of its own, for
            an encoding that is not linear.
        num_qubits: The width, for generators given as indexed text.

    Returns:
        The set, with its radii K and K_cov if it is commensurate.

    Raises:
        InputError: If an argument is malformed, there are no parameters, or an angle is not linear
            in the inputs and `in_angles` is False.
        LimitError: If a generator's spectrum, or an input's frequencies, are past the limits.

    Examples:
        The eigenvalues ±½ ± 1 have the gaps 1, 2 and 3:

        >>> lg.frequencies(["0.5 Z0 + Z1"]).axes[0].tolist()
        [0.0, 1.0, 2.0, 3.0]
    """
    ir = read(generators, num_qubits=num_qubits)
    if not ir.parameters:
        raise InputError("The circuit has no parameters, so it has no frequencies.")
    columns = split_inputs(ir.parameters, ir.parameters if inputs is None else inputs)[0]
    names = [ir.parameters[column].name for column in columns]
    encoding = None
    if in_angles:
        ir, encoding = angles_as_inputs(ir, columns)
        names = encoding.names
        columns = list(range(len(names)))
    if observable is not None:
        ir = light_cone(ir, outline([read_observable(ir, observable)], ir.num_qubits))
    is_free = observable is None and not isinstance(generators, QuantumCircuit)
    return replace(frequency_set_of(ir, columns, names, is_free=is_free), encoding=encoding)


def frequency_set_of(
    ir: CircuitIR, columns: Sequence[int], names: Sequence[str], *, is_free: bool = False
) -> FrequencySet:
    """Return a circuit IR's frequency set. With `is_free`, the state and observable may be any."""
    blocks = input_blocks(ir, columns)
    axes = frequency_axes(blocks, len(columns))
    factors, is_complete = factors_of(blocks, axes)
    is_attained = is_free and is_complete and len(blocks) <= 1
    return FrequencySet(tuple(names), tuple(axes), factors, is_envelope=not is_attained)


def as_frequency_set(given: FrequencySet | ArrayLike) -> FrequencySet:
    """Return a set, or the set of one input with these frequencies, their negatives and 0."""
    if isinstance(given, FrequencySet):
        return given
    values = real_array("frequency_set", given)
    if values.ndim != 1:
        raise InputError("frequency_set must come from frequencies(), or be one list of numbers.")
    axis = distinct(np.append(np.abs(values), 0.0))
    axis[0] = 0.0
    return FrequencySet(("x",), (axis,), [Factor((0,), symmetric(axis[1:])[:, None])])


def angles_as_inputs(ir: CircuitIR, columns: Sequence[int]) -> tuple[CircuitIR, Encoding]:
    """Return the circuit IR with each input-dependent angle as a new input, and those angles."""
    found: dict[Hashable, tuple[int, Angle]] = {}
    steps, chosen = [], set(columns)
    for step in ir.steps:
        if isinstance(step, Rotation) and step.angle.derivatives.keys() & chosen:
            index, first = found.setdefault(step.angle.direction, (len(found), step.angle))
            step = Rotation(step.generator * step.angle.ratio(first), Angle({index: 1.0}))
        elif isinstance(step, Rotation):
            step = Rotation(step.generator, Angle(offset=1.0))
        steps.append(step)
    if not found:
        raise InputError("No angle depends on the inputs.")
    angles = [angle for _, angle in found.values()]
    return ir.with_steps(steps), Encoding(angles, list(columns), ir.parameters)
