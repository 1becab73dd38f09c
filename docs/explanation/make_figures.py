"""Draw the figures of the explanation pages, beside this file, from the package's own results."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from qiskit import QuantumCircuit
from qiskit.circuit.library import efficient_su2

import qiskit_liegen as lg
from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.engines.choice import exact_engine
from qiskit_liegen.engines.engine import Outputs, Task
from qiskit_liegen.support.style import BLUE, GREEN, GREY, RED, label, new_figure, png


def frequencies() -> Figure:
    """Draw three encodings' frequencies, and their worst error against smoothness."""
    figure, (left, right) = new_figure(2)
    encodings = {(1, 1, 1): BLUE, (1, 3, 9): GREEN, (1, 4, 16): RED}
    smoothness = [1, 2, 3, 4]
    names = [", ".join(map(str, factors)) for factors in encodings]
    for row, (factors, colour) in enumerate(encodings.items()):
        found = lg.frequencies(lg.model_circuit(["XYZ"], factors=list(factors)), "x")
        left.plot(found.axes[0], np.full(len(found.axes[0]), row), "o", color=colour)
        left.plot(found.coverage_radius, row, "x", color="black", label=None if row else "K_cov")
        errors = [lg.approximation_bounds(found, r).exact for r in smoothness]
        right.semilogy(smoothness, errors, "o-", color=colour, label=f"factors {names[row]}")
    left.set(yticks=range(3), yticklabels=names, ylim=(-0.5, 2.5), xticks=range(0, 22, 3))
    right.set_xticks(smoothness)
    label(left, "frequency", "factors of three RY gates", "The frequencies")
    label(right, "smoothness r", "worst error of the span", "The first hole sets the error")
    return figure


def _chain(width: int, *terms: str) -> list[str]:
    """Return Z on each qubit, and each two-letter term on each pair of neighbours."""
    bonds = [f"{a}{q} {b}{q + 1}" for a, b in terms for q in range(width - 1)]
    return [f"Z{q}" for q in range(width)] + bonds


def algebra() -> Figure:
    """Draw the growth of three chains' algebras, and of their orbits."""
    figure, (left, right) = new_figure(2)
    widths = range(3, 11)
    families = {
        "Z, XX": (BLUE, [_chain(n, "XX") for n in widths]),
        "Z, XX, ZZ": (GREEN, [_chain(n, "XX", "ZZ") for n in widths]),
        "Z, XX, ZZ, X": (
            RED,
            [_chain(n, "XX", "ZZ") + [f"X{q}" for q in range(n)] for n in widths],
        ),
    }
    for name, (colour, chains) in families.items():
        dimensions = [lg.lie_algebra(chain).dimension for chain in chains]
        orbits = [lg.reachable(chain).orbit_dimension for chain in chains]
        left.semilogy(widths, dimensions, "o-", color=colour, label=name)
        right.semilogy(widths, orbits, "o-", color=colour, label=name)
    label(left, "qubits", "dimension", "The algebra")
    label(right, "qubits", "dimension", "The orbit of |0…0⟩")
    return figure


def plateaus() -> Figure:
    """Draw the loss variance against width, at a fixed depth and in the deep limit."""
    figure, (panel,) = new_figure(width=6.0)
    widths = range(4, 25, 4)
    circuits = {n: efficient_su2(n) for n in widths}
    local = [lg.sampled_variance(c, f"Z{n // 2}").loss.value for n, c in circuits.items()]
    whole = [lg.sampled_variance(c, "Z" * n).loss.value for n, c in circuits.items()]
    deep = [lg.deep_variance(c, f"Z{n // 2}").variance for n, c in circuits.items()]
    fermions = [lg.deep_variance(_chain(n, "XX"), f"Z{n // 2}").variance for n in widths]
    panel.semilogy(widths, fermions, "^--", color=GREEN, label="Z and XX chain, deep, one Z")
    panel.semilogy(widths, local, "o-", color=BLUE, label="efficient_su2, reps=3, one Z")
    panel.semilogy(widths, whole, "s-", color=RED, label="efficient_su2, reps=3, Z on every qubit")
    panel.semilogy(widths, deep, "v--", color=GREY, label="efficient_su2, deep, one Z")
    panel.set_xticks(widths)
    label(panel, "qubits", "loss variance", "A plateau is a falling straight line")
    return figure


def shifts() -> Figure:
    """Draw a shift rule, and the standard error of a derivative against its shots."""
    figure, (left, right) = new_figure(2)
    generator = "X0 + sqrt(2) X1"
    rule = lg.shift_rule(lg.spectrum(generator).gaps)
    left.vlines(rule.shifts, 0, rule.coefficients, color=BLUE)
    left.plot(rule.shifts, rule.coefficients, "o", color=BLUE)
    left.axhline(0, color=GREY, linewidth=0.6)
    label(left, "shift s", "coefficient c", "The rule for X₀ + √2 X₁")
    circuit, shots = lg.evolution_circuit([generator]), np.array([300, 1000, 3000, 10_000, 30_000])
    errors = [lg.gradient(circuit, "Z0 Z1", [0.4], shots=int(s), seed=0).std_error for s in shots]
    right.loglog(shots, rule.norm / np.sqrt(shots), "--", color=GREY, label="Σ|c| / √shots")
    right.loglog(shots, errors, "o", color=BLUE, label="sampled on Aer")
    label(right, "shots", "standard error", "The derivative of ⟨Z₀Z₁⟩ at θ = 0.4")
    return figure


def _work(engine: str, circuit: QuantumCircuit, observable: str) -> float:
    """Return an engine's estimated seconds for one gradient, or NaN if it refuses."""
    ir = read_circuit(circuit)
    task = Task(ir, [ir.observable(observable)], range(circuit.num_parameters))
    try:
        return exact_engine(engine, task, 1).work(Outputs.BOTH)
    except lg.LimitError:
        return np.nan


def engines() -> Figure:
    """Draw each exact engine's estimated cost against the depth of one circuit."""
    figure, (panel,) = new_figure(width=6.0)
    width, depths = 20, range(1, 11)
    layer = [f"X{q} X{q + 1}" for start in (0, 1) for q in range(start, width - 1, 2)]
    layer += [f"Z{q}" for q in range(width)]
    circuits = [lg.evolution_circuit(layer * depth) for depth in depths]
    magnetisation = " + ".join(f"Z{q}" for q in range(width))
    for engine, colour in {"statevector": BLUE, "contraction": RED, "algebra": GREEN}.items():
        work = [_work(engine, circuit, magnetisation) for circuit in circuits]
        panel.semilogy(depths, work, "o-", color=colour, label=engine)
    label(panel, "layers", "estimated seconds", "A gradient of XX and Z gates on 20 qubits")
    return figure


if __name__ == "__main__":
    for draw in (frequencies, algebra, plateaus, shifts, engines):
        Path(__file__).with_name(f"{draw.__name__}.png").write_bytes(png(draw(), dpi=90))
