"""A caller's targets or labels, checked."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from qiskit_liegen.learning.losses import targets_or_labels
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.columns import column_names
from qiskit_liegen.support.errors import InputError


@dataclass(frozen=True, eq=False)
class Targets:
    """Points, and what a model should give at each.

    Attributes:
        y: A row of numbers for each point, or the place of its label among `classes`.
        names: What to call each output.
    """

    points: Array
    y: Array
    classes: Array | None
    names: list[str]

    @classmethod
    def of(cls, points: Array | None, targets: ArrayLike, loss: str | None) -> "Targets":
        """Return the targets of some points, as `design` takes them."""
        if points is None:
            raise InputError("There are targets, but no data; give the points that they belong to.")
        y, classes = targets_or_labels("targets", targets, loss)
        if len(y) != len(points):
            raise InputError(f"targets has {len(y)} rows, but data has {len(points)} points.")
        if classes is None:
            y = y.reshape(len(y), -1)
            names = column_names(targets) or [f"column {k}" for k in range(y.shape[1])]
            return cls(points, y, None, names)
        # One output serves two classes.
        return cls(points, y, classes, list(map(str, classes[int(len(classes) == 2) :])))

    @property
    def loss(self) -> str:
        """The name of the loss that they are trained with."""
        return "squared_error" if self.classes is None else "cross_entropy"

    @property
    def columns(self) -> Array:
        """A column for each output. For labels it is 1 in the output's class and 0 elsewhere."""
        if self.classes is None:
            return self.y
        indicators: Array = np.eye(len(self.classes))[self.y, -len(self.names) :]
        return indicators

    def at(self, rows: Array) -> "Targets":
        """Return some of the rows."""
        return replace(self, points=self.points[rows], y=self.y[rows])

    def errors(self, outputs: Array) -> Array:
        """Return each point's squared errors; or for logits, one column of 1s for wrong labels."""
        outputs = outputs.reshape(len(self.y), -1)
        if self.classes is None:
            squares: Array = (outputs - self.y) ** 2
            return squares
        chosen = outputs.argmax(axis=1) if outputs.shape[1] > 1 else outputs[:, 0] > 0
        is_wrong: Array = (chosen != self.y)[:, None].astype(float)
        return is_wrong

    def shuffled_examples(self, rng: np.random.Generator) -> Array:
        """Return a random rank for each row, which equal examples share.

        The lowest ranks have one example of each class, so that any leading part has them all.
        """
        examples, places = np.unique(
            np.column_stack([self.points, self.y]), axis=0, return_inverse=True
        )
        keys = rng.random(len(examples))
        if self.classes is not None:
            keys[np.unique(examples[:, -1], return_index=True)[1]] = -1
        ranks: Array = keys.argsort().argsort()[places.ravel()]
        return ranks
