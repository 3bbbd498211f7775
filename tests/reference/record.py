"""Runs a PyTorch function on small inputs, and prints the case as tests/support/reference.hpp reads it."""

import math
import random

import torch

# The sizes that letters stand for in a shape such as "b n 3".
SIZES = {
    "plain": {"b": 2, "n": 5, "m": 3},
    "nonfinite": {"b": 4, "n": 3, "m": 2},
    "single": {"b": 1, "n": 1, "m": 1},
    "empty": {"b": 0, "n": 5, "m": 3},
}
# Exact in every floating dtype, and never at a kink such as 0, 1 or 3.
GRID = [k / 32 for k in range(-127, 128, 2)]


def numbers(values):
    return " ".join(f"{value:.14g}" for value in values)


def show(kind, name, tensor):
    print(kind, name, tensor.dim(), numbers([*tensor.shape, *tensor.detach().double().flatten().tolist()]))


def seed_gradient(shape):
    return ((torch.arange(math.prod(shape), dtype=torch.float64) * 7 + 3) % 11 / 4 - 1.25).reshape(shape)


class Draw:
    """Inputs without ties, as far as the grid reaches."""

    def __init__(self, seed, sizes):
        self.random = random.Random(seed)
        self.sizes = sizes
        self.pool = []

    def shape(self, spelled):
        return [self.sizes[word] if word in self.sizes else int(word) for word in spelled.split()]

    def floats(self, shape):
        while len(self.pool) < math.prod(shape):
            self.pool += self.random.sample(GRID, len(GRID))
        return torch.tensor([self.pool.pop(0) for _ in range(math.prod(shape))], dtype=torch.float64).reshape(shape)

    def __call__(self, spec):
        """A shape, with after a colon: positive, unit (within 1), share (0 to 1), mask, or below N (indices)."""
        if not isinstance(spec, str):
            return spec.clone()
        spelled, _, kind = spec.partition(":")
        values = self.floats(self.shape(spelled))
        if kind.startswith("below"):
            return (values * 16).floor().long() % self.shape(kind.removeprefix("below"))[0]
        kinds = {"": values, "positive": values.abs(), "unit": values / 4, "share": values.abs() / 4}
        return values > 0 if kind == "mask" else kinds[kind]


def record(name, variant, function, inputs, settings, module=None, gradients=True):
    print("case", name, variant)
    for key, value in settings.items():
        print("set", key, 1, numbers([len(value), *value] if isinstance(value, list) else [1, value]))
    leaves = {str(i): x.requires_grad_(x.is_floating_point()) for i, x in enumerate(inputs)}
    leaves |= dict(module.named_parameters()) if module else {}
    for key, leaf in leaves.items():
        show("in", key, leaf)
    result = function(*([module] if module else []), *inputs, **settings)
    show("out", "-", result)
    if gradients and result.requires_grad:
        result.backward(seed_gradient(result.shape))
        for key, leaf in leaves.items():
            if leaf.grad is not None:
                show("grad", key, leaf.grad)


def cases(name, function, *specs, variants=tuple(SIZES), make=None, values_only=(), **settings):
    """One case for each variant. `make` builds a layer, which `function` then gets first."""
    for variant in variants:
        draw = Draw(f"{name} {variant} {settings}", SIZES.get(variant, SIZES["plain"]))
        inputs = [draw(spec) for spec in specs]
        if variant == "nonfinite":
            first = next(x for x in inputs if x.is_floating_point())
            for row, value in enumerate([math.nan, math.inf, -math.inf]):
                first.view(len(first), -1)[row, row % first[0].numel()] = value
        module = make().double() if make else None
        for parameter in module.parameters() if module else []:
            parameter.data = draw.floats(parameter.shape) / 8
        record(name, variant, function, inputs, settings, module, variant not in values_only)


def exact(name, function, *inputs, values_only=False, **settings):
    """One case with given inputs, such as ties and zeros."""
    tensors = [x if torch.is_tensor(x) else torch.tensor(x, dtype=torch.float64) for x in inputs]
    record(name, "exact", function, tensors, settings, gradients=not values_only)
