"""The default estimators beside a Gaussian process and a tuned SVC, on held-out data.

The goals are an R² within 0.02 of the better of a Gaussian process and a ridge regression, and an
accuracy within 0.05 of the SVC's, each in under a minute. Arguments choose sets by name.
"""

import sys
import time
import warnings

import harness
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import qiskit_liegen as lg
from qiskit_liegen.report.tables import as_text
from tests.data_sets import CLASSIFICATION, REGRESSION


def classical_score(x, x_test, y, y_test, is_labels):
    """Return the best test score among the classical models."""
    if is_labels:
        grid = {"C": np.logspace(-1, 3, 5), "gamma": np.logspace(-2, 1.5, 8) / x.shape[1]}
        models = [GridSearchCV(SVC(), grid)]
    else:
        # The likelihood has several maxima, so each of two length scales starts a process.
        kernels = [1.0 * RBF([own] * x.shape[1]) + WhiteKernel(0.1) for own in (0.1, 2.0)]
        models = [GaussianProcessRegressor(kernel, normalize_y=True) for kernel in kernels]
        models.append(RidgeCV(np.logspace(-3, 3, 13)))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted = [make_pipeline(StandardScaler(), model).fit(x, y) for model in models]
    return max(model.score(x_test, y_test) for model in fitted)


def main():
    harness.compile_kernels()
    table = []
    for name, load in (REGRESSION | CLASSIFICATION).items():
        if sys.argv[1:] and name not in sys.argv[1:]:
            continue
        is_labels, (x, x_test, y, y_test) = name in CLASSIFICATION, load()
        model = (lg.QuantumClassifier if is_labels else lg.QuantumRegressor)(random_state=0)
        start = time.process_time()
        model.fit(x, y)
        seconds = time.process_time() - start
        ours, theirs = model.score(x_test, y_test), classical_score(x, x_test, y, y_test, is_labels)
        is_met = ours >= theirs - (0.05 if is_labels else 0.02) and seconds < 60
        table.append(
            {
                "data": name,
                "ours": f"{ours:.3f}",
                "classical": f"{theirs:.3f}",
                "lines": str(len(model.design_.frequencies)),
                "qubits": str(model.fit_.circuit.num_qubits),
                "CPU seconds": f"{seconds:.1f}",
                "goal": "met" if is_met else "MISSED",
            }
        )
    print(as_text(table))


if __name__ == "__main__":
    main()
