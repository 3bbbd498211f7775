# shellcheck shell=bash
# What the scripts share.

# How many compilers to run at once: one a core, as far as there are 3 GB of memory for each.
build_jobs() {
  local by_memory cores
  by_memory=$(awk '/^MemTotal/ { print int($2 / 3000000) }' /proc/meminfo)
  cores=$(nproc)
  echo "${CMAKE_BUILD_PARALLEL_LEVEL:-$((by_memory < 1 ? 1 : by_memory < cores ? by_memory : cores))}"
}
