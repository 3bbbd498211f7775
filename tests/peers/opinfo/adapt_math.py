"""Elementwise ops, reductions, products, spectra and linear algebra."""

import torch
from adapters import ADAPTERS, Partial, adapts, choice, lacks, own_dtype, same_spelling, scaled
from remote import Tensor, tl

same_spelling("""
    neg abs sign square reciprocal sqrt rsqrt exp expm1 log log1p log2 log10 erf sin cos tan asin acos atan sinh
    cosh tanh sigmoid floor ceil round trunc isnan isinf isfinite mul pow remainder fmod floor_divide maximum
    minimum atan2 logaddexp lerp eq ne lt le gt ge equal logical_and logical_or logical_xor logical_not complex
    polar view_as_complex view_as_real real imag conj angle matmul dot mm bmm outer trace logcumsumexp clamp_min
    clamp_max""")
same_spelling("inv det slogdet svdvals", "linalg.")
ADAPTERS.update(
    {
        "div.no_rounding_mode": tl.div,
        "true_divide": tl.div,
        "max.binary": tl.maximum,
        "min.binary": tl.minimum,
        "bitwise_and": tl.logical_and,
        "bitwise_or": tl.logical_or,
        "bitwise_xor": tl.logical_xor,
        "bitwise_not": tl.logical_not,
        "mv": tl.matmul,
        "add": lambda a, b, alpha=1: tl.add(a, scaled(b, alpha)),
        "sub": lambda a, b, alpha=1: tl.sub(a, scaled(b, alpha)),
        "div.floor_rounding": lambda a, b, rounding_mode: tl.floor_divide(a, b),
        "nan_to_num": lambda x, nan=None, posinf=None, neginf=None: tl.nan_to_num(x, nan or 0, posinf, neginf),
        "isclose": lambda a, b, rtol=1e-5, atol=1e-8, equal_nan=False: tl.isclose(a, b, rtol, atol, equal_nan),
        "allclose": lambda a, b, rtol=1e-5, atol=1e-8, equal_nan=False: tl.allclose(a, b, rtol, atol, equal_nan),
        "einsum": tl.einsum,
        "cdist": lambda a, b, p, compute_mode: tl.cdist(a, b, p),
        "nn.functional.normalize": lambda x, p=2, dim=1, eps=1e-12: tl.normalize(x, p, dim, eps),
        "nn.functional.cosine_similarity": lambda a, b, dim=1, eps=1e-8: tl.cosine_similarity(a, b, dim, eps),
        "signal.windows.hann": lambda length, sym=True, **_: tl.hann_window(length, not sym),
        "signal.windows.hamming": lambda length, sym=True, **_: tl.hamming_window(length, not sym),
        "linalg.solve": lambda a, b, left=True: tl.solve(a, b, left),
        "linalg.cholesky": lambda a, upper=False: tl.cholesky(a, upper),
        "linalg.qr": tl.qr,
        "linalg.svd": lambda a, full_matrices=True: tl.svd(a, full_matrices),
        "linalg.eigh": lambda a, UPLO="L": tl.eigh(a, UPLO == "U"),
        "linalg.eigvalsh": lambda a, UPLO="L": tl.eigvalsh(a, UPLO == "U"),
        "linalg.lstsq": lambda a, b, driver: Partial(tl.lstsq(a, b), "the residuals and singular values of `lstsq`"),
    }
)


def reduction(name):
    def adapter(x, dim=None, keepdim=False, dtype=None):
        own_dtype(dtype)
        return getattr(tl, name)(x, dim, keepdim)

    return adapter


for name in ["sum", "prod", "mean", "amax", "amin", "any", "all", "count_nonzero", "logsumexp", "argmax", "argmin"]:
    ADAPTERS[name] = reduction(name)
for name in ["max", "min"]:
    ADAPTERS[f"{name}.reduction_with_dim"] = ADAPTERS[f"{name}.reduction_no_dim"] = reduction(name)
for name in ["median", "nanmedian"]:
    ADAPTERS[name] = reduction(name)


def spread(op):
    def adapter(x, unbiased=True, *, dim=None, keepdim=False, correction=None):
        return op(x, dim, int(unbiased) if correction is None else correction, keepdim)

    return adapter


adapts("var", "var.unbiased")(spread(tl.var))
adapts("std", "std.unbiased")(spread(tl.stddev))


@adapts()
def clamp(x, min=None, max=None):
    if min is None or max is None:
        return tl.clamp_max(x, max) if min is None else tl.clamp_min(x, min)
    return tl.clamp(x, min, max)


@adapts()
def cumsum(x, dim, dtype=None):
    own_dtype(dtype)
    return tl.cumsum(x, dim)


@adapts()
def cumprod(x, dim, dtype=None):
    own_dtype(dtype)
    return tl.cumprod(x, dim)


@adapts()
def diff(x, n=1, dim=-1, prepend=None, append=None):
    lacks(prepend or append, "`prepend` and `append` of `diff`")
    return tl.diff(x, n, dim)


@adapts()
def tensordot(a, b, dims):
    return tl.tensordot(a, b, dims, None) if isinstance(dims, int) else tl.tensordot(a, b, *dims)


@adapts("norm", "norm.fro", "norm.inf", "linalg.vector_norm")
def norm(x, ord=2, dim=None, keepdim=False):
    return tl.norm(x, 2 if ord in ("fro", None) else ord, dim, keepdim)


@adapts("linalg.matrix_norm")
def matrix_norm(a, ord="fro", dim=(-2, -1), keepdim=False):
    lacks(keepdim, "`keepdim` of `matrix_norm`")
    return tl.matrix_norm(tl.movedim(a, dim, (-2, -1)), ord)


adapts("norm.nuc")(matrix_norm)


@adapts("linalg.norm", "linalg.norm.subgradients_at_zero")
def either_norm(x, ord=None, dim=None, keepdim=False):
    if ord is not None and (x.ndim if dim is None else len(dim)) == 2:
        return matrix_norm(x, ord, dim or (0, 1), keepdim)
    return norm(x, ord, dim, keepdim)


@adapts("linalg.solve_triangular")
def solve_triangular(a, b, upper, left=True, unitriangular=False):
    return tl.solve_triangular(a, b, upper, left, unitriangular)


def with_tolerances(op):
    def adapter(a, atol=None, rtol=None, hermitian=False):
        lacks(hermitian, "`hermitian` of `pinv` and `matrix_rank`")
        lacks(any(isinstance(x, Tensor | torch.Tensor) for x in (atol, rtol)), "a tensor as a tolerance")
        return op(a, atol or 0, rtol)

    return adapter


adapts("linalg.pinv")(with_tolerances(tl.pinv))
adapts("linalg.matrix_rank")(with_tolerances(tl.matrix_rank))
# This OpInfo multiplies two factors, so that the rank stays the same under a gradient check.
adapts("linalg.pinv.singular")(lambda a, b: tl.pinv(a @ tl.transpose(b, -1, -2), 0, None))


def fourier(op):
    return lambda x, n=None, dim=-1, norm="backward": op(x, n, dim, choice(norm, "backward forward ortho"))


def fourier2(op):
    return lambda x, s=None, dim=(-2, -1), norm="backward": op(x, s, dim, choice(norm, "backward forward ortho"))


for name in ["fft", "ifft", "rfft", "irfft"]:
    ADAPTERS[f"fft.{name}"] = fourier(getattr(tl, name))
    ADAPTERS[f"fft.{name}2"] = fourier2(getattr(tl, f"{name}2"))
adapts("fft.fftshift")(lambda x, dim=None: tl.fftshift(x, dim))
adapts("fft.ifftshift")(lambda x, dim=None: tl.ifftshift(x, dim))


@adapts()
def stft(x, n_fft, hop_length=None, window=None, center=True, onesided=True, return_complex=True):
    lacks(not onesided, "two-sided `stft` and `istft`")
    z = tl.stft(x if x.ndim == 2 else tl.unsqueeze(x, 0), window, n_fft, hop_length or n_fft // 4, center, None)
    z = tl.transpose(z if x.ndim == 2 else tl.squeeze(z, 0), -1, -2)
    return z if return_complex else tl.view_as_real(z)


@adapts()
def istft(z, n_fft, hop_length=None, win_length=None, window=None, center=True, onesided=None, return_complex=False):
    lacks(z.shape[-2] == n_fft or return_complex, "two-sided `stft` and `istft`")
    frames = tl.transpose(z if z.ndim == 3 else tl.unsqueeze(z, 0), -1, -2)
    x = tl.istft(frames, window, n_fft, hop_length or n_fft // 4, center, win_length)
    return x if z.ndim == 3 else tl.squeeze(x, 0)
