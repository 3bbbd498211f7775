#!/usr/bin/env bash
# instructions_test.sh COMPILER [FLAGS...]: what a program says when it is built for another processor, or without
# optimisation.
here=$(cd "$(dirname "$0")" && pwd)
flags=("${@:2}")
# shellcheck source=tests/support/program.sh
source "$here/../support/program.sh"
compiler=$program program=./a.out

cat >main.cpp <<'END'
#include <tensorlab/ops/matmul.hpp>
const auto early = tensorlab::ones<float>({2, 2});
int main() { return tensorlab::matmul(tensorlab::matmul(early, early), early).at({0, 0}) == 4 ? 0 : 3; }
END

unset TENSORLAB_NO_CPU_WARNING
"$compiler" "${flags[@]}" -O0 -march=x86-64 main.cpp
expect 0
[[ $(grep -c "built without optimisation" stderr) == 1 ]] || fail "not one warning of -O0"
TENSORLAB_NO_CPU_WARNING=1 expect 0
[[ ! -s stderr ]] || fail "the warnings cannot be turned off"

"$compiler" "${flags[@]}" -O1 -march=x86-64 main.cpp
expect 0
if grep -q "built without optimisation" stderr; then fail "an optimised program is warned of -O0"; fi

if grep -qw avx2 /proc/cpuinfo; then
  [[ $(grep -c "built without instructions that this processor has (avx2" stderr) == 1 ]] || fail "not one warning"
fi

# Only AMD's Bulldozer family had FMA4.
if ! grep -qw fma4 /proc/cpuinfo; then
  "$compiler" "${flags[@]}" -O1 -march=x86-64 -mfma4 main.cpp
  expect 1
  says stderr "built for instructions that this processor lacks: fma4. Rebuild it"
fi
