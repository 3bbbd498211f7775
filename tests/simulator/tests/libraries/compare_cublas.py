"""cuBLAS against PyTorch."""

import ctypes as C
import itertools

import torch
from comparing import CUDA, Device, bf16, blas, close, error, f16, f64, fp32, nans, rand, scalar
from ffi import COMPUTE_32F, COMPUTE_64F, R_32F, call, f32, upload


def check_conversions():
    """Every half and bfloat16 value, and floats on and around the ties between them."""
    for dtype in (f16, bf16):
        every = torch.arange(-32768, 32768, dtype=torch.int16).view(dtype)
        every = every[every.isfinite()]
        wide = nans(every.float())
        call(
            "cublasGemmEx",
            blas,
            0,
            0,
            len(every),
            1,
            1,
            f32(1),
            Device(every),
            CUDA[dtype],
            len(every),
            Device(torch.ones(1, dtype=dtype)),
            CUDA[dtype],
            1,
            f32(0),
            wide,
            R_32F,
            len(every),
            COMPUTE_32F,
            -1,
        )
        assert torch.equal(wide.get(), every.float())
        for factor in (1.5, 1.4999, 1.0004883, 0.3):
            scaled = Device(every)
            call(
                "cublasGemmEx",
                blas,
                0,
                0,
                len(every),
                1,
                0,
                f32(0),
                None,
                CUDA[dtype],
                len(every),
                None,
                CUDA[dtype],
                1,
                f32(factor),
                scaled,
                CUDA[dtype],
                len(every),
                COMPUTE_32F,
                -1,
            )
            assert torch.equal(scaled.get(), (every.float() * factor).to(dtype))


def check_gemm():
    m, n, k, batch, pad = 37, 301, 270, 2, 3
    for dtype, ta, tb, beta in itertools.product(CUDA, (0, 1), (0, 1), (0, 0.5)):
        # A column-major matrix is the transpose of a row-major one.
        a = rand(dtype, batch, m if ta else k, (k if ta else m) + pad)
        b = rand(dtype, batch, k if tb else n, (n if tb else k) + pad)
        c = rand(dtype, batch, n, m + pad)
        op_a, op_b = (x[..., :-pad].double() if t else x[..., :-pad].double().mT for x, t in ((a, ta), (b, tb)))
        want = 2 * op_a @ op_b + beta * c[..., :m].double().mT
        if beta == 0:
            c[..., :m] = float("nan")
        out = Device(c)
        call(
            "cublasGemmStridedBatchedEx",
            blas,
            ta,
            tb,
            m,
            n,
            k,
            scalar(dtype, 2),
            Device(a),
            CUDA[dtype],
            a.stride(1),
            a.stride(0),
            Device(b),
            CUDA[dtype],
            b.stride(1),
            b.stride(0),
            scalar(dtype, beta),
            out,
            CUDA[dtype],
            c.stride(1),
            c.stride(0),
            batch,
            COMPUTE_64F if dtype == f64 else COMPUTE_32F,
            -1,
        )
        close(out.get()[..., :m].mT, want)
        assert torch.equal(out.get()[..., m:], c[..., m:])
    a, b = rand(fp32, k, m), rand(fp32, n, k)
    for mode, low, high in ((3, 5e-5, 2e-3), (0, 0, 3e-6)):  # TF32, then back to full precision.
        call("cublasSetMathMode", blas, mode)
        out = nans(b @ a)
        call("cublasSgemm_v2", blas, 0, 0, m, n, k, f32(1), Device(a), m, Device(b), k, f32(0), out, m)
        assert low < error(out.get(), b.double() @ a.double()) < high
    out, one, zero = nans((b @ a).half()), C.c_uint16(0x3C00), C.c_uint16(0)
    call(
        "cublasHgemm",
        blas,
        0,
        0,
        m,
        n,
        k,
        C.byref(one),
        Device(a.half()),
        m,
        Device(b.half()),
        k,
        C.byref(zero),
        out,
        m,
    )
    close(out, b @ a, 5e-3)
    call("cublasSetPointerMode_v2", blas, 1)
    x, y = rand(fp32, 2 * m), rand(fp32, k)
    out = Device(y)
    call(
        "cublasSgemv_v2",
        blas,
        1,
        m,
        k,
        upload(C.c_float, [2]),
        Device(a),
        m,
        Device(x),
        2,
        upload(C.c_float, [3]),
        out,
        -1,
    )
    close(out, 2 * (a @ x[::2]).flip(0) + 3 * y)
    call("cublasSetPointerMode_v2", blas, 0)


def check_vectors():
    n = 41
    for dtype, letter in ((fp32, "S"), (f64, "D")):
        x, y, two = rand(dtype, 2 * n), rand(dtype, n), scalar(dtype, 2)
        out = Device(y)
        call(f"cublas{letter}axpy_v2", blas, n, two, Device(x), 2, out, -1)
        close(out, 2 * x[::2].flip(0) + y)
        call(f"cublas{letter}copy_v2", blas, n, Device(x), 2, out, 1)
        call(f"cublas{letter}scal_v2", blas, n, two, out, 1)
        close(out, 2 * x[::2])
        for name, extra, want in (
            ("dot", (Device(y), 1), x[::2] @ y),
            ("nrm2", (), x[::2].norm()),
            ("asum", (), x[::2].abs().sum()),
        ):
            on_host, on_device = torch.zeros((), dtype=dtype), nans(want)
            for mode, result in ((1, on_device), (0, on_host.data_ptr())):
                call("cublasSetPointerMode_v2", blas, mode)
                call(f"cublas{letter}{name}_v2", blas, n, Device(x), 2, *extra, result)
            close(on_host, want)
            close(on_device, want)
        index = C.c_int()
        call(f"cublasI{letter.lower()}amax_v2", blas, n, Device(y), 1, C.byref(index))
        assert index.value == y.abs().argmax() + 1
    for dtype in (f16, bf16):
        x, y, kind = rand(dtype, n), rand(dtype, n), CUDA[dtype]
        out, result = Device(y), torch.zeros((), dtype=dtype)
        call("cublasAxpyEx", blas, n, f32(2), R_32F, Device(x), kind, 1, out, kind, 1, R_32F)
        call("cublasScalEx", blas, n, f32(0.5), R_32F, out, kind, 1, R_32F)
        close(out, x.double() + y.double() / 2)
        call("cublasDotEx", blas, n, Device(x), kind, 1, Device(y), kind, 1, result.data_ptr(), kind, R_32F)
        close(result, x.double() @ y.double())
        call("cublasNrm2Ex", blas, n, Device(x), kind, 1, result.data_ptr(), kind, R_32F)
        close(result, x.double().norm())


def check_matrices():
    m, n, k = 5, 7, 3
    for dtype, letter in ((fp32, "S"), (f64, "D")):
        a, c, x, y = rand(dtype, m, n), rand(dtype, n, m), rand(dtype, m), rand(dtype, n)
        out, one, two, zero = Device(c), scalar(dtype, 1), scalar(dtype, 2), scalar(dtype, 0)
        call(f"cublas{letter}geam", blas, 1, 0, m, n, two, Device(a), n, one, out, m, out, m)
        close(out, 2 * a.T + c)
        call(f"cublas{letter}geam", blas, 1, 0, m, n, one, Device(a), n, zero, None, m, out, m)
        call(f"cublas{letter}ger_v2", blas, m, n, two, Device(x), 1, Device(y), 1, out, m)
        close(out, a.T + 2 * y.outer(x))
        operands = [[Device(rand(dtype, *shape)) for _ in range(3)] for shape in ((k, m), (k, n), (n, m))]
        arrays = [upload(C.c_void_p, [item.address for item in items]) for items in operands]
        wants = [4 * b.host.T @ a.host + c.host for a, b, c in zip(*operands, strict=True)]
        call(f"cublas{letter}gemmBatched", blas, 0, 1, m, n, k, two, arrays[0], m, arrays[1], n, one, arrays[2], m, 3)
        call(
            "cublasGemmBatchedEx",
            blas,
            0,
            1,
            m,
            n,
            k,
            two,
            arrays[0],
            CUDA[dtype],
            m,
            arrays[1],
            CUDA[dtype],
            n,
            one,
            arrays[2],
            CUDA[dtype],
            m,
            3,
            COMPUTE_64F if dtype == f64 else COMPUTE_32F,
            -1,
        )
        for got, want in zip(operands[2], wants, strict=True):
            close(got, want)
