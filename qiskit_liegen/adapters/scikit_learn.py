"""A classifier and a regressor with scikit-learn's conventions."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import combinations, cycle, islice
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.parameters import ParameterChoice, Values, split_inputs
from qiskit_liegen.devices.settings import DeviceOptions
from qiskit_liegen.learning.examples import as_sample_weight
from qiskit_liegen.learning.fit import fit
from qiskit_liegen.learning.losses import CrossEntropy, SquaredError
from qiskit_liegen.learning.optimisers import OptimiserLike
from qiskit_liegen.learning.trained import Fit
from qiskit_liegen.operators.convert import Generators
from qiskit_liegen.running.backends import BackendLike, connect
from qiskit_liegen.support.arguments import Array, positive_number, regular_array, whole_number
from qiskit_liegen.support.columns import column_names, matched_columns
from qiskit_liegen.support.errors import InputError
from qiskit_liegen.support.limits import MAX_REPEATS

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError('This needs scikit-learn: pip install "qiskit-liegen[sklearn]".') from error

_MOST_QUBITS = 4
"""The default model stays quick to simulate: further features go into later layers."""

_ANGLE_FOR_A_DEVIATION = 0.25
"""Each upload turns a qubit by so many radians for one standard deviation of a feature."""

_INITIAL_SPREAD = 0.1
"""Near the identity, a model of a few layers is close to linear in its features."""

_ROUND_OFF = 1e-13
_LAST_DIGITS = 4
"""A feature is constant if its range is within that share of its size, or within so many units in
the last place of its type."""


def reuploading_circuit(features: int, width: int, layers: int) -> QuantumCircuit:
    """Return layers of RY(x), RY(w), RX(w) and RZZ(w) on a ring, in which each feature comes often.

    The qubits start on the equator, where ⟨Z⟩ has its largest derivative.
    """
    bonds = width if width > 2 else width - 1  # A ring of two would have its one bond twice.
    pairs = [(qubit, (qubit + 1) % width) for qubit in range(bonds)]
    inputs = ParameterVector("x", features)
    weights = iter(ParameterVector("w", layers * (2 * width + len(pairs))))
    uploads = cycle(inputs)
    circuit = QuantumCircuit(width)
    circuit.h(circuit.qubits)
    for _ in range(layers):
        for qubit, feature in zip(range(width), uploads, strict=False):
            circuit.ry(feature, qubit)
        for pair in pairs:
            circuit.rzz(next(weights), *pair)
        for qubit in range(width):
            circuit.rx(next(weights), qubit)
            circuit.ry(next(weights), qubit)
    return circuit


class _QuantumModel(BaseEstimator):
    _loss: str

    def __init__(
        self,
        circuit: QuantumCircuit | None = None,
        observables: Generators | None = None,
        *,
        inputs: ParameterChoice = "x",
        layers: int = 3,
        alpha: float = 1e-3,
        initial: Values | None = None,
        optimizer: OptimiserLike | None = None,
        steps: int = 60,
        learning_rate: float = 0.05,
        batch_size: int | None = None,
        backend: BackendLike = "auto",
        shots: int | None = None,
        device_options: DeviceOptions | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.circuit = circuit
        self.observables = observables
        self.inputs = inputs
        self.layers = layers
        self.alpha = alpha
        self.initial = initial
        self.optimizer = optimizer
        self.steps = steps
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.backend = backend
        self.shots = shots
        self.device_options = device_options
        self.random_state = random_state

    def _validated(self, X: ArrayLike, y: ArrayLike, **checks: Any) -> tuple[Array, Array]:
        """Return the examples as arrays. Single precision is kept, to tell its round-off."""
        for name, values in (("X", X), ("y", y)):
            regular_array(name, values)
        x, targets = validate_data(self, X, y, dtype=[np.float64, np.float32], **checks)
        return x, targets

    def _train(
        self,
        x: Array,
        y: Array,
        sample_weight: ArrayLike | None,
        outputs: int,
        columns: list[str] | None,
    ) -> Fit:
        """Return the trained model, which takes features as they are given here."""
        alpha = positive_number("alpha", self.alpha, or_zero=True)
        if math.isinf(alpha):
            raise InputError("alpha must be finite.")
        if not isinstance(self.device_options, Mapping | None):
            raise InputError("device_options must be a dict, such as {'max_qpu_seconds': 60}.")
        precision = float(np.finfo(x.dtype).eps)
        x, y, counts = _distinct_examples(x.astype(float), y, sample_weight)
        features, rng, initial = x.shape[1], self._random_generator(), self.initial
        if self.circuit is None:
            circuit = self._own_circuit(features, outputs)
            inputs: ParameterChoice = "x"
            center, factor = _standardisation(x, counts, precision)
            if initial is None:
                initial = rng.normal(0, _INITIAL_SPREAD, circuit.num_parameters - features)
        else:
            circuit, inputs = self.circuit, self._inputs_of_columns(features, columns)
            center, factor = np.zeros(features), np.ones(features)
        backend = connect(self.backend, self.device_options)
        is_smooth = self.shots is None and self.batch_size is None and not backend.always_samples()
        default = "L-BFGS-B" if is_smooth else "adam"
        # A squared error has the units of the targets' variance, so its penalty needs them too.
        unit = 1.0 if self._loss == CrossEntropy.name else np.cov(y, aweights=counts, ddof=0).item()
        trained = fit(
            circuit,
            self._observables(circuit, outputs) if self.observables is None else self.observables,
            (x - center) * factor,
            y,
            inputs=inputs,
            loss=self._loss,
            scale=True,
            sample_weight=counts,
            penalty=partial(_ridge, alpha * unit) if self.circuit is None else None,
            initial=initial,
            optimizer=default if self.optimizer is None else self.optimizer,
            steps=self.steps,
            learning_rate=self.learning_rate,
            batch_size=self.batch_size,
            backend=backend,
            shots=self.shots,
            seed=rng,
            progress=False,
        )
        self.center_, self.factor_ = center, factor
        return replace(trained, columns=columns, _center=center, _factor=factor)

    def _random_generator(self) -> np.random.Generator:
        try:
            return np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        except ValueError as error:
            raise InputError(f"random_state is no seed: {error}.") from None

    def _inputs_of_columns(self, features: int, columns: list[str] | None) -> list[str]:
        """Return the input of the caller's circuit that each feature goes to."""
        parameters = read_circuit(self.circuit).parameters
        names = [parameters[k].name for k in split_inputs(parameters, self.inputs)[0]]
        if len(names) != features:
            raise InputError(f"X has {features} features, but the circuit has {len(names)} inputs.")
        if columns is None:
            return names
        return [names[k] for k in np.argsort(matched_columns(columns, names, "X", is_data=True))]

    def _own_circuit(self, features: int, outputs: int) -> QuantumCircuit:
        wanted = min(max(features, outputs, 2), _MOST_QUBITS)
        width = max(wanted, outputs.bit_length())  # Each output needs its own string of Z.
        layers = max(
            whole_number("layers", self.layers, most=MAX_REPEATS), math.ceil(features / width)
        )
        return reuploading_circuit(features, width, layers)

    def _observables(self, circuit: QuantumCircuit, outputs: int) -> list[str] | str:
        """Return the sum of all Z for one output, and otherwise the shortest strings of Z."""
        width = circuit.num_qubits
        if circuit.layout is not None:
            width = len(circuit.layout.final_index_layout())
        if outputs == 1:
            return "virtual: " + " + ".join(f"Z{qubit}" for qubit in range(width))
        if outputs >= 2**width:
            raise InputError(
                f"{width} qubit(s) are too few for {outputs} classes; give observables."
            )
        strings = (own for size in range(1, width + 1) for own in combinations(range(width), size))
        return ["virtual: " + " ".join(f"Z{q}" for q in own) for own in islice(strings, outputs)]

    def _features(self, X: ArrayLike) -> ArrayLike:
        """Check features as scikit-learn does. Names are kept, so that `fit_` can match them."""
        check_is_fitted(self, "fit_")
        regular_array("X", X)
        features: Array = validate_data(self, X, reset=False, dtype=float)
        return features if column_names(X) is None else X


class QuantumClassifier(ClassifierMixin, _QuantumModel):
    """A classifier that is trained by cross-entropy on scaled expectations.

    It needs the extra `sklearn`, and works in pipelines and searches.

    Args:
        circuit: Any circuit, which gets the features as they are. By default a re-uploading model
            on up to 4 qubits, which gets them standardised.
        observables: What is measured; by default Z on the qubits.
        inputs: The parameters of `circuit` that carry the features. A DataFrame's columns are
            matched to them by name, as for `fit`.
        layers: The default model's layers, up to 1,000. It has more if the features need them.
        alpha: The default model's penalty on the sum of its squared weights.
        initial: The initial weights, as for `fit`. The default model starts near the identity.
        optimizer: As for `fit`; by default L-BFGS-B, and Adam with shots or mini-batches.
        steps: The optimiser's steps or iterations.
        learning_rate: The step size of Adam and SPSA.
        batch_size: The points for one step; by default all.
        backend: Where to run, as for `expectation`.
        shots: The shots for each value and each partial derivative.
        device_options: The device keywords of `expectation`, such as `max_qpu_seconds`.
        random_state: Seeds the initial weights and the sampling.

    Attributes:
        fit_: The trained `Fit`. It takes the features as they are, and can be saved.
        center_: Each feature's mean for the default model, and otherwise 0.
        factor_: What turns a feature into an angle for the default model, and otherwise 1. It is
            0 for a feature that is constant up to round-off.
        classes_: The sorted labels.

    Examples:
        >>> X = [[-2.0], [-1.0], [1.0], [2.0]]
        >>> model = lg.QuantumClassifier(layers=1, steps=10, random_state=0)
        >>> model.fit(X, ["low", "low", "high", "high"]).predict([[-1.5], [1.5]]).tolist()
        ['low', 'high']
    """

    _loss = CrossEntropy.name

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on some examples.

        Args:
            X: The features, with one row for each point.
            y: Each point's label.
            sample_weight: How much each point counts.

        Returns:
            The classifier itself.

        Raises:
            ValueError: If the data or a setting is malformed, or there is only one class.
        """
        x, labels = self._validated(X, y)
        check_classification_targets(labels)
        classes, codes = np.unique(labels, return_inverse=True)
        count = len(np.unique(_distinct_examples(x, codes, sample_weight)[1]))
        if count < 2:
            raise InputError("A classifier needs two classes or more, but there is only one class.")
        trained = self._train(x, codes, sample_weight, 1 if count == 2 else count, column_names(X))
        # A class whose points all have the weight 0 has no output.
        present = classes[np.asarray(trained.classes, int)]
        self.classes_, self.fit_ = classes, replace(trained, classes=present)
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return each point's probability of each of `classes_`.

        Args:
            X: The features, with one row for each point.

        Returns:
            A row for each point, and a column for each class.

        Raises:
            ValueError: If it has not been fitted, or the features differ from those of the
                training.
        """
        features = self._features(X)
        probabilities = self.fit_.probabilities(features)
        found = np.zeros((len(probabilities), len(self.classes_)))
        found[:, np.isin(self.classes_, np.asarray(self.fit_.classes))] = probabilities
        return found

    def predict(self, X: ArrayLike) -> Array:
        """Return each point's likeliest class.

        Args:
            X: The features, with one row for each point.

        Returns:
            One of `classes_` for each point.

        Raises:
            ValueError: If it has not been fitted, or the features differ from those of the
                training.
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        labels: Array = self.classes_[likeliest]
        return labels


class QuantumRegressor(RegressorMixin, _QuantumModel):
    """A regressor whose scaled expectation fits targets in their own units.

    It needs the extra `sklearn`, and works in pipelines and searches.

    Args:
        circuit: Any circuit, which gets the features as they are. By default a re-uploading model
            on up to 4 qubits, which gets them standardised.
        observables: What is measured; by default Z on the qubits.
        inputs: The parameters of `circuit` that carry the features. A DataFrame's columns are
            matched to them by name, as for `fit`.
        layers: The default model's layers, up to 1,000. It has more if the features need them.
        alpha: The default model's penalty on the sum of its squared weights.
        initial: The initial weights, as for `fit`. The default model starts near the identity.
        optimizer: As for `fit`; by default L-BFGS-B, and Adam with shots or mini-batches.
        steps: The optimiser's steps or iterations.
        learning_rate: The step size of Adam and SPSA.
        batch_size: The points for one step; by default all.
        backend: Where to run, as for `expectation`.
        shots: The shots for each value and each partial derivative.
        device_options: The device keywords of `expectation`, such as `max_qpu_seconds`.
        random_state: Seeds the initial weights and the sampling.

    Attributes:
        fit_: The trained `Fit`. It takes the features as they are, and can be saved.
        center_: Each feature's mean for the default model, and otherwise 0.
        factor_: What turns a feature into an angle for the default model, and otherwise 1. It is
            0 for a feature that is constant up to round-off.

    Examples:
        >>> X = np.linspace(0, 1, 10)[:, None]
        >>> y = 100 + 30 * X[:, 0]
        >>> model = lg.QuantumRegressor(layers=1, steps=10, random_state=0).fit(X, y)
        >>> round(model.score(X, y), 2)
        1.0
    """

    _loss = SquaredError.name

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on some examples.

        Args:
            X: The features, with one row for each point.
            y: Each point's target.
            sample_weight: How much each point counts.

        Returns:
            The regressor itself.

        Raises:
            ValueError: If the data or a setting is malformed.
        """
        x, targets = self._validated(X, y, y_numeric=True)
        targets = SquaredError().targets(targets, 1, "y").ravel()
        self.fit_ = self._train(x, targets, sample_weight, 1, column_names(X))
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Return the prediction for each point.

        Args:
            X: The features, with one row for each point.

        Returns:
            One number for each point, in the targets' units.

        Raises:
            ValueError: If it has not been fitted, or the features differ from those of the
                training.
        """
        features = self._features(X)
        return self.fit_.predict(features).ravel()


def _distinct_examples(x: Array, y: Array, sample_weight: ArrayLike | None) -> tuple[Array, ...]:
    """Merge equal examples, which then need one circuit, and drop those that count for nothing."""
    shares = as_sample_weight(sample_weight, len(x))
    examples, places = np.unique(np.column_stack([x, y])[shares > 0], axis=0, return_inverse=True)
    return examples[:, :-1], examples[:, -1], np.bincount(places.ravel(), shares[shares > 0])


def _standardisation(x: Array, counts: Array, precision: float) -> tuple[Array, Array]:
    """Return each feature's mean, and the factor that turns a deviation from it into an angle."""
    _, exponents = np.frexp(np.abs(x).max(axis=0))
    x = np.ldexp(x, -exponents)  # Near 1, squares neither overflow nor underflow.
    center = np.average(x, 0, counts)
    spread = np.sqrt(np.average((x - center) ** 2, 0, counts))
    varies = np.ptp(x, axis=0) > max(_ROUND_OFF, _LAST_DIGITS * precision) * np.abs(x).max(axis=0)
    factor = _ANGLE_FOR_A_DEVIATION / np.where(varies, spread, np.inf)
    return np.ldexp(center, exponents), np.ldexp(factor, -exponents)


def _ridge(strength: float, weights: Array) -> tuple[float, Array]:
    return strength * float(weights @ weights), 2 * strength * weights
