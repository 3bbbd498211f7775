#!/usr/bin/env bash
# with_pytorch.sh SCRIPT [ARGUMENTS...]: runs a Python script that needs PyTorch and safetensors, or exits 77.
# A Python that TENSORLAB_PYTHON names must have them.
if [[ -z ${TENSORLAB_PYTHON:-} ]] && ! python3 -c 'import torch, safetensors' 2>/dev/null; then
  echo "skipped: TENSORLAB_PYTHON may name a Python with PyTorch and safetensors" && exit 77
fi
exec "${TENSORLAB_PYTHON:-python3}" -B "$@"
