"""The statuses of cuDNN, and its misuse."""

import ctypes as C
import math

from contract_cases import captured, case, stream, sync
from ffi import (
    BAD_PARAM,
    BFLOAT,
    DOUBLE,
    FLOAT,
    GRU,
    HALF,
    LIB,
    NCHW,
    NHWC,
    NOT_SUPPORTED,
    SEQ_MAJOR,
    Perf,
    call,
    create,
    descriptor,
    download,
    f32,
    size,
    status,
    tensor,
    upload,
    zeros,
)


class Conv:
    def __init__(self, dtype=FLOAT, layout=NHWC, filter_layout=NHWC, compute=FLOAT):
        self.dnn = create("cudnnCreate")
        self.x, self.y = (
            descriptor("Tensor", "cudnnSetTensor4dDescriptor", layout, dtype, 2, 4, 8, 8) for _ in range(2)
        )
        self.w = descriptor("Filter", "cudnnSetFilter4dDescriptor", dtype, filter_layout, 4, 4, 3, 3)
        self.conv = descriptor("Convolution", "cudnnSetConvolution2dDescriptor", 1, 1, 1, 1, 1, 1, 1, compute)
        self.input, self.weights, self.output = zeros(4096), zeros(4096), zeros(4096)
        self.results, self.found = (Perf * 10)(), C.c_int()

    def forward(self, algo=0, workspace=None, count=0):
        return status(
            "cudnnConvolutionForward",
            self.dnn,
            f32(1),
            self.x,
            self.input,
            self.w,
            self.weights,
            self.conv,
            algo,
            workspace,
            count,
            f32(0),
            self.y,
            self.output,
        )

    def backward_data(self):
        return status(
            "cudnnGetConvolutionBackwardDataWorkspaceSize",
            self.dnn,
            self.w,
            self.y,
            self.conv,
            self.x,
            1,
            C.byref(C.c_size_t()),
        )

    def find(self):
        call(
            "cudnnFindConvolutionForwardAlgorithmEx",
            self.dnn,
            self.x,
            self.input,
            self.w,
            self.weights,
            self.conv,
            self.y,
            self.output,
            10,
            C.byref(self.found),
            self.results,
            None,
            0,
        )


@case()
def convolution_statuses():
    conv = Conv()
    count = size("cudnnGetConvolutionForwardWorkspaceSize", conv.dnn, conv.x, conv.w, conv.conv, conv.y, 1)
    workspace = zeros(count)
    assert conv.forward(1, workspace, count - 1) == conv.forward(1, None, count) == BAD_PARAM
    assert conv.forward(1, workspace, count) == 0 and download(C.c_ubyte, workspace, 1) == [255]
    assert conv.forward(3) == conv.forward(6, workspace, count) == NOT_SUPPORTED
    conv.find()
    assert [result.status for result in conv.results[: conv.found.value]] == [0, 4003] + [NOT_SUPPORTED] * 6
    assert math.isnan(download(C.c_float, conv.output, 1)[0])
    assert conv.backward_data() == Conv(DOUBLE, NCHW, NCHW, DOUBLE).backward_data() == 0
    assert Conv(DOUBLE, compute=DOUBLE).backward_data() == Conv(filter_layout=NCHW).backward_data() == NOT_SUPPORTED
    assert Conv(BFLOAT, compute=HALF).forward() == BAD_PARAM
    conv.x = conv.y = tensor(FLOAT, (2, 4, 8), (32, 8, 1))
    assert conv.forward() == BAD_PARAM
    message = C.create_string_buffer(200)
    LIB.cudnnGetLastErrorString(message, C.c_size_t(200))
    assert b"3 dimensions" in message.value


@case(CUDASIM_CC="75")
def no_bfloat16_before_ampere():
    assert (Conv(HALF).forward(), Conv(BFLOAT).forward()) == (0, NOT_SUPPORTED)


@case()
def only_some_algorithms_are_reproducible():
    conv, workspace = Conv(), zeros(1 << 16)
    x, dy = (upload(C.c_float, [math.sin(i * step) for i in range(512)]) for step in (1, 3))

    def gradient(algo):
        call(
            "cudnnConvolutionBackwardFilter",
            conv.dnn,
            f32(1),
            conv.x,
            x,
            conv.y,
            dy,
            conv.conv,
            algo,
            workspace,
            1 << 16,
            f32(0),
            conv.w,
            conv.weights,
        )
        return download(C.c_float, conv.weights, 144)

    assert gradient(0) != gradient(0) and gradient(1) == gradient(1)
    call(
        "cudnnFindConvolutionBackwardDataAlgorithm",
        conv.dnn,
        conv.w,
        conv.y,
        conv.conv,
        conv.x,
        2,
        C.byref(conv.found),
        conv.results,
    )
    assert [result.determinism for result in conv.results[:2]] == [1, 0]


@case(dies="while a stream is captured")
def find_during_capture():
    conv, on = Conv(), stream()
    call("cudnnSetStream", conv.dnn, on)
    captured(on, conv.find)


@case(dies="created on device 0")
def handle_on_another_device():
    conv = Conv()
    call("cudaSetDevice", 1)
    conv.forward()


@case()
def batch_norm_statuses():
    dnn, data = create("cudnnCreate"), zeros(1 << 20)

    def infer(batch, parameters):
        x = descriptor("Tensor", "cudnnSetTensor4dDescriptor", NCHW, HALF, batch, 2, 1, 1)
        return status(
            "cudnnBatchNormalizationForwardInference",
            dnn,
            1,
            f32(1),
            f32(0),
            x,
            data,
            x,
            data,
            tensor(parameters, (1, 2, 1, 1), (2, 1, 1, 1)),
            *[zeros(8)] * 4,
            1e-5,
        )

    assert (infer(4, FLOAT), infer(4, HALF), infer(65536, FLOAT)) == (0, BAD_PARAM, NOT_SUPPORTED)


class Rnn:
    def __init__(self, flags=1):
        self.dnn = create("cudnnCreate")
        self.rnn = descriptor(
            "RNN", "cudnnSetRNNDescriptor_v8", 0, GRU, 2, 0, 0, FLOAT, FLOAT, 0, 4, 4, 4, 1, None, flags
        )
        self.data = descriptor("RNNData", "cudnnSetRNNDataDescriptor", FLOAT, SEQ_MAJOR, 3, 2, 4, [3, 2], None)
        self.state, self.lengths = tensor(FLOAT, (1, 2, 4), (8, 4, 1)), upload(C.c_int, [3, 2])
        self.x, self.y, self.dx, self.weights, self.gradients, work, self.reserve = (zeros(4096) for _ in range(7))
        self.spaces = 4096, work, 4096, self.reserve

    def forward(self):
        return status(
            "cudnnRNNForward",
            self.dnn,
            self.rnn,
            1,
            self.lengths,
            self.data,
            self.x,
            self.data,
            self.y,
            self.state,
            *[None] * 5,
            4096,
            self.weights,
            *self.spaces,
        )

    def backward_data(self):
        return status(
            "cudnnRNNBackwardData_v8",
            self.dnn,
            self.rnn,
            self.lengths,
            self.data,
            self.y,
            self.x,
            self.data,
            self.dx,
            self.state,
            *[None] * 7,
            4096,
            self.weights,
            *self.spaces,
        )

    def backward_weights(self, mode=0):
        return status(
            "cudnnRNNBackwardWeights_v8",
            self.dnn,
            self.rnn,
            mode,
            self.lengths,
            self.data,
            self.x,
            self.state,
            None,
            self.data,
            self.y,
            4096,
            self.gradients,
            *self.spaces,
        )


@case()
def rnn_statuses():
    rnn = Rnn()
    assert (rnn.forward(), rnn.backward_data(), rnn.backward_weights(1), rnn.backward_weights()) == (
        0,
        0,
        NOT_SUPPORTED,
        0,
    )
    assert [math.isnan(value) for value in download(C.c_float, rnn.y, 24)] == [False] * 20 + [True] * 4
    assert Rnn(flags=0).forward() == BAD_PARAM


def rnn_misuse(dies, name, *steps):
    def run():
        rnn = Rnn()
        for step in steps:
            step(rnn)
        sync()

    run.__name__ = name
    case(dies)(run)


rnn_misuse("must run first", "rnn_weights_before_data", Rnn.forward, Rnn.backward_weights)
rnn_misuse("already run", "rnn_backward_twice", Rnn.forward, Rnn.backward_data, Rnn.backward_data)
rnn_misuse(
    "reserve space is not",
    "rnn_reserve_clobbered",
    Rnn.forward,
    lambda rnn: call("cudaMemset", rnn.reserve + 200, 1, 4),
    Rnn.backward_data,
)
rnn_misuse(
    "y is not what", "rnn_output_clobbered", Rnn.forward, lambda rnn: call("cudaMemset", rnn.y, 1, 4), Rnn.backward_data
)
rnn_misuse(
    "devSeqLengths", "rnn_lengths_on_host", lambda rnn: setattr(rnn, "lengths", (C.c_int * 2)(3, 2)), Rnn.forward
)
