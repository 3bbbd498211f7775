"""compare_all.py [PART...]: compares the stand-ins for the libraries with PyTorch on the CPU."""

import importlib
import sys

for part in sys.argv[1:] or ["cublas", "cublas_lt", "cudnn", "batch_norm", "rnn", "cufft"]:
    module = importlib.import_module(f"compare_{part}")
    checks = [name for name in vars(module) if name.startswith("check_")]
    assert checks, f"{part} has no checks"
    for name in checks:
        getattr(module, name)()
        print("ok", name, flush=True)
