"""Asrt251 in PyTorch, as the peer that tensorlab's is timed against."""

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
