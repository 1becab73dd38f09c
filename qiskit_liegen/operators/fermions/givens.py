"""Rotations of Majorana operators that take each normal mode k to the pair γ_2k, γ_2k+1.

Conjugating by exp(−i·φ/2·iγ_aγ_b) takes the components (u_a, u_b) of Σ u_c γ_c to
(u_a cos φ + u_b sin φ, u_b cos φ − u_a sin φ), a Givens rotation. So both eliminations here are QR
decompositions of the modes' orthogonal matrix. Their planes (a, b) depend only on its size or its
tree, so that the sectors of a ring differ only in their angles.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qiskit_liegen.operators.fermions.majorana import normal_modes
from qiskit_liegen.support.arguments import Array

_NEGLIGIBLE = 1e-15
"""A component of a unit vector below this is round-off, and needs no rotation."""


@dataclass(frozen=True, eq=False)
class Elimination:
    """Rotations, first to last, after which the sum is Σ energies[k]·iγ_2k γ_2k+1."""

    planes: list[tuple[int, int]]
    angles: list[float]
    energies: Array


def along_tree(matrix: Array, parents: Sequence[int]) -> Elimination:
    """Diagonalise an m × m matrix A by at most m(m − 1)/2 rotations on the edges of a tree."""
    energies, modes = normal_modes(matrix)
    planes, angles = [], []
    for target in range(2 * len(energies)):
        if target % 2 == 0:
            _bring_nearest_mode(modes, energies, target // 2)
        for a, b in _edges_towards(target, parents):
            kept, removed = modes[a, target], modes[b, target]
            angle = math.atan2(removed, kept) if abs(removed) > _NEGLIGIBLE else 0.0
            _rotate_rows(modes, a, b, angle)
            planes.append((a, b))
            angles.append(angle)
    return Elimination(planes, angles, _oriented(energies, modes))


def along_chain(matrix: Array) -> Elimination:
    """Diagonalise the matrix A of n sites by n(n − 1)/2 steps, each on two neighbouring sites.

    A step on the operators 0 to 3 rotates in the planes (0, 1) and (2, 3), which are the sites'
    fields, and then in (1, 2) and (0, 3), two commuting bonds that together take two CX gates.
    """
    energies, modes = normal_modes(matrix)
    planes, angles = [], []
    for mode in range(len(energies)):
        _bring_nearest_mode(modes, energies, mode)
        for a in range(len(modes) - 4, 2 * mode - 1, -2):
            rows = modes[a : a + 4, 2 * mode :]
            step = [0.0] * 4
            if np.abs(rows[2:, :2]).max() > _NEGLIGIBLE:
                step = _angles_of_step(rows[:, :2])
                rows[:] = _rotation_of_step(step) @ rows
            planes += [(a, a + 1), (a + 2, a + 3), (a + 1, a + 2), (a, a + 3)]
            angles += step
    return Elimination(planes, angles, _oriented(energies, modes))


def rotated(matrix: Array, rotations: Elimination) -> Array:
    """Return what some rotations make of a matrix A."""
    total = np.eye(len(matrix))
    for (a, b), angle in zip(rotations.planes, rotations.angles, strict=True):
        _rotate_rows(total, a, b, angle)
    return total @ matrix @ total.T


def _rotate_rows(matrix: Array, a: int, b: int, angle: float) -> None:
    cos, sin = math.cos(angle), math.sin(angle)
    matrix[a], matrix[b] = cos * matrix[a] + sin * matrix[b], cos * matrix[b] - sin * matrix[a]


def _angles_of_step(columns: Array) -> list[float]:
    """Return the four angles that clear the last two rows of a 4 × 2 matrix.

    The columns span a plane w = u ∧ v. Under so(4) = su(2) ⊕ su(2) it is two unit vectors, which
    both point along z for the plane (0, 1). The sum and the difference of the fields' angles turn
    one vector each about z, and those of the bonds about x.
    """
    u, v = np.linalg.qr(columns).Q.T  # Nearly parallel columns would cancel in w.
    w = (np.outer(u, v) - np.outer(v, u)).tolist()
    about_z, about_x = [], []
    for sign in (1, -1):
        x = w[0][3] + sign * w[1][2]
        y = w[0][2] - sign * w[1][3]
        z = w[0][1] + sign * w[2][3]
        about_z.append(math.atan2(x, y))
        about_x.append(math.atan2(math.hypot(x, y), z))
    return [
        (about_z[0] - about_z[1]) / 2,
        (about_z[0] + about_z[1]) / 2,
        (about_x[0] + about_x[1]) / 2,
        (about_x[0] - about_x[1]) / 2,
    ]


def _rotation_of_step(angles: list[float]) -> Array:
    c, s = list(map(math.cos, angles)), list(map(math.sin, angles))
    fields = [[c[0], s[0], 0, 0], [-s[0], c[0], 0, 0], [0, 0, c[1], s[1]], [0, 0, -s[1], c[1]]]
    bonds = [[c[3], 0, 0, s[3]], [0, c[2], s[2], 0], [0, -s[2], c[2], 0], [-s[3], 0, 0, c[3]]]
    rotation: Array = np.array(bonds) @ np.array(fields)
    return rotation


def _bring_nearest_mode(modes: Array, energies: Array, place: int) -> None:
    """Swap into this place the remaining mode with most weight on it.

    A localised mode then has no way to travel, and needs rotations only within its own reach.
    """
    rows = modes[2 * place : 2 * place + 2, 2 * place : 2 * len(energies)]
    best = place + int((rows**2).reshape(2, -1, 2).sum(axis=(0, 2)).argmax())
    energies[[place, best]] = energies[[best, place]]
    for side in (0, 1):
        pair = [2 * place + side, 2 * best + side]
        modes[:, pair] = modes[:, pair[::-1]]


def _edges_towards(target: int, parents: Sequence[int]) -> list[tuple[int, int]]:
    """Return the tree's edges among the vertices from `target` on, as (nearer, farther).

    Each edge comes after all those that lie beyond it.
    """
    to_root = [target]
    while to_root[-1] < len(parents):
        to_root.append(parents[to_root[-1]])
    branches = sorted(set(range(target, len(parents))) - set(to_root))
    return [(parents[vertex], vertex) for vertex in branches] + [
        (vertex, parents[vertex]) for vertex in reversed(to_root[:-1])
    ]


def _oriented(energies: Array, modes: Array) -> Array:
    """Negate the energy of each mode that has arrived at its pair reflected."""
    a = 2 * np.arange(len(energies))
    determinants = modes[a, a] * modes[a + 1, a + 1] - modes[a, a + 1] * modes[a + 1, a]
    oriented: Array = energies * np.sign(determinants)
    return oriented
