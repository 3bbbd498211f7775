"""The cases for functions of tensors."""

import math

import torch
from record import cases, exact
from torch.nn import functional

FINITE = ("plain", "single", "empty")
# Not "plain", which is also checked numerically: a padding row has an effect, but no gradient.
FROZEN_ROW = ("frozen", "nonfinite", "single", "empty")
KINKS = [-6.0, -3.0, -1.0, -0.5, -0.0, 0.0, 0.5, 1.0, 1.5, 2.5, 3.0, 6.0]
REDUCTIONS = ["none", "mean", "sum", "batchmean"]


def elementwise():
    for name in [
        "neg",
        "exp",
        "sigmoid",
        "abs",
        "sign",
        "square",
        "reciprocal",
        "expm1",
        "sin",
        "cos",
        "tan",
        "atan",
        "sinh",
        "cosh",
        "erf",
    ]:
        cases(name, getattr(torch, name), "b n")
    for name in ["floor", "ceil", "round", "trunc", "isnan", "isinf", "isfinite"]:
        cases(name, getattr(torch, name), "b n")
    for name in ["log", "sqrt", "rsqrt", "log1p", "log2", "log10"]:
        cases(name, getattr(torch, name), "b n:positive")
        exact(name, getattr(torch, name), [-2.0, -1.0, 0.0, 1.0])
    for name in ("asin", "acos", "tanh"):
        cases(name, getattr(torch, name), "b n:unit")
    for name in ["relu", "relu6", "silu", "mish", "hardswish", "logsigmoid", "glu"]:
        cases(name, getattr(functional, name), "b 6")
    # PyTorch's own hardsigmoid has a float constant in its gradient, even in float64.
    cases("hardsigmoid", lambda x: functional.relu6(x + 3) / 6, "b n", values_only=["nonfinite"])
    exact("hardsigmoid", lambda x: functional.relu6(x + 3) / 6, KINKS)
    for name in ("relu", "hardswish"):
        exact(name, getattr(functional, name), KINKS)
    for name in ["abs", "sign", "round", "floor", "ceil", "trunc"]:
        exact(name, getattr(torch, name), KINKS)
    for name in ["tanh", "sigmoid", "erf"]:
        exact(name, getattr(torch, name), [-1024.0, -96.0, 0.5, 96.0, 1024.0])
    for tanh in (0, 1):
        cases("gelu", lambda x, tanh: functional.gelu(x, approximate="tanh" if tanh else "none"), "b n", tanh=tanh)
    cases("leaky_relu", lambda x: functional.leaky_relu(x, 0.25), "b n")
    cases("elu", lambda x: functional.elu(x, 1.5), "b n")
    cases("softplus", lambda x: functional.softplus(x, 2), "b n")
    exact("softplus", lambda x: functional.softplus(x, 2), [-1024.0, 0.0, 1024.0])
    cases("prelu", functional.prelu, "b m", "m")
    cases("clamp", lambda x: x.clamp(-1, 2), "b n")
    cases("clamp_min", lambda x: x.clamp_min(1), "b n")
    cases("clamp_max", lambda x: x.clamp_max(1), "b n")
    for exponent in (0, 1, 2, 3, 0.5, -0.5, -1, 1.75):
        cases("pow_scalar", torch.pow, "b m:positive", variants=["plain", "nonfinite"], exponent=exponent)
    cases("scalar_pow", lambda x: 2.5**x, "b n")
    cases("pow", torch.pow, "b n:positive", "n:unit")
    exact("pow", torch.pow, [0.0, 0.0, -2.0, -2.0, 1.0], [0.0, 2.0, 3.0, 0.5, math.inf], values_only=True)
    for name in [
        "add",
        "sub",
        "mul",
        "div",
        "maximum",
        "minimum",
        "atan2",
        "logaddexp",
        "eq",
        "ne",
        "lt",
        "le",
        "gt",
        "ge",
    ]:
        cases(name, getattr(torch, name), "b 1 n", "m 1")
    for name in ["maximum", "minimum", "eq", "ne", "lt", "le", "gt", "ge"]:
        exact(name, getattr(torch, name), [1.0, 2.0, 3.0, -0.0, 1.0], [2.0, 2.0, 2.0, 0.0, math.nan])
    cases("where", torch.where, "1 n:mask", "b n", "b 1")
    cases("masked_fill", lambda x, mask: x.masked_fill(mask, -math.inf), "b n", "n:mask")


def reductions():
    for name in ["sum", "mean", "amax", "amin", "logsumexp", "var", "std"]:
        function = getattr(torch, name)
        cases(
            name, lambda x, axes, keepdim, f=function: f(x, axes, keepdim=bool(keepdim)), "b m n", axes=[2], keepdim=0
        )
        cases(
            name,
            lambda x, axes, keepdim, f=function: f(x, axes, keepdim=bool(keepdim)),
            "b m n",
            variants=["plain"],
            axes=[0, -1],
            keepdim=1,
        )
    exact("logsumexp", lambda x, axes, keepdim: x.logsumexp(axes), torch.zeros(2, 0).double(), axes=[1], keepdim=0)
    exact("logsumexp", lambda x, axes, keepdim: x.logsumexp(axes), [[-math.inf] * 2, [1024.0] * 2], axes=[1], keepdim=0)
    exact("std", lambda x, axes, keepdim: x.std(axes), [[2.0, 2.0], [1.0, 3.0]], axes=[1], keepdim=0)
    cases("var_of_all", torch.var, "b n")
    cases("biased_var", lambda x: x.var(1, correction=0), "b n")
    for axis in (1, 2):
        variants = ["plain", "nonfinite", "single", "empty"] if axis == 2 else ["plain"]
        for name in ["argmax", "argmin", "softmax", "log_softmax", "cumsum", "cumprod", "logcumsumexp", "argsort"]:
            # PyTorch divides or subtracts in these two gradients, which turns infinity into NaN. Ours do not.
            inexact = ["nonfinite"] if name in ("cumprod", "logcumsumexp") else []
            cases(
                name,
                lambda x, axis, name=name: getattr(torch, name)(x, axis),
                "b m n",
                variants=variants,
                values_only=inexact,
                axis=axis,
            )
        for name in ["max", "min", "sort"]:
            cases(
                name,
                lambda x, axis, name=name: getattr(torch, name)(x, axis).values,
                "b m n",
                variants=variants,
                axis=axis,
            )
    exact("cumprod", lambda x, axis: x.cumprod(axis), [[2.0, 0.0, 3.0, 0.0, 4.0], [0.0, 1.0, 2.0, 3.0, -1.0]], axis=1)
    exact("max", lambda x, axis: x.max(axis).values, [[1.0, 3.0, 3.0]], axis=1)
    ties = [[1.0, -0.0, math.nan, 1.0, 0.0, -math.inf, math.nan]]
    exact("argsort", lambda x, axis: x.argsort(dim=axis, stable=True), ties, axis=1)
    exact("argsort_descending", lambda x: x.argsort(dim=1, descending=True, stable=True), ties)
    for largest in (0, 1):
        cases("topk", lambda x, largest: x.topk(2, 1, bool(largest)).values, "b 4 m", largest=largest)
    for right in (0, 1):
        exact(
            "searchsorted",
            lambda a, b, right: torch.searchsorted(a, b, right=bool(right)),
            [[1.0, 2.0, 2.0], [0.0, 4.0, 5.0]],
            [[2.0, 0.0], [9.0, 4.0]],
            right=right,
        )


def shapes():
    cases("views", lambda x: x.permute(2, 0, 1)[:, :, ::2].flatten(1).select(0, -1), "b 3 n")
    cases("expand", lambda x: x.expand(2, -1, 3, -1), "b 1 n")
    cases("cat", lambda a, b: torch.cat([a, b, a], 1), "b n", "b m")
    cases("stack", lambda a, b: torch.stack([a, b], -1), "b n", "b n")
    cases("split", lambda x: x.split(2, 1)[2] * x.chunk(2, 1)[0] + x.unbind(1)[3].unsqueeze(1), "b 5")
    cases("flip", lambda x: x.flip(0, 2), "b m n")
    cases("roll", lambda x: x.roll(-7, 1), "b n m")
    cases("repeat", lambda x: x.repeat(2, 1, 3), "b m")
    cases("repeat_interleave", lambda x: x.repeat_interleave(3, 1), "b m 2")
    for diagonal in (-1, 2):
        cases("tril", torch.tril, "b m n", diagonal=diagonal)
        cases("triu", torch.triu, "b m n", variants=["plain"], diagonal=diagonal)
    modes = ["constant", "reflect", "replicate", "circular"]

    def pad(x, amounts, mode):
        return functional.pad(x, amounts, modes[mode], 0.5 if mode == 0 else None)

    for mode in range(4):
        cases("pad", pad, "b 3 3", variants=["plain", "nonfinite"], amounts=[2, 1, 0, 2], mode=mode)
    cases("pad", pad, "b n 3", variants=FINITE, amounts=[-1, 2, 1, 0], mode=0)
    cases("matmul", torch.matmul, "b 1 m n", "2 n 2")


def indexing():
    cases("gather", lambda x, index: x.gather(1, index), "b n 3", "b 4 2:below n")
    cases("index_select", lambda x, index: x.index_select(1, index), "b n m", "4:below n")
    cases("scatter_add", lambda x, index, terms: x.scatter_add(1, index, terms), "b n 3", "b 4 2:below n", "b 4 2")
    cases("index_add", lambda x, index, terms: x.index_add(1, index, terms), "b n m", "4:below n", "b 4 m")
    cases("masked_select", torch.masked_select, "b 1 n", "m n:mask")
    cases("one_hot", lambda index: functional.one_hot(index, 4), "b n:below 4", variants=FINITE)
    cases(
        "embedding",
        lambda index, table: functional.embedding(index, table, 1),
        "b n:below 4",
        "4 m",
        variants=FROZEN_ROW,
    )


def losses():
    for reduction in range(3):
        variants = ["plain", "nonfinite"] if reduction == 0 else ["plain", "single", "empty"]

        def loss(name, *specs, variants=variants, reduction=reduction, label=None, **fixed):
            def function(*inputs, reduction):
                return getattr(functional, name)(*inputs, reduction=REDUCTIONS[reduction], **fixed)

            cases(label or name, function, *specs, variants=variants, reduction=reduction)

        loss("mse_loss", "b n", "b n")
        loss("l1_loss", "b n", "b n")
        loss("smooth_l1_loss", "b n", "b n", beta=1.7)
        loss("binary_cross_entropy_with_logits", "b n", "b n:share")
        loss("kl_div", "b n", "b n:share")
        loss("kl_div", "b n", "b n", label="kl_div_of_logs", log_target=True)
        loss("nll_loss", "b n", "b:below n")
        loss("cross_entropy", "b n", "b n:share", label="soft_cross_entropy", label_smoothing=0.25)
        for smoothing, weighted in ((0, 0), (0.25, 0), (0.25, 1)):

            def cross_entropy(x, target, weight, reduction, smoothing, weighted):
                # PyTorch gives an ignored row that holds NaN a gradient of NaN, and tensorlab one of 0.
                return functional.cross_entropy(
                    torch.where(target.unsqueeze(-1) == 2, 0, x).transpose(1, 2),
                    target,
                    weight.detach() if weighted else None,
                    ignore_index=2,
                    reduction=REDUCTIONS[reduction],
                    label_smoothing=smoothing,
                )

            cases(
                "cross_entropy",
                cross_entropy,
                "b m 4",
                "b m:below 4",
                "4:positive",
                variants=variants,
                reduction=reduction,
                smoothing=smoothing,
                weighted=weighted,
            )
    cases(
        "kl_div",
        lambda x, target, reduction: functional.kl_div(x, target, reduction="batchmean"),
        "b n",
        "b n:share",
        variants=["plain"],
        reduction=3,
    )
    exact(
        "binary_cross_entropy_with_logits",
        lambda x, target, reduction: functional.binary_cross_entropy_with_logits(x, target, reduction="none"),
        [-1024.0, 0.0, 1024.0],
        [1.0, 0.5, 0.0],
        reduction=0,
    )
    cases(
        "weighted_binary_cross_entropy",
        lambda x, target, weight: functional.binary_cross_entropy_with_logits(
            x, target.detach(), pos_weight=weight.detach()
        ),
        "b n",
        "b n:share",
        "n:positive",
        variants=FINITE,
    )

    def ctc_loss(x, labels, reduction):
        frames, counts = [x.shape[1]] * len(x), [labels.shape[1]] * len(x)
        log_probs = x.log_softmax(2).transpose(0, 1)
        loss = functional.ctc_loss(log_probs, labels, frames, counts, 3, REDUCTIONS[min(reduction, 2)])
        return loss / len(x) if reduction == 3 else loss

    for reduction in range(4):
        cases("ctc_loss", ctc_loss, "b n 4", "b 2:below 3", variants=["plain"], reduction=reduction)


def write():
    elementwise()
    reductions()
    shapes()
    indexing()
    losses()
