"""Gaussian templates with one covariance for all classes (Choudary and Kuhn, 2013).

The samples come in the order of their worth. Whitening by the covariance's Cholesky factor keeps
that order, since each whitened sample depends only on those before it, so one fit serves every
number of samples. That number, and a scale that makes the probabilities as sure as they deserve to
be, are those that give traces outside the fit the highest likelihood.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, special

from edlab.traces.store import Array

_SIZES = (1, 2, 3, 5, 8, 12, 20, 30, 50, 80, 125, 200, 300, 500, 750)
_SCALES = (1, 0.5, 0.25, 0.1, 0.01)
_SHRINKAGE = 0.02
# Of a sample's whole variance. Without some noise in each class the covariance has no inverse.
_LEAST_NOISE = 1e-6


@dataclass(frozen=True)
class Templates:
    """`centres` is classes × samples, whitened."""

    values: Array
    mean: Array
    factor: Array
    centres: Array
    log_prior: Array
    scale: float = 1

    @property
    def samples(self) -> int:
        return len(self.mean)

    def log_probabilities(self, traces: Array) -> Array:
        """Traces × values."""
        return self._normalised(self._scores(self._whitened(traces), self.samples), self.scale)

    def _whitened(self, traces: Array) -> Array:
        centred = traces[:, : self.samples] - self.mean
        return np.asarray(linalg.solve_triangular(self.factor, centred.T, lower=True).T)

    def _scores(self, whitened: Array, size: int) -> Array:
        centres = self.centres[:, :size]
        return np.asarray(whitened[:, :size] @ centres.T - (centres**2).sum(axis=1) / 2)

    def _normalised(self, scores: Array, scale: float) -> Array:
        return np.asarray(special.log_softmax(scale * scores + self.log_prior, axis=1))

    def best_on(self, traces: Array, known: Array) -> tuple[int, float]:
        """The number of samples and the scale. Of equals, the fewest samples and the surest."""
        seen = np.isin(known, self.values)
        whitened, right = self._whitened(traces[seen]), np.searchsorted(self.values, known[seen])
        likelihood = {}
        for size in (*(size for size in _SIZES if size < self.samples), self.samples):
            scores = self._scores(whitened, size)
            for scale in _SCALES:
                chances = self._normalised(scores, scale)[np.arange(len(right)), right]
                likelihood[size, scale] = chances.sum()
        return max(likelihood, key=likelihood.__getitem__)


def _fit(traces: Array, known: Array) -> Templates:
    values, classes, counts = np.unique(known, return_inverse=True, return_counts=True)
    mean = traces.mean(axis=0)
    centred, centres = traces - mean, np.zeros((len(values), traces.shape[1]))
    np.add.at(centres, classes, centred)
    centres /= counts[:, None]
    noise = centred - centres[classes]
    covariance = noise.T @ noise / max(1, len(traces) - len(values))
    covariance += np.diag(_SHRINKAGE * np.diag(covariance) + _LEAST_NOISE * centred.var(axis=0))
    factor = np.linalg.cholesky(covariance)
    whitened = linalg.solve_triangular(factor, centres.T, lower=True).T
    return Templates(values, mean, factor, whitened, np.log(counts / len(traces)))


def learn(traces: Array, known: Array, training: int) -> Templates:
    """The traces after the first `training` choose the samples; then all are fitted."""
    trial = _fit(traces[:training], known[:training])
    size, scale = trial.best_on(traces[training:], known[training:])
    return replace(_fit(traces[:, :size], known), scale=scale)
