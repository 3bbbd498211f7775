"""The speech models in PyTorch. They are the benchmarks', but for the GRU of Asrt261."""

import sys
from pathlib import Path

import torch
from torch import Tensor, nn

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "benchmarks/pytorch"))
import models

Asrt251, DeepSpeech2 = models.Asrt251, models.DeepSpeech2


class ResetBeforeGru(nn.Module):
    """Bidirectional GRU as in Cho et al. and Keras 2.2: reset applied before the recurrent
    product, one bias. Gates in the order r, z, n. Neither torch.nn.GRU nor cuDNN computes it."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        for suffix in ("_l0", "_l0_reverse"):
            for name, shape in (("weight_ih", (inputs,)), ("weight_hh", (hidden,)), ("bias_ih", ())):
                values = torch.empty(3 * hidden, *shape).uniform_(-(hidden**-0.5), hidden**-0.5)
                setattr(self, name + suffix, nn.Parameter(values))

    def run(self, x: Tensor, suffix: str) -> Tensor:
        w_ih, w_hh, bias = (getattr(self, n + suffix) for n in ("weight_ih", "weight_hh", "bias_ih"))
        size = w_hh.shape[1]
        h, states = x.new_zeros(len(x), size), []
        for gates in nn.functional.linear(x, w_ih, bias).unbind(1):
            r, z = torch.sigmoid(gates[:, : 2 * size] + h @ w_hh[: 2 * size].T).chunk(2, 1)
            n = torch.tanh(gates[:, 2 * size :] + (r * h) @ w_hh[2 * size :].T)
            h = (1 - z) * n + z * h
            states.append(h)
        return torch.stack(states, 1)

    def forward(self, x: Tensor) -> tuple[Tensor, None]:
        return torch.cat([self.run(x, "_l0"), self.run(x.flip(1), "_l0_reverse").flip(1)], 2), None


class Asrt261(models.Asrt261):
    def __init__(self, bins: int, classes: int) -> None:
        super().__init__(bins, classes)
        self.gru = nn.ModuleList(ResetBeforeGru(128, 128) for _ in range(2))
