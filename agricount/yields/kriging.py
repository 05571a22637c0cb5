"""The mean density of ground that was not seen, from stations that were: block kriging.

A field is taken to be a mean, a gradient, patches, and noise at each station. A few stations cannot
tell how strong each is, so several kinds of field are tried, and each is weighed by how well it
explains the stations. Stations that are spread evenly then get a narrower interval than a crowd.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

# The variance of a gradient along each side of the block, as a multiple of a station's noise.
GRADIENTS = np.array([0, 0.4, 4, 40])
# Patches: their size across and along the rows in metres, and their variances, in the same unit.
# The last are whole rows that bear more than their neighbours.
PATCHES = ((10, 10), (0, 1, 6)), ((35, 35), (1, 6)), ((2, 200), (1,))


@dataclass(frozen=True)
class Kriging:
    """What follows from where the n stations are, for each of k kinds of field."""

    weights: np.ndarray  # (k, n): the best mean of the stations; each row sums to 1
    error: np.ndarray  # (k,): that mean's variance, as a multiple of a station's noise
    misfit: np.ndarray  # (k, n, n): the quadratic form that measures the noise in densities
    log_prior: np.ndarray  # (k,): each kind's log likelihood, before the densities are known

    @classmethod
    def of(
        cls, stations: np.ndarray, areas: np.ndarray, unseen: np.ndarray, unseen_m2: float
    ) -> "Kriging":
        """`stations` are (n, 2) centres, and `unseen` (m, 2) points spread over the other ground.

        Both are in metres across and along the rows.
        """
        count = len(stations)
        usual_m2 = (areas**2).sum() / areas.sum()
        noise = np.diag(usual_m2 / np.append(areas, unseen_m2))
        # Row and column n of each covariance are for the mean of the unseen ground.
        slopes = _gradient_covariance(stations, unseen)
        kinds = []
        for size_m, strengths in PATCHES:
            patches = _patch_covariance(stations / size_m, unseen / size_m)
            kinds += [noise + s * patches + g * slopes for s in strengths for g in GRADIENTS]
        covariance = np.array(kinds)
        among, to_unseen = covariance[:, :count, :count], covariance[:, :count, count]

        inverse = np.linalg.inv(among)
        pull = inverse.sum(axis=2)
        precision = pull.sum(axis=1)  # of the field's mean
        misfit = inverse - pull[:, :, None] * pull[:, None, :] / precision[:, None, None]
        weights = pull / precision[:, None] + np.einsum("kij,kj->ki", misfit, to_unseen)
        contrast = np.column_stack([weights, -np.ones(len(weights))])
        error = np.einsum("ki,kij,kj->k", contrast, covariance, contrast)
        return cls(weights, error, misfit, -(np.linalg.slogdet(among)[1] + np.log(precision)) / 2)

    def best_weights(self, densities: np.ndarray) -> np.ndarray:
        """(n,) weights that give the unseen ground's density from the stations'."""
        return self._belief(densities)[0] @ self.weights

    def variance(self, densities: np.ndarray, weights: np.ndarray) -> float:
        """Of `weights @ densities` as an estimate of the unseen ground's density."""
        belief, noise = self._belief(densities)
        disagreement = (self.weights - weights) @ densities
        return float(belief @ (noise * self.error + disagreement**2))

    def _belief(self, densities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The chance of each kind of field, and the variance of a station's noise in it."""
        dof = len(densities) - 1
        noise = (self.misfit @ densities @ densities / dof).clip(np.finfo(float).tiny)
        log_chance = self.log_prior - dof / 2 * np.log(noise)
        chance = np.exp(log_chance - log_chance.max())
        return chance / chance.sum(), noise


def _gradient_covariance(stations: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    """A gradient is as likely across a narrow block as along it, so each side counts as 1."""
    whitening = np.linalg.inv(np.cov(np.vstack([stations, unseen]).T) + np.eye(2))
    offsets = np.vstack([stations - unseen.mean(axis=0), [0, 0]])
    return offsets @ whitening @ offsets.T


def _patch_covariance(stations: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    """Between the stations and the unseen ground's mean. Distances are in sizes of a patch."""

    def likeness(some: np.ndarray, others: np.ndarray) -> np.ndarray:
        return np.exp(-cdist(some, others))

    to_unseen = likeness(stations, unseen).mean(axis=1)[:, None]
    return np.block(
        [[likeness(stations, stations), to_unseen], [to_unseen.T, likeness(unseen, unseen).mean()]]
    )
