"""The IBM Estimator's options, and the shots that they make it run."""

import copy
import json
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import ValidationError

from qiskit_liegen.devices.ibm.client import internals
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
        calibration: The shots that a job spends on learning the readout errors.
    """

    randomizations: int
    shots: int
    factors: tuple[float, ...]
    calibration: int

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
        configuration = getattr(backend, "configuration", lambda: None)()
        own.device_delay = getattr(configuration, "default_rep_delay", None) or _USUAL_DELAY
        return own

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
        if twirling.enable_gates or twirling.enable_measure:
            count, each = internals().calculate_twirling_shots(
                shots, twirling.num_randomizations, twirling.shots_per_randomization
            )
        factors = resilience.zne.noise_factors if resilience.zne_mitigation else (1,)
        learning = resilience.measure_noise_learning.num_randomizations
        calibration = (
            each * (count if learning == "auto" else learning) * resilience.measure_mitigation
        )
        return Executions(
            count,
            count * each,
            tuple(internals().DEFAULT_NOISE_FACTORS if factors == "auto" else factors),
            calibration,
        )

    def extrapolation(self) -> list[float]:
        """Return the weight of each noise factor in the value at zero noise, to first order."""
        factors = self.executions(1).factors
        named = re.findall(r"degree_(\d)", str(self._final.resilience.zne.extrapolator))
        terms = min(len(factors), 1 + max(map(int, named), default=1))
        # The first row of the pseudo-inverse gives the constant term of a least-squares polynomial.
        powers = np.vander(factors, terms, increasing=True)
        weights: list[float] = np.linalg.pinv(powers)[0].tolist()
        return weights

    def seconds_for_a_shot(self, duration: float) -> float:
        """Return IBM's rule of thumb, with the device's own pause and a longer circuit's time."""
        delay = self.options.execution.rep_delay or self.device_delay
        seconds: float = delay + max(duration, SECONDS_FOR_A_SHOT - _USUAL_DELAY)
        return seconds

    def for_job(self, tag: str, seconds: int) -> Any:
        """Return the options with a job's tag and time limit."""
        options = self.options.model_copy(deep=True)
        tags = [*options.environment.job_tags, tag, "qiskit-liegen"]
        options.environment.job_tags = tags[:_MOST_TAGS]
        options.max_execution_time = seconds
        return options
