"""What the adapters share. An adapter has the signature of a PyTorch function, and calls tensorlab's.

It may translate spelling and layout: channels last, keyword names, a missing batch axis, a scalar operand, `alpha=`.
It never computes the op from other ops. Where tensorlab has no such option, it raises Lacks.
"""

from collections.abc import Callable
from dataclasses import dataclass

from remote import Lacks, Tensor, tl

ADAPTERS = {}  # by the full name of the OpInfo


@dataclass
class Random:
    """A result whose values cannot be compared. `is_in_range` gets them as a torch.Tensor."""

    result: Tensor
    is_in_range: Callable = lambda values: True


@dataclass
class Partial:
    """The first of PyTorch's results, where tensorlab lacks the others."""

    result: Tensor
    lacking: str


def adapts(*names):
    """Registers a function for the OpInfos of these names, or else for that of its own."""

    def register(function):
        ADAPTERS.update(dict.fromkeys(names or [function.__name__], function))
        return function

    return register


def same_spelling(names, prefix=""):
    """For the ops that take the same positional arguments."""
    for name in names.split():
        ADAPTERS[prefix + name] = getattr(tl, name)


def lacks(is_asked_for, what):
    if is_asked_for:
        raise Lacks(what)


def own_dtype(dtype):
    lacks(dtype not in (None, tl.dtype), "`dtype=` for a result of another dtype")


def scaled(x, alpha):
    return x if alpha == 1 else tl.mul(x, alpha) if isinstance(x, Tensor) else x * alpha


def choice(value, names):
    """The enumerator at the place of `value` among `names`."""
    return names.split().index(value)
