"""Multilayer perceptrons, plain and with skip connections."""

import math
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn

from dpgm.inference.families import Bernoulli, Family, Gaussian
from dpgm.neural.autoencoders.parts import Decoder, Encoder, Shape
from dpgm.neural.layers import LEAST_ROWS, Linear, product_type

_HIDDEN_SIZE, _N_LAYERS = 200, 2
_ACTIVATIONS: dict[str, type[nn.Module]] = {"silu": nn.SiLU, "tanh": nn.Tanh, "relu": nn.ReLU}
_GAINS = {"silu": 1.5, "tanh": 1.0, "relu": math.sqrt(2)}
# Outputs of this many numbers stay in the processor's cache.
_OUTPUTS_AT_ONCE = 800_000
# With fewer weights, a step's time goes to Python and not to the particles.
_COSTLY_WEIGHTS = 20_000
_FIRST_LOADINGS = 0.1


class MLP(nn.Module):
    """With `skip`, every layer after the first, the output included, also reads the input (Dieng et al., 2019)."""

    def __init__(self, n_inputs: int, n_outputs: int, n_layers: int | None, shape: Shape, *, skip: bool) -> None:
        super().__init__()
        hidden = [shape.hidden_size or _HIDDEN_SIZE] * (_N_LAYERS if n_layers is None else n_layers)
        layers = [Linear(*sizes) for sizes in pairwise([n_inputs, *hidden, n_outputs])]
        # torch's own start shrinks the signal in each layer, until a deep decoder hardly hears its latents.
        for depth, layer in enumerate(layers[:-1]):
            gain = _GAINS[shape.activation] if depth else 1.0
            nn.init.normal_(layer.weight, std=gain / math.sqrt(layer.in_features))
        for layer in layers:
            layer.needs_one_derivative = not shape.refine_steps
        self.layers = nn.ModuleList(layers)
        later = [*hidden, n_outputs][1:] if skip else []
        self.skips = nn.ModuleList(nn.Linear(n_inputs, size, bias=False) for size in later)
        self.activation = _ACTIVATIONS[shape.activation]()

    @property
    def output_layer(self) -> nn.Linear:
        layer = self.layers[-1]
        assert isinstance(layer, nn.Linear)
        return layer

    def forward(self, inputs: Tensor, *, rough: bool = False) -> Tensor:
        """With `rough`, the layers after the first multiply in bfloat16, and the outputs may be of that type."""
        first, *later = self.layers
        values = first(inputs)
        for depth, layer in enumerate(later):
            assert isinstance(layer, Linear)
            values = (layer.roughly if rough else layer)(self.activation(values))
            if self.skips:
                values = values + self.skips[depth](inputs)
        return values


class MLPEncoder(Encoder):
    """Reads the family's statistics of a row, centred and brought to a common scale."""

    centre: Tensor
    spread: Tensor

    def __init__(self, family: Family, shape: Shape, n_outputs: int) -> None:
        super().__init__()
        self._statistics = family.statistics
        n_inputs = family.statistics(torch.ones(1, family.n_features)).shape[1]
        self.network = MLP(n_inputs, n_outputs, shape.encoder_layers, shape, skip=False)
        self.register_buffer("centre", torch.zeros(n_inputs))
        self.register_buffer("spread", torch.ones(1))

    def start(self, batch: Tensor) -> None:
        statistics = self._statistics(batch.flatten(1))
        self.centre.copy_(statistics.mean(0))
        self.spread.fill_(statistics.std(0, correction=0).max().item() or 1.0)

    def forward(self, batch: Tensor) -> Tensor:
        return self.network((self._statistics(batch.flatten(1)) - self.centre) / self.spread)


class MLPDecoder(Decoder):
    """An MLP from the latents to the family's outputs. With no hidden layer it is exponential family PCA."""

    def __init__(self, family: Family, shape: Shape) -> None:
        super().__init__()
        self.family = family
        self.network = MLP(shape.n_latents, family.n_outputs, shape.n_layers, shape, skip=shape.skip)
        widest = max(len(layer.weight) for layer in self.network.modules() if isinstance(layer, nn.Linear))
        self.particles_at_once = max(1, _OUTPUTS_AT_ONCE // widest)
        self.can_thin = sum(weights.numel() for weights in self.parameters()) > _COSTLY_WEIGHTS

    def start(self, batch: Tensor) -> None:
        self.network.output_layer.bias.copy_(self.family.start(batch.flatten(1)))
        # Large random loadings would have to be unlearned, and the latents shrink to nothing meanwhile.
        direct = self.network.layers if len(self.network.layers) == 1 else self.network.skips[-1:]
        for layer in direct:
            layer.get_parameter("weight").mul_(_FIRST_LOADINGS)

    def fast_weights(self) -> list[nn.Parameter]:
        # A deep model's many weights each move a little. A linear one's have far to go, unless data are standardised.
        weights = [weights for name, weights in self.named_parameters() if not name.startswith("family.")]
        return weights if len(self.network.layers) == 1 and not isinstance(self.family, Gaussian) else []

    def likelihood(self, batch: Tensor) -> Callable[[Tensor], Tensor]:
        network, rows = self._drawn_network(), batch.flatten(1)
        rough = self.rough_likelihood(batch) if self.training and self.trains_roughly else None

        def score(latents: Tensor) -> Tensor:
            if rough is not None and latents.shape[:-1].numel() >= LEAST_ROWS:
                return rough(latents)
            return self.family.log_prob(network(latents), rows)

        return score

    def rough_likelihood(self, batch: Tensor) -> Callable[[Tensor], Tensor] | None:
        # Only a Bernoulli's log-likelihood is sure to move less than its outputs do.
        is_suited = len(self.network.layers) > 1 and self.can_thin and isinstance(self.family, Bernoulli)
        if not is_suited or product_type(batch) == batch.dtype:
            return None
        return lambda latents: self.family.log_prob(self.network(latents, rough=True), batch.flatten(1))

    def generate(self, latents: Tensor, *, mean: bool) -> Tensor:
        return (self.family.mean if mean else self.family.sample)(self.network(latents))

    def _drawn_network(self) -> Callable[[Tensor], Tensor]:
        return self.network
