#!/usr/bin/env bash
# modes_test.sh PREBUILT HEADER_ONLY cpu|cuda: one program, built in each mode, gives the same numbers.
header_only=$(realpath "$2") device=$3
# shellcheck source=tests/support/program.sh
source "$(dirname "$0")/../support/program.sh"

if ! "$header_only" "$device" >expected 2>stderr; then
  ! grep -q "has no NVIDIA card" stderr || skip "there is no NVIDIA card"
  touch stdout && fail "the header-only program failed"
fi

# Vectors of another width sum in another order.
agrees() {
  expect 0 "$device"
  [[ ! -s stderr ]] || fail "a program without optimisation or -march is warned, though its kernels are prebuilt"
  paste expected stdout | awk '
    NF != 2 || /nan/ || ($1 - $2) ^ 2 > (1e-5 * (1 + ($1 < 0 ? -$1 : $1))) ^ 2 { print "line " NR ": " $0; wrong = 1 }
    END { exit wrong || NR < 3000 }' || fail "the modes differ"
}
agrees
[[ $device != cpu ]] || GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX512F agrees
