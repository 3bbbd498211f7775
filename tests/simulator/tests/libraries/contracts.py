"""contracts.py LIBRARY...: the stand-ins for cublas, cudnn, cufft or nccl catch misuse, and NCCL works.

Each case runs in processes of its own, with two simulated devices.
"""

import importlib
import os
import subprocess
import sys
import tempfile

from contract_cases import CASES


def passes(library, name):
    _, dies, ranks, environment = CASES[name]
    with tempfile.TemporaryDirectory() as folder:
        environment = {
            **os.environ,
            "CUDASIM_DEVICES": "2",
            "CUDASIM_NCCL_TIMEOUT": "20",
            "TMPDIR": folder,
            **environment,
        }
        processes = [
            subprocess.Popen(
                [sys.executable, "-B", __file__, "--case", library, name],
                env={**environment, "CASE_RANK": str(rank)},
                stderr=subprocess.PIPE,
                text=True,
            )
            for rank in range(ranks)
        ]
        errors = [process.communicate()[1] for process in processes]
        litter = [entry for entry in os.listdir(folder) if entry.startswith("cudasim-nccl")]
    codes = [process.returncode for process in processes]
    good = not litter and (codes[0] == 86 and dies in errors[0] if dies else not any(codes))
    print(
        "ok" if good else f"FAILED with {codes}, leaving {litter}:",
        name,
        *([] if good else ["\n", *errors]),
        flush=True,
    )
    return good


def cases_of(library):
    CASES.clear()
    importlib.import_module(f"contracts_{library}")
    return list(CASES)


if sys.argv[1:2] == ["--case"]:
    cases_of(sys.argv[2])
    CASES[sys.argv[3]][0]()
else:
    results = [passes(library, name) for library in sys.argv[1:] for name in cases_of(library)]
    print(f"{sum(results)} of {len(results)} cases passed")
    sys.exit(not results or not all(results))
