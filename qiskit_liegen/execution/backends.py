"""From whatever a caller passes as `backend` to a runner."""

from typing import TypeAlias

from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.primitives import BaseEstimatorV2, StatevectorEstimator
from qiskit.providers import BackendV2

from qiskit_liegen.common import Seed, random_generator
from qiskit_liegen.errors import InputError
from qiskit_liegen.execution.aer import AerEstimator
from qiskit_liegen.execution.local import EstimatorRunner, ForeignRunner
from qiskit_liegen.execution.work import Runner

BackendLike: TypeAlias = str | BackendV2 | BaseEstimatorV2


def open_backend(backend: BackendLike, seed: Seed) -> Runner:
    """Return the runner for a backend."""
    rng = random_generator(seed)
    if isinstance(backend, BaseEstimatorV2):
        return _foreign(backend)
    if backend == "aer":
        return EstimatorRunner(AerEstimator(rng), comfortable_width=16)
    raise InputError(f"Unknown backend {backend!r}; use 'aer' or an Estimator.")


def _foreign(estimator: BaseEstimatorV2) -> Runner:
    from qiskit_aer.primitives import EstimatorV2

    if isinstance(estimator, EstimatorV2):
        # A noise model does nothing on gates outside its basis.
        basis = set(estimator._backend.configuration().basis_gates)
        standard = basis & get_standard_gate_name_mapping().keys()
        return ForeignRunner(estimator, samples=False, basis=sorted(standard))
    return ForeignRunner(estimator, samples=not isinstance(estimator, StatevectorEstimator))
