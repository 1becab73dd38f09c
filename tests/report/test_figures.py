"""The numbers that a report shows, against those that they stand for."""

import json
import re
from types import SimpleNamespace

import numpy as np
import pytest

import qiskit_liegen as lg
from qiskit_liegen.report.facts import Fact
from qiskit_liegen.report.outlook import shots_fact
from qiskit_liegen.report.records import AdviceRecord, ReportRecord


@pytest.mark.parametrize(
    ("is_bound", "shots", "mark"), [(True, 12_000, "lower bound"), (False, 13_000, "estimate")]
)
def test_a_lower_bound_on_shots_is_rounded_down(is_bound, shots, mark):
    found = SimpleNamespace(
        shots_for=lambda index: 12_789,
        signal=SimpleNamespace(is_upper_bound=[is_bound]),
        least_shots=[4],
    )
    fact = shots_fact(found, 0, "shots", "Shots")
    assert (fact.value, fact.mark) == (shots, mark)


@pytest.mark.parametrize(
    ("value", "mark", "text"),
    [
        (0.68819, "lower bound", "≥ 0.6881"),
        (-0.68811, "lower bound", "≥ -0.6882"),
        (0.68811, "upper bound", "≤ 0.6882"),
        (0.1 + 0.2, "upper bound", "≤ 0.3"),
        (0.68819, "exact", "0.6882"),
    ],
)
def test_a_bound_is_still_one_when_it_is_rounded(value, mark, text):
    assert Fact("key", "Label", value, mark).text == text


def test_the_main_figures_come_first_and_only_once():
    x = np.random.default_rng(0).uniform(0, 6, 60)
    model = lg.analyze(lg.model_circuit(["Y / 2", "X / 2"]), "Z", data=x, targets=np.sin(7.3 * x))
    ansatz = lg.analyze(["X0", "Y0", "Z0 Y1"], "1.37 Z0 + 0.41 X0 X1")
    for report, part, keys in [
        (model, model.targets, ("spread", "error_floor", "trained_error")),
        (ansatz, ansatz.reach, ("lowest",)),
        (ansatz, ansatz.trainability, ("loss_variance",)),
    ]:
        for page in (str(report), re.sub(r"base64,[^>]*", "", report._repr_html_())):
            for fact in map(part.get, keys):
                assert page.count(f">{fact.text}<") + page.count(f" {fact.text} ") == 1
                assert page.index(fact.label) < page.index(report.verdict[0][:30])


def test_the_plotted_variances_are_those_of_the_live_weights():
    """The loss is cos θ₀, whose derivative has the variance 1/2."""
    found = lg.sampled_variance(lg.evolution_circuit(["X / 2", "Z"]), "Z", seed=0)
    marks = lg.plots.gradient_variances(found).axes[0].lines[0].get_xydata()
    np.testing.assert_allclose(marks, [[0, 0.5]], rtol=0.1)


def test_the_json_has_the_keys_of_its_type():
    record = json.loads(json.dumps(lg.analyze(["X + I", "Y"], "Z").to_dict()))
    assert list(record) == list(ReportRecord.__annotations__)
    assert list(record["advice"][0]) == list(AdviceRecord.__annotations__)
