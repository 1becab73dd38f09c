"""Rotations by Z strings, recognised in the ladders of CX gates that Qiskit writes for them."""

from dataclasses import replace
from functools import cache

from qiskit_liegen.circuits.ir import CircuitIR, FixedGate, Rotation, Step
from qiskit_liegen.operators.pauli.sums import PauliSum


def without_ladders(ir: CircuitIR) -> CircuitIR:
    """Turn each CX·D·CX, with a diagonal rotation D, into one rotation, from the inside out."""
    conjugated = cache(_between_cx)  # Layers repeat their generators.
    kept: list[Step] = []
    for step in ir.gates:
        if len(kept) > 1 and _is_cx(step) and isinstance(turn := kept[-1], Rotation):
            is_enclosed = _is_cx(kept[-2]) and kept[-2].qubits == step.qubits
            if is_enclosed and not any(x for x, _ in turn.generator.terms):
                kept[-2:] = [Rotation(conjugated(turn.generator, *step.qubits), turn.angle)]
                continue
        kept.append(step)
    return ir if len(kept) == len(ir.gates) else replace(ir, gates=tuple(kept), source=None)


def _is_cx(step: Step) -> bool:
    return isinstance(step, FixedGate) and step.kind == "cx"


def _between_cx(diagonal: PauliSum, control: int, target: int) -> PauliSum:
    terms = {(0, z ^ (z >> target & 1) << control): c for (_, z), c in diagonal.terms.items()}
    return PauliSum(terms, diagonal.num_qubits)
