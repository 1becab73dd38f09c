"""Every internal name of IBM's client that is used. All are looked up before any job is sent."""

from functools import cache
from importlib import import_module
from importlib.metadata import version
from types import SimpleNamespace
from typing import Any

from requests.adapters import HTTPAdapter

from qiskit_liegen.support.copying import with_same_attributes
from qiskit_liegen.support.errors import BackendError

_NAMES = {
    "EstimatorOptions": "qiskit_ibm_runtime.options_models.estimator",
    "DEFAULT_NOISE_FACTORS": "qiskit_ibm_runtime.options_models.zne",
    "finalize_estimator_options": "qiskit_ibm_runtime.executor_estimator.finalize_options",
    "prepare": "qiskit_ibm_runtime.executor_estimator.prepare",
    "QUANTUM_PROGRAM_PARAMS_CONVERTERS": "qiskit_ibm_runtime.quantum_program.params_converters",
    "calculate_twirling_shots": "qiskit_ibm_runtime.executor.calculate_twirling_shots",
    "get_cm_session": "qiskit_ibm_runtime.utils.default_session",
    "AVAILABLE_DECODERS": "qiskit_ibm_runtime.decoders.executor.decoder",
    "CompressedTensorModel": "ibm_quantum_schemas.common",
    "_process_extrapolated_expectation_values": "qiskit_mitigation.zne.extrapolation",
}
_REQUESTS = (
    "list_backends",
    "cloud_usage",
    "jobs_get",
    "job_get",
    "job_results",
    "job_metadata",
    "job_cancel",
)


@cache
def internals() -> SimpleNamespace:
    """Return the client's internal names, or refuse a version in which one has moved."""
    try:
        found = {name: getattr(import_module(path), name) for name, path in _NAMES.items()}
        return SimpleNamespace(**found)
    except (ImportError, AttributeError) as error:
        raise _other_version(error) from None


def encoded_bytes(pub: Any, options: Any) -> int:
    """Return the size of the request that the client's Estimator makes of one pub."""
    converters = internals().QUANTUM_PROGRAM_PARAMS_CONVERTERS
    request = converters[max(converters)].encoder(*internals().prepare([pub], options))
    return len(request.model_dump_json())


def api_of(service: Any, instance: str) -> Any:
    """Return the client's REST layer for one instance, made so that it never repeats a POST.

    The service's own methods look only in whichever instance was last used.
    """
    try:
        service._get_or_create_cloud_client(instance)
        api = service._get_api_client(instance)
        for name in _REQUESTS:
            getattr(api, name)
        session = api._session
        jobs = f"{session.base_url}/jobs"
    except AttributeError as error:
        raise _other_version(error) from None
    if not isinstance(usual := session.get_adapter(jobs), _PostOnce):
        session.mount(jobs, _PostOnce(usual))
    return api


def saved_preferences(service: Any) -> tuple[str | None, list[str], list[str]]:
    """Return the region, the plans and the tags to which the account is limited."""
    try:
        plans, tags = service._plans_preference or [], service._tags or []
        return service._region, [plan.lower() for plan in plans], [tag.lower() for tag in tags]
    except AttributeError as error:
        raise _other_version(error) from None


def instance_of(backend: Any) -> str:
    """Return the CRN of the instance that a device's jobs are billed to."""
    try:
        return str(backend._instance)
    except AttributeError as error:
        raise _other_version(error) from None


def held_to_its_instance(backend: Any) -> Any:
    """Return a device whose jobs go to its own instance.

    Outside a batch the client submits by the device's name, and looks that up again in the
    account's default instance, which may be a paid one. This copy's service finds only the device.
    """
    if internals().get_cm_session() is not None:  # Within `with Batch(…)` it goes by the object.
        return backend
    service, held = with_same_attributes(backend.service), with_same_attributes(backend)
    service.backend = lambda *_, **__: backend
    held._service = service
    if held.service is not service:
        raise _other_version(AttributeError("a device's service cannot be set"))
    return held


class _PostOnce(HTTPAdapter):
    """The client repeats a submission after a 5xx reply, even if the job was created."""

    def __init__(self, usual: Any) -> None:
        super().__init__(max_retries=0)
        self.usual = usual

    def send(self, request: Any, *arguments: Any, **keywords: Any) -> Any:
        if request.method == "POST":
            return super().send(request, *arguments, **keywords)
        return self.usual.send(request, *arguments, **keywords)


def _other_version(error: Exception) -> BackendError:
    return BackendError(
        f"qiskit-ibm-runtime {version('qiskit-ibm-runtime')} is not a version that this package "
        f'works with ({error}); pip install "qiskit-ibm-runtime>=0.52,<0.53". Nothing was sent.'
    )
