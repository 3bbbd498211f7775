"""The cases for Fourier transforms. Complex inputs and results are stored as in complex_cases.py."""

import torch
from complex_cases import complex_cases
from record import cases

NORMS = ["backward", "forward", "ortho"]
PAD_MODES = ["constant", "reflect", "replicate", "circular"]


def transforms():
    for name, spec in [("fft", "z"), ("ifft", "z"), ("rfft", ""), ("irfft", "z"), ("fft_of_real", "")]:
        function = getattr(torch.fft, name.removesuffix("_of_real"))

        def along(x, n, axis, norm, function=function):
            return function(x, n or None, axis, NORMS[norm])

        for n, axis, norm in [(0, -1, 0), (3, 1, 1), (4, 1, 2), (9, -1, 0), (6, 0, 1), (1, 1, 0), (2, 0, 2)]:
            complex_cases(name, along, f"{spec} 3 5", variants=["plain"], n=n, axis=axis, norm=norm)
    for name, spec in [("fft2", "z"), ("ifft2", "z"), ("rfft2", ""), ("irfft2", "z")]:

        def along_two(x, s, axes, norm, name=name):
            return getattr(torch.fft, name)(x, s, axes, NORMS[norm])

        for s, axes, norm in [([-1, -1], [-2, -1], 0), ([3, 5], [2, 0], 2)]:
            complex_cases(name, along_two, f"{spec} 2 3 4", variants=["plain"], s=s, axes=axes, norm=norm)
    for name in ("fftshift", "ifftshift"):
        complex_cases(name, getattr(torch.fft, name), "z b m")
        cases(f"{name}_along", lambda x, name=name: getattr(torch.fft, name)(x, 1), "b n")

    def convolve(x, h):
        return torch.fft.irfft(torch.fft.rfft(x, 7) * torch.fft.rfft(h, 7), 7)

    cases("fft_convolution", convolve, "b n", "m", variants=["plain"])


def stft(x, window, n_fft, hop, center, pad_mode, normalized):
    settings = (n_fft, hop, len(window), window, bool(center), PAD_MODES[pad_mode], bool(normalized))
    return torch.stft(x, *settings, return_complex=True).transpose(-1, -2)


def istft(z, window, n_fft, hop, center, pad_mode, normalized, length):
    del pad_mode
    settings = (n_fft, hop, len(window), window, bool(center), bool(normalized))
    return torch.istft(z.transpose(-1, -2), *settings, length=length or None)


def options(n_fft, hop, center=1, pad_mode=1, normalized=0):
    return {"n_fft": n_fft, "hop": hop, "center": center, "pad_mode": pad_mode, "normalized": normalized}


def short_time():
    plain = {"variants": ["plain"]}
    for signal, taps, settings in [
        *(("2 11", 8, options(8, 3, pad_mode=mode)) for mode in range(4)),
        ("2 6", 4, options(7, 2, normalized=1)),
        ("13", 5, options(5, 3, center=0)),
    ]:
        complex_cases("stft", stft, signal, str(taps), **plain, **settings)
    for power in (1, 2, 0.5):

        def spectrogram(x, window, power, **settings):
            return stft(x, window, **settings).abs() ** power

        cases("spectrogram", spectrogram, "2 9", "5", **plain, power=power, **options(6, 2, normalized=power == 2))
    for spectra, taps, length, settings in [
        ("2 4 5", 8, 0, options(8, 3)),
        ("2 4 4", 5, 6, options(7, 2, normalized=1)),
        ("2 3 4", 6, 12, options(6, 2)),
        ("3 3", 4, 0, options(4, 3, center=0)),
    ]:
        # The result is divided by the window's squares, which must not be near 0.
        def with_positive_window(z, window, **given):
            return istft(z, window + 1, **given)

        complex_cases(
            "istft", with_positive_window, f"z {spectra}", f"{taps}:share", **plain, length=length, **settings
        )

    def masked(x, mask):
        window = torch.hann_window(8, dtype=x.dtype)
        return istft(stft(x, window, **options(8, 2)) * mask, window, **options(8, 2), length=11)

    cases("stft_masking", masked, "2 11", "6 5", **plain)


def write():
    transforms()
    short_time()
