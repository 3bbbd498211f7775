"""Creation, views, copies, indexing and selection."""

import torch
from adapters import ADAPTERS, Random, adapts, choice, lacks, own_dtype, same_spelling, scaled
from remote import TO_END, Tensor, subscript, tl

same_spelling("""
    reshape unsqueeze permute transpose select expand broadcast_to movedim unflatten unfold repeat tile masked_select
    masked_scatter gather index_select index_copy index_fill scatter_add where""")
ADAPTERS.update(
    {
        "view": tl.reshape,
        "clone": lambda x, memory_format=None: tl.clone(x),
        "contiguous": lambda x, memory_format=None: tl.contiguous(x),
        "flatten": lambda x, start_dim=0, end_dim=-1: tl.flatten(x, start_dim, end_dim),
        "slice": lambda x, dim=0, start=0, end=TO_END, step=1: tl.slice(x, dim, start, end, step),
        "split": lambda x, size, dim=0: tl.split(x, size, dim),
        "split_with_sizes": lambda x, sizes, dim=0: tl.split_with_sizes(x, sizes, dim),
        "split.list_args": lambda x, sizes, dim=0: tl.split_with_sizes(x, sizes, dim),
        "chunk": lambda x, chunks, dim=0: tl.chunk(x, chunks, dim),
        "unbind": lambda x, dim=0: tl.unbind(x, dim),
        "diagonal": lambda x, offset=0, dim1=0, dim2=1: tl.diagonal(x, offset, dim1, dim2),
        "diag_embed": lambda x, offset=0, dim1=-2, dim2=-1: tl.diag_embed(x, offset, dim1, dim2),
        "diag": lambda x, diagonal=0: tl.diag(x, diagonal),
        "meshgrid.list_of_tensors": lambda vectors, indexing: tl.meshgrid(vectors, choice(indexing, "ij xy")),
        "cat": lambda parts, dim=0: tl.cat(parts, dim),
        "stack": lambda parts, dim=0: tl.stack(parts, dim),
        "flip": lambda x, dims: tl.flip(x, dims),
        "tril": lambda x, diagonal=0: tl.tril(x, diagonal),
        "triu": lambda x, diagonal=0: tl.triu(x, diagonal),
        "bool": lambda x, memory_format=None: tl.cast(x, "bool"),
        "long": lambda x, memory_format=None: tl.cast(x, "int64"),
        "take_along_dim": lambda x, index, dim=None: tl.take_along_dim(x, index, dim),
        "index_add": lambda x, dim, index, source, alpha=1: tl.index_add(x, dim, index, scaled(source, alpha)),
        "index_put": lambda x, items, values, accumulate=False: tl.index_put(x, items, values, accumulate),
        "sort": lambda x, dim=-1, descending=False, stable=False: tl.sort(x, dim, descending),
        "argsort": lambda x, dim=-1, descending=False, stable=False: tl.argsort(x, dim, descending),
        "topk": lambda x, k, dim=-1, largest=True, sorted=True: tl.topk(x, k, dim, largest),
        "kthvalue": lambda x, k, dim=-1, keepdim=False: tl.kthvalue(x, k, dim, keepdim),
        "argwhere": tl.nonzero,
        "fill": lambda x, value: tl.fill_(tl.clone(x), value),
        "zero_": lambda x: tl.zero_(tl.clone(x)),
    }
)


def in_own_dtype(make):
    def adapter(*arguments, dtype=None, device=None, requires_grad=False, layout=None, **keywords):
        own_dtype(dtype)
        return make(*arguments, **keywords)

    return adapter


def arange(*bounds, end=None):
    bounds = (*bounds, end) if end is not None else bounds
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    return tl.arange(start, stop, step)


def randint(*arguments):
    low, high, shape = (0, *arguments)[-3:]
    return Random(tl.randint(low, high, shape), lambda values: (values >= low) & (values < high))


def randint_like(x, *bounds):
    low, high = (0, *bounds)[-2:]
    return Random(tl.randint_like(x, low, high), lambda values: (values >= low) & (values < high))


CREATION = {
    "zeros": tl.zeros,
    "ones": tl.ones,
    "full": tl.full,
    "zeros_like": tl.zeros_like,
    "ones_like": tl.ones_like,
    "full_like": tl.full_like,
    "arange": arange,
    "linspace": tl.linspace,
    "eye": lambda rows, columns=None: tl.eye(rows, rows if columns is None else columns),
    "empty": lambda shape: Random(tl.empty(shape)),
    "empty_like": lambda x: Random(tl.empty_like(x)),
    "randn": lambda shape: Random(tl.randn(shape), torch.isfinite),
    "randn_like": lambda x: Random(tl.randn_like(x), torch.isfinite),
    "rand_like": lambda x: Random(tl.rand_like(x), lambda values: (values >= 0) & (values < 1)),
    "randint": randint,
    "randint_like": randint_like,
    "bernoulli": lambda x: Random(tl.bernoulli(x), lambda values: (values == 0) | (values == 1)),
    "normal": lambda mean, std=1.0: Random(tl.normal(mean, std), torch.isfinite),
}
ADAPTERS.update({name: in_own_dtype(make) for name, make in CREATION.items()})


@adapts()
def multinomial(weights, samples, replacement=False):
    return Random(tl.multinomial(weights, samples, replacement), lambda i: (i >= 0) & (i < weights.shape[-1]))


def number(value):
    """A tensor without axes as a scalar operand."""
    return value.to_torch().item() if isinstance(value, Tensor) else value


@adapts("squeeze", "squeeze.multiple")
def squeeze(x, dim=None):
    axes = [dim] if isinstance(dim, int) else dim
    lacks(axes is None or len(axes) != 1, "`squeeze` of all or several axes")
    return tl.squeeze(x, axes[0])


@adapts()
def narrow(x, dim, start, length):
    return tl.narrow(x, dim, number(start), length)


@adapts()
def roll(x, shifts, dims=()):
    shifts, dims = ([value] if isinstance(value, int) else value for value in (shifts, dims))
    lacks(len(dims) != 1, "`roll` along no or several axes")
    return tl.roll(x, shifts[0], dims[0])


@adapts()
def repeat_interleave(x, repeats, dim=None, output_size=None):
    lacks(dim is None or isinstance(repeats, Tensor), "`repeat_interleave` without an axis, or by a tensor of counts")
    return tl.repeat_interleave(x, repeats, dim)


PAD_MODES = "constant reflect replicate circular"


@adapts("nn.functional.pad.replicate_negative", *(f"nn.functional.pad.{mode}" for mode in PAD_MODES.split()))
def pad(x, amounts, mode="constant", value=0):
    return tl.pad(x, amounts, choice(mode, PAD_MODES), value)


@adapts()
def masked_fill(x, mask, value):
    lacks(isinstance(value, Tensor), "a tensor as the value of `masked_fill`")
    return tl.masked_fill(x, mask, value)


@adapts("__getitem__")
def getitem(x, key):
    items = subscript(key)
    return (tl.subscript_copy if any(isinstance(item, Tensor) for item in items) else tl.subscript_view)(x, items)


def assigned(x, source, dim, item):
    """The `_scatter` functions are PyTorch's names for an assignment to a subscript of a clone."""
    return tl.subscript_assign(tl.clone(x), subscript((slice(None),) * (dim % x.ndim) + (item,)), source)


adapts("select_scatter")(assigned)
adapts("slice_scatter")(lambda x, source, dim, *bounds: assigned(x, source, dim, slice(*bounds)))


@adapts()
def scatter(x, dim, index, source, reduce=None):
    lacks(reduce, "`reduce` of `scatter`, which PyTorch has deprecated for `scatter_reduce`")
    return tl.scatter(x, dim, index, source)


@adapts(*(f"scatter_reduce.{name}" for name in ["sum", "prod", "mean", "amax", "amin"]))
def scatter_reduce(x, dim, index, source, reduce, include_self=True):
    return tl.scatter_reduce(x, dim, index, source, choice(reduce, "sum prod mean amax amin"), include_self)


@adapts()
def nonzero(x, as_tuple=False):
    lacks(as_tuple, "`as_tuple` of `nonzero`")
    return tl.nonzero(x)


def distinct(op):
    def adapter(x, sorted=True, return_inverse=False, return_counts=False, dim=None):
        return [result for result in op(x, return_inverse, return_counts, dim) if result]

    return adapter


adapts("unique")(distinct(tl.unique))
adapts("unique_consecutive")(distinct(tl.unique_consecutive))


@adapts()
def searchsorted(sequence, values, out_int32=False, right=False, side=None, sorter=None):
    lacks(out_int32, "`out_int32`")
    lacks(sorter and not isinstance(values, Tensor), "`sorter` with a number to search for")
    return tl.searchsorted(sequence, values, right or side == "right", sorter)


@adapts()
def bucketize(x, boundaries, out_int32=False, right=False):
    lacks(out_int32, "`out_int32`")
    return tl.bucketize(x, boundaries, right)


@adapts()
def bincount(x, weights=None, minlength=0):
    # PyTorch promotes integer weights, where a program casts them.
    return tl.bincount(x, weights and tl.from_torch(weights.to_torch().double()), minlength)


@adapts()
def quantile(x, q, dim=None, keepdim=False, interpolation="linear"):
    return tl.quantile(x, q, dim, keepdim, choice(interpolation, "linear lower higher midpoint nearest"))


@adapts("nn.functional.one_hot")
def one_hot(index, num_classes=-1):
    lacks(num_classes == -1, "`one_hot` without the number of classes")
    return tl.one_hot(index, num_classes)
