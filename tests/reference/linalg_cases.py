"""The cases for linear algebra. Vectors are squared or multiplied in pairs, since their signs are arbitrary."""

import math

import torch
from record import cases, exact
from torch import linalg

FINITE = ("plain", "single", "empty")
PLAIN = ("plain",)
RECTANGLES = ("b m m", "b 4 m", "2 3", "2 1 m 2")
SINGULAR = [
    [[1.0, 2.0, 3.0], [2.0, 4.0, 6.0], [1.0, 0.0, 1.0]],
    [[1.0, 2.0, 4.0], [2.0, 4.0, 8.0], [0.5, 1.0, 2.0]],
    [[0.0, 2.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 3.0]],
]


def regular(a):
    """Far from singular, and with pivots off the diagonal."""
    return a / 4 + 4 * torch.eye(a.shape[-2], a.shape[-1], dtype=a.dtype).flip(0)


def definite(a):
    return (a + a.mT) / 8 + 4 * torch.eye(a.shape[-1], dtype=a.dtype)


def solvers():
    def solve(a, b, left):
        return linalg.solve(regular(a), b, left=bool(left))

    for a, b in (("b m m", "b m 2"), ("m m", "b m 2"), ("b 1 m m", "2 m 1"), ("b m m", "m"), ("b m m", "b m")):
        cases("solve", solve, a, b, variants=FINITE, left=1)
    cases("solve", solve, "b m m", "4 m", variants=PLAIN, left=0)
    cases("solve", solve, "0 0", "0 2", variants=PLAIN, left=1)

    def solve_triangular(a, b, upper, left, unit):
        shifted = a / 4 + 4 * torch.eye(a.shape[-1], dtype=a.dtype)
        return linalg.solve_triangular(shifted, b, upper=bool(upper), left=bool(left), unitriangular=bool(unit))

    for upper, left, unit in ((0, 1, 0), (1, 1, 1), (1, 0, 0), (0, 0, 1)):
        cases("solve_triangular", solve_triangular, "m m", "b m m", variants=PLAIN, upper=upper, left=left, unit=unit)
    cases("solve_triangular", solve_triangular, "b m m", "m 2", variants=FINITE, upper=1, left=1, unit=0)
    for spec in ("b m m", "0 0"):
        cases("inv", lambda a: linalg.inv(regular(a)), spec, variants=FINITE)
        cases("det", lambda a: linalg.det(regular(a)), spec, variants=FINITE)
        cases("logabsdet", lambda a: linalg.slogdet(regular(a)).logabsdet, spec, variants=FINITE)
    cases("det_sign", lambda a: linalg.slogdet(a).sign.detach(), "8 m m", variants=PLAIN)
    exact("det_sign", lambda a: linalg.slogdet(a).sign.detach(), SINGULAR)
    for upper in (0, 1):

        def cholesky(a, upper):
            return linalg.cholesky(definite(a), upper=bool(upper))

        cases("cholesky", cholesky, "b m m", variants=FINITE, upper=upper)


def decompositions():
    def qr(a, mode, part):
        return linalg.qr(regular(a), ("reduced", "complete")[mode])[part]

    def svd(a, full, part):
        return linalg.svd(a, bool(full))[part].square()

    def polar(a):
        u, _, vh = linalg.svd(a, False)
        return u @ vh

    for spec in RECTANGLES:
        for part in (0, 1):
            cases("qr", qr, spec, variants=PLAIN, mode=0, part=part)
        for part in (0, 1, 2):
            cases("svd", svd, spec, variants=PLAIN, full=0, part=part)
        cases("polar", polar, spec, variants=PLAIN)
        cases("svdvals", linalg.svdvals, spec, variants=FINITE)
        cases("pinv", lambda a: linalg.pinv(regular(a)), spec, variants=FINITE)
    for spec in ("b 4 2", "2 0", "0 2"):
        for part in (0, 1):
            cases("qr", qr, spec, variants=PLAIN, values_only=PLAIN, mode=1, part=part)
    for spec in ("3 2", "2 3"):
        for part in (0, 1, 2):
            cases("svd", svd, spec, variants=PLAIN, values_only=PLAIN, full=1, part=part)
    for part in (0, 1):
        cases("eigh", lambda a, part: linalg.eigh(a + a.mT)[part].square(), "b 4 4", variants=FINITE, part=part)
    for upper in (0, 1):
        exact("eigvalsh", lambda a, upper: linalg.eigvalsh(a, "LU"[upper]), SINGULAR[0], upper=upper)
    for a, b in (("b 4 m", "b 4 2"), ("2 3", "2")):
        cases("lstsq", lambda a, b: linalg.lstsq(regular(a), b, driver="gelsd").solution, a, b, variants=PLAIN)
    exact("singular_pinv", linalg.pinv, SINGULAR)
    exact("matrix_rank", linalg.matrix_rank, SINGULAR)
    for order in (1, -1, 2, -2, math.inf, -math.inf):
        cases("matrix_norm", lambda a, order: linalg.matrix_norm(a, order), "b n m", variants=PLAIN, order=order)
    cases("frobenius_norm", linalg.matrix_norm, "b n m", variants=FINITE)
    cases("nuclear_norm", lambda a: linalg.matrix_norm(a, "nuc"), "b n m", variants=FINITE)


def write():
    solvers()
    decompositions()
