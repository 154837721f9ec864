"""A stack of recurrent layers whose state is one tensor, so that rows can be carried over, reset and stored."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional

from dpgm.inference import sharing
from dpgm.inference.native import suits_kernels
from dpgm.kernels import gru
from dpgm.neural.layers import product_type

_CELLS = {"rnn": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}


class Recurrent(nn.Module):
    """Inputs and outputs are (length, rows, size). A state is (rows, layers, parts, size); an LSTM has two parts."""

    def __init__(self, cell: str, size: int, n_layers: int, dropout: float) -> None:
        super().__init__()
        self.layers = nn.ModuleList(_CELLS[cell](size, size) for _ in range(n_layers))
        self.dropout, self.state_shape = dropout, (n_layers, 1 + (cell == "lstm"), size)

    def forward(self, values: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Return the top layer's outputs, and the last state, through which no gradient passes."""
        last = []
        for layer, own in zip(self.layers, state.permute(1, 2, 0, 3).contiguous(), strict=True):
            values = self._dropped(values)
            if isinstance(layer, nn.LSTM):
                values, parts = layer(values, own.chunk(2))
                last.append(torch.cat(parts))
                continue
            is_fused = isinstance(layer, nn.GRU) and suits_kernels(values)
            values = _fused_gru(layer, values, own[0]) if is_fused else layer(values, own)[0]
            last.append(values[-1:])
        return self._dropped(values), torch.stack(last).detach().permute(2, 0, 1, 3)

    def _dropped(self, values: Tensor) -> Tensor:
        """Dropout that gives a row the same mask however many processes share the batch."""
        if not (self.training and self.dropout):
            return values
        return values * sharing.uniform(values.shape, values, row_axis=1).ge_(self.dropout).div_(1 - self.dropout)


def _fused_gru(layer: nn.Module, inputs: Tensor, state: Tensor) -> Tensor:
    """torch's GRU spends most of its time on the CPU between small operations."""
    reading, recalling, reading_bias, recalling_bias = layer.parameters()
    kind = product_type(inputs, layer.training)
    read = functional.linear(inputs.to(kind), reading.to(kind)).float() + reading_bias
    return _Sweep.apply(read, state, recalling, recalling_bias, kind)


class _Sweep(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, read: Tensor, state: Tensor, weight: Tensor, bias: Tensor, kind: torch.dtype) -> Tensor:
        states = state.new_empty(len(read) + 1, *state.shape)
        states[0], transposed = state, weight.T.contiguous()
        gates, recalled = torch.empty_like(read), torch.empty_like(read)
        arrays = [part.detach().numpy() for part in (read, recalled, states[:-1], gates, states[1:])]
        for before, product, *own in zip(states[:-1], recalled, *arrays, strict=True):
            torch.addmm(bias, before, transposed, out=product)
            gru.advance(*own)
        context.save_for_backward(gates, recalled, states, weight)
        context.kind = kind
        return states[1:]

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, None]:
        gates, recalled, states, weight = context.saved_tensors
        to_state, to_read, to_recalled = torch.zeros_like(states[0]), torch.empty_like(gates), torch.empty_like(gates)
        given = [part.detach().numpy() for part in (gates, recalled, states, gradient.contiguous())]
        carried, found = to_state.numpy(), (to_read.numpy(), to_recalled.numpy())
        for place in reversed(range(len(gates))):
            gru.retreat(*(part[place] for part in given), carried, *(part[place] for part in found))
            to_state.addmm_(to_recalled[place], weight)
        to_weight = to_recalled.flatten(0, 1).to(context.kind).T @ states[:-1].flatten(0, 1).to(context.kind)
        return to_read, to_state, to_weight.float(), to_recalled.sum((0, 1)), None
