"""The transducer loss. These cases need torchaudio, which computes in float32."""

import torch
from record import Draw, record
from torchaudio.functional import rnnt_loss

REDUCTIONS = ["none", "mean", "sum"]
FRAMES, COUNTS = torch.tensor([4, 1, 3]), torch.tensor([2, 3, 0])


def loss(logits, labels, frames, counts, reduction, **settings):
    return rnnt_loss(
        logits.float(), labels.int(), frames.int(), counts.int(), reduction=REDUCTIONS[reduction], **settings
    )


def joint_loss(encoder, labels, frames, counts, predictor, weight, bias, activation, **settings):
    hidden = [torch.tanh, torch.relu][activation](encoder[:, :, None] + predictor[:, None])
    return loss(torch.nn.functional.linear(hidden, weight, bias), labels, frames, counts, **settings)


def case(name, function, frame_shape, weights, blank=-1, clamp=-1, reduction=1, **rest):
    settings = {"blank": blank, "clamp": clamp, "reduction": reduction} | rest
    draw = Draw(f"{name} {settings}", {})
    labels = (draw("3 3:below 4") + blank + 1) % 5
    inputs = [draw(f"3 4 {frame_shape}"), labels, FRAMES, COUNTS, *map(draw, weights)]
    # A clamped gradient is not the numerical one, which the tests check for the plain variant.
    record(name, "plain" if clamp < 0 else "clamped", function, inputs, settings)


def write():
    choices: list[dict[str, float]] = [
        {},
        {"blank": 0, "reduction": 0},
        {"blank": -3, "reduction": 2},
        {"clamp": 0.125},
    ]
    for settings in choices:
        for fused in [True, False]:
            case("rnnt_loss", loss, "4 5", [], fused_log_softmax=fused, **settings)
        for activation in [0, 1]:
            case("rnnt_joint_loss", joint_loss, "3:unit", ["3 4 3", "5 3:unit", "5"], activation=activation, **settings)
