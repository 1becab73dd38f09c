import json
import pickle
import re

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, library
from qiskit.quantum_info import SparsePauliOp

import qiskit_liegen as lg
from tests.twins import chain, paper_model, random_circuit, random_sum, reference_rows, ring_cost
from tests.workloads import WORKLOADS


def analysed(*arguments, saved_as=None, **options):
    report = lg.analyze(*arguments, **options)
    if saved_as is not None:
        report.save(saved_as)
    found = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    for part in (
        *found["generators"],
        *(found[k] for k in ("algebra", "expressivity", "trainability", "cost")),
    ):
        assert {key for key, value in part.items() if isinstance(value, int | float)} <= part[
            "marks"
        ].keys()
    return str(report), found


def test_an_ansatz_without_inputs():
    text, found = analysed(library.efficient_su2(30))
    assert (found["algebra"]["name"], found["algebra"]["dimension"]) == ("su(2^30)", 4**30 - 1)
    assert found["trainability"]["loss_variance"] == pytest.approx(0.0117225, rel=1e-5)
    assert found["trainability"]["deep_variance"] == 1 / (2**30 + 1)
    assert "assumed" in text and len(found["generators"]) == 240
    assert "frequenc" not in text and "Sobolev" not in text
    assert "0.5 Y0" in text and "0.5 Z0" in text
    assert (
        "It is on a barren plateau"
        in analysed(library.efficient_su2(30), "Z" * 30, max_seconds=1)[0]
    )


def test_qaoa_on_a_ring():
    _, found = analysed(library.qaoa_ansatz(ring_cost(30)), ring_cost(30), max_seconds=20)
    assert (found["algebra"]["dimension"], found["algebra"]["class"]) == (89, "reductive")
    assert [(g["width"], g["scale"]) for g in found["generators"]] == [(60, 4), (60, 2)]
    assert (
        found["trainability"]["loss_variance"],
        found["trainability"]["deep_variance"],
    ) == pytest.approx((30**2 / 16, 20))


def test_a_part_past_its_limit_says_why_and_the_rest_comes():
    edges = [(q, (q + 1) % 20) for q in range(20)] + [(q, 10 + (3 * q + 1) % 10) for q in range(10)]
    cost = SparsePauliOp.from_sparse_list([("ZZ", edge, 1) for edge in edges], 20)
    text, found = analysed(library.qaoa_ansatz(cost), cost, max_seconds=0.2)
    assert found["algebra"]["dimension"] is None and found["algebra"]["marks"] == {
        "dimension_at_least": "lower bound",
        "dimension_at_most": "upper bound",
    }
    assert (
        "past this report's limits" in text
        and found["trainability"]["loss_variance"] > 0
        and found["cost"]["circuits"]
    )


def test_a_seed_gives_the_same_report_and_it_can_be_pickled():
    problem = WORKLOADS["QAOA 3-regular 8, p 5"]()
    first, second = (
        lg.analyze(problem.circuit, problem.observable, seed=3, max_seconds=0.5) for _ in range(2)
    )
    assert first.to_dict() == second.to_dict() == pickle.loads(pickle.dumps(first)).to_dict()


@pytest.mark.parametrize(
    "name",
    [
        "UCCSD LiH, near zero",
        "excitation-preserving H4",
        "QAOA 3-regular 20, p 2",
        "multi-angle QAOA weighted 50, p 2",
        "Ising heavy-hex 127, p 1",
        "Hubbard 6, p 2",
        "re-uploading 8",
        "equivariant 8",
        "tree 64",
    ],
)
def test_workloads_agree_with_a_separate_simulator(name):
    problem, reference = WORKLOADS[name](), reference_rows("workloads")[name]
    found = analysed(problem.circuit, problem.observable, **problem.options)[1]["trainability"]
    error = found["std_errors"].get("loss_variance", 0)
    assert error <= 0.15 * found["loss_variance"]
    # In the tree most derivatives are products of many cosines, whose median is far below the mean.
    assert found["outlook"] == ("partly" if name == "tree 64" else "trains")
    miss = abs(found["loss_variance"] - reference["variance"])
    assert miss <= 4 * np.hypot(error, reference["std_error"])


def test_compare():
    circuits = {"<b>one</b>": library.efficient_su2(6, reps=1), "three": library.efficient_su2(6)}
    comparison = lg.compare(circuits, "Z3")
    (line,) = (line for line in str(comparison).splitlines() if line.startswith("Loss variance  "))
    assert line.split()[-1] == "0.034"
    assert comparison.to_dict()["three"] == lg.analyze(circuits["three"], "Z3").to_dict()
    assert "&lt;b&gt;one" in comparison._repr_html_()
    with pytest.raises(ValueError, match="three: "):
        lg.compare({"three": circuits["three"]}, "Z7")


def test_a_nonlinear_encoding():
    text, found = analysed(library.zz_feature_map(3).compose(library.real_amplitudes(3)))
    assert "not linear" in text and found["algebra"]["marks"]["dimension"] == "upper bound"
    assert found["trainability"]["loss_variance"] > 0


def test_the_papers_model_on_a_device():
    _, found = analysed(paper_model(), "Z0", backend="fake_fez", max_seconds=0.01)
    assert found["expressivity"]["frequencies"] == [0, 1, 2, 3] and found["expressivity"][
        "worst_error"
    ] == pytest.approx(1 / 17)
    assert found["cost"]["two_qubit_gates"] <= 40


def test_generators_get_their_own_figures():
    _, found = analysed(["X0 + 2 Z2", "Y0 + I", "Z0", "X0"], "Z0", max_seconds=20)
    assert [g["zeta"] for g in found["generators"]] == pytest.approx([0.8, 0, 0, 0])
    assert [g["eta"] for g in found["generators"]] == pytest.approx([0, 2, 0, 0])


@pytest.mark.parametrize("seed", range(8))
def test_any_circuit_gets_a_report(seed):
    rng = np.random.default_rng(seed)
    text, found = analysed(
        random_circuit(rng, 3, 4),
        random_sum(rng, 3),
        inputs="p[0]" if seed % 2 else None,
        max_seconds=0.5,
    )
    assert len(found["verdict"]) == 3 and "Lie algebra" in text


@pytest.mark.parametrize(
    "subject", [QuantumCircuit(2), ["II"], ["0*X"], " + ".join(chain("X", 30) + chain("ZZ", 30))]
)
def test_degenerate_subjects(subject, tmp_path):
    analysed(subject, saved_as=tmp_path / "report.html")


def test_names_stay_text_and_the_page_stands_alone(tmp_path):
    name = '<script>alert("x")</script> $\\nope$ \x1b[2J'
    circuit = QuantumCircuit(1, name=name)
    circuit.rx(Parameter(name), 0)
    report = lg.analyze(circuit)
    report.save(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert (
        "<script" not in page + report._repr_html_()
        and "&lt;script&gt;" in page
        and "\x1b" not in str(report)
    )
    assert set(re.findall(r'(?:src|href)="(\w+):', page)) == {"data"}
