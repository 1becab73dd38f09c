"""Data that people fit with circuits. Each entry returns (x_train, x_test, y_train, y_test).

The tones, the two curves and the hidden manifold follow the descriptions in Poppel et al.
(arXiv:2602.23409) and Bowles et al. (arXiv:2403.07059). The real data ships with scikit-learn.
"""

from functools import partial

import numpy as np
from sklearn import datasets
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split


def split(x, y):
    return train_test_split(np.reshape(x, (len(x), -1)), y, test_size=0.3, random_state=0)


def sampled(function, low, high, features=1, points=400, noise=0.05, seed=0):
    """A function at uniform points, with Gaussian noise that is this share of its spread."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(low, high, (points, features))
    y = function(*x.T)
    return split(x, y + noise * y.std() * rng.normal(size=points))


def seasonal(periods, days=400, seed=0):
    """A daily series with a trend. The test set is the future."""
    rng, day = np.random.default_rng(seed), np.arange(days, dtype=float)
    y = (
        50
        + 0.01 * day
        + sum(4 / k * np.sin(2 * np.pi * day / period + k) for k, period in enumerate(periods, 1))
        + 0.3 * rng.normal(size=days)
    )
    past = int(0.8 * days)
    return day[:past, None], day[past:, None], y[:past], y[past:]


def two_curves(features, degree, offset=0.1, points=400, seed=0):
    rng = np.random.default_rng(seed)
    waves = np.arange(degree + 1)
    a, b = rng.uniform(size=(2, degree + 1, features))
    t, y = rng.uniform(size=(points, 1)), np.arange(points) % 2
    return split(
        np.cos(t * waves) @ a
        + np.sin(t * waves) @ b
        + offset * y[:, None]
        + 0.01 * rng.normal(size=(points, features)),
        y,
    )


def hidden_manifold(features, dimension, points=500, seed=0):
    rng = np.random.default_rng(seed)
    hidden = rng.normal(size=(points, dimension))
    score = np.tanh(
        hidden @ rng.normal(size=(dimension, dimension)) / np.sqrt(dimension)
    ) @ rng.normal(size=dimension)
    return split(
        np.tanh(hidden @ rng.normal(size=(dimension, features)) / np.sqrt(dimension)),
        (score > np.median(score)).astype(int),
    )


def digits(components):
    x, y = datasets.load_digits(return_X_y=True)
    return split(PCA(components, random_state=0).fit_transform(x), y)


def labelled(rule, features, points=500, flipped=0.0, seed=0):
    """Uniform points in a cube, with a rule's labels, of which a share is flipped."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (points, features))
    return split(x, (rule(*x.T) ^ (rng.random(points) < flipped)).astype(int))


def spirals(points=500, seed=0):
    rng = np.random.default_rng(seed)
    t, y = rng.uniform(1, 10, points), np.arange(points) % 2
    x = np.column_stack([np.cos(t), np.sin(t)]) * (t * (2 * y - 1))[:, None]
    return split(x + 0.5 * rng.normal(size=x.shape), y)


def bundled(load):
    return split(*load(return_X_y=True))


def made(make, *arguments, **options):
    return split(*make(*arguments, random_state=0, **options))


REGRESSION = {
    "two tones": partial(sampled, lambda x: np.sin(2.3 * x) + 0.5 * np.cos(7.1 * x + 1), 0, 10),
    "three high tones": partial(
        sampled,
        lambda x: np.sin(11 * x) + 0.7 * np.cos(11.6 * x) + 0.5 * np.sin(13 * x + 2),
        -np.pi,
        np.pi,
    ),
    "weeks and months": partial(seasonal, (7, 30.4)),
    "plane waves": partial(sampled, lambda a, b: np.sin(3 * a - 2 * b) + 0.5 * np.cos(b), -3, 3, 2),
    "bump": partial(sampled, lambda x: np.exp(np.cos(3 * x)), -3, 3),
    "damped oscillator": partial(sampled, lambda t: np.exp(-t / 4) * np.cos(5 * t), 0, 8),
    "Friedman": lambda: split(*datasets.make_friedman1(500, 5, noise=0.5, random_state=0)),
    "diabetes": lambda: split(*datasets.load_diabetes(return_X_y=True)),
    "chirp": partial(sampled, lambda t: np.sin(t**2), 0, 8),
    "step": partial(sampled, lambda x: 1.0 * (x > 0.3), -1, 1),
    "sawtooth": partial(sampled, lambda x: x % 1, 0, 6),
    "narrow peak": partial(sampled, lambda x: 1 / (1 + 400 * x**2), -1, 1),
    "logarithm": partial(sampled, np.log, 0.01, 10),
    "ripple": partial(sampled, lambda a, b: np.cos(3 * np.hypot(a, b)), -3, 3, 2),
    "2 features of 12": partial(sampled, lambda a, b, *_: np.sin(2 * a) * b, -2, 2, 12),
    "linear in 10": partial(made, datasets.make_regression, 200, 10, noise=40),
    "linear in 30": partial(made, datasets.make_regression, 120, 30, n_informative=30, noise=100),
    "interactions": partial(sampled, lambda a, b, c, d, e: a * b + c * d * e, -2, 2, 5),
    "bowl in 8": partial(sampled, lambda *x: np.linalg.norm(x, axis=0), -1, 1, 8),
    "wave in 6": partial(sampled, lambda *x: np.sin(np.dot([2, -1, 1, 3, 1, -2], x)), -1, 1, 6),
    "Friedman 3": partial(made, datasets.make_friedman3, 400, noise=0.05),
    "tones in heavy noise": partial(
        sampled, lambda x: np.sin(3 * x) + np.cos(8 * x), 0, 9, noise=2
    ),
    "hill in heavy noise": partial(
        sampled, lambda a, b: np.exp(-a * a - b * b), -2, 2, 2, noise=1.5
    ),
    "20 rows": partial(sampled, lambda x: x * np.sin(x), 0, 8, points=29, noise=0.1),
}

CLASSIFICATION = {
    "two curves": partial(two_curves, 6, 5),
    "hidden manifold": partial(hidden_manifold, 10, 6),
    "moons": lambda: split(*datasets.make_moons(400, noise=0.2, random_state=0)),
    "breast cancer": lambda: split(*datasets.load_breast_cancer(return_X_y=True)),
    "digits": partial(digits, 12),
    "two close curves": partial(two_curves, 12, 10, 0.05, seed=3),
    "shells": partial(made, datasets.make_gaussian_quantiles, n_samples=400, n_features=5),
    "circles": partial(made, datasets.make_circles, 400, noise=0.15, factor=0.5),
    "spirals": spirals,
    "checkerboard": partial(labelled, lambda a, b: np.sin(6 * a) * np.sin(6 * b) > 0, 2),
    "XOR in 10": partial(labelled, lambda a, b, *_: a * b > 0, 10),
    "plane in 20": partial(labelled, lambda *x: np.sum(x, axis=0) > 0, 20, 300),
    "flipped labels": partial(labelled, lambda a, b, _: a * a + b > 0.3, 3, flipped=0.25),
    "wine": partial(bundled, datasets.load_wine),
    "iris": partial(bundled, datasets.load_iris),
    "imbalanced": partial(
        made, datasets.make_classification, 800, 8, n_informative=4, weights=[0.92]
    ),
    "clusters in 20": partial(
        made, datasets.make_classification, 600, 20, n_informative=8, n_classes=4
    ),
    "digits, 64 pixels": partial(bundled, datasets.load_digits),
}
