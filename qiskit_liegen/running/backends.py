"""From whatever a caller passes as `backend` to the engine for a call."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np
from qiskit.primitives import BackendEstimatorV2, BaseEstimatorV2, BaseSamplerV2
from qiskit.providers import BackendV2

from qiskit_liegen.devices.ibm.connection import IBMConnection, Share
from qiskit_liegen.devices.ibm.options import of_sampler
from qiskit_liegen.devices.settings import DeviceOptions, Settings
from qiskit_liegen.devices.simulators.aer import AerExecutor
from qiskit_liegen.devices.simulators.aer_options import aer_options, is_noisy
from qiskit_liegen.devices.simulators.callers import EstimatorExecutor, NoisySimulatorExecutor
from qiskit_liegen.devices.simulators.exact import StatevectorExecutor
from qiskit_liegen.devices.simulators.fake import SimulatedExecutor
from qiskit_liegen.engines.choice import EXACT_ENGINES, exact_engine
from qiskit_liegen.engines.engine import Engine, Request, Task
from qiskit_liegen.engines.marginals import by_pauli_strings
from qiskit_liegen.running.lie_estimator import LieEstimator
from qiskit_liegen.shifts.executor import Executor
from qiskit_liegen.shifts.outcomes import shift_engine
from qiskit_liegen.support.errors import InputError

_LOCAL_SIMULATORS = ("qiskit.", "qiskit_aer.", "qiskit_ibm_runtime.fake_provider.")
"""The modules whose backends and Estimators are known to cost nothing."""


Opened: TypeAlias = AbstractContextManager[tuple[Engine, np.random.Generator]]


class Backend(ABC):
    """Where a call can run, with the caller's settings. Nothing is contacted until it is needed."""

    @abstractmethod
    def engine(self, task: Task, rows: int, shots: int | None, rng: np.random.Generator) -> Engine:
        """Prepare a task.

        Args:
            task: What to prepare.
            rows: How many rows it will evaluate in all, by which an exact engine is chosen.
            shots: The shots for one number in one basis.
            rng: Draws simulated shots.
        """

    def open(
        self, request: Request, prepared: Callable[[], Engine], rng: np.random.Generator
    ) -> Opened:
        """Give the engine and the randomness for one call. Only a real device keeps a journal."""
        return nullcontext((prepared(), rng))

    def sampler(self, task: Task, rows: int, shots: int, rng: np.random.Generator) -> Engine:
        """Prepare a task whose outcomes are to be drawn, by `Engine.sample`."""
        return self.engine(task, rows, shots, rng)

    def executor(self) -> Executor | None:
        """Return an executor to ask how circuits would run, or None if nothing is shifted."""
        return None

    def device(self) -> BackendV2 | None:
        """Return the real or simulated device, if there is one."""
        return None

    def always_samples(self) -> bool:
        """Return whether it takes shots even if the caller names none, as a device does."""
        executor = self.executor()
        return executor is not None and executor.shots_for(None) is not None

    def gates_as_written(self) -> Executor | None:
        """Return the executor, if it keeps the caller's gates because it has noise of its own."""
        executor = self.executor()
        return executor if executor and executor.keeps_gates else None


@dataclass(frozen=True)
class ExactBackend(Backend):
    """The package's own engines.

    Attributes:
        prepare: Makes the engine for a task and a number of rows.
        with_shots: What takes over if the caller asks for shots.
    """

    prepare: Callable[[Task, int], Engine]
    with_shots: Backend | None = None

    def engine(self, task: Task, rows: int, shots: int | None, rng: np.random.Generator) -> Engine:
        """Prepare a task."""
        if shots is None:
            return self.prepare(task, rows)
        if self.with_shots is None:
            raise InputError(
                "An exact engine does not sample, so it cannot take shots; use backend='auto' or "
                "'aer' for real sampling."
            )
        return self.with_shots.engine(task, rows, shots, rng)

    def sampler(self, task: Task, rows: int, shots: int, rng: np.random.Generator) -> Engine:
        """Prepare an exact engine, from whose probabilities the shots are drawn."""
        return self.prepare(task, rows)


@dataclass(frozen=True)
class ExecutorBackend(Backend):
    """Parameter shifts on Aer, a fake device, or a caller's own backend or Estimator.

    Attributes:
        make_executor: Makes the executor, with the generator that draws its shots.
        simulated: The device that it stands for, if any.
    """

    make_executor: Callable[[np.random.Generator], Executor]
    simulated: BackendV2 | None = None

    def engine(self, task: Task, rows: int, shots: int | None, rng: np.random.Generator) -> Engine:
        """Prepare a task."""
        return shift_engine(task, self.make_executor(rng), shots)

    def executor(self) -> Executor:
        """Return an executor that will run nothing, so that its seed does not matter."""
        return self.make_executor(np.random.default_rng(0))

    def device(self) -> BackendV2 | None:
        """Return the simulated device, if there is one."""
        return self.simulated


@dataclass(frozen=True)
class RemoteBackend(Backend):
    """A device on IBM's service.

    Attributes:
        share: The call's place in an experiment.
    """

    connection: IBMConnection
    share: Share = field(default_factory=Share)

    def engine(self, task: Task, rows: int, shots: int | None, rng: np.random.Generator) -> Engine:
        """Return an engine that can price, and cannot submit."""
        return shift_engine(task, self.executor(), shots)

    def open(
        self, request: Request, prepared: Callable[[], Engine], rng: np.random.Generator
    ) -> Opened:
        """Give an engine that sends jobs within the budget, or replays them from the journal."""
        return self.connection.call(request, rng, self.share)

    def executor(self) -> Executor:
        """Return an executor that can price."""
        return self.connection.pricing_executor()

    def device(self) -> BackendV2:
        """Return the device."""
        return self.connection.device()

    def always_samples(self) -> bool:
        """Return True, without contacting IBM."""
        return True

    def gates_as_written(self) -> None:
        """Return None, since circuits are compiled for the device."""


BackendLike: TypeAlias = str | BackendV2 | BaseEstimatorV2 | BaseSamplerV2 | Backend


def connect(backend: BackendLike, device: DeviceOptions | None = None) -> Backend:
    """Return what a caller's `backend` and device keywords stand for."""
    keywords = device or {}
    unknown = keywords.keys() - {setting.name for setting in fields(Settings)}
    if unknown:
        raise TypeError(f"Unexpected keyword argument {min(unknown)!r}.")
    settings = Settings(**keywords)
    if isinstance(backend, Backend):
        return backend
    if isinstance(backend, BaseEstimatorV2):
        return _of_estimator(backend, settings)
    if isinstance(backend, BaseSamplerV2) and _is_ibms(backend):
        return _of_ibm_primitive(backend, settings)
    if isinstance(backend, BackendV2):
        return _of_device(backend, settings)
    if isinstance(backend, str) and backend.strip():
        return _of_name(backend.strip().lower(), settings)
    raise InputError(f"backend must be a name, a BackendV2 or an Estimator, not {backend!r}.")


def device_of(backend: BackendLike) -> BackendV2 | None:
    """Return the device whose data is to be read, or None for a noiseless simulation."""
    device = connect(backend).device()
    if device is None and not isinstance(backend, str):
        raise InputError(
            "backend must be a device or a name here, since only a device's calibration data is "
            "read."
        )
    return device


def _of_name(name: str, settings: Settings) -> Backend:
    if name == "aer":
        return ExecutorBackend(AerExecutor)
    if name == "auto":
        return ExactBackend(
            partial(exact_engine, name), with_shots=ExecutorBackend(StatevectorExecutor)
        )
    if name in EXACT_ENGINES:
        return ExactBackend(partial(exact_engine, name))
    if name.startswith("fake"):
        return _of_device(_fake_device(name), settings)
    if name == "least_busy" or re.fullmatch(r"ibm_\w+", name):
        return _of_device(name, settings)
    raise InputError(
        f"Unknown backend {name!r}; use 'auto', 'aer', {', '.join(map(repr, EXACT_ENGINES))}, "
        "a fake device such as 'fake_fez', 'least_busy', or an IBM device such as 'ibm_fez'."
    )


def _of_device(backend: BackendV2 | str, settings: Settings, own_mode: Any = None) -> Backend:
    from qiskit_aer import AerSimulator
    from qiskit_ibm_runtime import IBMBackend

    if isinstance(backend, str | IBMBackend):
        return RemoteBackend(IBMConnection(backend, settings, own_mode))
    _check_budget_is_moot(backend, settings)
    if isinstance(backend, AerSimulator) and is_noisy(aer_options(backend)):
        # Only a simulator that was made from a device has that device's errors in its target.
        device = backend if backend.configuration().coupling_map else None
        return ExecutorBackend(partial(NoisySimulatorExecutor, backend), device)
    return ExecutorBackend(partial(SimulatedExecutor, backend, settings), backend)


def _of_estimator(estimator: Any, settings: Settings) -> Backend:
    if _is_ibms(estimator):
        return _of_ibm_primitive(estimator, settings)
    if isinstance(estimator, BackendEstimatorV2):
        return _of_device(_with_its_noise(estimator.backend), settings)
    if isinstance(estimator, LieEstimator):
        return ExactBackend(partial(_in_algebra, estimator))
    _check_budget_is_moot(estimator, settings)
    return ExecutorBackend(partial(_on_estimator, estimator))


def _check_budget_is_moot(backend: object, settings: Settings) -> None:
    """Refuse a budget for anything that may cost money and is not IBM's."""
    is_local = type(backend).__module__.startswith(_LOCAL_SIMULATORS)
    if settings.max_qpu_seconds is not None and not is_local:
        raise InputError(
            f"max_qpu_seconds can be kept only on IBM's service, and a {type(backend).__name__} is "
            "neither that nor a known simulator. Leave it out, and set a limit with its provider."
        )


def _with_its_noise(backend: BackendV2) -> BackendV2:
    """Return a fake device as the simulator that an Estimator on it would run its gates on."""
    from qiskit_aer import AerSimulator
    from qiskit_ibm_runtime.fake_provider.fake_backend import FakeBackendV2

    return AerSimulator.from_backend(backend) if isinstance(backend, FakeBackendV2) else backend


def _in_algebra(estimator: LieEstimator, task: Task, rows: int) -> Engine:
    return by_pauli_strings(task, estimator.engine_for)


def _on_estimator(estimator: BaseEstimatorV2, rng: np.random.Generator) -> Executor:
    """Unlike a lambda, this lets a trained model be pickled with its backend."""
    return EstimatorExecutor(estimator)


def _is_ibms(primitive: object) -> bool:
    return any(kind.__module__.startswith("qiskit_ibm_runtime") for kind in type(primitive).__mro__)


def _of_ibm_primitive(primitive: Any, settings: Settings) -> Backend:
    from qiskit_ibm_runtime import Estimator, Sampler

    if not isinstance(primitive, Estimator | Sampler):
        raise InputError(
            "IBM's server-side primitives are deprecated; use qiskit_ibm_runtime.Estimator or "
            "Sampler."
        )
    if settings.options is not None:
        name = type(primitive).__name__
        raise InputError(f"Give options on the {name} or as options=, but not both.")
    options = primitive.options
    if isinstance(primitive, Sampler):
        options = of_sampler(options) | {"resilience_level": 0}
    return _of_device(primitive.backend(), replace(settings, options=options), primitive.mode)


@cache
def _fake_device(name: str) -> BackendV2:
    from qiskit_ibm_runtime import fake_provider

    kinds = {getattr(kind, "backend_name", ""): kind for kind in vars(fake_provider).values()}
    kinds = {known: kind for known, kind in kinds.items() if known.startswith("fake_")}
    if name not in kinds:
        close = get_close_matches(name, kinds, 3, cutoff=0)
        raise InputError(f"Unknown fake backend {name!r}; the closest are {', '.join(close)}.")
    return kinds[name]()
