"""Input at the edges gives a right answer, or a message that names the cause."""

import io
from contextlib import redirect_stdout

import numpy as np
import pytest
from qiskit.circuit.library import efficient_su2

import qiskit_liegen as lg


@pytest.mark.parametrize("size", ["1e200", "1e-200"])
def test_extreme_coefficients_are_refused_by_size(size):
    for generators, observable in (([f"{size} X", "Z"], "Z"), (["X", "Z"], f"{size} Z")):
        with pytest.raises(lg.InputError, match="other units"):
            lg.analyze(generators, observable)


@pytest.mark.parametrize("size", [1e-300, 1e-170, 1e170])
def test_the_spectrum_of_a_matrix_scales_with_it(size):
    matrix = np.array([[3, 1j], [-1j, 0]])
    found = lg.spectrum(size * matrix).eigenvalues
    np.testing.assert_allclose(found, size * np.linalg.eigvalsh(matrix), rtol=1e-9)


PLOTS = "spectrum frequencies coefficients error_against_radius gradient_variances variance_scan"


@pytest.mark.parametrize("name", PLOTS.split())
@pytest.mark.parametrize("wrong", ["XX", None, [1, 2]])
def test_a_plot_says_what_it_takes(name, wrong):
    with pytest.raises(lg.InputError, match="takes"):
        getattr(lg.plots, name)(wrong)


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_a_report_prints_on_a_narrow_stream(encoding):
    report = lg.analyze(efficient_su2(2), "Z0")
    with redirect_stdout(stream := io.TextIOWrapper(io.BytesIO(), encoding)):
        print(report, lg.compare({"one": ["XY"], "two": ["YI"]}, "Z0"))
    stream.seek(0)
    text = stream.read()
    assert "theta[0]" in text and "exp(-i" in text and "\\" not in text
