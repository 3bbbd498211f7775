"""cuFFT against PyTorch."""

import ctypes as C
import itertools

import torch
import torch.nn.functional as F
from comparing import Device, close, f64, fp32, nans, rand
from ffi import C2C, C2R, D2Z, R2C, Z2D, Z2Z, call


def check_fft():
    def plan(name, *args):
        handle = C.c_int()
        call(name, C.byref(handle), *args)
        return handle.value

    for n, (dtype, names, kinds) in itertools.product(
        (400, 512, 97, 1),
        ((fp32, ("R2C", "C2R", "C2C"), (R2C, C2R, C2C)), (f64, ("D2Z", "Z2D", "Z2Z"), (D2Z, Z2D, Z2Z))),
    ):
        hop, frames, bins = 160, 5, n // 2 + 1
        signal = rand(dtype, hop * (frames - 1) + n)
        windows = signal.unfold(0, n, hop).contiguous()
        spectrum = nans(torch.fft.rfft(windows))
        call(
            "cufftExec" + names[0],
            plan("cufftPlanMany", 1, [n], [n], 1, hop, [bins], 1, bins, kinds[0], frames),
            Device(signal),
            spectrum,
        )
        close(spectrum, torch.fft.rfft(windows.double()))
        back = nans(windows)
        call("cufftExec" + names[1], plan("cufftPlan1d", n, kinds[1], frames), spectrum, back)
        close(back, n * windows)
        assert spectrum.get().isnan().all()
        padded = Device(F.pad(windows, (0, 2 * bins - n)))
        call("cufftExec" + names[0], plan("cufftPlan1d", n, kinds[0], frames), padded, padded)
        close(torch.view_as_complex(padded.get().reshape(frames, bins, 2)), torch.fft.rfft(windows.double()))
        columns = torch.complex(rand(dtype, n, frames), rand(dtype, n, frames))
        for sign, want in ((-1, torch.fft.fft(columns, dim=0)), (1, n * torch.fft.ifft(columns, dim=0))):
            data = Device(columns)
            call(
                "cufftExec" + names[2],
                plan("cufftPlanMany", 1, [n], [n], frames, 1, [n], frames, 1, kinds[2], frames),
                data,
                data,
                sign,
            )
            close(data, want)
