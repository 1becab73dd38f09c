"""A trained model: its predictions, and its file."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, cast, overload

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qiskit_liegen.circuits.parameters import as_points
from qiskit_liegen.devices.settings import DeviceOptions
from qiskit_liegen.engines.engine import Task
from qiskit_liegen.learning.losses import log_probabilities
from qiskit_liegen.learning.model import Model
from qiskit_liegen.running.backends import Backend, BackendLike, RemoteBackend, connect
from qiskit_liegen.running.prepared import Prepared
from qiskit_liegen.support.arguments import Array, Seed, flag
from qiskit_liegen.support.errors import AccuracyError, InputError
from qiskit_liegen.support.saving import write_whole

_EXTREME_FACTOR = 1e12
"""Qiskit takes a number below 2e-15 in an expression for 0. Within this ratio of 1, that happens
neither to an input's factor nor to any value of the input that matters."""


@dataclass(frozen=True, eq=False)
class Fit:
    """A trained model, whose outputs are scale·⟨O⟩ + bias for each observable O.

    Attributes:
        weights: The values of the parameters that are not inputs, in the circuit's order.
        history: The loss before each step, without a penalty. With shots it is an estimate, which
            their noise biases upwards.
        converged: Whether these weights are a local minimum: the optimiser met its tolerance, and
            perturbed restarts ended no lower. None if it has no tolerance, or was stopped.
        scale: The factor on each observable's value; 1 unless `fit` had `scale=True`.
        bias: What is added to each output; 0 unless `fit` had `scale=True`.
        validation_history: The loss on the validation data at each check.
        classes: For cross-entropy, the sorted labels, with one output each. A single output is the
            log-odds of the second of two.
        columns: The name of each input's column in the training data, if that had names.
        shots: All the shots that the training took.
        loss: The loss on the training data at these weights; None if it would have cost circuits.
        is_warm_started: Whether training began at the optimum of an exact simulation.

    Examples:
        >>> circuit = lg.model_circuit(["Y / 2"])  # Its output is cos(x + θ).
        >>> x = np.linspace(0, 2 * np.pi, 20)
        >>> y = np.cos(x + 0.5)
        >>> trained = lg.fit(circuit, "Z", x, y, inputs="x", initial=[0.0], optimizer="L-BFGS-B")
        >>> trained.save("model.json")
        >>> lg.Fit.load("model.json").predict([0.0, 1.0]).round(3)
        array([0.878, 0.071])
    """

    weights: Array
    history: Array
    converged: bool | None
    scale: Array
    bias: Array
    validation_history: Array
    classes: Array | None
    columns: list[str] | None
    shots: int
    _model: Model = field(repr=False)
    _is_one_output: bool = field(repr=False)
    _backend: Backend = field(repr=False)
    # The model's inputs are (x − center)·factor, which is how the estimators standardise.
    _center: Array = field(repr=False)
    _factor: Array = field(repr=False)
    loss: float | None = None
    is_warm_started: bool = False
    _shots: int | None = field(repr=False, default=None)
    _rng: np.random.Generator | None = field(repr=False, default=None)

    @property
    def circuit(self) -> QuantumCircuit:
        """The circuit, with all its parameters free. Its inputs take the data as it was given.

        Raises:
            AccuracyError: If a feature's unit is so extreme that Qiskit would round it away.
        """
        ir = self._model.ir
        inputs = [ir.parameters[column] for column in self._model.inputs]
        for x, factor in zip(inputs, self._factor, strict=True):
            if factor and not 1 / _EXTREME_FACTOR <= factor <= _EXTREME_FACTOR:
                raise AccuracyError(
                    f"{x.name} needs the factor {factor:.0e}, and Qiskit's parameter expressions "
                    "would round it or its values away; give that feature in other units, such as "
                    "days for nanoseconds. Predictions are not affected."
                )
        standardised = {
            x: (x - center) * factor
            for x, center, factor in zip(inputs, self._center, self._factor, strict=True)
            if (center, factor) != (0, 1)
        }
        circuit = cast(QuantumCircuit, ir.source).copy()
        circuit.assign_parameters(standardised, inplace=True)
        return circuit

    @overload
    def predict(
        self, x: ArrayLike, *, return_std: Literal[True], **how: Any
    ) -> tuple[Array, Array]: ...
    @overload
    def predict(self, x: ArrayLike, *, return_std: Literal[False] = ..., **how: Any) -> Array: ...

    def predict(
        self,
        x: ArrayLike,
        *,
        return_std: bool = False,
        backend: BackendLike | None = None,
        shots: int | None = None,
        seed: Seed = None,
        **device: Any,
    ) -> Array | tuple[Array, Array]:
        """Return the outputs at each point, with a last axis if there is a list of observables.

        Args:
            x: The data. Named columns are matched to those of the training, or to the inputs.
            return_std: Whether to return the outputs' standard errors as well.
            backend: Where to run. By default as in training, and exactly for a loaded model.
            shots: The shots for one value in the average measurement basis; by default the
                training's, on its backend.
            seed: Seeds simulated sampling.
            **device: As for `expectation`, with a `backend`.

        Returns:
            The outputs, or with `return_std` the outputs and their standard errors.

        Raises:
            InputError: If `x` does not match the inputs, or a device keyword comes without a
                `backend`.
            AccuracyError: If an input is so large that rounding would change a gate.
            BudgetError: Before anything is sent, if the points do not fit a device's budget.
        """
        model = self._model
        place = self._backend
        points = as_points(x, model.input_names, "x", self.columns)
        points = (points - self._center) * self._factor
        return_std = flag("return_std", return_std)
        if backend is not None:
            place = connect(backend, cast(DeviceOptions, device))
            model = Model(model.ir, model.observables, model.inputs, place)
        elif device:
            raise InputError(f"{min(device)} belongs to a backend; name that too.")
        elif shots is None:
            shots = self._shots
        model = model.for_passes(1, place, shots)
        # On a real device, all values share the error of one calibration, so they cannot be mixed.
        interpolation = (
            None if return_std and isinstance(place, RemoteBackend) else model.interpolation(points)
        )
        rows = model.rows(points if interpolation is None else interpolation.nodes, self.weights)
        if backend is None and seed is None and shots == self._shots:
            found = self._prepared(rows)
        else:
            task, rng = Task(model.ir, model.observables), self._rng if seed is None else seed
            found = Prepared(task, place, shots, rng, rows=len(rows))(rows)
        means, variances = found.value, found.std_error**2
        if interpolation is not None:
            # The nodes are sampled independently, so variances mix with the squared weights.
            mixed = [(own @ means, own**2 @ variances) for _, own in interpolation.weights()]
            means, variances = map(np.concatenate, zip(*mixed, strict=True))
        outputs = self.scale * means + self.bias
        errors = np.abs(self.scale) * np.sqrt(variances)
        if self._is_one_output:
            outputs, errors = outputs[:, 0], errors[:, 0]
        return (outputs, errors) if return_std else outputs

    @cached_property
    def _prepared(self) -> Prepared:
        """The model where it was trained, which repeated predictions share."""
        task = Task(self._model.ir, self._model.observables)
        return Prepared(task, self._backend, self._shots, self._rng)

    def probabilities(self, x: ArrayLike, **how: Any) -> Array:
        """Return the softmax of the outputs at each point.

        Args:
            x: The data, as for `predict`.
            **how: The keywords of `predict`, apart from `return_std`.

        Returns:
            The probabilities, with a row for each point and a column for each of `classes`.

        Raises:
            InputError: If the model was not fitted with `loss="cross_entropy"`, or as for
                `predict`.
        """
        if self.classes is None:
            raise InputError("Only a model that was fitted with loss='cross_entropy' has classes.")
        if how.pop("return_std", False):
            raise InputError("Classes come without errors; `predict` gives those of the outputs.")
        outputs = self.predict(x, return_std=False, **how)
        return np.exp(log_probabilities(outputs.reshape(len(outputs), -1)))

    def classify(self, x: ArrayLike, **how: Any) -> Array:
        """Return each point's likeliest class.

        Args:
            x: The data, as for `predict`.
            **how: The keywords of `predict`, apart from `return_std`.

        Returns:
            One of `classes` for each point.

        Raises:
            InputError: If the model was not fitted with `loss="cross_entropy"`, or as for
                `predict`.
        """
        likeliest: Array = self.probabilities(x, **how).argmax(axis=1)
        return np.asarray(self.classes)[likeliest]

    def save(self, path: str | Path) -> None:
        """Write the circuit, observables, weights and history to one file, without pickle.

        Args:
            path: The JSON file, which is replaced if it exists.

        Raises:
            InputError: If Qiskit's QPY format cannot hold the circuit unchanged.
            OSError: If the file cannot be written. An old one is then left as it was.
        """
        from qiskit_liegen.learning import model_files  # Its libraries are slow to import.

        model = self._model
        stored = model_files.StoredModel(
            circuit=model_files.encode_circuit(model.ir),
            observables=[model_files.encode_observable(own) for own in model.observables],
            is_one_output=self._is_one_output,
            inputs=model.input_names,
            columns=self.columns,
            center=self._center.tolist(),
            factor=self._factor.tolist(),
            weights=self.weights.tolist(),
            scale=self.scale.tolist(),
            bias=self.bias.tolist(),
            classes=None if self.classes is None else self.classes.tolist(),
            history=self.history.tolist(),
            validation_history=self.validation_history.tolist(),
            converged=self.converged,
            loss=self.loss,
            is_warm_started=self.is_warm_started,
            shots=self.shots,
        )
        write_whole(path, model_files.encode_model(stored))

    @classmethod
    def load(cls, path: str | Path) -> "Fit":
        """Return a model that `save` wrote. It predicts without shots, unless given a backend.

        Args:
            path: The file. One of format version 1 has no checksum, so save it again to add one.

        Returns:
            The model, with the record of its training.

        Raises:
            InputError: If the file is damaged, or from a newer version.
            OSError: If the file cannot be read.
        """
        from qiskit_liegen.learning import model_files

        stored, ir, observables, inputs = model_files.read_model(Path(path))
        backend = connect("auto")
        return cls(
            weights=np.array(stored.weights),
            history=np.array(stored.history),
            converged=stored.converged,
            loss=stored.loss,
            is_warm_started=stored.is_warm_started,
            scale=np.array(stored.scale),
            bias=np.array(stored.bias),
            validation_history=np.array(stored.validation_history),
            classes=None if stored.classes is None else np.array(stored.classes),
            columns=stored.columns,
            shots=stored.shots,
            _model=Model(ir, observables, inputs, backend),
            _is_one_output=stored.is_one_output,
            _backend=backend,
            _center=np.array(stored.center),
            _factor=np.array(stored.factor),
        )

    def __repr__(self) -> str:
        text = f"{len(self.weights)} weights, {len(self.history)} steps"
        if self.loss is not None:
            first = f"{self.history[0]:.4g} → " if len(self.history) else ""
            text += f", loss {first}{self.loss:.4g}"
        if self.is_warm_started:
            text += ", from an exact simulation's optimum"
        if self.shots:
            text += f", {self.shots:,} shots"
        return f"Fit({text})"
