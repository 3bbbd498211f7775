"""The twin of tensorlab-bench-ops: it reads lines of "OP SECONDS", and answers each with a line of JSON.

An op on images or sequences is tried with channels first and with channels last, and the faster layout is timed.
"""

import json
import math
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F


def make_draws() -> torch.Tensor:
    bits = np.arange(1, 1_000_004, dtype=np.uint64)
    for _ in range(3):
        bits = (bits ^ bits >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
    radial = ((bits >> np.uint64(32)) + 1.0) * 2.0**-32
    angle = (bits & np.uint64(0xFFFFFFFF)) * 2.0**-31 * np.pi
    return torch.from_numpy(np.sqrt(-2 * np.log(radial)) * np.cos(angle)).float()


DRAWS = make_draws()


class Inputs:
    """Hands out the draws in order, and starts again at their end."""

    next = 0

    def normal(self, *shape: int) -> torch.Tensor:
        count = math.prod(shape)
        values = DRAWS.roll(-self.next).repeat(count // len(DRAWS) + 1)[:count]
        self.next = (self.next + count) % len(DRAWS)
        return values.reshape(shape).clone()

    def positive(self, *shape: int) -> torch.Tensor:
        return self.normal(*shape).abs() + 0.125

    def weight(self, *shape: int) -> torch.Tensor:
        return self.normal(*shape) / 32

    def indices(self, *shape: int, limit: int) -> torch.Tensor:
        return (self.normal(*shape).abs() * 2**22).long() % limit

    def image(self, *shape: int) -> torch.Tensor:
        """The shape has its channels last, and the result has them on axis 1."""
        return self.normal(*shape).movedim(-1, 1)


@dataclass
class Op:
    function: Callable[..., Any]
    operands: Callable[[Inputs], list[Any]]
    has_channels: bool = False

    def steps(self) -> list[Callable[[], torch.Tensor]]:
        """One for each layout."""
        operands = self.operands(Inputs())
        if not self.has_channels:
            return [partial(self.function, *operands)]
        return [
            partial(self.function, *(x.contiguous(memory_format=layout) if x.dim() == 4 else x for x in operands))
            for layout in (torch.contiguous_format, torch.channels_last)
        ]


def lstm_operands(inputs: Inputs) -> list[Any]:
    layer = torch.nn.LSTM(256, 512, batch_first=True).eval()
    for parameter in layer.parameters():
        parameter.copy_(inputs.weight(*parameter.shape))
    return [layer, inputs.normal(8, 100, 256)]


TOKENS, IMAGE, HEADS = (8, 256, 768), (8, 56, 56, 64), (1, 8, 1500, 64)
OPS = {
    "add": Op(torch.add, lambda i: [i.normal(*TOKENS), i.normal(*TOKENS)]),
    "mul": Op(torch.mul, lambda i: [i.normal(*TOKENS), i.normal(768)]),
    "div": Op(torch.div, lambda i: [i.normal(*TOKENS), i.positive(8, 256, 1)]),
    "relu": Op(torch.relu, lambda i: [i.normal(*IMAGE)]),
    "gelu": Op(F.gelu, lambda i: [i.normal(1, 1500, 2048)]),
    "silu": Op(F.silu, lambda i: [i.normal(8, 400, 1024)]),
    "tanh": Op(torch.tanh, lambda i: [i.normal(*TOKENS)]),
    "exp": Op(torch.exp, lambda i: [i.normal(8, 12, 128, 128)]),
    "log": Op(torch.log, lambda i: [i.positive(8, 3000, 80)]),
    "sqrt": Op(torch.sqrt, lambda i: [i.positive(3072, 768)]),
    "pow": Op(torch.pow, lambda i: [i.positive(8, 400, 257), 0.3]),
    "softmax": Op(torch.softmax, lambda i: [i.normal(4, 12, 256, 256), -1]),
    "layer_norm": Op(F.layer_norm, lambda i: [i.normal(*TOKENS), [768], i.normal(768), i.normal(768)]),
    "batch_norm": Op(
        lambda a, b, c: F.batch_norm(a, b, c, c, b), lambda i: [i.image(*IMAGE), i.normal(64), i.positive(64)], True
    ),
    "group_norm": Op(
        lambda a, b, c: F.group_norm(a, 32, b, c),
        lambda i: [i.image(2, 64, 64, 320), i.normal(320), i.normal(320)],
        True,
    ),
    "sum": Op(torch.sum, lambda i: [i.normal(*TOKENS), (0, 1)]),
    "mean": Op(torch.mean, lambda i: [i.normal(*TOKENS), -1]),
    "argmax": Op(torch.argmax, lambda i: [i.normal(16, 51865), -1]),
    "matmul": Op(torch.matmul, lambda i: [i.normal(1024, 1024), i.normal(1024, 1024)]),
    "bmm": Op(torch.bmm, lambda i: [i.normal(96, 128, 64), i.normal(96, 128, 64).transpose(1, 2)]),
    "linear": Op(F.linear, lambda i: [i.normal(4, 128, 768), i.weight(3072, 768), i.normal(3072)]),
    "linear_step": Op(F.linear, lambda i: [i.normal(1, 1, 768), i.weight(3072, 768), i.normal(3072)]),
    # F.conv1d makes this call, but only with channels first.
    "conv1d": Op(
        partial(F.conv2d, stride=(1, 2), padding=(0, 1)),
        lambda i: [i.image(1, 1, 3000, 512), i.weight(512, 512, 1, 3), i.normal(512)],
        True,
    ),
    "conv2d": Op(partial(F.conv2d, padding=1), lambda i: [i.image(*IMAGE), i.weight(64, 64, 3, 3)], True),
    "depthwise": Op(
        partial(F.conv2d, padding=1, groups=144), lambda i: [i.image(8, 56, 56, 144), i.weight(144, 1, 3, 3)], True
    ),
    "max_pool2d": Op(lambda a: F.max_pool2d(a, 3, 2, 1), lambda i: [i.image(8, 112, 112, 64)], True),
    "embedding": Op(F.embedding, lambda i: [i.indices(8, 256, limit=30522), i.normal(30522, 768)]),
    "gather": Op(torch.gather, lambda i: [i.normal(2, 12, 128, 512), -1, i.indices(2, 12, 128, 128, limit=512)]),
    "cat": Op(lambda a, b: torch.cat([a, b], 1), lambda i: [i.image(*IMAGE), i.image(*IMAGE)], True),
    "transpose": Op(lambda a: a.transpose(1, 2).contiguous(), lambda i: [i.normal(4, 1500, 512)]),
    "masked_fill": Op(torch.masked_fill, lambda i: [i.normal(8, 12, 128, 128), i.normal(8, 1, 128, 128) > 0, -1e4]),
    "dropout": Op(F.dropout, lambda i: [i.normal(*TOKENS), 0.1]),
    "randn": Op(torch.randn, lambda _: [(8, 64, 64, 4)]),
    "cross_entropy": Op(F.cross_entropy, lambda i: [i.normal(128, 30522), i.indices(128, limit=30522)]),
    "cumsum": Op(torch.cumsum, lambda i: [i.positive(16, 51865), -1]),
    "sort": Op(lambda a: a.sort(descending=True).values, lambda i: [i.normal(4, 51865)]),
    "topk": Op(lambda a: a.topk(5).values, lambda i: [i.normal(5, 51865)]),
    "attention": Op(F.scaled_dot_product_attention, lambda i: [i.normal(*HEADS), i.normal(*HEADS), i.normal(*HEADS)]),
    "attention_step": Op(
        F.scaled_dot_product_attention, lambda i: [i.normal(1, 8, 1, 64), i.normal(*HEADS), i.normal(*HEADS)]
    ),
    "lstm": Op(lambda layer, a: layer(a)[0], lstm_operands),
}


def median_seconds(step: Callable[[], torch.Tensor], budget: float) -> float:
    """Of as many calls as fit into `budget` seconds, but at least three, after one to warm up."""
    step()
    times: list[float] = []
    total = 0.0
    while total < budget or len(times) < 3:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
        total += times[-1]
    return statistics.median_high(times)


def summary(result: torch.Tensor, has_channels: bool) -> dict[str, float]:
    result = (result.movedim(1, -1) if has_channels else result).double()
    return {"norm": result.norm().item(), "checksum": (result * Inputs().normal(*result.shape)).sum().item()}


def main() -> None:
    prepared = ""
    for line in sys.stdin:
        name, budget = line.split()
        if name != prepared:
            prepared, steps = name, OPS[name].steps()
            sums = summary(steps[0](), OPS[name].has_channels)
        seconds = min(median_seconds(step, float(budget)) for step in steps)
        print(json.dumps({"seconds": seconds, **sums, "threads": torch.get_num_threads()}), flush=True)


if __name__ == "__main__":
    with torch.inference_mode():
        main()
