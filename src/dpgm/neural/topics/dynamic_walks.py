"""Gaussian posteriors of random walks, whose values are slices x walks x coordinates.

Calling one returns a draw and the KL from the prior. The prior is given as `steps`, the variance of the first value and
of each later step, times `scales`, a factor for each coordinate.
"""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from dpgm.em.time_slices import TimeSlices
from dpgm.inference.adam import Adam
from dpgm.neural.topics.bags import beside

_LOG_VARIANCE_RANGE = (-20.0, 10.0)
# How much faster than a network the parameters learn whose unit is the prior's standard deviation.
_STANDARD_FACTOR = 40.0
# Each gate of an LSTM halves its input at first. Without a gain, its outputs would hardly differ between slices.
_INPUT_GAIN = 3.0
# A step moves a layer's output in proportion to its width, so the rates are those of layers of these widths.
_HEAD_WIDTH, _FEEDBACK_WIDTH = 150, 50


def first_variances(steps: np.ndarray, most: float) -> np.ndarray:
    """Return the variances of a factorised posterior that the prior alone calls for, up to `most`: half a step's."""
    return np.minimum(1 / (1 / steps + np.append(1 / steps[1:], 0)), most)


def walk_modes(steps: np.ndarray) -> np.ndarray:
    """Return the matrix that turns white noise into a walk: the eigenvectors of its covariance, each at its size."""
    vectors, sizes, _ = np.linalg.svd(np.tril(np.ones((len(steps), len(steps)))) * np.sqrt(steps))
    return vectors * sizes


def slice_features(slices: TimeSlices) -> np.ndarray:
    """Return the input of a recurrent network: each slice's normalised counts, and the time since the slice before.

    A linear layer sees only these few rows. So their coordinates in the space that they span serve as well as their
    words, at no cost for the vocabulary.
    """
    n_rows, starts = slices.counts.shape[0], [0, *(rows.stop for rows in slices.ranges)]
    bags = (csr_array((np.ones(n_rows, np.float32), np.arange(n_rows), starts)) @ slices.counts).toarray()
    bags /= bags.sum(axis=1, keepdims=True)
    bags -= bags.mean(axis=0)
    sizes, vectors = np.linalg.eigh(bags @ bags.T)
    coordinates = vectors * np.sqrt(sizes.clip(0) * len(bags) ** 2 / (np.abs(sizes).sum() + 1e-12))
    return np.column_stack([coordinates, np.log1p(np.diff(slices.positions, prepend=slices.positions[0]))])


def as_weights(array: np.ndarray) -> Tensor:
    return torch.tensor(array, dtype=torch.float32)


class FactorisedWalks(nn.Module):
    """A free mean and variance for every value. The KL needs no draw.

    The means are a `centre` and the amplitudes of the prior's modes, so that a step moves a whole path smoothly.
    """

    modes: Tensor
    steps: Tensor
    units: Tensor

    def __init__(self, centre: np.ndarray, steps: np.ndarray, scales: np.ndarray, most_variance: float) -> None:
        super().__init__()
        shape, modes = (len(steps), *centre.shape), walk_modes(np.append(0, steps[1:]))
        self.centre, self.amplitudes = nn.Parameter(as_weights(centre)), nn.Parameter(torch.zeros(shape))
        variances = as_weights(first_variances(steps, most_variance))
        self.log_variances = nn.Parameter(variances.log()[:, None, None].expand(shape).clone())
        for name, array in {"modes": modes - modes.mean(axis=0), "steps": steps, "units": np.sqrt(scales)}.items():
            self.register_buffer(name, as_weights(array), persistent=False)

    def forward(self, slices: list[int]) -> tuple[Tensor, Tensor]:
        changes, variances = self._changes(), self.log_variances.exp()
        first = self.centre / self.units + changes[0]
        squares = torch.cat([first.square().sum()[None], changes.diff(dim=0).square().sum((1, 2))])
        spreads = variances.sum((1, 2))
        squares = squares + spreads + nn.functional.pad(spreads[:-1], (1, 0))
        kl = (squares / self.steps + first.numel() * (self.steps.log() - 1) - self.log_variances.sum((1, 2))).sum() / 2
        places = beside(changes, slices)
        chosen = changes[places]
        return self.centre + self.units * (chosen + variances[places].sqrt() * torch.randn_like(chosen)), kl

    def means(self) -> Tensor:
        return self.centre + self.units * self._changes()

    def optimizers(self, rate: float, weight_decay: float) -> list[Adam]:
        """Return what trains all parameters but the centre."""
        return [Adam([self.amplitudes, self.log_variances], _STANDARD_FACTOR * rate)]

    def _changes(self) -> Tensor:
        return torch.tensordot(self.modes, self.amplitudes, 1)


class RecurrentWalks(nn.Module):
    """Each value's mean and log-variance are linear in an LSTM's output and in the walk's draw before it.

    The KL of a step is exact given that draw, through which gradients flow.
    """

    features: Tensor
    steps: Tensor
    units: Tensor
    deviations: Tensor

    def __init__(
        self,
        centre: np.ndarray,
        steps: np.ndarray,
        scales: np.ndarray,
        most_variance: float,
        features: np.ndarray,
        size: int,
        n_layers: int,
    ) -> None:
        super().__init__()
        self.centre = nn.Parameter(as_weights(centre))
        self.embedding, self.lstm = nn.Linear(features.shape[1], size), nn.LSTM(size, size, n_layers)
        self.head = nn.Linear(size, 2 * centre.size)
        self.feedback = nn.Linear(centre.shape[1], 2 * centre.shape[1], bias=False)
        for weights in (self.head.weight, self.head.bias, self.feedback.weight):
            nn.init.zeros_(weights)
        nn.init.kaiming_normal_(self.embedding.weight, nonlinearity="linear")
        for layer in range(n_layers):
            nn.init.normal_(getattr(self.lstm, f"weight_ih_l{layer}"), std=_INPUT_GAIN / size**0.5)
        # The network works in units of the distance that the prior walks in all.
        reach = max(steps[1:].sum(), first_variances(steps, most_variance).max())
        buffers = {"features": features, "steps": steps / reach, "units": np.sqrt(reach * scales)}
        for name, array in (buffers | {"deviations": np.sqrt(first_variances(steps, most_variance) / reach)}).items():
            self.register_buffer(name, as_weights(array), persistent=False)

    def forward(self, slices: list[int]) -> tuple[Tensor, Tensor]:
        noise = torch.randn_like(self.centre.expand(len(self.steps), -1, -1))
        draws, means, log_ratios = self._unroll(noise * self.deviations[:, None, None])
        moves = means - torch.cat([-(self.centre / self.units)[None], draws[:-1]])
        logs = log_ratios + (self.deviations.square() / self.steps).log()[:, None, None]
        kl = (moves.square() / self.steps[:, None, None] + logs.exp() - 1 - logs).sum() / 2
        return self.centre + self.units * draws[beside(draws, slices)], kl

    def means(self) -> Tensor:
        """The means are linear in the draws before them, so a path without noise is their expectation."""
        return self.centre + self.units * self._unroll(self.centre.new_zeros(len(self.steps)))[0]

    def optimizers(self, rate: float, weight_decay: float) -> list[Adam]:
        """Return what trains all parameters but the centre."""
        head, feedback = _HEAD_WIDTH / self.head.in_features, min(1, _FEEDBACK_WIDTH / self.feedback.in_features)
        return [
            Adam(layer.parameters(), factor * rate, weight_decay)
            for layer, factor in [(self.embedding, 1), (self.lstm, 1), (self.head, head), (self.feedback, feedback)]
        ]

    def _unroll(self, noise: Tensor) -> tuple[Tensor, ...]:
        outputs = self.head(self.lstm(self.embedding(self.features))[0]).view(len(noise), len(self.centre), -1)
        draw, records = torch.zeros_like(self.centre), []
        for output, its_noise in zip(outputs, noise, strict=True):
            mean, log_ratio = (output + self.feedback(draw)).chunk(2, dim=1)
            log_ratio = log_ratio.clamp(*_LOG_VARIANCE_RANGE)
            draw = torch.addcmul(mean, (log_ratio / 2).exp(), its_noise)
            records.append((draw, mean, log_ratio))
        return tuple(map(torch.stack, zip(*records, strict=True)))


class CorrelatedWalks(nn.Module):
    """A Gaussian with a full covariance over time for each walk of single numbers: slices x walks.

    It is held in the coordinates where the prior is N(0, I).
    """

    modes: Tensor
    root: Tensor

    def __init__(self, means: np.ndarray, precisions: np.ndarray, steps: np.ndarray) -> None:
        """Start at the posterior that follows from seeing the `means` with a precision for each slice."""
        super().__init__()
        modes = walk_modes(steps)
        covariance = np.linalg.inv(np.eye(len(steps)) + modes.T * precisions @ modes)
        # Steps are taken in units of this posterior's own spread.
        root = np.linalg.cholesky(covariance)
        self.register_buffer("root", as_weights(root), persistent=False)
        self.register_buffer("modes", as_weights(modes), persistent=False)
        self.location = nn.Parameter(as_weights((root.T @ modes.T * precisions @ means).T))
        self.triangles = nn.Parameter(torch.zeros(means.shape[1], len(steps), len(steps)))

    def forward(self, slices: list[int]) -> tuple[Tensor, Tensor]:
        means, roots = self.whitened()
        draws = means + (roots @ torch.randn_like(means)[..., None])[..., 0]
        log_determinant = roots.diagonal(dim1=1, dim2=2).log().sum()
        kl = (means.square().sum() + roots.square().sum() - means.numel()) / 2 - log_determinant
        return self.modes[beside(draws, slices)] @ draws.T, kl

    def means(self) -> Tensor:
        return self.modes @ self.whitened()[0].T

    def whitened(self) -> tuple[Tensor, Tensor]:
        """Return each walk's mean and the Cholesky factor of its covariance, which `modes` takes to the slices."""
        diagonals = self.triangles.diagonal(dim1=1, dim2=2).exp().diag_embed()
        return self.location @ self.root.T, self.root @ (self.triangles.tril(-1) + diagonals)
