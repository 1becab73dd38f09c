"""The numbers that a report shows, against those that they stand for."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

import qiskit_liegen as lg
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


def test_the_plotted_variances_are_those_of_the_live_weights():
    """The loss is cos θ₀, whose derivative has the variance 1/2."""
    found = lg.sampled_variance(lg.evolution_circuit(["X / 2", "Z"]), "Z", seed=0)
    marks = lg.plots.gradient_variances(found).axes[0].lines[0].get_xydata()
    np.testing.assert_allclose(marks, [[0, 0.5]], rtol=0.1)


def test_the_json_has_the_keys_of_its_type():
    record = json.loads(json.dumps(lg.analyze(["X + I", "Y"], "Z").to_dict()))
    assert list(record) == list(ReportRecord.__annotations__)
    assert list(record["advice"][0]) == list(AdviceRecord.__annotations__)
