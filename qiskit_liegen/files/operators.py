"""Generators and observables from files."""

import os
from pathlib import Path
from typing import get_args

from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp

from qiskit_liegen.files.circuits import circuit_from, holds_a_circuit
from qiskit_liegen.files.data import load_array
from qiskit_liegen.files.fcidump import is_fcidump
from qiskit_liegen.files.generator_lines import ONE_SUM, Lines, generators_from_lines, sum_from_text
from qiskit_liegen.files.molecules import molecule_from
from qiskit_liegen.files.other_formats import refuse_a_problem_file
from qiskit_liegen.files.text import decoded, naming, read_bytes
from qiskit_liegen.operators.convert import as_operator, with_own_width
from qiskit_liegen.operators.pauli.sums import PauliSum, to_qiskit_list
from qiskit_liegen.operators.text.loaded import LoadedGenerators, LoadedObservable, split_numbering
from qiskit_liegen.operators.text.sums import inline_sum
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import InputError, LimitError
from qiskit_liegen.support.limits import MAX_NUMBERS


def load_generators(path: str | Path, lines: Lines | None = None) -> list[SparsePauliOp]:
    """Return the generators in a file: one Pauli sum a line, or a printed list of operators.

    A table, JSON, a printed `SparsePauliOp` or a `.npy` matrix is one sum, and so one generator.

    Args:
        path: The file.
        lines: `"sum"` adds up all the lines, and `"generators"` takes each line, or each term of
            a table, as a generator. It is needed only where the file could mean either.

    Returns:
        A list of operators of one width. Its `name` says how the file was read, and opens a report.

    Raises:
        InputError: If the file is missing, is malformed, or could be read in both ways.
        LimitError: If it is too large.

    Examples:
        >>> from pathlib import Path
        >>> _ = Path("ansatz.txt").write_text("[Y(0), Z(0) @ Z(1)]")
        >>> lg.load_generators("ansatz.txt").name
        'ansatz.txt, read with each item as a generator'
    """
    return _generators_from(read_bytes(path), str(path), lines)


def load_observable(path: str | Path) -> SparsePauliOp:
    """Return the one Pauli sum in a file.

    Args:
        path: Text with a term a line, a table, JSON, a `.npy` matrix, or a print from Qiskit,
            OpenFermion, Cirq or PennyLane. Labels have Qiskit's order, with qubit 0 last. An
            FCIDUMP gives the Hamiltonian of `load_molecule`.

    Returns:
        The sum. One from indexed text, such as `Z0 Z1`, also fits a wider circuit.

    Raises:
        InputError: If the file is missing, or is not one whole Hermitian operator.
        LimitError: If it is too large.

    Examples:
        >>> from pathlib import Path
        >>> _ = Path("energy.json").write_text('{"ZZ": 1.0, "XI": 0.5}')
        >>> lg.load_observable("energy.json").paulis.to_labels()
        ['ZZ', 'XI']
    """
    return observable_from(read_bytes(path), str(path))


def observable_and_state(given: str) -> tuple[SparsePauliOp | str, str | None]:
    """Return the Pauli sum that is given or the file's, and an FCIDUMP's Hartree–Fock state."""
    if (path := observable_file(given, Path())) is None:
        return given, None
    if is_fcidump(data := read_bytes(path)):
        molecule = molecule_from(data, str(path))
        return molecule.hamiltonian, molecule.state
    return observable_from(data, str(path)), None


def circuit_or_generators_from(
    data: bytes, name: str, lines: str | None = None
) -> QuantumCircuit | list[SparsePauliOp]:
    """Return the circuit or the generators in the content `data` of the file called `name`.

    The content says which it is. `lines` is as for `load_generators`.
    """
    if not holds_a_circuit(data, name):
        return _generators_from(data, name, lines)
    if lines is not None:
        raise InputError(f'{name} holds a circuit, and lines="{lines}" is for Pauli sums.')
    return circuit_from(data, name)


def observable_from(data: bytes, name: str) -> SparsePauliOp:
    """Do what `load_observable` does, for the content `data` of the file called `name`."""
    if is_fcidump(data):
        return molecule_from(data, name).hamiltonian
    content = _text_or_matrix(data, name)
    numbering = None
    with naming(name):
        if isinstance(content, str):
            numbering, text = split_numbering(content)
            operator, width_is_fixed = with_own_width(sum_from_text(text), "The sum")
        else:
            operator, width_is_fixed = with_own_width(content, "The array")
        observable = LoadedObservable(_for_qiskit([operator])[0])
    observable.width_is_fixed = width_is_fixed
    observable.numbering = numbering
    return observable


def observable_file(given: str, folder: Path) -> Path | None:
    """Return the file in `folder` that `--observable` names, or None if it is a Pauli sum.

    Text that could be either, such as `Z0`, is a Pauli sum.
    """
    try:
        inline_sum(split_numbering(given)[1], "The observable")
    except InputError as error:
        if not given.strip() or "\n" in given:
            raise
        # Unlike Path's methods, these accept any text, such as one too long for a name.
        path = folder / os.path.expanduser(given)  # noqa: PTH111
        if os.path.exists(path):  # noqa: PTH110
            return path
        raise InputError(f"The file {str(path)!r:.200} does not exist. {error}") from None
    return None


def _generators_from(data: bytes, name: str, lines: str | None) -> LoadedGenerators:
    if lines is not None and lines not in get_args(Lines):
        raise InputError(f'Use lines="sum" or lines="generators", and not {lines!r:.40}.')
    content = _text_or_matrix(data, name)
    with naming(name):
        if isinstance(content, str):
            generators, how = generators_from_lines(content, lines)
        elif lines == "generators":
            raise InputError('A matrix is one generator, so lines="generators" does not apply.')
        else:
            generators, how = [as_operator(content, name="The array")], ONE_SUM
        return LoadedGenerators(_for_qiskit(generators), f"{Path(name).name}, read {how}")


def _text_or_matrix(data: bytes, name: str) -> str | Array:
    if holds_a_circuit(data, name):
        raise InputError(f"{name} holds a circuit, where Pauli sums are needed.")
    if data.startswith(b"\x93NUMPY") or name.lower().endswith(".npy"):
        return load_array(data, name)
    refuse_a_problem_file(data, name)
    return decoded(data, name)


def _for_qiskit(operators: list[PauliSum]) -> list[SparsePauliOp]:
    """Qiskit stores every letter of every term, also the identities."""
    letters = sum(len(operator.terms) * operator.num_qubits for operator in operators)
    if letters > MAX_NUMBERS:
        raise LimitError(f"The terms times the qubits are over the limit of {MAX_NUMBERS:,}.")
    return to_qiskit_list(operators)
