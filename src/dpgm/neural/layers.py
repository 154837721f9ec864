"""The CPU's shortcuts: where they apply, and layers that compute what torch's do, sooner."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_FEATURES = torch.cpu.get_capabilities() if torch.backends.mkldnn.is_available() else {}
# Without these instructions, bfloat16 is slower than float32.
HAS_BFLOAT16 = bool(_FEATURES.get("avx512_bf16"))

# A smaller product does not repay the change of layout.
LEAST_ROWS, _LEAST_WEIGHTS = 64, 16_384


def product_type(like: Tensor, is_training: bool = True) -> torch.dtype:
    """Training multiplies in bfloat16 where that is faster. Weights and sums stay float32."""
    return torch.bfloat16 if is_training and HAS_BFLOAT16 and like.is_cpu else like.dtype


class Linear(nn.Linear):
    """Multiplies through oneDNN where it can: on AMD's AVX-512, torch's own BLAS runs at half speed.

    oneDNN has no second derivative, so it takes gradients only in training, and only if `needs_one_derivative` is set.
    """

    needs_one_derivative = False

    def forward(self, input: Tensor) -> Tensor:
        is_large = input.numel() >= LEAST_ROWS * self.in_features and self.weight.numel() >= _LEAST_WEIGHTS
        is_native = input.is_cpu and input.dtype == torch.float32 and _FEATURES.get("avx512_f")
        is_allowed = not torch.is_grad_enabled() or (self.training and self.needs_one_derivative)
        if not (is_large and is_native and is_allowed):
            return super().forward(input)
        outputs = super().forward(input.reshape(-1, self.in_features).to_mkldnn())
        return outputs.to_dense().view(*input.shape[:-1], -1)

    def roughly(self, input: Tensor) -> Tensor:
        """Multiply in bfloat16, which keeps two to three digits."""
        return functional.linear(input.bfloat16(), self.weight.bfloat16(), self.bias.bfloat16())
