"""The one kind of torch network that is trained: a chain of convolutions with ReLUs between them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

CENTRE, SCALE = 128, 64


class Conv(NamedTuple):
    channels: int
    kernel: int
    stride: int = 1
    padding: int = 0
    groups: int = 1


class Network(nn.Module):
    """Takes levels from 0 to 255, channels first. The first layer must not pad, since its input is shifted."""

    def __init__(self, inputs: int, plan: Sequence[Conv]) -> None:
        super().__init__()
        self.plan = plan
        widths = [inputs, *(conv.channels for conv in plan)]
        self.convolutions = [
            nn.Conv2d(width, *conv[:4], groups=conv.groups, bias=False)
            for width, conv in zip(widths, plan, strict=False)
        ]
        self.batch_norms = [nn.BatchNorm2d(conv.channels) for conv in plan[:-1]]
        self.convs, self.norms = nn.ModuleList(self.convolutions), nn.ModuleList(self.batch_norms)
        self.bias = nn.Parameter(torch.zeros(plan[-1].channels))
        first = self.convolutions[0].weight.data
        first -= first.mean((1, 2, 3), keepdim=True)

    def forward(self, x: Tensor) -> Tensor:
        x = _centred(x)
        for conv, norm in zip(self.convolutions, self.batch_norms, strict=False):
            x = norm(conv(x)).relu_()
        return self.convolutions[-1](x).float() + self.bias[:, None, None]

    def bounds(self, x: Tensor, lower: Tensor, upper: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The output, and its interval bounds. Batch statistics come from `x` and apply to all three."""
        x, middle, radius = (_centred(x), _centred((lower + upper) / 2), _centred((upper - lower) / 2 + CENTRE))
        for conv, norm, (_, _, stride, padding, _) in zip(self.convolutions, self.batch_norms, self.plan, strict=False):
            x = conv(x)
            statistics = torch.var_mean(x, (0, 2, 3), correction=0) if self.training else None
            weight, bias = _fold(conv, norm, statistics)
            x = norm(x).relu_()
            middle = F.conv2d(middle, weight, bias, stride, padding)
            radius = F.conv2d(radius, weight.abs(), None, stride, padding)
            lower = (middle - radius).relu_()
            radius = ((middle + radius).relu_() - lower) / 2
            middle = lower + radius
        last = self.convolutions[-1]
        x, middle = (last(given).float() + self.bias[:, None, None] for given in (x, middle))
        radius = F.conv2d(radius, _dense(last).abs(), None, last.stride, self.plan[-1].padding).float()
        return x, middle - radius, middle + radius

    def folded(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Each layer's weight and bias, with the input scaling and batch norms folded in."""
        layers = [_fold(conv, norm, None) for conv, norm in zip(self.convolutions, self.batch_norms, strict=False)]
        for index, (weight, bias) in enumerate([*layers, (_dense(self.convolutions[-1]), self.bias)]):
            if index == 0:
                weight, bias = weight / SCALE, bias - weight.sum((1, 2, 3)) * CENTRE / SCALE
            yield weight.detach(), bias.detach()


def _centred(x: Tensor) -> Tensor:
    return ((x - CENTRE) / SCALE).contiguous(memory_format=torch.channels_last)


def _dense(conv: nn.Conv2d) -> Tensor:
    """The weights of groups as one convolution's, with zeros between the groups."""
    if conv.groups == 1:
        return conv.weight
    outputs, inputs = (
        torch.arange(n, device=conv.weight.device) * conv.groups // n for n in (conv.out_channels, conv.in_channels)
    )
    return conv.weight.repeat(1, conv.groups, 1, 1) * (outputs[:, None] == inputs)[..., None, None]


def _fold(conv: nn.Conv2d, norm: nn.BatchNorm2d, statistics: tuple[Tensor, Tensor] | None) -> tuple[Tensor, Tensor]:
    variance, mean = statistics or (norm.running_var, norm.running_mean)
    assert variance is not None and mean is not None
    gain = norm.weight * (variance.float() + norm.eps).rsqrt()
    return _dense(conv) * gain[:, None, None, None], norm.bias - mean.float() * gain
