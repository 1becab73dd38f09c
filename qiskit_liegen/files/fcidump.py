"""The FCIDUMP format of Knowles and Handy: a Fortran namelist, and then one integral a line.

PySCF's reader stops at the first blank line, takes orbital energies for the core energy, and
overwrites one spin's integrals with the other's, all without a word. So the file is read here.
"""

import re
from dataclasses import dataclass

import numpy as np

from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import InputError, LimitError
from qiskit_liegen.support.limits import MAX_ORBITALS

_OPENING = re.compile(rb"(\xef\xbb\xbf)?(\s|[#!].*\n)*+[&$]FCI\b", re.IGNORECASE)
_HEADER = re.compile(r"[&$]FCI\b(.*?)([&$]END|/|\$)", re.IGNORECASE | re.DOTALL)
_FORTRAN_EXPONENTS = str.maketrans("dD", "ee")

_ROUNDING = 1e-6
"""Integrals that symmetry makes equal may differ by this share of the largest, as printed."""


@dataclass(frozen=True, eq=False)
class Integrals:
    """A molecule in real orbitals that both spins share.

    Attributes:
        two_body: (pq|rs), in chemists' order.
        electrons: How many have spin up, and spin down.
    """

    core_energy: float
    one_body: Array
    two_body: Array
    electrons: tuple[int, int]


def is_fcidump(data: bytes) -> bool:
    """Return whether a file opens as an FCIDUMP does."""
    return _OPENING.match(data) is not None


def check_orbitals(count: int) -> None:
    """Refuse a molecule whose Hamiltonian would have too many terms."""
    if count > MAX_ORBITALS:
        raise LimitError(
            f"The molecule has {count:,} orbitals, and the limit is {MAX_ORBITALS}; choose an "
            "active space, as PySCF's CASCI does."
        )


def read_fcidump(text: str) -> Integrals:
    """Return the integrals in an FCIDUMP of restricted orbitals."""
    text = re.sub(r"[#!].*", "", text)
    if (header := _HEADER.search(text)) is None:
        raise InputError("An FCIDUMP opens with a header from &FCI to &END, and this has none.")
    size, electrons = _read_header(header[1].upper())
    values, indices = _read_lines(text[header.end() :], text.count("\n", 0, header.end()) + 1, size)
    kinds = np.count_nonzero(indices, axis=1)  # A line with one index is an orbital's energy.
    if np.count_nonzero(kinds == 0) != 1 or not (kinds == 2).any():
        raise InputError(
            "An FCIDUMP needs one-electron integrals, and one core energy such as '0.7 0 0 0 0'. "
            "Check that it is not cut short, and that both spins have the same orbitals."
        )
    pairs: list[tuple[int, ...]] = [(0, 1), (1, 0)]
    orders = [(*a, *(2 + k for k in b)) for a in pairs for b in pairs]
    orders += [order[2:] + order[:2] for order in orders]
    return Integrals(
        values[kinds == 0].item(),
        _symmetric(values[kinds == 2], indices[kinds == 2, :2], pairs, size),
        _symmetric(values[kinds == 4], indices[kinds == 4], orders, size),
        electrons,
    )


def _read_header(header: str) -> tuple[int, tuple[int, int]]:
    """Return the number of orbitals, and of electrons with each spin."""
    if re.search(r"\b(I?UHF|TREL)\s*=\s*\.?[T1]", header):
        raise InputError("Its orbitals differ between the spins; write it from RHF or ROHF ones.")
    numbers = {key: int(n) for key, n in re.findall(r"(\w+)\s*=\s*([-+]?[0-9]{1,9})\b", header)}
    if missing := {"NORB", "NELEC"} - numbers.keys():
        raise InputError(f"Its header lacks {' and '.join(sorted(missing))}.")
    size, total, spin = numbers["NORB"], numbers["NELEC"], numbers.get("MS2", 0)
    check_orbitals(size)
    up, down = (total + spin) // 2, (total - spin) // 2
    if size < 1 or up + down != total or not 0 <= min(up, down) <= max(up, down) <= size:
        raise InputError(
            f"NELEC={total} electrons with MS2={spin} do not fit NORB={size} orbitals."
        )
    return size, (up, down)


def _read_lines(text: str, first_line: int, size: int) -> tuple[Array, Array]:
    """Return each line's value, and its four indices."""
    values, rows = [], []
    for number, line in enumerate(text.split("\n"), first_line):
        if not (words := line.replace(",", " ").split()):
            continue
        try:
            value, row = float(words[0].translate(_FORTRAN_EXPONENTS)), list(map(int, words[1:]))
        except ValueError:
            value, row = np.nan, []
        used = 4 - row.count(0)
        is_placed = len(row) == 4 and used != 3 and all(0 < index <= size for index in row[:used])
        if not (is_placed and np.isfinite(value)):
            raise InputError(
                f"Line {number}, {line.strip()!r:.60}, must be a real number and four indices of "
                f"orbitals up to {size}, with any zeros last."
            )
        values.append(value)
        rows.append(row)
    return np.array(values), np.array(rows, int).reshape(-1, 4)


def _symmetric(values: Array, indices: Array, orders: list[tuple[int, ...]], size: int) -> Array:
    """Return the tensor with these entries, and with those that permuting the indices gives."""
    tensor = np.zeros((size,) * indices.shape[1])
    places = [tuple(indices.T[list(order)] - 1) for order in orders]
    for place in places:
        tensor[place] = values
    tensor = sum((tensor.transpose(order) for order in orders), np.zeros(())) / len(orders)
    clashes = np.abs(tensor[places[0]] - values) > _ROUNDING * np.abs(values).max(initial=0)
    if clashes.any():
        raise InputError(
            f"The integral with the indices {indices[clashes][0].tolist()} has two values, under "
            "the symmetries of real orbitals that both spins share."
        )
    return tensor
