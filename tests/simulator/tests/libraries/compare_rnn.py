"""cuDNN's recurrent networks against PyTorch."""

import ctypes as C
import itertools

import torch
from comparing import CUDNN, TOLERANCE, Device, bf16, close, dnn, f16, f64, fp32, leaf, nans, rand, scalar
from ffi import (
    DOUBLE,
    FLOAT,
    FMA_MATH,
    GRU,
    LSTM,
    PACKED,
    RELU,
    SEQ_MAJOR,
    call,
    create,
    descriptor,
    malloc,
    size,
    upload,
)


class Recurrent:
    """A two-layer cuDNN network with the weights of a PyTorch one."""

    inputs, hidden, layers = 5, 7, 2

    def __init__(self, cell, dtype, directions, layout, bias=2, dropout=None):
        self.cell, self.dtype, self.layout, self.directions = cell, dtype, layout, directions
        self.lengths = [6, 4, 4, 1] if layout == PACKED else [4, 6, 1, 4]
        options = {"nonlinearity": "relu"} if cell == RELU else {}
        self.module = (
            [torch.nn.RNN, torch.nn.RNN, torch.nn.LSTM, torch.nn.GRU][cell](
                self.inputs, self.hidden, self.layers, bidirectional=directions == 2, **options
            )
            .to(dtype)
            .double()
        )
        self.rnn = descriptor(
            "RNN",
            "cudnnSetRNNDescriptor_v8",
            0,
            cell,
            bias,
            directions - 1,
            0,
            CUDNN[dtype],
            DOUBLE if dtype == f64 else FLOAT,
            FMA_MATH,
            self.inputs,
            self.hidden,
            self.hidden,
            self.layers,
            dropout,
            1,
        )
        self.bytes = size("cudnnGetRNNWeightSpaceSize", dnn, self.rnn)
        space = torch.zeros(self.bytes // dtype.itemsize, dtype=dtype)
        for parameter, rows, offset in self.pieces():
            if offset is None:
                parameter.data[rows] = 0
            else:
                space[offset : offset + parameter[rows].numel()] = parameter.data[rows].flatten()
        self.weights = Device(space)
        self.x_desc, self.y_desc = (
            descriptor(
                "RNNData", "cudnnSetRNNDataDescriptor", CUDNN[dtype], layout, 6, 4, width, self.lengths, scalar(f64, 0)
            )
            for width in (self.inputs, directions * self.hidden)
        )
        self.device_lengths = None if layout == PACKED else upload(C.c_int, self.lengths)
        work, kept = C.c_size_t(), C.c_size_t()
        call("cudnnGetRNNTempSpaceSizes", dnn, self.rnn, 1, self.x_desc, C.byref(work), C.byref(kept))
        self.spaces = work.value, malloc(work.value), kept.value, malloc(kept.value)

    def pieces(self):
        gates, base = {LSTM: 4, GRU: 3}.get(self.cell, 1), 1 << 20
        for layer, lin in itertools.product(range(self.layers * self.directions), range(2 * gates)):
            addresses = C.c_void_p(), C.c_void_p()
            call(
                "cudnnGetRNNWeightParams",
                dnn,
                self.rnn,
                layer,
                self.bytes,
                base,
                lin,
                create("cudnnCreateTensorDescriptor"),
                C.byref(addresses[0]),
                create("cudnnCreateTensorDescriptor"),
                C.byref(addresses[1]),
            )
            suffix = (
                f"{'ih' if lin < gates else 'hh'}_l{layer // self.directions}{'_reverse' * (layer % self.directions)}"
            )
            for kind, address in zip(("weight_", "bias_"), addresses, strict=True):
                yield (
                    getattr(self.module, kind + suffix),
                    slice(lin % gates * self.hidden, (lin % gates + 1) * self.hidden),
                    address.value and (address.value - base) // self.dtype.itemsize,
                )

    def pack(self, values):
        return torch.nn.utils.rnn.pack_padded_sequence(values, self.lengths, enforce_sorted=self.layout == PACKED)

    def arranged(self, values):
        return (
            self.pack(values).data
            if self.layout == PACKED
            else (values if self.layout == SEQ_MAJOR else values.transpose(0, 1)).contiguous()
        )


def check_rnn():
    variants = [
        (f64, 2, 2, True),
        (fp32, 2, 2, False),
        (f16, 2, 2, True),
        (bf16, 1, 2, True),
        (f64, 1, 0, True),
        (f64, 2, 1, False),
        (f64, 1, 3, True),
    ]
    for cell, layout, (dtype, directions, bias, with_state) in itertools.product(range(4), range(3), variants):
        if cell == RELU and dtype.itemsize == 2:
            continue  # Rounding moves values across the kink.
        net = Recurrent(cell, dtype, directions, layout, bias)
        x, dy = rand(dtype, 6, 4, net.inputs), rand(dtype, 6, 4, directions * net.hidden)
        hx, cx, dhy, dcy = (rand(dtype, 2 * directions, 4, net.hidden) * with_state for _ in range(4))
        x_ref, hx_ref, cx_ref = map(leaf, (x, hx, cx))
        packed, final = net.module(net.pack(x_ref), (hx_ref, cx_ref) if cell == LSTM else hx_ref)
        want, final = torch.nn.utils.rnn.pad_packed_sequence(packed)[0], final if cell == LSTM else (final,)
        sum((value * weight).sum() for value, weight in zip((want, *final), (dy, dhy, dcy), strict=False)).backward()

        def given(values, with_state=with_state):
            return Device(values) if with_state else None

        state = Device(hx).described()[0]
        x_dev, y, dx, dw = (
            Device(net.arranged(x)),
            nans(net.arranged(dy)),
            nans(net.arranged(x)),
            Device(net.weights.host * 0),
        )
        hy, cy, dhx, dcx = (nans(hx) for _ in range(4))
        tolerance = 4 * TOLERANCE[dtype]
        for training in (0, 1):
            call(
                "cudnnRNNForward",
                dnn,
                net.rnn,
                training,
                net.device_lengths,
                net.x_desc,
                x_dev,
                net.y_desc,
                y,
                state,
                given(hx),
                hy,
                state,
                given(cx),
                cy,
                net.bytes,
                net.weights,
                *net.spaces,
            )
            for got, expected in zip((y, hy, cy), (net.arranged(want), *final), strict=False):
                close(got, expected, tolerance)
        call(
            "cudnnRNNBackwardData_v8",
            dnn,
            net.rnn,
            net.device_lengths,
            net.y_desc,
            y,
            Device(net.arranged(dy)),
            net.x_desc,
            dx,
            state,
            given(hx),
            given(dhy),
            dhx,
            state,
            given(cx),
            given(dcy),
            dcx,
            net.bytes,
            net.weights,
            *net.spaces,
        )
        call(
            "cudnnRNNBackwardWeights_v8",
            dnn,
            net.rnn,
            0,
            net.device_lengths,
            net.x_desc,
            x_dev,
            state,
            given(hx),
            net.y_desc,
            y,
            net.bytes,
            dw,
            *net.spaces,
        )
        close(dx, net.arranged(x_ref.grad), tolerance)
        close(dhx, hx_ref.grad, tolerance)
        if cell == LSTM:
            close(dcx, cx_ref.grad, tolerance)
        expected = torch.zeros(len(dw.host), dtype=f64)
        for parameter, rows, offset in net.pieces():
            if offset is not None:
                expected[offset : offset + parameter[rows].numel()] = parameter.grad[rows].flatten()
        close(dw, expected, tolerance)


def check_rnn_dropout():
    """Against finite differences, with the mask fixed by seeding again."""
    count = size("cudnnDropoutGetStatesSize", dnn)
    seeding = dnn, C.c_float(0.4), malloc(count), count, 7
    dropout = descriptor("Dropout", "cudnnSetDropoutDescriptor", *seeding)
    net = Recurrent(GRU, f64, 2, SEQ_MAJOR, dropout=dropout)
    x, dy, w = rand(f64, 6, 4, 5), rand(f64, 6, 4, 14), net.weights.host
    state, y, dx, dw = Device(rand(f64, 4, 4, 7)).described()[0], nans(dy), nans(x), Device(w * 0)

    def loss(x, w, seed=True):
        if seed:
            call("cudnnSetDropoutDescriptor", dropout, *seeding)
        call(
            "cudnnRNNForward",
            dnn,
            net.rnn,
            1,
            None,
            net.x_desc,
            Device(x),
            net.y_desc,
            y,
            state,
            None,
            None,
            None,
            None,
            None,
            net.bytes,
            Device(w),
            *net.spaces,
        )
        return (y.get() * dy).sum()

    step_x, step_w = 1e-6 * torch.randn_like(x), 1e-6 * torch.randn_like(w)
    slope = (loss(x + step_x, w + step_w) - loss(x - step_x, w - step_w)) / 2
    assert loss(x, w, seed=False) != loss(x, w)
    call(
        "cudnnRNNBackwardData_v8",
        dnn,
        net.rnn,
        None,
        net.y_desc,
        y,
        Device(dy),
        net.x_desc,
        dx,
        state,
        None,
        None,
        None,
        None,
        None,
        None,
        None,
        net.bytes,
        net.weights,
        *net.spaces,
    )
    call(
        "cudnnRNNBackwardWeights_v8",
        dnn,
        net.rnn,
        0,
        None,
        net.x_desc,
        Device(x),
        state,
        None,
        net.y_desc,
        y,
        net.bytes,
        dw,
        *net.spaces,
    )
    close((dx.get() * step_x).sum() + (dw.get() * step_w).sum(), slope, 1e-7)
