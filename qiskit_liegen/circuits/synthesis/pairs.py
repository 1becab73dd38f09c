"""Runs of gates on one pair of qubits, synthesised anew where that takes fewer CX gates."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Qubit
from qiskit.converters import circuit_to_dag, dag_to_circuit
from qiskit.dagcircuit import DAGOpNode
from qiskit.synthesis import two_qubit_cnot_decompose

from qiskit_liegen.circuits.synthesis.dense import accurate_synthesis
from qiskit_liegen.support.arguments import Array

_CX = np.eye(4)[[0, 3, 2, 1]], np.eye(4)[[0, 1, 3, 2]]
"""The matrices with the control on qubit 0, and on qubit 1."""


def with_merged_pairs(circuit: QuantumCircuit) -> QuantumCircuit:
    """Shorten a circuit of CX and one-qubit gates. A run that Qiskit would round stays as it is."""
    dag = circuit_to_dag(circuit, copy_operations=False)
    shorter = []
    for run in dag.collect_2q_runs():
        links = [node for node in run if node.name == "cx"]
        if len(links) < 2:
            continue
        qubits = links[0].qargs
        matrix = _product(run, qubits)
        if two_qubit_cnot_decompose.num_basis_gates(matrix) < len(links):
            gates = accurate_synthesis(matrix)
            if gates is not None and gates.num_nonlocal_gates() < len(links):
                shorter.append((run, links[0], gates))
    if not shorter:
        return circuit
    # The run's first CX stands for it, since all that comes before that is on one of its qubits.
    for run, first, gates in shorter:
        for node in run:
            if node != first:
                dag.remove_op_node(node)
        dag.substitute_node_with_dag(first, circuit_to_dag(gates))
    return dag_to_circuit(dag, copy_operations=False)


def _product(run: list[DAGOpNode], qubits: tuple[Qubit, ...]) -> Array:
    total = np.eye(4, dtype=complex)
    for node in run:
        side = qubits.index(node.qargs[0])
        if node.name == "cx":
            total = _CX[side] @ total
        else:
            total = (node.matrix @ total.reshape((1, 2, 8) if side else (2, 2, 4))).reshape(4, 4)
    return total
