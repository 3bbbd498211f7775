"""The cases for einsum, norms, distances, remainders, diagonals and their neighbours."""

import math

import torch
from record import SIZES, cases, exact
from torch.nn import functional

FINITE = ("plain", "single", "empty")
PLAIN = ("plain",)
TIES = [[0.0, 0.0, 0.0], [2.0, -2.0, 0.0], [0.5, -0.5, 1.0]]
# The tests read each equation from the codes of its letters.
EQUATIONS = [
    ("ij,jk->ik", "b n:unit", "n m:unit"),
    ("ij,jk->ki", "b n:unit", "n m:unit"),
    ("bqhd,bkhd->bhqk", "b n 2 m:unit", "b 4 2 m:unit"),
    ("bi,bi->b", "b n:unit", "b n:unit"),
    ("i,j", "b", "n"),
    ("aB", "b n"),
    ("iji->j", "m b m"),
    ("ii", "b b"),
    ("iii,i->i", "b b b", "b"),
    ("...ij, ...jk", "b 1 2 m:unit", "n m 2:unit"),
    ("i...,...i->...", "m b 2:unit", "1 m:unit"),
    ("i...->i", "b n 2:unit"),
    ("ij,jk->k", "b 1:unit", "n m:unit"),
    (",i->i", "", "b"),
    ("bn,anm,bm->ba", "b n:unit", "2 n m:unit", "b m:unit"),
    ("ij,ij,ij,j->", "b m:share", "b m:share", "b m:share", "m:share"),
    ("ab,cd,ef,bc,de,fg,g", "b 2:share", "m 2:share", "2 m:share", "2 m:share", "2 2:share", "m 2:share", "2:share"),
]


def products():
    def einsum(*operands, equation, count):
        return torch.einsum(bytes(equation).decode(), *operands[:count])

    for equation, *specs in EQUATIONS:
        cases("einsum", einsum, *specs, variants=FINITE, equation=list(equation.encode()), count=len(specs))
    cases("dot", torch.dot, "b:unit", "b:unit")
    cases("outer", torch.outer, "b", "n")
    cases("mm", torch.mm, "b n:unit", "n m:unit", variants=FINITE)
    cases("bmm", torch.bmm, "b n m:unit", "b m 2:unit", variants=FINITE)
    for count, second in enumerate(["2", "m 2", "n m 2"]):
        cases("tensordot", lambda a, b, n: torch.tensordot(a, b, n), "b n m:unit", second, variants=FINITE, n=count)
    for first in ("m 2 b:unit", "1 2 b:unit"):
        cases("tensordot_axes", lambda a, b: torch.tensordot(a, b, ([-1, 0], [0, 2])), first, "b n m", variants=FINITE)


def norms():
    def norm(x, p, axes, keepdim):
        return torch.linalg.vector_norm(x, p, axes, bool(keepdim))

    for p in (0, 1, 2, 3, 0.5, 1.5, -1, math.inf, -math.inf):
        cases("norm", norm, "b n", values_only=["nonfinite"], p=p, axes=[1], keepdim=0)
        cases("norm", norm, "b m 2", variants=PLAIN, p=p, axes=[0, -1], keepdim=1)
        exact("norm", norm, TIES, p=p, axes=[1], keepdim=0)
    cases("norm_of_all", torch.norm, "b n", values_only=["nonfinite"])
    for p, axis, spec in ((2, -1, "b 4"), (1, 1, "b 3 m")):
        cases("normalize", lambda x, p, axis: functional.normalize(x, p, axis), spec, variants=FINITE, p=p, axis=axis)

    def cosine(a, b):
        return torch.cosine_similarity(a, b, -1)

    for first, second in (("b 4", "b 4"), ("b 1 4", "n 4")):
        cases("cosine_similarity", cosine, first, second, variants=FINITE)
    # The gradient of a vector with one free element is 0, but for roundings.
    cases("cosine_similarity", cosine, "b n", "1", values_only=list(SIZES))
    for axes in ([0], [1]):
        cases("count_nonzero", lambda x, axes: torch.count_nonzero(x.relu(), axes), "b n", axes=axes)


def distances():
    def cdist(a, b, p):
        return torch.cdist(a, b, p, compute_mode="donot_use_mm_for_euclid_dist")

    for p in (0, 1, 2, 3, 0.5):
        cases("cdist", cdist, "b n 2", "m 2", variants=FINITE, p=p)
    for p in (0, 1, 2, 1.5, math.inf):
        exact("cdist", cdist, TIES, [[0.0, 0.0, 0.0], [2.0, 1.0, -4.0]], p=p)
    cases("cdist", cdist, "2 1 b 3", "m n 3", variants=PLAIN, p=2)
    cases("cdist", cdist, "b 1 m", "b n m", values_only=["nonfinite"], p=2)
    cases("cdist", cdist, "2 9 16", "2 8 16", variants=PLAIN, p=2)


def prods():
    def prod(x, axis, keepdim):
        return torch.prod(x, axis, bool(keepdim))

    for axis in (0, 1):
        cases("prod", prod, "b n", values_only=["nonfinite"], axis=axis, keepdim=axis)
        exact("prod", prod, TIES, axis=axis, keepdim=0)
    cases("prod_of_all", torch.prod, "b m", values_only=["nonfinite"])


def elementwise():
    tops = [5.5, -5.5, 5.5, -5.5, 6.0, -6.0, 0.0, 1.0, 1.0, -1.0, math.inf, math.nan, 1024.0]
    bottoms = [2.0, 2.0, -2.0, -2.0, 3.0, 3.0, -3.0, 0.0, math.inf, math.inf, 2.0, 2.0, 0.375]
    functions = {
        "remainder": torch.remainder,
        "fmod": torch.fmod,
        "floor_divide": lambda a, b: torch.div(a, b, rounding_mode="floor"),
    }
    for name, function in functions.items():
        exact(name, function, tops, bottoms, values_only=True)
        exact(name, function, [[5.5, -5.5, 0.75], [7.25, -0.5, 3.0]], [2.0, -1.25, 0.625])
        cases(f"{name}_scalar", lambda x, function=function: function(x, -0.75), "b n", values_only=["nonfinite"])
    cases("scalar_remainder", lambda x: torch.remainder(torch.tensor(5.0).double(), x), "b n", variants=FINITE[1:])
    cases("nan_to_num", lambda x: torch.nan_to_num(x, 0.5, 7, -9), "b n")
    near = [1.0, 1.0, 2.0, math.inf, math.inf, math.nan, 0.0, 3.0]
    far = [1.0, 2.0, 1.0, math.inf, -math.inf, math.nan, 0.25, math.inf]
    for rtol, atol, nan in ((0, 0, 0), (0.5, 0, 0), (0, 0.25, 1)):
        settings = {"rtol": rtol, "atol": atol, "nan": nan}
        exact(
            "isclose", lambda a, b, rtol, atol, nan: torch.isclose(a, b, rtol, atol, bool(nan)), near, far, **settings
        )
    cases("lerp", torch.lerp, "b n", "n", "b 1:share", variants=FINITE)
    for weight in (0.25, 1.5):
        cases("lerp_scalar", torch.lerp, "b n", "n", variants=FINITE, weight=weight)
    for n, axis in ((1, -1), (2, 1), (3, 0)):
        cases("diff", lambda x, n, axis: torch.diff(x, n, axis), "b n", n=n, axis=axis)


def views():
    for offset in (0, 1, -2, 9):
        settings = {"offset": offset}
        cases("diagonal", lambda x, offset: x.diagonal(offset, -1, 0), "m b n", variants=FINITE, **settings)
    for offset in (0, -1):
        settings = {"offset": offset}
        cases("diag_embed", lambda x, offset: x.diag_embed(offset, 2, 0), "b m", **settings)
        for spec in ("b", "b n"):
            cases("diag", lambda x, offset: x.diag(offset), spec, **settings)
    cases("trace", torch.trace, "b n", variants=("plain", "single", "nonfinite"))
    for axis, size, step in ((1, 3, 1), (1, 5, 2), (1, 2, 2), (1, 2, 4), (-2, 8, 3), (2, 1, 1), (1, 0, 2)):
        settings = {"axis": axis, "size": size, "step": step}
        cases(
            "windows", lambda x, axis, size, step: x.unfold(axis, size, step), "b 8 2", variants=FINITE[::2], **settings
        )
    cases("window_views", lambda x: x[:, 1:].unfold(1, 3, 1).transpose(0, 2)[1:].diagonal(1), "2 7", variants=PLAIN)
    cases("movedim", lambda x: x.movedim((0, -1), (2, 0)), "b 2 m 4", variants=FINITE)
    cases("narrow", lambda x: x.narrow(1, -3, 2), "b 4")
    cases("unflatten", lambda x: x.unflatten(1, (-1, 2)), "b 6 2", variants=FINITE)
    cases("tile", lambda x: x.tile((2,)), "b m")
    for xy in (0, 1):

        def grids(a, b, c, xy):
            return torch.stack(torch.meshgrid(a, b, c, indexing="xy" if xy else "ij"))

        cases("meshgrid", grids, "b", "m", "2", variants=FINITE, xy=xy)


def write():
    for topic in (products, norms, distances, prods, elementwise, views):
        topic()
