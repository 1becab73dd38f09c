"""A classifier and a regressor with scikit-learn's conventions."""

import math
from collections.abc import Mapping
from functools import partial
from itertools import combinations, cycle, islice
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.parameters import ParameterChoice, Values, split_inputs
from qiskit_liegen.circuits.states import StateLike
from qiskit_liegen.designing.spectrum.design import designed
from qiskit_liegen.designing.spectrum.sample import Examples, standardisation
from qiskit_liegen.devices.settings import DeviceOptions
from qiskit_liegen.learning.fit import fit
from qiskit_liegen.learning.losses import CrossEntropy, SquaredError, one_hot_places
from qiskit_liegen.learning.optimisers import OptimiserLike
from qiskit_liegen.learning.trained import Fit
from qiskit_liegen.operators.convert import Generators
from qiskit_liegen.running.backends import BackendLike, connect
from qiskit_liegen.support.arguments import Array, finite_number, regular_array, whole_number
from qiskit_liegen.support.columns import column_names, matched_columns
from qiskit_liegen.support.errors import InputError
from qiskit_liegen.support.limits import MAX_REPEATS

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
    from sklearn.utils import check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError('This needs scikit-learn: pip install "qiskit-liegen[sklearn]".') from error

_MOST_QUBITS = 4
"""The re-uploading model stays quick to simulate: further features go into later layers."""

_ANGLE_FOR_A_DEVIATION = 0.25
"""Each upload turns a qubit by this many radians for one standard deviation of a feature."""

_INITIAL_SPREAD = 0.1
"""Near the identity, a model of a few layers is close to linear in its features."""

_LAYERS = 3
_ALPHA = 1e-3
_STEPS = 60
_LEARNING_RATE = 0.05
"""The defaults for the re-uploading model, and the last two also for a caller's circuit."""

_DESIGN_LEARNING_RATE = 0.002
"""A designed circuit starts at the classical optimum, which larger steps would only leave."""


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
    def __init__(
        self,
        circuit: QuantumCircuit | None = None,
        observables: Generators | None = None,
        *,
        inputs: ParameterChoice = "x",
        max_qubits: int | None = None,
        layers: int | None = None,
        alpha: float | None = None,
        initial: Values | None = None,
        state: StateLike = None,
        optimizer: OptimiserLike | None = None,
        steps: int | None = None,
        learning_rate: float | None = None,
        batch_size: int | None = None,
        backend: BackendLike = "auto",
        shots: int | None = None,
        device_options: DeviceOptions | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.circuit = circuit
        self.observables = observables
        self.inputs = inputs
        self.max_qubits = max_qubits
        self.layers = layers
        self.alpha = alpha
        self.initial = initial
        self.state = state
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

    def _train(self, examples: Examples) -> None:
        """Set `fit_`, which takes features as they are given here, and the other attributes."""
        alpha = None if self.alpha is None else finite_number("alpha", self.alpha, or_zero=True)
        if not isinstance(self.device_options, Mapping | None):
            raise InputError("device_options must be a dict, such as {'max_qpu_seconds': 60}.")
        rng, backend = self._random_generator(), connect(self.backend, self.device_options)
        is_sampled = (
            not (self.shots is None and self.batch_size is None) or backend.always_samples()
        )
        is_designed = all(
            own is None for own in (self.circuit, self.observables, self.layers, self.initial)
        )
        if self.max_qubits is not None and not is_designed:
            raise InputError(
                "max_qubits is for a designed circuit; leave out circuit, observables, layers and "
                "initial, or else max_qubits."
            )
        if self.state is not None and self.circuit is None:
            raise InputError("state is the initial state of your own circuit; give circuit too.")
        optimizer = "adam" if is_sampled else "L-BFGS-B"
        rate = _DESIGN_LEARNING_RATE if is_designed else _LEARNING_RATE
        training: dict[str, Any] = {
            "optimizer": optimizer if self.optimizer is None else self.optimizer,
            "learning_rate": rate if self.learning_rate is None else self.learning_rate,
            "batch_size": self.batch_size,
            "backend": backend,
            "shots": self.shots,
        }
        found = None
        if is_designed:
            training |= {"alpha": alpha, "steps": self.steps, "is_sampled": is_sampled}
            found = designed(examples, self.max_qubits, rng, **training)
        self.fit_ = found.fit if found else self._fitted(examples, alpha, rng, training)
        self.design_, self.center_, self.factor_ = found, self.fit_._center, self.fit_._factor

    def _fitted(
        self,
        examples: Examples,
        alpha: float | None,
        rng: np.random.Generator,
        training: dict[str, Any],
    ) -> Fit:
        """Return the caller's circuit or the re-uploading model, trained."""
        x, y, counts, classes = examples.x, examples.y, examples.counts, examples.classes
        features, initial, penalty = x.shape[1], self.initial, None
        if classes is None:
            # A squared error has the units of the targets' variance, so its penalty needs them too.
            covariance = np.atleast_2d(np.cov(y.T, aweights=counts, ddof=0))
            outputs, unit = y[0].size, float(np.trace(covariance))
        else:
            outputs, unit = 1 if len(classes) == 2 else len(classes), 1.0
        if self.circuit is None:
            circuit = self._reuploading_circuit(features, outputs)
            inputs: ParameterChoice = "x"
            center, factor = standardisation(x, counts, examples.precision)
            factor = _ANGLE_FOR_A_DEVIATION * factor
            penalty = partial(_ridge, (_ALPHA if alpha is None else alpha) * unit)
            if initial is None:
                initial = rng.normal(0, _INITIAL_SPREAD, circuit.num_parameters - features)
        else:
            circuit, inputs = self.circuit, self._inputs_of_columns(features, examples.columns)
            center, factor = np.zeros(features), np.ones(features)
        trained = fit(
            circuit,
            self._observables(circuit, outputs) if self.observables is None else self.observables,
            (x - center) * factor,
            y,
            inputs=inputs,
            loss=SquaredError.name if classes is None else CrossEntropy.name,
            scale=True,
            sample_weight=counts,
            penalty=penalty,
            initial=initial,
            state=self.state,
            steps=_STEPS if self.steps is None else self.steps,
            seed=rng,
            progress=False,
            **training,
        )
        return examples.labelled(trained, center, factor)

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

    def _reuploading_circuit(self, features: int, outputs: int) -> QuantumCircuit:
        wanted = min(max(features, outputs, 2), _MOST_QUBITS)
        width = max(wanted, outputs.bit_length())  # Each output needs its own string of Z.
        layers = _LAYERS if self.layers is None else self.layers
        layers = max(whole_number("layers", layers, most=MAX_REPEATS), math.ceil(features / width))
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
                f"{width} qubit(s) are too few for {outputs} outputs; give observables."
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
    """A classifier that is trained by cross-entropy on expectation values.

    By default its circuit is designed for the data, as by `design`. It needs the extra `sklearn`,
    and works in pipelines and searches.

    Args:
        circuit: A circuit of your own, which gets the features as they are.
        observables: What is measured in your circuit, or without one in the re-uploading model; by
            default Z on the qubits.
        inputs: The parameters of `circuit` that carry the features. A DataFrame's columns are
            matched to them by name, as for `fit`.
        max_qubits: The most qubits of the designed circuit, as for `design`.
        layers: Asks for the re-uploading model, which gets standardised features on up to 4 qubits,
            with this many layers (3), or more if the features need them. The most is 1,000.
        alpha: The penalty. For the designed circuit it is on the sum of the squared amplitudes,
            each relative to its size without the penalty, and by default validation chooses it.
            For the re-uploading model it is on the sum of the squared weights, by default 0.001.
        initial: The initial weights, as for `fit`. Without `circuit`, it asks for the re-uploading
            model, which otherwise starts near the identity.
        state: The initial state of your own `circuit`.
        optimizer: As for `fit`; by default L-BFGS-B, and Adam with shots or mini-batches.
        steps: The optimiser's steps or iterations; by default up to 60. The designed circuit stops
            sooner: at its optimum under L-BFGS-B, and otherwise when held-out rows stop gaining.
        learning_rate: The step size of Adam and SPSA; by default 0.002 for the designed circuit,
            and otherwise 0.05.
        batch_size: The points for one step; by default all.
        backend: Where to run, as for `expectation`.
        shots: The shots for each value and each partial derivative, as for `fit`.
        device_options: The device keywords of `expectation`, such as `max_qpu_seconds`.
        random_state: Seeds the search, the initial weights and the sampling.

    Attributes:
        fit_: The trained `Fit`. It takes the features as they are, and can be saved.
        design_: The `Design`, with its frequencies and its plot; None for another model.
        center_: Each feature's mean, or 0 for your own circuit.
        factor_: What multiplies a feature's deviation from that, or 1 for your own circuit. It is
            0 for a feature that is constant up to round-off.
        classes_: The sorted labels, or the columns' numbers for one-hot rows.

    Examples:
        >>> X = [[-2.0], [-1.0], [1.0], [2.0]]
        >>> model = lg.QuantumClassifier(random_state=0)
        >>> model.fit(X, ["low", "low", "high", "high"]).predict([[-1.5], [1.5]]).tolist()
        ['low', 'high']
    """

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on some examples.

        Args:
            X: The features, with one row for each point.
            y: Each point's label, or a one-hot row with a column for each class.
            sample_weight: The weight of each point in the loss.

        Returns:
            The classifier itself.

        Raises:
            ValueError: If the data or a setting is malformed, or there is only one class.
        """
        labels = regular_array("y", y)
        self._is_one_hot = labels.ndim == 2 and labels.shape[1] > 1
        x, labels = self._validated(X, y, multi_output=self._is_one_hot)
        if self._is_one_hot:
            classes, places = np.arange(labels.shape[1]), one_hot_places("y", labels)
        else:
            check_classification_targets(labels)
            classes, places = np.unique(labels, return_inverse=True)
        self._train(Examples.of(x, places, sample_weight, classes, column_names(X)))
        self.classes_ = classes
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
            One of `classes_` for each point, or a one-hot row if the training had those.

        Raises:
            ValueError: If it has not been fitted, or the features differ from those of the
                training.
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        labels: Array = self.classes_[likeliest]
        return np.eye(len(self.classes_), dtype=int)[likeliest] if self._is_one_hot else labels


class QuantumRegressor(MultiOutputMixin, RegressorMixin, _QuantumModel):
    """A regressor whose expectation values fit targets in their own units.

    By default its circuit is designed for the data, as by `design`. It needs the extra `sklearn`,
    and works in pipelines and searches.

    Args:
        circuit: A circuit of your own, which gets the features as they are.
        observables: What is measured in your circuit, or without one in the re-uploading model; by
            default Z on the qubits.
        inputs: The parameters of `circuit` that carry the features. A DataFrame's columns are
            matched to them by name, as for `fit`.
        max_qubits: The most qubits of the designed circuit, as for `design`.
        layers: Asks for the re-uploading model, which gets standardised features on up to 4 qubits,
            with this many layers (3), or more if the features need them. The most is 1,000.
        alpha: The penalty. For the designed circuit it is on the sum of the squared amplitudes,
            each relative to its size without the penalty, and by default validation chooses it.
            For the re-uploading model it is on the sum of the squared weights, by default 0.001.
        initial: The initial weights, as for `fit`. Without `circuit`, it asks for the re-uploading
            model, which otherwise starts near the identity.
        state: The initial state of your own `circuit`.
        optimizer: As for `fit`; by default L-BFGS-B, and Adam with shots or mini-batches.
        steps: The optimiser's steps or iterations; by default up to 60. The designed circuit stops
            sooner: at its optimum under L-BFGS-B, and otherwise when held-out rows stop gaining.
        learning_rate: The step size of Adam and SPSA; by default 0.002 for the designed circuit,
            and otherwise 0.05.
        batch_size: The points for one step; by default all.
        backend: Where to run, as for `expectation`.
        shots: The shots for each value and each partial derivative, as for `fit`.
        device_options: The device keywords of `expectation`, such as `max_qpu_seconds`.
        random_state: Seeds the search, the initial weights and the sampling.

    Attributes:
        fit_: The trained `Fit`. It takes the features as they are, and can be saved.
        design_: The `Design`, with its frequencies and its plot; None for another model.
        center_: Each feature's mean, or 0 for your own circuit.
        factor_: What multiplies a feature's deviation from that, or 1 for your own circuit. It is
            0 for a feature that is constant up to round-off.

    Examples:
        >>> X = np.linspace(0, 1, 10)[:, None]
        >>> y = 100 + 30 * X[:, 0]
        >>> model = lg.QuantumRegressor(random_state=0).fit(X, y)
        >>> round(model.score(X, y), 2)
        1.0
    """

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on some examples.

        Args:
            X: The features, with one row for each point.
            y: Each point's target, or a row with several.
            sample_weight: The weight of each point in the loss.

        Returns:
            The regressor itself.

        Raises:
            ValueError: If the data or a setting is malformed.
        """
        x, targets = self._validated(X, y, y_numeric=True, multi_output=True)
        outputs = regular_array("y", targets)[0].size
        targets = SquaredError().targets(targets, outputs, "y")
        targets = targets.ravel() if outputs == 1 else targets
        self._train(Examples.of(x, targets, sample_weight, None, column_names(X)))
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Return the prediction for each point.

        Args:
            X: The features, with one row for each point.

        Returns:
            One number for each point, or a row for several targets, in the targets' units.

        Raises:
            ValueError: If it has not been fitted, or the features differ from those of the
                training.
        """
        features = self._features(X)
        outputs = self.fit_.predict(features)
        return outputs.ravel() if len(self.fit_.scale) == 1 else outputs


def _ridge(strength: float, weights: Array) -> tuple[float, Array]:
    return strength * float(weights @ weights), 2 * strength * weights
