"""How Qiskit itself is to decompose a `PauliEvolutionGate` of commuting terms."""

from qiskit import QuantumCircuit, synthesis
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.quantum_info import SparsePauliOp

from qiskit_liegen.circuits.synthesis.network import Turn, write_network
from qiskit_liegen.circuits.synthesis.rotations import multiplexed
from qiskit_liegen.operators.convert import as_operator


class LieTrotter(synthesis.LieTrotter):
    """Qiskit's product formula, with multiplexed rotations where they save CX gates.

    QPY stores only the name of the class, and looks that up in Qiskit. Under this name a file
    opens anywhere, as the same unitary with a ladder for each string.
    """

    def synthesize(self, evolution: PauliEvolutionGate) -> QuantumCircuit:
        """Return the gate's definition, with its global phase."""
        # A gate hands its formula on to its controlled form, which has another kind of operator.
        if isinstance(evolution.operator, SparsePauliOp):
            generator, time = as_operator(evolution.operator), evolution.time
            angles = {string: 2 * c * time for string, c in generator.traceless().terms.items()}
            if generator.terms_commute and (gates := multiplexed(angles)):
                # A quarter turn from two merged links stands for a phase gate.
                merged = [g.rate for g in gates if isinstance(g, Turn) and abs(g.rate) != 1]
                circuit = QuantumCircuit(generator.num_qubits, global_phase=sum(merged) / 2)
                if generator.identity_part:
                    circuit.global_phase -= generator.identity_part * time
                write_network(circuit, gates)
                return circuit
        return super().synthesize(evolution)
