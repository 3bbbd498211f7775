#!/usr/bin/env bash
# doctor_test.sh DOCTOR cpu|cuda SPEECH: each fault of a machine has its own message, from the doctor and from training.
here=$(cd "$(dirname "$0")" && pwd)
mode=$2 speech=$(realpath "$3")
# shellcheck source=tests/support/program.sh
source "$here/../support/program.sh"
# shellcheck source=tests/speech/tones.sh
source "$here/../speech/tones.sh"

"$program" --json >stdout 2>stderr || true
if [[ $mode == cpu ]]; then
  python3 -c 'import json; assert json.load(open("stdout"))["cpu"]["works"]' || fail "the CPU is not tried"
  says <(OMP_NUM_THREADS=4 OMP_THREAD_LIMIT=3 "$program") "3 threads"
  ! ldd "$program" | grep -E 'libcu(da|blas|dnn|fft)' || fail "the doctor links a CUDA library"
  grep -q '"built_in": true' stdout || exit 0
  mkdir broken && touch broken/libcudnn.so.{8,9,10}
  LD_LIBRARY_PATH=$PWD/broken expect 1
  grep -q "The library libcudnn.so.[0-9]* is missing or cannot be loaded" stdout || fail "cuDNN is not named"
  says stdout "a convolution gives the right result"
  exit 0
fi

! grep -q "has no NVIDIA card" stdout || skip "there is no NVIDIA card"
expect 0 --require-cuda
grep -q "^cuda:0 .* free of .*a convolution gives the right result" stdout || fail "the card is not tried"
corpus train.tsv 0.3 "low mid" "mid high"

# refused VARIABLE=VALUE DEVICE CAUSE
refused() (
  export "${1?}"
  expect 1
  says stdout "$3"
  local sentences
  sentences=$(sed -n 's/^\(Problem:\|Remedy: \) //p' stdout | head -n 2 | paste -s -d ' ')
  program=$speech expect 1 train --train train.tsv --out model --tokens words --device "$2"
  says stderr "$sentences"
  if grep -q "device: cpu" stderr || [[ -e model ]]; then fail "it trained on the CPU"; fi
)

refused CUDA_VISIBLE_DEVICES=-1 cuda "finds no card, with CUDA_VISIBLE_DEVICES set to '-1'"
CUDASIM_STATS=counts expect 0
[[ -s counts ]] || exit 0 # only the simulator can be another machine
refused CUDASIM_DEVICES=0 cuda "The NVIDIA driver finds no card."
refused CUDASIM_DRIVER=11040 auto "The NVIDIA driver supports CUDA 11.4, but this program needs"
refused CUDASIM_CC=75 auto "Rebuild with -arch=sm_75"
CUDASIM_MEMORY_MB=8 expect 1
says stdout "has only 8.39 MB of its 8.39 MB free"
CUDASIM_MEMORY_MB=8 program=$speech expect 1 train --train train.tsv --out model --tokens words
says stderr "this run cannot fit"
says stderr "the batch size is not the problem"
[[ ! -e model ]] || fail "it trained"
