"""OpenQASM and QPY files, against closed forms, Qiskit's matrices and other tools' own."""

import io
import json
import re
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2, qasm3, qpy, transpile
from qiskit.circuit import Gate, ParameterVector, library
from qiskit.quantum_info import Operator, SparsePauliOp
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error
from qiskit_machine_learning.circuit.library import raw_feature_vector

import qiskit_liegen as lg
from qiskit_liegen.circuits.from_qiskit.free_angles import with_free_angles
from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.ir import phase_distance
from qiskit_liegen.files.circuits import circuit_from
from qiskit_liegen.files.operators import observable_from
from tests.capped import printed_under_caps
from tests.twins import STANDARD_GATES, true_value

FILES = Path(__file__).parents[1] / "files"
HEAD = 'OPENQASM 3.0;\ninclude "stdgates.inc";\n'


def loaded(text):
    return circuit_from(text.encode(), "file.qasm")


def as_qpy(circuit):
    qpy.dump(circuit, buffer := io.BytesIO())
    return circuit_from(buffer.getvalue(), "file")


def matrix(circuit, values=()):
    return Operator(circuit.assign_parameters(values)).data


@pytest.mark.parametrize(
    ("name", "weights", "algebra", "variance"),
    [
        ("gate_argument_order", 1, None, 0.5),
        ("free_u3", 3, "su(2)", 0.5),
        ("free_u2", 2, None, 0.5),
        ("free_defined_gate", 2, None, None),
        ("physical_qubit", 1, None, 0.5),
        ("braket", 1, None, 0.5),
        ("const_width", 1, None, 0.5),
        ("leading_reset", 1, None, 0.5),
        ("product_in_gate", 1, None, 0),
        ("function_of_input", 1, None, None),
        ("input_array", 2, "su(2)", 0.25),
    ],
)
def test_the_sample_files(liegen, name, weights, algebra, variance):
    options = ["--observable", "Z0", "--json", *["--free-angles"] * name.startswith("free")]
    code, output = liegen("analyze", str(FILES / f"{name}.qasm"), *options)
    report = json.loads(output)
    assert code == 0 and re.search(f", {weights} weights?$", report["title"])
    assert algebra is None or algebra in output
    if variance is not None:
        found = report["trainability"]["loss_variance"]
        assert found == pytest.approx(variance, abs=0.03)


def test_a_files_own_gate_wins_over_qiskits():
    circuit = lg.load_circuit(FILES / "own_rxx.qasm")
    for backend in ("auto", "aer"):
        assert lg.expectation(circuit, "Z0", backend=backend).value == pytest.approx(np.cos(0.8))
    freed = with_free_angles(circuit)
    assert lg.expectation(freed, "Z0", [0.3]).value == pytest.approx(np.cos(0.6))


def test_an_angle_with_a_domain():
    circuit = lg.load_circuit(FILES / "function_of_input.qasm")  # ⟨Z⟩ = a.
    found = lg.sampled_variance(circuit, "Z0", angles=(-1, 1), seed=0).loss
    assert abs(found.value - 1 / 3) <= 4 * found.std_error < 0.1
    assert "should train" in str(lg.analyze(circuit, "Z0", angles=(-1, 1)))
    assert "from −1 to 1" in " ".join(str(lg.analyze(circuit, "Z0")).split())
    model = loaded(HEAD + "input float x; input float w; qubit q; ry(arccos(x)) q; ry(w) q;")
    assert "should train" in str(lg.analyze(model, "Z0", inputs="x", data=[-0.5, 0.2, 0.9]))


def test_physical_qubits_from_either_reader():
    text = (FILES / "physical_qubit.qasm").read_text()
    for circuit in (loaded(text), qasm3.loads(text)):
        assert lg.expectation(circuit, "Z0", [0.3]).value == pytest.approx(np.cos(0.3))


@pytest.mark.parametrize(
    ("program", "plainly"),
    [
        ("ctrl @ ry(a) q[2], q[0];", "cry(a) q[2], q[0];"),
        ("negctrl @ ctrl @ x q[1], q[2], q[0];", "x q[1]; ccx q[1], q[2], q[0]; x q[1];"),
        ("ctrl(2) @ inv @ x q[1], q[2], q[0];", "ccx q[1], q[2], q[0];"),
        ("ctrl @ gphase(a) q[1];", "p(a) q[1];"),
        ("gate g r { gphase(0.3); x r; } ctrl @ g q[0], q[1];", "p(0.3) q[0]; cx q[0], q[1];"),
        (
            "gate g(z, y) r { rx(z) r; ry(y) r; } pow(-2) @ g(a, 1) q[0];",
            "ry(-1) q[0]; rx(-a) q[0];" * 2,
        ),
        ("pow(0.5) @ z q[0]; inv @ pow(0.5) @ x q[1];", "s q[0]; sxdg q[1];"),
        ("for int k in [0:1] { cx q[k], q[k + 1]; }", "cx q[0], q[1]; cx q[1], q[2];"),
        ("for uint k in [2:-2:0] rx(k * a) q[k];", "rx(2 * a) q[2];"),
        ("for float t in {0.5, 2} { rx(t) q[-1]; }", "rx(2.5) q[2];"),
        ("let r = q[1:2] ++ q[0]; cx r[0], r[2]; h q[{0, 2}];", "cx q[1], q[0]; h q[0]; h q[2];"),
        ("cx q[0], q[1:];", "cx q[0], q[1]; cx q[0], q[2];"),
        ("const int n = 7 / 2; if (n == 3) { x q[0]; } else { x q[1]; }", "x q[0];"),
        ("const float c = sqrt(4); gate g r { rx(c) r; } box { g q[0]; }", "rx(2) q[0];"),
        ("float t = a; t *= 2; t += 1; ry(t) q[0];", "ry(2 * a + 1) q[0];"),
        ("const angle t = -π / 2; ry(t / 3) q[0];", "ry(tau / 4) q[0];"),
        ("for int k in [0:1] { const int n = 2; float t = n * k; ry(t) q[k]; }", "ry(2) q[1];"),
        ("for int k in [0:1] { bit c; bit[2] d; let r = q[k]; h r; }", "h q[0]; h q[1];"),
        ("int n = 1; n <<= 2; ry(n | 1) q[n >> 1]; rx(6 & 3) q[0];", "ry(5) q[2]; rx(2) q[0];"),
        ("h q[0:2:3]; s q[2:-2:-4];", "h q[0]; h q[2]; s q[0]; s q[2];"),
        ("array[float, 2, 2] t = {{1, 2}, {3, 4}}; ry(t[1, 0]) q[0];", "ry(3) q[0];"),
        ("reset q; h q[0]; delay[1us] q; barrier q; bit[3] c = measure q;", "h q[0];"),
        ("x q[0];\n#pragma braket result expectation z(q[0])\n", "x q[0];"),
    ],
)
def test_the_language_against_plain_gates(program, plainly):
    start = "input float a; qubit[3] q;"
    prepare = "" if "reset" in program else "rx(0.3) q; ry(a) q; ry(0.4) q[1]; rz(1) q[2];"
    circuit = loaded(HEAD + start + prepare + program)
    plain = loaded(HEAD + start + prepare + plainly)
    labels = ["XYZ", "ZIX", "IYY", "XXI", "IIZ", "IZI", "YII", "IIX", "IXI"]
    observable = SparsePauliOp(labels, np.sqrt(np.arange(1, 10)))
    values = [0.7] * circuit.num_parameters
    expected = pytest.approx(true_value(plain, observable, values))
    assert lg.expectation(circuit, observable, values).value == expected
    assert lg.expectation(as_qpy(circuit.assign_parameters(values)), observable).value == expected


@pytest.mark.parametrize(
    ("expression", "eighths_of_pi"),
    [
        ("-b", 15),
        ("b - a", 10),
        ("(b - a) / 2", 5),
        ("a / 2", 3),
        ("a + a + a", 5),
        ("3 * a", 5),
        ("a * -1", 9),
        ("a << 2", 12),
        ("a >> 1", 3),
        ("a + 3 * pi / 2", 3),
        ("b - fine", 15.5),
        ("0.5 * a", 3.5),
        ("-float(b)", -1),
        ("pi * (a / b)", 56),
        ("pi * int(-b > a)", 8),
    ],
)
def test_the_type_angle_is_modular(expression, eighths_of_pi):
    angles = "angle[4] a = 7 * pi / 8; angle[4] b = pi / 8; angle[5] fine = 3 * pi / 16;"
    (gate,) = loaded(f"{HEAD}qubit[2] q; {angles} crz({expression}) q[0], q[1];").data
    assert gate.params == pytest.approx([eighths_of_pi * np.pi / 8])


def test_an_input_of_the_type_angle_is_a_real_parameter():
    circuit = loaded(HEAD + "input angle a; qubit[2] q; crz(-a / 2) q[0], q[1];")
    assert circuit.assign_parameters([1]).data[0].params == [-0.5]


def test_the_samples_with_an_angle_a_phase_and_a_slice():
    negative, phase, sliced = QuantumCircuit(2), QuantumCircuit(1), QuantumCircuit(3)
    negative.crz(2 * np.pi - 0.5, 0, 1)
    phase.ry(0.7, 0)
    phase.global_phase = 0.3
    sliced.rx(0.7, 0)
    sliced.rx(0.35, 1)
    sliced.h([0, 2])
    samples = {"negative_angle": negative, "exported_phase": phase, "shift_and_slice": sliced}
    for name, expected in samples.items():
        circuit = lg.load_circuit(FILES / f"{name}.qasm")
        found = matrix(circuit, [0.7] * circuit.num_parameters)
        np.testing.assert_allclose(found, matrix(expected), atol=1e-12)


def test_boxes_and_loops_in_a_circuit_and_as_qiskit_exports_them():
    a, b = ParameterVector("t", 2)
    looped, plain = QuantumCircuit(3), QuantumCircuit(3)
    with looped.for_loop(range(5, 0, -2)) as k:
        looped.rx(a * k, 2)
        with looped.box(), looped.for_loop([1, 4]) as j:
            looped.cry(k / 2 + j, 2, 0)
    with looped.for_loop(range(0)):
        looped.rx(b, 1)
    for k in (5, 3, 1):
        plain.rx(a * k, 2)
        plain.cry(k + 5, 2, 0)
    observable = SparsePauliOp(["ZIZ", "YIX", "IIZ"], [1, 2, 3])
    expected = true_value(plain, observable, [0.3])
    exported = loaded(qasm3.dumps(looped))
    assert lg.expectation(exported, observable, [0.3]).value == pytest.approx(expected)
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(1e-12, 1), "rx")
    for circuit in (looped, as_qpy(looped)):
        for backend in ("auto", "aer", AerSimulator(noise_model=noise, method="density_matrix")):
            found = lg.expectation(circuit, observable, [0.3, 9], backend=backend, seed=0)
            assert abs(found.value - expected) < 1e-9 + 4 * found.std_error
    assert with_free_angles(looped).num_parameters == 2 + 6


def test_loops_that_break_or_are_too_long_are_refused():
    broken, endless = QuantumCircuit(1), QuantumCircuit(1)
    with broken.for_loop(range(3)):
        broken.x(0)
        broken.break_loop()
    with endless.for_loop(range(10**9)), endless.for_loop(range(10**9)):
        endless.x(0)
    for circuit, cause in ((broken, "break_loop"), (endless, "unroll into more")):
        with pytest.raises(lg.LiegenError, match=cause):
            read_circuit(circuit)


def test_loading_from_threads_prints_nothing_and_leaves_the_process_as_it_was(capsys):
    qpy.dump(library.efficient_su2(3), buffer := io.BytesIO())
    program = HEAD + "qubit q;" + "rx(1) q;" * 10

    def load(_):
        with pytest.raises(lg.InputError):
            loaded(program + "x ? q;")
        circuit_from(buffer.getvalue(), "file")
        observable_from(str([("XX", 1j * 1j)] * 30).encode(), "file")
        return len(loaded(program).data)

    load(0)  # Imports may add filters of their own.
    before = sys.stderr, list(warnings.filters)
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(load, range(16))) == {10}
    assert (sys.stderr, warnings.filters) == before
    assert not capsys.readouterr().err


def test_the_gates_of_braket_and_cirq_have_their_own_tools_matrices():
    for case in json.loads((FILES / "other_tools.json").read_text())["cases"]:
        expected = np.array(case["real"]) + 1j * np.array(case["imaginary"])
        circuit = loaded(case["program"]).remove_final_measurements(inplace=False)
        assert phase_distance(matrix(circuit.reverse_bits()), expected) < 1e-8, case["program"]


def doubling(first, last):
    gates = "".join(f"gate g{k + 1}(t) r {{ {first.replace('G', f'g{k}')} }}\n" for k in range(60))
    return "input float a; qubit q; gate g0(t) r { rx(t) r; }\n" + gates + last


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        ("qubit q;\nnope q;", "line 4: the gate nope"),
        ("qubit q;\nrx(1/2) q;", "line 4: 1/2.*1.0/2"),
        ("qubit q;\nrx(2^2) q;", r"line 4.*\*\*"),
        ("qubit[2] q;\nctrl @ U(1, 2, 3) q[0], q[1];", "line 4.*global phase"),
        ("input float a; qubit q;\npow(0.5) @ rx(a) q;", "line 4.*ambiguous"),
        ("qubit q; bit c;\nc = measure q;\nif (c) x q;", "line 5.*measured bit"),
        ("qubit q;\nwhile (true) { x q; }", "line 4: a while loop"),
        ("qubit q;\ndef f(qubit r) { x r; }", "line 4: a subroutine"),
        ("qubit q;\n#pragma braket noise bit_flip(0.1) q\n", "line 4.*pragma"),
        ("qubit[2] q;\nx q[2];", "line 4.*index 2"),
        ("qubit[2] q;\nx q[0:2];", "line 4.*index 2"),
        ("qubit[2] q;\nx q[1:-1:-3];", "line 4.*index -3"),
        ("qubit q;\nx q", "line 4: '<EOF>' is not expected"),
        ("qubit q;\nx ?;", "line 4.*'\\?'"),
        ("qubit q;\nrx(1 << 10**15) q;", "line 4.*too large"),
        ("qubit q; uint[4] n = 9;\nrx(n << 1) q;", "line 4.*does not fit"),
        ("qubit q; angle t = 4;\nrx(2.0 * t) q;", "line 4.*wrapped.*float"),
        ("qubit q; angle t = 4;\nrx(t / -2) q;", "line 4.*wrapped.*float"),
        ("qubit q; angle t = 4; angle u = 3;\nrx(t / u) q;", "line 4.*rounded"),
        ("input float a;\nangle t = -a;", "line 4.*wrap.*float"),
        ("qubit[2] q;\ncx q[0], q[0];", "line 4.*twice"),
        ("input int n;", "line 3.*float"),
        ("input float a; qubit q;\ngate g r { rx(a) r; }", "line 4: a is not declared"),
        ('include "pyproject.toml";', "line 3: only stdgates"),
        ("qubit q; x $0;", "physical"),
        ("qubit[10**9] q;", "10,000"),
        ("x $99999999;", "limit"),
        ("qubit q; rx(9**9**9**9) q;", "too large"),
        ("qubit q; for int a in [0:999] for int b in [0:999] for int c in [0:9] x q;", "unrolls"),
        ("qubit q; for int a in [0:10**18] {}", "unrolls"),
        ("input array[float, 99999, 99999] t;", "unrolls"),
        ("qubit q; pow(10**9) @ x q;", "gates"),
        ("qubit q; rx(" + "(" * 999 + "1" + ")" * 999 + ") q;", "nests"),
        ("input float a; float t = a; for int k in [0:99] t = sin(t) * t;", "formula"),
        (doubling("G(t) r; G(t) r;", "g60(1) q;"), "gates"),
        (doubling("G(sin(t) * t) r;", "g60(a) q;"), "formula"),
        ("qubit q; gate g(t) r { rx(1 / t) r; } g(0) q;", r"g\(0.0\)|finite"),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_left_is_refused_with_its_cause(program, cause):
    with pytest.raises(lg.LiegenError, match=cause):
        lg.lie_algebra(loaded(HEAD + program))


@pytest.mark.parametrize("text", ["", " \n", "// nothing\n/* more */"])
def test_an_empty_file(text):
    with pytest.raises(lg.InputError, match="is empty"):
        loaded(text)


def nested_circuit(rng, angles, width=3, depth=2):
    def angle():
        a, b = (angles[k] for k in rng.choice(len(angles), 2))
        forms = [a, -2 * a, a / 3 + b, a * b, a**2 - b, (a / 9).arccos(), a.sin() * (-b).exp(), 0.4]
        return forms[rng.integers(len(forms))]

    circuit = QuantumCircuit(width, name=f"block{rng.integers(10**9)}")
    for _ in range(6):
        if depth and rng.random() < 0.3:
            gate = nested_circuit(rng, angles, 2, depth - 1).to_gate()
        else:
            choices = [gate for gate in STANDARD_GATES if 0 < gate.num_qubits <= width]
            kind = choices[rng.integers(len(choices))]
            gate = kind.base_class(*(angle() for _ in kind.params))
        circuit.append(gate, rng.permutation(width)[: gate.num_qubits].tolist())
    return circuit


def seeded_circuit(seed):
    angles = ParameterVector("t", 13)
    circuit = nested_circuit(np.random.default_rng(seed), angles)
    for k, angle in enumerate(angles):
        circuit.ry(angle, k % 3)
    return circuit


COST = SparsePauliOp(["ZZI", "IZZ", "ZIZ"], [1, 0.5, -2])
ANSATZE = {
    **dict.fromkeys(("efficient_su2", "real_amplitudes", "excitation_preserving"), (3,)),
    **dict.fromkeys(("EfficientSU2", "RealAmplitudes", "ExcitationPreserving"), (3,)),
    **dict.fromkeys(("zz_feature_map", "z_feature_map", "pauli_feature_map"), (3,)),
    **dict.fromkeys(("ZZFeatureMap", "ZFeatureMap", "PauliFeatureMap"), (3,)),
    **dict.fromkeys(("pauli_two_design", "PauliTwoDesign"), (3, 2, 0)),
    **{name: (3, ["rx", "u"], "crx") for name in ("n_local", "TwoLocal")},
    **dict.fromkeys(("qaoa_ansatz", "QAOAAnsatz"), (COST, 6)),
}


def check_round_trips(circuit):
    values = np.random.default_rng(0).uniform(0.1, 2, circuit.num_parameters)
    bound = circuit.assign_parameters(values)
    expected = Operator(bound).data
    for again in (as_qpy(circuit), loaded(qasm3.dumps(circuit))):
        assert [p.name for p in again.parameters] == [p.name for p in circuit.parameters]
        assert phase_distance(matrix(again, values), expected) < 1e-9
        found = lg.expectation(again, "physical: Z0 X1 + Y2", values).value
        assert found == pytest.approx(true_value(bound, SparsePauliOp(["IXZ", "YII"]), []))
    for export in (qasm2.dumps, qasm3.dumps):
        assert phase_distance(matrix(loaded(export(bound))), expected) < 1e-7


@pytest.mark.parametrize("seed", range(25))
def test_random_circuits_come_back(seed):
    check_round_trips(seeded_circuit(seed))


@pytest.mark.parametrize("name", ANSATZE)
def test_the_library_comes_back(name):
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        circuit = getattr(library, name)(*ANSATZE[name])
        line = {"coupling_map": [[0, 1], [1, 2]], "basis_gates": ["rz", "sx", "cz"]}
        written = circuit.decompose() if name == "QAOAAnsatz" else circuit  # See the next test.
        for form in (written, transpile(circuit, seed_transpiler=0, **line)):
            check_round_trips(form)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_qiskits_exporter_is_wrong_for_the_class_of_qaoa():
    """It defines the block in the order β, β, γ, γ, and calls it in the order γ, β, γ, β."""
    circuit = library.QAOAAnsatz(COST, 2)
    declared, called = re.findall(r"QAOA\((.*)\)", text := qasm3.dumps(circuit))
    order = [declared.split(", ").index(name) for name in called.split(", ")]
    values = np.array([0.2, 0.5, 0.9, 1.4])
    assert phase_distance(matrix(loaded(text), values), matrix(circuit, values[order])) < 1e-9


def test_qiskits_exporter_is_wrong_for_terms_that_do_not_commute():
    """It writes one Trotter step, so the file holds another circuit, and that is what is read."""
    circuit = QuantumCircuit(1)
    circuit.append(library.PauliEvolutionGate(SparsePauliOp(["X", "Z"]), 0.9), [0])
    found = matrix(loaded(qasm3.dumps(circuit)))
    assert phase_distance(found, matrix(circuit.decompose())) < 1e-12
    assert phase_distance(found, matrix(as_qpy(circuit))) > 0.1


@pytest.mark.parametrize("export", [qasm2.dumps, qasm3.dumps, None])
def test_every_angle_is_freed_once_and_no_fixed_gate(export):
    for kind in (gate for gate in STANDARD_GATES if gate.num_qubits):
        values = [0.3, 0.5, 0.7, 0.9][: len(kind.params)]
        circuit = QuantumCircuit(kind.num_qubits)
        circuit.append(kind.base_class(*values), circuit.qubits)
        freed = with_free_angles(loaded(export(circuit)) if export else circuit)
        assert freed.num_parameters == len(values), kind.name
        expected = Operator(kind.base_class(*np.square(values))).data
        assert phase_distance(matrix(freed, np.square(values)), expected) < 1e-9, kind.name


def test_angles_in_blocks_are_freed():
    block = library.real_amplitudes(2, reps=1)
    circuit = QuantumCircuit(3)
    circuit.append(block.assign_parameters([1, 2, 3, 4]).to_gate(), [0, 1])
    circuit.append(library.RYGate(5).control(2, annotated=False), [0, 1, 2])
    circuit.append(library.PauliEvolutionGate(SparsePauliOp("XY"), 6), [1, 2])
    assert phase_distance(matrix(with_free_angles(circuit), range(1, 7)), matrix(circuit)) < 1e-9
    del circuit.data[1:]
    for export in (qasm2.dumps, qasm3.dumps):
        freed = with_free_angles(loaded(export(circuit)))
        assert phase_distance(matrix(freed, range(1, 5)), matrix(circuit)) < 1e-9
    head = 'OPENQASM 2.0; include "qelib1.inc"; qreg q[2];'
    mixer = "gate m(b) r { rx(2*b) r; ry(pi/2) r; } gate n(b) r, s { m(b) r; m(1-b) s; }"
    freed = with_free_angles(loaded(f"{head} {mixer} n(0.1) q[0], q[1];"))
    expected = matrix(loaded(f"{head} {mixer} n(0.6) q[0], q[1];"))
    assert phase_distance(matrix(freed, [0.6]), expected) < 1e-12
    with pytest.raises(lg.InputError, match="not linear"):
        with_free_angles(loaded(head + "gate g(t) r { rx(t*t) r; } g(2) q[0];"))


class Hop(Gate):
    """A composite as other libraries write them: a class with its angles outside `params`."""

    def __init__(self, *angles):
        super().__init__("hop", 2, [])
        self.angles = angles

    def _define(self):
        first, *rest = self.angles
        self.definition = QuantumCircuit(2)
        self.definition.rzx(first, 0, 1)
        self.definition.append(library.GlobalPhaseGate(1))
        if rest:
            self.definition.append(Hop(*rest), [1, 0])


def ising_evolution(time):
    generator = "Z0 Z1 + Z1 Z2 + X0 + X1 + X2"
    return lg.evolution_circuit([generator]).assign_parameters([time]).data[0].operation


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("build", "count"),
    [
        (Hop, 1),
        (Hop, 3),
        (lambda a: Hop(a).control(1, annotated=False), 1),
        (lambda a: library.MSGate(3, a), 1),
        (lambda a: library.MCMTGate(library.RYGate(a), 2, 2, ctrl_state=1), 1),
        (ising_evolution, 1),
        (lambda: library.QFTGate(3), 0),
        (lambda: library.StatePreparation([0.6, 0.8]), 0),
        (lambda: library.MCXVChain(3), 0),
    ],
)
def test_the_angles_of_composite_gates_are_freed(build, count):
    def circuit_at(angles):
        gate = build(*angles)
        circuit = QuantumCircuit(gate.num_qubits)
        circuit.append(gate, circuit.qubits)
        return circuit

    freed, values = with_free_angles(circuit_at([0.3] * count)), [0.8, 0.5, 1.9][:count]
    assert phase_distance(matrix(freed, values), matrix(circuit_at(values))) < 1e-9


def test_analyze_finds_the_angles_of_composite_gates():
    circuit = QuantumCircuit(2)
    circuit.x(0)
    circuit.append(Hop(0.3, 0.4), [0, 1])
    circuit.append(library.UCRYGate([0.5, 0.2]), [0, 1])
    circuit.rv(0.1, 0.2, 0.3, 0)
    assert "7 weights" in lg.analyze(circuit, "Z0", free_angles=True).to_dict()["title"]


def test_a_state_can_be_prepared_on_untouched_qubits():
    (t,) = ParameterVector("t", 1)
    initialised = QuantumCircuit(1)
    initialised.reset(0)
    initialised.initialize([0.6, 0.8])
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(0.1, 1), "ry")
    for circuit in (initialised, raw_feature_vector(2).assign_parameters([0.6, 0.8])):
        circuit.ry(t, 0)
        for backend in ("auto", "aer", "contraction"):
            slope = lg.gradient(circuit, "Z0", [0.3], backend=backend).value
            assert slope == pytest.approx([-0.83438], abs=1e-5)
        noisy = lg.gradient(circuit, "Z0", [0.3], backend=AerSimulator(noise_model=noise))
        assert abs(noisy.value[0] + 0.9 * 0.83438) < 1e-5 + 4 * noisy.std_error[0]
        with pytest.raises(lg.InputError, match="erase"):
            lg.analyze(circuit, "Z0", state="+")
        circuit.initialize([0, 1])
        with pytest.raises(lg.InputError, match="after a gate"):
            lg.gradient(circuit, "Z0", [0.3])


WORDS = [
    "qubit[2]",
    "q",
    ";",
    ";",
    ";",
    ",",
    ",",
    "(",
    ")",
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    "@",
    "ctrl",
    "negctrl",
    "inv",
    "pow",
    "gphase",
    "gate",
    "for",
    "in",
    "if",
    "else",
    "let",
    "input",
    "output",
    "const",
    "float",
    "int",
    "uint",
    "angle",
    "bool",
    "bit",
    "array",
    "complex",
    "measure",
    "reset",
    "barrier",
    "box",
    "a",
    "t",
    "r",
    "q",
    "c",
    "k",
    "$0",
    "$1",
    "0",
    "1",
    "-1",
    "2",
    "0.5",
    "1e308",
    "99999999999",
    "1im",
    "2ns",
    '"01"',
    "true",
    "pi",
    "+",
    "-",
    "*",
    "/",
    "**",
    "%",
    "++",
    ":",
    "=",
    "+=",
    "==",
    "!",
    "~",
    "<<",
    "->",
    "sin",
    "arccos",
    "log",
    "sqrt",
    "sizeof",
    "floor",
    "x",
    "cx",
    "rx",
    "U",
    "xy",
    "g",
]
SEEDS = [
    "input float a; qubit[2] q; gate g(t) r { rx(t / 2) r; gphase(t); } ctrl @ g(a) q[0], q[1];",
    "const int k = 2; qubit[k] q; for int t in [0 : k - 1] { pow(2) @ ry(sin(t) * 0.5) q[t]; }",
    "input array[float, 2] t; bit[2] c; rx(t[0] ** 2) $0; xy(t[1]) $0, $1; c[0] = measure $0;",
    "qubit[2] q; let r = q[0 : 1]; float a = 1; a += 2; if (a > 1) { pow(0.5) @ rx(a) r; }",
    "qubit q; array[float, 2] t = {1, 2}; for float a in t { rx(float(a)) q; } bit c = measure q;",
    "OPENQASM 2.0; qreg q[2]; creg c[2]; gate g(t) r { U(1 / t, 0, 0) r; } g(2) q; measure q -> c;",
]


def fuzz(seed=0, rounds=2500):
    """Return how many mutated programs were read. Anything but a clear refusal is raised."""
    rng, read = np.random.default_rng(seed), 0
    for _ in range(rounds):
        tokens = re.findall(r"OPENQASM 2.0|\$?[\w.]+|\*\*|\+=|->|\S", rng.choice(SEEDS))
        for _ in range(rng.integers(1, 3)):
            place = rng.integers(len(tokens))
            # Most changes keep a token's kind, or few programs would get past the grammar.
            alike = [w for w in WORDS if w[-1].isalnum() == tokens[place][-1].isalnum()]
            tokens[place : place + (rng.random() < 0.85)] = [rng.choice(alike)] * (
                rng.random() < 0.9
            )
        text = " ".join(tokens)
        try:
            read_circuit(with_free_angles(loaded(text)))
            read += 1
        except lg.LiegenError as error:
            assert "\n" not in str(error) and "NoneType" not in str(error), text
        except BaseException as error:
            raise AssertionError(text) from error
    return read


def test_mutated_programs_are_read_or_clearly_refused():
    assert int(printed_under_caps(fuzz)) > 50
