"""The cases for subscripts, writes in place and the scatter family."""

import torch
from record import cases, exact

ROWS = torch.tensor([[2], [-3]])
COLUMNS = torch.tensor([3, 0, -2])
FINITE = ("plain", "single", "empty")
REDUCTIONS = ["sum", "prod", "mean", "amax", "amin"]
CUBE = "3 4 5"


def written(key, operator="="):
    """The function of x, a value and more tensors that gives x after `x[key(*more)] operator value`."""

    def function(x, value, *more):
        x, at = x.clone(), key(*more)
        x[at] = {"=": lambda: value, "+": lambda: x[at] + value, "*": lambda: x[at].clone() * value}[operator]()
        return x

    return function


def fixed(name, function, *specs):
    cases(name, function, *specs, variants=("plain",))


def reading():
    cases("x[:,1:5]", lambda x: x[:, 1:5], "b n m")
    cases("x[...,-1]", lambda x: x[..., -1], "b n m")
    fixed("x[None,1,::2,None,-3:][0,1:]", lambda x: x[None, 1, ::2, None, -3:][0, 1:], CUBE)
    cases("x[mask]", lambda x, mask: x[mask], "b n m", "b n:mask")
    cases("x[...,mask]", lambda x, mask: x[..., mask], "b n m", "m:mask")
    cases("x[:,index]", lambda x, index: x[:, index], "b n m", "2 b:below n")
    fixed("x[rows,columns]", lambda x, r, c: x[r, c], CUBE, ROWS, COLUMNS)
    fixed("x[rows,1:,columns]", lambda x, r, c: x[r, 1:, c], CUBE, ROWS, COLUMNS)
    fixed("x[1,:,columns]", lambda x, c: x[1, :, c], CUBE, COLUMNS)
    fixed("x[None,mask,columns]", lambda x, m, c: x[None, m, c], CUBE, torch.tensor([False, True, False]), COLUMNS)


def writing():
    every = slice(None)
    cases("x[:,0]=y", written(lambda: (every, 0)), "b n m", "m")
    cases("x[...,::2]*=y", written(lambda: (..., slice(None, None, 2)), "*"), "b n m", "b n 1")
    cases("x[mask]=y", written(lambda mask: mask), "b n m", "m", "b n:mask")
    cases("x[mask]+=y", written(lambda mask: mask, "+"), "b n m", "", "b n m:mask")
    fixed("x[rows,columns]=y", written(lambda r, c: (r, c)), CUBE, "1 1 3 5", ROWS, COLUMNS)
    fixed("x[rows,1:,columns]=y", written(lambda r, c: (r, slice(1, None), c)), CUBE, "2 3 3", ROWS, COLUMNS.abs())
    cases("updates", lambda x, y, z: ((x + y) * z - x) / z * 2 + 1, "b n", "n", "b 1", variants=FINITE)

    def recurrence(x, weight):
        states = [x[:, 0]]
        for t in range(1, x.shape[1]):
            states.append(torch.tanh(states[-1] * weight + x[:, t]))
        return torch.stack(states, 1)

    cases("out[:,t]=h", recurrence, "b n m", "m", variants=FINITE)


def scattering():
    distinct = torch.tensor([[4, 0, 2], [1, 2, 3]])
    repeated = torch.tensor([3, 1, 3, -1])
    fixed("scatter", lambda x, i, y: x.scatter(1, i, y), "3 5", distinct, "2 3")
    cases("scatter_number", lambda x, i: x.scatter(1, i, 0.5), "b n m", "b 4 1:below n")
    cases("index_fill", lambda x, i: x.index_fill(1, i, 0.5), "b n m", "4:below n")
    fixed("index_fill_tensor", lambda x, i, y: x.index_fill(1, i, y), "2 5 3", distinct[0], "")
    fixed("index_copy", lambda x, i, y: x.index_copy(1, i, y), "2 5 3", distinct[0], "2 3 3")
    fixed("index_put", lambda x, r, c, y: x.index_put((r, c), y), CUBE, ROWS, COLUMNS, "3 1")
    fixed("index_put_accumulate", lambda x, i, y: x.index_put((i,), y, accumulate=True), "4 3", repeated, "4 3")

    def put(x, mask, y, accumulate):
        return x.index_put((mask,), y, bool(accumulate))

    for accumulate in (0, 1):
        cases("index_put_mask", put, "b n m", "b n:mask", "1 m", accumulate=accumulate)
    cases("take_along_dim", lambda x, i: x.take_along_dim(i, 1), "b n 1", "1 4 m:below n")
    cases("take_along_dim_flat", lambda x, i: x.take_along_dim(i), "b n m", "b 2:below n")
    cases("masked_scatter", lambda x, mask, y: x.masked_scatter(mask, y), "b n", "n:mask", "n b")

    def reduced(x, index, source, reduce, include_self):
        return x.scatter_reduce(1, index, source, REDUCTIONS[reduce], include_self=bool(include_self))

    for reduce in range(len(REDUCTIONS)):
        for include_self in (0, 1):
            settings = {"reduce": reduce, "include_self": include_self}
            specs = ("b n m:unit", "b 4 1:below n", "b 4 1:unit")
            cases("scatter_reduce", reduced, *specs, values_only=["nonfinite"], **settings)
            # Ties, and products with one zero and with two.
            index = torch.tensor([[0, 0, 1, 1, 2, 2, 3]])
            exact("scatter_reduce", reduced, [[3, 0.5, 4, 0, 1]], index, [[2, 2, 0, 1.5, 0, 0, -1]], **settings)


def write():
    reading()
    writing()
    scattering()
