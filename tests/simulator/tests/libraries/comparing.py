"""What the comparisons with PyTorch share."""

import ctypes as C

import torch
from ffi import BFLOAT, DOUBLE, FLOAT, HALF, NCHW, R_16BF, R_16F, R_32F, R_64F, call, create, f32, malloc, tensor

torch.manual_seed(0)
torch.set_num_threads(1)
f16, bf16, fp32, f64 = torch.float16, torch.bfloat16, torch.float32, torch.float64
CUDNN = {fp32: FLOAT, f64: DOUBLE, f16: HALF, bf16: BFLOAT}
CUDA = {fp32: R_32F, f64: R_64F, f16: R_16F, bf16: R_16BF}
TOLERANCE = {f64: 1e-12, fp32: 3e-6, f16: 2e-3, bf16: 2e-2, torch.complex64: 3e-6, torch.complex128: 1e-12}
blas, dnn = create("cublasCreate_v2"), create("cudnnCreate")


class Device:
    """A copy of a tensor in device memory, with the same strides."""

    def __init__(self, host):
        self.host = host.detach().clone()
        self.bytes = host.numel() * host.element_size()
        self.address = malloc(self.bytes)
        self._as_parameter_ = C.c_void_p(self.address)
        call("cudaMemcpy", self, self.host.data_ptr(), self.bytes, 1)

    def get(self):
        call("cudaMemcpy", self.host.data_ptr(), self, self.bytes, 2)
        return self.host.clone()

    def described(self):
        return tensor(CUDNN[self.host.dtype], self.host.shape, self.host.stride()), self


def nans(like):
    return Device(torch.full_like(like, float("nan")))


def rand(dtype, *shape, layout=NCHW):
    if layout == NCHW:
        return torch.randn(shape).to(dtype)
    return torch.randn(shape[0], *shape[2:], shape[1]).to(dtype).permute(0, 3, 1, 2)


def leaf(values):
    return values.double().clone().requires_grad_()


def scalar(dtype, value):
    return C.byref(C.c_double(value)) if dtype == f64 else f32(value)


def error(got, want):
    assert got.shape == want.shape, (got.shape, want.shape)
    return ((got - want.detach()).abs().max() / want.detach().abs().max()).item()


def close(got, want, tolerance=None):
    got = got.get() if isinstance(got, Device) else got
    assert error(got, want) <= (tolerance or TOLERANCE[got.dtype]), f"relative error {error(got, want)} in {got.dtype}"
