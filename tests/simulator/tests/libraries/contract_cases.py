"""What the cases of contracts.py share."""

import ctypes as C

from ffi import call, create

CASES: dict[str, tuple] = {}


def case(dies=None, ranks=1, **environment):
    """`dies` is part of the message with which cudasim must end the first rank."""
    return lambda function: CASES.setdefault(function.__name__, (function, dies, ranks, environment))


def sync():
    call("cudaDeviceSynchronize")


def stream():
    return create("cudaStreamCreate")


def captured(on, body):
    call("cudaStreamBeginCapture", on, 0)
    body()
    graph = C.c_void_p()
    call("cudaStreamEndCapture", on, C.byref(graph))
    return create("cudaGraphInstantiate", graph, 0)
