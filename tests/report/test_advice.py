"""Advice carries its changed problem, and its figure must come back when that is analysed."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector, library

import qiskit_liegen as lg
from tests import workloads as w
from tests.twins import chain, paper_model


def advised(report, start):
    (item,) = (item for item in report.advice if item.text.startswith(start))
    assert item.drawback
    return item, lg.analyze(item.circuit, item.observable, **item.options).to_dict()


def test_a_narrow_start_or_a_local_observable_cures_a_global_one():
    report = lg.analyze(library.efficient_su2(20), "Z" * 20, max_seconds=1)
    assert report.to_dict()["trainability"]["outlook"] in ("slow", "flat")
    item, changed = advised(report, "Start each weight within")
    assert item.before.value == 0 and item.after.value > 0.3
    assert changed["trainability"]["resolved_share"] == pytest.approx(item.after.value, abs=0.1)
    item, changed = advised(report, "Measure one qubit")
    assert changed["trainability"]["loss_variance"] == pytest.approx(item.after.value)
    assert item.after.value > 1000 * item.before.value


def test_fewer_layers_are_whole_layers():
    circuit = library.efficient_su2(16, reps=10, entanglement="pairwise")
    report = lg.analyze(circuit, "Z8 Z9", max_seconds=1)
    item, changed = advised(report, "Use 5 layers instead of 10")
    assert item.circuit.num_parameters == 2 * 16 * 6
    assert changed["trainability"]["loss_variance"] == pytest.approx(item.after.value, rel=0.2)


def test_dead_weights_go_and_the_output_stays():
    problem = w.reuploading(4, 2)
    item, _ = advised(lg.analyze(problem.circuit, problem.observable, **problem.options), "Remove")
    rng = np.random.default_rng(0)
    values = {parameter.name: rng.normal() for parameter in problem.circuit.parameters}
    kept = {parameter.name: values[parameter.name] for parameter in item.circuit.parameters}
    assert len(values) - len(kept) == item.before.value - item.after.value > 0
    assert lg.expectation(item.circuit, item.observable, kept).value == pytest.approx(
        lg.expectation(problem.circuit, problem.observable, values).value
    )


@pytest.mark.parametrize("name", ["tree 8", "XXZ chain 12, p 3", "QAOA 3-regular 8, p 5"])
def test_sound_problems_get_no_harmful_advice(name):
    problem = w.WORKLOADS[name]()
    assert not lg.analyze(problem.circuit, problem.observable, **problem.options).advice


def test_another_state_for_gates_that_conserve_the_number_of_ones():
    report = lg.analyze(library.excitation_preserving(4), "Z0")
    assert report.to_dict()["trainability"]["outlook"] == "cannot"
    item, changed = advised(report, "Start from a state")
    assert changed["trainability"]["loss_variance"] == pytest.approx(item.after.value, rel=0.2)
    assert item.before.value == 0 and item.after.value > 0.05


def test_a_richer_encoding_is_promised_only_if_it_is_attained():
    item, changed = advised(lg.analyze(paper_model(), "Z0"), "To fit finer detail")
    assert (item.before.value, item.after.value) == (4, 14)
    assert changed["expressivity"]["coverage_radius"] == 14
    merging, x = QuantumCircuit(1), ParameterVector("x", 1)
    for _ in range(3):
        merging.ry(x[0], 0)
    merging.rx(Parameter("w"), 0)
    assert not lg.analyze(merging, "Z").advice


def test_a_list_of_generators_gets_advice_on_its_members():
    report = lg.analyze(["X0 + 2 Z2", "Y0 + I", "Z0", "X0"], "Z0")
    item, changed = advised(report, "The generator of")
    assert (item.before.value, item.after.value) == (4, 3)
    assert changed["algebra"]["dimension"] == report.to_dict()["algebra"]["dimension"]
    item, _ = advised(report, "Drop the")
    assert (item.before.value, item.after.value) == pytest.approx((2, 0))
    item, changed = advised(lg.analyze(chain("Z", 4) + chain("XX", 4), "Z0"), "To reach more")
    assert (item.before.value, item.after.value, changed["algebra"]["dimension"]) == (28, 126, 126)
