"""The differences and refusals that are understood."""

import re

import torch


def by_at_most(share, dtype):
    """Of the largest of PyTorch's values, or of 1."""

    def is_small(ours, theirs, wrong):
        return ours.dtype == dtype and (ours - theirs)[wrong].abs().max() <= share * theirs.abs().max().clamp_min(1)

    return is_small


def one_is_nan(ours, theirs, wrong):
    return (ours.isnan() | theirs.isnan())[wrong].all()


def pytorch_has_zero_or_nan(ours, theirs, wrong):
    return ((theirs == 0) | theirs.isnan())[wrong].all()


def zero_for_nan(ours, theirs, wrong):
    return (ours[wrong] == 0).all() and theirs[wrong].isnan().all()


# Patterns for the OpInfo's name and for the message, a test of the values that differ, and the explanation.
KNOWN = [
    (
        r"(arg)?sort|topk|kthvalue|(nan)?median|quantile|gather|scatter.*|index_.*|unfold|.*cosine_similarity",
        r"axis (0|-1) is out of range for shape \[\]",
        None,
        "sorting or indexing a tensor without axes",
    ),
    (
        r"fft\.\w+2",
        r"(\[-?\d\]|\[(-?\d, ){2}-?\d\]) are not two different axes",
        None,
        "`fft2` and its kin along one or three axes",
    ),
    (
        r".*(batch|group|layer|rms)_norm",
        r"eps must be .*not (\S+ and )?-",
        None,
        "a negative `eps` or `momentum` of a norm",
    ),
    (r".*batch_norm", r"input \[0\] has no axis of channels", None, "`batch_norm` of a tensor without channels"),
    (r"fill|zero_", r"gradient", None, "`fill_` and `zero_` record no gradient; `x[ellipsis] = 0` does"),
    (r"gather", r"index \[2, 0\] has another rank", None, "`gather` with an empty index of another rank"),
    (
        r".*conv_transpose2d",
        r"output_padding .* below the stride",
        None,
        "an `output_padding` that is below the dilation, but not below the stride",
    ),
    (
        r".*scaled_dot_product_attention",
        r"query \[1, .* do not fit together",
        None,
        "attention of one batch of queries over several of keys",
    ),
    (
        r"arange|linspace|signal.windows.*",
        r"^result 0: torch.\w+ (\[\d+\]), but PyTorch has torch.\w+ \1$",
        None,
        "without `dtype=`, PyTorch infers the dtype of a range or a window",
    ),
    (
        r"linalg\.norm.*",
        r"^second derivative",
        zero_for_nan,
        "the second derivative of a norm that is 0 is 0, and NaN in PyTorch",
    ),
    (
        r".*hardsigmoid",
        r"^gradient",
        by_at_most(3e-8, torch.float64),
        "PyTorch rounds the 1/6 in the gradient of `hardsigmoid` to float32",
    ),
    (
        r"logcumsumexp|pow|.*(ctc_loss|layer_norm|scaled_dot_product_attention)",
        r"^gradient",
        by_at_most(1e-3, torch.float32),
        "a gradient rounds differently in float32, by under 1e-3 of its largest value",
    ),
    (
        r"topk|kthvalue",
        r"^result 1: \d+ at",
        None,
        "the values agree, but the index is that of another equal element",
    ),
    (r"view_as_complex", r"must have a last dimension with stride 1", None, "PyTorch refuses these strides"),
    # Only --reference-inputs meets the rest.
    (r".*", r"a tensor has at most 8 axes", None, "over 8 axes, where the parts of a complex gradient count as one"),
    (r"long", r"^result", None, "a cast to an integer saturates, where PyTorch's is undefined"),
    (r"index_copy", r"^gradient 1: 0.0 ", None, "of the values for a repeated index, only the last gets a gradient"),
    (r"add|sub", r"^result 0: \(", one_is_nan, "PyTorch multiplies by `alpha` = 1 + 0j, which turns infinity into NaN"),
    (r"polar", r"^gradient 0", None, "PyTorch's gradient of `polar` is wrong for a magnitude of 0 or less"),
    (r".*\.(elu|prelu)", r"^second derivative", None, "the second derivative at the kink of `elu` and `prelu`"),
    (r".*relu6", r"^gradient 0: 0.0 ", None, "the gradient for an input of NaN"),
    (r"clamp_m..|.*\.elu", r"^gradient", pytorch_has_zero_or_nan, "the gradient for an input of NaN"),
    (
        r"atan2|fmod|logaddexp|logsumexp|pow|.*mish",
        r"^(gradient|second derivative)",
        one_is_nan,
        "only one side's derivative is NaN, for an extreme or empty input",
    ),
]


def explanation(name, outcome):
    for names, message, applies, why in KNOWN:
        is_named = re.fullmatch(names, name) and re.search(message, outcome.reason)
        if is_named and (applies is None or (outcome.values and applies(*outcome.values))):
            return why
    return None
