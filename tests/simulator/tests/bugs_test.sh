#!/usr/bin/env bash
# bugs_test.sh PROGRAM: the simulator notices each mistake of bugs.cu, and follows its settings. PROGRAM-no-ptx,
# PROGRAM-lz4 and PROGRAM-static are other builds of that file.
set -uo pipefail

program=$1 run=$(dirname "$0")/../run stats=$(mktemp) failed=0
trap 'rm -f "$stats"' EXIT
for setting in "${!CUDASIM_@}"; do [[ $setting == CUDASIM_LIBRARY ]] || unset "$setting"; done

# expect LABEL STATUS PATTERN COMMAND...: the command must end with that status and print the pattern.
expect() {
  local output status
  output=$("$run" "${@:4}" 2>&1)
  status=$?
  if [[ $status == "$2" && $output == *$3* ]]; then
    echo "ok    $1"
  else
    printf 'FAIL  %s (status %s)\n%s\n' "$1" "$status" "$output"
    failed=1
  fi
}

while read -r bug status pattern; do expect "bug: $bug" "$status" "$pattern" "$program" "$bug"; done <<'END'
none                  0  result 3
overrun               86 out of bounds, at offset 256 of allocation #1*write_at(int\*, int)*thread (63,0,0)
underrun              86 out of bounds, at offset -4 of allocation #1
misaligned            86 misaligned address in allocation #1
use_after_free        86 use after free of allocation #1
double_free           86 double free
early_free_async      86 use after free
early_use_async       86 before its stream reached the cudaMallocAsync
host_dereference      86 host code dereferenced device pointer
host_pointer          86 pageable host pointer
null_pointer          86 null pointer
other_device          86 device 1 has no peer access
copy_overrun          86 invalid copy destination*out of bounds
copy_direction        86 cudaMemcpyKind says
destroyed_stream      86 was destroyed
shared_overrun        86 invalid shared write*offset 256 of*tile
shared_overread       86 invalid shared read*offset 256 of*CUDASIM_OVERREADS
shared_misaligned     86 invalid shared read*misaligned
distinct_bytes        0  result 1
same_byte             86 shared-memory race
local_overrun         86 invalid local read
no_sync_before_read   86 shared-memory race
no_sync_before_reuse  86 shared-memory race
divergent_barrier     86 divergent barrier
barrier_deadlock      86 barrier deadlock
partial_shuffle       86 deadlock: lanes 0x000fffff
wait_for_later_block  86 endless wait
too_many_threads      0  cudaErrorInvalidConfiguration
assert                0  Assertion `x > 0` failed*cudaErrorAssert
trap                  0  cudaErrorLaunchFailure
printf                0  value  2.50 1099511627776% z
tensor_core           86 not simulated*movmatrix.sync
async_copy            0  result 1
no_sync_after_wait    86 shared-memory race
no_sync_before_copy   86 shared-memory race
fragment              0  result 1
partial_fragment      86 needs all 32 lanes
fragment_misaligned   86 invalid shared read*misaligned
fragment_race         86 shared-memory race
unknown_call          86 cudaDeviceGraphMemTrim is not simulated
fresh_shared          0  result -1
no_copy_wait          0  result 0
no_event              0  result 0
no_stream_sync        0  result 0
pinned_reuse          0  result 2
END

expect "no devices" 0 cudaErrorNoDevice env CUDASIM_DEVICES=0 "$program" none
expect "no visible devices" 0 cudaErrorNoDevice env CUDA_VISIBLE_DEVICES= "$program" none
expect "old driver" 0 cudaErrorInsufficientDriver env CUDASIM_DRIVER=12080 "$program" none
expect "old device" 0 cudaErrorNoKernelImageForDevice env CUDASIM_CC=75 "$program" none
expect "bad setting" 86 "expected a whole number" env CUDASIM_CC=9.0 "$program" none
expect "overreads" 0 "result -1" env CUDASIM_OVERREADS=1 "$program" shared_overread
expect "overreads, but no writes" 86 "invalid shared write" env CUDASIM_OVERREADS=1 "$program" shared_overrun
expect "dry run" 0 "result 0" env CUDASIM_DRY=1 "$program" overrun
expect "statistics" 0 '"kernel_launches": 1,*"global_bytes": 3072, "global_sectors": 96' \
  env CUDASIM_STATS="$stats" sh -c "\"$program\" none && cat \"$stats\""
expect "no PTX" 86 "holds no PTX" "$program-no-ptx" none
expect "LZ4" 0 "result 3" "$program-lz4" none
expect "static runtime" 86 "static CUDA runtime" "$program-static" none
exit "$failed"
