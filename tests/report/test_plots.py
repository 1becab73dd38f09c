import numpy as np
import pytest

import qiskit_liegen as lg


def marks(figure, panel=0):
    assert figure._repr_png_().startswith(b"\x89PNG")
    return figure.axes[panel].lines[0].get_xydata()


def test_spectrum():
    figure = lg.plots.spectrum(lg.spectrum(np.diag([0, 1, 4, 4])))
    heights = [
        [segment[0, 1] for segment in panel.collections[0].get_segments()] for panel in figure.axes
    ]
    assert heights == [[0, 1, 4], [1, 3, 4]]


def test_frequencies():
    assert list(marks(lg.plots.frequencies(lg.frequencies("X0 + 4 X1")))[:, 0]) == [
        -5,
        -4,
        -3,
        -1,
        0,
        1,
        3,
        4,
        5,
    ]
    assert len(marks(lg.plots.frequencies(lg.frequencies(["X", "Y + sqrt(2) X"])))) == 9


def test_coefficients():
    series = lg.fourier_series(lg.evolution_circuit("X"), "Z", "θ")
    np.testing.assert_allclose(marks(lg.plots.coefficients(series)), [[-2, 0.5], [2, 0.5]])


def test_error_against_radius():
    bounds = [lg.approximation_bounds(np.arange(k + 1), 2) for k in (3, 1)]
    np.testing.assert_allclose(
        marks(lg.plots.error_against_radius(bounds)), [[1, 2**-1.5], [3, 1 / 8]]
    )
    with pytest.raises(ValueError, match="one period"):
        lg.plots.error_against_radius([bounds[0], lg.approximation_bounds([2], 2)])


def test_variance_scan():
    scan = lg.variance_scan(
        lambda n: lg.evolution_circuit([f"X{q}" for q in range(n)]), lambda n: "Z" * n, [1, 2]
    )
    np.testing.assert_allclose(marks(lg.plots.variance_scan(scan)), [[1, 0.5], [2, 0.25]])
