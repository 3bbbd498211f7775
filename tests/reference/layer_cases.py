"""The cases for the functions behind layers, and for layers with their weights. Channels are last."""

import math

import torch
from record import cases, exact
from torch import nn
from torch.nn import functional

FINITE = ("plain", "single", "empty")


def channels_last(function):
    return lambda x, *rest, **settings: function(x.movedim(-1, 1), *rest, **settings).movedim(1, -1)


def apply_channels_last(layer, x):
    return channels_last(layer)(x)


def windows():
    cases("max_pool1d", channels_last(lambda x: functional.max_pool1d(x, 3, 2, 1)), "b n m")
    cases("max_pool2d", channels_last(lambda x: functional.max_pool2d(x, (2, 3), (1, 2), 1)), "b n m 2")
    for counts in (0, 1):
        cases(
            "avg_pool1d",
            channels_last(lambda x, counts: functional.avg_pool1d(x, 3, 2, 1, False, bool(counts))),
            "b n m",
            counts=counts,
        )
    cases("avg_pool2d", channels_last(lambda x: functional.avg_pool2d(x, (2, 3), (1, 2), 1, False, False)), "b n m 2")
    for kind in ("avg", "max"):
        for rank, shape, size in (("1d", "b n m", 3), ("2d", "b n m 2", (2, 4))):
            name = f"adaptive_{kind}_pool{rank}"
            cases(name, channels_last(lambda x, name=name, size=size: getattr(functional, name)(x, size)), shape)

    def interpolate(x, size, scale, linear, corners):
        mode = ["linear", "bilinear"][x.dim() - 3] if linear else "nearest"
        return functional.interpolate(x, size or None, scale or None, mode, bool(corners) if linear else None)

    for linear, corners in ((0, 0), (1, 0), (1, 1)):
        for shape, sizes, scale in (
            ("b n 2", [8], []),
            ("b n 2", [], [1.5]),
            ("b 5 4 1", [3, 7], []),
            ("b 5 4 1", [], [0.5, 2]),
        ):
            variants = FINITE if sizes == [8] else ["plain"]
            cases(
                "interpolate",
                channels_last(interpolate),
                shape,
                variants=variants,
                size=sizes,
                scale=scale,
                linear=linear,
                corners=corners,
            )
    cases(
        "interpolate",
        channels_last(interpolate),
        "b n 2",
        variants=["nonfinite"],
        size=[8],
        scale=[],
        linear=0,
        corners=0,
    )


def norms():
    cases("layer_norm", lambda x, w, b: functional.layer_norm(x, w.shape, w, b), "b m n", "m n", "m n")
    exact(
        "layer_norm",
        lambda x, w, b: functional.layer_norm(x, w.shape, w, b),
        [[[1024.0] * 3]],
        [[1.0] * 3],
        [[0.5] * 3],
        values_only=True,
    )
    cases("bare_layer_norm", lambda x: functional.layer_norm(x, [19], eps=0.5), "b 19")
    cases("bare_group_norm", channels_last(lambda x: functional.group_norm(x, 2)), "b 6", variants=["plain"])
    for size in (3, 4):
        cases(
            "local_response_norm",
            channels_last(lambda x, size: functional.local_response_norm(x, size, 0.5, 0.75, 2)),
            "b m 6",
            size=size,
        )


def attend(query, key, value, bias, causal=0, left=-1, right=-1, chunk=-1, left_chunks=-1, offset=0):
    at = torch.arange(query.shape[1])[:, None] + offset
    keys = torch.arange(key.shape[1])
    seen = (keys <= at) | (not causal)
    seen &= (keys >= at - left) | (left < 0)
    seen &= (keys <= at + right) | (right < 0)
    seen &= (keys // chunk <= at // chunk) | (chunk < 0)
    seen &= (keys // chunk >= at // chunk - left_chunks) | (left_chunks < 0)
    mask = torch.where(seen, bias, -math.inf)
    heads = [x.transpose(1, 2) for x in (query, key, value)]
    return functional.scaled_dot_product_attention(*heads, attn_mask=mask).transpose(1, 2)


def rotate(x, interleaved):
    depth = x.shape[-1]
    angles = (torch.arange(x.shape[1]).double()[:, None, None] + 3) * 100 ** (
        -torch.arange(0, depth, 2).double() / depth
    )
    a, b = (x[..., ::2], x[..., 1::2]) if interleaved else x.chunk(2, -1)
    parts = [a * angles.cos() - b * angles.sin(), a * angles.sin() + b * angles.cos()]
    return torch.stack(parts, -1).flatten(-2) if interleaved else torch.cat(parts, -1)


class RelativeAttention(nn.MultiheadAttention):
    """Transformer-XL's attention (Dai et al., 2019), written out pair by pair."""

    def __init__(self):
        super().__init__(4, 2)
        self.linear_pos = nn.Linear(4, 4, bias=False)
        self.pos_bias_u = nn.Parameter(torch.zeros(2, 2))
        self.pos_bias_v = nn.Parameter(torch.zeros(2, 2))

    def forward(self, x):
        query, key, value = (
            functional.linear(x, self.in_proj_weight, self.in_proj_bias).unflatten(2, (3, 2, 2)).unbind(2)
        )
        time = torch.arange(x.shape[1]).double()
        angles = (time[:, None] - time)[..., None] * torch.tensor([1, 0.01], dtype=torch.float64)
        positions = self.linear_pos(torch.stack([angles.sin(), angles.cos()], -1).flatten(-2)).unflatten(2, (2, 2))
        scores = torch.einsum("bihd,bjhd->bhij", query + self.pos_bias_u, key)
        scores = scores + torch.einsum("bihd,ijhd->bhij", query + self.pos_bias_v, positions)
        return self.out_proj(torch.einsum("bhij,bjhd->bihd", (scores / math.sqrt(2)).softmax(-1), value).flatten(2))


def attention():
    shapes = ("b m 2 2:unit", "b n 2 2", "b n 2 3")
    cases("attention", attend, *shapes, "b 2 m n:unit")
    for bias in ("m n", "2 1 n", "b 1 1 n"):
        cases("attention", attend, *shapes, bias + ":unit", variants=["plain"])
    for window in (
        {"causal": 1},
        {"causal": 1, "offset": 2},
        {"left": 1, "right": 2},
        {"chunk": 2},
        {"chunk": 2, "left_chunks": 0, "offset": 1},
        {"left": 0, "offset": 3},
    ):
        cases("attention", attend, *shapes, "m n:unit", variants=["plain"], **window)
    hidden = torch.tensor([[0.5, -math.inf, 0, 0, 1], [-math.inf] * 5, [0.0] * 5], dtype=torch.float64)
    cases("attention", attend, *shapes, hidden, variants=["masked"])
    for interleaved in (0, 1):
        cases("rotary_embedding", rotate, "b m 2 4", interleaved=interleaved)
    plain = {"make": lambda: nn.MultiheadAttention(4, 2, batch_first=True)}
    cases("MultiheadAttention", lambda layer, x: layer(x, x, x)[0], "b n 4:unit", **plain)
    cases(
        "cross_attention",
        lambda layer, x, memory, bias: layer(x, memory, memory, attn_mask=bias)[0],
        "b m 4:unit",
        "b n 4:unit",
        "m n:unit",
        variants=["plain"],
        **plain,
    )
    cases("relative_attention", lambda layer, x: layer(x), "b n 4:unit", variants=FINITE, make=RelativeAttention)


def modules():
    def call(layer, x):
        return layer(x)

    cases("Linear", call, "b n 3", make=lambda: nn.Linear(3, 2))
    cases("Conv1d", apply_channels_last, "b n 4", make=lambda: nn.Conv1d(4, 2, 3, 2, 2, 2, 2))
    cases("Conv2d", apply_channels_last, "b n m 2", make=lambda: nn.Conv2d(2, 3, (3, 2), (2, 1), 1))
    cases("depthwise", apply_channels_last, "b n m 3", make=lambda: nn.Conv2d(3, 3, 3, (1, 2), 1, groups=3))
    cases(
        "ConvTranspose1d",
        apply_channels_last,
        "b n 4",
        make=lambda: nn.ConvTranspose1d(4, 2, 3, 2, 1, 1, 2, dilation=2),
    )
    cases(
        "ConvTranspose2d",
        apply_channels_last,
        "b m m 2",
        make=lambda: nn.ConvTranspose2d(2, 1, (3, 2), (2, 3), (1, 0), (0, 2)),
    )
    cases("BatchNorm", apply_channels_last, "b 3 n 2", make=lambda: nn.BatchNorm2d(2))
    cases("LayerNorm", call, "b n 3", make=lambda: nn.LayerNorm(3, bias=False))
    cases("RmsNorm", call, "b n 3", make=lambda: nn.RMSNorm(3, 0.125))
    cases("GroupNorm", apply_channels_last, "b m 2 4", make=lambda: nn.GroupNorm(2, 4))
    cases("Embedding", call, "b n:below 4", variants=["frozen", "single", "empty"], make=lambda: nn.Embedding(4, 3, -1))
    cases(
        "Sequential",
        call,
        "b 3:unit",
        make=lambda: nn.Sequential(nn.Linear(3, 4), nn.GELU(), nn.PReLU(4), nn.GLU(), nn.Linear(2, 1)),
    )
    for name, layer in (("Gru", nn.GRU), ("Lstm", nn.LSTM), ("Rnn", nn.RNN)):
        cases(
            name,
            lambda made, x: made(x)[0],
            "b m 3:unit",
            make=lambda layer=layer: layer(3, 4, batch_first=True, bidirectional=True),
        )


def write():
    windows()
    norms()
    attention()
    modules()
