"""The statistics behind the studies' conclusions, on numbers whose answer is known."""

import json

import numpy as np
import pytest

from qiskit_liegen.studies.experiments.gradient_variance import GradientVariance
from qiskit_liegen.studies.folder import ResultFolder, ResultsRecord
from qiskit_liegen.studies.study import (
    agreeing,
    compare_errors,
    describe_comparison,
    measured_variance,
)
from qiskit_liegen.support.estimate import Estimate


def test_shot_noise_is_taken_out_of_a_variance():
    values = np.array([1.0, 2.0, 4.0, 9.0])
    variance, _ = measured_variance(Estimate(values, np.full(4, 0.5), 100))
    assert variance == pytest.approx(values.var(ddof=1) - 0.25)


def test_agreement_ends_at_three_standard_errors():
    table = [{"found": x, "wanted": 0.0, "std_error": 1.0} for x in (2.9, -2.9, 3.1, -3.1, 0.0)]
    assert agreeing(table, "found", "wanted") == "3 of 5"


def test_only_a_lower_error_counts_as_better():
    """If all of 8 differences have one sign, the two-sided p-value is 2/2⁸."""
    factors = {"control": 1.0, "lower": 0.5, "higher": 2.0}
    table = [{"arm": arm, "error": k * factors[arm]} for arm in factors for k in range(1, 9)]
    tests = compare_errors(table, "arm", "error", "control")
    assert [test["mean_gain"] for test in tests] == [2.25, -4.5]
    assert [test["p_value"] for test in tests] == pytest.approx([2 / 2**8] * 2)
    assert describe_comparison(tests, "arm").startswith("Significantly better: lower (")


def test_the_results_file_has_the_keys_of_its_type(tmp_path):
    study = GradientVariance(weights=[0.5], samples=4, repeats=1)
    folder = ResultFolder(tmp_path, study)
    folder.add(0, study.run_part(study.parts()[0], "auto"))
    assert json.loads(folder.progress.read_bytes()).keys() == ResultsRecord.__required_keys__
    folder.complete()
    assert json.loads(folder.results.read_bytes()).keys() == ResultsRecord.__annotations__.keys()
