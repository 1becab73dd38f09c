import json
import pprint
import random
import re
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.quantum_info import SparsePauliOp, random_pauli_list

import qiskit_liegen as lg
from qiskit_liegen.files.operators import circuit_or_generators_from, observable_from
from qiskit_liegen.studies.specification import load_specification
from tests.capped import printed_under_caps

FILES = Path(__file__).parents[1] / "files"
TWO_TERMS = SparsePauliOp(["ZZ", "XI"], [1, 0.5])
H = SparsePauliOp(["III", "IZZ", "XIY"], [-1.25, 1, -0.5])

LINE_FORMS = [
    "-1.25 * III\n1.0 * IZZ\n-0.5 * XIY",
    "\ufeff# H\r\n-1.25 III\r\n\r\n+ IZZ  # c\r\n− 0.5 XIY\r\n",
    "-1.25\n1 Z0 Z1\n-0.5 X2 Y0",
    "-1.25 I\n(1+0j) [Z0, Z1]\n- 0.5 * Y0,X2",
    "-1.25\tIII\n1\tIZZ\n-0.5\tXIY",
    "-1.25+0j III\n1. +0.j IZZ\n-0.5-0j * XIY",
    "Hamiltonian:\n-1.25 III\n+ IZZ\n- 0.5 XIY",
]
SUM_FORMS = [
    str(H),
    f"H = {H!r}",
    "SparsePauliOp(['III', 'IZZ', 'XIY'], coeffs=[-1.25, 1, -0.5])",
    str(H.to_list()),
    pprint.pformat(H.to_list(), width=20),
    str(list(zip(np.array(H.paulis.to_labels()), H.coeffs, strict=True))),
    str(dict(H.to_list())),
    "III -1.25\nIZZ 1\nXIY -0.5",
    "III -1.25\nIZZ +1\nXIY -0.5",
    "pauli weight\nI  (-1.25+0j)\nZ0 Z1  1.\nX2 Y0  -5e-1",
    "weight pauli\n-1.25 I\n1 Z0 Z1\n-0.5 X2 Y0",
    '"coeff";"label"\n-1,25;"III"\n1;"IZZ"\n-0,5;"XIY"',
    "III,-1.25\nIZZ,1\nXIY,-0.5\n,\n",
    "coeff\tlabel\n-1.25\tIII\n1\tIZZ\n-0.5\tXIY",
    pd.DataFrame(H.to_list(), columns=["label", "coeff"]).to_csv(),
    pd.DataFrame(H.to_list(), columns=["label", "coeff"]).to_csv(index=False),
    json.dumps({label: c.real for label, c in H.to_list()}, indent=2),
    json.dumps([[label, [c.real, c.imag]] for label, c in H.to_list()]),
    json.dumps([[str(c), label] for label, c in H.to_list()], indent=1),
    json.dumps({"terms": [{"label": label, "coeff": c.real} for label, c in H.to_list()]}),
    json.dumps({"about": {"basis": "sto-3g"}, "n_qubits": 3, "op": dict(H.to_list())}, default=str),
    '{"": -1.25, "Z0 Z1": 0.25, "X2 Y0": -0.5, "Z0 Z1": 0.75}',
    "QubitOperator:\n(-1.25+0j) [] +\n1.0 [Z0 Z1] +\n-0.5 [Y0 X2]",
    "-1.250*I+1.000*Z(q(0))*Z(q(1))-0.500*Y(q(0))*X(q(2))",
    "-1.250*I+1.000*Z(q0)*Z(q1)-0.500*Y(q0)*X(q2)",
    "  (-1.25) [I0]\n+ (1.0) [Z0 Z1]\n+ (-0.5) [Y0 X2]",
    "(\n    -1.25 * I([0, 1, 2])\n  + 1.0 * (Z(0) @ Z(1))\n  + -0.5 * (Y(0) @ X(2))\n)",
    "-1.25 * I() + qml.PauliZ(0) @ qml.Z(1) + np.float64(-0.5) * (Y(0) @ X(2))",
]
LISTS = [
    "[X(0) @ X(1), Z(0)]",
    "[X(0) @ X(1),\n Z(0),\n]",
    "[PauliX(wires=[0]) @ PauliX(wires=[1]), PauliZ(wires=[0])]",
    str([SparsePauliOp("XX"), SparsePauliOp("IZ")]),
    str(SparsePauliOp(["XX", "IZ"]).paulis),
    repr(SparsePauliOp(["XX", "IZ"]).paulis),
    str(np.array(["XX", "IZ"])),
    json.dumps(["X0 X1", "Z0"], indent=1),
    "PauliX(0) @ PauliX(1)\n1 Z0",
    "1: XX\n2: IZ",
    "1.0 XX\n1.0 IZ",
]


def observable(text):
    return observable_from(text.encode(), "file")


@pytest.mark.parametrize("text", LINE_FORMS + SUM_FORMS)
def test_every_form_is_the_same_observable(text):
    assert observable(text).equiv(H)


@pytest.mark.parametrize("text", SUM_FORMS)
def test_a_hamiltonian_is_one_generator(text):
    found = circuit_or_generators_from(text.encode(), "file")
    assert len(found) == 1 and found[0].equiv(H) and "one sum" in found.name


@pytest.mark.parametrize("text", LINE_FORMS)
def test_a_term_a_line_needs_a_choice(text):
    with pytest.raises(lg.InputError, match=r'lines="sum".*lines="generators"'):
        circuit_or_generators_from(text.encode(), "file")
    (found,) = circuit_or_generators_from(text.encode(), "file", "sum")
    assert found.equiv(H)


@pytest.mark.parametrize("text", LISTS)
def test_a_list_is_many_generators(text):
    assert circuit_or_generators_from(text.encode(), "file") == [
        SparsePauliOp("XX"),
        SparsePauliOp("IZ"),
    ]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("term_a_line.txt", SparsePauliOp(["II", "IZ", "ZI", "XX"], [-1.05, 0.39, -0.39, 0.18])),
        ("term_a_line_minus.txt", SparsePauliOp(["ZZ", "XI", "IX"], [-1, -0.5, -0.5])),
        ("term_a_line_signs.txt", SparsePauliOp(["II", "IZ", "ZI"], [-1.05, 0.39, -0.39])),
    ],
)
def test_the_samples_with_a_term_a_line(liegen, name, expected):
    assert lg.load_observable(FILES / name) == expected
    assert lg.load_generators(FILES / name, lines="sum") == [expected]
    assert lg.load_generators(FILES / name, lines="generators") == list(expected)
    code, output = liegen("analyze", FILES / name)
    assert code == 1 and "--lines sum" in output and "--lines generators" in output
    for lines, words in (("sum", "as one sum"), ("generators", "each line as a generator")):
        assert words in liegen("analyze", FILES / name, "--lines", lines)[1].splitlines()[0]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("printed_sparse_pauli_op.txt", TWO_TERMS),
        ("openfermion_saved.data", SparsePauliOp(["ZZ", "IX"], [1, 0.5])),
        ("terms.json", TWO_TERMS),
        ("terms.csv", TWO_TERMS),
        ("label_then_number.txt", TWO_TERMS),
    ],
)
def test_the_samples_of_one_sum(name, expected):
    assert lg.load_observable(FILES / name) == expected
    assert lg.load_generators(FILES / name) == [expected]


def test_the_other_samples():
    assert len(lg.load_generators(FILES / "pennylane_list.txt")) == 2
    assert len(lg.load_generators(FILES / "terms.csv", lines="generators")) == 2
    file = FILES / "observable_two_lines.txt"
    assert lg.load_observable(file) == SparsePauliOp(["IIZZ", "ZZII"])
    assert lg.expectation(QuantumCircuit(4), file.read_text(), []).value == 2


@pytest.mark.parametrize("name", ["factors_with_commas.txt", "nested_terms.json"])
def test_the_samples_with_commas_and_notes(name):
    expected = SparsePauliOp(["YX", "II"], [0.5, -2])
    assert lg.load_observable(FILES / name).equiv(expected)
    assert lg.load_generators(FILES / name, lines="sum")[0].equiv(expected)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("0 1\n1 2\n", "edge list.*0.5 Z0 Z1"),
        ("# graph\n0 1 {'weight': 2}\n1 2 {}\n", "edge list"),
        ("source,target,weight\n" + "0,1,-0.5\n" * 2000, "edge list"),
        ("c DIMACS\np edge 3 2\ne 1 2\ne 2 3", "edge list"),
        ("\\ A model\nMaximize\n obj: x + y\nSubject To\n c: x + y <= 1\nEnd", "LP file.*to_ising"),
    ],
    ids=lambda value: value[:12],
)
@pytest.mark.parametrize("load", [lg.load_observable, lg.load_generators, lg.load_circuit])
def test_a_problems_own_file_is_told_what_to_do(load, text, advice, tmp_path):
    (tmp_path / "problem.txt").write_text(text)
    with pytest.raises(lg.InputError, match=advice):
        load(tmp_path / "problem.txt")


def test_a_matrix(tmp_path):
    np.save(tmp_path / "h.npy", H.to_matrix())
    assert lg.load_observable(tmp_path / "h.npy").equiv(H)
    assert lg.load_generators(tmp_path / "h.npy")[0].equiv(H)
    np.save(tmp_path / "h.npy", np.ones(4))
    with pytest.raises(lg.InputError, match=r"h\.npy.*shape"):
        lg.load_observable(tmp_path / "h.npy")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no terms"),
        ("0.5 XX\n...\n0.5 ZZ", "Line 2.*leaves terms out"),
        ("XX,0.5\n...,...\nZZ,1", "Line 2.*leaves terms out"),
        (str(SparsePauliOp(random_pauli_list(6, 2000, seed=1, phase=False))), "leaves terms out"),
        ("<Hamiltonian: terms=15, wires=[0, 1]>", "leaves terms out"),
        ("FermionOperator:\n1.0 [0^ 1]", "FermionOperator"),
        ("1.0 [0^ 1] +\n1.0 [1^ 0]", "fermionic"),
        ("1.000*Z(q(0, 1))", "grid qubits"),
        ("(Z0 Z1\nZ2 Z3)", "line 2.*no product"),
        ("1.0 [Z0] +\n\n1.0 [Z1] +\n1.0 [Q2]", "line 4.*'Q2'"),
        ("ZZ\n1.0\nXI\n0.5", "Line 2 is a lone number"),
        ("ZZ -1.0", "could be a product or a sum"),
        ("ZQ,1\nXI,2", "Line 1"),
        ("XQ\n0.5 XX", "Line 1"),
        ("ZZ,1\nXI,", "Line 2 has a missing value"),
        ("ZZ,1\nXI,nan", "Line 2.*missing"),
        ("ZZ,1,5\nXI,0,5", "Line 1 has 3 column"),
        ("ZZ,1\nXII,2", "Line 2 has width 3"),
        ("label,coeff\nZZ,n/a\nXI,1", "Line 2.*missing"),
        ("ZZ,(1.05)", "negative number"),
        ("label,qubits,coeff\nZZ,0 1,1", "Line 2 has 3 column"),
        ("label,real,imag\nZZ,1,0", "Line 2 has 3 column"),
        ("My molecule\nlabel,coeff\nZZ,1", "Line 1"),
        ("ZZ: -1\nXI: 2", "Line 2 names a second"),
        ("XX + ZZ\nZZ -1", "Line 2 could be a product or a sum"),
        ("ZZ,1\n0,5 XI", "Line 2.*one Pauli string"),
        ("Z 0\nX 1", "Line 1.*missing before 0"),
        ("ZZ;1.234\nXI;2,5", "Line 1.*thousands"),
        ("('ZZ', 1)\n('XI', 2)", "Line 1"),
        ('{"labels": ["ZZ"], "coeffs": [1]}', "Line 1 has the keys"),
        ('{"XX": "n/a", "terms": {"ZZ": 1}}', "'XX', 'terms'"),
        ("SparsePauliOp.from_list([('ZZ', 1)])", "Line 1 is code"),
        (f"{TWO_TERMS}\n{TWO_TERMS}", "Line 1"),
        ("ZZ,1j", "not Hermitian"),
        ("0.5+0.5j XX", "needs brackets"),
        ('{"ZZ": true}', "term 1"),
        ('{"constant": 0.7, "terms": {"ZZ": 1}}', "'constant', 'terms'.*multiple of I"),
        ('{"cost": {"ZZ": 1}, "mixer": {"XI": 1}}', "'cost', 'mixer'"),
        ('{"shift": "0.5 XX", "terms": {"ZZ": 1}}', "'shift', 'terms'"),
        ("X0, Y1", "',' is not expected"),
        ("0.5 X0, Y0", "appears twice"),
        ('{"ZZ": NaN}', "NaN"),
        ('{"ZZ": 1,\n"XI" 2}', "Line 2 is neither JSON"),
        ("[('ZZ', print(1))]", "neither a label nor a plain number"),
        ("SparsePauliOp(['ZZ', 'XI'], coeffs=[1])", "unequal"),
        ("[X(0), Z(0)]", "lists 2 operators"),
        ("A = XX\nB = ZZ", "Line 2 names a second"),
        ("OPENQASM 2.0;", "circuit"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_observable_names_its_line_and_cause(text, cause):
    with pytest.raises(lg.InputError, match=f"(?s)^file.*{cause}"):
        observable(text)


@pytest.mark.parametrize("text", ["ZZ -1\nXI -2", "ZZ 1\nXI 2", "ZZ\t-1\nXI\t+2", "ZZ,1\nXI,2"])
def test_a_table_in_a_string_is_not_taken_for_a_sum(text):
    with pytest.raises(lg.InputError, match="Line 1"):
        lg.expectation(QuantumCircuit(2), text, [])


def test_indexed_text_fits_a_circuit_as_it_does_inline():
    circuit = QuantumCircuit(3)
    circuit.x(0)
    assert lg.expectation(circuit, observable("Z0"), []).value == -1
    with pytest.raises(lg.InputError, match="width"):
        lg.expectation(circuit, observable("IZ"), [])
    moved = transpile(circuit, coupling_map=[[0, 1], [1, 2]], initial_layout=[2, 1, 0])
    with pytest.raises(lg.InputError, match="'virtual:' at the top of its file"):
        lg.expectation(moved, observable("Z0"), [])
    assert lg.expectation(moved, observable("# H\nvirtual:\nZ0"), []).value == -1
    assert lg.expectation(moved, observable("physical:\nZ0"), []).value == 1


def test_the_command_takes_a_sum_or_a_file(liegen):
    Path("ansatz.txt").write_text("Y0\nY1\nY2")
    Path("h.json").write_text('{"Z0 Z1": 1, "X0": 0.5}')
    Path("Z0").write_text("not this")
    command = ("analyze", "ansatz.txt", "--json", "--observable")
    from_file, inline = (liegen(*command, given)[1] for given in ("h.json", "Z0 Z1 + 0.5 X0"))
    assert json.loads(from_file)["trainability"] == json.loads(inline)["trainability"]
    assert liegen(*command, "Z0")[0] == 0
    for mistyped in ("h.jsn", "~nobody-here/h.txt", "Z0 + " * 2000):
        assert "does not exist" in liegen(*command, mistyped)[1]


def test_an_experiment_records_its_observable(liegen):
    Path("inner").mkdir()
    Path("inner/h.csv").write_text("Z,2")
    Path("inner/g.txt").write_text("0.25 Y\n+ 0.25 Y")
    keys = 'study = "own-circuit"\ngenerators = "g.txt"\nobservable = "h.csv"\n'
    Path("inner/own.toml").write_text(keys)
    assert 'lines="sum"' in liegen("run", "inner/own.toml")[1]
    Path("inner/own.toml").write_text(keys + 'lines = "sum"')
    assert liegen("run", "inner/own.toml")[0] == 0
    (run,) = json.loads(Path("results/own/results.json").read_text())["runs"]
    assert [row["predicted"] for row in run["rows"]] == pytest.approx([2])  # Of −2 sin θ.
    Path("inner/h.csv").write_text("Z,3")
    assert "another specification" in liegen("run", "inner/own.toml")[1]


def test_results_from_before_observable_files_resume(liegen):
    Path("own.toml").write_text('study = "own-circuit"\ngenerators = ["Y"]\nobservable = "Z"')
    assert liegen("run", "own.toml")[0] == 0
    results = Path("results/own/results.json")
    document = json.loads(results.read_text())
    del document["specification"]["lines"], document["specification"]["observable_content"]
    results.write_text(json.dumps(document))
    assert liegen("run", "own.toml")[0] == 0
    # These keys name the run in the journal.
    chosen = load_specification(Path("own.toml")).model_dump(exclude_defaults=True)
    assert chosen == {"generators": ["Y"], "observable": "Z"}


@pytest.mark.parametrize(
    "save",
    [
        str,
        lambda terms: json.dumps([[label, c.real] for label, c in terms]),
        lambda terms: "\n".join(f"{label},{c.real}" for label, c in terms),
        lambda terms: "\n".join(f"{c} * {label}" for label, c in terms),
        lambda terms: " +\n".join(f"{c} {label}" for label, c in terms),
    ],
    ids=["list", "json", "csv", "lines", "sum"],
)
def test_a_large_hamiltonian_loads_in_linear_time(save):
    seconds = []
    for count in (3000, 30_000):
        paulis = random_pauli_list(24, count, seed=1, phase=False)
        expected = SparsePauliOp(paulis, np.linspace(0.1, 2, count))
        text = save(expected.to_list())
        start = time.process_time()
        found = observable(text)
        seconds.append(time.process_time() - start)
        assert found == expected
    assert seconds[1] < 40 * seconds[0] + 1


PIECES = [
    *"\n\n\t ,;:=#'\"\\()[]{}+-*/@.^jeiXZ019\0é²٣⊗İı",
    "...",
    "1e999",
    "9" * 400,
    "None",
    "[]",
]


def mutated(rng):
    tokens = re.findall(r"\w+|\W", rng.choice(LINE_FORMS + SUM_FORMS + LISTS))
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(tokens) + 1)
        inserted = rng.choice([[], [rng.choice(PIECES)], rng.sample(tokens, min(2, len(tokens)))])
        tokens[start : start + rng.choice([0, 1, 1, 5])] = inserted
    return "".join(tokens)


def read_in_every_way(text):
    """Return what each way gives, unless it refuses clearly. Any other error is raised."""
    found = {}
    for lines in (None, "sum", "generators", "observable"):
        try:
            found[lines] = (
                [observable(text)]
                if lines == "observable"
                else circuit_or_generators_from(text.encode(), "file", lines)
            )
        except lg.LiegenError as error:
            assert str(error).startswith("file") and len(str(error)) < 500, text
    return found


def fuzz(seed=15, rounds=2000):
    """Return the share of the damaged files that is read. The ways must agree on the sum."""
    rng, read = random.Random(seed), 0
    for _ in range(rounds):
        found = read_in_every_way(text := mutated(rng))
        read += bool(found)
        sums = [SparsePauliOp.sum(operators) for operators in found.values()]
        assert all(other.equiv(sums[0]) for other in sums[1:]), text
    return read / rounds


def test_damaged_files_are_read_or_clearly_refused():
    assert 0.05 < float(printed_under_caps(fuzz)) < 0.3


@pytest.mark.parametrize("text", LINE_FORMS + SUM_FORMS, ids=lambda text: text[:20])
def test_a_changed_coefficient_is_read_in_every_form(text):
    number = f"{random.Random(text).uniform(1, 9):.2f}"
    changed = text.replace("1.25", number).replace("1,25", number.replace(".", ","))
    assert observable(changed).equiv(H + SparsePauliOp("III", 1.25 - float(number)))


def read_long_repeats():
    """Work that grew with the square of the length would run past the cap."""
    for piece in [*"([{-1Xx ,\n'", "X⊗", "1+", "Z0 ", "[1,", "I(", "1.", "X*", "a="]:
        for opening in ("", "['X', ", "XX,1\n", "SparsePauliOp("):
            read_in_every_way(opening + piece * 30_000 + "?")
    return "only clear refusals"


def test_long_repeats_stay_within_the_caps():
    assert printed_under_caps(read_long_repeats) == "only clear refusals"
