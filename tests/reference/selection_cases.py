"""The cases for medians, quantiles, distinct elements, counting and searching."""

import math

import torch
from record import cases, exact

FINITE = ("plain", "single", "empty")
INTERPOLATIONS = ["linear", "lower", "higher", "midpoint", "nearest"]
NAN = math.nan


def medians():
    ties = [[2.0, 1.0, 2.0, 2.0, 0.0, 3.0], [1.0, NAN, 4.0, NAN, 1.0, 1.0], [NAN] * 6]
    for name in ("median", "nanmedian"):
        function = getattr(torch, name)
        cases(f"{name}_of_all", function, "b n m")
        exact(f"{name}_of_all", function, ties[0])
        exact(f"{name}_of_all", function, ties[1])
        for axis, keepdim in ((1, 0), (-1, 1)):
            cases(
                name, lambda x, axis, keep, f=function: f(x, axis, bool(keep)).values, "b n 4", axis=axis, keep=keepdim
            )
        exact(f"{name}_indices", lambda x, f=function: f(x, 1).indices, ties[:2])
        exact(
            name,
            lambda x, axis, keep, f=function: f(x, axis, bool(keep)).values,
            ties,
            axis=1,
            keep=0,
            values_only=True,
        )
    for k in (1, 3, 4):
        cases("kthvalue", lambda x, k: x.kthvalue(k, 1).values, "b 4 m", k=k)
    cases("kthvalue_indices", lambda x: x.kthvalue(2, keepdim=True).indices, "b n 4")


def quantiles():
    def quantile(x, q, mode):
        return x.quantile(q, 1, interpolation=INTERPOLATIONS[mode])

    for mode in range(len(INTERPOLATIONS)):
        for q in (0.375, 0.625):
            cases("quantile", quantile, "b n m", variants=["plain", "single"], q=q, mode=mode)
        exact("quantile", quantile, [[1.0, NAN, 0.0], [3.0, 1.0, 2.0]], values_only=True, q=0.25, mode=mode)
    for keep in (0, 1):
        settings = {"variants": ["plain"], "keep": keep}
        cases("quantile_of_all", lambda x, keep: x.quantile(0.25, keepdim=bool(keep)), "b n", **settings)
        for shares in ("3:share", ":share"):
            cases("quantiles", lambda x, q, keep: x.quantile(q, 1, bool(keep)), "b n m", shares, **settings)
            cases("quantiles_of_all", lambda x, q, keep: x.quantile(q, keepdim=bool(keep)), "b n", shares, **settings)


def distinct():
    for name in ("unique", "unique_consecutive"):

        def part(x, which, axis, name=name):
            found = getattr(torch, name)(x.double(), return_inverse=True, return_counts=True, dim=(axis or [None])[0])
            return found[which]

        for which in range(3):
            cases(name, part, "b n:below 4", variants=FINITE, which=which, axis=[])
            for shape, axis in (("12 3", 0), ("2 12 1", 1), ("2 9", -1), ("9", 0)):
                cases(name, part, f"{shape}:below 2", variants=["plain"], which=which, axis=[axis])
            exact(name, part, [1.0, 1.0, NAN, 0.0, -0.0, math.inf], values_only=True, which=which, axis=[])
    for shape in ("n", "b n", "b m n"):
        cases("nonzero", torch.nonzero, f"{shape}:below 2", variants=FINITE)
    exact("nonzero", torch.nonzero, [0.0, -0.0, NAN, 0.5])
    exact("nonzero", torch.nonzero, 2.0)
    exact("nonzero", torch.nonzero, 0.0)


def counts():
    for minlength in (0, 9):
        cases("bincount", torch.bincount, "b:below 7", variants=FINITE, minlength=minlength)
        cases("bincount", torch.bincount, "20:below 7", variants=["plain"], minlength=minlength)
        settings = {"variants": ["plain"], "values_only": ["plain"], "minlength": minlength}
        cases("weighted_bincount", torch.bincount, "12:below 5", "12", **settings)
    edges = [-2.0, 0.0, 0.0, 1.0, 3.0]
    wanted = [[-3.0, -2.0, 0.0, 0.5], [3.0, 4.0, math.inf, NAN]]
    for right in (0, 1):
        exact(
            "bucketize",
            lambda x, edges, right: torch.bucketize(x, edges, right=bool(right)),
            wanted,
            edges,
            right=right,
        )
        exact("searchsorted_number", lambda x, right: torch.searchsorted(x, 0.0, right=bool(right)), edges, right=right)
    cases(
        "searchsorted_sorter", lambda x, y: torch.searchsorted(x, y, sorter=x.argsort()), "b n", "b m", variants=FINITE
    )


def write():
    medians()
    quantiles()
    distinct()
    counts()
