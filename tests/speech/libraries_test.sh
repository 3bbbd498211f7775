#!/usr/bin/env bash
# libraries_test.sh PROGRAM: a build with CUDA, on a machine where one of CUDA's libraries cannot be loaded.
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/support/program.sh
source "$here/../support/program.sh"
# shellcheck source=tests/speech/tones.sh
source "$here/tones.sh"

corpus train.tsv 0.3 "low mid" "mid high"
train=(train --train train.tsv --tokens words --bins 16 --epochs 1)
mkdir broken && touch broken/libcudnn.so.{8,9,10}
export LD_LIBRARY_PATH=$PWD/broken

expect 0 "${train[@]}" --out model --device cpu
! ldd "$program" | grep -E 'lib(cu(da|blas|dnn|fft)|nccl)' || fail "the program links a CUDA library"

refused() {
  expect 1 "$@" --out refused
  grep -q "cannot be loaded (.*libcudnn\.so\.[0-9]" stderr || fail "cuDNN is not named"
  [[ ! -e refused ]] || fail "it trained on the CPU"
}
refused "${train[@]}" --device cuda
if [[ -e /dev/nvidiactl ]]; then
  refused "${train[@]}"
  exit 0
fi
expect 0 "${train[@]}" --out chosen
says stderr "device: cpu"

# A mount namespace of the test's own shows the program a GPU on the PCI bus.
mkdir -p bus/gpu && echo 0x10de >bus/gpu/vendor && echo 0x030200 >bus/gpu/class
# shellcheck disable=SC2016
with_gpu=(--map-root-user --mount sh -c 'mount --bind bus /sys/bus/pci/devices && exec "$@"' sh)
unshare "${with_gpu[@]}" true || skip "a GPU can be imitated only in a mount namespace"
speech=$program
program=unshare refused "${with_gpu[@]}" "$speech" "${train[@]}"
