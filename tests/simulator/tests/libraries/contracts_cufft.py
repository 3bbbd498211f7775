"""The statuses of cuFFT."""

import ctypes as C

from contract_cases import case, sync
from ffi import R2C, call, malloc, size, status, zeros


@case()
def fft_statuses():
    plan, data, out = C.c_int(), zeros(256), zeros(256)
    assert status("cufftPlan1d", C.byref(plan), 0, R2C, 1) == 8
    call("cufftCreate", C.byref(plan))
    call("cufftSetAutoAllocation", plan, 0)
    count = size("cufftMakePlan1d", plan, 8, R2C, 1)
    assert status("cufftExecR2C", plan, data, out) == 13
    call("cufftSetWorkArea", plan, malloc(count))
    assert status("cufftExecR2C", plan, data + 4, out) == status("cufftExecD2Z", plan, data, out) == 4
    call("cufftExecR2C", plan, data, out)
    sync()
    call("cufftDestroy", plan)
    assert status("cufftExecR2C", plan, data, out) == 1
