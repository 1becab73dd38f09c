"""The options of IBM's primitives, and the shots that they make a job run."""

import copy
import json
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from qiskit_liegen.devices.ibm.client import internals
from qiskit_liegen.devices.mitigation import Extrapolation
from qiskit_liegen.devices.prices.budget import SECONDS_FOR_A_SHOT
from qiskit_liegen.support.errors import InputError

_USUAL_DELAY = 250e-6
"""The pause between shots that IBM's rule of thumb assumes."""

_MOST_TAGS = 8


@dataclass(frozen=True)
class Executions:
    """What the client makes of a request for some shots of one row in one basis.

    Attributes:
        randomizations: The twirled versions of the circuit.
        shots: The shots of all of them, at each noise factor.
        factors: The noise factors.
    """

    randomizations: int
    shots: int
    factors: tuple[float, ...]

    @property
    def for_a_row(self) -> int:
        """The shots of one row at all the noise factors."""
        return self.shots * len(self.factors)


class Mitigation:
    """A caller's `EstimatorOptions`, checked.

    Attributes:
        device_delay: The device's own pause between shots, in seconds.
    """

    device_delay = _USUAL_DELAY

    def __init__(self, options: Any) -> None:
        try:
            self.options = (
                internals().EstimatorOptions.model_validate(options or {}).model_copy(deep=True)
            )
        except ValidationError as error:
            problem = error.errors()[0]
            name = ".".join(map(str, problem["loc"])) or "options"
            raise InputError(
                f"The Estimator option {name!r} is not valid: {problem['msg']}."
            ) from None
        environment = self.options.environment
        if len(environment.job_tags) >= _MOST_TAGS:
            raise InputError(
                f"IBM takes {_MOST_TAGS} tags on a job, and one is needed to find it again; give "
                f"at most {_MOST_TAGS - 1} job_tags."
            )
        limits = [
            own for own in (self.options.max_execution_time, environment.max_execution_time) if own
        ]
        self.options.max_execution_time = min(limits, default=None)
        environment.max_execution_time = None
        self._executions: dict[int, Executions] = {}
        self._final = internals().finalize_estimator_options(self.options)
        resilience = self._final.resilience
        if resilience.pec_mitigation or (
            resilience.zne_mitigation and resilience.zne.amplifier == "pea"
        ):
            raise InputError(
                "PEC and PEA need a noise model learnt for the compiled circuit's layers, so they "
                "cannot be used here; use resilience_level=2, which folds gates."
            )
        if resilience.zne_mitigation and "fallback" in str(resilience.zne.extrapolator):
            raise InputError(
                "The extrapolator 'fallback' has no true standard error; leave it out."
            )

    def on(self, backend: Any) -> "Mitigation":
        """Return the same options for a device, whose pause can be 16 times the usual one."""
        own = copy.copy(self)
        vars(own).pop("for_bitstrings", None)
        configuration = getattr(backend, "configuration", lambda: None)()
        own.device_delay = getattr(configuration, "default_rep_delay", None) or _USUAL_DELAY
        return own

    @cached_property
    def for_bitstrings(self) -> "Mitigation":
        """The options without mitigation, and with only the twirling that the caller set."""
        options = self.options.model_dump(exclude={"resilience"}, exclude_defaults=True)
        plain = Mitigation(options | {"resilience_level": 0})
        plain.device_delay = self.device_delay
        return plain

    @property
    def is_asked_for(self) -> bool:
        """Whether there is mitigation that the caller chose, and not just IBM's default."""
        given, final = self.options.resilience, self._final.resilience
        is_chosen = "resilience_level" in self.options.model_fields_set
        is_chosen = is_chosen or given.measure_mitigation or given.zne_mitigation
        return bool(is_chosen and (final.measure_mitigation or final.zne_mitigation))

    @property
    def twirling(self) -> Any:
        """The twirling options, with what the resilience level decides filled in."""
        return self._final.twirling

    @property
    def twirls(self) -> bool:
        """Whether gates or measurements are twirled."""
        return bool(self.twirling.enable_gates or self.twirling.enable_measure)

    @property
    def not_simulated(self) -> str | None:
        """An option that would change a device's result, and that a rehearsal cannot follow."""
        final = self._final
        unknown = {
            "Dynamical decoupling": final.dynamical_decoupling.enable,
            "init_qubits=False": not final.execution.init_qubits,
            "An experimental option": final.experimental,
            "A noise factor other than 1, 3, 5, …": any(
                f % 2 != 1 for f in self.executions(1).factors
            ),
        }
        return next((name for name, is_set in unknown.items() if is_set), None)

    @property
    def default_shots(self) -> int | None:
        """The shots that the options ask for, if the caller set any."""
        shots: int | None = self.options.default_shots
        if shots or "default_precision" not in self.options.model_fields_set:
            return shots
        precision: float = self.options.default_precision
        return round(precision**-2)

    @property
    def shot_multiple(self) -> int:
        """The multiple to which the client rounds small numbers of shots up."""
        return self.executions(1).shots

    @property
    def key(self) -> str:
        """The options that can change a result, as text."""
        fields = {"execution", "twirling", "dynamical_decoupling", "resilience", "experimental"}
        fields |= {"default_shots", "default_precision"}
        return json.dumps(
            self._final.model_dump(include=fields, exclude_defaults=True),
            sort_keys=True,
            default=str,
        )

    def executions(self, shots: int) -> Executions:
        """Return what is run for one row."""
        if shots not in self._executions:
            self._executions[shots] = self._count_executions(shots)
        return self._executions[shots]

    def _count_executions(self, shots: int) -> Executions:
        twirling, resilience = self._final.twirling, self._final.resilience
        count, each = 1, shots
        if self.twirls:
            count, each = internals().calculate_twirling_shots(
                shots, twirling.num_randomizations, twirling.shots_per_randomization
            )
        factors = resilience.zne.noise_factors if resilience.zne_mitigation else (1,)
        return Executions(
            count,
            count * each,
            tuple(internals().DEFAULT_NOISE_FACTORS if factors == "auto" else factors),
        )

    def calibration(self, shots: int, wanted: int | None) -> int:
        """Return the shots of the readout calibration in a job whose rows have so many."""
        run, resilience = self.executions(shots), self._final.resilience
        each, circuits = run.shots // run.randomizations, resilience.measure_noise_learning
        count = circuits.num_randomizations
        if count == "auto":
            count = math.ceil((wanted or run.shots) / each)
        return int(each * count * resilience.measure_mitigation)

    @property
    def extrapolation(self) -> Extrapolation:
        """The noise factors, and how values are extrapolated from them."""
        fits = self._final.resilience.zne.extrapolator
        return Extrapolation(self.executions(1).factors, [fits] if isinstance(fits, str) else fits)

    def seconds_for_a_shot(self, duration: float) -> float:
        """Return IBM's rule of thumb, with the device's own pause and a longer circuit's time."""
        delay = self.options.execution.rep_delay or self.device_delay
        seconds: float = delay + max(duration, SECONDS_FOR_A_SHOT - _USUAL_DELAY)
        return seconds

    def for_job(self, tag: str, seconds: int, shots: int, calibration: int) -> Any:
        """Return the Estimator's options with a job's tag, time limit and calibration."""
        options = self.options.model_copy(deep=True)
        tags = [*options.environment.job_tags, tag, "qiskit-liegen"]
        options.environment.job_tags = tags[:_MOST_TAGS]
        options.max_execution_time = seconds
        if calibration:
            run = self.executions(shots)
            count = calibration * run.randomizations // run.shots
            options.resilience.measure_noise_learning.num_randomizations = count
        return options


def of_sampler(options: Any) -> dict[str, Any]:
    """Return those of an Estimator's or a Sampler's options that both take."""
    shared = {"twirling", "dynamical_decoupling", "environment", "max_execution_time"}
    shared |= {"execution", "experimental", "default_shots"}
    found: dict[str, Any] = options.model_dump(include=shared, exclude_defaults=True)
    return found
