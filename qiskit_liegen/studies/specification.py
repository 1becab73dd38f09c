"""From an experiment's TOML file to its specification."""

import base64
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from qiskit_liegen.files.operators import observable_file
from qiskit_liegen.files.text import decoded, read_bytes
from qiskit_liegen.studies.experiments.approximation_rate import ApproximationRate
from qiskit_liegen.studies.experiments.eta_regularisation import EtaRegularisation
from qiskit_liegen.studies.experiments.eta_threshold import EtaThreshold
from qiskit_liegen.studies.experiments.generator_growth import GeneratorGrowth
from qiskit_liegen.studies.experiments.generator_selection import GeneratorSelection
from qiskit_liegen.studies.experiments.gradient_variance import GradientVariance
from qiskit_liegen.studies.experiments.model_on_device import ModelOnDevice
from qiskit_liegen.studies.experiments.overparameterisation import Overparameterisation
from qiskit_liegen.studies.experiments.own_circuit import OwnCircuit
from qiskit_liegen.studies.experiments.plateau_classes import PlateauClasses
from qiskit_liegen.studies.experiments.spectrum_matching import SpectrumMatching
from qiskit_liegen.studies.experiments.verdict_check import VerdictCheck
from qiskit_liegen.studies.study import Study
from qiskit_liegen.support.errors import InputError

PAPER_STUDIES = (SpectrumMatching, GradientVariance)
STUDIES: dict[str, type[Study]] = {
    kind.model_fields["study"].default: kind
    for kind in (
        *PAPER_STUDIES,
        ModelOnDevice,
        ApproximationRate,
        GeneratorSelection,
        GeneratorGrowth,
        PlateauClasses,
        EtaThreshold,
        EtaRegularisation,
        VerdictCheck,
        Overparameterisation,
        OwnCircuit,
    )
}
_WITH_FILES = (OwnCircuit, GeneratorGrowth)


def load_specification(path: Path, **overrides: Any) -> Study:
    """Read an experiment file. Overrides that are not None replace its keys."""
    try:
        keys = tomllib.loads(decoded(read_bytes(path), str(path)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    keys |= {key: value for key, value in overrides.items() if value is not None}
    if keys.get("study") in [kind.model_fields["study"].default for kind in _WITH_FILES]:
        keys |= _contents_of_files(keys, path.parent)
    return as_specification(keys, str(path))


def _contents_of_files(keys: Mapping[str, Any], folder: Path) -> dict[str, str]:
    """Return the keys that record the files which an experiment names."""
    files = {}
    source = keys.get("circuit", keys.get("generators"))
    if isinstance(source, str):
        files["content"] = folder / Path(source).expanduser()
    observable = keys.get("observable")
    if isinstance(observable, str) and (file := observable_file(observable, folder)):
        files["observable_content"] = file
    return {key: base64.b64encode(read_bytes(file)).decode() for key, file in files.items()}


def as_specification(keys: Mapping[str, Any], source: str = "The specification") -> Study:
    """Check an experiment's keys and fill in the defaults."""
    name = keys.get("study")
    if not isinstance(name, str) or name not in STUDIES:
        problem = "has no key 'study'" if name is None else f"names the unknown study {name!r}"
        unknown = sorted(
            keys.keys() - {key for kind in STUDIES.values() for key in kind.model_fields}
        )
        also = f" and has the unknown key {unknown[0]!r}" if unknown else ""
        raise InputError(f"{source} {problem}{also}; the studies are {', '.join(STUDIES)}.")
    try:
        return STUDIES[name].model_validate(keys)
    except ValidationError as error:
        raise InputError(f"{source} {_describe(error.errors()[0], STUDIES[name])}.") from None


def _describe(problem: Any, kind: type[Study]) -> str:
    cause = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if not problem["loc"]:
        return f"is inconsistent: {cause}"
    key = str(problem["loc"][0])
    if problem["type"] == "missing" and len(problem["loc"]) == 1:
        return f"needs the key {key!r}"
    if problem["type"] != "extra_forbidden":
        return (
            f"has a bad value for {key!r} ({problem['input']!r:.60}): {cause[0].lower()}{cause[1:]}"
        )
    close = get_close_matches(key.lower(), kind.model_fields, 1)
    hint = (
        f"the closest is {close[0]!r}" if close else f"the keys are {', '.join(kind.model_fields)}"
    )
    return f"has the unknown key {key!r}; {hint}"
