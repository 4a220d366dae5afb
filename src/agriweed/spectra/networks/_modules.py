"""The networks, as plain torch modules. Each takes (batch, channels, windows, bands)."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from math import prod
from typing import Any

import torch
from torch import Tensor, nn

Shape = tuple[int, int, int]


class CBAM(nn.Module):
    """Channel attention, then spatial attention (Woo et al. 2018)."""

    def __init__(self, channels: int, reduction: int = 16) -> None:
        super().__init__()
        hidden = max(1, channels // reduction)
        self.channel_gate = nn.Sequential(
            nn.Linear(channels, hidden, bias=False),
            nn.ReLU(),
            nn.Linear(hidden, channels, bias=False),
        )
        self.spatial_gate = nn.Conv2d(2, 1, 3, padding=1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        # max() keeps the winner's index, so its gradient is cheaper than that of amax().
        cells = x.flatten(2)
        by_channel = self.channel_gate(cells.mean(2)) + self.channel_gate(cells.max(2).values)
        x = x * by_channel.sigmoid()[..., None, None]
        by_cell = self.spatial_gate(torch.stack([x.mean(1), x.max(1).values], dim=1))
        return x * by_cell.sigmoid()


class ChannelLSTM(nn.Module):
    """An LSTM whose steps are the channels, and whose features are each channel's cells."""

    def __init__(self, cells: int, units: int, layers: int, readout: str) -> None:
        super().__init__()
        self.lstm = nn.LSTM(cells, units, layers, batch_first=True)
        self.readout = readout

    def forward(self, x: Tensor) -> Tensor:
        steps: Tensor = self.lstm(x.flatten(2))[0]
        return steps[:, -1] if self.readout == "last" else steps.flatten(1)


class Residual(nn.Module):
    """A ResNet block (He et al. 2016), basic or bottleneck."""

    def __init__(self, inputs: int, width: int, stride: int, bottleneck: bool) -> None:
        super().__init__()
        self.outputs = 4 * width if bottleneck else width
        if bottleneck:
            start = [*_conv_block(inputs, width, 1), *_conv_block(width, width, 3, stride)]
        else:
            start = _conv_block(inputs, width, 3, stride)
        end = _conv_block(width, self.outputs, 1 if bottleneck else 3, relu=False)
        self.body = nn.Sequential(*start, *end)
        same_shape = stride == 1 and inputs == self.outputs
        self.shortcut = nn.Sequential(
            *([] if same_shape else _conv_block(inputs, self.outputs, 1, stride, relu=False))
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.body(x) + self.shortcut(x))


def deepbgs(
    shape: Shape,
    n_classes: int,
    *,
    kernel_size: Sequence[int],
    filters: Sequence[int],
    pool_windows: bool,
    lstm_layers: int,
    lstm_units: int,
    readout: str,
    dense_sizes: Sequence[int],
    dropout: float,
) -> nn.Sequential:
    """Convolutions with CBAM, an LSTM (or with no layers, a dense one), and a dense head."""
    channels, height, width = shape
    tall, wide = kernel_size
    layers: list[nn.Module] = [
        # Conv2d's own "same" padding warns about the published kernel's even width.
        nn.ZeroPad2d(((wide - 1) // 2, wide // 2, (tall - 1) // 2, tall // 2)),
        nn.Conv2d(channels, filters[0], (tall, wide)),
        nn.ReLU(),
        nn.BatchNorm2d(filters[0]),
    ]
    for inputs, outputs in pairwise(filters[:-1]):
        pool = (min(2, height) if pool_windows else 1, min(2, width))
        height, width = height // pool[0], width // pool[1]
        layers += [*_conv_block(inputs, outputs), *_conv_block(outputs, outputs)]
        layers += [CBAM(outputs), nn.MaxPool2d(pool)]
    steps = filters[-1]
    layers += [*_conv_block(filters[-2], steps), *_conv_block(steps, steps)]
    if lstm_layers:
        layers.append(ChannelLSTM(height * width, lstm_units, lstm_layers, readout))
        features = lstm_units * (1 if readout == "last" else steps)
    else:
        layers += [nn.Flatten(), nn.Linear(steps * height * width, lstm_units), nn.ReLU()]
        features = lstm_units
    return nn.Sequential(*layers, *_dense_head([features, *dense_sizes], dropout, n_classes))


def mlp(shape: Shape, n_classes: int) -> nn.Sequential:
    return nn.Sequential(nn.Flatten(), *_dense_head([prod(shape), 1024, 1024], 0.0, n_classes))


def vgg10(shape: Shape, n_classes: int) -> nn.Sequential:
    """Eight convolutions in four pooled pairs and two dense layers, with no BatchNorm."""
    channels, height, width = shape
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise([channels, 32, 64, 128, 256]):
        for conv in (nn.Conv2d(n, outputs, 3, padding=1) for n in (inputs, outputs)):
            # With torch's default, the signal dies out on its way through eight plain layers.
            nn.init.kaiming_uniform_(conv.weight, nonlinearity="relu")
            layers += [conv, nn.ReLU()]
        pool = (min(2, height), min(2, width))
        height, width = height // pool[0], width // pool[1]
        layers.append(nn.MaxPool2d(pool))
    head = _dense_head([256 * height * width, 256], 0.5, n_classes)
    return nn.Sequential(*layers, nn.Flatten(), *head)


def resnet(
    shape: Shape, n_classes: int, *, depths: Sequence[int], bottleneck: bool
) -> nn.Sequential:
    layers = [*_conv_block(shape[0], 64, 7, 2), nn.MaxPool2d(3, 2, padding=1)]
    channels = 64
    for stage, depth in enumerate(depths):
        for number in range(depth):
            block = Residual(channels, 64 << stage, 2 if stage and not number else 1, bottleneck)
            layers.append(block)
            channels = block.outputs
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, n_classes)]
    return nn.Sequential(*layers, *head)


_BUILDERS: dict[str, Callable[..., nn.Module]] = {
    "deepbgs": deepbgs,
    "mlp": mlp,
    "vgg10": vgg10,
    "resnet18": partial(resnet, depths=(2, 2, 2, 2), bottleneck=False),
    "resnet50": partial(resnet, depths=(3, 4, 6, 3), bottleneck=True),
}


def build_network(name: str, **settings: Any) -> nn.Module:
    """Build an untrained network from the plain values that a fitted estimator stores."""
    return _BUILDERS[name](**settings).float()


def _conv_block(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, *, relu: bool = True
) -> list[nn.Module]:
    # BatchNorm would cancel a bias.
    conv = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)
    return [conv, nn.BatchNorm2d(outputs), *([nn.ReLU(inplace=True)] if relu else [])]


def _dense_head(sizes: Sequence[int], dropout: float, n_classes: int) -> list[nn.Module]:
    hidden = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU())]
    return [*hidden, nn.Dropout(dropout), nn.Linear(sizes[-1], n_classes)]
