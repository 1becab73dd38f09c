import json
from pathlib import Path

import numpy as np
import pytest
from qiskit import qasm3

import qiskit_liegen as lg
from qiskit_liegen.circuits.parameters import as_points
from qiskit_liegen.files.data import load_numbers

FILES = Path(__file__).parents[1] / "files"
ROWS = [[0.5, -1.25], [2.0, 0.003]]


def loaded(tmp_path, text):
    (tmp_path / "data.csv").write_bytes(text.encode())
    return np.asarray(load_numbers(tmp_path / "data.csv")).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "0.5,-1.25\n2,3e-3",
        "\ufeffwidth,petal length\r\n0.5, −1.25\r\n\r\n2,.003\r\n,\r\n",
        '"a","b",\n"0.5","-1.25",\n"2","0.003",\n',
        "a;b\n0,5;-1,25\n2;0,003\n",
        "a\tb\n0.5\t-1.25\n2\t0.003\n",
        "# from savetxt\n 5.0e-01 -1.25e+00\n 2.0e+00  3.0e-03\n",
        ",a,b\n0,0.5,-1.25\n1,2,0.003\n",
        "a\tb\n0,5\t-1,25\n2\t0,003\n",
        '"a; in m","b\nin s"\n0.5,-1.25\n2,0.003\n',
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    assert loaded(tmp_path, text) == ROWS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no numbers"),
        ("1,2\n3,\n4,5", "Line 2 has a missing value"),
        ("1,2\n#DIV/0!,4", "Line 2 has '#DIV/0!'"),
        ("nan,2\n3,4", "Line 1 has a missing value"),
        ("a,b\n1,setosa", "Line 2 has 'setosa'"),
        ("My data\na,b\n1,2", "Line 1 has 1 column"),
        ("0,1\n0.5,0.25", "columns' numbers"),
        ("a;b\n1.234,5;2", "Line 2 has '1.234,5'"),
        ("a;b\n1.234;2,5", "Line 2 has '1.234'"),
        ('a,b\n"1,234",2', "Line 2 has '1,234'"),
        ("a,b\n1,(2.5)", "Line 2.*negative number"),
        ("a,b\n1,2j", "Line 2.*not real"),
        ("pi/2\n0.5", "Line 1 has 'pi/2'"),
        ("# b a\n# rad deg\n1,2", "Lines 1 and 2"),
        ("name,a\none,1\ntwo,2\nTotal,3", "Line 4 is labelled"),
        pytest.param("a,b\n1," + "2" * 200_000, "Line 2 is not a row", id="long"),
    ],
)
def test_doubtful_tables_are_refused(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        loaded(tmp_path, text)


@pytest.mark.parametrize("name", ["savetxt_header", "capital_header", "label_column"])
def test_a_files_columns_are_matched_by_name(name):
    assert as_points(load_numbers(FILES / f"{name}.csv"), "ab").tolist() == [[1.5, 0], [1.6, 0.1]]


@pytest.mark.parametrize("header", ["b a", "b,a", "columns: b, a", "made by a script\nB A"])
@pytest.mark.parametrize("delimiter", " ,")
def test_a_header_from_savetxt(header, delimiter, tmp_path):
    np.savetxt(tmp_path / "data", np.fliplr(ROWS), header=header, delimiter=delimiter)
    assert as_points(load_numbers(tmp_path / "data"), "ab").tolist() == ROWS


def test_a_word_in_the_first_row_is_no_header():
    with pytest.raises(lg.InputError, match="Line 1 has 'pi'"):
        load_numbers(FILES / "word_in_first_row.csv")


def test_the_command_takes_data_and_a_start(liegen):
    circuit = lg.model_circuit(["X0", "Z0 X1"], features=2)
    Path("model.qasm").write_text(qasm3.dumps(circuit), encoding="utf-8")
    Path("data.csv").write_text("x[1],x[0]\n-1.25,0.5\n0.003,2\n")
    np.save("data.npy", ROWS)
    expected = lg.analyze(circuit, "Z0", data=ROWS, angles=(-0.1, 0.2), seed=4).to_dict()
    command = ["analyze", "model.qasm", "--observable", "Z0", "--json", "--seed", 4]
    for name in ("data.csv", "data.npy"):
        found = json.loads(liegen(*command, "--data", name, "--angles", -0.1, 0.2)[1])
        assert found["trainability"]["loss_variance"] == pytest.approx(
            expected["trainability"]["loss_variance"]
        )
    np.savetxt("starts.csv", np.random.default_rng(0).normal(size=(50, 2)))
    assert "given rows" in liegen(*command, "--starts", "starts.csv")[1]
    assert "--starts" in liegen(*command, "--starts", "starts.csv", "--angles", 0, 1)[1]
