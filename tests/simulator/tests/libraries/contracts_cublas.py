"""The statuses of cuBLAS and cuBLASLt, and their misuse."""

import ctypes as C

from contract_cases import captured, case, stream, sync
from ffi import (
    BLAS_NOT_SUPPORTED,
    COMPUTE_16F,
    COMPUTE_32F,
    COMPUTE_TF32,
    INVALID_VALUE,
    R2C,
    R_16BF,
    R_16F,
    R_32F,
    R_64F,
    Heuristic,
    call,
    create,
    download,
    f32,
    set_attribute,
    status,
    upload,
    zeros,
)


def sgemm(blas, a, b, c, m=4, n=4, k=4, lda=4, beta=0, alpha=None):
    return status("cublasSgemm_v2", blas, 0, 0, m, n, k, alpha or f32(1), a, lda, b, 4, f32(beta), c, 4)


@case()
def gemm_statuses():
    blas, a, c = create("cublasCreate_v2"), zeros(128), upload(C.c_float, [1] * 32)
    assert sgemm(None, a, a, c) == 1
    assert (
        sgemm(blas, a, a, c, lda=3) == sgemm(blas, a, a, c, m=-1) == sgemm(blas, a, a, c, m=0, lda=0) == INVALID_VALUE
    )
    assert sgemm(blas, None, None, None, n=0) == 0
    assert sgemm(blas, None, None, c, k=0, beta=3) == 0 and download(C.c_float, c, 1) == [3]
    for types in (
        (R_16BF, R_16BF, R_16BF, COMPUTE_16F),
        (R_16F, R_32F, R_32F, COMPUTE_32F),
        (R_32F, R_32F, R_16F, COMPUTE_32F),
        (R_16F, R_16F, R_16F, COMPUTE_TF32),
        (R_64F, R_64F, R_64F, COMPUTE_32F),
    ):
        assert (
            status(
                "cublasGemmEx",
                blas,
                0,
                0,
                4,
                4,
                4,
                f32(1),
                a,
                types[0],
                4,
                a,
                types[1],
                4,
                f32(0),
                c,
                types[2],
                4,
                types[3],
                -1,
            )
            == BLAS_NOT_SUPPORTED
        )
    assert status("cublasSetWorkspace_v2", blas, a + 16, 64) == INVALID_VALUE


@case()
def gemm_in_a_graph_keeps_its_alpha():
    blas, on, a, c = create("cublasCreate_v2"), stream(), upload(C.c_float, [1] * 16), zeros(64)
    sync()
    call("cublasSetStream_v2", blas, on)
    alpha = C.c_float(2)
    graph = captured(on, lambda: sgemm(blas, a, a, c, beta=1, alpha=C.byref(alpha)))
    alpha.value = 100
    for _ in range(2):
        call("cudaGraphLaunch", graph, on)
    sync()
    assert download(C.c_float, c, 1) == [16]


@case()
def no_handles_or_plans_during_capture():
    call("cudaStreamBeginCapture", stream(), 0)
    assert status("cublasCreate_v2", C.byref(C.c_void_p())) and status("cudnnCreate", C.byref(C.c_void_p()))
    assert status("cufftPlan1d", C.byref(C.c_int()), 8, R2C, 1)


@case(dies="C of cublasSgemm")
def gemm_out_of_bounds():
    sgemm(create("cublasCreate_v2"), zeros(64), zeros(64), zeros(60))
    sync()


@case(dies="overlaps the input")
def gemm_in_place():
    a = zeros(64)
    sgemm(create("cublasCreate_v2"), a, zeros(64), a)


@case(dies="a pointer array of cublasSgemmBatched")
def pointer_array_on_the_host():
    a, c = ((C.c_void_p * 1)(zeros(64)) for _ in range(2))
    call("cublasSgemmBatched", create("cublasCreate_v2"), 0, 0, 4, 4, 4, f32(1), a, 4, a, 4, f32(0), c, 4, 1)
    sync()


@case()
def vector_and_geam_statuses():
    blas, on, a, result = create("cublasCreate_v2"), stream(), zeros(64), C.c_float(1)
    assert status("cublasSgeam", blas, 1, 0, 4, 4, f32(1), a, 4, f32(0), None, 4, a, 4) == INVALID_VALUE
    assert status("cublasSnrm2_v2", blas, 0, None, 1, C.byref(result)) == 0 and result.value == 0
    call("cublasSetStream_v2", blas, on)
    call("cudaStreamBeginCapture", on, 0)
    assert status("cublasSdot_v2", blas, 4, a, 1, a, 1, C.byref(result))


@case(dies="destroyed")
def destroyed_handle():
    blas = create("cublasCreate_v2")
    call("cublasDestroy_v2", blas)
    sgemm(blas, zeros(64), zeros(64), zeros(64))


@case()
def lt_statuses():
    light, operation = create("cublasLtCreate"), create("cublasLtMatmulDescCreate", COMPUTE_32F, R_32F)
    layout, preference = create("cublasLtMatrixLayoutCreate", R_32F, 4, 4, 4), create("cublasLtMatmulPreferenceCreate")
    best, a, d = Heuristic(), zeros(128), zeros(64)

    def ask():
        return status(
            "cublasLtMatmulAlgoGetHeuristic",
            light,
            operation,
            *[layout] * 4,
            preference,
            1,
            C.byref(best),
            C.byref(C.c_int()),
        )

    def run():
        return status(
            "cublasLtMatmul",
            light,
            operation,
            f32(1),
            a + 4,
            layout,
            a,
            layout,
            f32(0),
            d,
            layout,
            d,
            layout,
            C.byref(best),
            None,
            0,
            None,
        )

    assert ask() == 0 and run() == BLAS_NOT_SUPPORTED
    set_attribute("MatmulPreference", preference, 5, C.c_uint32(4))
    assert ask() == 0 and run() == 0
    set_attribute("MatrixLayout", layout, 1, C.c_int(1))
    set_attribute("MatmulDesc", operation, 7, C.c_int(4))
    assert ask() == BLAS_NOT_SUPPORTED
