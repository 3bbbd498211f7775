"""The cases for second derivatives."""

import torch
from record import cases
from torch.nn import functional


def gradient_penalty(images, filters, bias, gain, shift, weight):
    features = functional.conv2d(images.movedim(-1, 1), filters / 4, bias, padding=1).movedim(1, -1)
    normalised = functional.layer_norm(functional.leaky_relu(features, 0.2), [2], gain, shift, 1)
    scores = functional.linear(torch.tanh(normalised / 4).flatten(1), weight / 4)
    (slopes,) = torch.autograd.grad(scores.sum(), images, create_graph=True)
    return (slopes.square().sum((1, 2, 3)).sqrt() - 1).square()


def write():
    cases("gradient_penalty", gradient_penalty, "b 3 2 2", "2 2 3 3", "2", "2", "2", "1 12", variants=("plain",))
