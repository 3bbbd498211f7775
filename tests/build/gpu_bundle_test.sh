#!/usr/bin/env bash
# gpu_bundle_test.sh ASSEMBLE BUILD: packs a bundle from that build's programs, and runs each of its scripts from there,
# so that a file that the bundle lacks is noticed before a GPU is. Exits 77 where there is no GPU.
build=$(realpath "${2:?}")
# shellcheck source=tests/support/program.sh
source "$(dirname "$0")/../support/program.sh"
touch stdout stderr
"$build/tests/cuda-core-tests" --source-file='*print_test*' >stdout || { (($? == 77)) && skip "there is no GPU"; }

mkdir mine && touch mine/notes
expect 1 "$build" mine
[[ -e mine/notes ]] || fail "a folder that is no bundle was replaced"
XZ_OPT=-0 expect 0 "$build" bundle cuda-core-tests
program=$PWD/bundle/gpu-check

test_order() {
  expect 0 --list
  [[ $(head -n 1 stdout) == speech/program_test.sh && $(sed -n 2p stdout) == ops/* ]] || fail "the order is wrong"
  local source
  for source in nn/{recurrent,attention}_test.cpp nn/recurrent_paths_test.cu ops/{cumsum,statistics}_test.cpp; do
    says stdout "$source, memcheck"
    says stdout "$source, racecheck"
  done
  [[ $(grep -c 'ops/sizes_test.cpp, large' stdout) == 1 ]] || fail "the large tests do not run once"
}

# A cuBLASLt of another install lies first on the loader's path. This one has none of the functions.
test_run() {
  mkdir stray
  local libraries
  libraries=$(ldd "$build/lib/tensorlab/speech-cuda.so")
  cp "$(awk '$1 ~ /^libz\./ { print $3 }' <<<"$libraries")" "stray/$(awk '$1 ~ /^libcublasLt/ { print $1 }' <<<"$libraries")"
  LD_LIBRARY_PATH=$PWD/stray:${LD_LIBRARY_PATH:-} expect 0 --only 'speech|core/print' --brief-speech --no-sanitizer \
    --no-pytorch --small --workloads ctc-letters --logs out
  [[ $(ls out) == $'logs.tar.gz\nsummary.txt' ]] || fail "the outputs are not one summary and one archive"
  says out/summary.txt "4 passed and 0 failed"
  says out/summary.txt "| ctc-letters "
  [[ $(sed -n 's|/libcublas.*||p' out/summary.txt | uniq -c) == *" 2 "* ]] || fail "cuBLAS comes from two installs"
  tar -xzf out/logs.tar.gz
  says logs/speech.program_test.sh.log passed
}

test_sweep() {
  CUDASIM_DRY=1 expect 0 --sweep --constants "depthwise_taps" --small --logs out
  grep -qE '\| depthwise_taps \| conformer \| 32: [0-9.]+ ms \| 0: [0-9.]+, 16: [0-9.]+ \|' out/summary.txt ||
    fail "the sweep has no row for the constant"
  expect 1 --sweep --constants unknown --small --logs out
  says out/summary.txt "there is no constant unknown"
}

test_missing_file() {
  rm bundle/tests/speech/tones.sh
  expect 1 --only speech --no-benchmarks --logs out
  says out/summary.txt "tones.sh: No such file"
  says out/summary.txt "0 passed and 1 failed"
}

test_order
test_run
test_sweep
if [[ -n ${TENSORLAB_PYTHON:-} ]]; then
  program=$TENSORLAB_PYTHON expect 0 -B bundle/benchmarks/pytorch/gpu.py conformer --device cpu --batch 1 --frames 16 \
    --runs 1 --precisions float
  says stdout '"mode": "eager"'
fi
test_missing_file
