"""The problems on which `verdict-check` tests the verdicts: small, and of many kinds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import efficient_su2, real_amplitudes, zz_feature_map

from qiskit_liegen.circuits.building import evolution_circuit
from qiskit_liegen.circuits.states import state_circuit
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.trainability.ensemble import WHOLE_TURN

_DATA_POINTS = 6
_OWN_STARTS = 400

_RING = [(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (5, 0)]
_PRISM = [(0, 1), (1, 2), (2, 0), (3, 4), (4, 5), (5, 3), (0, 3), (1, 4), (2, 5)]
_HOUSE = [(0, 1), (1, 2), (2, 3), (3, 0), (2, 4), (3, 4)]
_HOUSE_WEIGHTS = [0.31, 0.94, 0.58, 1.27, 0.73, 0.45]

# H₂ near its equilibrium length, in a minimal basis and the Jordan–Wigner encoding, in hartree.
_HYDROGEN = (
    "0.1712 (Z0 + Z1) - 0.2228 (Z2 + Z3) + 0.1686 Z0 Z1 + 0.1743 Z2 Z3"
    " + 0.1205 (Z0 Z2 + Z1 Z3) + 0.1659 (Z0 Z3 + Z1 Z2)"
    " + 0.0453 (X0 Y1 Y2 X3 + Y0 X1 X2 Y3 - X0 X1 Y2 Y3 - Y0 Y1 X2 X3)"
)
_EXCITATIONS = [
    "(Y0 Z1 X2 - X0 Z1 Y2) / 2",
    "(Y1 Z2 X3 - X1 Z2 Y3) / 2",
    "(X0 X1 X2 Y3 + X0 X1 Y2 X3 - X0 Y1 X2 X3 - Y0 X1 X2 X3"
    " - Y0 Y1 Y2 X3 - Y0 Y1 X2 Y3 + Y0 X1 Y2 Y3 + X0 Y1 Y2 Y3) / 8",
]


@dataclass(frozen=True, eq=False)
class TrialProblem:
    """A circuit, what is measured, and the distribution of the initial weights.

    The loss is the observable's mean f. With data it is the mean of −label · f over the points.

    Attributes:
        circuit: Its inputs, if it has any, are the vector `x`, and come before the weights.
        angles: The range of each initial weight, unless `starts` is given.
        starts: A sample of the initial weights, one a row.
        labels: For each row of `data`, +1 or −1.
    """

    circuit: QuantumCircuit
    observable: str
    angles: tuple[float, float] = WHOLE_TURN
    starts: Array | None = None
    data: Array | None = None
    labels: Array | None = None

    @property
    def weights(self) -> list[str]:
        """The names of the parameters that are trained."""
        inputs = 0 if self.data is None else self.data.shape[1]
        return [parameter.name for parameter in self.circuit.parameters[inputs:]]

    @property
    def keywords(self) -> dict[str, Any]:
        """The initial weights and the data, as `analyze` and `sampled_variance` take them."""
        if self.starts is not None:
            return {"starts": self.starts, "data": self.data}
        return {"angles": self.angles, "data": self.data}

    def draw_weights(self, count: int, rng: np.random.Generator) -> Array:
        """Return rows of initial weights. It shares no code with what is being tested."""
        if self.starts is not None:
            return rng.choice(self.starts, count)
        return rng.uniform(*self.angles, (count, len(self.weights)))

    def draw_rows(self, count: int, rng: np.random.Generator) -> Array:
        """Return rows of all the parameters, each with a random point of the data."""
        weights = self.draw_weights(count, rng)
        if self.data is None:
            return weights
        return np.hstack([rng.choice(self.data, count), weights])

    def loss_terms(self, weights: Array) -> tuple[Array, Array]:
        """Return rows shaped (starts, points, parameters), and each point's factor in the loss."""
        if self.data is None or self.labels is None:
            return weights[:, None, :], np.ones(1)
        rows = [[np.append(point, start) for point in self.data] for start in weights]
        return np.array(rows), -self.labels / len(self.labels)


def _sum(template: str, qubits: range) -> str:
    """Return a sum over sites, in which {0} is a qubit and {1} the next."""
    return " + ".join(template.format(qubit, qubit + 1) for qubit in qubits)


def _parity(width: int) -> str:
    return " ".join(f"Z{qubit}" for qubit in range(width))


def _ising(width: int) -> str:
    return f"-({_sum('Z{0} Z{1}', range(width - 1))}) - ({_sum('X{0}', range(width))})"


def _evolved(state: str, generators: list[str]) -> QuantumCircuit:
    return state_circuit(state).compose(evolution_circuit(generators, num_qubits=len(state)))


def _uccsd(angles: tuple[float, float] = WHOLE_TURN) -> TrialProblem:
    return TrialProblem(_evolved("0011", _EXCITATIONS), _HYDROGEN, angles)


def _qaoa(
    edges: list[tuple[int, int]],
    layers: int,
    sizes: Sequence[float] | None = None,
    angles: tuple[float, float] = WHOLE_TURN,
) -> TrialProblem:
    width = 1 + max(map(max, edges))
    weighted = zip(sizes or [1.0] * len(edges), edges, strict=True)
    cut = " + ".join(f"{size / 2} Z{first} Z{second}" for size, (first, second) in weighted)
    mixer = _sum("X{0}", range(width))
    return TrialProblem(_evolved("+" * width, [cut, mixer] * layers), cut, angles)


def _ising_ansatz() -> TrialProblem:
    layer = [_sum("Z{0} Z{1}", range(5)), _sum("X{0}", range(6))]
    return TrialProblem(_evolved("+" * 6, layer * 2), _ising(6))


def _xxz_ansatz() -> TrialProblem:
    hopping, coupling = "X{0} X{1} + Y{0} Y{1}", "Z{0} Z{1}"
    odd, even = range(1, 3, 2), range(0, 3, 2)
    layer = [_sum(term, bonds) for bonds in (odd, even) for term in (coupling, hopping)]
    energy = f"{_sum(hopping, range(3))} + 0.5 ({_sum(coupling, range(3))})"
    return TrialProblem(_evolved("0101", layer * 2), energy)


def _matchgates() -> TrialProblem:
    layer = [f"X{q} X{q + 1}" for q in range(4)] + [f"Z{q}" for q in range(5)]
    return TrialProblem(_evolved("00000", layer * 2), "Z2")


def _gaussian_start() -> TrialProblem:
    circuit = real_amplitudes(4, reps=2)
    starts = np.random.default_rng(0).normal(0, 0.3, (_OWN_STARTS, circuit.num_parameters))
    return TrialProblem(circuit, _ising(4), starts=starts)


def _product(width: int, observable: str) -> TrialProblem:
    return TrialProblem(_evolved("0" * width, [f"Y{q} / 2" for q in range(width)]), observable)


def _classifier(circuit: QuantumCircuit, features: int, observable: str) -> TrialProblem:
    """Return the task of telling the points with a large first feature from the others."""
    data = np.random.default_rng(0).uniform(0, np.pi, (_DATA_POINTS, features))
    labels = np.where(data[:, 0] > np.median(data[:, 0]), 1.0, -1.0)
    return TrialProblem(circuit, observable, data=data, labels=labels)


def _angle_classifier() -> TrialProblem:
    circuit = QuantumCircuit(3)
    for qubit, feature in enumerate(ParameterVector("x", 3)):
        circuit.ry(feature, qubit)
    return _classifier(circuit.compose(real_amplitudes(3, reps=1)), 3, "Z2")


def _feature_map_classifier() -> TrialProblem:
    circuit = zz_feature_map(3, reps=1).compose(real_amplitudes(3, reps=1))
    return _classifier(circuit, 3, _parity(3))


def _reuploading_classifier() -> TrialProblem:
    circuit = QuantumCircuit(2)
    features, weights = ParameterVector("x", 2), ParameterVector("θ", 6)
    for layer in range(3):
        for qubit in range(2):
            circuit.rx(features[qubit], qubit)
            circuit.ry(weights[2 * layer + qubit], qubit)
        circuit.cz(0, 1)
    return _classifier(circuit, 2, "Z0")


def _beside_an_idle_qubit(observable: str) -> TrialProblem:
    """Qubit 1 stays in |0⟩, where Z₁ is sharp and X₁ is pure noise."""
    return TrialProblem(_evolved("00", ["Y0 / 2", "X0 / 2"]), observable)


def _deep_parity(width: int, layers: int) -> TrialProblem:
    """Only four of the first rotations are trained, so that a gradient stays cheap to sample."""
    circuit = efficient_su2(width, reps=layers, entanglement="circular")
    trained = circuit.parameters[:4]
    rng = np.random.default_rng(0)
    frozen = {p: rng.uniform(*WHOLE_TURN) for p in circuit.parameters if p not in trained}
    return TrialProblem(circuit.assign_parameters(frozen), _parity(width))


def _damped_parity() -> TrialProblem:
    """Six qubits near the equator each multiply the parity by 0.27, as a wide circuit's would."""
    circuit = QuantumCircuit(8)
    circuit.compose(real_amplitudes(2, reps=1), [0, 1], inplace=True)
    circuit.ry(1.3, range(2, 8))
    return TrialProblem(circuit, _parity(8))


def _nearly_mixed() -> TrialProblem:
    """Each trained qubit is almost maximally entangled with one that is not measured."""
    circuit = QuantumCircuit(4)
    circuit.ry(np.pi / 2 - 5e-4, [0, 1])
    circuit.cx([0, 1], [2, 3])
    circuit.compose(real_amplitudes(2, reps=1), [0, 1], inplace=True)
    return TrialProblem(circuit, "Z0 + Z1")


def _narrow_start(half_width: float) -> TrialProblem:
    """At zero weights the loss is stationary, and X₀X₁ is as noisy as it can be."""
    return TrialProblem(_evolved("00", ["Y0 / 2", "Y1 / 2"]), "X0 X1", (-half_width, half_width))


PROBLEMS: dict[str, Callable[[], TrialProblem]] = {
    "UCCSD, H2": _uccsd,
    "UCCSD, H2, near zero": partial(_uccsd, (-0.05, 0.05)),
    "QAOA, ring": partial(_qaoa, _RING, 2),
    "QAOA, 3-regular": partial(_qaoa, _PRISM, 2),
    "QAOA, weighted": partial(_qaoa, _HOUSE, 2, _HOUSE_WEIGHTS),
    "QAOA, small angles": partial(_qaoa, _PRISM, 2, angles=(0.0, 0.3)),
    "Ising ansatz": _ising_ansatz,
    "XXZ ansatz": _xxz_ansatz,
    "matchgates": _matchgates,
    "efficient, local": lambda: TrialProblem(efficient_su2(4, reps=2), "Z0 Z1"),
    "efficient, global": lambda: TrialProblem(real_amplitudes(7, reps=2), _parity(7)),
    "efficient, near zero": lambda: TrialProblem(efficient_su2(4, reps=1), _ising(4), (-0.1, 0.1)),
    "efficient, Gaussian": _gaussian_start,
    "product, global": partial(_product, 8, _parity(8)),
    "classifier, angles": _angle_classifier,
    "classifier, ZZ map": _feature_map_classifier,
    "classifier, re-uploading": _reuploading_classifier,
    "sharp term": partial(_beside_an_idle_qubit, "Z0 + 1000 Z1"),
    "unequal terms": partial(_product, 4, "Z0 + 0.003 (Z1 + Z2 + Z3)"),
    "deep, global": partial(_deep_parity, 14, 4),
    "narrow start": partial(_narrow_start, 5e-3),
    "very narrow start": partial(_narrow_start, 1e-4),
    "noisy term": partial(_beside_an_idle_qubit, "Z0 + 1000 X1"),
    "damped parity": _damped_parity,
    "nearly mixed": _nearly_mixed,
}
