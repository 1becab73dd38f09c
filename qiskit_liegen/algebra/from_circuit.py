"""The generators of a circuit's algebra: each rotation's, conjugated by the fixed gates before."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from qiskit_liegen.algebra.classification.string_algebras import classify, holds
from qiskit_liegen.algebra.limits import Limits
from qiskit_liegen.algebra.structure.part import Part
from qiskit_liegen.circuits.angle import Angle
from qiskit_liegen.circuits.ir import CircuitIR, Rotation, unitary
from qiskit_liegen.circuits.passes.blocks import merge_shared
from qiskit_liegen.circuits.passes.frame import Tableau, initial_frame
from qiskit_liegen.operators.pauli import strings
from qiskit_liegen.operators.pauli.sums import ROUND_OFF, PauliSum, joint_qubits
from qiskit_liegen.support.arguments import generic_row
from qiskit_liegen.support.errors import InputError

_MAX_DENSE_QUBITS = 7
"""On so few qubits, generators are conjugated as matrices, whose size does not grow with depth."""

_RANK_TOLERANCE = 1e-9
"""A smaller singular value of the angles' Jacobian, with rows scaled to 1, is round-off."""

_BYTES_FOR_A_TERM = 2000
"""A generous estimate of the memory of a term and its copies while a generator is conjugated."""


@dataclass(frozen=True, eq=False)
class CircuitGenerators:
    """The circuit is F·R·L, where R is a product of rotations by `generators`.

    Attributes:
        is_upper_bound: Whether shared parameters tie the rotations' angles to each other.
        is_rounded: Whether non-Clifford gates, which synthesis may have rounded, went into them.
        conjugate: The map O → F†OF, up to an element of the algebra's own group.
        angles: Each generator's angle.
        leading: L, such as bound data, if the generators are simple only after it.
        as_written: A conjugation that makes sums of the generators' terms as local as it can.
    """

    generators: list[PauliSum]
    is_upper_bound: bool
    is_rounded: bool
    conjugate: Callable[[PauliSum], PauliSum]
    angles: Sequence[Angle] = ()
    leading: Sequence[Rotation] = ()
    as_written: Callable[[list[PauliSum]], list[PauliSum]] = list


def circuit_generators(ir: CircuitIR, limits: Limits) -> CircuitGenerators:
    """Move the fixed gates to the end, and join the rotations that share a parameter."""
    frame = initial_frame(ir)
    rotations = _merged(ir, frame.rotations)
    moving = [step for step in rotations if not step.is_fixed]
    fixed = [step for step in rotations if step.is_fixed]
    leading, rest = _split_leading(rotations)
    # Conjugating spreads strings into sums, so drop or set aside the fixed rotations if possible.
    can_absorb = bool(fixed) and _are_independent(moving)
    if can_absorb and _are_absorbed(leading, rest, limits):
        leading, fixed = [], []
    elif len(leading) == len(fixed) or (can_absorb and _are_absorbed([], rest, limits)):
        fixed = []
    else:
        leading = []
    if fixed:
        moving = _merged(ir, _through_fixed(rotations, limits))
    is_exact = _are_independent(moving)
    if not is_exact and all(step.angle.linear for step in moving):
        # A rotation by a sum of parameters is one rotation by each, and those may join others.
        apart = [
            Rotation(step.generator * derivative, Angle({column: 1.0}))
            for step in moving
            for column, derivative in (step.angle.linear or {}).items()
        ]
        if len(apart) > len(moving):
            apart = _merged(ir, apart)
            if _are_independent(apart):
                moving = apart
                is_exact = True

    return CircuitGenerators(
        [step.generator for step in moving],
        not is_exact,
        bool(fixed),
        partial(_conjugate, frame.clifford, fixed, limits),
        [step.angle for step in moving],
        leading,
        partial(_as_written, frame.clifford, [step.generator for step in ir.rotations]),
    )


def _as_written(
    clifford: Tableau, written: list[PauliSum], operators: list[PauliSum]
) -> list[PauliSum]:
    """Undo the Clifford gates, if that turns every term into one of the circuit's own.

    Gates that only prepare a state, such as singlets, hide the generators' locality and symmetry.
    """
    width = operators[0].num_qubits
    origins = {}
    for string in {string for generator in written for string in generator.terms}:
        ((image, sign),) = clifford.conjugate(PauliSum({string: 1.0}, width)).terms.items()
        origins[image] = string, sign
    if any(operator.terms.keys() - origins.keys() for operator in operators):
        return operators
    return [
        PauliSum({origins[s][0]: origins[s][1] * c for s, c in operator.terms.items()}, width)
        for operator in operators
    ]


def _conjugate(
    clifford: Tableau, fixed: Sequence[Rotation], limits: Limits, operator: PauliSum
) -> PauliSum:
    return conjugated([clifford.conjugate(operator)], fixed, limits)[0]


def conjugated(
    operators: list[PauliSum], fixed: Sequence[Rotation], limits: Limits
) -> list[PauliSum]:
    """Return F†OF for each operator, where F is the product of the constant rotations."""
    if not fixed:
        return operators
    last = [Rotation(operator, Angle({0: 1.0})) for operator in operators]
    return [step.generator for step in _through_fixed([*fixed, *last], limits.restarted())]


def _split_leading(rotations: Sequence[Rotation]) -> tuple[list[Rotation], list[Rotation]]:
    """Return the constant rotations that can come before all that vary, and the others."""
    leading, rest = [], []
    touched = 0
    for step in rotations:
        if step.is_fixed and not step.generator.support & touched:
            leading.append(step)
        else:
            rest.append(step)
            touched |= step.generator.support
    return leading, rest


def _merged(ir: CircuitIR, rotations: Sequence[Rotation]) -> list[Rotation]:
    steps = merge_shared(ir.with_steps(rotations), _commute).steps
    return [step for step in steps if isinstance(step, Rotation) and step.generator.terms]


def _commute(first: PauliSum, second: PauliSum) -> bool:
    """Return whether two sums commute. A dense graph asks this of millions of single strings."""
    if len(first.terms) == 1 == len(second.terms):
        return not strings.anticommute(*first.terms, *second.terms)
    return first.commutes(second)


def _are_independent(rotations: Sequence[Rotation]) -> bool:
    """Return whether the angles can be varied one at a time: their Jacobian has full rank."""
    uses = Counter(column for step in rotations for column in step.angle.derivatives)
    angles = [step.angle for step in rotations if all(uses[k] > 1 for k in step.angle.derivatives)]
    columns = sorted({column for angle in angles for column in angle.derivatives})
    if not angles or len(angles) > len(columns):
        return not angles
    last = max([*columns, *(column for angle in angles for column in angle.columns.values())])
    point = generic_row(last + 1)
    try:
        jacobian = np.array([[angle.derivative(k, point)[0] for k in columns] for angle in angles])
    except InputError:
        return False
    jacobian /= np.abs(jacobian).max(axis=1, keepdims=True).clip(np.finfo(float).tiny)
    return int(np.linalg.matrix_rank(jacobian, tol=_RANK_TOLERANCE)) == len(angles)


def _are_absorbed(leading: Sequence[Rotation], rest: Sequence[Rotation], limits: Limits) -> bool:
    """Return whether leaving out the constant rotations leaves the algebra as it is.

    That holds for one that the rotations before it generate, and for a leading one that lies in
    the whole algebra. It keeps wide circuits with bound data among Pauli strings.
    """
    width = [*leading, *rest][0].generator.num_qubits
    seen: dict[strings.String, None] = {}
    parts: list[Part] = []
    for step in rest:
        terms = step.generator.traceless().terms
        if not step.is_fixed:
            seen |= dict.fromkeys(terms if len(terms) == 1 else ())
        elif not all(string in seen or holds(parts, string) for string in terms):
            parts = classify(list(seen), width, limits)
            if not all(holds(parts, string) for string in terms):
                return False
    parts = classify(list(seen), width, limits) if leading else []
    return all(holds(parts, s) for step in leading for s in step.generator.traceless().terms)


def _through_fixed(rotations: Sequence[Rotation], limits: Limits) -> list[Rotation]:
    """Return the rotations that vary, each conjugated by the constant ones before it."""
    qubits = joint_qubits([step.generator for step in rotations])
    is_dense = 0 < len(qubits) <= _MAX_DENSE_QUBITS and any(step.is_fixed for step in rotations)
    matrix = np.eye(2 ** len(qubits) if is_dense else 1)  # The fixed gates so far, if dense.
    before = []  # Those that are not in the matrix.
    moved = []
    for step in rotations:
        generator = step.generator
        if step.is_fixed:
            before.append(step)
            continue
        if is_dense:
            matrix = unitary(before, qubits) @ matrix
            before = []
            dense = matrix.conj().T @ generator.traceless().restricted(qubits).matrix() @ matrix
            turned = PauliSum.from_matrix(dense).traceless().placed(qubits, generator.num_qubits)
            generator = turned.shifted(generator.identity_part)
        for gate in reversed(before):
            generator = _conjugated(generator, gate, limits)
        moved.append(Rotation(generator, step.angle))
    return moved


def _conjugated(operator: PauliSum, gate: Rotation, limits: Limits) -> PauliSum:
    """Return exp(iaH)·O·exp(−iaH): string by string, or else by its series in short steps."""
    if not operator.support & gate.generator.support:
        return operator
    width = operator.num_qubits
    time = gate.angle.offset
    if gate.generator.terms_commute:
        for axis, coefficient in gate.generator.terms.items():
            turned = operator.subset(s for s in operator.terms if strings.anticommute(s, axis))
            phase = 2 * coefficient * time
            across = PauliSum({axis: -np.sin(phase) / 2}, width).bracket(turned)
            operator = PauliSum.total([operator, turned * (np.cos(phase) - 1), across], width)
    else:
        steps = int(abs(time) * gate.generator.traceless().one_norm) + 1
        for _ in range(steps):
            series = [operator]
            while series[-1].norm > ROUND_OFF / 100 * operator.traceless().norm:
                _check_size(series[-1], limits, len(gate.generator.terms))
                series.append(gate.generator.bracket(series[-1]) * (-time / steps / len(series)))
            operator = PauliSum.total(series, width)
    _check_size(operator, limits, 2)
    floor = ROUND_OFF * operator.traceless().norm
    return operator.subset(s for s, c in operator.terms.items() if abs(c) > floor)


def _check_size(operator: PauliSum, limits: Limits, growth: int) -> None:
    known = f"Non-Clifford gates spread a generator over {len(operator.terms):,} Pauli strings"
    limits.check(known, memory=_BYTES_FOR_A_TERM * growth * len(operator.terms))
