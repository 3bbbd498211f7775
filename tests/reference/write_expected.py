"""Prints expected.txt: PyTorch's values and gradients, in float64, for each op and layer."""

import layer_cases
import op_cases
import torch

print(f"# Written by write_expected.py with PyTorch {torch.__version__}.")
op_cases.elementwise()
op_cases.reductions()
op_cases.shapes()
op_cases.indexing()
op_cases.losses()
layer_cases.windows()
layer_cases.norms()
layer_cases.attention()
layer_cases.modules()
