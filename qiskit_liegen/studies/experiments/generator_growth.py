"""Four ways to an ansatz for a ground state, and the energy of each in equally many gates."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
from pydantic import Field, field_validator, model_validator
from qiskit import QuantumCircuit

from qiskit_liegen.circuits.states import read_state
from qiskit_liegen.designing.growth.grow import grow
from qiskit_liegen.designing.growth.pool import Pool, default_generators
from qiskit_liegen.designing.growth.problem import GroundStateProblem
from qiskit_liegen.devices.compiling.target import two_qubit_gates
from qiskit_liegen.operators.convert import as_operator
from qiskit_liegen.report.tables import Row, Table, column
from qiskit_liegen.running.backends import BackendLike
from qiskit_liegen.running.compile import compile
from qiskit_liegen.running.expectations import expectation
from qiskit_liegen.studies.experiments import plots
from qiskit_liegen.studies.experiments.growth_problems import MODELS, FixedAnsatz, Model
from qiskit_liegen.studies.experiments.growth_rivals import (
    Trainer,
    excitations,
    hamiltonian_layer,
    noncommuting,
)
from qiskit_liegen.studies.study import Distinct, ExactStudy, Repeats, recorded_observable
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_METHODS = {
    "noncommuting": "the non-commuting rule",
    "adapt": "ADAPT",
    "fixed": "the fixed ansatz",
    "grow": "grow",
}

_SOLVED = 1e-8
"""Errors below this share of the initial state's are all the same."""

_TIE = 1.01
"""Errors within this factor are a tie."""

_SELECTIONS = 5
"""The rule's choice depends on the pool's order, so it gets the best of this many orders."""

Method = Callable[[int], tuple[QuantumCircuit, Array]]


class GeneratorGrowth(ExactStudy):
    """Each method gets the same initial state, and at most each number of two-qubit `gates`.

    `observable`, a Pauli sum or a file of one, takes the place of the built-in `problems`. Its file
    is recorded in `observable_content`, as for the study own-circuit.
    """

    study: str = "generator-growth"
    problems: Annotated[list[str], *Distinct] = list(MODELS)
    observable: str | None = None
    observable_content: str | None = None
    state: str | None = None
    fixed_ansatz: FixedAnsatz = "hamiltonian"
    gates: Annotated[list[Annotated[int, Field(ge=1, le=2000)]], *Distinct] = [10, 20, 40, 80]
    restarts: Repeats = 10

    @field_validator("problems")
    @classmethod
    def _are_built_in(cls, names: list[str]) -> list[str]:
        if not set(names) <= set(MODELS):
            raise ValueError(f"the problems are {', '.join(MODELS)}")
        return names

    @model_validator(mode="after")
    def _has_problems_or_observable(self) -> Self:
        if self.observable is not None and self.problems != list(MODELS):
            raise ValueError("give either 'problems' or 'observable'")
        if self.observable is None and (self.state or self.fixed_ansatz != "hamiltonian"):
            raise ValueError("'state' and 'fixed_ansatz' apply only to an 'observable'")
        return self

    def parts(self) -> list[Row]:
        names = self.problems if self.observable is None else ["observable"]
        return [{"problem": name, "method": method} for name in names for method in _METHODS]

    def run_part(self, part: Row, backend: BackendLike) -> Table:
        model = self._model(part["problem"])
        state = None if model.state is None else read_state(model.state, None)
        width = None if state is None else state.num_qubits
        hamiltonian = as_operator(model.hamiltonian, num_qubits=width, name="The observable")
        problem = GroundStateProblem.of(hamiltonian.traceless(), state, None)
        if not problem.gap:
            raise InputError("The initial state already has the lowest energy; give another state.")
        if (least := two_qubit_gates(compile(problem.ends.around([])))) > min(self.gates):
            raise InputError(f"The initial state takes {least} two-qubit gates; raise 'gates'.")

        method, rows = self._method(part["method"], model, problem), []
        for max_gates in sorted(self.gates):
            circuit, weights = method(max_gates)
            energy = float(expectation(circuit, model.hamiltonian, weights).value)
            figures = {
                "max_gates": max_gates,
                "two_qubit_gates": two_qubit_gates(compile(circuit, weights)),
                "parameters": len(weights),
                "error": max(energy - hamiltonian.identity_part - problem.lowest, 0.0),
                "initial_error": problem.gap,
            }
            rows.append(part | figures)
        return rows

    def summary(self, table: Table) -> tuple[Table, str]:
        errors = {method: column(table, "error", method=method).tolist() for method in _METHODS}
        rows: Table = [
            {"problem": case["problem"], "max_gates": case["max_gates"]}
            | {method: errors[method][k] for method in _METHODS}
            for k, case in enumerate(row for row in table if row["method"] == "grow")
        ]
        sentences = (_against(table, method) for method in _METHODS if method != "grow")
        return rows, " ".join(["The table gives the energy above the lowest.", *sentences])

    def figure(self, table: Table) -> "Figure":
        return plots.generator_growth(table, _METHODS, _SOLVED)

    def _model(self, name: str) -> Model:
        if self.observable is None:
            return MODELS[name]()
        loaded = recorded_observable(self.observable, self.observable_content)
        return Model(loaded, self.state, self.fixed_ansatz)

    def _method(self, name: str, model: Model, problem: GroundStateProblem) -> Method:
        """Return a function from a number of gates to a trained circuit."""
        rng = self.rng()

        def grown(max_gates: int) -> tuple[QuantumCircuit, Array]:
            found = grow(
                model.hamiltonian, state=model.state, max_gates=max_gates, seed=rng, progress=False
            )
            return found.circuit, found.weights

        if name == "grow":
            return grown
        if name != "fixed":
            offered = default_generators(problem.hamiltonian, problem.sector, problem.is_real)
        elif model.fixed_ansatz == "uccsd":
            offered = excitations(problem)
        else:
            offered = iter(hamiltonian_layer(problem.hamiltonian))
        pool = Pool(offered, problem.sector, problem.is_real)
        if not pool.generators:
            raise InputError(
                f"No generator of {_METHODS[name]} acts on this state; give another state or "
                "fixed_ansatz."
            )
        trainer = Trainer(problem, pool)
        if name == "adapt":
            return lambda max_gates: trainer.circuit(trainer.adapt(max_gates))
        size = len(pool.generators)
        if name == "noncommuting":
            orders = [np.arange(size), *(rng.permutation(size) for _ in range(_SELECTIONS - 1))]
            layers = [noncommuting(pool.generators, order) for order in orders]
        else:
            layer = trainer.steepest_first() if model.fixed_ansatz == "uccsd" else np.arange(size)
            layers = [layer, layer[::-1]]
        return lambda gates: trainer.circuit(trainer.layered(layers, gates, self.restarts, rng))


def _against(table: Table, method: str) -> str:
    """Return a sentence on how `grow` does against another method."""
    solved = _SOLVED * column(table, "initial_error", method="grow")
    theirs, ours = (
        np.maximum(column(table, "error", method=name), solved) for name in (method, "grow")
    )
    ratios = theirs / ours
    cases = [f"{r['problem']} in {r['max_gates']} gates" for r in table if r["method"] == "grow"]
    lost = [case for case, ratio in zip(cases, ratios, strict=True) if ratio < 1 / _TIE]
    return (
        f"Against {_METHODS[method]}, grow has the lower error in {np.sum(ratios > _TIE)} of "
        f"{len(cases)} cases, and the higher in {len(lost)}"
        + (f" ({', '.join(lost)})" if lost else "")
        + f"; the median ratio of that error to grow's is {np.median(ratios):.2g}."
    )
