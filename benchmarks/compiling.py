"""Two-qubit gates on fake_fez, beside the best of Qiskit's routes.

Qiskit's routes are level 3; level 3 to CX and U, which builds a Pauli network, and then level 3 for
the device; and for QAOA its swap strategy on a line. They get the device without its dead couplers,
which they would otherwise use, and the circuit both bound and with its parameters.

Goals: those in `GOALS`, and nowhere more gates than Qiskit. Name rows to run only those, or give
"workloads" or "others" for all of those. Circuits on few enough qubits are checked as they compile.
"""

import sys
import time
import warnings

import harness  # noqa: F401
import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector, library
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import SparsePauliOp, random_pauli_list
from qiskit.synthesis import synth_qft_full
from qiskit.transpiler import PassManager
from qiskit.transpiler.passes.routing import commuting_2q_gate_routing as commuting

import qiskit_liegen as lg
from qiskit_liegen.devices.compiling.couplers import Couplers
from qiskit_liegen.devices.compiling.target import restricted, two_qubit_depth, two_qubit_gates
from qiskit_liegen.running.backends import device_of
from tests import workloads as w

GOALS = {
    "UCCSD H4": (450, None),
    "UCCSD LiH": (2000, None),
    "QAOA complete 20, p 1": (570, 60),
    "QAOA complete 40, p 2": (4680, 240),
    "QAOA 3-regular 100, p 2": (2300, None),
}
"""The most two-qubit gates, and the most two-qubit depth."""


def measured_everywhere(circuit):
    """Return a workload whose observable's light cone is the whole circuit."""
    width = circuit.num_qubits
    return w.Workload(circuit, SparsePauliOp(["X" * width, "Z" * width]))


def after_rotations(circuit):
    start = QuantumCircuit(circuit.num_qubits)
    for qubit, angle in enumerate(ParameterVector("start", circuit.num_qubits)):
        start.ry(angle, qubit)
    return start.compose(circuit)


def random_strings(width, count):
    circuit, angles = QuantumCircuit(width), ParameterVector("t", count)
    for string, angle in zip(random_pauli_list(width, count, 1, phase=False), angles, strict=True):
        circuit.append(library.PauliEvolutionGate(string, angle), circuit.qubits)
    return circuit


def random_cx(width, count):
    circuit, rng = QuantumCircuit(width), np.random.default_rng(1)
    for angle in ParameterVector("t", count):
        pair = rng.permutation(width)[:2].tolist()
        circuit.ry(angle, pair)
        circuit.cx(*pair)
    return circuit


def hubbard_grid(rows, columns):
    """Two steps of hopping, with Jordan–Wigner strings, and of repulsion."""
    sites = rows * columns
    gates = [(SparsePauliOp("ZZ"), [site, site + sites]) for site in range(sites)]
    for spin in (0, sites):
        for a, b in w.grid(rows, columns).edges:
            hop = SparsePauliOp([end + "Z" * (b - a - 1) + end for end in "XY"])
            gates.append((hop, range(spin + a, spin + b + 1)))
    circuit = QuantumCircuit(2 * sites)
    circuit.x(range(0, 2 * sites, 2))
    for (operator, qubits), angle in zip(
        gates * 2, ParameterVector("t", 2 * len(gates)), strict=True
    ):
        circuit.append(library.PauliEvolutionGate(operator, angle), qubits)
    return circuit


def cubic_qaoa(width, count):
    rng = np.random.default_rng(1)
    terms = [("ZZZ", rng.permutation(width)[:3], rng.normal()) for _ in range(count)]
    return library.qaoa_ansatz(SparsePauliOp.from_sparse_list(terms, width), reps=2)


OTHERS = {
    "real_amplitudes 10, full": lambda: library.real_amplitudes(10, "full"),
    "efficient_su2 16, circular": lambda: library.efficient_su2(16, entanglement="circular"),
    "CZ layers 14, full": lambda: library.n_local(14, "ry", "cz", "full", reps=2),
    "CRX layers 8, sca": lambda: library.n_local(8, "ry", "crx", "sca"),
    "excitation_preserving 8, full": lambda: after_rotations(
        library.excitation_preserving(8, reps=2)
    ),
    "zz_feature_map 10": lambda: library.zz_feature_map(10),
    "pauli_feature_map 6": lambda: library.pauli_feature_map(6, paulis=["Z", "XY", "ZZZ"]),
    "Fourier transform 16": lambda: after_rotations(synth_qft_full(16)),
    "quantum volume 8": lambda: library.quantum_volume(8, seed=1),
    "quantum volume 16": lambda: library.quantum_volume(16, seed=1),
    "random gates 10": lambda: random_circuit(10, 12, max_operands=3, seed=1),
    "random gates 30": lambda: random_circuit(30, 10, max_operands=2, seed=1),
    "random strings 8": lambda: random_strings(8, 40),
    "random strings 20": lambda: random_strings(20, 30),
    "cubic QAOA 16": lambda: cubic_qaoa(16, 24),
    "cubic QAOA 40": lambda: cubic_qaoa(40, 40),
    "random CX gates 20": lambda: random_cx(20, 200),
    "Hubbard grid 3x3": lambda: hubbard_grid(3, 3),
    "XXZ grid 5x5": lambda: w.xxz(w.grid(5, 5), 2).circuit,
    "spin-adapted UCCSD H4": lambda: w.spin_adapted_uccsd(w.MOLECULES["H4"]).circuit,
}
"""Families of circuits that are no workloads."""

ROWS = {
    "QAOA complete 20, p 1": lambda: w.qaoa(w.complete(20), 1),
    "QAOA complete 40, p 2": lambda: w.qaoa(w.complete(40), 2),
    **w.WORKLOADS,
    **{name: lambda make=make: measured_everywhere(make()) for name, make in OTHERS.items()},
}
GROUPS = {"workloads": list(w.WORKLOADS), "others": list(OTHERS)}

device = device_of("fake_fez").target
working = restricted(device, range(device.num_qubits))


def level_3(circuit, **how):
    return transpile(circuit, optimization_level=3, seed_transpiler=0, **how)


def by_swap_strategy(cost, values):
    """Route QAOA's ZZ terms through Qiskit's swap network, every other layer backwards."""
    line = Couplers(working).line(cost.num_qubits, 1)
    strategy = commuting.SwapStrategy.from_line(list(range(len(line))))
    colours = {(k, k + 1): k % 2 for k in range(len(line) - 1)}
    router = PassManager(
        [
            commuting.FindCommutingPauliEvolutions(),
            commuting.Commuting2qGateRouter(strategy, colours),
        ]
    )
    routed = QuantumCircuit(cost.num_qubits)
    routed.h(routed.qubits)
    for index, (beta, gamma) in enumerate(values.reshape(2, -1).T):
        layer = QuantumCircuit(cost.num_qubits)
        layer.append(library.PauliEvolutionGate(cost, gamma), layer.qubits)
        layer = router.run(layer)
        routed.compose(layer.reverse_ops() if index % 2 else layer, inplace=True)
        routed.rx(2 * beta, routed.qubits)
    return level_3(routed, target=working, initial_layout=line, routing_method="none")


def qiskits_routes(name, workload, values):
    circuit = workload.circuit
    for form in (circuit.assign_parameters(values), circuit):
        yield "level 3", level_3(form, target=working)
        yield "CX and U first", level_3(level_3(form, basis_gates=["cx", "u"]), target=working)
    if name.startswith("QAOA") and circuit.num_qubits <= 50:
        yield "swap strategy", by_swap_strategy(workload.observable, values)


def row(name):
    workload = ROWS[name]()
    circuit = workload.circuit
    values = np.random.default_rng(1).uniform(0.2, 1, circuit.num_parameters)
    start = time.process_time()
    try:
        ours = lg.compile(circuit, values, backend="fake_fez")
    except lg.LimitError as error:
        print(f"{name}: refused. {error}")
        return
    seconds = time.process_time() - start
    gates, depth = two_qubit_gates(ours), two_qubit_depth(ours)
    route, theirs = min(qiskits_routes(name, workload, values), key=lambda r: two_qubit_gates(r[1]))
    most_gates, most_depth = GOALS.get(name, (np.inf, None))
    is_met = gates <= min(most_gates, two_qubit_gates(theirs)) and depth <= (most_depth or np.inf)
    if name in GOALS:
        cost = lg.cost(circuit, workload.observable, values, backend="fake_fez", shots=16)
        assert (cost.two_qubit_gates, cost.two_qubit_depth) == (gates, depth)
    print(
        f"{name}: {gates:,} at depth {depth:,}, in {seconds:.2g} s;",
        f"Qiskit {two_qubit_gates(theirs):,} at depth {two_qubit_depth(theirs):,}, by {route};",
        f"goal {'met' if is_met else 'MISSED'}",
        flush=True,
    )


warnings.simplefilter("ignore")
for argument in sys.argv[1:] or GOALS:
    for name in GROUPS.get(argument, [argument]):
        row(name)
