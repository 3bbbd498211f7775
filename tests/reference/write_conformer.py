"""Writes the weights, logits and gradients of two tiny Conformers, which are written here in plain PyTorch."""

import math
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional

BINS, CLASSES, HIDDEN, HEADS, FEED_FORWARD, CHANNELS, LAYERS = 10, 5, 8, 2, 12, 3, 2
DEPTH = HIDDEN // HEADS
CHUNK, LEFT_CHUNKS, WINDOW = 2, 1, 3


def angles(positions, features):
    return positions[..., None] * 10000 ** (-torch.arange(0, features, 2) / features)


class Subsampling(nn.Module):
    def __init__(self, causal):
        super().__init__()
        self.conv = nn.ModuleList([nn.Conv2d(1, CHANNELS, 3, 2, 1)])
        if causal:
            for _ in range(2):
                self.conv += [nn.Conv2d(CHANNELS, CHANNELS, 3, 2, 1, groups=CHANNELS), nn.Conv2d(CHANNELS, CHANNELS, 1)]
        else:
            self.conv.append(nn.Conv2d(CHANNELS, CHANNELS, 3, 2, 1))
        self.projection = nn.Linear(math.ceil(BINS / (8 if causal else 4)) * CHANNELS, HIDDEN)

    def forward(self, x):
        x = x[:, None]
        for conv in self.conv:
            x = conv(x) if conv.groups > 1 else conv(x).relu()
        return self.projection(x.permute(0, 2, 3, 1).flatten(2)) * math.sqrt(HIDDEN)


class FeedForward(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(HIDDEN)
        self.expand, self.contract = nn.Linear(HIDDEN, FEED_FORWARD), nn.Linear(FEED_FORWARD, HIDDEN)

    def forward(self, x):
        return self.contract(functional.silu(self.expand(self.norm(x))))


class Attention(nn.MultiheadAttention):
    """Relative positions in chunks if it is causal, and otherwise rotary ones in a window."""

    def __init__(self, causal):
        super().__init__(HIDDEN, HEADS)
        self.causal = causal
        if causal:
            self.linear_pos = nn.Linear(HIDDEN, HIDDEN, bias=False)
            self.pos_bias_u, self.pos_bias_v = (nn.Parameter(torch.zeros(HEADS, DEPTH)) for _ in range(2))

    def forward(self, x):
        projected = functional.linear(x, self.in_proj_weight, self.in_proj_bias)
        query, key, value = projected.unflatten(2, (3, HEADS, DEPTH)).unbind(2)
        time = torch.arange(x.shape[1])
        distance = time[:, None] - time
        if self.causal:
            turn = angles(distance, HIDDEN)
            table = self.linear_pos(torch.stack([turn.sin(), turn.cos()], -1).flatten(-2)).unflatten(2, (HEADS, DEPTH))
            scores = torch.einsum("bihd,bjhd->bhij", query + self.pos_bias_u, key)
            scores = scores + torch.einsum("bihd,ijhd->bhij", query + self.pos_bias_v, table)
            chunks_back = time[:, None] // CHUNK - time // CHUNK
            seen = (chunks_back >= 0) & (chunks_back <= LEFT_CHUNKS)
        else:
            turn = torch.exp(1j * angles(time, DEPTH))[:, None]
            query, key = (torch.complex(*part.chunk(2, -1)) * turn for part in (query, key))
            scores = torch.einsum("bihd,bjhd->bhij", query, key.conj()).real
            seen = distance.abs() <= WINDOW
        weights = (scores / math.sqrt(DEPTH)).masked_fill(~seen, -math.inf).softmax(-1)
        return self.out_proj(torch.einsum("bhij,bjhd->bihd", weights, value).flatten(2))


class Convolution(nn.Module):
    def __init__(self, causal):
        super().__init__()
        self.causal = causal
        self.norm, self.expand = nn.LayerNorm(HIDDEN), nn.Linear(HIDDEN, 2 * HIDDEN)
        self.depthwise = nn.Conv1d(HIDDEN, HIDDEN, 5, groups=HIDDEN, bias=False)
        if causal:
            self.layer_norm = nn.LayerNorm(HIDDEN)
        else:
            self.batch_norm = nn.BatchNorm1d(HIDDEN)
        self.projection = nn.Linear(HIDDEN, HIDDEN)

    def forward(self, x):
        x = functional.glu(self.expand(self.norm(x))).mT
        x = self.depthwise(functional.pad(x, (4, 0) if self.causal else (2, 2)))
        return self.projection(functional.silu(self.layer_norm(x.mT) if self.causal else self.batch_norm(x).mT))


class Block(nn.Module):
    def __init__(self, causal):
        super().__init__()
        self.feed_forward1, self.feed_forward2 = FeedForward(), FeedForward()
        self.attention_norm, self.attention = nn.LayerNorm(HIDDEN), Attention(causal)
        self.convolution, self.norm = Convolution(causal), nn.LayerNorm(HIDDEN)

    def forward(self, x):
        x = x + self.feed_forward1(x) / 2
        x = x + self.attention(self.attention_norm(x))
        x = x + self.convolution(x)
        return self.norm(x + self.feed_forward2(x) / 2)


class Conformer(nn.Module):
    def __init__(self, causal):
        super().__init__()
        self.subsampling = Subsampling(causal)
        self.layers = nn.Sequential(*(Block(causal) for _ in range(LAYERS)))
        self.output = nn.Linear(HIDDEN, CLASSES)

    def forward(self, x):
        return self.output(self.layers(self.subsampling(x)))


def write(folder, name, causal):
    torch.manual_seed(0)
    model = Conformer(causal)
    for parameter in model.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    save_file(model.state_dict(), folder / f"{name}.safetensors")
    features = torch.randn(2, 51, BINS)
    logits = model(features)
    logits.square().sum().backward()
    gradients = {key: value.grad.contiguous() for key, value in model.named_parameters()}
    save_file({"features": features, "logits": logits.detach(), **gradients}, folder / f"{name}-expected.safetensors")


out = Path(__file__).parent / "conformer"
out.mkdir(exist_ok=True)
write(out, "offline", causal=False)
write(out, "causal", causal=True)
