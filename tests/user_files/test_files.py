import io
import json
from pathlib import Path

import numpy as np
import pytest
from qiskit import qasm2, qasm3, qpy
from qiskit.circuit import library
from qiskit.quantum_info import SparsePauliOp

import qiskit_liegen as lg
from qiskit_liegen.files.operators import circuit_or_generators_from
from tests.twins import chain

EXPECTED = [SparsePauliOp(["XX", "IZ"], [0.5, -1]), SparsePauliOp("YI")]


def as_qpy(*circuits):
    qpy.dump(list(circuits), buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        "0.5*XX - IZ\nYI",
        "\ufeff# Comment\r\n\r\n0.5*xx − iz  # more\r\n\t yi \r\n",
        "0.5 X0 X1 -\r  # between\r  Z0\rY1\r",
        "0.5 * (X(0) @ X(1)) + -1 * Z(0)\nY(1)",
        "(\n    0.5 * (X(0) @ X(1))\n  + -1.0 * Z(0)\n)\nY(1)",
        "(0.5+0j) [X0 X1] +\n(-1+0j) [Z0]\n1.0 [Y1]",
        "  (0.5) [X0 X1]\n+ (-1) [Z0]\n  (1) [Y1]",
        'H1 = "0.5 XX - IZ",\nH2: +YI;',
        'H1 = "(XX - 2 IZ)/2",\nH2 = "YI",',
        "0.5\u00a0XX\u00a0-\u00a0IZ\n+YI",
    ],
)
def test_generator_files_as_people_write_them(text):
    found = circuit_or_generators_from(text.encode(), "file.txt")
    assert len(found) == 2 and all(a.equiv(b) for a, b in zip(found, EXPECTED, strict=True))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"XX\n\n# c\nXQ", "Line 4.*'XQ'"),
        (b"XX\nXXX", "Line 2 has width 3"),
        (b"XX\n0.5j ZZ", "Line 2 is not Hermitian"),
        (b"XX\n+ ZZ", "Line 2 begins with a sign"),
        (b"XX\n   - ZZ", "Line 2 begins with a sign"),
        (b"XX\nZZ +", "Line 2.*ends"),
        (b"XX, ZZ", "one sum at a time"),
        (b"__import__('os').system('true')", "Line 1"),
        (b"# nothing", "no generators"),
        ("XX".encode("utf-16"), "UTF-8"),
        (b"Z99999999", "limit"),
        (b"OPENQASM 2.0;\nqreg q[999999999];", "register"),
        (b"OPENQASM 2.0;\nqreg q[1];\nnope q[0];", "line 3.*nope"),
        (b'OPENQASM 2.0;\ninclude "pyproject.toml";', "unable to find"),
        (b"OPENQASM 3.0;\nqubit[2] q;\nrx(( q[0];", "line 3"),
        (b"QISKIT nonsense", "QPY"),
        (as_qpy(library.real_amplitudes(2), library.real_amplitudes(2)), "2 circuits"),
        (
            b"OPENQASM 2.0;\ngate g0 a { U(1,2,3) a; }\n"
            + b"".join(b"gate g%d a { g%d a; g%d a; }\n" % (k + 1, k, k) for k in range(40))
            + b"qreg q[1];\ng40 q[0];",
            "gates",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_names_its_line_and_cause(data, cause):
    with pytest.raises(lg.LiegenError, match=cause):
        circuit_or_generators_from(data, "file")


@pytest.mark.parametrize(
    "save", [as_qpy, lambda circuit: ("\ufeff" + qasm3.dumps(circuit)).encode()]
)
def test_parameter_vectors_keep_their_names_and_order(save):
    circuit = lg.model_circuit(
        [*chain("X", 4), *chain("Y", 4), *chain("ZZ", 4), "X0 X1 + Z0 + 0.3 Y1"]
    )
    loaded, values = circuit_or_generators_from(save(circuit), "file"), np.linspace(0.1, 2, 13)
    assert [p.name for p in loaded.parameters] == [p.name for p in circuit.parameters]
    np.testing.assert_allclose(
        lg.gradient(loaded, "Z0", values).value,
        lg.gradient(circuit, "Z0", values).value,
        atol=1e-10,
    )


def test_the_command(liegen):
    Path("model.qasm").write_text(qasm3.dumps(lg.model_circuit(["XY", "ZX"])), encoding="utf-8")
    code, output = liegen(
        "analyze",
        "model.qasm",
        "--observable",
        "Z0",
        "--inputs",
        "x",
        "--json",
        "--html",
        "out.html",
    )
    assert code == 0 and json.loads(output)["expressivity"]["frequencies"] == [0, 1, 2]
    assert "model.qasm" in Path("out.html").read_text(encoding="utf-8")
    Path("bound.qasm").write_text(
        qasm2.dumps(library.real_amplitudes(3).assign_parameters(np.arange(1, 13)))
    )
    assert "--free-angles" in liegen("analyze", "bound.qasm")[1]
    assert "so(8)" in liegen("analyze", "bound.qasm", "--free-angles")[1]
    for arguments in (
        ["missing.txt"],
        ["."],
        ["model.qasm", "--inputs", "y"],
        ["model.qasm", "--observable", "Z7"],
    ):
        code, output = liegen("analyze", *arguments)
        assert code == 1 and output.startswith("Error: ") and "\n" not in output


def test_an_experiment_names_its_own_files(liegen):
    Path("inner").mkdir()
    Path("inner/ansatz.qpy").write_bytes(as_qpy(lg.evolution_circuit(["Y/2", "Z/2", "X/2"])))
    Path("inner/list.txt").write_text("Y/2\nZ/2\nX/2")
    for k, line in enumerate(
        ['circuit = "ansatz.qpy"', 'generators = ["Y/2", "Z/2", "X/2"]', 'generators = "list.txt"']
    ):
        Path(f"inner/own{k}.toml").write_text(f'study = "own-circuit"\nobservable = "Z"\n{line}')
        assert "3 of 3" in liegen("run", f"inner/own{k}.toml")[1]
        (run,) = json.loads(Path(f"results/own{k}/results.json").read_text())["runs"]
        assert [row["predicted"] for row in run["rows"]] == [0.375, 0.125, 0.375]
    Path("inner/list.txt").write_text("X")
    assert "another specification" in liegen("run", "inner/own2.toml")[1]
