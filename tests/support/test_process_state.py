import warnings
from contextlib import ExitStack

from threadpoolctl import threadpool_info, threadpool_limits

from qiskit_liegen.support.process_state import HARMLESS_WARNINGS_HIDDEN, ONE_BLAS_THREAD


def settings():
    threads = {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}
    return threads, list(warnings.filters)


def test_calls_that_overlap_leave_the_settings_as_they_were():
    with threadpool_limits(2, "blas"):
        before = settings()
        first, second = ExitStack(), ExitStack()
        for call in (first, second):
            call.enter_context(ONE_BLAS_THREAD)
            call.enter_context(HARMLESS_WARNINGS_HIDDEN)
        first.close()
        threads, filters = settings()
        assert threads == {1} and filters != before[1]
        second.close()
        assert settings() == before
