#!/usr/bin/env bash
# instructions_test.sh DOCTOR: the kernels that are loaded are the widest that the processor can run.
# shellcheck source=tests/support/program.sh
source "$(dirname "$0")/../support/program.sh"

built_for() {
  "$program" --json >stdout 2>stderr || true
  python3 -c 'import json; cpu = json.load(open("stdout"))["cpu"]; assert cpu["works"]; print(cpu["built_for"])'
}

narrow=$(GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX512F built_for)
[[ $narrow == *avx2* && $narrow != *avx512* ]] || fail "without AVX-512, the kernels are built for $narrow"
grep -qw avx512vl /proc/cpuinfo || skip "this processor has no AVX-512"
[[ $(built_for) == *avx512f* ]] || fail "the AVX-512 kernels are not loaded"
