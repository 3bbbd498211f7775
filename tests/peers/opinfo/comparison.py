"""Runs one sample in PyTorch and in tensorlab, and compares values, gradients and second derivatives."""

import re
from dataclasses import dataclass

import torch
from adapters import Partial, Random
from remote import Lacks, Refused, Tensor, tl
from torch.utils._pytree import tree_leaves, tree_map_only

# An element may be off by this much, plus this share of PyTorch's value.
TOLERANCES = {torch.float64: 1e-10, torch.complex128: 1e-10, torch.float32: 5e-5, torch.complex64: 5e-5}
# The signs of their vectors are arbitrary, so OpInfo's output_process_fn_grad also picks the values to compare.
NOT_UNIQUE = {"linalg.svd", "linalg.eigh"}


@dataclass
class Outcome:
    kind: str
    reason: str = ""
    has_gradients: bool = False
    second_derivatives: str = ""
    values: tuple = ()


class Differs(Exception):
    """Its arguments are a message and, if values differ, ours, PyTorch's and the mask of those that do."""


def check_shape(what, ours, theirs):
    if (tuple(ours.shape), ours.dtype) != (tuple(theirs.shape), theirs.dtype):
        raise Differs(f"{what}: {ours.dtype} {list(ours.shape)}, but PyTorch has {theirs.dtype} {list(theirs.shape)}")


def check_close(what, ours, theirs):
    """None is a gradient that does not exist, and so counts as zeros."""
    if not isinstance(ours, Tensor) and not isinstance(theirs, torch.Tensor):
        if ours != theirs:
            raise Differs(f"{what}: {ours}, but PyTorch has {theirs}")
        return
    ours = torch.zeros_like(theirs) if ours is None else ours.to_torch()
    theirs = torch.zeros_like(ours) if theirs is None else theirs.detach()
    check_shape(what, ours, theirs)
    tolerance = TOLERANCES.get(theirs.dtype)
    wrong = ~torch.isclose(ours, theirs, tolerance, tolerance, equal_nan=True) if tolerance else ours != theirs
    if wrong.any():
        place = tuple(wrong.nonzero()[0].tolist())
        message = f"{what}: {ours[place].item()} at {list(place)}, but PyTorch has {theirs[place].item()}"
        raise Differs(message, ours, theirs, wrong)


def pairs(what, ours, theirs):
    if len(ours) != len(theirs):
        raise Differs(f"{len(ours)} {what}s, but PyTorch has {len(theirs)}")
    return [(f"{what} {i}", *pair) for i, pair in enumerate(zip(ours, theirs, strict=True))]


class Operands:
    """The sample's arguments for both sides. A leaf is real: that of a complex operand is its view as pairs."""

    def __init__(self, sample):
        self.leaves, self.constants = [], []
        copies: dict[int, Tensor] = {}
        self.theirs = tree_map_only(
            torch.Tensor, lambda x: self.add(x, copies), ((sample.input, *sample.args), sample.kwargs)
        )
        self.ours = tree_map_only(torch.Tensor, lambda x: copies[id(x)], self.theirs)

    def add(self, x, copies):
        theirs = x.detach().resolve_conj()
        if x.requires_grad and x.dtype in tl.dtypes:
            theirs = (torch.view_as_real(theirs) if x.is_complex() else theirs).requires_grad_()
            ours = tl.requires_grad_(tl.from_torch(theirs))
            self.leaves.append((ours, theirs))
            if x.is_complex():
                ours, theirs = tl.view_as_complex(ours), torch.view_as_complex(theirs)
        elif x.dtype in tl.dtypes:
            ours = tl.from_torch(theirs)
            self.constants.append((ours, theirs))
        else:
            # The driver has one dtype for indices. It cannot be sent any other tensor.
            ours = theirs if x.is_floating_point() or x.is_complex() else tl.from_torch(theirs.long())
        copies[id(theirs)] = ours
        return theirs


class Derivative:
    """The gradient of random multiples of the outputs that have one. Each argument is a list of (ours, theirs)."""

    def __init__(self, outputs, leaves):
        self.leaves, self.outputs, self.seeds = leaves, [], []
        for ours, theirs in outputs:
            if isinstance(theirs, torch.Tensor) and theirs.requires_grad:
                is_complex = theirs.is_complex()
                real = torch.view_as_real(theirs.resolve_conj()) if is_complex else theirs
                seed = torch.randn(real.shape, dtype=real.dtype, requires_grad=True)
                self.outputs.append((tl.view_as_real(ours) if is_complex else ours, real))
                self.seeds.append((tl.requires_grad_(tl.from_torch(seed)), seed))

    def theirs(self, create_graph=False):
        outputs, leaves, seeds = ([x for _, x in side] for side in (self.outputs, self.leaves, self.seeds))
        return torch.autograd.grad(outputs, leaves, seeds, True, create_graph, allow_unused=True)

    def ours(self, create_graph=False):
        kept = [i for i, (x, _) in enumerate(self.outputs) if x and tl.requires_grad(x)]
        if not kept:
            return [None] * len(self.leaves)
        outputs, seeds = ([side[i][0] for i in kept] for side in (self.outputs, self.seeds))
        return tl.call(outputs[0].dtype, "grad", outputs, [x for x, _ in self.leaves], seeds, create_graph)


def check_all(what, ours, theirs):
    for pair in pairs(what, ours, theirs):
        check_close(*pair)


def unless_missing(differentiate):
    """None where PyTorch has no such derivative."""
    try:
        return differentiate()
    except RuntimeError as error:
        if "not implemented" not in str(error):
            raise
        return None


def check_second_derivatives(first):
    """Differentiates the gradients for the leaves and for the seeds, as gradgradcheck does."""
    try:
        ours = first.ours(create_graph=True)
    except Refused as error:
        missing = re.match(r"grad: (\S+) has no second derivative", str(error))
        if not missing:
            raise
        return f"tensorlab has none for {missing[1]}"
    theirs = first.theirs(create_graph=True)
    check_all("recorded gradient", ours, theirs)
    second = Derivative(list(zip(ours, theirs, strict=True)), first.leaves + first.seeds)
    expected = unless_missing(second.theirs) if second.outputs else [None] * len(second.leaves)
    if expected is None:
        return "PyTorch has none"
    check_all("second derivative", second.ours(), expected)
    return "agree"


def compared(op, adapter, sample):
    operands = Operands(sample)
    ours = adapter(*operands.ours[0], **operands.ours[1])
    theirs = op(*operands.theirs[0], **operands.theirs[1])
    if isinstance(ours, Random):
        check_shape("result 0", ours.result, theirs)
        if not torch.as_tensor(ours.is_in_range(ours.result.to_torch())).all():
            raise Differs("result 0: out of range")
        return Outcome("random")

    outcome = Outcome("agrees")
    if isinstance(ours, Partial):
        outcome, ours, theirs = Outcome("partial", ours.lacking), ours.result, theirs[0]
    if op.name in NOT_UNIQUE:
        for pair in pairs("result", ours, theirs):
            check_shape(*pair)
        ours, theirs = sample.output_process_fn_grad(ours), sample.output_process_fn_grad(theirs)
    ours, theirs = tree_leaves(ours), tree_leaves(theirs)
    check_all("result", ours, theirs)
    for i, pair in enumerate(operands.constants):
        check_close(f"operand {i} after the call", *pair)

    first = Derivative(list(zip(ours, theirs, strict=True)), operands.leaves)
    expected = unless_missing(first.theirs) if first.outputs and first.leaves else None
    if expected is not None:
        check_all("gradient", first.ours(), expected)
        outcome.has_gradients = True
        # Rounding dominates those in float32.
        if first.leaves[0][1].dtype == torch.float64:
            outcome.second_derivatives = check_second_derivatives(first)
    return outcome


def compare(op, adapter, sample):
    try:
        return compared(op, adapter, sample)
    except Differs as error:
        return Outcome("differs", error.args[0], values=error.args[1:])
    except Refused as error:
        return Outcome("refused", str(error))
    except Lacks as error:
        return Outcome("lacks", str(error))
    finally:
        tl.free_tensors()
