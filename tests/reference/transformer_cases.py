"""The cases for grouped queries and for the layers of transformers."""

import math

import torch
from record import cases
from torch import nn
from torch.nn import functional

PLAIN = ("plain",)
SIZES = {"dim_feedforward": 3, "dropout": 0.0, "batch_first": True}


def attend_grouped(query, key, value, bias, causal=0):
    if causal:
        bias = bias + nn.Transformer.generate_square_subsequent_mask(bias.shape[-1])[: bias.shape[-2]]
    heads = [x.transpose(1, 2) for x in (query, key, value)]
    return functional.scaled_dot_product_attention(*heads, attn_mask=bias, enable_gqa=True).transpose(1, 2)


def rotate(x, positions, base):
    """As Llama does, for x [batch, time, heads, depth]."""
    depth = x.shape[-1]
    angles = positions.double()[..., None, None] * base ** (-torch.arange(0, depth, 2).double() / depth)
    a, b = x.chunk(2, -1)
    return torch.cat([a * angles.cos() - b * angles.sin(), a * angles.sin() + b * angles.cos()], -1)


class GroupedQueryAttention(nn.Module):
    """Four heads of depth 2 in two groups. As in Whisper, the keys have no bias."""

    def __init__(self, kdim=3, vdim=3):
        super().__init__()
        self.q_proj = nn.Linear(3, 8)
        self.k_proj = nn.Linear(kdim, 4, bias=False)
        self.v_proj = nn.Linear(vdim, 4)
        self.out_proj = nn.Linear(8, 3)

    def forward(self, query, key, value, rotary=False, **options):
        heads = [y.unflatten(2, (-1, 2)) for y in (self.q_proj(query), self.k_proj(key), self.v_proj(value))]
        if rotary:
            heads[:2] = [rotate(y, torch.arange(y.shape[1]), 100) for y in heads[:2]]
        heads = [y.transpose(1, 2) for y in heads]
        attended = functional.scaled_dot_product_attention(*heads, enable_gqa=True, **options)
        return self.out_proj(attended.transpose(1, 2).flatten(2))


def causal(x):
    return nn.Transformer.generate_square_subsequent_mask(x.shape[1], dtype=torch.float64)


def attention():
    for queries in (2, 10):  # the kernels for few queries, and for many
        shapes = (f"2 {queries} 4 2:unit", "2 11 2 2", "2 11 2 1", f"{queries} 11:unit")
        cases("grouped_attention", attend_grouped, *shapes, variants=PLAIN, causal=1)
    cases("grouped_attention", attend_grouped, "b 9 2 2:unit", "b m 1 2", "b m 1 2", "2 9 m:unit")
    cases("rotary_at_positions", lambda x, at: rotate(x, at + 1, 100), "b m 2 4", "b m:below 50")
    cases(
        "GroupedQueryAttention",
        lambda layer, x: layer(x, x, x, rotary=True, is_causal=True),
        "b n 3:unit",
        variants=("plain", "single"),
        make=GroupedQueryAttention,
    )
    cases(
        "grouped_cross_attention",
        lambda layer, *inputs: layer(*inputs, scale=0.25),
        *("b m 3:unit", "b n 2:unit", "b n 5:unit"),
        variants=PLAIN,
        make=lambda: GroupedQueryAttention(2, 5),
    )


def layers():
    for settings in ({"norm_first": 0, "gelu": 0, "bias": 1}, {"norm_first": 1, "gelu": 1, "bias": 0}):
        options = SIZES | {
            "norm_first": bool(settings["norm_first"]),
            "activation": "gelu" if settings["gelu"] else "relu",
            "bias": bool(settings["bias"]),
        }
        cases(
            "TransformerEncoderLayer",
            lambda layer, x, mask, **_: layer(x, mask),
            *("2 3 4:unit", "4 3 3:unit"),
            variants=PLAIN,
            make=lambda options=options: nn.TransformerEncoderLayer(4, 2, **options),
            **settings,
        )
        cases(
            "TransformerDecoderLayer",
            lambda layer, x, memory, mask, **_: layer(x, memory, causal(x), mask, tgt_is_causal=True),
            *("b m 4:unit", "b n 4:unit", "m n:unit"),
            variants=PLAIN,
            make=lambda options=options: nn.TransformerDecoderLayer(4, 2, **options),
            **settings,
        )


def stacks():
    padding = torch.tensor([[False, True, False], [False, False, True]])
    cases(
        "TransformerEncoder",
        lambda layer, x, mask, padding: layer(x, mask, padding),
        *("2 3 4:unit", torch.ones(3, 3).triu(2).bool(), padding),
        variants=PLAIN,
        make=lambda: nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, **SIZES), 2),
    )
    cases(
        "Transformer",
        lambda layer, src, tgt, padding: layer(
            src, tgt, tgt_mask=causal(tgt), src_key_padding_mask=padding, memory_key_padding_mask=padding
        ),
        *("2 3 4:unit", "2 2 4:unit", padding),
        variants=PLAIN,
        make=lambda: nn.Transformer(4, 2, 1, 2, layer_norm_eps=math.ldexp(1, -4), **SIZES),
    )


def write():
    attention()
    layers()
    stacks()
