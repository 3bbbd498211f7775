"""cuDNN's batch norm against PyTorch."""

import torch.nn.functional as F
from comparing import CUDNN, Device, close, dnn, f16, f64, fp32, leaf, nans, rand, scalar
from ffi import NCHW, NHWC, call, descriptor, malloc, size


def compare_batch_norm(dtype, layout, mode, ops):
    x, z, dy = (rand(dtype, 6, 8, 3, 5, layout=layout) for _ in range(3))
    shape = (1, 8, 1, 1) if mode else (1, 8, 3, 5)
    scale, bias, mean, variance = (rand(f64 if dtype == f64 else fp32, *shape).abs() for _ in range(4))
    x_ref, z_ref, scale_ref, bias_ref = map(leaf, (x, z, scale, bias))
    running = [mean.double().flatten().clone(), variance.double().flatten().clone()]

    def reference(training):
        return F.batch_norm(
            x_ref if mode else x_ref.flatten(1), *running, scale_ref.flatten(), bias_ref.flatten(), training, 0.1, 1e-3
        ).reshape(x.shape)

    want = reference(True) + (z_ref if ops == 2 else 0)
    want = F.relu(want) if ops else want
    want.backward(dy.double())
    (desc, x_dev), y, dx, dz = Device(x).described(), nans(x), nans(x), nans(x)
    params = descriptor("Tensor", "cudnnDeriveBNTensorDescriptor", desc, mode)
    affine, stats, saved, grads = (
        [Device(scale), Device(bias)],
        [Device(mean), Device(variance)],
        [nans(mean), nans(mean)],
        [nans(mean), nans(mean)],
    )
    blend = scalar(dtype, 1), scalar(dtype, 0)
    if mode == 2:
        relu = descriptor("Activation", "cudnnSetActivationDescriptor", 1, 0, 0.0)
        work = size(
            "cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize", dnn, mode, ops, desc, desc, desc, params, relu
        )
        kept = size("cudnnGetBatchNormalizationTrainingExReserveSpaceSize", dnn, mode, ops, relu, desc)
        spaces = relu, malloc(work), work, malloc(kept), kept
        call(
            "cudnnBatchNormalizationForwardTrainingEx",
            dnn,
            mode,
            ops,
            *blend,
            desc,
            x_dev,
            desc,
            Device(z),
            desc,
            y,
            params,
            *affine,
            0.1,
            *stats,
            1e-3,
            *saved,
            *spaces,
        )
        call(
            "cudnnBatchNormalizationBackwardEx",
            dnn,
            mode,
            ops,
            *blend,
            *blend,
            desc,
            x_dev,
            desc,
            y,
            desc,
            Device(dy),
            desc,
            dz,
            desc,
            dx,
            params,
            *affine,
            *grads,
            1e-3,
            *saved,
            *spaces,
        )
    else:
        call(
            "cudnnBatchNormalizationForwardTraining",
            dnn,
            mode,
            *blend,
            desc,
            x_dev,
            desc,
            y,
            params,
            *affine,
            0.1,
            *stats,
            1e-3,
            *saved,
        )
        call(
            "cudnnBatchNormalizationBackward",
            dnn,
            mode,
            *blend,
            *blend,
            desc,
            x_dev,
            desc,
            Device(dy),
            desc,
            dx,
            params,
            affine[0],
            *grads,
            1e-3,
            *(saved if layout == NHWC else (None, None)),
        )
    for got, expected in zip(
        [y, dx, *grads, *stats], [want, x_ref.grad, scale_ref.grad, bias_ref.grad, *running], strict=True
    ):
        close(got, expected.reshape(got.host.shape))
    if ops == 2:
        close(dz, z_ref.grad)
    call(
        "cudnnBatchNormalizationForwardInference",
        dnn,
        mode,
        *blend,
        desc,
        x_dev,
        desc,
        y,
        params,
        *affine,
        *stats,
        1e-3,
    )
    close(y, reference(False))


def check_batch_norm():
    plain = [(dtype, layout, mode, 0) for dtype in CUDNN for layout in (NCHW, NHWC) for mode in (0, 1, 2)]
    for variant in [*plain, (f16, NHWC, 2, 1), (f16, NHWC, 2, 2)]:
        compare_batch_norm(*variant)
