"""The functions of layers, and losses. Their channels and classes move to the last axis."""

import torch
from adapters import ADAPTERS, Partial, Random, adapts, choice, lacks, own_dtype, same_spelling
from remote import Tensor, tl

F = "nn.functional."
same_spelling("relu relu6 silu mish logsigmoid hardsigmoid hardswish", F)
ADAPTERS.update(
    {
        F + "gelu": lambda x, approximate="none": tl.gelu(x, choice(approximate, "none tanh")),
        F + "leaky_relu": lambda x, negative_slope=0.01: tl.leaky_relu(x, negative_slope),
        F + "elu": lambda x, alpha=1: tl.elu(x, alpha),
        F + "softplus": lambda x, beta=1, threshold=None: tl.softplus(x, beta, threshold),
        F + "glu": lambda x, dim=-1: tl.glu(x, dim),
        F + "linear": lambda x, weight, bias=None: tl.linear(x, weight, bias),
        F + "layer_norm": lambda x, shape, weight=None, bias=None, eps=1e-5: tl.layer_norm(x, shape, weight, bias, eps),
        F + "rms_norm": lambda x, shape, weight=None, eps=None: tl.rms_norm(x, shape, weight, eps),
    }
)


def functional(function):
    return adapts(F + function.__name__)(function)


def classes_last(x):
    return tl.contiguous(tl.movedim(x, 1, -1)) if x.ndim > 2 else x


def channels_last(op, x, *arguments, axes=None):
    """Runs the op with the channels last, and with a batch axis if x has only channels and `axes` others."""
    has_batch = axes is None or x.ndim != axes + 1
    y = op(classes_last(x if has_batch else tl.unsqueeze(x, 0)), *arguments)
    y = tl.movedim(y, -1, 1) if y.ndim > 2 else y
    return y if has_batch else tl.squeeze(y, 0)


def each(sizes, axes):
    sizes = [sizes] if isinstance(sizes, int) else list(sizes)
    return sizes * axes if len(sizes) == 1 else sizes


def softmax(op):
    def adapter(x, dim, dtype=None):
        own_dtype(dtype)
        return op(x, dim)

    return adapter


adapts("softmax")(softmax(tl.softmax))
adapts("log_softmax")(softmax(tl.log_softmax))


@functional
def prelu(x, weight):
    return channels_last(tl.prelu, x, weight)


def dropout(run):
    def adapter(x, p=0.5, training=True):
        y = run(x, p, training)
        if not training or p in (0, 1):
            return y
        return Random(y, lambda values: (values == 0) | torch.isclose(values, x.to_torch() / (1 - p), equal_nan=True))

    return adapter


adapts(F + "dropout")(dropout(tl.dropout))
# With three axes, PyTorch's dropout2d is its dropout1d.
adapts(F + "dropout2d")(dropout(lambda x, *rest: channels_last(tl.dropout2d if x.ndim > 3 else tl.dropout1d, x, *rest)))
adapts(F + "dropout3d")(dropout(lambda x, *options: channels_last(tl.dropout3d, x, *options, axes=3)))


@functional
def embedding(weight, index, padding_idx=None, max_norm=None, norm_type=2, scale_grad_by_freq=False, sparse=False):
    lacks(max_norm or scale_grad_by_freq or sparse, "`max_norm`, `scale_grad_by_freq` and `sparse` of `embedding`")
    return tl.embedding(weight, index, padding_idx)


@functional
def group_norm(x, groups, weight=None, bias=None, eps=1e-5):
    return channels_last(tl.group_norm, x, groups, weight, bias, eps)


@functional
def batch_norm(x, mean, var, weight=None, bias=None, training=False, momentum=0.1, eps=1e-5):
    return channels_last(tl.batch_norm, x, mean, var, weight, bias, training, momentum, eps)


@functional
def local_response_norm(x, size, alpha=1e-4, beta=0.75, k=1):
    return channels_last(tl.local_response_norm, x, size, alpha, beta, k)


@functional
def scaled_dot_product_attention(query, key, value, attn_mask=None, dropout_p=0, is_causal=False):
    operands = [x if x.ndim == 4 else tl.unsqueeze(x, 0) for x in (query, key, value)]
    y = tl.scaled_dot_product_attention(*operands, attn_mask, dropout_p, is_causal)
    y = y if 4 in (query.ndim, key.ndim) else tl.squeeze(y, 0)
    return Random(y, torch.isfinite) if dropout_p else y


def add_image_ops(n):
    """Those for images of n axes."""

    def run(name, x, *arguments):
        return channels_last(getattr(tl, f"{name}{n}d"), x, *arguments, axes=n)

    def conv(x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1):
        if n < 3 and padding == "same":
            spans = [step * (size - 1) for step, size in zip(each(dilation, n), weight.shape[2:], strict=True)]
            lacks(any(span % 2 for span in spans), 'uneven `padding="same"` in `conv1d` and `conv2d`')
            padding = [span // 2 for span in spans]
        padding = padding if padding == "same" else each(0 if padding == "valid" else padding, n)
        return run("conv", x, weight, bias, each(stride, n), padding, each(dilation, n), groups)

    def conv_transpose(x, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1):
        sizes = (each(size, n) for size in (stride, padding, output_padding))
        return run("conv_transpose", x, weight, bias, *sizes, groups, each(dilation, n))

    def without_indices(y, return_indices):
        return Partial(y, "`return_indices` of max pools") if return_indices else y

    def max_pool(x, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False, return_indices=False):
        sizes = (each(size, n) for size in (kernel_size, stride or kernel_size, padding, dilation))
        return without_indices(run("max_pool", x, *sizes, ceil_mode), return_indices)

    def avg_pool(x, kernel, stride=None, padding=0, ceil_mode=False, count_include_pad=True, divisor_override=None):
        lacks(divisor_override, "`divisor_override` of average pools")
        sizes = (each(size, n) for size in (kernel, stride or kernel, padding))
        return run("avg_pool", x, *sizes, count_include_pad, ceil_mode)

    def output_size(x, size):
        return [old if new is None else new for old, new in zip(x.shape[-n:], each(size, n), strict=True)]

    def adaptive_avg_pool(x, size):
        return run("adaptive_avg_pool", x, output_size(x, size))

    def adaptive_max_pool(x, size, return_indices=False):
        return without_indices(run("adaptive_max_pool", x, output_size(x, size)), return_indices)

    for adapter in [conv, max_pool, avg_pool, adaptive_avg_pool, adaptive_max_pool, *[conv_transpose] * (n < 3)]:
        adapts(f"{F}{adapter.__name__}{n}d")(adapter)


for axes in (1, 2, 3):
    add_image_ops(axes)

MODES = {"nearest": 0, "linear": 1, "bilinear": 1, "trilinear": 1, "bicubic": 2, "area": 3, "nearest-exact": 4}


@adapts(*(f"{F}interpolate.{mode}" for mode in MODES))
def interpolate(
    x, size=None, scale_factor=None, mode="nearest", align_corners=None, recompute_scale_factor=None, antialias=False
):
    lacks(antialias, "`antialias` of `interpolate`")
    lacks(recompute_scale_factor, "`recompute_scale_factor` of `interpolate`")
    return channels_last(tl.interpolate, x, size, scale_factor, MODES[mode], bool(align_corners))


@functional
def grid_sample(x, grid, mode="bilinear", padding_mode="zeros", align_corners=False):
    modes = choice(mode, "bilinear nearest bicubic"), choice(padding_mode, "zeros border reflection")
    return channels_last(tl.grid_sample, x, grid, *modes, align_corners)


@functional
def unfold(x, kernel_size, dilation=1, padding=0, stride=1):
    sizes = (each(size, 2) for size in (kernel_size, dilation, padding, stride))
    return channels_last(tl.unfold_patches, x, *sizes, axes=2)


@functional
def pixel_shuffle(x, upscale_factor):
    return tl.movedim(tl.pixel_shuffle(tl.movedim(x, -3, -1), upscale_factor), -1, -3)


@functional
def pixel_unshuffle(x, downscale_factor):
    return tl.movedim(tl.pixel_unshuffle(tl.movedim(x, -3, -1), downscale_factor), -1, -3)


def reduced(reduction):
    return choice(reduction, "none mean sum batchmean")


@functional
def mse_loss(x, target, reduction="mean"):
    return tl.mse_loss(x, target, reduced(reduction))


@functional
def l1_loss(x, target, reduction="mean"):
    return tl.l1_loss(x, target, reduced(reduction))


@functional
def smooth_l1_loss(x, target, reduction="mean", beta=1):
    return tl.smooth_l1_loss(x, target, reduced(reduction), beta)


@functional
def kl_div(x, target, reduction="mean", log_target=False):
    return tl.kl_div(x, target, reduced(reduction), log_target)


@functional
def binary_cross_entropy_with_logits(x, target, weight=None, reduction="mean", pos_weight=None):
    return tl.binary_cross_entropy_with_logits(x, target, reduced(reduction), weight, pos_weight)


@functional
def nll_loss(x, target, weight=None, ignore_index=-100, reduction="mean"):
    return tl.nll_loss(classes_last(x), target, reduced(reduction), weight, ignore_index)


@functional
def cross_entropy(x, target, weight=None, ignore_index=-100, reduction="mean"):
    target = classes_last(target) if target.dtype == x.dtype else target
    return tl.cross_entropy(classes_last(x), target, reduced(reduction), weight, ignore_index)


@functional
def ctc_loss(log_probs, labels, *lengths, reduction="mean", zero_infinity=False):
    sizes = (x if isinstance(x, Tensor) else tl.from_torch(torch.tensor(x)) for x in lengths)
    return tl.ctc_loss(tl.transpose(log_probs, 0, 1), labels, reduced(reduction), *sizes, zero_infinity)
