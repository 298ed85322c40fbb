"""A support vector machine with the radial basis kernel."""

from dataclasses import replace

import numpy as np

from aar.arithmetic import exp2, ordered_sum
from aar.arrays import Array
from aar.graph.heads.base import Head, label_of

MIN_EXPONENT = np.float32(-100)

_BATCH = 64
_THINNING_BATCH = 512
_RIDGE = 1e-3  # keeps thinned weights small enough for float32 sums


class Svm(Head):
    """Decision d is `sum(weights[:, d] * 2^(factor * squared distance to each point)) + biases[d]`, in float32.

    Each decision casts a vote, and a score is the votes for its class.
    """

    points: Array  # float32 [n, length], the support vectors; any first part is a fair sample
    weights: Array  # float32 [n, decisions]
    biases: Array  # float32 [decisions]
    factor: float  # a float32: -gamma * log2(e)
    votes: Array  # int16 [decisions, 2]: the class voted for if the decision is positive, and if not; -1 for none
    classes: int
    multi_label: bool = False

    @property
    def score_count(self) -> int:
        return self.classes

    def ballots(self) -> Array:
        """What each decision adds to the scores if it is positive, and if not: int32 [decisions, 2, classes]."""
        ballots: Array = (self.votes[..., None] == np.arange(self.classes)).astype(np.int32)
        return ballots

    def decisions(self, vectors: Array) -> Array:
        decisions = np.empty((len(vectors), len(self.biases)), np.float32)
        coordinates = np.ascontiguousarray(self.points.T)
        for first in range(0, len(vectors), _BATCH):
            batch = vectors[first : first + _BATCH].astype(np.float32)
            distances = np.zeros((len(self.points), len(batch)), np.float32)
            with np.errstate(over="ignore", invalid="ignore"):
                for of_points, of_vectors in zip(coordinates, batch.T, strict=True):
                    distances += np.square(of_points[:, None] - of_vectors)
                kernel = exp2(np.fmax(distances * np.float32(self.factor), MIN_EXPONENT))
            decisions[first : first + _BATCH] = ordered_sum(kernel[..., None] * self.weights[:, None], 0)[0]
        return decisions + self.biases

    def decide(self, vectors: Array) -> tuple[Array, Array]:
        positive, ballots = self.decisions(vectors) > 0, self.ballots()
        scores = positive @ ballots[:, 0] + ~positive @ ballots[:, 1]
        return scores, label_of(scores, self.multi_label)

    def thinned(self, count: int) -> "Svm":
        """Keep the first points, and weigh them by least squares to give the old decisions at all the old points."""
        if count >= len(self.points):
            return self
        normal, moments = _RIDGE * np.eye(count + 1), np.zeros((count + 1, len(self.biases)))
        for first in range(0, len(self.points), _THINNING_BATCH):
            kernel = self._kernel(self.points[first : first + _THINNING_BATCH], self.points)
            terms = np.c_[kernel[:, :count], np.ones(len(kernel))]
            normal += terms.T @ terms
            moments += terms.T @ (kernel @ self.weights)
        solution = np.linalg.solve(normal, moments).astype(np.float32)
        return replace(self, points=self.points[:count], weights=solution[:-1], biases=self.biases + solution[-1])

    def _kernel(self, a: Array, b: Array) -> Array:
        a, b = a.astype(np.float64), b.astype(np.float64)
        distances = np.square(a).sum(axis=1)[:, None] + np.square(b).sum(axis=1) - 2 * a @ b.T
        kernel: Array = np.exp2(self.factor * np.maximum(distances, 0))
        return kernel
