"""The cases for weight norm, spectral norm and low-rank adapters. Channels are last."""

import warnings

from layer_cases import FINITE, apply_channels_last
from record import cases
from torch import nn

# Each layer with the shape of its input.
LAYERS = {
    "Linear": (lambda: nn.Linear(3, 2), "b n 3"),
    "Conv1d": (lambda: nn.Conv1d(4, 2, 3, padding=1, groups=2), "b n 4"),
    "Conv2d": (lambda: nn.Conv2d(2, 3, (3, 2), padding=1), "b n m 2"),
    "ConvTranspose1d": (lambda: nn.ConvTranspose1d(3, 2, 3, stride=2), "b n 3"),
    "ConvTranspose2d": (lambda: nn.ConvTranspose2d(2, 3, (1, 2), stride=2), "b m m 2"),
}


def apply(layer, x, **_):
    return layer(x) if isinstance(layer, nn.Linear) else apply_channels_last(layer, x)


def apply_from_vectors(layer, x, u, v, training, **_):
    layer.weight_u.copy_(u.detach())
    layer.weight_v.copy_(v.detach())
    layer.train(bool(training))
    # The second call goes on from the vectors that the first has left.
    return apply(layer, x) + apply(layer, x)


class Lora(nn.Linear):
    def __init__(self):
        super().__init__(3, 4)
        self.requires_grad_(False)
        self.lora_A = nn.Linear(3, 2, bias=False)
        self.lora_B = nn.Linear(2, 4, bias=False)

    def forward(self, x):
        return super().forward(x) + self.lora_B(self.lora_A(x)) * (6 / 2)


def write():
    warnings.simplefilter("ignore", FutureWarning)
    for name, (make, shape) in LAYERS.items():
        for axis in {"Linear": (0, 1, -1), "Conv1d": (0, 2)}.get(name, (0,)):
            cases(
                f"weight_norm_{name}",
                apply,
                shape,
                variants=FINITE if axis == 0 and name == "Linear" else ["plain"],
                make=lambda make=make, axis=axis: nn.utils.weight_norm(make(), dim=axis),
                axis=axis,
            )
        sample = nn.utils.spectral_norm(make())
        for training, iterations in ((0, 1), (1, 2 if name == "Linear" else 1)):
            cases(
                f"spectral_norm_{name}",
                apply_from_vectors,
                shape,
                f"{len(sample.weight_u)}",
                f"{len(sample.weight_v)}",
                # A plain case is also checked by differences, but the gradient holds the vectors fixed.
                variants=["training" if training else "plain"],
                make=lambda make=make, n=iterations: nn.utils.spectral_norm(make(), n_power_iterations=n),
                training=training,
                iterations=iterations,
            )
    cases("lora_Linear", apply, "b n 3", variants=FINITE, make=Lora)
