"""The twin of examples/conformer.hpp, and transformers' wav2vec2 behind the interface of the other models."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

WIDTH, HEADS = 96, 4


def feed_forward() -> nn.Module:
    return nn.Sequential(
        nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.SiLU(), nn.Linear(4 * WIDTH, WIDTH), nn.Dropout(0.1)
    )


class RelativeAttention(nn.Module):
    """Self-attention with Transformer-XL's positions."""

    def __init__(self) -> None:
        super().__init__()
        self.in_proj = nn.Linear(WIDTH, 3 * WIDTH)
        self.out_proj = nn.Linear(WIDTH, WIDTH)
        self.linear_pos = nn.Linear(WIDTH, WIDTH, bias=False)
        self.pos_bias_u = nn.Parameter(torch.zeros(HEADS, 1, WIDTH // HEADS))
        self.pos_bias_v = nn.Parameter(torch.zeros(HEADS, 1, WIDTH // HEADS))

    def forward(self, x: Tensor) -> Tensor:
        batch, frames, _ = x.shape
        query, key, value = self.in_proj(x).view(batch, frames, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        distances = torch.arange(frames - 1, -frames, -1, device=x.device)
        rates = torch.exp(torch.arange(0, WIDTH, 2, device=x.device) * (-math.log(10000) / WIDTH))
        angles = distances[:, None] * rates
        table = torch.stack([angles.sin(), angles.cos()], 2).flatten(1)
        positions = self.linear_pos(table).view(len(distances), HEADS, -1) / math.sqrt(WIDTH // HEADS)
        scores = (query + self.pos_bias_v) @ positions.permute(1, 2, 0)
        # Each query's row starts one distance earlier than that of the query before it.
        shifted = scores.flatten(2)[..., frames - 1 : -1].unflatten(2, (frames, -1))[..., :frames]
        mixed = functional.scaled_dot_product_attention(query + self.pos_bias_u, key, value, shifted)
        return self.out_proj(mixed.transpose(1, 2).flatten(2))


class ConformerBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.before, self.after = feed_forward(), feed_forward()
        self.attention = nn.Sequential(nn.LayerNorm(WIDTH), RelativeAttention(), nn.Dropout(0.1))
        self.gate = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.GLU())
        self.depthwise = nn.Sequential(
            nn.Conv1d(WIDTH, WIDTH, 15, padding=7, groups=WIDTH), nn.BatchNorm1d(WIDTH), nn.SiLU()
        )
        self.pointwise = nn.Linear(WIDTH, WIDTH)
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        x = x + 0.5 * self.before(x)
        x = x + self.attention(x)
        x = x + self.pointwise(self.depthwise(self.gate(x).transpose(1, 2)).transpose(1, 2))
        return self.norm(x + 0.5 * self.after(x))


class Conformer(nn.Module):
    def __init__(self, bins: int = 40, classes: int = 11) -> None:
        super().__init__()
        self.subsample = nn.Sequential(
            nn.Conv2d(1, 32, 3, 2, 1), nn.ReLU(inplace=True), nn.Conv2d(32, 32, 3, 2, 1), nn.ReLU(inplace=True)
        )
        self.project = nn.Linear(32 * bins // 4, WIDTH)
        self.blocks = nn.Sequential(*(ConformerBlock() for _ in range(3)))
        self.output = nn.Linear(WIDTH, classes)

    def forward(self, features: Tensor) -> Tensor:
        x = self.subsample(features.unsqueeze(1)).permute(0, 2, 3, 1).flatten(2)
        return self.output(self.blocks(self.project(x)))


class Wav2Vec2(nn.Module):
    """The base model with random weights: [batch, samples, 1] -> logits."""

    def __init__(self) -> None:
        import transformers  # only this workload needs it

        super().__init__()
        self.model = transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config())
        self.output = self.model.lm_head

    def forward(self, samples: Tensor) -> Tensor:
        return self.model(samples.squeeze(2)).logits
