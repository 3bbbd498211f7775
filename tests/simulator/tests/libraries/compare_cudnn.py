"""cuDNN's convolutions, pooling and elementwise functions against PyTorch."""

import ctypes as C
import itertools

import torch
import torch.nn.functional as F
from comparing import CUDNN, Device, bf16, close, dnn, f16, f64, fp32, leaf, nans, rand, scalar
from ffi import DOUBLE, FLOAT, FMA_MATH, NCHW, NHWC, TENSOR_OP_MATH, Perf, call, descriptor, download, f32, malloc, size


def usable(name, *descriptors):
    """The heuristic's working algorithms, as (algorithm, workspace, bytes)."""
    results, found = (Perf * 12)(), C.c_int()
    call(f"cudnnGetConvolution{name}Algorithm_v7", dnn, *descriptors, 12, C.byref(found), results)
    working = [result.algo for result in results[: found.value] if result.status == 0]
    assert working
    sizes = [size(f"cudnnGetConvolution{name}WorkspaceSize", dnn, *descriptors, algo) for algo in working]
    return [(algo, malloc(count), count) for algo, count in zip(working, sizes, strict=True)]


def check_convolution():
    cases = [
        (6, 8, 1, (3, 3), (1, 1), (1, 1), (1, 1), (19, 18)),
        (6, 4, 2, (3, 2), (2, 1), (2, 3), (2, 1), (9, 11)),
        (1, 5, 1, (5, 3), (2, 0), (2, 2), (1, 1), (12, 9)),
        (6, 6, 6, (1, 7), (0, 3), (1, 1), (1, 2), (1, 30)),
        (70, 3, 1, (3, 3), (1, 1), (1, 1), (1, 1), (15, 14)),
    ]
    for case, dtype, layout, flip in itertools.product(cases, CUDNN, (NCHW, NHWC), (False, True)):
        channels, filters, groups, window, pad, stride, dilation, image = case
        if dtype == f64 and layout == NHWC:
            continue
        x, w = (
            rand(dtype, 2, channels, *image, layout=layout),
            rand(dtype, filters, channels // groups, *window, layout=layout),
        )
        x_ref, w_ref = leaf(x), leaf(w)
        want = F.conv2d(x_ref, w_ref.flip(2, 3) if flip else w_ref, None, stride, pad, dilation, groups)
        dy, bias = rand(dtype, *want.shape, layout=layout), rand(dtype, 1, filters, 1, 1)
        want.backward(dy.double())
        conv = descriptor(
            "Convolution",
            "cudnnSetConvolution2dDescriptor",
            *pad,
            *stride,
            *dilation,
            int(not flip),
            DOUBLE if dtype == f64 else FLOAT,
        )
        call("cudnnSetConvolutionGroupCount", conv, groups)
        call("cudnnSetConvolutionMathType", conv, FMA_MATH if dtype == fp32 else TENSOR_OP_MATH)
        xs, dys = Device(x).described(), Device(dy).described()
        ws = descriptor("Filter", "cudnnSetFilter4dDescriptor", CUDNN[dtype], layout, *w.shape), Device(w)
        one, zero = scalar(dtype, 1), scalar(dtype, 0)
        for algorithm in usable("Forward", xs[0], ws[0], conv, dys[0])[:2]:
            y = nans(dy)
            call("cudnnConvolutionForward", dnn, one, *xs, *ws, conv, *algorithm, zero, dys[0], y)
            close(y, want)
        call("cudnnAddTensor", dnn, one, *Device(bias).described(), one, dys[0], y)
        close(y, want + bias)
        relu = descriptor("Activation", "cudnnSetActivationDescriptor", 1, 0, 0.0)
        call(
            "cudnnConvolutionBiasActivationForward",
            dnn,
            one,
            *xs,
            *ws,
            conv,
            *algorithm,
            scalar(dtype, 2),
            *dys,
            *Device(bias).described(),
            relu,
            dys[0],
            y,
        )
        close(y, F.relu(want + 2 * dy.double() + bias))
        for algorithm in usable("BackwardData", ws[0], dys[0], conv, xs[0])[:2]:
            dx = nans(x)
            call("cudnnConvolutionBackwardData", dnn, one, *ws, *dys, conv, *algorithm, zero, xs[0], dx)
            close(dx, x_ref.grad)
        for algorithm in usable("BackwardFilter", xs[0], dys[0], conv, ws[0])[:2]:
            dw = Device(w)
            call("cudnnConvolutionBackwardFilter", dnn, scalar(dtype, 0.5), *xs, *dys, conv, *algorithm, one, ws[0], dw)
            close(dw, 0.5 * w_ref.grad + w)
        if dtype != bf16:
            db = nans(bias)
            call("cudnnConvolutionBackwardBias", dnn, one, *dys, zero, *db.described())
            close(db, dy.double().sum((0, 2, 3), keepdim=True))


def compare_layer(forward, backward, settings, reference, dtypes=(fp32, f64), backward_takes_x=True):
    """For the layers whose calls take (settings, alpha, x, beta, y) and (settings, alpha, y, dy, x, beta, dx)."""
    for dtype, layout in itertools.product(dtypes, (NCHW, NHWC)):
        x = rand(dtype, 2, 7, 9, 8, layout=layout)
        x_ref = leaf(x)
        want = reference(x_ref)
        dy = rand(dtype, *want.shape, layout=layout)
        want.backward(dy.double())
        xs, y, dx, one, zero = Device(x).described(), nans(dy), nans(x), scalar(dtype, 1), scalar(dtype, 0)
        call(forward, dnn, *settings, one, *xs, zero, *y.described())
        call(
            backward,
            dnn,
            *settings,
            one,
            *y.described(),
            *Device(dy).described(),
            *(xs if backward_takes_x else ()),
            zero,
            *dx.described(),
        )
        close(y, want)
        close(dx, x_ref.grad)


def check_pooling():
    shape = (3, 2), (2, 2), (1, 1)
    for mode, reference in enumerate(
        [
            lambda x: F.max_pool2d(x, *shape),
            lambda x: F.avg_pool2d(x, *shape),
            lambda x: F.avg_pool2d(x, *shape, count_include_pad=False),
        ]
    ):
        pooling = descriptor("Pooling", "cudnnSetPooling2dDescriptor", mode, 0, *shape[0], *shape[2], *shape[1])
        compare_layer("cudnnPoolingForward", "cudnnPoolingBackward", [pooling], reference, CUDNN)


def check_elementwise():
    for mode, reference in {
        0: torch.sigmoid,
        1: F.relu,
        2: torch.tanh,
        3: lambda x: x.clamp(0, 0.75),
        4: lambda x: F.elu(x, 0.75),
        6: F.silu,
    }.items():
        activation = descriptor("Activation", "cudnnSetActivationDescriptor", mode, 0, 0.75)
        compare_layer("cudnnActivationForward", "cudnnActivationBackward", [activation], reference)
    for algo, function in enumerate([F.softmax, F.softmax, F.log_softmax]):
        for mode, reference in enumerate(
            [lambda x, f=function: f(x.flatten(1), 1).reshape(x.shape), lambda x, f=function: f(x, 1)]
        ):
            compare_layer(
                "cudnnSoftmaxForward", "cudnnSoftmaxBackward", [algo, mode], reference, backward_takes_x=False
            )
    lrn = descriptor("LRN", "cudnnSetLRNDescriptor", 5, 0.5, 0.75, 2.0)
    compare_layer(
        "cudnnLRNCrossChannelForward",
        "cudnnLRNCrossChannelBackward",
        [lrn, 0],
        lambda x: F.local_response_norm(x, 5, 0.5, 0.75, 2.0),
    )
    x = rand(fp32, 2, 3, 4, 5)
    y = nans(rand(fp32, 2, 3, 4, 5, layout=NHWC))
    call("cudnnTransformTensor", dnn, f32(2), *Device(x).described(), f32(0), *y.described())
    close(y, 2 * x)


def check_arithmetic():
    operations = [torch.add, torch.mul, torch.minimum, torch.maximum, lambda a, b: a.sqrt(), lambda a, b: 1 - a]
    reductions = [
        torch.sum,
        torch.prod,
        torch.amin,
        torch.amax,
        lambda v, d: v.abs().amax(d),
        torch.mean,
        lambda v, d: v.abs().sum(d),
        lambda v, d: v.norm(dim=d),
        lambda v, d: v.where(v != 0, 1).prod(d),
    ]
    for dtype, layout in itertools.product((fp32, f64, f16), (NCHW, NHWC)):
        a, b, c = rand(dtype, 2, 3, 4, 2, layout=layout), rand(dtype, 1, 3, 1, 2), rand(dtype, 2, 3, 4, 2)
        compute, one, two, zero = (
            DOUBLE if dtype == f64 else FLOAT,
            scalar(dtype, 1),
            scalar(dtype, 2),
            scalar(dtype, 0),
        )
        for op, reference in enumerate(operations):
            out = Device(c)
            call(
                "cudnnOpTensor",
                dnn,
                descriptor("OpTensor", "cudnnSetOpTensorDescriptor", op, compute, 0),
                two,
                *Device(a.abs()).described(),
                scalar(dtype, 3),
                *Device(b).described(),
                one,
                *out.described(),
            )
            close(out, reference(2 * a.double().abs(), 3 * b.double()) + c)
        a[0, 0, 0, 0] = 0
        grouped = a.double().permute(1, 3, 0, 2).reshape(1, 3, 1, 2, 8)
        for op, reference in enumerate(reductions):
            reduction, out = descriptor("ReduceTensor", "cudnnSetReduceTensorDescriptor", op, compute, 0, 1, 0), nans(b)
            (a_desc, a_dev), c_desc = Device(a).described(), out.described()[0]
            counts = [
                size(f"cudnnGetReduction{kind}Size", dnn, reduction, a_desc, c_desc)
                for kind in ("Indices", "Workspace")
            ]
            indices = malloc(counts[0])
            call(
                "cudnnReduceTensor",
                dnn,
                reduction,
                indices,
                counts[0],
                malloc(counts[1]),
                counts[1],
                two,
                a_desc,
                a_dev,
                zero,
                c_desc,
                out,
            )
            close(out, 2 * reference(grouped, 4))
            if reference is torch.amax:
                assert download(C.c_int, indices, 6) == grouped.argmax(4).flatten().tolist()
        out, value = nans(a), torch.tensor(1.5, dtype=dtype)
        call("cudnnSetTensor", dnn, *out.described(), value.data_ptr())
        call("cudnnScaleTensor", dnn, *out.described(), two)
        close(out, torch.full_like(a, 3))
