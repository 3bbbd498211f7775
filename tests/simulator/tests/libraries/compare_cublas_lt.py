"""cuBLASLt against PyTorch."""

import ctypes as C
import itertools

import torch.nn.functional as F
from comparing import CUDA, Device, bf16, close, f16, fp32, leaf, nans, rand
from ffi import COMPUTE_32F, R_32F, Heuristic, call, create, f32, malloc, set_attribute


def compare_lt_training(dtype):
    light, (m, n, k) = create("cublasLtCreate"), (16, 5, 9)
    a, b, bias, z = rand(dtype, k, m), rand(dtype, k, n), rand(dtype, m), rand(dtype, n, m)
    product, z_ref = b.double().T @ a.double(), leaf(z)
    F.gelu(z_ref, approximate="tanh").backward(product)

    def run(epilogue, vector, auxiliary=None):
        operation, out = create("cublasLtMatmulDescCreate", COMPUTE_32F, R_32F), nans(z)
        for attribute, value in (
            (4, C.c_int(1)),
            (7, C.c_int(epilogue)),
            (8, C.c_void_p(vector.address)),
            (11, C.c_void_p(auxiliary and auxiliary.address)),
            (12, C.c_int64(m)),
        ):
            set_attribute("MatmulDesc", operation, attribute, value)
        layouts = [create("cublasLtMatrixLayoutCreate", CUDA[dtype], r, c, r) for r, c in ((m, k), (n, k), (m, n))]
        call(
            "cublasLtMatmul",
            light,
            operation,
            f32(1),
            Device(a),
            layouts[0],
            Device(b),
            layouts[1],
            f32(0),
            out,
            layouts[2],
            out,
            layouts[2],
            None,
            None,
            0,
            None,
        )
        return out

    kept = nans(z)
    close(run(164, Device(bias), kept), F.gelu(product + bias, approximate="tanh"))  # GELU_AUX_BIAS
    close(kept, product + bias)
    for epilogue, want, summed in (
        (208, z_ref.grad, z_ref.grad),
        (256, product, a),
        (512, product, b),
    ):  # DGELU_BGRAD, BGRADA, BGRADB
        sums = nans(summed[0].to(dtype))
        close(run(epilogue, sums, Device(z)), want)
        close(sums, summed.double().sum(0))


def check_lt_training():
    for dtype in (fp32, bf16):
        compare_lt_training(dtype)


def check_lt():
    light, (rows, ins, outs) = create("cublasLtCreate"), (9, 20, 12)

    def layout(dtype, r, c, by_row=False):
        result = create("cublasLtMatrixLayoutCreate", CUDA[dtype], r, c, c if by_row else r)
        for attribute, value in ((1, C.c_int(by_row)), (5, C.c_int(2)), (6, C.c_int64(r * c))):
            set_attribute("MatrixLayout", result, attribute, value)
        return result

    epilogues = {1: None, 4: lambda v: v, 6: F.relu, 36: lambda v: F.gelu(v, approximate="tanh")}
    for dtype, (epilogue, activation) in itertools.product((fp32, f16, bf16), epilogues.items()):
        x, w, c, bias = (
            rand(dtype, 2, rows, ins),
            rand(dtype, 2, outs, ins),
            rand(dtype, 2, rows, outs),
            rand(dtype, outs),
        )
        operation, out = create("cublasLtMatmulDescCreate", COMPUTE_32F, R_32F), nans(c)
        want = x.double() @ w.double().mT + 0.5 * c.double()
        if activation:  # In column order, as the transposed product.
            want = activation(want + bias.double())
            set_attribute("MatmulDesc", operation, 3, C.c_int(1))
            set_attribute("MatmulDesc", operation, 7, C.c_int(epilogue))
            set_attribute("MatmulDesc", operation, 8, C.c_void_p(Device(bias).address))
            a, b, layouts = w, x, [layout(dtype, ins, outs), layout(dtype, ins, rows), layout(dtype, outs, rows)]
        else:
            set_attribute("MatmulDesc", operation, 4, C.c_int(1))
            a, b, layouts = x, w, [layout(dtype, *shape, True) for shape in ((rows, ins), (outs, ins), (rows, outs))]
        preference, best, found = create("cublasLtMatmulPreferenceCreate"), Heuristic(), C.c_int()
        set_attribute("MatmulPreference", preference, 1, C.c_uint64(1 << 16))
        call(
            "cublasLtMatmulAlgoGetHeuristic",
            light,
            operation,
            *layouts,
            layouts[2],
            preference,
            1,
            C.byref(best),
            C.byref(found),
        )
        call(
            "cublasLtMatmul",
            light,
            operation,
            f32(1),
            Device(a),
            layouts[0],
            Device(b),
            layouts[1],
            f32(0.5),
            Device(c),
            layouts[2],
            out,
            layouts[2],
            C.byref(best),
            malloc(best.workspace),
            best.workspace,
            None,
        )
        close(out, want)
