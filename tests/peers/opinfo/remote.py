"""tensorlab's ops as Python functions, which the driver runs. driver/main.cpp describes the messages."""

import math
import struct
import subprocess

import torch

DTYPES = {
    "double": torch.float64,
    "float": torch.float32,
    "int64": torch.int64,
    "bool": torch.bool,
    "complex<double>": torch.complex128,
    "complex<float>": torch.complex64,
}
TO_END = 2**63 - 1


class Refused(Exception):
    """tensorlab threw an error."""


class Lacks(Exception):
    """tensorlab has no way to ask for this."""


class NotForDtype(Exception):
    """The driver has no such op for this dtype."""


class Tensor:
    """A tensor in the driver. Its operators are those that adapters and OpInfo's output_process_fn_grad use."""

    def __init__(self, handle, dtype, shape):
        self.handle, self.dtype, self.shape, self.ndim = handle, DTYPES[dtype], tuple(shape), len(shape)

    def __getitem__(self, items):
        return tl.subscript_view(self, subscript(items))

    def __matmul__(self, other):
        return tl.matmul(self, other)

    def abs(self):
        return tl.abs(self)

    __abs__ = abs

    def is_complex(self):
        return self.dtype.is_complex

    def to_torch(self):
        data = bytearray(tl.download(self))
        values = torch.frombuffer(data, dtype=self.dtype) if data else torch.empty(0, dtype=self.dtype)
        return values.reshape(self.shape)


def subscript(items):
    def spelled(item):
        if isinstance(item, slice):
            return [item.start or 0, TO_END if item.stop is None else item.stop, item.step or 1]
        if isinstance(item, list):
            return tl.from_torch(torch.tensor(item))
        return "..." if item is Ellipsis else item

    return [spelled(item) for item in (items if isinstance(items, tuple) else (items,))]


def encoded(value):
    if value is None:
        return b"x"
    if isinstance(value, int):
        return struct.pack("=cq", b"i", value)
    if isinstance(value, float):
        return struct.pack("=cd", b"d", value)
    if isinstance(value, Tensor):
        return struct.pack("=cq", b"t", value.handle)
    if isinstance(value, str | bytes):
        data = value.encode() if isinstance(value, str) else value
        return struct.pack("=cq", b"s", len(data)) + data
    if isinstance(value, list | tuple):
        return struct.pack("=cq", b"l", len(value)) + b"".join(map(encoded, value))
    raise Lacks("the driver takes no complex number" if isinstance(value, complex) else "operands of different dtypes")


class Driver:
    """`tl.name(arguments)` runs the op for the dtype of the first argument, or else for `tl.dtype`."""

    def start(self, program):
        self.process = subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.process.stdin and self.process.stdout
        self.calls, self.answers = self.process.stdin, self.process.stdout
        device, tables = self.read()
        self.device = device.decode()
        self.dtypes = [DTYPES[dtype.decode()] for dtype, _ in tables]
        self.ops = {
            (self.dtypes[table], name.decode()): (table, op)
            for table, (_, names) in enumerate(tables)
            for op, name in enumerate(names)
        }
        self.dtype = self.dtypes[0]
        self.called = set()

    def stop(self):
        self.calls.close()
        if self.process.wait() != 0:
            raise RuntimeError(f"the driver ended with status {self.process.returncode}")

    def read(self, kind=None):
        kind = kind or self.answers.read(1)
        if not kind:
            raise RuntimeError(f"the driver died with status {self.process.wait()}")
        if kind == b"x":
            return None
        (word,) = struct.unpack("=q", self.answers.read(8))
        if kind == b"s":
            return self.answers.read(word)
        if kind == b"l":
            return tuple(self.read() for _ in range(word))
        return Tensor(word, self.read(b"s").decode(), self.read(b"l")) if kind == b"t" else word

    def ask(self, *call):
        self.calls.write(encoded(call))
        self.calls.flush()
        result, error, lacking = self.read()
        if lacking is not None:
            raise Lacks(lacking.decode())
        if error is not None:
            raise Refused(error.decode())
        return result

    def free_tensors(self):
        self.ask()

    def call(self, dtype, name, *arguments):
        if (dtype, name) not in self.ops:
            raise NotForDtype(name)
        self.called.add(name)
        return self.ask(*self.ops[dtype, name], arguments)

    def __getattr__(self, name):
        def op(*arguments):
            dtype = arguments[0].dtype if isinstance(arguments[0], Tensor) else self.dtype
            return self.call(dtype, name, *arguments)

        return op

    def from_torch(self, x):
        """A copy with the same strides."""
        x = x.detach().resolve_conj().resolve_neg()
        span = 1 + sum((size - 1) * stride for size, stride in zip(x.shape, x.stride(), strict=True))
        data = x.as_strided([span], [1]).numpy().tobytes() if math.prod(x.shape) else b""
        return self.call(x.dtype, "upload", data, x.shape, x.stride())


tl = Driver()
