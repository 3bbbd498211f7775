"""The speech models in PyTorch, as the peers that tensorlab's are timed against."""

import torch
from torch import Tensor, nn

CHANNELS = (32, 32, 64, 64, 128, 128, 128, 128, 128, 128)
POOLED_AFTER = (1, 3, 5)


class ConvStack(nn.Module):
    """Ten 3x3 convolutions and three 2x2 pools: [B, T, F] -> [B, T/8, F/8 * 128], channel fastest."""

    def __init__(self, batch_norm: bool) -> None:
        super().__init__()
        sizes = zip((1, *CHANNELS[:-1]), CHANNELS, strict=True)
        self.conv = nn.ModuleList(nn.Conv2d(i, o, 3, padding=1, bias=batch_norm or i > 1) for i, o in sizes)
        self.norm = nn.ModuleList(nn.BatchNorm2d(o, eps=2e-4) for o in CHANNELS if batch_norm)
        for conv in self.conv:
            nn.init.kaiming_normal_(conv.weight)

    def forward(self, features: Tensor) -> Tensor:
        x = features.unsqueeze(1)
        for i, conv in enumerate(self.conv):
            x = conv(x)
            x = torch.relu_(self.norm[i](x) if self.norm else x)
            if i in POOLED_AFTER:
                x = torch.max_pool2d(x, 2)
        return x.permute(0, 2, 3, 1).flatten(2)


class Asrt251(nn.Module):
    """Features [B, T, bins] to logits [B, T/8, classes]. Attribute names are the keys of tensorlab's weights file."""

    def __init__(self, bins: int = 200, classes: int = 1424, batch_norm: bool = False) -> None:
        super().__init__()
        self.cnn = ConvStack(batch_norm)
        self.hidden = nn.Linear(bins // 8 * 128, 128)
        self.output = nn.Linear(128, classes)

    def forward(self, features: Tensor) -> Tensor:
        return self.output(torch.relu(self.hidden(self.cnn(features))))


def sum_directions(x: Tensor) -> Tensor:
    ahead, behind = x.chunk(2, 2)
    return ahead + behind


class Asrt261(nn.Module):
    """With torch.nn.GRU, as tensorlab's is with `reset_before = false`."""

    def __init__(self, bins: int = 200, classes: int = 1422) -> None:
        super().__init__()
        self.cnn = ConvStack(batch_norm=False)
        self.project = nn.Linear(bins // 8 * 128, 128)
        self.gru = nn.ModuleList(nn.GRU(128, 128, batch_first=True, bidirectional=True) for _ in range(2))
        self.hidden = nn.Linear(256, 128)
        self.output = nn.Linear(128, classes)

    def forward(self, features: Tensor) -> Tensor:
        x = sum_directions(self.gru[0](torch.relu(self.project(self.cnn(features))))[0])
        return self.output(torch.relu(self.hidden(self.gru[1](x)[0])))


class DeepSpeech2(nn.Module):
    """Features [B, T, bins] to logits [B, ceil(T/2), classes]."""

    def __init__(self, bins: int = 161, classes: int = 29, hidden: int = 512, layers: int = 3) -> None:
        super().__init__()
        first = nn.Conv2d(1, 32, (11, 41), stride=(2, 2), padding=(5, 20), bias=False)
        second = nn.Conv2d(32, 32, (11, 21), stride=(1, 2), padding=(5, 10), bias=False)
        self.conv = nn.ModuleList([first, second])
        self.conv_norm = nn.ModuleList(nn.BatchNorm2d(32) for _ in self.conv)
        inputs = [(bins + 3) // 4 * 32] + [hidden] * (layers - 1)
        self.gru = nn.ModuleList(nn.GRU(i, hidden, batch_first=True, bidirectional=True) for i in inputs)
        self.gru_norm = nn.ModuleList(nn.BatchNorm1d(hidden) for _ in inputs)
        self.output = nn.Linear(hidden, classes)

    def forward(self, features: Tensor) -> Tensor:
        x = features.unsqueeze(1)
        for conv, norm in zip(self.conv, self.conv_norm, strict=True):
            x = norm(conv(x)).clamp(0, 20)
        x = x.permute(0, 2, 3, 1).flatten(2)
        for gru, norm in zip(self.gru, self.gru_norm, strict=True):
            x = sum_directions(gru(x)[0])
            x = norm(x.flatten(0, 1)).view_as(x)
        return self.output(x)
