"""Writes PyTorch's values and gradients, in float64, for the cases of each NAME_cases.py into expected/NAME.txt.

Name some topics, as in `write_expected.py op layer`, to write only those.
"""

import contextlib
import importlib
import sys
from pathlib import Path

import torch

folder = Path(__file__).parent
for name in sys.argv[1:] or [path.stem.removesuffix("_cases") for path in folder.glob("*_cases.py")]:
    with (folder / "expected" / f"{name}.txt").open("w") as file, contextlib.redirect_stdout(file):
        print(f"# Written by write_expected.py with PyTorch {torch.__version__}.")
        importlib.import_module(f"{name}_cases").write()
