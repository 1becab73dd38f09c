"""Formatting, argument checks, the Estimate and threads."""

from functools import partial

import numpy as np
import pytest

import qiskit_liegen as lg
from qiskit_liegen.support.arguments import whole_number
from qiskit_liegen.support.formatting import approximately, with_error
from qiskit_liegen.support.threads import even_slices, in_parallel


@pytest.mark.parametrize(
    ("number", "text"),
    [
        (999_999_999, "999,999,999"),
        (2**60, "2^60"),
        (2**60 - 1, "2^60 − 1"),
        (2**60 + 99, "2^60 + 99"),
        (2**60 + 100, "1.15e+18"),
        (10**400, "1.00e+400"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_integer_is_exact_near_a_power_of_two(number, text):
    assert approximately(number) == text


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (1.23456789, 0.00012, "1.23457 ± 0.00012"),
        (123_456.0, 789.0, "123,460 ± 790"),
        (0.0, 0.5, "0 ± 0.5"),
    ],
)
def test_a_value_has_the_digits_of_its_error(value, error, text):
    assert with_error(value, error) == text


def test_both_ends_of_a_whole_numbers_range_are_allowed():
    assert [whole_number("n", value, least=2, most=5) for value in (2, 5.0)] == [2, 5]
    for bad in (1, 2.5, True):
        with pytest.raises(lg.InputError):
            whole_number("n", bad, least=2, most=5)
    with pytest.raises(lg.LimitError):
        whole_number("n", 6, least=2, most=5)


def test_each_number_keeps_its_error_and_kind():
    row = lg.Estimate(np.array([1.0, 2.0]), np.array([0.1, 0.2]), shots=10, circuits=2)
    bound = lg.Estimate(np.array(3.0), np.array(1.5), shots=5, circuits=1, kind="upper bound")
    joined = lg.Estimate.joined([row, bound]).zeroed(np.array([True, False, False]))
    assert (joined.shots, joined.circuits) == (15, 3)
    assert joined.value.tolist() == [0, 2, 3]
    assert joined.std_error.tolist() == [0, 0.2, 1.5]
    assert [str(joined[k]) for k in range(3)] == [
        "0 (exact)",
        "2 ± 0.2 (estimate)",
        "≤ 3 (upper bound)",
    ]


@pytest.mark.parametrize(("count", "most"), [(1, 4), (7, 3), (100, 7)])
def test_slices_cover_the_range_once(count, most):
    pieces = [range(count)[piece] for piece in even_slices(count, most, seconds_each=1e-3)]
    assert [index for piece in pieces for index in piece] == list(range(count))
    assert max(map(len, pieces)) <= most


def test_each_call_is_made_once_and_an_error_reaches_the_caller():
    made = []
    in_parallel([partial(made.append, k) for k in range(50)])
    assert sorted(made) == list(range(50))
    with pytest.raises(ZeroDivisionError):
        in_parallel([list, lambda: 1 / 0, list])


def test_a_printed_bound_still_holds():
    assert str(lg.Estimate(0.124, 0, kind="upper bound")) == "≤ 0.13 (upper bound)"
    assert str(lg.Estimate(-0.124, 0, kind="lower bound")) == "≥ -0.13 (lower bound)"
