"""From whatever a caller passes as `backend` to the engine for a call."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np
from qiskit.primitives import BackendEstimatorV2, BaseEstimatorV2
from qiskit.providers import BackendV2

from qiskit_liegen.devices.device import DeviceExecutor
from qiskit_liegen.devices.ibm.connection import IBMConnection, Share
from qiskit_liegen.devices.ibm.request import Request
from qiskit_liegen.devices.prices.packing import Packer
from qiskit_liegen.devices.settings import DeviceOptions, Settings
from qiskit_liegen.devices.simulators.aer import AerExecutor
from qiskit_liegen.devices.simulators.aer_options import aer_options, is_noisy
from qiskit_liegen.devices.simulators.callers import EstimatorExecutor, NoisySimulatorExecutor
from qiskit_liegen.devices.simulators.fake import SimulatedExecutor
from qiskit_liegen.engines.choice import EXACT_ENGINES, exact_engine
from qiskit_liegen.engines.cost import Cost
from qiskit_liegen.engines.engine import Engine, Outputs, Task
from qiskit_liegen.running.lie_estimator import LieEstimator
from qiskit_liegen.shifts.engine import ShiftEngine
from qiskit_liegen.shifts.executor import Executor
from qiskit_liegen.support.arguments import Array, Seed, random_generator
from qiskit_liegen.support.errors import InputError
from qiskit_liegen.support.estimate import Estimate

_LOCAL_SIMULATORS = ("qiskit.", "qiskit_aer.", "qiskit_ibm_runtime.fake_provider.")
"""The modules whose backends and Estimators are known to cost nothing."""


@dataclass(frozen=True)
class Backend:
    """Where a call can run, with the caller's settings. Nothing is contacted until it is opened.

    Attributes:
        exact: Prepares an exact engine for a task and a number of rows, if there are no shots.
        executor: Makes the executor of shifted circuits, for a backend that needs no journal.
        simulated: The `BackendV2` that this executor stands for, if any.
        ibm: The connection to a real device.
        share: On a real device, the call's place in an experiment.
        prices: If set, nothing is run: each evaluation adds its price here and returns zeros.
    """

    exact: Callable[[Task, int], Engine] | None = None
    executor: Callable[[np.random.Generator], Executor] | None = None
    simulated: BackendV2 | None = None
    ibm: IBMConnection | None = None
    share: Share = field(default_factory=Share)
    prices: list[Cost] | None = None

    def device(self) -> BackendV2 | None:
        """Return the real or simulated device, if there is one."""
        return self.simulated if self.ibm is None else self.ibm.device()

    def packer(self) -> Packer | None:
        """Return what packs the device's jobs, if it has any."""
        if self.ibm is not None:
            return Packer(self.ibm.mitigation.on(self.ibm.device()))
        executor = self._executor_to_ask()
        return Packer(executor.mitigation) if isinstance(executor, DeviceExecutor) else None

    def always_samples(self) -> bool:
        """Return whether it takes shots even if the caller names none, as a device does."""
        if self.exact is not None:
            return False
        executor = self._executor_to_ask()
        if executor is None:  # It is a real device.
            return True
        return executor.shots_for(None) is not None

    def gates_as_written(self) -> Executor | None:
        """Return the executor, if it keeps the caller's gates because it has noise of its own."""
        executor = self._executor_to_ask()
        return executor if executor and executor.keeps_gates else None

    def _executor_to_ask(self) -> Executor | None:
        """Return an executor that will run nothing, so that its seed does not matter."""
        return None if self.executor is None else self.executor(np.random.default_rng(0))

    def engine(self, task: Task, rows: int, shots: int | None, rng: np.random.Generator) -> Engine:
        """Return an engine outside any journal, so for a real device one that can only price.

        Args:
            task: What to prepare.
            rows: How many rows it will evaluate in all, by which an exact engine is chosen.
            shots: The shots for one number in one basis.
            rng: Draws simulated shots.
        """
        if self.ibm is not None:
            return ShiftEngine(task, self.ibm.pricing_executor(), shots)
        if self.exact is not None and shots is None:
            return self.exact(task, rows)
        if self.executor is None:
            raise InputError(
                "An exact engine does not sample, so it cannot take shots; use backend='auto' or "
                "'aer' for real sampling."
            )
        return ShiftEngine(task, self.executor(rng), shots)

    @contextmanager
    def open(
        self, request: Request, rows: int, shots: int | None, seed: Seed
    ) -> Iterator[tuple[Engine, np.random.Generator]]:
        """Yield the engine for a call, and the call's own randomness."""
        if self.ibm is not None and self.prices is None:
            with self.ibm.call(request, seed, self.share) as (executor, rng):
                yield ShiftEngine(request.task, executor, shots), rng
            return
        rng = random_generator(seed)
        engine = self.engine(request.task, rows, shots, rng)
        yield engine if self.prices is None else _Quote(engine, self.prices), rng


BackendLike: TypeAlias = str | BackendV2 | BaseEstimatorV2 | Backend


class _Quote(Engine):
    """Stands in for another engine: it notes the price of each evaluation, and returns zeros."""

    method = "quote"

    def __init__(self, priced: Engine, prices: list[Cost]) -> None:
        super().__init__(priced.task)
        self.priced = priced
        self.prices = prices
        self.shots = priced.shots

    def work(self, outputs: Outputs) -> float:
        return 0.0

    def evaluate(self, rows: Array, outputs: Outputs) -> Estimate:
        self.prices.append(self.priced.price(rows, outputs))
        zeros = 0 * self.constants(len(rows), outputs)
        return Estimate(zeros, zeros, method=self.method)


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
        return Backend(executor=AerExecutor)
    if name == "auto":
        return Backend(exact=partial(exact_engine, name), executor=AerExecutor)
    if name in EXACT_ENGINES:
        return Backend(exact=partial(exact_engine, name))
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
        return Backend(ibm=IBMConnection(backend, settings, own_mode))
    _check_budget_is_moot(backend, settings)
    if isinstance(backend, AerSimulator) and is_noisy(aer_options(backend)):
        # Only a simulator that was made from a device has that device's errors in its target.
        device = backend if backend.configuration().coupling_map else None
        return Backend(executor=partial(NoisySimulatorExecutor, backend), simulated=device)
    return Backend(executor=partial(SimulatedExecutor, backend, settings), simulated=backend)


def _of_estimator(estimator: Any, settings: Settings) -> Backend:
    if any(kind.__module__.startswith("qiskit_ibm_runtime") for kind in type(estimator).__mro__):
        return _of_ibm_estimator(estimator, settings)
    if isinstance(estimator, BackendEstimatorV2):
        return _of_device(_with_its_noise(estimator.backend), settings)
    if isinstance(estimator, LieEstimator):
        return Backend(exact=partial(_in_algebra, estimator))
    _check_budget_is_moot(estimator, settings)
    return Backend(executor=partial(_on_estimator, estimator))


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
    return estimator.engine_for(task)


def _on_estimator(estimator: BaseEstimatorV2, rng: np.random.Generator) -> Executor:
    """Unlike a lambda, this lets a trained model be pickled with its backend."""
    return EstimatorExecutor(estimator)


def _of_ibm_estimator(estimator: Any, settings: Settings) -> Backend:
    from qiskit_ibm_runtime import Estimator

    if not isinstance(estimator, Estimator):
        raise InputError(
            "IBM's server-side Estimator is deprecated; use qiskit_ibm_runtime.Estimator."
        )
    if settings.options is not None:
        raise InputError("Give options on the Estimator or as options=, but not both.")
    return _of_device(
        estimator.backend(), replace(settings, options=estimator.options), estimator.mode
    )


@cache
def _fake_device(name: str) -> BackendV2:
    from qiskit_ibm_runtime import fake_provider

    kinds = {getattr(kind, "backend_name", ""): kind for kind in vars(fake_provider).values()}
    kinds = {known: kind for known, kind in kinds.items() if known.startswith("fake_")}
    if name not in kinds:
        close = get_close_matches(name, kinds, 3, cutoff=0)
        raise InputError(f"Unknown fake backend {name!r}; the closest are {', '.join(close)}.")
    return kinds[name]()
