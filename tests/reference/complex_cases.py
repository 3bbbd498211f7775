"""The cases for complex tensors. Complex inputs and results are stored as real ones with a last axis of size 2."""

import torch
from record import cases, exact

FINITE = ("plain", "single", "empty")


def as_complex(x):
    return torch.view_as_complex(x.contiguous())


def as_real(z):
    return torch.view_as_real(z.resolve_conj()) if z.is_complex() else z


def complex_cases(name, function, *specs, variants=FINITE, **settings):
    """A spec that starts with z is that of a complex input."""

    def on_parts(*inputs, **given):
        operands = [as_complex(x) if spec.startswith("z") else x for x, spec in zip(inputs, specs, strict=True)]
        return as_real(function(*operands, **given))

    shapes = [f"{spec[1:]} 2" if spec.startswith("z") else spec for spec in specs]
    cases(name, on_parts, *shapes, variants=variants, **settings)


def write():
    for name in ["real", "imag", "abs", "angle", "conj", "neg", "sum", "mean"]:
        complex_cases(f"complex_{name}", getattr(torch, name), "z b m", variants=FINITE[: 2 if name == "mean" else 3])
    for name in ("abs", "angle"):
        points = [[0.0, 0.0], [-2.0, 0.0], [0.0, -1.0], [3.0, 4.0]]
        exact(f"complex_{name}", lambda x, name=name: getattr(torch, name)(as_complex(x)), points)
    for name in ("sum", "mean"):
        complex_cases(f"complex_{name}_along", lambda z, name=name: getattr(z, name)(1, keepdim=True), "z b m 2")
    for name in ["add", "sub", "mul", "div"]:
        complex_cases(f"complex_{name}", getattr(torch, name), "z b 1 m", "z 2 1")
    complex_cases("complex_with_real", lambda z, x: (z * x + x) / x - x / z, "z b m", "m")
    complex_cases("complex_with_scalars", lambda z: (2 - z * (1 + 2j)) / (3 - 1j) + 1j / z + 1, "z b m")
    complex_cases("complex", torch.complex, "b m", "m")
    complex_cases("complex_polar", torch.polar, "b m:positive", "m")
    complex_cases("complex_views", lambda z: torch.cat([z[:, 1:].T, z[:, :1].T * z[:, 0], z.clone().T]), "z b m")
