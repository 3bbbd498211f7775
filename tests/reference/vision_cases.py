"""The cases for volumes, patches, sampling at coordinates, ceil_mode and the further modes of interpolate."""

import torch
from layer_cases import FINITE, apply_channels_last, channels_last
from record import cases, exact
from torch import nn
from torch.nn import functional

PLAIN = ["plain"]


def convolutions():
    def conv3d(x, weight, bias, stride, padding, dilation, groups, relu):
        y = functional.conv3d(x, weight / 8, bias, stride, padding or "same", dilation, groups)
        return y.relu() if relu else y

    def case(shape, weight, variants=PLAIN, **given):
        settings = {"stride": [1, 1, 1], "padding": [0, 0, 0], "dilation": [1, 1, 1], "groups": 1, "relu": 0} | given
        cases("conv3d", channels_last(conv3d), shape, weight, weight.split()[0], variants=variants, **settings)

    # Folded after the planar convolution.
    case("b n m 2 2", "2 2 3 2 2", FINITE, padding=[1, 1, 0])
    case("1 5 3 3 4", "4 2 2 2 2", padding=[3, 0, 1], dilation=[2, 1, 2], stride=[1, 1, 2], groups=2)
    case("1 4 2 3 2", "2 2 2 2 4", padding=[])
    case("1 4 2 2 8", "8 8 2 1 2", relu=1)
    # Unfolded before it.
    case("b n m 2 1", "3 1 3 2 2", FINITE, padding=[1, 1, 1], stride=[2, 1, 2])
    case("1 5 2 2 4", "2 2 2 2 1", stride=[2, 1, 1], dilation=[3, 1, 1], padding=[1, 0, 0], groups=2, relu=1)
    case("1 3 2 2 1", "3 1 2 3 2", padding=[], dilation=[3, 1, 1])
    case("1 3 2 2 8", "2 8 2 2 1", stride=[2, 1, 1], padding=[1, 0, 0])
    # Depthwise, within frames, and only across them.
    case("2 4 3 2 3", "3 1 3 2 2", padding=[1, 1, 0], stride=[2, 1, 1], groups=3, relu=1)
    case("2 2 3 3 2", "3 2 1 2 2", padding=[0, 1, 0])
    case("2 5 2 2 2", "3 2 3 1 1", padding=[1, 0, 0], stride=[2, 1, 1])
    case("2 3 2 2 2", "3 2 2 1 1", padding=[])
    cases(
        "Conv3d", apply_channels_last, "1 3 2 3 2", variants=PLAIN, make=lambda: nn.Conv3d(2, 3, (3, 1, 2), 1, "same")
    )


def pools():
    def case(name, function, shape, **settings):
        cases(name, channels_last(function), shape, **settings)

    # With a length of 5, the last window would start in the padding, and is left out.
    for kernel, stride, padding, shape in (
        (2, 2, 0, "b n m"),
        (3, 2, 1, "2 6 2"),
        (2, 2, 1, "1 5 2"),
        (2, 3, 0, "1 7 1"),
    ):
        variants = (*FINITE, "nonfinite") if "b" in shape else PLAIN
        settings = {"kernel": kernel, "stride": stride, "padding": padding, "variants": variants}
        case(
            "ceil_max_pool1d",
            lambda x, kernel, stride, padding: functional.max_pool1d(x, kernel, stride, padding, 1, True),
            shape,
            **settings,
        )
        for counts in (0, 1):
            case(
                "ceil_avg_pool1d",
                lambda x, kernel, stride, padding, counts: functional.avg_pool1d(
                    x, kernel, stride, padding, True, bool(counts)
                ),
                shape,
                counts=counts,
                **settings,
            )
    case("ceil_max_pool2d", lambda x: functional.max_pool2d(x, 3, 2, (0, 1), (1, 2), True), "2 6 6 2", variants=PLAIN)
    case("ceil_avg_pool2d", lambda x: functional.avg_pool2d(x, (3, 2), 2, (1, 0), True), "b n 5 2", variants=FINITE)
    case("ceil_avg_pool2d", lambda x: functional.avg_pool2d(x, (3, 2), 2, (1, 0), True), "1 4 3 2", variants=PLAIN)

    def max_pool3d(x):
        return functional.max_pool3d(x, (2, 2, 3), (2, 1, 2), (0, 1, 1), 1, True)

    case("max_pool3d", max_pool3d, "b n m 2 1")
    exact("max_pool3d", channels_last(max_pool3d), (torch.arange(36.0).double() % 5 // 3).reshape(1, 3, 3, 4, 1))
    case(
        "avg_pool3d",
        lambda x: functional.avg_pool3d(x, (2, 3, 2), 2, (0, 1, 0), True, False),
        "b 3 4 3 2",
        variants=FINITE,
    )
    case("adaptive_avg_pool3d", lambda x: functional.adaptive_avg_pool3d(x, (2, 1, 3)), "b n m 2 1")
    case("adaptive_max_pool3d", lambda x: functional.adaptive_max_pool3d(x, (2, 1, 3)), "b n m 2 1")


def interpolation():
    def interpolate(x, size, scale, mode, corners):
        name = ["nearest", "trilinear", "bicubic", "area", "nearest-exact"][mode]
        return functional.interpolate(x, size or None, scale or None, name, bool(corners) if mode in (1, 2) else None)

    for mode, corners in ((2, 0), (2, 1), (3, 0), (4, 0)):
        for shape, size, scale in (("b n m 1", [7, 2], []), ("1 6 2 2", [4, 5], []), ("1 5 4 1", [], [0.7, 1.7])):
            variants = FINITE if "b" in shape else PLAIN
            settings = {"size": size, "scale": scale, "mode": mode, "corners": corners}
            cases("resize", channels_last(interpolate), shape, variants=variants, **settings)
    for mode in (1, 3, 4):
        settings = {"size": [3, 4, 2], "scale": [], "mode": mode, "corners": 0}
        cases("resize", channels_last(interpolate), "1 2 3 3 2", variants=PLAIN, **settings)


def patches():
    window = {"kernel_size": (2, 3), "dilation": (2, 1), "padding": (1, 1), "stride": (1, 2)}
    cases("unfold_image", channels_last(lambda x: functional.unfold(x, **window)), "b n m 2")
    cases("fold", channels_last(lambda x: functional.fold(x, (3, 4), **window)), "b 6 12")
    filled = ("plain", "single", "nonfinite")  # PyTorch's gradient has the wrong shape for an empty batch
    cases("pixel_shuffle", channels_last(nn.PixelShuffle(2)), "b m 2 8", variants=filled)
    cases("pixel_unshuffle", channels_last(nn.PixelUnshuffle(2)), "b 4 2 m", variants=filled)


def sampling():
    def grid_sample(x, grid, mode, padding, corners):
        names = ["bilinear", "nearest", "bicubic"][mode], ["zeros", "border", "reflection"][padding]
        return functional.grid_sample(x, grid, *names, bool(corners))

    for mode in range(3):
        for padding in range(3):
            for corners in range(2):
                settings = {"mode": mode, "padding": padding, "corners": corners}
                variants = FINITE if mode == 0 and padding == 2 else PLAIN
                function = channels_last(grid_sample)
                cases("grid_sample", function, "b n m 2", "b 1 5 2:unit", variants=variants, **settings)
                cases("grid_sample", function, "1 3 4 1", "1 3 6 2", variants=PLAIN, **settings)
                if mode < 2:
                    cases(
                        "grid_sample",
                        function,
                        "1 2 3 4 1",
                        "1 1 2 3 3" + ("" if padding else ":unit"),
                        variants=PLAIN,
                        **settings,
                    )
            # On pixels, on borders and half way between pixels.
            grid = torch.tensor([-1, -1, 1, 1, 0, 0.5, 0.25, -0.5, -0.25, 0, 1.25, -1.5]).double().reshape(1, 2, 3, 2)
            image = (torch.arange(15.0).double() * 7 % 11 / 4).reshape(1, 3, 5, 1)
            exact("grid_sample", function, image, grid, mode=mode, padding=padding, corners=1)
    for channels in (3, 19):
        settings = {"mode": 0, "padding": 0, "corners": 0}
        cases("grid_sample", function, f"1 2 2 {channels}", "1 1 3 2:unit", variants=PLAIN, **settings)

    def affine_grid(theta, size, corners):
        return functional.affine_grid(theta, [size[0], size[-1], *size[1:-1]], bool(corners))

    for corners in (0, 1):
        cases("affine_grid", affine_grid, "2 2 3", variants=PLAIN, size=[2, 3, 4, 5], corners=corners)
        cases("affine_grid", affine_grid, "1 3 4", variants=PLAIN, size=[1, 2, 1, 3, 5], corners=corners)


def write():
    convolutions()
    pools()
    interpolation()
    patches()
    sampling()
