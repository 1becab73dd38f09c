import json
import re

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, library
from qiskit.quantum_info import SparsePauliOp

import qiskit_liegen as lg
from tests.twins import chain, paper_model, random_circuit, random_sum, ring_cost


def analysed(*arguments, **options):
    report = lg.analyze(*arguments, **options)
    found = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    for part in (
        *found["generators"],
        *(found[k] for k in ("algebra", "expressivity", "trainability", "cost")),
    ):
        assert {key for key, value in part.items() if isinstance(value, int | float)} <= part[
            "marks"
        ].keys()
    return str(report), found


def advised(found, start):
    (item,) = (item for item in found["advice"] if item["text"].startswith(start))
    return item["before"], item["after"]


def test_a_local_observable_trains_and_a_global_one_does_not():
    text, found = analysed(library.efficient_su2(30))
    assert (found["algebra"]["name"], found["algebra"]["dimension"]) == ("su(2^30)", 4**30 - 1)
    assert found["trainability"]["loss_variance"] == pytest.approx(0.0117225, rel=1e-5)
    assert found["trainability"]["deep_variance"] == 1 / (2**30 + 1)
    assert "It should train" in text and "assumed" in text and len(found["generators"]) == 240
    assert advised(found, "Use fewer layers")[1] > 0.02
    text, found = analysed(library.efficient_su2(30), "Z" * 30)
    assert "barren plateau" in text and found["advice"][0]["text"].startswith("Measure a local")
    assert advised(found, "Measure a local") == pytest.approx((5.13707e-9, 0.0117225), rel=1e-5)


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
        "dimension_at_least": "lower bound"
    }
    assert (
        "dimension at least" in text
        and found["trainability"]["loss_variance"] > 0
        and found["cost"]["circuits"]
    )


def test_a_circuit_that_cannot_leave_its_state():
    text, found = analysed(library.excitation_preserving(4), max_seconds=20)
    assert "It cannot train" in text and found["trainability"]["loss_variance"] == 0
    assert advised(found, "Start from another state")[1] > 0.05


def test_a_nonlinear_encoding():
    text, found = analysed(library.zz_feature_map(3).compose(library.real_amplitudes(3)))
    assert "not linear" in text and found["algebra"]["marks"]["dimension"] == "upper bound"
    assert (
        found["trainability"]["deep_variance"] is None
        and found["trainability"]["loss_variance"] > 0
    )


def test_the_papers_model_on_a_device():
    _, found = analysed(paper_model(), "Z0", backend="fake_fez", max_seconds=0.01)
    assert found["expressivity"]["frequencies"] == [0, 1, 2, 3] and found["expressivity"][
        "worst_error"
    ] == pytest.approx(1 / 17)
    assert found["cost"]["two_qubit_gates"] <= 40
    assert advised(found, "For more frequencies") == (4, 14)


def test_generators_get_their_own_figures_and_advice():
    _, found = analysed(["X0 + 2 Z2", "Y0 + I", "Z0", "X0"], "Z0", max_seconds=20)
    assert [g["zeta"] for g in found["generators"]] == pytest.approx([0.8, 0, 0, 0])
    assert [g["eta"] for g in found["generators"]] == pytest.approx([0, 2, 0, 0])
    assert advised(found, "The generator of") == (4, 3) and advised(found, "Drop the")[
        0
    ] == pytest.approx(2)
    _, found = analysed(chain("Z", 4) + chain("XX", 4), "Z0", max_seconds=20)
    assert advised(found, "To reach more") == (28, 126)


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
    analysed(subject)
    lg.analyze(subject).save(tmp_path / "report.html")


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
