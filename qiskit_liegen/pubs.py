"""The base of the package's own Estimators, which answer one pub at a time."""

from abc import abstractmethod
from collections.abc import Iterable

from qiskit.primitives import (
    BaseEstimatorV2,
    EstimatorPubLike,
    PrimitiveJob,
    PrimitiveResult,
    PubResult,
)
from qiskit.primitives.containers.estimator_pub import EstimatorPub


class PubEstimator(BaseEstimatorV2):
    """Turns a method for one pub into Qiskit's job interface."""

    def run(
        self, pubs: Iterable[EstimatorPubLike], *, precision: float | None = None
    ) -> PrimitiveJob:
        """Estimate each pub."""
        coerced = [EstimatorPub.coerce(pub, precision) for pub in pubs]
        job = PrimitiveJob(lambda: PrimitiveResult([self._run_pub(pub) for pub in coerced]))
        job._submit()
        return job

    @abstractmethod
    def _run_pub(self, pub: EstimatorPub) -> PubResult: ...
