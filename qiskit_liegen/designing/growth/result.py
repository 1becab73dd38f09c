"""What `grow` returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from qiskit import QuantumCircuit, qasm3
from qiskit.transpiler import Target

from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.designing.growth.problem import Ends
from qiskit_liegen.devices.compiling.target import two_qubit_gates
from qiskit_liegen.learning.model_files import encode_observable
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.running.compile import compile
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.estimate import Estimate
from qiskit_liegen.support.formatting import counted
from qiskit_liegen.support.style import COLOURS, GREY, label, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WHY_SHORT = {
    "max_gates": "It stopped at max_gates.",
    "max_seconds": "It stopped short of the tolerance at max_seconds, which can be raised.",
    "stuck": "It is stuck short of the tolerance: none of the generators and commutators that were "
    "tried lowers the energy further. Give a larger pool, or another state.",
}


class Stage(NamedTuple):
    """An ansatz on the way."""

    generators: list[PauliSum]
    weights: Array
    value: float


class GrowthStep(NamedTuple):
    """The size and the energy of an ansatz on the way."""

    two_qubit_gates: int
    value: float
    num_parameters: int


@dataclass(frozen=True, eq=False, repr=False)
class Growth:
    """An ansatz that was grown for a Hamiltonian, with its trained weights.

    Attributes:
        circuit: The state's preparation and then the gates, with the parameters `θ`.
        weights: Their trained values.
        value: The energy at those weights, which is exact.
        two_qubit_gates: Those of `compile(circuit, weights)`, for the device if one was given.
        lowest: The lowest eigenvalue in the initial state's sector.
        tolerance: The distance above `lowest` that was aimed for.
        stop: `"tolerance"` if that was reached; otherwise `"max_gates"`, `"max_seconds"` or
            `"stuck"`.

    Examples:
        >>> grown = lg.grow("XX + YY + ZZ", state="01")
        >>> grown.stop, round(grown.lowest, 6), len(grown.weights)
        ('tolerance', -3.0, 1)
    """

    circuit: QuantumCircuit
    weights: Array
    value: Estimate
    two_qubit_gates: int
    lowest: float
    tolerance: float
    stop: str
    _stages: tuple[Stage, ...]
    _ends: Ends
    _device: Target | None

    @property
    def error(self) -> float:
        """How far `value` is above `lowest`."""
        return float(self.value.value) - self.lowest

    @cached_property
    def history(self) -> list[GrowthStep]:
        """Some circuits from the initial state to this one, with rising gates and falling energy.

        Each has its `two_qubit_gates`, `value` and `num_parameters`. The first use compiles them.
        """
        steps = [GrowthStep(self.two_qubit_gates, float(self.value.value), len(self.weights))]
        for generators, weights, value in reversed(self._stages):
            circuit = self._ends.around(generators)
            gates = two_qubit_gates(compile(circuit, weights, backend=self._device))
            is_initial = not generators
            if value > steps[-1].value and (gates < steps[-1].two_qubit_gates or is_initial):
                steps.append(GrowthStep(gates, value, len(weights)))
        return steps[::-1]

    def to_dict(self) -> dict[str, Any]:
        """Return the result as JSON can hold it.

        Returns:
            The numbers by name, and the `generators` in their order, each as the terms
                of `SparsePauliOp.from_sparse_list`.
        """
        generators = (step.generator for step in read_circuit(self.circuit).rotations)
        return {
            "value": float(self.value.value),
            "lowest": self.lowest,
            "tolerance": self.tolerance,
            "stop": self.stop,
            "two_qubit_gates": self.two_qubit_gates,
            "generators": [encode_observable(own) for own in generators],
            "weights": self.weights.tolist(),
            "history": [step._asdict() for step in self.history],
        }

    def to_qasm(self) -> str:
        """Return the compiled circuit at its weights.

        Returns:
            OpenQASM 3. For a device, a last comment says on which qubits the state ends up.
        """
        compiled = compile(self.circuit, self.weights, backend=self._device)
        text: str = qasm3.dumps(compiled)
        if compiled.layout is None:
            return text
        return f"{text}// Qubit k ends on the k-th of {compiled.layout.final_index_layout()}.\n"

    def plot(self) -> "Figure":
        """Draw the error against the two-qubit gates.

        Returns:
            A Matplotlib figure.
        """
        figure, (axes,) = new_figure(1)
        least = self.tolerance / 100 or 1e-16  # An exact answer has no place on a log scale.
        errors = [max(step.value - self.lowest, least) for step in self.history]
        gates = [step.two_qubit_gates for step in self.history]
        axes.plot(gates, errors, "o-", color=COLOURS[0], drawstyle="steps-post", label="grown")
        if self.stop != "max_gates":
            axes.axhline(self.tolerance or least, color=GREY, linestyle="--", label="tolerance")
        axes.set_yscale("log")
        axes.xaxis.get_major_locator().set_params(integer=True)
        label(axes, "two-qubit gates", "energy above the lowest")
        return figure

    def __repr__(self) -> str:
        return (
            f"The energy is {float(self.value.value):.10g}, which is {self.error:.3g} above the "
            f"lowest value {self.lowest:.10g}, with {counted(len(self.weights), 'generator')} in "
            f"{counted(self.two_qubit_gates, 'two-qubit gate')}. " + _WHY_SHORT.get(self.stop, "")
        ).rstrip()
